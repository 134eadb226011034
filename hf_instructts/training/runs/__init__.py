"""What every recipe shares: its arguments, a guarded and resumable training loop, and saving with a model card.

A recipe is `parse_arguments`, `check_output_dir`, its own data and trainer, `train_or_resume`, then `save_run`.
"""

import atexit
import gc
import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from huggingface_hub import ModelCard, create_repo
from transformers import PreTrainedModel, Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_utils import rotate_checkpoints

from ...core.devices import has_usable_accelerator
from ...core.errors import Refusal
from ...core.uploading import ensure_branch, upload_files
from .files import (
    complete_checkpoints,
    finish_saving,
    holds_model,
    mark_checkpoint,
    remove_checkpoints,
    staged,
    write_errors,
)
from .flags import check_flags, check_schedule, parse_arguments
from .output import log_in_lines, say

__all__ = [
    "RunArguments",
    "check_output_dir",
    "last_checkpoint",
    "parse_arguments",
    "report",
    "save_run",
    "train_or_resume",
]

_DECIDE_THE_RESULT = (
    "learning_rate max_steps num_train_epochs seed data_seed train_batch_size world_size gradient_accumulation_steps "
    "lr_scheduler_type lr_scheduler_kwargs warmup_steps optim optim_args weight_decay adam_beta1 adam_beta2 "
    "adam_epsilon max_grad_norm label_smoothing_factor"
).split()


@dataclass
class RunArguments(TrainingArguments):
    """`TrainingArguments` with a data set, and with defaults that suit whichever device is present.

    Without an accelerator the run is in float32 on the CPU, with one gloo rank per launched process. On a GPU that has
    bf16 it is in mixed precision. Beside another subclass, it goes first: `class A(RunArguments, SFTConfig)`.
    """

    dataset_name: str | None = field(default=None, metadata={"help": "A Hub id, folder, file or built-in name."})
    overwrite_output_dir: bool = field(
        default=False, metadata={"help": "Replace the model in `output_dir` once training ends."}
    )
    bf16: bool | None = field(
        default=None,
        metadata={"help": "Use bf16 mixed precision. By default, on a GPU that has it.", "nargs": "?", "const": True},
    )
    logging_steps: float = field(default=0.05, metadata={"help": "Steps between logs, or a share of all steps."})
    save_steps: float = field(default=0.2, metadata={"help": "Steps between checkpoints, or a share of all steps."})
    save_total_limit: int | None = field(default=2, metadata={"help": "How many checkpoints to keep while training."})
    remove_unused_columns: bool = field(default=False, metadata={"help": "Drop columns that the model does not take."})
    logging_nan_inf_filter: bool = field(default=False, metadata={"help": "Unused: it would hide a diverged run."})

    def __post_init__(self) -> None:
        check_flags(self)
        self.use_cpu: bool = self.use_cpu or not has_usable_accelerator()
        if self.bf16 is None:
            on_cuda = not self.use_cpu and torch.cuda.is_available()
            self.bf16 = on_cuda and not self.fp16 and torch.cuda.is_bf16_supported(including_emulation=False)
        if self.use_cpu:
            self.dataloader_pin_memory = False
        # `Trainer` would push while it trains, pickled arguments included. `save_run` uploads the finished model.
        self.uploads: bool = self.push_to_hub
        self.push_to_hub: bool = False
        super().__post_init__()
        check_schedule(self)
        self._n_gpu = min(self.n_gpu, 1)  # several GPUs are for `accelerate launch`, never `nn.DataParallel`
        atexit.unregister(_leave_process_group)
        atexit.register(_leave_process_group)


def _leave_process_group() -> None:
    """End the group's threads while the interpreter still runs. One that outlives it aborts the process."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        gc.collect()  # a finished trainer, which refers to itself, still holds the group
        torch.distributed.destroy_process_group()


def check_output_dir(args: RunArguments) -> None:
    """Refuse, before any work is done, to replace a finished model or somebody's README unasked.

    With `--push_to_hub` the repo and its branch are made now, so that a missing login shows before training.
    """
    folder = Path(args.output_dir)
    if folder.is_file():
        raise Refusal(f"--output_dir {folder} is a file.")
    if args.should_save:
        finish_saving(folder)
    _refuse_overwriting(args)
    if args.uploads and args.should_save:
        name = args.hub_model_id or folder.resolve().name
        args.hub_model_id = create_repo(
            name, token=args.hub_token, private=args.hub_private_repo, exist_ok=True
        ).repo_id
        ensure_branch(args.hub_model_id, args.hub_revision, args.hub_token)


class _AlreadyTrained(Exception):
    """The checkpoint is of the last step. `Trainer` would take one more."""


class RunGuard(TrainerCallback):
    """Stop on a loss that is not finite, and mark each complete checkpoint before an older one is deleted."""

    def __init__(self, trainer: Trainer, run_id: str) -> None:
        self.accelerator, self.run_id, self.limit = trainer.accelerator, run_id, trainer.args.save_total_limit

    def on_train_begin(self, args: RunArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if 0 < state.max_steps <= state.global_step:
            raise _AlreadyTrained

    def on_pre_optimizer_step(
        self, args: RunArguments, state: TrainerState, control: TrainerControl, model: PreTrainedModel, **kwargs: Any
    ) -> None:
        # Clipping spreads a NaN to every gradient, so one of them tells. All processes hold the same gradients.
        gradient = next((weight.grad for weight in model.parameters() if weight.grad is not None), None)
        control.should_log |= not args.fp16 and gradient is not None and not gradient.sum().isfinite()

    def on_log(
        self, args: RunArguments, state: TrainerState, control: TrainerControl, logs: dict[str, float], **kwargs: Any
    ) -> None:
        for name in ("loss", "grad_norm", "train_loss"):
            # fp16 overflows its gradients on purpose, to find its loss scale.
            if not math.isfinite(float(logs.get(name, 0))) and not (args.fp16 and name == "grad_norm"):
                raise _diverged(args, f"{name} is {logs[name]} by step {state.global_step}")

    def on_step_end(self, args: RunArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        control.should_log |= control.should_save  # so that a diverged model is never saved over a sound one

    def on_train_end(
        self, args: RunArguments, state: TrainerState, control: TrainerControl, model: PreTrainedModel, **kwargs: Any
    ) -> None:
        for name, weight in model.named_parameters():
            if weight.requires_grad and not weight.isfinite().all():
                raise _diverged(args, f"the last step left {name} not finite")

    def on_save(self, args: RunArguments, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.accelerator.wait_for_everyone()  # each process writes its random state
        if args.should_save:
            mark_checkpoint(Path(args.output_dir, f"checkpoint-{state.global_step}"), self.run_id)
            rotate_checkpoints(args.output_dir, self.limit, state.best_model_checkpoint)


def last_checkpoint(args: RunArguments) -> str | None:
    """The checkpoint asked for, or else the last complete one.

    With `overwrite_output_dir` there is none to build on, as only `train_or_resume` can tell whose run it is of.
    """
    if args.resume_from_checkpoint or args.overwrite_output_dir:
        return args.resume_from_checkpoint
    return next(reversed(complete_checkpoints(args.output_dir)), None)


def train_or_resume(trainer: Trainer, data_id: str = "") -> dict[str, float]:
    """Train, from this run's last complete checkpoint in `output_dir` if there is one, and return the metrics.

    Args:
        trainer: A trainer whose `args` are `RunArguments`.
        data_id: Any text that changes when the training data or one of the recipe's own settings does.

    Raises:
        Refusal: If the checkpoint is of a run with other data or settings, or if training diverges.
        OSError: If a checkpoint cannot be written.
    """
    args = trainer.args
    if args.activation_checkpointing and not trainer.model.supports_gradient_checkpointing:
        raise Refusal("--activation_checkpointing applies only to a classifier's language model. Leave it out.")
    shapes = [(name, tuple(weight.shape)) for name, weight in trainer.model.named_parameters()]
    settings = [getattr(args, name) for name in _DECIDE_THE_RESULT]
    run_id = hashlib.sha256(repr((data_id, shapes, settings)).encode()).hexdigest()
    checkpoint = args.resume_from_checkpoint or _own_checkpoint(trainer, run_id)
    guard = RunGuard(trainer, run_id)
    log_in_lines(trainer)
    trainer.add_callback(guard)
    args.save_total_limit = None  # `Trainer` would delete the last checkpoint before the next is marked
    try:
        with write_errors(args.output_dir):
            return trainer.train(resume_from_checkpoint=checkpoint).metrics
    except _AlreadyTrained:
        if args.load_best_model_at_end and trainer.state.best_model_checkpoint:
            trainer._load_best_model()
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        return {"train_runtime": 0.0, "train_loss": fmean(losses or [math.nan])}
    finally:
        args.save_total_limit = guard.limit


def save_run(model: PreTrainedModel, args: RunArguments, card: ModelCard) -> None:
    """On the main process, save the finished model and its card, delete the run's checkpoints, and upload if asked."""
    if args.should_save:
        _refuse_overwriting(args)  # again, as a model may have been put there during training
        with staged(args.output_dir) as folder:
            model.save_pretrained(folder)
            card.save(folder / "README.md")
            saved = [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
        remove_checkpoints(args.output_dir)
        if args.uploads:
            upload_files(args.output_dir, saved, args.hub_model_id, revision=args.hub_revision, token=args.hub_token)


def report(args: RunArguments, metrics: Mapping[str, Mapping[str, float]]) -> None:
    """Tell the user the measured figures, by split, and where the model is."""
    for split, figures in metrics.items():
        say(f"{split}: " + ", ".join(f"{name} {value:.4g}" for name, value in figures.items()))
    say(f"Saved to {args.output_dir}")


def _refuse_overwriting(args: RunArguments) -> None:
    folder = Path(args.output_dir)
    what = "a finished model" if holds_model(folder) else "a README.md" if (folder / "README.md").exists() else None
    if what and not args.overwrite_output_dir:
        raise Refusal(f"{folder} already holds {what}. Choose another --output_dir, or pass --overwrite_output_dir.")


def _own_checkpoint(trainer: Trainer, run_id: str) -> str | None:
    """The run's last complete checkpoint. Those cut short go, as do another run's if overwriting is asked for."""
    args = trainer.args
    found = complete_checkpoints(args.output_dir)
    own = [path for path, owner in found.items() if owner == run_id]
    if len(own) < len(found) and not args.overwrite_output_dir:
        raise Refusal(
            f"{next(path for path in found if path not in own)} is from an unfinished run with other data or "
            "settings. Repeat that run's command to resume it, or pass --overwrite_output_dir to start afresh."
        )
    trainer.accelerator.wait_for_everyone()
    if args.should_save:
        remove_checkpoints(args.output_dir, keep=own)
    trainer.accelerator.wait_for_everyone()
    return own[-1] if own else None


def _diverged(args: RunArguments, symptom: str) -> Refusal:
    remedy = " or turn off --fp16" if args.fp16 else ""
    return Refusal(
        f"Training diverged: {symptom}. Lower --learning_rate (now {args.learning_rate:g}){remedy}, and check the "
        "data for huge values."
    )
