"""What `edit` and `classify` share: guarding the input, and naming the series at fault in a batch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import Refusal


def refuse_to_overwrite(source: Path, target: Path) -> None:
    """Raise a `Refusal` if `target` is the input, or one of the files in it."""
    if source.exists() and target.exists() and any(map(source.samefile, [target, *target.resolve().parents])):
        raise Refusal(f"{target} is the input, which is never overwritten. Choose another name.")


def nearest_folder(target: Path) -> Path:
    """The folder in which `target` will lie, or its nearest parent that exists."""
    return next(folder for folder in target.resolve().parents if folder.is_dir())


@contextmanager
def naming(names: Sequence[str]) -> Iterator[None]:
    """Put the name of the series at fault where a pipeline's `Refusal` has its position in the batch."""
    try:
        yield
    except Refusal as refusal:
        if refusal.position is None:
            raise
        name = names[refusal.position]
        raise Refusal(f"{name}: {refusal.reason}" if name else refusal.reason, None, refusal.suggestions) from None
