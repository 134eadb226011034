"""What `edit` and `classify` share: guarding the input, and naming the series at fault in a batch."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


def refuse_to_overwrite(source: Path, target: Path) -> None:
    """Raise a `ValueError` if `target` is the input, or one of the files in it."""
    if source.exists() and target.exists() and any(map(source.samefile, [target, *target.resolve().parents])):
        raise ValueError(f"{target} is the input, which is never overwritten. Choose another name.")


def nearest_folder(target: Path) -> Path:
    """The folder in which `target` will lie, or its nearest parent that exists."""
    return next(folder for folder in target.resolve().parents if folder.is_dir())


@contextmanager
def naming(names: Sequence[str]) -> Iterator[None]:
    """Put the name of the series at fault where a pipeline's `ValueError` has its position in the batch."""
    try:
        yield
    except ValueError as error:
        if not (found := re.fullmatch(r"Series (\d+): (.*)", str(error), re.DOTALL)):
            raise
        name = names[int(found[1])]
        raise ValueError(f"{name}: {found[2]}" if name else found[2]) from None
