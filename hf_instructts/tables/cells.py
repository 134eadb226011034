"""Numbers and dates in a column of text, however the file's author spelled them.

A column's index holds the row numbers that messages name.
"""

import re
import warnings
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..core.errors import Refusal, option

MISSING = ["", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "<na>", "nat"]
_UNIT = "[ \xa0\u202f$€£¥%]"
_NUMBER = {
    ".": r"[+-]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?",
    ",": r"[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][+-]?\d+)?",
}
_DAY_AND_MONTH = r"^(?:[^\W\d]+\W+)?(\d{1,2})[/.-](\d{1,2})[/.-]"
_MONTHS = 12
_MANY = 10_000  # cells, among which it pays to drop the repeats first
_MIDDLE_YEARS = range(1945, 2045)  # where a span of two-digit years is taken to have its middle
_LONGEST = 64  # characters of a date


@dataclass
class Spelling:
    """How one file spells numbers and dates. What a part of the file has settled holds for the rest of it.

    Args:
        decimal: The decimal mark of a column that would fit either; `None` where it is not known.
        day_first: Whether dates such as 01/02/2024 have the day first; `None` to tell it from the data.
        has_flags: Whether the reader has the command's flags to settle a doubt with.
        marks: The decimal mark of each column that has shown one.
        days_first: The order of each column that has shown one.
        years: For each column that was read as dates, the year that each of its two-digit years stands for.
    """

    decimal: str | None = "."
    day_first: bool | None = None
    has_flags: bool = True
    marks: dict[str, str] = field(default_factory=dict)
    days_first: dict[str, bool] = field(default_factory=dict)
    years: dict[str, dict[int, int]] = field(default_factory=dict)

    def numbers(self, cells: pd.Series) -> pd.Series:
        """Read a column as floats, NaN where missing.

        Raises:
            Refusal: Naming a cell that is no number, or one that could be two numbers.
        """
        bare, name = _bare(cells), cells.name
        fits = {mark: bare.str.fullmatch(_NUMBER[mark]) for mark in self.marks.get(name, _NUMBER)}
        mark = max(fits, key=lambda mark: (fits[mark].sum(), mark == self.decimal))
        if not fits[mark].all():
            row = fits[mark].idxmin()
            raise Refusal(f"Column {name!r} holds {str(cells[row])[:40]!r} in row {row}, which is not a number.")
        if name not in self.marks and (marked := bare.str.contains("[.,]")).any():
            if self.decimal is None and all(fit.all() for fit in fits.values()):
                raise Refusal(
                    f"In column {name!r}, {cells[marked.idxmax()]!r} in row {marked.idxmax()} could have a decimal "
                    f"mark or a thousands separator. Say which mark is the decimal one with {option('--decimal')}."
                )
            self.marks[name] = mark
        plain = bare.str.replace("," if mark == "." else ".", "", regex=False).str.replace(",", ".", regex=False)
        return plain.astype("float64[pyarrow]").astype(float).reindex(cells.index)

    def mark(self, column: str) -> str:
        """The decimal mark to write in a column."""
        return self.marks.get(column) or self.decimal or "."

    def settle(self, cells: pd.Series) -> None:
        """Note the order of a column of dates, if a day past the 12th shows it."""
        if cells.name not in self.days_first:
            order, *others = _orders(present(cells.drop_duplicates()), self.day_first)
            if order is not None and not others:
                self.days_first[cells.name] = order

    def dates(self, cells: pd.Series) -> pd.Series:
        """Read a column as timestamps, NaT where missing. Where both orders fit, the clearly more regular one wins.

        Raises:
            Refusal: Naming a cell that is no date, or one that could be two dates.
        """
        name, text = cells.name, present(cells)
        distinct = text.drop_duplicates()
        orders = _orders(distinct, self.days_first.get(name, self.day_first))
        readings = {order: dates for order in orders if (dates := _read_dates(distinct, order)) is not None}
        if not readings:
            row = _first_odd_date(distinct, orders[0])
            raise Refusal(f"Column {name!r} holds {text[row][:40]!r} in row {row}, which is no date like the rest.")
        years = self.years.setdefault(name, {})
        readings = {order: _in_one_span(distinct, dates, years) for order, dates in readings.items()}
        best, *others = sorted(readings, key=lambda order: _irregularity(readings[order]))
        dates = readings[best]
        if others and (differs := dates != readings[others[0]]).any():
            if 2 * _irregularity(dates) > _irregularity(readings[others[0]]):
                flags = option("--day-first", "--day-first or --no-day-first")
                remedy = flags if self.has_flags else "pandas.to_datetime(dayfirst=...)"
                raise Refusal(
                    f"In column {name!r}, {text[differs.idxmax()]!r} in row {differs.idxmax()} could have the day or "
                    f"the month first. Say which with {remedy}."
                )
            self.days_first[name] = bool(best)
        elif not others and best is not None:
            self.days_first[name] = best
        return dates.iloc[text.factorize()[0]].set_axis(text.index).reindex(cells.index)


def parse_numbers(cells: pd.Series, decimal: str | None) -> pd.Series:
    """`Spelling.numbers` for a whole column, whose rows messages count from 1."""
    return Spelling(decimal).numbers(cells.set_axis(range(1, len(cells) + 1))).set_axis(cells.index)


def parse_dates(cells: pd.Series, day_first: bool | None = None) -> pd.Series | None:
    """`Spelling.dates` likewise; `None` if it is not a column of dates."""
    if share_of_dates(numbered := cells.set_axis(range(1, len(cells) + 1))) < 1:
        return None
    return Spelling(day_first=day_first).dates(numbered).set_axis(cells.index)


def present(cells: pd.Series) -> pd.Series:
    """The cells that hold a value, without surrounding spaces."""
    cells = cells.dropna().astype("string[pyarrow]").str.strip()
    return cells[~cells.str.lower().isin(MISSING)]


def decimal_marks(cells: pd.Series) -> set[str]:
    """The decimal marks, of "." and ",", under which every cell is a number. None fits a column of text."""
    bare = _bare(cells)
    return {mark for mark, pattern in _NUMBER.items() if len(bare) and bare.str.fullmatch(pattern).all()}


def share_of_numbers(cells: pd.Series) -> float:
    """The share of numbers among the cells that hold a value."""
    bare = _bare(cells)
    return max(bare.str.fullmatch(pattern).sum() for pattern in _NUMBER.values()) / max(len(bare), 1)


def share_of_dates(cells: pd.Series) -> float:
    """1 if the cells are dates in one format, and otherwise the share of dates among a few of them, below 1."""
    text = present(cells.drop_duplicates() if len(cells) > _MANY else cells)
    few = text.iloc[:: max(1, len(text) // 5)]
    dated = sum(_is_dated(few.iloc[[position]]) for position in range(len(few)))
    return 1 if dated and dated == len(few) and _is_dated(text.drop_duplicates()) else dated / (len(few) + 0.1)


def utc_offsets(cells: pd.Series) -> pd.Series:
    """The minutes by which each timestamp says that its clock is ahead of UTC; 0 where it does not say."""
    text = cells.astype("string[pyarrow]").str.strip().str[-6:]
    found = {end: re.search(r"([+-])(\d\d):?(\d\d)?$", end) for end in text.dropna().unique()}
    minutes = {end: int(f"{m[1]}{60 * int(m[2]) + int(m[3] or 0)}") for end, m in found.items() if m}
    return text.astype(object).map(minutes).astype(float).fillna(0)


def _bare(cells: pd.Series) -> pd.Series:
    cells = present(cells).str.replace(f"{_UNIT}|['’]", "", regex=True).str.replace("−", "-")
    return cells.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def _orders(text: pd.Series, day_first: bool | None) -> list[bool | None]:
    """The values of `day_first` to try; `None` alone where the dates do not start with a day and a month in digits."""
    if not text.str.contains(re.sub(r"\((?!\?)", "(?:", _DAY_AND_MONTH)).any():
        return [None]
    if day_first is not None:
        return [day_first]
    first, second = (_day_and_month(text) > _MONTHS).sum()
    return [bool(first >= second)] if first or second else [False, True]


def _day_and_month(text: pd.Series) -> pd.DataFrame:
    return text.astype(object).str.extract(_DAY_AND_MONTH).dropna().astype(int)


def _is_dated(text: pd.Series) -> bool:
    return any(_read_dates(text, order) is not None for order in _orders(text, None))


def _read_dates(text: pd.Series, day_first: bool | None) -> pd.Series | None:
    if not len(text):
        return pd.Series(index=text.index, dtype="datetime64[us]")
    if not (text.str.contains(r"\d") & (text.str.len() <= _LONGEST)).all():
        return None
    if text.str.fullmatch(r"\d{4}-?W\d\d").all():  # ISO weeks, by their Mondays
        mondays = pd.to_datetime(text.str.replace("-", "") + "-1", format="%GW%V-%u", errors="coerce")
        return None if mondays.isna().any() else mondays
    text = text.astype(object)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a cell contradicts `dayfirst`
        guessed = guess_datetime_format(text.iloc[0], dayfirst=bool(day_first))
        two_digit_year = [f"%d{s}%m{s}%y" if day_first else f"%m{s}%d{s}%y" for s in "/.-"] + ["%b-%y", "%b %y"]
        for layout in filter(None, ["ISO8601", guessed, *two_digit_year, "mixed"]):
            for utc in (False, True):  # offsets that change with daylight saving need UTC
                with suppress(ValueError, OverflowError):
                    dates = pd.to_datetime(text, format=layout, dayfirst=bool(day_first), utc=utc)
                    if dates.dtype.kind == "M" and _is_consistent(text, dates, day_first, layout):
                        return dates
    return None


def _is_consistent(text: pd.Series, dates: pd.Series, day_first: bool | None, layout: str) -> bool:
    """pandas swaps day and month to make a date fit, and cell by cell it fills in a missing year. Reject either."""
    if day_first is not None and dates.dt.tz is None:
        leading = _day_and_month(text)[0]
        if (leading != (dates.dt.day if day_first else dates.dt.month)[leading.index]).any():
            return False
    return layout != "mixed" or bool(text.str.contains(r"\d{4}|\d[/.-]\w+[/.-]\d").all() and (dates.dt.year > 1).all())


def _in_one_span(text: pd.Series, dates: pd.Series, years: dict[int, int]) -> pd.Series:
    """Put two-digit years in the centuries that keep them together. `years` has those placed so far, and grows.

    pandas goes by each year alone, and so has 68 a century after 69.
    """
    short = dates.dt.year % 100
    if not len(text) or f"{dates.iloc[0].year:04}" in text.iloc[0] or text.str.contains(r"^\d{4}|[-/. ]\d{4}").all():
        return dates
    known = np.unique([*years, *short.unique()])
    if len(known) == 100:
        raise Refusal(f"The two-digit years in column {text.name!r} fill a century. Write them with four digits.")
    first = known[np.diff(known, prepend=known[-1] - 100).argmax()]  # the year after the longest gap
    later = dict(zip(known.tolist(), ((known - first) % 100).tolist(), strict=True))
    half = max(later.values()) // 2
    start = next((years[year] - later[year] for year in years), None)
    start = start or _MIDDLE_YEARS.start + (first + half - _MIDDLE_YEARS.start) % 100 - half
    years |= {year: int(start + after) for year, after in later.items() if year not in years}
    shifts = short.map(years) - dates.dt.year
    for shift in set(shifts) - {0}:
        dates = dates.mask(shifts == shift, dates + pd.DateOffset(years=shift))
    return dates


def _first_odd_date(text: pd.Series, day_first: bool | None) -> int:
    """The row at which the column stops being readable, by bisection."""
    stop = bisect_left(range(len(text)), True, key=lambda last: _read_dates(text.iloc[: last + 1], day_first) is None)
    return text.index[stop]


def _irregularity(dates: pd.Series) -> float:
    gaps = dates.drop_duplicates().sort_values().diff().dropna()
    return gaps.max() / gaps.min() if len(gaps) else np.inf
