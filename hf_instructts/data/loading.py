"""Load a data set from wherever users keep it, and read its series into arrays."""

import json
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from datasets import Dataset, DatasetDict, load_dataset, load_from_disk
from datasets.exceptions import DatasetNotFoundError

from ..models.series import read_series

# Name: (module of this package, function that builds the data set).
BUILT_IN = {"shapes": ("shapes", "build_shapes"), "synthetic": ("synthetic", "build_synthetic")}
SPLIT_NAMES = {
    "train": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "test": "test",
}
TABLE_SUFFIXES = (".parquet", ".csv", ".tsv", ".json", ".jsonl")
ROWS_NAMED = 5


def load_series_dataset(name: str | Path, config_name: str | None = None) -> DatasetDict:
    """Load a file, a folder, a built-in data set or one on the Hub, tried in that order.

    Args:
        name: A Parquet, CSV, TSV or JSON file, which becomes the `train` split; a folder of such files named after
            their splits, a data set repository or the result of `save_to_disk`; a key of `BUILT_IN`; or a Hub id.
        config_name: The configuration, for a repository that has several.

    Raises:
        ValueError: If `name` is none of these.
    """
    path = Path(name).expanduser()
    if path.is_file():
        return DatasetDict(train=_load_file(path))
    if path.is_dir() and (files := _split_files(path)):
        return DatasetDict({split: _load_file(file) for split, file in files.items()})
    if (path / "dataset_dict.json").is_file() or (path / "state.json").is_file():
        saved = load_from_disk(str(path), keep_in_memory=True)
        return saved if isinstance(saved, DatasetDict) else DatasetDict(train=saved)
    if str(name) in BUILT_IN:
        module, function = BUILT_IN[str(name)]
        return getattr(import_module(f".{module}", __package__), function)()
    unknown = f"{str(name)!r} is no data file, data folder, Hub data set or built-in name ({', '.join(BUILT_IN)})"
    if not path.exists() and (path.suffix.lower() in TABLE_SUFFIXES or path.is_absolute()):
        raise ValueError(f"{unknown}: there is no such path.")
    try:
        return load_dataset(str(path) if path.is_dir() else str(name), config_name)
    except (DatasetNotFoundError, OSError) as error:
        raise ValueError(f"{unknown}: {error}") from error


def require_columns(dataset: Dataset, columns: Iterable[str | None], split: str = "train") -> None:
    """Raise a `ValueError` that names the columns that `dataset` lacks. `None` entries are skipped."""
    if missing := [column for column in columns if column is not None and column not in dataset.column_names]:
        raise ValueError(
            f"The {split} split has no column {', '.join(map(repr, missing))}; its columns are {dataset.column_names}."
        )


def read_column(dataset: Dataset, column: str) -> list[Any]:
    """The values of one column as Python objects, with a `ClassLabel`'s names in place of its integers."""
    values = dataset.with_format("arrow")[column].to_pylist()
    feature = dataset.features[column]
    names = getattr(getattr(feature, "feature", feature), "names", None)
    if names is None:
        return values

    def name(value: Any) -> Any:
        if isinstance(value, list):
            return [name(item) for item in value]
        return None if value is None or value < 0 else names[value]

    return [name(value) for value in values]


def read_series_column(dataset: Dataset, column: str = "series", split: str = "train") -> list[np.ndarray]:
    """Read every row's series.

    Args:
        dataset: Rows whose `column` is `[time]`, `[channels][time]`, or either as JSON text, as in a CSV file.
        column: The column to read.
        split: The split's name, for messages.

    Returns:
        A float64 array of shape `(channels, time)` for each row, NaN where missing. Lengths may differ.

    Raises:
        ValueError: Naming the rows that are empty, all missing, infinite, ragged or of another channel count.
    """
    require_columns(dataset, [column], split)
    if not len(dataset):
        raise ValueError(f"The {split} split has no rows.")
    series: dict[int, np.ndarray] = {}
    faults: dict[int, str] = {}
    for row, cell in enumerate(_cells(dataset.with_format("arrow")[column])):
        try:
            series[row] = read_series(_parse(cell) if isinstance(cell, str) else cell).values
        except ValueError as error:
            faults[row] = "The series is missing." if cell is None else str(error)
    if series:
        channels = np.bincount([len(values) for values in series.values()]).argmax()
        for row, values in series.items():
            if len(values) != channels:
                faults[row] = f"It has {len(values)} channels, where most have {channels}; use [channels][time]."
    refuse_rows(faults, f"column {column!r} of the {split} split")
    return list(series.values())


def refuse_rows(faults: dict[int, str], where: str) -> None:
    """Raise a `ValueError` that lists the first of `faults`, a cause for each row number, if there are any."""
    if faults:
        named = "".join(f"\n  row {row}: {faults[row]}" for row in sorted(faults)[:ROWS_NAMED])
        raise ValueError(f"{len(faults):,} bad row{'s' * (len(faults) > 1)} in {where}:{named}")


def _split_files(folder: Path) -> dict[str, Path]:
    """The folder's tables by split, when each is named after one or there is only one."""
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in TABLE_SUFFIXES)
    if len(files) == 1 and files[0].stem not in SPLIT_NAMES and files[0].suffix != ".json":
        return {"train": files[0]}
    named = [file for file in files if file.stem in SPLIT_NAMES]
    splits = {SPLIT_NAMES[file.stem]: file for file in named}
    if len(splits) < len(named):
        raise ValueError(f"{folder} has several files for one split: {[file.name for file in named]}. Keep one each.")
    return splits


def _load_file(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return Dataset.from_parquet(str(path), keep_in_memory=True)
    if suffix in (".json", ".jsonl"):
        frame = pd.read_json(path, lines=suffix == ".jsonl", dtype=False, precise_float=True)
    else:
        from .tables import read_table

        frame = read_table(path)
    return Dataset.from_pandas(frame, preserve_index=False)


def _parse(text: str) -> Any:
    try:
        return json.loads(text.replace("nan", "NaN").replace("None", "null"))
    except json.JSONDecodeError as error:
        raise ValueError(f"{text[:30]!r} is not a list of numbers such as [1, 2.5, 3].") from error


def _cells(column: pa.ChunkedArray) -> Iterable[Any]:
    """Each row as an array, without passing through Python lists where Arrow can help it."""
    for chunk in column.chunks:
        cells: Sequence[Any] = getattr(chunk, "storage", chunk).to_numpy(zero_copy_only=False)
        for cell in cells:
            yield list(cell) if isinstance(cell, np.ndarray) and cell.dtype == object else cell
