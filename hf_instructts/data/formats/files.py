"""Find a collection's files, and name the one that cannot be read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from zipfile import BadZipFile

from ...core.errors import Refusal

SPLIT_NAMES = {
    "train": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "test": "test",
}


def list_files(path: str | Path, *suffixes: str) -> list[Path]:
    """The file itself, or those in the folder at any depth, in order. Hidden files and folders are left out.

    Raises:
        Refusal: If `suffixes` are given and no file has one of them.
    """
    path = Path(path).expanduser()
    inside = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
    files = [path] if path.is_file() else sorted(file for file in inside if file.is_file())
    if suffixes and not (files := [file for file in files if file.suffix.lower() in suffixes]):
        raise Refusal(f"There is no {' or '.join(suffixes)} file at {path}.")
    return files


def recording_names(files: Sequence[Path], root: str | Path) -> list[str]:
    """The files' stems or, where those repeat, their paths in `root`."""
    stems = [file.stem for file in files]
    if len(set(stems)) == len(stems):
        return stems
    return [file.relative_to(Path(root).expanduser()).with_suffix("").as_posix() for file in files]


def folder_splits(files: Sequence[Path], root: str | Path) -> list[str] | None:
    """Each file's split, if they lie in folders of `root` such as `train` and `test`."""
    tops = [(*file.relative_to(Path(root).expanduser()).parts, "")[0].lower() for file in files]
    splits = [{**SPLIT_NAMES, "training": "train", "testing": "test"}.get(top, "") for top in tops]
    if set(splits) <= {"", "train"}:
        return None
    if "" in splits:
        raise Refusal(f"{files[splits.index('')]} is in no split's folder, as other files are. Move it into one.")
    return splits


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what libraries raise for a missing or damaged file into a `Refusal` that names it."""
    try:
        yield
    except (ValueError, OSError, EOFError, LookupError, ZeroDivisionError, BadZipFile) as error:
        raise Refusal(f"{path} cannot be read: {error}") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """An optional library, or an `ImportError` that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        raise ImportError(f"These files are read with {library}: pip install 'hf_instructts[{extra}]'") from error
