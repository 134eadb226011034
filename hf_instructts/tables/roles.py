"""What a long table's columns are for: the time, the ids that tell several series apart, and the values."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from ..core.grid import is_regular
from .cells import utc_offsets
from .order import REPEATS, ticks
from .rows import HEAD_ROWS, plain_name
from .table import TELLING_ROWS, Table
from .times import find_time, names_a_counter

ID_SEPARATOR = "\xa0/ "  # between the parts of an id, in which no-break spaces have become plain ones
_THINGS = (  # that have a series
    "series|item|product|store|shop|station|site|sensor|device|meter|machine|patient|subject|customer|user|country|"
    "record|recording|instance|case|trial|session|sequence"
)
_THING_NAME = re.compile(_THINGS)  # which may as well head a measurement, as in the columns "store" and "online"
_SERIES_NAME = re.compile(rf"id|unique_id|ticker|symbol|sku|({_THINGS})([ _]?(id|name|code|no|nbr|number))?")
_ANY_ID_NAME = re.compile(r"(?i:.*[ _.-]id)|.*[a-z]I[dD]")
_CODE_NAME = re.compile(
    r"(.*[ _.-])?(code|key|zip|zipcode|postcode|postalcode|plz|fips|ean|upc|idx)|"
    r"(fiscal[ _]?)?year|fy|weekday|day[ _]?of[ _]?(week|month|year)|row|frame|unnamed: 0"
)
_PAIRED = 8  # how many columns are tried in pairs as the id
_FEWEST_ROWS = 3  # for each id, on average, where only its name marks a column as the id
_SAMPLED_ROWS, _SAMPLED_TIMES = 10_000, 3


class Roles:
    """What the columns of a table are for.

    Args:
        table: The table, or a sample of it that has all rows of some times.
        columns: Columns that are known to be neither the time nor an id.
        time_column: The column that orders the rows; by default it is found.
        id_columns: The columns that tell several series apart; by default they are found.
        hasty: Whether to look for repeated times in one stretch of time only, and so perhaps miss an id.

    Attributes:
        time: Where the time stands.
        ids: The id's columns.
        others: The columns that are neither the time nor the id.
    """

    def __init__(
        self,
        table: Table,
        columns: Sequence[str] = (),
        time_column: str | None = None,
        id_columns: Sequence[str] | None = None,
        hasty: bool = False,
    ) -> None:
        self.ids = [table.find(name) for name in id_columns or ()]
        self.time = find_time(table, time_column, [*columns, *self.ids, *filter(names_an_id, table.cells.columns)])
        if id_columns is None:
            candidates = [column for column in table.cells.columns if column not in [*columns, *self.time.columns]]
            self.ids = _find_ids(table, self.time.read(table) if self.time.read else None, candidates, hasty)
        self.others = [column for column in table.cells.columns if column not in [*self.time.columns, *self.ids]]
        if self.time.may_come_round and not time_column and self.keys(table).duplicated().mean() > REPEATS:
            self.time = replace(self.time, read=None)

    def keys(self, table: Table) -> pd.DataFrame:
        """Each row's `id`, as a category of text, and its `time` if it has one.

        A time that was written with a UTC `offset` comes with it. `is_rank` marks one that only orders the rows,
        and elapsed time has a `unit`.
        """
        keys = pd.DataFrame({"id": read_ids(table, self.ids)}, table.cells.index, copy=False)
        if self.time.read:
            keys["time"] = time = self.time.read(table)
            if isinstance(time.dtype, pd.DatetimeTZDtype) and table.is_text(first := self.time.columns[0]):
                keys["time"], keys["offset"] = time.dt.tz_convert("UTC"), utc_offsets(table.cells[first])
            if self.time.unit:
                keys["unit"] = pd.Categorical.from_codes(np.zeros(len(keys), np.int8), [self.time.unit])
        return keys.assign(is_rank=True) if self.time.is_rank else keys

    def value_columns(self, table: Table) -> list[str]:
        """The other columns that are meant to hold numbers, even if a cell does not. Labels and codes are not."""
        numeric = [column for column in self.others if table.share_of_numbers(column) >= 0.5]
        return [column for column in numeric if not self.is_label(table, column)] or numeric

    def is_label(self, table: Table, column: str) -> bool:
        """Whether a column's numbers name things, as ids, postcodes and years do, and measure nothing."""
        if table.is_code(column):
            return True
        if not may_be_label(column) or table.share_of_numbers(column) < 1 or (table.numbers(column) % 1).any():
            return False
        if _THING_NAME.fullmatch(plain_name(column)):
            return len(read_ids(table, [*self.ids, column]).categories) == len(read_ids(table, self.ids).categories)
        return True


def names_an_id(column: object) -> bool:
    """Whether a column has a name such as "id", "StoreID" or "patient"."""
    is_id = _SERIES_NAME.fullmatch(plain_name(column)) or _ANY_ID_NAME.fullmatch(str(column).strip())
    return bool(is_id) and not names_a_counter(column)


def may_be_label(column: object) -> bool:
    """Whether whole numbers under this name may be something other than values."""
    return names_an_id(column) or names_a_counter(column) or bool(_CODE_NAME.fullmatch(plain_name(column)))


def read_ids(table: Table, columns: Sequence[str]) -> pd.Categorical:
    """Each row's id as text, whatever its spaces and Unicode form. Categories are in the order of their first rows."""
    codes, names = np.zeros(len(table.cells), np.int8), pd.Index([""])
    for count, column in enumerate(columns):
        own_codes, own_names = _read_id(table.cells[column])
        if count:
            codes, pairs = _factorize(pd.Series(codes.astype(int) * len(own_names) + own_codes))
            names = names[pairs // len(own_names)] + ID_SEPARATOR + own_names[pairs % len(own_names)]
        else:
            codes, names = own_codes, own_names
    return pd.Categorical.from_codes(codes, names, validate=False)


def _read_id(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes, distinct = _factorize(cells)
    text = distinct.astype("string[pyarrow]").fillna("")
    if not distinct.hasnans and distinct.dtype != object and not text.str.contains("^ | $|[^ -~]").any():
        return codes, text
    text = text.str.strip().str.replace("\xa0", " ")
    merged = text.str.normalize("NFKC").factorize()[0]
    return merged[codes], text[np.unique(merged, return_index=True)[1]]


def _factorize(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """`factorize`, with a code for gaps. Where equal cells come in runs, only the first of each is hashed."""
    head = cells.iloc[:TELLING_ROWS].factorize()[0]
    if len(cells) <= TELLING_ROWS or 2 * np.count_nonzero(np.diff(head)) > len(head):
        return cells.factorize(use_na_sentinel=False)
    changes = pd.array(cells.array[1:] != cells.array[:-1], "boolean").to_numpy(bool, na_value=True)
    starts = np.r_[0, np.flatnonzero(changes) + 1]
    codes, distinct = cells.iloc[starts].factorize(use_na_sentinel=False)
    return np.repeat(codes.astype(np.int32), np.diff(starts, append=len(cells))), distinct


def _find_ids(table: Table, time: pd.Series | None, candidates: list[str], hasty: bool) -> list[str]:
    """The columns that tell several series apart: by the times that repeat, or else by their names."""
    candidates = [column for column in candidates if not table.is_nested(column)]
    if time is not None:
        rows = _telling_rows(pd.Index(time), hasty)
        if found := _side_by_side(replace(table, cells=table.cells.iloc[rows]), time.iloc[rows], candidates):
            return found
    numeric = [column for column in candidates if table.cells[column].dtype.kind in "iuf"]
    fitting = {}
    for column in filter(names_an_id, candidates):
        ids, is_of_series = read_ids(table, [column]), bool(_SERIES_NAME.fullmatch(plain_name(column)))
        if 1 < len(ids.categories) <= len(ids) // _FEWEST_ROWS and numeric != [column]:
            times = pd.RangeIndex(len(ids)) if time is None else pd.Index(time)
            if (time is None and is_of_series) or _could_be_series(ids.codes, times):
                fitting[column] = is_of_series, len(ids.categories)
    return [max(fitting, key=fitting.__getitem__)] if fitting else []


def _could_be_series(ids: np.ndarray, times: pd.Index) -> bool:
    """On one regular clock, series come one after the other or take turns. What changes at will is a measurement."""
    order = times.dropna().argsort()
    ids, times, count = ids[times.notna()][order], times.dropna()[order], int(ids.max()) + 1
    is_orderly = np.count_nonzero(np.diff(ids)) < count or (ids[count:] == ids[:-count]).all()
    return bool(is_orderly) or not is_regular(times)


def _telling_rows(times: pd.Index, hasty: bool) -> np.ndarray:
    """The rows that have a time or, in haste, all rows of a few times in the middle."""
    if not hasty or len(times) <= _SAMPLED_ROWS * _SAMPLED_TIMES:
        return np.flatnonzero(times.notna())
    drawn = np.sort(ticks(times[np.random.default_rng(0).integers(len(times), size=TELLING_ROWS)].dropna()))
    if not len(later := drawn[len(drawn) // 2 :]):
        return np.flatnonzero(times.notna())
    last = max(later[len(later) * _SAMPLED_ROWS // len(times)], np.unique(later)[:_SAMPLED_TIMES][-1])
    return np.flatnonzero((ticks(times) >= later[0]) & (ticks(times) <= last))


def _side_by_side(table: Table, time: pd.Series, candidates: list[str]) -> list[str]:
    """The column, or else two, within whose values the times hardly repeat. Every row has a time."""
    moments = time.factorize()[0]
    if moments.max(initial=-1) + 1 == len(moments):
        return []
    cells = table.cells
    codes = {
        column: (_read_id if table.is_text(column) else _factorize)(cells[column])[0]
        for column in cells.columns
        if not table.is_nested(column)
    }
    kept = (
        ~pd.DataFrame(dict(enumerate(codes.values())), copy=False).duplicated().to_numpy()
    )  # a double entry shows no id
    moments, codes = moments[kept], {column: codes[column][kept].astype(int) for column in candidates}
    rows_at = np.bincount(moments)
    is_shared, repeats = rows_at[moments] > 1, len(moments) - len(rows_at)
    counts = {column: codes[column].max() + 1 for column in candidates}
    columns = [column for column in candidates if 1 < counts[column] <= len(moments) // 2]
    head = replace(table, cells=cells.iloc[:HEAD_ROWS])
    is_number = cache(lambda column: head.share_of_numbers(column) == 1 and not head.is_code(column))
    columns = [column for column in columns if counts[column] <= 2 * rows_at.max() or not is_number(column)]
    for choices in (combinations(columns, 1), combinations(sorted(columns, key=counts.__getitem__)[:_PAIRED], 2)):
        fitting = {}
        for choice in choices:
            ids = pd.factorize(codes[choice[0]] * len(cells) + codes[choice[-1]])[0]
            left = len(ids) - len(pd.unique(ids * len(rows_at) + moments))
            # Series run side by side. A column that merely differs at a double entry is no id.
            shared = np.bincount(ids, is_shared)
            if left <= REPEATS * repeats + 1 and ((shared > 1) & (2 * shared >= np.bincount(ids))).any():
                is_unnamed = not all(map(names_an_id, choice))
                is_numeric = len(columns) > 1 and any(map(is_number, choice))
                fitting[choice] = (left > REPEATS * len(ids), ids.max(), is_unnamed, is_numeric, left)
        # A column that changes within the series, such as a status, splits them into more pieces than the id does.
        if fitting and not fitting[best := min(fitting, key=fitting.__getitem__)][0]:
            return [column for column in candidates if column in best]
    return []
