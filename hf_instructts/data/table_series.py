"""Finding the series in a table: which column is the time, and which tells several series apart."""

import re
from collections.abc import Sequence

import pandas as pd

from .cells import present
from .tables import Table, plain_name

_TIME_NAME = re.compile(
    r"(^|[ _])(date|datetime|time|timestamp|ds|t|step|period|year|month|week|day|hour|epoch)($|[ _(])"
)
_COUNTER_NAME = re.compile(
    r"(date|time|timestamp|t|step|period|year|month|week|day|hour|epoch|index|sample|no|)([ _]?\(?m?s\)?)?"
)
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_CLOCK_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"


class SeriesTable:
    """A table as one or several series.

    Args:
        table: The table.
        columns: Columns that are known to hold values, and so are neither the time nor an id.
        time_column: The column that orders the rows; by default it is found.
        id_column: The column that tells several series apart; by default it is found if times repeat.
    """

    def __init__(
        self, table: Table, columns: Sequence[str] = (), time_column: str | None = None, id_column: str | None = None
    ) -> None:
        self.table = table
        self.time, used = _find_time(table, time_column, exclude=list(columns))
        id_column = table.find(id_column) if id_column else _find_id(table, self.time, exclude=[*columns, *used])
        self.rows = _split_series(table, self.time, id_column)
        self.other_columns = [column for column in table.cells.columns if column not in [*used, id_column]]

    def series(self, values: pd.DataFrame, key: str) -> pd.DataFrame:
        """One series' rows of `values`, a frame with the table's rows, in time order and indexed by time."""
        rows = self.rows[key]
        return values.loc[rows].set_axis(pd.RangeIndex(len(rows)) if self.time is None else self.time[rows])


def _find_time(table: Table, name: str | None, exclude: list[str]) -> tuple[pd.Series | None, list[str]]:
    """The time of each row, as timestamps or numbers, and the columns that it was read from.

    Without a `name`, the time is a column of dates (with a column of clock times, if there is one), or columns named
    year, month and so on, or a numeric column with a name such as "t" or "step".
    """
    candidates = [table.find(name)] if name else [column for column in table.cells.columns if column not in exclude]
    candidates.sort(key=lambda column: not _TIME_NAME.search(plain_name(column)))
    for column in candidates:
        if (dates := table.dates(column)) is not None:
            clocks = [other for other in table.cells.columns if _holds_clock_times(table.cells[other])]
            if len(clocks) == 1 and (dates.dropna() == dates.dropna().dt.normalize()).all():
                clock = present(table.cells[clocks[0]]).str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
                return dates + pd.to_timedelta(clock.astype(object)), [column, clocks[0]]
            return dates, [column]
    numeric = {plain_name(column): column for column in candidates if table.is_numeric(column)}
    if "year" in numeric and "month" in numeric:
        fields = {unit: table.numbers(numeric[unit]) for unit in _CALENDAR if unit in numeric}
        return pd.to_datetime(pd.DataFrame({"day": 1} | fields)), [numeric[unit] for unit in fields]
    counters = [column for plain, column in numeric.items() if name or _COUNTER_NAME.fullmatch(plain)]
    # The unnamed index that pandas writes only counts rows, so a named counter goes before it.
    for column in sorted(counters, key=lambda column: plain_name(column) in ("", "no", "index")):
        numbers = table.numbers(column)
        if len(counters) == 1 or numbers.is_unique:
            return _as_dates(numbers, plain_name(column)), counters
    if counters:
        return None, counters
    for column in candidates:
        if _holds_clock_times(table.cells[column]):
            return None, [column]  # times of day alone repeat, so the rows' own order stands
        if name or plain_name(column) in ("date", "datetime", "timestamp"):
            text = present(table.cells[column])
            odd = text[pd.to_datetime(text.astype(object), errors="coerce", format="mixed", utc=True).isna()]
            example = f", such as {odd.iloc[0]!r} in data row {odd.index[0] + 1}" if len(odd) else ""
            raise ValueError(f"Column {column!r} holds values that cannot be read as times in one format{example}.")
    return None, []


def _holds_clock_times(cells: pd.Series) -> bool:
    return (
        bool(re.fullmatch(_CLOCK_TIME, str(cells.iloc[0]).strip())) and present(cells).str.fullmatch(_CLOCK_TIME).all()
    )


def _as_dates(numbers: pd.Series, name: str) -> pd.Series:
    """Years, and numbers such as 20240301, are dates."""
    for layout, low, high, names in (("%Y", 1000, 2999, ("year",)), ("%Y%m%d", 1e7, 3e7, ("date", "day"))):
        if name in names and numbers.between(low, high).all() and (numbers % 1 == 0).all():
            return pd.to_datetime(numbers.astype(int).astype(str), format=layout)
    return numbers


def _split_series(table: Table, time: pd.Series | None, column: str | None) -> dict[str, pd.Index]:
    """The rows of each series, in time order, by the series' id; a table with one series has the id "".

    Raises:
        ValueError: If a row has no time, or times repeat within one id.
    """
    if time is not None and time.isna().any():
        raise ValueError(f"Data row {time.isna().idxmax() + 1} has no time. Fill it in, or delete the row.")
    rows = table.cells.index
    if time is not None:
        # Reversing a newest-first table first keeps rows with equal times in their true order.
        rows = (time if time.iloc[0] <= time.iloc[-1] else time[::-1]).sort_values(kind="stable").index
    if column is None:
        return {"": rows}
    ids = _ids(table, column)
    if time is not None and not _is_one_per_time(time, ids):
        raise ValueError(f"Times repeat within one {column!r}, so it does not tell the series apart.")
    return {str(key): group.index for key, group in ids[rows].groupby(ids[rows], sort=False, dropna=False)}


def _ids(table: Table, column: str) -> pd.Series:
    return table.cells[column].astype(str).str.strip()


def _is_one_per_time(time: pd.Series, ids: pd.Series | int) -> bool:
    """A few repeats are allowed: a double entry, or the hour that the end of daylight saving repeats."""
    return pd.DataFrame({"time": time, "id": ids}).duplicated().mean() <= 0.05


def _find_id(table: Table, time: pd.Series | None, exclude: list[str]) -> str | None:
    """The column that tells several series apart where times repeat; `None` for a table with one series."""
    if time is None or time.isna().any():
        return None
    fitting, repeated = {}, time.duplicated(keep=False)
    for column in table.cells.columns if repeated.any() else ():
        ids = _ids(table, column)
        most = min(len(ids) // 2, 2 * time.value_counts().max() if table.is_numeric(column) else len(ids))
        if column in exclude or not 1 < ids.nunique() <= most or pd.concat([time, ids], axis=1).duplicated().any():
            continue
        # Series run side by side. A column that merely differs at a double entry is no id.
        if repeated.groupby(ids).mean().max() >= 0.5:
            fitting[column] = tuple(ids.factorize()[0])
    if len(set(fitting.values())) == 1:
        return next(iter(fitting))
    if _is_one_per_time(time, 0):
        return None
    raise ValueError(
        f"The time {time[time.duplicated()].iloc[0]} stands in several rows. If the table holds several series, name "
        "the column that tells them apart with --id-column; if that is not the time, use --time-column."
    )


def read_span(start: str, stop: str) -> tuple[int | str | None, int | str | None] | None:
    """A span as it is typed: whole numbers are positions, an empty end is open, and anything else is a timestamp."""
    first, last = (int(end) if end.strip().isdecimal() else end.strip() or None for end in (start, stop))
    return None if first is None and last is None else (first, last)
