"""Load a data set from wherever users keep it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import Dataset, DatasetDict, load_dataset, load_from_disk
from datasets.exceptions import DatasetNotFoundError

from ..core.errors import Refusal
from ..tables.file import read_table
from ..tables.parquet import ParquetFile
from ..tables.writing import PARQUET
from .detection import load_format
from .formats.files import SPLIT_NAMES
from .large_files import is_large, map_file, read_json
from .shapes import build_shapes
from .synthetic import build_synthetic

BUILT_IN: dict[str, Callable[[], DatasetDict]] = {"shapes": build_shapes, "synthetic": build_synthetic}
TABLE_SUFFIXES = (".parquet", ".csv", ".tsv", ".json", ".jsonl")


def load_series_dataset(name: str | Path, config_name: str | None = None, **options: Any) -> DatasetDict:
    """Load a file, a folder, a built-in data set or one on the Hub, tried in that order.

    Large Parquet, JSON lines, CSV and TSV files are memory-mapped, as are saved data sets and those on the Hub.

    Args:
        name: A Parquet, CSV, TSV or JSON file, which becomes the `train` split; a folder of such files named after
            their splits, a data set repository or the result of `save_to_disk`; a file or folder that `load_format`
            knows; a key of `BUILT_IN`; or a Hub id.
        config_name: The configuration, for a repository that has several.
        options: `decimal`, `day_first`, `encoding` and `sheet`, for a table that can be read in two ways.

    Raises:
        Refusal: If `name` is none of these.
    """
    path = Path(name).expanduser()
    if path.exists() and (built := load_format(path)) is not None:
        return built
    if path.is_file():
        return DatasetDict(train=_load_file(path, options))
    if path.is_dir() and (files := _split_files(path)):
        return DatasetDict({split: _load_file(file, options) for split, file in files.items()})
    if (path / "dataset_dict.json").is_file() or (path / "state.json").is_file():
        saved = load_from_disk(str(path))
        return saved if isinstance(saved, DatasetDict) else DatasetDict(train=saved)
    if str(name) in BUILT_IN:
        return BUILT_IN[str(name)]()
    unknown = f"{str(name)!r} is no data file, data folder, Hub data set or built-in name ({', '.join(BUILT_IN)})"
    if not path.exists() and (path.suffix.lower() in TABLE_SUFFIXES or path.is_absolute()):
        raise Refusal(f"{unknown}: there is no such path.")
    try:
        return load_dataset(str(path) if path.is_dir() else str(name), config_name)
    except (DatasetNotFoundError, OSError, ValueError) as error:
        raise Refusal(f"{unknown}: {error}") from error


def _split_files(folder: Path) -> dict[str, Path]:
    """The folder's tables by split, when each is named after one or there is only one."""
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in TABLE_SUFFIXES)
    if len(files) == 1 and files[0].stem not in SPLIT_NAMES and files[0].suffix != ".json":
        return {"train": files[0]}
    named = [file for file in files if file.stem in SPLIT_NAMES]
    splits = {SPLIT_NAMES[file.stem]: file for file in named}
    if len(splits) < len(named):
        raise Refusal(f"{folder} has several files for one split: {[file.name for file in named]}. Keep one each.")
    return splits


def _load_file(path: Path, options: dict[str, Any]) -> Dataset:
    suffix, options = path.suffix.lower(), {name: value for name, value in options.items() if value is not None}
    try:
        if is_large(path):
            return map_file(path, **options)
        if suffix in PARQUET:
            return Dataset(ParquetFile(path).read())
        is_json = suffix in (".json", ".jsonl")
        frame = read_json(path, lines=suffix == ".jsonl") if is_json else read_table(path, **options)
        return Dataset.from_pandas(frame, preserve_index=False)
    except (Refusal, pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise Refusal(f"{path.name} cannot be read: {error}") from error
