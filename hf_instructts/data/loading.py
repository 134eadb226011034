"""Load a data set from wherever users keep it, and read its series into arrays."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, DatasetDict, load_dataset, load_from_disk
from datasets.exceptions import DatasetNotFoundError
from datasets.utils import tqdm

from ..core.errors import Refusal
from ..tables.rows import plain_name
from ..tables.table import read_table
from ..tables.writing import PARQUET
from .formats import load_format
from .large_files import is_large, map_file, read_json
from .series_column import BLOCK_ROWS, SeriesColumn, iter_cells, read_cell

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
_READING_FLAG = re.compile(r" [A-Z][^.]* --(decimal|day-first|encoding|sheet)\b[^.]*\.")  # recipes have none
ROWS_NAMED = 5
KEPT_BYTES = 2**26  # series that take less stay in memory once they are checked


def load_series_dataset(name: str | Path, config_name: str | None = None) -> DatasetDict:
    """Load a file, a folder, a built-in data set or one on the Hub, tried in that order.

    Large Parquet, JSON lines, CSV and TSV files are memory-mapped, as are saved data sets and those on the Hub.

    Args:
        name: A Parquet, CSV, TSV or JSON file, which becomes the `train` split; a folder of such files named after
            their splits, a data set repository or the result of `save_to_disk`; a file or folder that `load_format`
            knows; a key of `BUILT_IN`; or a Hub id.
        config_name: The configuration, for a repository that has several.

    Raises:
        Refusal: If `name` is none of these.
    """
    path = Path(name).expanduser()
    if path.exists() and (built := load_format(path)) is not None:
        return built
    if path.is_file():
        return DatasetDict(train=_load_file(path))
    if path.is_dir() and (files := _split_files(path)):
        return DatasetDict({split: _load_file(file) for split, file in files.items()})
    if (path / "dataset_dict.json").is_file() or (path / "state.json").is_file():
        saved = load_from_disk(str(path))
        return saved if isinstance(saved, DatasetDict) else DatasetDict(train=saved)
    if str(name) in BUILT_IN:
        module, function = BUILT_IN[str(name)]
        return getattr(import_module(f".{module}", __package__), function)()
    unknown = f"{str(name)!r} is no data file, data folder, Hub data set or built-in name ({', '.join(BUILT_IN)})"
    if not path.exists() and (path.suffix.lower() in TABLE_SUFFIXES or path.is_absolute()):
        raise Refusal(f"{unknown}: there is no such path.")
    try:
        return load_dataset(str(path) if path.is_dir() else str(name), config_name)
    except (DatasetNotFoundError, OSError) as error:
        raise Refusal(f"{unknown}: {error}") from error


def require_columns(dataset: Dataset, columns: Iterable[str | None], split: str = "train") -> None:
    """Raise a `Refusal` that names the columns that `dataset` lacks. `None` entries are skipped."""
    if missing := [column for column in columns if column is not None and column not in dataset.column_names]:
        raise Refusal(
            f"The {split} split has no column {', '.join(map(repr, missing))}; its columns are {dataset.column_names}."
        )


def with_names(dataset: Dataset, names: Iterable[str | None]) -> Dataset:
    """Give each of `names` to the one column that has it but for letter case and stray spaces."""
    names = list(names)
    for name in filter(None, names):
        alike = [column for column in dataset.column_names if plain_name(column) == plain_name(name)]
        if len(alike) == 1 and alike[0] not in names:
            dataset = dataset.rename_column(alike[0], name)
    return dataset


def read_column(dataset: Dataset, column: str) -> list[Any]:
    """The values of one column as Python objects, with a `ClassLabel`'s names in place of its integers."""
    return list(iter_column(dataset, column))


def iter_column(dataset: Dataset, column: str) -> Iterator[Any]:
    """The values of `read_column`, read a block at a time."""
    blocks = dataset.select_columns([column]).with_format("arrow").iter(BLOCK_ROWS)
    values = (value for block in blocks for value in block.column(0).to_pylist())
    feature = dataset.features[column]
    names = getattr(getattr(feature, "feature", feature), "names", None)
    if names is None:
        return values

    def name(value: Any) -> Any:
        if isinstance(value, list):
            return [name(item) for item in value]
        return None if value is None or value < 0 else names[value]

    return map(name, values)


def read_series_column(dataset: Dataset, column: str = "series", split: str = "train") -> SeriesColumn:
    """Check every row's series, in bounded memory.

    Args:
        dataset: Rows whose `column` is `[time]`, `[channels][time]`, or either as JSON text, as in a CSV file.
        column: The column to read.
        split: The split's name, for messages.

    Returns:
        A sequence that reads a float64 `(channels, time)` array for each row, NaN where missing. Lengths may differ.

    Raises:
        Refusal: Naming the rows that are empty, all missing, infinite, ragged or of another channel count.
    """
    require_columns(dataset, [column], split)
    if not len(dataset):
        raise Refusal(f"The {split} split has no rows.")
    source = dataset.select_columns([column]).with_format("arrow")
    channels, lengths = np.zeros((2, len(source)), int)  # 0 for a bad row
    kept: list[np.ndarray] = []
    faults: dict[int, str] = {}
    size = 0
    cells = iter_cells(source, np.arange(len(source)))
    for row, cell in enumerate(tqdm(cells, f"Checking {split}", len(source), leave=False, unit=" series", delay=2)):
        try:
            values = read_cell(cell)
        except ValueError as error:
            if len(faults) < ROWS_NAMED:
                faults[row] = str(error)
            continue
        channels[row], lengths[row] = values.shape
        if (size := size + values.nbytes) <= KEPT_BYTES:
            kept.append(values)
    usual = int(np.bincount(channels[channels > 0], minlength=2)[1:].argmax()) + 1
    bad = np.flatnonzero(channels != usual)
    for row in bad[:ROWS_NAMED].tolist():
        faults.setdefault(row, f"It has {channels[row]} channels, where most have {usual}; use [channels][time].")
    refuse_rows(faults, f"column {column!r} of the {split} split", len(bad))
    return SeriesColumn(kept if size <= KEPT_BYTES else source, lengths, usual)


def refuse_rows(faults: dict[int, str], where: str, count: int | None = None) -> None:
    """Raise a `Refusal` that lists the first of `faults`, a cause for each row number, if there are any.

    `count` is the number of bad rows, where `faults` holds only the first.
    """
    if faults:
        count = count or len(faults)
        named = "".join(f"\n  row {row}: {faults[row]}" for row in sorted(faults)[:ROWS_NAMED])
        raise Refusal(f"{count:,} bad row{'s' * (count > 1)} in {where}:{named}")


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


def _load_file(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    try:
        if is_large(path):
            return map_file(path)
        if suffix in PARQUET:
            return Dataset(pq.ParquetFile(path).read())
        frame = read_json(path, lines=suffix == ".jsonl") if suffix in (".json", ".jsonl") else read_table(path)
        return Dataset.from_pandas(frame, preserve_index=False)
    except (ValueError, pa.ArrowTypeError) as error:
        cause = _READING_FLAG.sub(" Save the file as UTF-8 text, with ISO dates and decimal points.", str(error))
        raise Refusal(cause if str(path) in cause else f"{path} cannot be read: {cause}") from error
