"""The files of a run, written so that a kill or a full disk at any moment loses neither a model nor a checkpoint."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
from transformers.trainer_utils import sort_checkpoints
from transformers.utils import CONFIG_NAME

RUN_ID_NAME = "run_id.txt"
# A new model is written to the first folder, which is renamed when it is whole, and again when the old model is gone.
SAVING, SAVED, MOVING = ".saving", ".saved", ".moving"
WEIGHTS = ("model*.safetensors*", "pytorch_model*.bin*", "adapter_model.*")
MODEL_FILES = (
    *"adapter_config.json generation_config.json tokenizer.json tokenizer.model tokenizer_config.json".split(),
    *"special_tokens_map.json added_tokens.json chat_template.jinja vocab.json vocab.txt merges.txt".split(),
    *("adapter", "adapter_v[0-9]*", "language_model", "text_encoder"),  # folders that this package's models write
    *WEIGHTS,  # removed last, so that a folder half cleared still holds a model
)


def holds_model(folder: Path) -> bool:
    """Whether the folder has a model's config or weights."""
    return (folder / CONFIG_NAME).exists() or any(any(folder.glob(pattern)) for pattern in WEIGHTS)


@contextmanager
def staged(output_dir: str | os.PathLike) -> Iterator[Path]:
    """Yield a folder whose files, once all are written, replace the model in `output_dir`. Other files there stay."""
    folder = Path(output_dir)
    finish_saving(folder)
    staging = folder / SAVING
    _remove(staging)
    staging.mkdir(parents=True)
    try:
        with write_errors(folder):
            yield staging
            _flush(staging)
        staging.rename(folder / SAVED)
    finally:
        _remove(staging)
    finish_saving(folder)


def finish_saving(folder: Path) -> None:
    """Move a wholly written model into place, or go on with a move that was cut short.

    The old config goes first and the new one comes last, so a mix of two models never has one.
    """
    saved, moving = folder / SAVED, folder / MOVING
    if saved.is_dir():
        if holds_model(folder):
            _remove(folder / CONFIG_NAME)
            for path in [path for pattern in MODEL_FILES for path in folder.glob(pattern)]:
                _remove(path)
        saved.rename(moving)
    if moving.is_dir():
        for path in sorted(moving.iterdir(), key=lambda path: path.name == CONFIG_NAME):
            _remove(folder / path.name)
            path.rename(folder / path.name)
        moving.rmdir()


def mark_checkpoint(checkpoint: Path, run_id: str) -> None:
    """Mark a checkpoint as complete, and as one of this run."""
    partial = checkpoint / f".{RUN_ID_NAME}"
    partial.write_text(run_id)
    _flush(checkpoint)
    partial.replace(checkpoint / RUN_ID_NAME)


def complete_checkpoints(output_dir: str) -> dict[str, str]:
    """The run that each complete checkpoint is of, by path, the latest last."""
    marks = {path: Path(path, RUN_ID_NAME) for path in sort_checkpoints(output_dir)}
    return {path: mark.read_text() for path, mark in marks.items() if mark.exists()}


def remove_checkpoints(output_dir: str, keep: Collection[str] = ()) -> None:
    """Delete checkpoints, each one's mark first."""
    for path in sort_checkpoints(output_dir):
        if path not in keep:
            Path(path, RUN_ID_NAME).unlink(missing_ok=True)
            shutil.rmtree(path)


@contextmanager
def write_errors(output_dir: str | os.PathLike) -> Iterator[None]:
    """Report as an `OSError` what safetensors and `torch.save` raise when a write fails."""
    try:
        yield
    except (SafetensorError, RuntimeError) as error:
        if "I/O error" not in str(error) and "inline_container" not in str(error):
            raise
        raise OSError(
            f"Could not write in {output_dir}, or read a checkpoint there: {str(error).splitlines()[0]}. If the disk "
            "is full, make room and repeat the command, which resumes from the last complete checkpoint."
        ) from error


def _flush(folder: Path) -> None:
    """Have the files on the disk before they count as written. Some file systems report a lack of room only now."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
