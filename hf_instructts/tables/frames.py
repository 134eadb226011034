"""The series in a `DataFrame`, found and ordered as the command finds and orders those in a file."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pandas as pd

from ..core.elapsed import elapsed_unit, lie_evenly, times_of
from ..core.errors import Refusal
from .cells import Spelling
from .order import Block, Panel
from .roles import Roles, may_be_label, read_ids
from .rows import distinct_names, plain_name
from .table import Table, is_dated
from .times import DATE_NAMES

_OPTIONS = ("`id_column`", "`time_column`")
_YEARS = range(1800, 2101)  # an unnamed index within these is a calendar


@dataclass
class SplitFrame:
    """What a frame's columns are for, and where its series stand.

    Args:
        time: The names of the columns or index levels that hold the time.
        ids: The names of those that tell the series apart.
        values: The positions of the columns of values.
    """

    time: list[Hashable]
    ids: list[Hashable]
    values: list[int]
    _frame: pd.DataFrame
    _panel: Panel | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the frame is one series whose rows are in order, with its dates, if any, in the index."""
        return self._panel is None

    @cached_property
    def panel(self) -> Panel:
        """The series' ids and the positions of their rows."""
        if self._panel is not None:
            return self._panel
        table = Table(pd.DataFrame({"time": self._frame.index}))
        keys = pd.DataFrame({"id": read_ids(table, [])} | ({"time": table.dates("time")} if self.time else {}))
        return Panel(keys, self._frame, _OPTIONS)

    def blocks(self) -> Iterator[Block]:
        """The series, with those that have the same times together."""
        return self.panel.blocks()


def split_frame(
    frame: pd.DataFrame,
    id_column: Hashable | list[Hashable] = None,
    time_column: Hashable = None,
    named: Sequence[Hashable] = (),
) -> SplitFrame:
    """Find a frame's time, ids and values, and put the rows of each series in time order.

    Args:
        frame: A row for each time of each series. Levels of its index count as columns.
        id_column: The column, or a list of those, that tell series apart; `[]` for one series. By default it is found.
        time_column: The column that orders the rows. By default it is a dated index, or else it is found.
        named: Columns that are values, even if they look like ids, years or postcodes. Unknown names are ignored.

    Raises:
        Refusal: If a column is unknown, none holds numbers, or a cell of the time cannot be read.
    """
    ids = None if id_column is None else id_column if isinstance(id_column, list) else [id_column]
    if not ids and time_column is None and _is_plain(frame):
        return SplitFrame([frame.index.name] * is_dated(frame.index.dtype), [], list(range(frame.shape[1])), frame)
    if frame.empty:
        raise Refusal("The series is empty.")
    table, labels = _as_table(frame)
    columns, levels = table.cells.columns[: frame.shape[1]], table.cells.columns[frame.shape[1] :]
    numeric = [column for column, dtype in zip(columns, frame.dtypes, strict=True) if dtype.kind in "iuf"]
    wanted = set(map(plain_name, named))
    known = [column for column in numeric if plain_name(column) in wanted]
    if time_column is None:
        time_column = next((level for level in levels if is_dated(table.cells[level].dtype)), None)
    if time_column is None and not any(map(table.share_of_dates, columns)):
        time_column = next((level for level in levels if times_of(pd.Index(table.cells[level])) is not None), None)
    # Words such as "Q1" in a column called "date" leave the rows in their own order.
    worded = [name for name in columns if plain_name(name) in DATE_NAMES and table.is_text(name)]
    ignored = [name for name in worded if time_column is None and table.share_of_dates(name) <= 0.5]
    time_name, id_names = None if time_column is None else str(time_column), None if ids is None else [*map(str, ids)]
    for hasty in (True, False):
        roles = Roles(table, [*known, *ignored], time_name, id_names, hasty)
        others = [column for column in numeric if column in roles.others]
        values = [column for column in others if column in known or not roles.is_label(table, column)] or others
        if not values and len(numeric) == 1 and numeric == roles.time.columns and time_column is None:
            return split_frame(frame, id_column, named=[labels[numeric[0]]])  # its only numbers, whatever their name
        if not values:
            raise Refusal(f"The DataFrame has no numeric column of values; its columns are {list(frame.columns)}.")
        panel = Panel(roles.keys(table), table.cells[values], _OPTIONS)
        if ids is not None or not panel.is_tangled.any():
            break
    time, ids = ([labels[column] for column in found] for found in (roles.time.columns, roles.ids))
    return SplitFrame(time, ids, list(map(columns.get_loc, values)), frame, panel)


def _is_plain(frame: pd.DataFrame) -> bool:
    index = frame.index
    if frame.empty or not all(dtype.kind in "iuf" for dtype in frame.dtypes.tolist()):
        return False
    if any(map(_may_have_role, frame.columns.tolist())):
        return False
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        is_stepped = isinstance(index, pd.DatetimeIndex) and index.freq is not None and index.freq.n > 0
        return is_stepped or (index.is_monotonic_increasing and index.is_unique)
    if (elapsed := times_of(index)) is not None:
        return index.is_monotonic_increasing and index.is_unique and lie_evenly(elapsed.asi8)
    return index.dtype.kind in "iu" and index.name is None and not _holds_years(index)


@lru_cache(2**12)
def _may_have_role(column: Hashable) -> bool:
    return may_be_label(column) or bool(elapsed_unit(column))


def _holds_years(index: pd.Index) -> bool:
    return index.dtype.kind in "iu" and index[0] in _YEARS and index.min() in _YEARS and index.max() in _YEARS


def _as_table(frame: pd.DataFrame) -> tuple[Table, dict[str, Hashable]]:
    """The columns and then the index's levels, by position and under names of text; and their own names."""
    labels, names = list(frame.columns), list(map(str, frame.columns))
    arrays = [frame.iloc[:, position].array for position in range(frame.shape[1])]
    for position, label in enumerate(frame.index.names):
        level = frame.index.get_level_values(position)
        name = f"level_{position}" if label is None else str(label)
        if label is None and _holds_years(level):
            name = "year"
        elif label is None and frame.index.nlevels == 1 and level.dtype.kind in "iuf":
            continue  # the numbers of rows
        if name not in names or is_dated(level.dtype):
            labels, names, arrays = [*labels, label], [*names, name], [*arrays, level.array]
    cells = pd.DataFrame(dict(enumerate(arrays)), copy=False)
    cells.columns = distinct_names(names)
    return Table(cells, Spelling(has_flags=False)), dict(zip(cells.columns, labels, strict=True))
