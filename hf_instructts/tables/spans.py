"""A span as it is typed beside a table."""

import re
from collections.abc import Container

import pandas as pd

from ..core.errors import Refusal
from .cells import Spelling

End = int | str | None
_STEP = re.compile(r"(?:step\s*)?(\d{1,18})", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b(.*)")
_MONTHS = 12


def read_span(start: str, stop: str, spelling: Spelling, years: Container[int] = ()) -> tuple[End, End] | None:
    """The pipeline's `span`. Whole numbers are positions, an empty end is open, and anything else is a timestamp.

    Args:
        start: The first end.
        stop: The last end.
        spelling: That of the table, once its dates have been read. It says whether the day comes first.
        years: If an end is one of these, numbers of four digits are years. "step 2024" is always a position.
    """
    ends = start.strip(), stop.strip()
    are_years = any(re.fullmatch(r"\d{4}", end) and int(end) in years for end in ends)
    first, last = (end if are_years and re.fullmatch(r"\d{4}", end) else _read_end(end, spelling) for end in ends)
    return None if first is None and last is None else (first, last)


def _read_end(end: str, spelling: Spelling) -> End:
    if step := _STEP.fullmatch(end):
        return int(step[1])
    if not (date := _DAY_AND_MONTH.fullmatch(end)):
        return end or None
    first, second, year = map(int, date.groups()[:3])
    orders = set(spelling.days_first.values()) or {spelling.day_first} - {None}
    if len(orders) != 1 and first != second and max(first, second) <= _MONTHS:
        raise Refusal(f"In the span, {end!r} could have the day or the month first. Write the year, month and day.")
    day, month = (first, second) if (orders.pop() if len(orders) == 1 else first > _MONTHS) else (second, first)
    if len(date[3]) == 2:
        centuries = [known[year] for known in spelling.years.values() if year in known]
        year = centuries[0] if centuries else pd.to_datetime(date[3], format="%y").year
    try:
        return f"{pd.Timestamp(year, month, day):%Y-%m-%d}{date[4]}"
    except ValueError:
        raise Refusal(f"In the span, {end!r} is no date like those of the table.") from None
