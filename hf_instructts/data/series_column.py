"""A data set's series as a sequence that reads rows when they are asked for."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
import pyarrow as pa
from datasets import Dataset
from datasets.utils import tqdm

from ..core.errors import Refusal
from ..core.series import read_series
from .columns import BLOCK_ROWS, ROWS_NAMED, refuse_rows, require_columns

KEPT_BYTES = 2**26  # series that take less stay in memory once they are checked
BLOCK_BYTES = 2**23


class SeriesColumn(Sequence[np.ndarray]):
    """Checked series: a float64 array of shape `(channels, time)` for each row, NaN where missing.

    A slice, an array of positions or a mask gives another `SeriesColumn`. Iterating is faster than indexing, so read a
    batch as `list(series.select(rows))`.

    Attributes:
        lengths: Each row's number of time steps, of shape `(rows,)`.
        num_channels: The channels of every row.
    """

    def __init__(
        self,
        source: Dataset | list[np.ndarray],
        lengths: np.ndarray,
        num_channels: int,
        rows: np.ndarray | None = None,
    ) -> None:
        """`source` is a data set of one column or, if that is small, its arrays. `rows` are positions in it."""
        self._source = source
        self._rows = np.arange(len(lengths)) if rows is None else rows
        self.lengths, self.num_channels = lengths, num_channels

    @classmethod
    def of(cls, series: Sequence[np.ndarray]) -> "SeriesColumn":
        """`series` itself if it is a column, and otherwise a column of its `(channels, time)` arrays."""
        if isinstance(series, SeriesColumn):
            return series
        return cls(list(series), np.array([values.shape[1] for values in series]), len(series[0]))

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> "SeriesColumn": ...
    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, int | np.integer):
            return self.select(index)
        row = self._rows[index]
        return self._source[row] if isinstance(self._source, list) else next(iter(self.select([int(index)])))

    def __iter__(self) -> Iterator[np.ndarray]:
        if isinstance(self._source, list):
            return map(self._source.__getitem__, self._rows.tolist())
        return map(read_cell, iter_cells(self._source, self._rows))

    def select(self, rows: Sequence[int] | np.ndarray | slice) -> "SeriesColumn":
        """The rows at these positions, or under this mask, without reading them."""
        index: Any = rows if isinstance(rows, slice) else np.asarray(rows, None if len(rows) else int)
        return SeriesColumn(self._source, self.lengths[index], self.num_channels, self._rows[index])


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
        except Refusal as refusal:
            if len(faults) < ROWS_NAMED:
                faults[row] = refusal.reason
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


def sample_rows(count: int, most: int) -> np.ndarray:
    """All of `count` positions, or a fixed random choice of `most` of them, in rising order."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def iter_cells(column: Dataset, rows: np.ndarray) -> Iterator[Any]:
    """The cells at `rows` of a data set of one column in the Arrow format, a few megabytes at a time."""
    for start in range(0, len(rows), BLOCK_ROWS):
        block = rows[start : start + BLOCK_ROWS]
        key = slice(int(block[0]), int(block[-1]) + 1) if (np.diff(block) == 1).all() else block.tolist()
        for chunk in column[key].column(0).chunks:
            chunk = chunk.storage if isinstance(chunk, pa.ExtensionArray) else chunk
            step = 1 if len(chunk) < 2 else max(1, len(chunk) * BLOCK_BYTES // (chunk.nbytes + 1))
            for first in range(0, len(chunk), step):
                for cell in chunk.slice(first, step).to_numpy(zero_copy_only=False):
                    yield list(cell) if isinstance(cell, np.ndarray) and cell.dtype == object else cell


def read_cell(cell: Any) -> np.ndarray:
    """A cell's numbers, or its JSON text, as `(channels, time)`. A `Refusal` says what is wrong with it."""
    if cell is None:
        raise Refusal("The series is missing.")
    if isinstance(cell, str):
        try:
            cell = json.loads(cell.replace("nan", "NaN").replace("None", "null"))
        except json.JSONDecodeError as error:
            raise Refusal(f"{cell[:30]!r} is not a list of numbers such as [1, 2.5, 3].") from error
    return read_series(cell).values
