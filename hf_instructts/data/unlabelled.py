"""Series to classify, with their context and their other columns, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from datasets import Dataset
from tqdm import tqdm

from ..core.errors import Refusal
from ..core.grid import on_grid
from ..core.series import read_series
from ..tables.file import TableFile
from ..tables.order import Panel
from ..tables.parquet import ParquetFile
from ..tables.roles import ID_SEPARATOR, Roles
from ..tables.rows import find_name, plain_name
from ..tables.stream import SeriesStream, sample_table
from ..tables.table import Table
from ..tables.times import find_time
from ..tables.writing import PARQUET
from .columns import class_names, read_column
from .formats.table_builders import has_no_header, step_columns
from .formats.table_layout import are_surely_steps, as_series_table
from .loading import load_series_dataset
from .series_column import iter_cells, read_cell

BATCH_ROWS, BATCH_VALUES = 1024, 2**21


@dataclass
class Item:
    """One series.

    Args:
        name: What a message calls it.
        values: Of shape `(channels, time)`.
        context: Its values in the context columns.
        others: Its values in the columns that go into the result.
        dated: The series with its timestamps, if it has any.
    """

    name: str
    values: np.ndarray
    context: dict[str, Any]
    others: list[Any]
    dated: pd.DataFrame | None = None


class Unlabelled:
    """What `load_series_dataset` takes, or a table with a row for each time and a column for each channel.

    Args:
        source: A file, a folder, a built-in name or a Hub id.
        context_columns: The columns that the model reads, in any letter case.
        split: The data set's split; by default the only one, or else `test`.
        as_typed: Whether a text file's other columns stay text.
        time_column: See `Roles`.
        id_columns: See `Roles`.
        options: For `TableFile`.

    Attributes:
        fields: The names and types of an item's `others`.
        context_columns: Those of the given ones that the source has.
        cache_files: The copy that `load_series_dataset` made of a large file.
    """

    def __init__(
        self,
        source: str | Path,
        context_columns: Sequence[str] = (),
        split: str | None = None,
        as_typed: bool = False,
        time_column: str | None = None,
        id_columns: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        self._path = path = Path(source).expanduser()
        is_table = path.is_file() and path.suffix.lower() not in (".json", ".jsonl")
        file = TableFile(path, **options) if is_table else None
        dataset = None if file else _choose_split(source, split)
        if file and not (time_column or id_columns is not None or _series_column(file.first)) and _is_wide(file.first):
            file, dataset = None, as_series_table(_choose_split(source, None, **options))
        self.cache_files = [] if dataset is None else [entry["filename"] for entry in dataset.cache_files]
        names = list(file.first.cells.columns) if file else dataset.column_names if dataset else []
        self.context_columns = [name for name in context_columns if plain_name(name) in map(plain_name, names)]
        self._context = {name: find_name(names, name) for name in self.context_columns}
        self._series = _series_column(file.first) if file else find_name(names, "series")
        self._items: Callable[[Path | None], Iterator[Item]]
        if file and not self._series:
            sample, rows = sample_table(file, time_column=time_column)
            roles = Roles(sample, (), time_column, id_columns)
            channels = [column for column in roles.value_columns(sample) if column not in self._context.values()]
            if not channels:
                raise Refusal(f"{path} has no column `series`, and no column of numbers. Its columns are {names}.")
            self.fields = [pa.field(column.strip(), pa.string()) for column in roles.ids]
            self._items = lambda folder: self._series_of_table(file, SeriesStream(file, roles, channels, rows, folder))
        elif file and path.suffix.lower() not in PARQUET:
            kinds, others = file.kinds(self._context.values()), [name for name in names if name != self._series]
            shown = {name: {"own"} for name in others} if as_typed and file.is_text else file.kinds(others, exact=True)
            self.fields = list(pa.Schema.from_pandas(file.first.typed(shown), preserve_index=False))
            self._items = lambda _: self._rows_of_table(file, kinds, shown)
        else:
            first = next(self._parts(dataset))
            self._others = [name for name in first.column_names if name != self._series]
            self.fields = [_field(first, name) for name in self._others]
            self._items = lambda _: self._rows_of_parts(self._parts(dataset))

    def check(self) -> int | None:
        """Name a bad row before any work is done, and count the series. A long table is checked as it is read."""
        if not self._series:
            return None
        return sum(1 for _ in tqdm(self._items(None), "Checking", unit=" series", delay=3, leave=False))

    def batches(self, folder: Path | None = None) -> Iterator[list[Item]]:
        """The series, in the order of their rows. `folder` is where the rows of a long table wait."""
        batch, size = [], 0
        for item in self._items(folder):
            batch.append(item)
            if (size := size + item.values.size) >= BATCH_VALUES or len(batch) == BATCH_ROWS:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _item(self, row: int, cell: Any, context: Iterable[Any], others: list[Any]) -> Item:
        try:
            return Item(f"Row {row}", read_cell(cell), dict(zip(self._context, context, strict=True)), others)
        except Refusal as refusal:
            raise Refusal(f"Row {row} of {self._path}: {refusal.reason}") from None

    def _parts(self, dataset: Dataset | None) -> Iterator[Dataset]:
        """A data set, or else the Parquet file, in pieces."""
        if dataset is None:
            for _, batch in ParquetFile(self._path).batches():
                yield Dataset(pa.Table.from_batches([batch]), fingerprint="part")
        else:
            for start in range(0, len(dataset), BATCH_ROWS):
                yield dataset.select(range(start, min(start + BATCH_ROWS, len(dataset))), new_fingerprint="part")

    def _rows_of_parts(self, parts: Iterator[Dataset]) -> Iterator[Item]:
        rows = count()
        for part in parts:
            columns = {name: read_column(part, name) for name in self._others}
            cells = iter_cells(part.select_columns([self._series]).with_format("arrow"), np.arange(len(part)))
            for i, cell in enumerate(cells):
                context = (columns[column][i] for column in self._context.values())
                yield self._item(next(rows), cell, context, [values[i] for values in columns.values()])

    def _rows_of_table(
        self, file: TableFile, kinds: dict[str, set[str]], shown: dict[str, set[str]]
    ) -> Iterator[Item]:
        for chunk in file.chunks():
            contexts = _lists(chunk.typed({column: kinds[column] for column in self._context.values()}))
            cells = chunk.cells[[self._series]]
            rows = zip(cells.index, _lists(cells), contexts, _lists(chunk.typed(shown)), strict=True)
            for row, (cell,), context, others in rows:
                yield self._item(row, cell or None, context, others)

    def _series_of_table(self, file: TableFile, stream: SeriesStream) -> Iterator[Item]:
        with stream:
            carried = file.kinds(self._context.values())
            for keys, values in stream.groups(carried):
                # A context value may stand in just one of a series' rows.
                contexts = keys[["id", *range(len(carried))]].groupby("id", sort=False).first()
                known = dict(zip(contexts.index, _lists(contexts), strict=True))
                for key, series in Panel(keys, values).items():
                    name = f"Series {key!r}" if key else "The series"
                    frame = series.take(values)[0]
                    try:
                        channels = on_grid(series.index, read_series(frame).values)
                    except Refusal as refusal:
                        raise Refusal(f"{name}: {refusal.reason}") from None
                    ids = key.split(ID_SEPARATOR) if stream.roles.ids else []
                    context = dict(zip(self._context, known[key], strict=True))
                    dated = frame if isinstance(frame.index, pd.DatetimeIndex) else None
                    yield Item(name, channels, context, list(ids), dated)


def _series_column(table: Table) -> str:
    """The column with a whole series in each cell, or "". In a long table, one named `series` holds ids."""
    for column in table.cells.columns:
        if plain_name(column) == "series":
            is_json = table.is_text(column) and table.cells[column].astype(str).str.match(r"\s*\[").any()
            return column if is_json or table.is_nested(column) else ""
    return ""


def _is_wide(table: Table) -> bool:
    """Whether its columns are dated, or numbered as steps. Without a header, or beside a time, they are channels."""
    if has_no_header(table.cells) or not are_surely_steps(step_columns(table.cells)):
        return False
    return find_time(table, None, ()).read is None


def _choose_split(source: str | Path, split: str | None, **options: Any) -> Dataset:
    splits = load_series_dataset(source, **options)
    split = split or (str(next(iter(splits))) if len(splits) == 1 else "test")
    if split not in splits:
        raise Refusal(f"Name a split of {source} with --split: {', '.join(map(str, splits))}.")
    if not len(splits[split]):
        raise Refusal(f"{source} has no rows.")
    return splits[split]


def _field(dataset: Dataset, name: str) -> pa.Field:
    """The type of what `read_column` gives."""
    kind = dataset.data.schema.field(name).type
    if class_names(dataset, name):
        kind = pa.string() if pa.types.is_integer(kind) else pa.list_(pa.string())
    return pa.field(name, kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind)


def _lists(frame: pd.DataFrame) -> list[list[Any]]:
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
