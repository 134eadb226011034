"""Finding and reading a table's time: dates, a date and a clock time, calendar columns, or a counter."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from ..core.elapsed import elapsed_unit
from ..core.errors import Refusal
from .cells import present
from .rows import COUNTER_NAME, HEAD_ROWS, plain_name
from .table import Table, is_dated

DATE_NAMES = ("date", "datetime", "timestamp")  # such a column is the time, whatever it holds
_TIME_NAME = re.compile(
    r"(^|[ _])(date|datetime|time|timestamp|ds|t|step|period|year|month|week|day|hour|epoch)($|[ _(])"
)
_QUALIFIER = re.compile(r"^.+[ _](?=date$|timestamp$)|^(utc|local|unix)[ _]?(?=time$)")  # as in order_date
_KEY = re.compile(r"^(date|time|day|week|month|period)[ _]?(id|key)$")  # as a data warehouse names them
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute")
_ROW_NUMBERS = ("", "no", "index")
_SAMPLE_NUMBERS = (*_ROW_NUMBERS, "sample", "step")
_RISING = 0.9  # of the steps from row to row that move at all
_CLOCK_TIME = r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
_MONTHS = "january february march april may june july august september october november december".split()
_NAMED_NUMBERS = {
    "month": {name[:letters]: number for number, name in enumerate(_MONTHS, 1) for letters in (3, 4, None)}
    | {f"m{number:02}": number for number in range(1, 13)},
    "quarter": {f"q{number}": number for number in range(1, 5)},
}
# A number in such a column and range is a date: (names, lowest, highest, arguments of `pandas.to_datetime`).
_NUMERIC_DATES: tuple[tuple[tuple[str, ...], float, float, dict[str, Any]], ...] = (
    (("year",), 1000, 2999, {"format": "%Y"}),
    (("date", "day"), 1e7, 3e7, {"format": "%Y%m%d"}),
    (("date", "month"), 1e5, 3e5, {"format": "%Y%m"}),
    (("date",), 2e4, 8e4, {"unit": "D", "origin": "1899-12-30"}),
    (("date", "time", "timestamp", "epoch"), 5e8, 4e9, {"unit": "s"}),
    (("date", "time", "timestamp", "epoch"), 5e11, 4e12, {"unit": "ms"}),
)


@dataclass
class Time:
    """Where a table's time stands.

    Args:
        columns: The columns that hold it.
        read: Gives each row's time, as timestamps or numbers; `None` where the rows' own order stands.
        is_rank: Whether the numbers only order the rows, so that one that is skipped is no gap.
        may_come_round: Whether it is a unit such as the hour of the day, which may start again within one series.
        unit: That of the numbers, if they are elapsed time.
    """

    columns: list[str] = field(default_factory=list)
    read: Callable[[Table], pd.Series] | None = None
    is_rank: bool = False
    may_come_round: bool = False
    unit: str | None = None


def find_time(table: Table, name: str | None, exclude: Sequence[str]) -> Time:
    """The time in the column `name`, or else in any but those to `exclude`.

    It is a column of dates (with a column of clock times, if there is one), or columns named year, month and so on, or
    a numeric column with a name such as "t" or "step", or one of elapsed time that rises, such as "seconds".
    """
    candidates = [table.find(name)] if name else [column for column in table.cells.columns if column not in exclude]
    if (column := _column_of_dates(table, candidates)) is not None:
        clocks = [other for other in table.cells.columns if _holds_clock_times(table, other)]
        if len(clocks) == 1 and not present(table.cells[column]).str.contains(r"[ T][0:.]*[1-9]\d?:|:\d?[1-9]").any():
            return Time([column, clocks[0]], lambda rows: rows.dates(column) + _clock(rows, clocks[0]))
        return Time([column], partial(Table.dates, column=column))
    candidates.sort(key=lambda column: not _TIME_NAME.search(plain_name(column)))
    named = [column for column in reversed(candidates) if name or names_a_counter(column)]
    counters = {_word(column): column for column in named if _counts(table, column)}
    elapsed = next((column for column in candidates if _is_elapsed(table, column, is_named=bool(name))), None)
    if elapsed is not None and all(word in _SAMPLE_NUMBERS or column == elapsed for word, column in counters.items()):
        is_typed = table.cells[elapsed].dtype.kind == "m"
        read = partial(_seconds if is_typed else Table.numbers, column=elapsed)
        used = list(dict.fromkeys([elapsed, *counters.values()]))
        return Time(used, read, unit="seconds" if is_typed else elapsed_unit(elapsed))
    if counters:
        return _counted_time(table, counters, [] if name else candidates)
    for other in candidates:
        if _holds_clock_times(table, other):
            return Time([other])  # times of day alone repeat
        if name or plain_name(other) in DATE_NAMES:
            return Time([other], partial(Table.dates, column=other))
    return Time()


def names_a_counter(column: object) -> bool:
    """Whether numbers under this name count time or rows."""
    return bool(COUNTER_NAME.fullmatch(_word(column)))


def _is_elapsed(table: Table, column: str, is_named: bool) -> bool:
    """A column such as "minutes" may as well be a measurement, so it is the time only if it rises beside others."""
    if table.cells[column].dtype.kind == "m":
        numbers = _seconds(table, column)
    elif elapsed_unit(column) and table.share_of_numbers(column) > 0.5:
        if is_named or names_a_counter(column):
            return True
        numbers = table.numbers(column) if table.share_of_numbers(column) == 1 else pd.Series([0])
    else:
        return False
    steps = numbers.dropna().diff()
    is_rising = (steps > 0).sum() > _RISING * (steps.abs() > 0).sum()
    return is_named or (is_rising and any(table.share_of_numbers(other) for other in table.cells if other != column))


def _seconds(table: Table, column: str) -> pd.Series:
    return pd.Series(pd.TimedeltaIndex(table.cells[column]) / pd.Timedelta(1, "s"), table.cells.index)


def _word(column: object) -> str:
    return _KEY.sub(r"\1", _QUALIFIER.sub("", plain_name(column)))


def _column_of_dates(table: Table, candidates: list[str]) -> str | None:
    """One with a name such as "date" goes first. One that is only mostly dates will name the cell that is not."""
    for columns in ([column for column in candidates if _TIME_NAME.search(plain_name(column))], candidates):
        mostly = []
        for column in sorted(columns, key=lambda column: not is_dated(table.cells[column].dtype)):
            if (share := table.share_of_dates(column)) == 1:
                return column
            mostly += [column] * (share > 0.5)
        if mostly:
            return mostly[0]
    return None


def _counts(table: Table, column: str) -> bool:
    """Whether the column is mostly numbers, or names of months or quarters beside a year."""
    if table.share_of_numbers(column) > 0.5:
        return True
    has_year = "year" in map(plain_name, table.cells.columns)
    return has_year and _word(column) in _NAMED_NUMBERS and _from_names(table, column).notna().mean() > 0.5


def _from_names(table: Table, column: str) -> pd.Series:
    names = present(table.cells[column]).str.lower().str.rstrip(".")
    return names.map(_NAMED_NUMBERS[_word(column)]).astype(float).dropna().reindex(table.cells.index)


def _unit_numbers(table: Table, column: str) -> pd.Series:
    """`Table.numbers`, with "Mar" and "Q3" as 3."""
    if _word(column) not in _NAMED_NUMBERS or not table.is_text(column):
        return table.numbers(column)
    named = _from_names(table, column)
    return named.fillna(table.spelling.numbers(table.cells[column].mask(named.notna())))


def _counted_time(table: Table, counters: dict[str, str], others: list[str]) -> Time:
    """`counters` are columns of numbers, by the word for what they count."""
    used = list(counters.values())
    if "year" in counters and ("month" in counters or set(counters) & set(_UNITS) == {"year", "quarter"}):
        known = {plain_name(column): column for column in others if plain_name(column) == "second"} | counters
        units = _CALENDAR if "month" in counters else ("year", "quarter")
        fields = {unit: known[unit] for unit in units if unit in known}
        return Time(list(dict.fromkeys([*fields.values(), *used])), partial(_calendar, fields=fields))
    # The index that pandas or a database wrote only counts rows, so any other counter goes before it.
    meant = [word for word in counters if word not in _ROW_NUMBERS]
    numbers = {word: _unit_numbers(table, counters[word]) for word in meant or counters}
    may_come_round = set(meant) <= set(_UNITS[1:])
    if len(meant) > 1 and set(meant) <= set(_UNITS):
        spans = {counters[unit]: numbers[unit].max() - numbers[unit].min() + 1 for unit in _UNITS if unit in meant}
        return Time(used, partial(_rank, spans=spans), is_rank=True, may_come_round=may_come_round)
    word = max(reversed(numbers), key=lambda word: len(numbers) > 1 and numbers[word].nunique())
    least, most = numbers[word].min(), numbers[word].max()
    for names, low, high, options in _NUMERIC_DATES:
        if word in names and low <= least and most <= high and ("unit" in options or not (numbers[word] % 1).any()):
            return Time(used, partial(_numeric_dates, column=counters[word], options=options))
    return Time(used, partial(_unit_numbers, column=counters[word]), not meant, may_come_round)


def _rank(table: Table, spans: dict[str, float]) -> pd.Series:
    """Several units, such as year and week, as the digits of one number. `spans` says how many values each has."""
    rank = pd.Series(0.0, table.cells.index)
    for column, span in spans.items():
        rank = rank * span + _unit_numbers(table, column)
    return rank


def _numeric_dates(table: Table, column: str, options: dict[str, Any]) -> pd.Series:
    numbers = table.numbers(column)
    codes, distinct = numbers.factorize(use_na_sentinel=False)
    cells = distinct if "unit" in options else distinct.round().astype("Int64").astype("string")
    dates = pd.Series(pd.to_datetime(cells, errors="coerce", **options).round("ms")[codes], numbers.index)
    if (odd := dates.isna() & numbers.notna()).any():
        raise Refusal(f"Column {column!r} holds {numbers[odd.idxmax()]:.0f} in row {odd.idxmax()}, which is no date.")
    return dates


def _calendar(table: Table, fields: dict[str, str]) -> pd.Series:
    numbers = pd.DataFrame({"day": 1} | {unit: _unit_numbers(table, name) for unit, name in fields.items()}).dropna()
    if "quarter" in fields:
        numbers["month"] = 3 * numbers.pop("quarter") - 2
    dates = pd.to_datetime(numbers, errors="coerce")
    if dates.isna().any():
        raise Refusal(f"The {', '.join(fields)} in row {dates.isna().idxmax()} are no date.")
    return dates.reindex(table.cells.index)


def _holds_clock_times(table: Table, column: str) -> bool:
    head = table.cells[column].iloc[:HEAD_ROWS]
    if not table.is_text(column) or not any(":" in str(cell) for cell in head.tolist()):
        return False
    text = present(head)
    return text.str.fullmatch(_CLOCK_TIME).sum() > len(text) / 2


def _clock(table: Table, column: str) -> pd.Series:
    text = present(table.cells[column]).str.lower()
    if not (fits := text.str.fullmatch(_CLOCK_TIME)).all():
        raise Refusal(f"Column {column!r} holds {text[fits.idxmin()]!r} in row {fits.idxmin()}, which is no time.")
    digits = text.str.rstrip(" apm").str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
    halves = text.str.endswith("pm").astype(int) - (text.str.endswith("m") & text.str.startswith("12")).astype(int)
    return pd.to_timedelta(digits.astype(object)) + pd.to_timedelta(12 * halves, "h")
