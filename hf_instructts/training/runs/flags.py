"""Read a recipe's flags. Each of them either has its effect or is refused."""

from collections.abc import Iterable, Sequence
from dataclasses import MISSING, fields
from typing import Any

from transformers import TrainingArguments
from trl import TrlParser
from yaml import YAMLError

from ...core.errors import Refusal
from .card import command_flags

# The flags of `TrainingArguments` that no recipe can honour, by reason.
UNUSED_FLAGS = {
    "the model computes its own loss": "label_smoothing_factor label_names",
    "the model has its own layers": "neftune_noise_alpha use_liger_kernel liger_kernel_config use_cache",
    "the recipe makes its own batches": "auto_find_batch_size train_sampling_strategy length_column_name "
    "remove_unused_columns",
    "the recipe computes its own metrics": "include_for_metrics batch_eval_metrics do_predict",
    "a loss that is not finite stops the run": "logging_nan_inf_filter",
    "only the finished model is uploaded": "hub_strategy hub_always_push",
    "every process holds the whole model": "fsdp fsdp_config deepspeed parallelism_config",
}


def refuse_flags(args: TrainingArguments, names: Iterable[str], reason: str) -> None:
    """Raise a `Refusal` if one of these flags is not at its default."""
    defaults = {entry.name: entry.default for entry in fields(args)}
    for name in names:
        value, default = getattr(args, name), defaults[name]
        if value != default and (value or default not in (None, MISSING)):
            raise Refusal(f"--{name} does not apply here, as {reason}. Leave it out.")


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
