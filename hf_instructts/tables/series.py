"""Finding the series in a table: which columns are the time, and which tell several series apart."""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import combinations
from typing import Any

import pandas as pd

from ..core.errors import Refusal
from .cells import present, utc_offsets
from .order import REPEATS
from .rows import plain_name
from .table import Table

_TIME_NAME = re.compile(
    r"(^|[ _])(date|datetime|time|timestamp|ds|t|step|period|year|month|week|day|hour|epoch)($|[ _(])"
)
_COUNTER_NAME = re.compile(
    r"(date|time|timestamp|t|step|period|year|quarter|month|week|day|hour|minute|epoch|index|sample|no|)"
    r"([ _]?\(?m?s\)?)?"
)
_QUALIFIER = re.compile(r"^.+[ _](?=date$|timestamp$)|^(utc|local|unix)[ _]?(?=time$)")  # as in order_date
_ID_NAME = re.compile(
    r"id|unique_id|ticker|symbol|sku|"
    r"(series|item|product|store|shop|station|site|sensor|device|meter|machine|patient|subject|customer|user|country)"
    r"([ _]?(id|name|code|no))?"
)
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute")
_ROW_NUMBERS = ("", "no", "index")
_CLOCK_TIME = r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
# A number in such a column and range is a date: (names, lowest, highest, arguments of `pandas.to_datetime`).
_NUMERIC_DATES: tuple[tuple[tuple[str, ...], float, float, dict[str, Any]], ...] = (
    (("year",), 1000, 2999, {"format": "%Y"}),
    (("date", "day"), 1e7, 3e7, {"format": "%Y%m%d"}),
    (("date", "month"), 1e5, 3e5, {"format": "%Y%m"}),
    (("date",), 2e4, 8e4, {"unit": "D", "origin": "1899-12-30"}),
    (("date", "time", "timestamp", "epoch"), 5e8, 4e9, {"unit": "s"}),
    (("date", "time", "timestamp", "epoch"), 5e11, 4e12, {"unit": "ms"}),
)
ID_SEPARATOR = "\xa0/ "  # between the parts of an id, in which no-break spaces have become plain ones
_PAIRED = 8  # how many columns are tried in pairs as the id

TimeReader = Callable[[Table], pd.Series]


class Roles:
    """What the columns of a table are for.

    Args:
        table: The table, or a sample of it that has all rows of some times.
        columns: Columns that are known to hold values, and so are neither the time nor an id.
        time_column: The column that orders the rows; by default it is found.
        id_columns: The columns that tell several series apart; by default they are found.

    Attributes:
        ids: The id's columns.
        others: The columns that are neither the time nor the id.
    """

    def __init__(
        self,
        table: Table,
        columns: Sequence[str] = (),
        time_column: str | None = None,
        id_columns: Sequence[str] | None = None,
    ) -> None:
        self.ids = [table.find(name) for name in id_columns or ()]
        self._read_time, self._times = find_time(table, time_column, [*columns, *self.ids])
        time = self._read_time(table) if self._read_time else None
        if id_columns is None:
            self.ids = _find_ids(table, time, [*columns, *self._times])
        self.others = [column for column in table.cells.columns if column not in [*self._times, *self.ids]]
        counters = {plain_name(column) for column in self._times} - set(_ROW_NUMBERS)
        is_counted = time is not None and time.dtype.kind == "f"
        self._is_rank = is_counted and (not counters or len(counters & set(_UNITS)) > 1)
        # The hour of the day or the day of the week alone comes round again, so the rows' own order stands.
        if (
            is_counted
            and not time_column
            and counters <= set(_UNITS[1:])
            and self.keys(table).duplicated().mean() > REPEATS
        ):
            self._read_time = None

    def keys(self, table: Table) -> pd.DataFrame:
        """Each row's `id` and, if it has one, its `time`.

        A time that was written with a UTC `offset` comes with it. `is_rank` marks one that only orders the rows.
        """
        parts = [_ids(table, column) for column in self.ids] or [pd.Series("", table.cells.index)]
        keys = pd.DataFrame({"id": reduce(lambda left, right: left + ID_SEPARATOR + right, parts)})
        if self._read_time:
            keys["time"] = time = self._read_time(table)
            if isinstance(time.dtype, pd.DatetimeTZDtype) and table.is_text(self._times[0]):
                keys["time"], keys["offset"] = time.dt.tz_convert("UTC"), utc_offsets(table.cells[self._times[0]])
        return keys.assign(is_rank=True) if self._is_rank else keys

    def value_columns(self, table: Table) -> list[str]:
        """The other columns that are meant to hold numbers, even if a cell does not. Codes such as 007 are not."""
        numeric = [column for column in self.others if table.share_of_numbers(column) >= 0.5]
        return [column for column in numeric if not table.is_code(column)] or numeric


def find_time(table: Table, name: str | None, exclude: Sequence[str]) -> tuple[TimeReader | None, list[str]]:
    """A function that gives each row's time, as timestamps or numbers, and the columns that hold it.

    Without a `name`, the time is a column of dates (with a column of clock times, if there is one), or columns named
    year, month and so on, or a numeric column with a name such as "t" or "step".
    """
    candidates = [table.find(name)] if name else [column for column in table.cells.columns if column not in exclude]
    candidates.sort(key=lambda column: not _TIME_NAME.search(plain_name(column)))
    shares = {column: table.share_of_dates(column) for column in candidates}
    # Reading a column that is mostly dates names the cell that is not.
    if dated := [column for column in candidates if shares[column] > 0.5]:
        column = max(dated, key=lambda c: (bool(_TIME_NAME.search(plain_name(c))), shares[c] == 1))
        clocks = [other for other in table.cells.columns if _holds_clock_times(table, other)]
        if len(clocks) == 1 and not present(table.cells[column]).str.contains(r"[ T][0:.]*[1-9]\d?:|:\d?[1-9]").any():
            return lambda rows: rows.dates(column) + _clock(rows, clocks[0]), [column, clocks[0]]
        return partial(Table.dates, column=column), [column]
    words = {column: _QUALIFIER.sub("", plain_name(column)) for column in candidates}
    named = [column for column in reversed(candidates) if name or _COUNTER_NAME.fullmatch(words[column])]
    if counters := {words[column]: column for column in named if table.share_of_numbers(column) > 0.5}:
        return _read_counters(table, counters, [] if name else candidates)
    for column in candidates:
        if _holds_clock_times(table, column):
            return None, [column]  # times of day alone repeat, so the rows' own order stands
        if name or plain_name(column) in ("date", "datetime", "timestamp"):
            return partial(Table.dates, column=column), [column]
    return None, []


def _read_counters(table: Table, counters: dict[str, str], others: list[str]) -> tuple[TimeReader | None, list[str]]:
    used = list(counters.values())
    if "year" in counters and "month" in counters:
        known = {plain_name(column): column for column in others if plain_name(column) == "second"} | counters
        fields = {unit: known[unit] for unit in _CALENDAR if unit in known}
        return lambda rows: _calendar(rows, fields), list(dict.fromkeys([*fields.values(), *used]))
    # The index that pandas or a database wrote only counts rows, so any other counter goes before it.
    meant = [plain for plain in counters if plain not in _ROW_NUMBERS] or list(counters)
    numbers = {plain: table.numbers(counters[plain]) for plain in meant}
    if len(units := [counters[unit] for unit in _UNITS if unit in meant]) == len(meant) > 1:
        spans = [numbers[plain_name(unit)].max() - numbers[plain_name(unit)].min() + 1 for unit in units]
        return lambda rows: reduce(lambda t, u: t * u[1] + rows.numbers(u[0]), zip(units, spans, strict=True), 0), used
    plain = max(reversed(meant), key=lambda plain: numbers[plain].nunique())
    column = counters[plain]
    for names, low, high, options in _NUMERIC_DATES:
        known = numbers[plain].dropna()
        if plain in names and known.between(low, high).all() and ("unit" in options or (known % 1 == 0).all()):
            return partial(_numeric_dates, column=column, options=options), used
    return partial(Table.numbers, column=column), used


def _numeric_dates(table: Table, column: str, options: dict[str, Any]) -> pd.Series:
    numbers = table.numbers(column)
    cells = numbers if "unit" in options else numbers.round().astype("Int64").astype("string")
    dates = pd.to_datetime(cells, errors="coerce", **options).dt.round("ms")
    if (odd := dates.isna() & numbers.notna()).any():
        raise Refusal(f"Column {column!r} holds {numbers[odd.idxmax()]:.0f} in row {odd.idxmax()}, which is no date.")
    return dates


def _calendar(table: Table, fields: dict[str, str]) -> pd.Series:
    numbers = pd.DataFrame({"day": 1} | {unit: table.numbers(column) for unit, column in fields.items()}).dropna()
    dates = pd.to_datetime(numbers, errors="coerce")
    if dates.isna().any():
        raise Refusal(f"The year, month and day in row {dates.isna().idxmax()} are no date.")
    return dates.reindex(table.cells.index)


def _holds_clock_times(table: Table, column: str) -> bool:
    if not table.is_text(column):
        return False
    text = present(table.cells[column].head(100))
    return text.str.fullmatch(_CLOCK_TIME).sum() > len(text) / 2


def _clock(table: Table, column: str) -> pd.Series:
    text = present(table.cells[column]).str.lower()
    if not (fits := text.str.fullmatch(_CLOCK_TIME)).all():
        raise Refusal(f"Column {column!r} holds {text[fits.idxmin()]!r} in row {fits.idxmin()}, which is no time.")
    digits = text.str.rstrip(" apm").str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
    halves = text.str.endswith("pm").astype(int) - (text.str.endswith("m") & text.str.startswith("12")).astype(int)
    return pd.to_timedelta(digits.astype(object)) + pd.to_timedelta(12 * halves, "h")


def _ids(table: Table, column: str) -> pd.Series:
    return table.cells[column].astype("string[pyarrow]").fillna("").str.strip().str.replace("\xa0", " ")


def _find_ids(table: Table, time: pd.Series | None, exclude: list[str]) -> list[str]:
    """The columns that tell several series apart: by the times that repeat, or else by their names."""
    columns = [column for column in table.cells.columns if column not in exclude and not table.is_nested(column)]
    named = [column for column in columns if _ID_NAME.fullmatch(plain_name(column))]
    if time is not None and time.dropna().duplicated().any():
        codes = pd.DataFrame({i: _ids(table, column).factorize()[0] for i, column in enumerate(table.cells.columns)})
        codes = codes.set_axis(table.cells.columns, axis=1).set_axis(time.index)[time.notna()].drop_duplicates()
        if found := _side_by_side(table, codes[[c for c in table.cells.columns if c in columns]], time[codes.index]):
            return found
    return [column for column in named if 1 < _ids(table, column).nunique() <= len(table.cells) // 3][:1]


def _side_by_side(table: Table, codes: pd.DataFrame, time: pd.Series) -> list[str]:
    """The column, or else two, within whose values the times hardly repeat. `codes` number each column's values."""
    repeated, busiest = time.duplicated(keep=False), time.value_counts().max()
    is_number = {column: table.share_of_numbers(column) == 1 and not table.is_code(column) for column in codes}
    counts = codes.nunique()
    columns = [c for c in codes if 1 < counts[c] <= min(len(time) // 2, 2 * busiest if is_number[c] else len(time))]
    for choices in (combinations(columns, 1), combinations(sorted(columns, key=counts.get)[:_PAIRED], 2)):
        fitting = {}
        for choice in choices:
            ids = codes.groupby(list(choice), sort=False).ngroup()
            left = pd.DataFrame({"time": time, "id": ids}).duplicated().sum()
            # Series run side by side. A column that merely differs at a double entry is no id.
            shared = repeated.groupby(ids).agg(["mean", "sum"])
            if left <= REPEATS * time.duplicated().sum() + 1 and ((shared["mean"] >= 0.5) & (shared["sum"] > 1)).any():
                fitting[choice] = (left > REPEATS * len(time), ids.max(), any(is_number[c] for c in choice), left)
        # A column that changes within the series, such as a status, splits them into more pieces than the id does.
        if fitting and not fitting[best := min(fitting, key=fitting.__getitem__)][0]:
            return [column for column in codes if column in best]
    return []


def read_span(start: str, stop: str) -> tuple[int | str | None, int | str | None] | None:
    """A span as it is typed: whole numbers are positions, an empty end is open, and anything else is a timestamp."""
    first, last = (int(end) if end.strip().isdecimal() else end.strip() or None for end in (start, stop))
    return None if first is None and last is None else (first, last)
