"""What the editing pipeline is given, as the series in it, and the edited series back in the same form."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
import pandas as pd

from ..core.elapsed import elapsed_unit, times_of
from ..core.errors import Refusal
from ..core.series import MAX_VALUES, is_polars, like_column, read_series
from ..edits.requests import EditResult
from ..tables.frames import split_frame

_EXACT_INTEGERS = 2**53  # a float holds every whole number up to this
_MOST_CHANNELS, _TALL = 32, 4  # an array with so few columns, and so many times more rows, has time down its rows


@dataclass
class Layout:
    """How to find the series in a table.

    Args:
        id_column: The column, or a tuple of those, that tell series apart; `()` for one series. `None` finds it.
        time_column: The column that orders the rows. `None` finds it.
        columns: The only columns to take as values. `None` takes all numeric ones but ids, years and postcodes.
        named: Columns that are values even if they look like those.
    """

    id_column: Hashable = None
    time_column: Hashable = None
    columns: Sequence[Hashable] | None = None
    named: Sequence[str] = ()


class Input:
    """One series in any type that `read_series` takes.

    Attributes:
        pieces: The `(channels, time)` values and the times of each series to edit.
        names: The channels' names, if they have any.
        keys: The id of each piece, if the input is a table of several series.
        repeats: The pieces that are further readings of the series before them, where its times repeat.
        first_rows: For the pieces whose points are not one row each, `Block.first_rows`.
    """

    keys: list[str] | None = None
    ids: Sequence[Hashable] = ()
    repeats: frozenset[int] = frozenset()

    def __init__(self, source: Any) -> None:
        self.first_rows: dict[int, np.ndarray] = {}
        self._series = series = read_series(source, copy=False)
        channels, length = series.values.shape
        if length <= _MOST_CHANNELS and channels >= _TALL * max(length, 2):
            raise Refusal(
                f"An array has shape (channels, time), so this one would be {channels:,} channels of {length} points. "
                "If time runs down its rows, pass its transpose or a DataFrame; if not, pass a list of its rows."
            )
        self.pieces, self.names = [(series.values, series.times)], _own_name(source)

    def restore(self, results: Sequence[EditResult | None]) -> Any:
        """The input with the results' values. `None` leaves a piece as it is."""
        assert results[0] is not None
        return self._series.restore(results[0].values)


class TableInput(Input):
    """A pandas or Polars table or column. It may hold several series, in any order of rows."""

    def __init__(self, source: Any, layout: Layout) -> None:
        self._source, self.first_rows = source, {}
        table = narwhals.from_native(source, allow_series=True).to_pandas() if is_polars(source) else source
        self._frame = frame = table.to_frame("values") if isinstance(table, pd.Series) else table
        if frame.size > MAX_VALUES:
            raise Refusal(f"The table has {frame.size:,} cells, and the limit is {MAX_VALUES:,}.")
        ids = list(layout.id_column) if isinstance(layout.id_column, tuple) else layout.id_column
        found = split_frame(frame, ids, layout.time_column, [*layout.named, *(layout.columns or ())])
        self._columns, self.ids = found.values, found.ids
        if layout.columns is not None:
            if unknown := [name for name in layout.columns if name not in frame.columns[found.values]]:
                raise Refusal(f"There is no numeric column {unknown[0]!r}; the columns are {list(frame.columns)}.")
            self._columns = [column for column in found.values if frame.columns[column] in layout.columns]
        self.names = (
            _own_name(table)
            if isinstance(table, pd.Series)
            else [str(frame.columns[column]) for column in self._columns]
        )
        chosen = frame if len(self._columns) == frame.shape[1] else frame.iloc[:, self._columns]
        self._values = read_series(chosen.to_numpy(float, na_value=np.nan).T, copy=False).values  # (channels, rows)
        self._blocks = [] if found.is_plain else list(found.blocks())
        times = frame.index.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame.index
        self.pieces = [(self._values, times_of(times))] if found.is_plain else []
        for block in self._blocks:
            times = times_of(block.index)
            if (first_rows := block.first_rows()) is not None:
                self.first_rows |= {len(self.pieces) + piece: first_rows for piece in range(len(block.numbers))}
            self.pieces += [(values, times) for values in block.gather(self._values.T).transpose(0, 2, 1)]
        if self._blocks:
            numbers = np.concatenate([block.numbers for block in self._blocks])
            self.repeats = frozenset((np.flatnonzero(numbers[1:] == numbers[:-1]) + 1).tolist())
            self.keys = list(map(str, found.panel.keys[numbers].tolist())) if found.ids else None

    def restore(self, results: Sequence[EditResult | None]) -> Any:
        edited = [
            before if result is None else result.values
            for result, (before, _) in zip(results, self.pieces, strict=True)
        ]
        values, done = self._values.copy() if self._blocks else edited[0], 0
        for block in self._blocks:
            block.put(values.T, np.array(edited[done : (done := done + len(block.numbers))]).transpose(0, 2, 1))
        touched = {None if result.touched is None else tuple(result.touched) for result in results if result}
        channels = range(len(values)) if None in touched else sorted({c for some in touched for c in some or ()})
        columns = {self._columns[channel]: self._column(channel, values[channel]) for channel in channels}
        if is_polars(self._source):
            return self._as_polars(columns)
        if isinstance(self._source, pd.Series):
            return columns[0].rename(self._source.name) if columns else self._source.copy()
        frame = self._frame.copy()
        for position, column in columns.items():
            frame.isetitem(position, column)
        return frame

    def _column(self, channel: int, values: np.ndarray) -> pd.Series:
        old = self._frame.iloc[:, self._columns[channel]]
        if old.dtype.kind in "iu" and np.nanmax(np.abs(self._values[channel]), initial=0) > _EXACT_INTEGERS:
            raise Refusal(f"Column {old.name!r} has integers too large to edit exactly. Name the columns to edit.")
        return like_column(values, old)

    def _as_polars(self, columns: dict[int, pd.Series]) -> Any:
        native = narwhals.from_native(self._source, allow_series=True)
        frame = native.to_frame() if (is_column := isinstance(native, narwhals.Series)) else native
        new = [
            narwhals.new_series(frame.columns[position], column.to_numpy(), backend="polars").fill_nan(None)
            for position, column in columns.items()
        ]
        frame = frame.with_columns(*new) if new else frame.clone()
        return (frame.get_column(frame.columns[0]) if is_column else frame).to_native()


def read_input(source: Any, layout: Layout) -> Input:
    """The series in what the pipeline was given."""
    is_table = isinstance(source, pd.DataFrame) or is_polars(source)
    if is_table or (isinstance(source, pd.Series) and source.dtype.kind in "iuf" and not _is_in_order(source.index)):
        return TableInput(source, layout)
    if not isinstance(source, pd.Series) and (layout.id_column or layout.time_column or layout.columns):
        raise Refusal("`id_column`, `time_column` and `columns` need a table.")
    return Input(source)


def _own_name(source: Any) -> list[str] | None:
    return [source.name] if isinstance(source, pd.Series) and isinstance(source.name, str) else None


def _is_in_order(index: pd.Index) -> bool:
    """Whether an index plainly belongs to one series whose rows are in order."""
    if isinstance(index, pd.DatetimeIndex):
        return (index.freq is not None and index.freq.n > 0) or (index.is_monotonic_increasing and index.is_unique)
    return isinstance(index, pd.RangeIndex) and index.start == 0 and not elapsed_unit(index.name)
