"""What a run prints: a line for each phase and each logged loss, and progress bars only on a terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import datasets
from tqdm import tqdm
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainerCallback, TrainerState
from transformers.utils import logging

# What `Trainer` logs about itself and not about the model.
BOOKKEEPING = ("epoch", "grad_norm", "learning_rate", "runtime", "per_second", "total_flos", "train_loss", "_time")


def say(text: str) -> None:
    """Print a line, above any progress bar, in the first process only."""
    if os.environ.get("RANK", "0") == "0":
        tqdm.write(text)
        sys.stdout.flush()


@contextmanager
def bars_on_terminals_only() -> Iterator[None]:
    """Where the error stream is redirected, turn off the bars of `transformers` and `datasets`, and so ours."""
    libraries = [] if sys.stderr.isatty() else [logging, datasets.logging]
    shown = [library for library in libraries if library.is_progress_bar_enabled()]
    for library in shown:
        library.disable_progress_bar()
    try:
        yield
    finally:
        for library in shown:
            library.enable_progress_bar()


def log_in_lines(trainer: Trainer) -> None:
    """Have a trainer print its losses as short lines, in place of dicts."""
    trainer.remove_callback(PrinterCallback)
    if trainer.pop_callback(ProgressCallback) and logging.is_progress_bar_enabled():
        trainer.add_callback(_Bar)
    trainer.add_callback(_Lines)


class _Bar(ProgressCallback):
    def on_log(self, *args: Any, **kwargs: Any) -> None:
        """`_Lines` prints the logs."""


class _Lines(TrainerCallback):
    def on_log(self, args: Any, state: TrainerState, control: Any, logs: dict[str, float], **kwargs: Any) -> None:
        shown = {key.replace("eval_", "validation "): logs[key] for key in logs if not key.endswith(BOOKKEEPING)}
        if figures := [f"{name} {float(value):.4g}" for name, value in shown.items()]:
            say(f"  step {state.global_step:,}: {', '.join(figures)}")
