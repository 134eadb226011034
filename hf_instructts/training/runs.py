"""What every recipe shares: its arguments, a guarded and resumable training loop, and saving with a model card.

A recipe is `parse_arguments`, `check_output_dir`, its own data and trainer, `train_or_resume`, then `save_run`.
"""

import hashlib
import math
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import EvalResult, ModelCard, ModelCardData, create_repo, upload_folder
from tqdm import tqdm
from transformers import PreTrainedModel, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import sort_checkpoints
from transformers.utils import CONFIG_NAME
from trl import TrlParser

RUN_ID_NAME = "run_id.txt"
_DECIDE_THE_RESULT = ("learning_rate", "max_steps", "num_train_epochs", "seed", "train_batch_size", "world_size")


@dataclass
class RunArguments(TrainingArguments):
    """`TrainingArguments` with a data set, and with defaults that suit whichever device is present.

    Without an accelerator the run is in float32 on the CPU, with one gloo rank per launched process. On a GPU that has
    bf16 it is in mixed precision. Beside another subclass, it goes first: `class A(RunArguments, SFTConfig)`.
    """

    dataset_name: str | None = field(default=None, metadata={"help": "A Hub id, folder, file or built-in name."})
    overwrite_output_dir: bool = field(
        default=False, metadata={"help": "Start afresh, and replace the model in `output_dir` once training ends."}
    )
    bf16: bool | None = field(
        default=None,
        metadata={"help": "Use bf16 mixed precision. By default, on a GPU that has it.", "nargs": "?", "const": True},
    )
    logging_steps: float = field(default=0.05, metadata={"help": "Steps between logs, or a share of all steps."})
    save_steps: float = field(default=0.2, metadata={"help": "Steps between checkpoints, or a share of all steps."})
    save_total_limit: int | None = field(default=2, metadata={"help": "How many checkpoints to keep while training."})
    remove_unused_columns: bool = field(default=False, metadata={"help": "Drop columns that the model does not take."})

    def __post_init__(self) -> None:
        # Apple's GPUs have no float64, which the models use.
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available() or torch.mps.is_available()
        if self.bf16 is None:
            on_cuda = not self.use_cpu and torch.cuda.is_available()
            self.bf16 = on_cuda and not self.fp16 and torch.cuda.is_bf16_supported(including_emulation=False)
        if self.use_cpu:
            self.dataloader_pin_memory = False
        self.logging_nan_inf_filter = False  # the filter would hide a diverged run
        # `Trainer` would push while it trains, pickled arguments included. `save_run` uploads the finished model.
        self.uploads: bool = self.push_to_hub
        self.push_to_hub: bool = False
        super().__post_init__()
        self._n_gpu = min(self.n_gpu, 1)  # several GPUs are for `accelerate launch`, never `nn.DataParallel`


def parse_arguments(classes: Sequence[type], argv: Sequence[str] | None, prog: str) -> tuple[Any, ...]:
    """Fill one instance of each dataclass from flags, over the values of `--config FILE.yaml`.

    Args:
        classes: Dataclasses, one of them a `RunArguments`.
        argv: The flags. `None` reads the command line.
        prog: The command's name, such as `"instructts train editor"`, for its help.
    """
    flags = [
        part for flag in _flags(argv) for part in (flag.split("=", 1) if flag.startswith("--config=") else [flag])
    ]
    if flags[-1:] == ["--config"]:
        raise ValueError("--config needs the path of a YAML file.")
    parser = TrlParser(list(classes), prog=prog, epilog="--config FILE.yaml sets any of these; flags take precedence.")
    parser.set_defaults(output_dir="")  # `None` would turn into a folder name
    parsed = parser.parse_args_and_config(flags)
    run = next(arguments for arguments in parsed if isinstance(arguments, RunArguments))
    for name in ("dataset_name", "output_dir"):
        if not getattr(run, name):
            raise ValueError(f"--{name} is required.")
    return tuple(parsed)


def check_output_dir(args: RunArguments) -> None:
    """Refuse, before any work is done, to replace a finished model or somebody's README unasked.

    With `--push_to_hub` the repo is made now, so that a missing login does not come to light after training.
    """
    folder = Path(args.output_dir)
    if folder.is_file():
        raise ValueError(f"--output_dir {folder} is a file.")
    for name, what in ((CONFIG_NAME, "a finished model"), ("README.md", "a README.md")):
        if (folder / name).exists() and not args.overwrite_output_dir:
            raise ValueError(
                f"{folder} already holds {what}. Choose another --output_dir, or pass --overwrite_output_dir."
            )
    if args.uploads and args.should_save:
        name = args.hub_model_id or folder.resolve().name
        args.hub_model_id = create_repo(
            name, token=args.hub_token, private=args.hub_private_repo, exist_ok=True
        ).repo_id


class RunGuard(TrainerCallback):
    """Stop on a loss or weights that are not finite, and mark each complete checkpoint with the run that it is of."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **kwargs: Any) -> None:
        for name in ("loss", "grad_norm", "train_loss"):
            # fp16 overflows its gradients on purpose, to find its loss scale.
            if not math.isfinite(float(logs.get(name, 0))) and not (args.fp16 and name == "grad_norm"):
                remedy = " or turn off --fp16" if args.fp16 else ""
                raise ValueError(
                    f"Training diverged: {name} is {logs[name]} by step {state.global_step}. "
                    f"Lower --learning_rate (now {args.learning_rate:g}){remedy}, and check the data for huge values."
                )

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        control.should_log |= control.should_save  # so that a diverged model is never saved over a sound one

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if args.should_save:
            Path(args.output_dir, f"checkpoint-{state.global_step}", RUN_ID_NAME).write_text(self.run_id)


def last_checkpoint(args: RunArguments) -> str | None:
    """The checkpoint that the run will resume from: the one asked for, or else the last complete one."""
    if args.resume_from_checkpoint or args.overwrite_output_dir:
        return args.resume_from_checkpoint
    complete = [path for path in sort_checkpoints(args.output_dir) if Path(path, RUN_ID_NAME).exists()]
    return complete[-1] if complete else None


def train_or_resume(trainer: Trainer, data_id: str = "") -> dict[str, float]:
    """Train, from the last complete checkpoint in `output_dir` if there is one, and return the trainer's metrics.

    Args:
        trainer: A trainer whose `args` are `RunArguments`.
        data_id: Any text that changes when the training data does, such as a `Dataset._fingerprint`.

    Raises:
        ValueError: If the checkpoint is of a run with other data or settings, or if training diverges.
    """
    args = trainer.args
    shapes = [(name, tuple(weight.shape)) for name, weight in trainer.model.named_parameters()]
    settings = [getattr(args, name) for name in _DECIDE_THE_RESULT]
    run_id = hashlib.sha256(repr((data_id, shapes, settings)).encode()).hexdigest()
    checkpoint = last_checkpoint(args)
    if checkpoint is None and args.overwrite_output_dir:
        _remove_checkpoints(args)
    elif checkpoint and not args.resume_from_checkpoint and Path(checkpoint, RUN_ID_NAME).read_text() != run_id:
        raise ValueError(
            f"{checkpoint} is from an unfinished run with other data or settings. Repeat that run's command to "
            "resume it, or pass --overwrite_output_dir to start afresh."
        )
    trainer.accelerator.wait_for_everyone()
    trainer.add_callback(RunGuard(run_id))
    return trainer.train(resume_from_checkpoint=checkpoint).metrics


def save_run(model: PreTrainedModel, args: RunArguments, card: ModelCard) -> None:
    """On the main process, save the finished model and its card, delete the run's checkpoints, and upload if asked."""
    if args.should_save:
        with staged(args.output_dir) as folder:
            model.save_pretrained(folder)
            card.save(folder / "README.md")
            saved = [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
        _remove_checkpoints(args)
        if args.uploads:
            target = {"repo_id": args.hub_model_id, "revision": args.hub_revision, "token": args.hub_token}
            upload_folder(folder_path=args.output_dir, allow_patterns=saved, **target)


def report(args: RunArguments, metrics: Mapping[str, Mapping[str, float]]) -> None:
    """Tell the user the measured figures, by split, and where the model is."""
    for split, figures in metrics.items():
        tqdm.write(f"{split}: " + ", ".join(f"{name} {value:.4g}" for name, value in figures.items()))
    tqdm.write(f"Saved to {args.output_dir}")


@contextmanager
def staged(output_dir: str | os.PathLike) -> Iterator[Path]:
    """Yield a folder whose files move to `output_dir` once all are written, the config last as the mark of the end."""
    os.makedirs(output_dir, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_dir, prefix=".saving-") as staging:
        yield Path(staging)
        files = [path for path in Path(staging).rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: path.name == CONFIG_NAME):
            target = Path(output_dir, path.relative_to(staging))
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)


def build_model_card(
    args: RunArguments,
    *,
    command: str,
    argv: Sequence[str] | None,
    task: str,
    summary: str,
    usage: str,
    data: str,
    metrics: Mapping[str, Mapping[str, float]],
    limits: str,
    base_model: str | None = None,
) -> ModelCard:
    """Describe a run, with Hub metadata and without local paths.

    Args:
        args: The run's arguments.
        command: The command's name, such as `"instructts train editor"`.
        argv: Its flags, as given to `parse_arguments`.
        task: The task's name, such as `"time-series-editing"`.
        summary: What the model is.
        usage: Python code that uses it, in which `MODEL` stands for its name.
        data: What it was trained on.
        metrics: Measured figures, by split (`"validation"`, `"test"`) and then by name.
        limits: Where it should not be trusted.
        base_model: The pretrained model that it builds on.
    """
    name = args.hub_model_id or Path(args.output_dir).resolve().name
    dataset = public_name(args.dataset_name or "unnamed")
    results = [
        EvalResult(task, dataset, dataset, metric, round(float(value), 4), dataset_split=split)
        for split, figures in metrics.items()
        for metric, value in figures.items()
        if math.isfinite(value)
    ]
    metadata = ModelCardData(
        model_name=name,
        library_name="transformers",
        tags=["hf_instructts", "time-series", task],
        base_model=base_model if base_model and not os.path.exists(base_model) else None,
        eval_results=results or None,
    )
    flags = [_public_flag(flag) for flag in _without_token(_flags(argv))]
    rows = [f"| {result.dataset_split} | {result.metric_type} | {result.metric_value:g} |" for result in results]
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {name}\n\n{summary}",
        f"## Use\n\n```python\n{usage.strip().replace('MODEL', name)}\n```",
        f"## Training\n\n```bash\n{command} {shlex.join(flags)}\n```\n\nData: `{dataset}`. {data}",
        "\n".join(["## Results\n", "| Split | Metric | Value |", "|---|---|---|", *rows]) if rows else "",
        f"## Limits\n\n{limits}",
    ]
    return ModelCard("\n\n".join(filter(None, sections)) + "\n")


def public_name(name: str) -> str:
    """Return a Hub id or a word as it is, and only the last part of a local path."""
    is_path = os.path.isabs(name) or name.startswith(("../", "./", "~")) or os.path.exists(name)
    return Path(os.path.abspath(name)).name if is_path else name


def _flags(argv: Sequence[str] | None) -> list[str]:
    return [str(flag) for flag in (sys.argv[1:] if argv is None else argv)]


def _public_flag(flag: str) -> str:
    name, equals, value = flag.partition("=") if flag.startswith("--") else ("", "", flag)
    return name + equals + (value and public_name(value))


def _without_token(flags: list[str]) -> list[str]:
    secret = ("--hub_token", "--hub-token")
    pairs = zip(["", *flags], flags, strict=False)
    return [flag for before, flag in pairs if before not in secret and not flag.startswith(secret)]


def _remove_checkpoints(args: RunArguments) -> None:
    if args.should_save:
        for path in sort_checkpoints(args.output_dir):
            shutil.rmtree(path)
