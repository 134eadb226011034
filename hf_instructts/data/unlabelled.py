"""Series to classify, with their context and their other columns, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from datasets import Dataset

from ..models.series import read_series
from .loading import load_series_dataset, read_column, read_series_column
from .series_column import read_cell
from .series_order import split_series
from .table_rows import find_name, plain_name
from .table_series import ID_SEPARATOR, Roles
from .table_stream import SeriesStream, sample_table
from .table_writing import EXCEL, PARQUET
from .tables import TableFile

BATCH_ROWS, BATCH_VALUES = 1024, 2**21


@dataclass
class Item:
    """One series.

    Args:
        name: What a message calls it.
        values: Of shape `(channels, time)`.
        context: Its values in the context columns.
        others: Its values in the columns that go into the result.
    """

    name: str
    values: np.ndarray
    context: dict[str, Any]
    others: list[Any]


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
        count: The number of series, where it is known before they are read.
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
        path = Path(source).expanduser()
        self.count: int | None = None
        self._file = self._roles = None
        if path.is_file() and path.suffix.lower() not in (".json", ".jsonl"):
            self._file = TableFile(path, **options)
        if self._file is None or (path.suffix.lower() in PARQUET and _series_column(self._file)):
            self._file, self._dataset = None, _choose_split(source, split)
        names = list(self._file.first.cells.columns) if self._file else self._dataset.column_names
        wanted = [name for name in context_columns if plain_name(name) in map(plain_name, names)]
        self.context_columns = wanted
        self._context = {name: find_name(names, name) for name in wanted}
        self._series = _series_column(self._file) if self._file else find_name(names, "series")
        self._others = [name for name in names if name != self._series]
        if self._file is None:
            self._checked = read_series_column(self._dataset, self._series, "input")
            self.count, self.fields = len(self._dataset), [_field(self._dataset, name) for name in self._others]
        elif self._series:
            as_typed = as_typed and path.suffix.lower() not in EXCEL
            self._kinds = self._file.kinds(self._others)
            self._shown = {name: {"own"} for name in self._others} if as_typed else self._kinds
            self.fields = list(pa.Schema.from_pandas(self._file.first.typed(self._shown), preserve_index=False))
            self.count = sum(1 for _ in self._rows_of_table())  # so that a bad row is found before any work
        else:
            sample, self._rows = sample_table(self._file, time_column=time_column)
            self._roles = Roles(sample, (), time_column, id_columns)
            self._channels = [c for c in self._roles.value_columns(sample) if c not in self._context.values()]
            if not self._channels:
                raise ValueError(f"{path} has no column `series`, and no column of numbers. Its columns are {names}.")
            self.fields = [pa.field(column.strip(), pa.string()) for column in self._roles.ids]

    def batches(self, folder: Path | None = None) -> Iterator[list[Item]]:
        """The series, in the order of their rows. `folder` is where the rows of a long table wait."""
        items = self._series_of_table(folder) if self._roles else self._rows_of_table() if self._file else self._all()
        batch, size = [], 0
        for item in items:
            batch.append(item)
            if (size := size + item.values.size) >= BATCH_VALUES or len(batch) == BATCH_ROWS:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _all(self) -> Iterator[Item]:
        series = iter(self._checked)
        for start in range(0, len(self._dataset), BATCH_ROWS):
            rows = range(start, min(start + BATCH_ROWS, len(self._dataset)))
            part = self._dataset.select(rows, new_fingerprint="batch")
            columns = {name: read_column(part, name) for name in self._others}
            for i, row in enumerate(rows):
                context = {name: columns[column][i] for name, column in self._context.items()}
                yield Item(f"Row {row}", next(series), context, [cells[i] for cells in columns.values()])

    def _rows_of_table(self) -> Iterator[Item]:
        assert self._file is not None
        for chunk in self._file.chunks():
            contexts = _lists(chunk.typed({column: self._kinds[column] for column in self._context.values()}))
            cells = chunk.cells[self._series]
            rows = zip(cells.index, _lists(cells.to_frame()), contexts, _lists(chunk.typed(self._shown)), strict=True)
            for row, (cell,), context, others in rows:
                try:
                    values = read_cell(cell or None)
                except ValueError as error:
                    raise ValueError(f"Row {row} of {self._file.path}: {error}") from None
                yield Item(f"Row {row}", values, dict(zip(self._context, context, strict=True)), others)

    def _series_of_table(self, folder: Path | None) -> Iterator[Item]:
        assert self._file is not None and self._roles is not None
        carried = self._file.kinds(self._context.values())
        with SeriesStream(self._file, self._roles, self._channels, self._rows, folder) as stream:
            for keys, values in stream.groups(carried):
                # A context value may stand in just one of a series' rows.
                contexts = keys[["id", *range(len(carried))]].groupby("id", sort=False).first()
                known = dict(zip(contexts.index, _lists(contexts), strict=True))
                for series in split_series(keys, values):
                    name = f"Series {series.key!r}" if series.key else "The series"
                    try:
                        channels = read_series(series.take(values)[0]).values
                    except ValueError as error:
                        raise ValueError(f"{name}: {error}") from None
                    ids = series.key.split(ID_SEPARATOR) if self._roles.ids else []
                    yield Item(name, channels, dict(zip(self._context, known[series.key], strict=True)), list(ids))


def _series_column(file: TableFile) -> str:
    """The column with a whole series in each cell, or "". In a long table, one named `series` holds ids."""
    table = file.first
    for column in table.cells.columns:
        if plain_name(column) == "series":
            is_json = table.is_text(column) and table.cells[column].astype(str).str.match(r"\s*\[").any()
            return column if is_json or table.is_nested(column) else ""
    return ""


def _choose_split(source: str | Path, split: str | None) -> Dataset:
    splits = load_series_dataset(source)
    if split is None and len(splits) == 1:
        return next(iter(splits.values()))
    if (split or "test") not in splits:
        raise ValueError(f"Name a split of {source} with --split: {', '.join(map(str, splits))}.")
    return splits[split or "test"]


def _field(dataset: Dataset, name: str) -> pa.Field:
    """The type of what `read_column` gives."""
    feature, kind = dataset.features[name], dataset.data.schema.field(name).type
    if hasattr(getattr(feature, "feature", feature), "names"):
        kind = pa.list_(pa.string()) if hasattr(feature, "feature") else pa.string()
    return pa.field(name, getattr(kind, "storage_type", kind))


def _lists(frame: pd.DataFrame) -> list[list[Any]]:
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
