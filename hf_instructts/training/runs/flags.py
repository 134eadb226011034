"""Read a recipe's flags. Each of them either has its effect or is refused."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments, get_scheduler
from transformers.trainer import TRAINER_STATE_NAME
from trl import TrlParser
from yaml import YAMLError

from ...core.errors import Refusal
from .card import command_flags

# The flags of `TrainingArguments` that no recipe can honour, by reason.
UNUSED_FLAGS = {
    "the model computes its own loss": "label_smoothing_factor label_names",
    "the model has its own layers": "neftune_noise_alpha use_liger_kernel liger_kernel_config use_cache "
    "optim_target_modules",
    "the recipe makes its own batches": "auto_find_batch_size train_sampling_strategy length_column_name "
    "remove_unused_columns",
    "the recipe computes its own metrics": "include_for_metrics batch_eval_metrics do_predict",
    "a loss that is not finite stops the run": "logging_nan_inf_filter debug",
    "only the finished model is uploaded": "hub_strategy hub_always_push",
    "every process holds the whole model": "fsdp fsdp_config deepspeed parallelism_config",
}
# The least value of a flag, and the first that is too large.
RANGES = {
    **dict.fromkeys(("per_device_train_batch_size", "per_device_eval_batch_size"), (1, math.inf)),
    "gradient_accumulation_steps": (1, math.inf),
    **dict.fromkeys(("learning_rate", "weight_decay", "adam_epsilon"), (0, math.inf)),
    **dict.fromkeys(("adam_beta1", "adam_beta2"), (0, 1)),
}


def check_flags(args: TrainingArguments) -> None:
    """Refuse what `Trainer` would ignore, or fail on once the data is read."""
    for reason, names in UNUSED_FLAGS.items():
        refuse_flags(args, names.split(), reason)
    for name, (least, limit) in RANGES.items():
        if (value := getattr(args, name)) is not None and not least <= value < limit:
            below = f" and below {limit}" if limit < math.inf else ""
            raise Refusal(f"--{name} must be at least {least}{below}, not {value}.")
    if args.metric_for_best_model not in (None, "loss", "eval_loss"):
        raise Refusal("--metric_for_best_model can only be loss: nothing else is measured while training.")
    checkpoint = args.resume_from_checkpoint
    if isinstance(checkpoint, str) and not Path(checkpoint, TRAINER_STATE_NAME).is_file():
        raise Refusal(f"--resume_from_checkpoint needs a run's checkpoint-N folder, not {checkpoint}.")


def check_schedule(args: TrainingArguments) -> None:
    """Refuse `lr_scheduler_kwargs` that the schedule does not take."""
    if args.lr_scheduler_kwargs:
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=args.learning_rate or 1)
        try:
            get_scheduler(args.lr_scheduler_type, optimizer, 0, 1, args.lr_scheduler_kwargs)
        except (TypeError, ValueError) as error:
            raise Refusal(f"--lr_scheduler_kwargs do not suit --lr_scheduler_type: {error}") from error


def refuse_flags(args: TrainingArguments, names: Iterable[str], reason: str) -> None:
    """Raise a `Refusal` if one of these flags is not at its default."""
    defaults = {entry.name: None if entry.default is MISSING else entry.default for entry in fields(args)}
    for name in names:
        value, default = getattr(args, name), defaults[name]
        if value != default and (value or default):  # the parser turns some empty defaults into `None`
            raise Refusal(f"--{name} does not apply here, as {reason}. Leave it out.")


def as_flags(values: Mapping[str, Any]) -> list[str]:
    """The command line that sets these values. `None` leaves a flag out."""
    flags = []
    for name, value in values.items():
        if isinstance(value, list | tuple):
            flags += [f"--{name}", *map(str, value)]
        elif value is not None:
            flags.append(f"--{name}={json.dumps(value) if isinstance(value, Mapping) else value}")
    return flags


def parse_arguments(classes: Sequence[type], argv: Sequence[str] | None, prog: str) -> tuple[Any, ...]:
    """Fill one instance of each dataclass from flags, over the values of `--config FILE.yaml`.

    Args:
        classes: Dataclasses, one of them a `RunArguments`.
        argv: The flags. `None` reads the command line.
        prog: The command's name, such as `"instructts train editor"`, for its help.
    """
    flags = [
        part
        for flag in command_flags(argv)
        for part in (flag.split("=", 1) if flag.startswith("--config=") else [flag])
    ]
    if flags[-1:] == ["--config"]:
        raise Refusal("--config needs the path of a YAML file.")
    epilog = "--config FILE.yaml sets any of these; flags take precedence."
    # No abbreviations: the card shows the command, and must know `--hub_token` when it sees it.
    parser = TrlParser(list(classes), prog=prog, epilog=epilog, allow_abbrev=False)
    parser.set_defaults(output_dir="")  # `None` would turn into a folder name
    try:
        parsed = parser.parse_args_and_config(flags)
    except (ValueError, YAMLError) as error:  # unknown flags, and values that the dataclasses reject
        raise Refusal(" ".join(str(error).split())) from error
    run = next(arguments for arguments in parsed if isinstance(arguments, TrainingArguments))
    for name in ("dataset_name", "output_dir"):
        if not getattr(run, name):
            raise Refusal(f"--{name} is required.")
    return tuple(parsed)
