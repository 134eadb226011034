"""A data set's series as a sequence that reads rows when they are asked for."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from datasets import Dataset

from ..core.errors import Refusal
from ..core.series import read_series

BLOCK_ROWS = 1024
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


def sample_rows(count: int, most: int) -> np.ndarray:
    """All of `count` positions, or a fixed random choice of `most` of them, in rising order."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def iter_cells(column: Dataset, rows: np.ndarray) -> Iterator[Any]:
    """The cells at `rows` of a data set of one column in the Arrow format, a few megabytes at a time."""
    for start in range(0, len(rows), BLOCK_ROWS):
        block = rows[start : start + BLOCK_ROWS]
        key = slice(int(block[0]), int(block[-1]) + 1) if (np.diff(block) == 1).all() else block.tolist()
        for chunk in column[key].column(0).chunks:
            chunk = getattr(chunk, "storage", chunk)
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
