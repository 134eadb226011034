"""A script's dates, which may leave out their year or their month, as the moments and places of a plan."""

import re

import pandas as pd

from ....core.errors import Refusal
from ....core.timeline import Timeline
from ....edits import Calendar, Hours
from ....edits.places.base import Place

_CLOCK = r"(\d{1,2}):(\d{1,2})(?::(\d{1,2}(?:\.\d+)?))?"
_DATE = re.compile(rf"(\?|\d{{1,4}})(?:-(\?|Q?\d{{1,2}}))?(?:-(\d{{1,2}}))?(?: {_CLOCK})?")
_CENTURY_TURNS = 70  # a year of two digits from here on is of the last century


def clock_time(text: str) -> str | None:
    """A time of day with all its digits, or `None` for any other text."""
    if not (match := re.fullmatch(_CLOCK, text)):
        return None
    return f"{int(match[1]):02}:{int(match[2]):02}" + (
        f":{'0' * (float(match[3]) < 10)}{float(match[3]):g}" if match[3] else ""
    )


def moment(text: str, timeline: Timeline) -> int | str | Place:
    """The date as a plan has it. Text that is no date, such as "90 seconds", comes back as it is.

    A day without its year must come only once in the series. A month or a quarter without one is that of every year.
    """
    if re.fullmatch(r"0 [a-z]+", text):  # no time from the start
        return 0
    if time := clock_time(text):
        return Hours(start=time, end=time)
    if not (match := _DATE.fullmatch(text)):
        return text
    year, month, day = match.group(1, 2, 3)
    time = clock_time(text.partition(" ")[2])
    tail = f" {time}{':00' * (time.count(':') == 1)}" if time else ""
    if year == "?" and month not in (None, "?") and not day:
        return Calendar(
            months=range(3 * int(month[1:]) - 2, 3 * int(month[1:]) + 1) if month[0] == "Q" else int(month)
        )
    if "?" not in (year, month):
        full = int(year) + (0 if len(year) > 2 else 1900 if int(year) >= _CENTURY_TURNS else 2000)
        fields = [field if field[0] == "Q" else f"{int(field):02}" for field in (month, day) if field]
        return "-".join([f"{full:04}", *fields]) + tail
    if not day or month[0] == "Q":
        raise Refusal("there is no such date")
    return _only_date(None if month == "?" else int(month), int(day), timeline) + tail


def _only_date(month: int | None, day: int, timeline: Timeline) -> str:
    clock = timeline.clock
    reach = pd.Timedelta(seconds=timeline.step)  # a weekly point stands for the days after it
    days = pd.date_range(clock[0].normalize(), max(clock[-1], clock[-1] + reach - pd.Timedelta(seconds=1)))
    found = days[(days.day == day) & ((days.month == month) | (month is None))]
    if len(found) > 1:
        raise Refusal(f"that date comes {len(found)} times in the series; give it in full, as in {found[-1]:%Y-%m-%d}")
    if not len(found):
        raise Refusal(f"no point falls there; the series runs {timeline.describe(0, timeline.length)}")
    return f"{found[0]:%Y-%m-%d}"
