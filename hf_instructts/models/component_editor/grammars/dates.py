"""Dates and times as far as words give them: "June", "the 3rd", "5pm", "3 June 2024 at 17:00"."""

import calendar
import re
from dataclasses import dataclass, replace
from typing import Any

from ....core.errors import Refusal
from ....edits import At, Calendar, Hours
from ....edits.places.base import Place
from ....edits.places.calendar import WEEKDAYS, Weekday
from .parser import Rule

_MONTH_NAMES = "january february march april may june july august september october november december".split()
MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES, 1) for size in (3, None)} | {"sept": 9}
DAYS: dict[str, tuple[Weekday, ...]] = {name + s: (name,) for name in WEEKDAYS for s in ("", "s")}
DAYS |= {
    name[:size]: (name,)
    for name in WEEKDAYS
    for size in (3, 4 + (name == "thursday"))
    if name[:size] not in ("mond", "sund", "frid")
}
DAYS |= dict.fromkeys(("weekend", "weekends"), WEEKDAYS[5:]) | dict.fromkeys(
    "weekday weekdays workday workdays".split(), WEEKDAYS[:5]
)
# Meteorological seasons of the northern hemisphere, as their first and last months.
SEASONS = {"winter": (12, 2), "spring": (3, 5), "summer": (6, 8), "autumn": (9, 11), "fall": (9, 11)}
SEASONS |= {f"{name}s": months for name, months in SEASONS.items() if name != "fall"}
DATE_WORDS: dict[str, Any] = {word + s: ("MONTH", month) for word, month in MONTHS.items() for s in ("", "s")}
DATE_WORDS |= {word: ("DAYS", days) for word, days in DAYS.items()}
YEARS = range(1000, 3000)


@dataclass(frozen=True)
class Date:
    """What is known of a date. `last_month` ends a run of months, such as a quarter. `time` is in seconds."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    time: float | None = None
    last_month: int | None = None

    def joined(self, other: "Date") -> "Date | None":
        """Both as one date, if they give different fields."""
        mine, theirs = (
            {name: value for name, value in vars(date).items() if value is not None} for date in (self, other)
        )
        is_apart = (
            self.month is None and other.month is None and None not in (self.year or other.year, self.day or other.day)
        )
        return None if mine.keys() & theirs.keys() or is_apart else Date(**mine, **theirs)

    def completed(self, other: "Date", is_first: bool) -> "Date":
        """With the larger fields that the other end of a range gives, as in "1 to 15 March 2024"."""
        date = self
        if date.time is not None and not (date.day or date.month or date.year) and other.day and not is_first:
            date = replace(date, day=other.day)
        if date.day and not date.month:
            date = replace(date, month=other.month)
        if date.month and not date.year and other.year and other.month:
            wraps = date.month > other.month if is_first else date.month < other.month
            date = replace(date, year=other.year + wraps * (-1 if is_first else 1))
        return date

    def place(self) -> Place:
        """The date itself if it has a year, and else its every return."""
        if self.day and self.month and self.day > calendar.monthrange(self.year or 2000, self.month)[1]:
            raise Refusal("there is no such date")
        if self.year and not self.last_month and (self.day or self.time is None):
            text = "-".join(f"{field:02}" for field in (self.year, self.month, self.day) if field)
            return At(moments=(text if self.time is None else f"{text} {clock_text(self.time, with_seconds=True)}",))
        months = cycle(self.month, self.last_month or self.month, 12) if self.month else ()
        days = Calendar(years=(self.year,) if self.year else (), months=months, days=(self.day,) if self.day else ())
        if self.time is None:
            return days
        hours = Hours(start=clock_text(self.time), end=clock_text(self.time))
        return hours if days == Calendar() else days & hours


def cycle(first: int, last: int, size: int) -> tuple[int, ...]:
    """The numbers from `first` to `last`, which start again at 1 after `size`."""
    return tuple((first - 1 + step) % size + 1 for step in range((last - first) % size + 1))


def clock_text(seconds: float, with_seconds: bool = False) -> str:
    """A time of day as a plan has it."""
    minutes, rest = divmod(seconds, 60)
    text = f"{int(minutes // 60):02}:{int(minutes % 60):02}"
    return text + (
        f":{rest:09.6f}".rstrip("0").removesuffix(".") if rest % 1 else f":{int(rest):02}" * bool(rest or with_seconds)
    )


def day_of(number: float) -> int | None:
    """The number, if a month can have such a day."""
    return int(number) if number in range(1, 32) else None


def _clock(text: str) -> Date:
    return Date(time=sum(float(part) * unit for part, unit in zip(text.split(":"), (3600, 60, 1), strict=False)))


def _half_of_day(seconds: float | None, half: str) -> Date | None:
    return (
        Date(time=seconds % 43_200 + 43_200 * (half == "pm")) if seconds is not None and seconds < 13 * 3600 else None
    )


def _iso(text: str) -> Date:
    date = Date(*map(int, re.split("[-/]", text)))
    if date.day is not None and not day_of(date.day):
        raise Refusal("there is no such date")
    return date


def _day_and_month(first: float, second: float, year: int | None = None) -> Date | None:
    month, day = sorted(map(int, (first, second)))
    if day <= 12 and day != month:
        raise Refusal("the day or the month could be first; write it as 2024-03-01")
    return Date(year, month, day) if 1 <= month <= 12 and day_of(day) else None


def _slashed(text: str) -> Date | None:
    first, second, year = map(int, re.split("[/.-]", text))
    return _day_and_month(first, second, year + 2000 * (year < 100))


def _hours(first: float, second: Date, half: str | None) -> tuple[Date, Date] | None:
    """ "2-4pm" starts at 2pm, and "9-5pm" at 9am."""
    if second.time is None or second.day or first not in range(25):
        return None
    start = first * 3600
    return Date(time=start + 43_200 * (start + 43_200 <= second.time and first < 12 and half is not None)), second


NOT_A_DATE = "UNIT|%|am|pm|h|KIND"
DATE_RULES = [
    Rule("ISO", "D", _iso),
    Rule("SLASHED", "D", _slashed),
    Rule("CLOCK @am|pm", "D", lambda text, half: _half_of_day(_clock(text).time, half)),
    Rule("CLOCK", "D", _clock),
    Rule(
        "N to N @am|pm",
        "RANGE",
        lambda first, last, half: (end := _half_of_day(last * 3600, half)) and _hours(first, end, half),
    ),
    Rule("N @am|pm", "D", lambda hour, half: _half_of_day(hour * 3600, half)),
    Rule("N o'clock", "D", lambda hour: Date(time=hour * 3600) if hour in range(25) else None),
    Rule("noon|midday", "D", lambda: Date(time=43_200)),
    Rule("midnight", "D", lambda: Date(time=0)),
    Rule("q N", "D", lambda n: Date(month=3 * int(n) - 2, last_month=3 * int(n)) if n in range(1, 5) else None),
    Rule(
        "fy N",
        "D",
        lambda year: Date(int(year) + 2000 * (year < 100)) if year in YEARS or year in range(100) else None,
    ),
    Rule("SEASON", "D", lambda months: Date(month=months[0], last_month=months[1])),
    Rule("MONTH ' N", "D", lambda month, year: Date(2000 + int(year), month) if year in range(100) else None),
    Rule("ORD|N of? MONTH", "D", lambda day, month: Date(month=month, day=day_of(day)) if day_of(day) else None),
    Rule(
        f"MONTH .? ORD|N !{NOT_A_DATE}",
        "D",
        lambda month, day: Date(month=month, day=day_of(day)) if day_of(day) else None,
    ),
    Rule("MONTH .?", "D", lambda month: Date(month=month)),
    Rule(
        f"D ,|of|in? N !{NOT_A_DATE}",
        "D",
        lambda date, year: date.joined(Date(int(year))) if year in YEARS and date.month else None,
    ),
    Rule(
        "^ LEAD? N D",
        "D",
        lambda _, year, date: date.joined(Date(int(year))) if year in YEARS and date.month else None,
    ),
    Rule("N / N", "D", lambda first, second: _day_and_month(first, second) if max(first, second) > 12 else None),
    Rule("DAYS ,? D", "D", lambda days, date: date if len(days) == 1 and date.day and date.month else None),
]
