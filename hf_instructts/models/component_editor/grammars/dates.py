"""Dates, months, weekdays and hours in an instruction, as positions of a dated series."""

import re

import numpy as np
import pandas as pd

from ....core.errors import Refusal
from ....core.timeline import DAY, Timeline

_MONTH_NAMES = "january february march april may june july august september october november december".split()
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES, 1) for size in (3, None)} | {"sept": 9}
_DAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday".split()
_WEEKDAYS = {name + s: [n] for n, name in enumerate(_DAY_NAMES) for s in ("", "s")}
_WEEKDAYS |= {"weekend": [5, 6], "weekends": [5, 6], "weekday": [0, 1, 2, 3, 4], "weekdays": [0, 1, 2, 3, 4]}
# Meteorological seasons of the northern hemisphere.
_MONTH_SETS = {
    "winter": [12, 1, 2],
    "spring": [3, 4, 5],
    "summer": [6, 7, 8],
    "autumn": [9, 10, 11],
    "fall": [9, 10, 11],
}
_MONTH_SETS |= {f"q{n + 1}": [3 * n + 1, 3 * n + 2, 3 * n + 3] for n in range(4)}
_MONTH_SETS |= {name: [month] for name, month in _MONTHS.items()}
_HOURS = {"morning": (6, 12), "afternoon": (12, 18), "evening": (18, 22), "night": (22, 6), "overnight": (22, 6)}
_HOLIDAYS = {"christmas": "25 december", "christmas day": "25 december", "new year's day": "1 january"}
_MONTH = "|".join(_MONTHS)
_TIME = r"(?:\d\d?:\d\d(?: ?[ap]m)?|\d\d? ?[ap]m|noon|midday|midnight)"
CALENDAR_WORDS = {*_MONTH_SETS, *_WEEKDAYS, *_HOURS, "christmas", "noon", "midday", "midnight"}


def read_calendar(text: str, timeline: Timeline) -> np.ndarray | None:
    """The `(time,)` mask of normalised words such as "1 march 2024", "july" or "weekends"; `None` for other words.

    Words without a year match in every year.
    """
    for holiday, date in _HOLIDAYS.items():
        text = re.sub(rf"^{holiday}(?=$| \d)", date, text)
    text = re.sub(r"^([1-4])th quarter (?:of )?(?=\d{4})", r"q\1 ", text.replace(",", ""))
    text = re.sub(r"^(?:month of|year|calendar year) (?=[a-z]|\d{4})|(?<=[a-z]) month$", "", text)
    if match := re.fullmatch(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})", text):
        month, larger = sorted(map(int, match.groups()[:2]))
        if larger <= 12 and larger != month:
            raise Refusal("the day or the month could be first; write it as 2024-03-01")
        text = f"{match[3]}-{month}-{larger}"
    if re.fullmatch(r"\d{4}[/-]\d\d?([/-]\d\d?([ t](at )?\d\d?:\d\d(:\d\d)?)?)?", text):
        return _during(text.replace("at ", "").upper(), timeline)
    year = re.search(r"(?:^|(?<=[a-z\d]) (?:of )?)(\d{4})$|^(\d{4})[ -]?(?=[a-z])", text)
    rest = (text[: year.start()] + text[year.end() :]).strip() if year else text
    day = re.fullmatch(rf"(\d\d?)(?:th)? (?:of )?({_MONTH})|({_MONTH})\.? (\d\d?)(?:th)?", rest)
    if year and not rest:
        # A bare number is a year only on a dated series that has it.
        has_year = timeline.times is not None and timeline.clock[0].year <= int(text) <= timeline.clock[-1].year
        return _during(text, timeline) if has_year else None
    if day and year:
        return _during(f"{year[1] or year[2]}-{_MONTHS[day[2] or day[3]]}-{day[1] or day[4]}", timeline)
    if day:
        mask = (timeline.clock.month == _MONTHS[day[2] or day[3]]) & (timeline.clock.day == int(day[1] or day[4]))
    elif rest in _MONTH_SETS or rest.removesuffix("s") in _MONTH_SETS:
        mask = timeline.clock.month.isin(_MONTH_SETS.get(rest) or _MONTH_SETS[rest[:-1]])
    elif rest in _WEEKDAYS:
        mask = timeline.clock.day_of_week.isin(_WEEKDAYS[rest])
    elif rest.removesuffix("s") in _HOURS:
        start, stop = _HOURS[rest.removesuffix("s")]
        mask = _between_hours(start, stop - 1e-6, timeline)
    elif re.fullmatch(_TIME, rest):
        mask = _between_hours(_hour(rest), _hour(rest) + 0.999 / 60, timeline)
    else:
        return None
    return np.asarray(mask & (timeline.clock.year == int(year[1] or year[2])) if year else mask)


def read_hours(text: str, timeline: Timeline) -> np.ndarray | None:
    """The mask of a range of every day, such as "from 9 am to 17:00"; `None` for other words."""
    match = re.fullmatch(rf"(?:from |between )?({_TIME}) ?(?:to|and|until|-) ?({_TIME})", text)
    return _between_hours(_hour(match[1]), _hour(match[2]), timeline) if match else None


def _during(date: str, timeline: Timeline) -> np.ndarray:
    try:
        period = pd.Period(date)
    except (ValueError, OverflowError):
        raise Refusal("there is no such date") from None
    start, stop = timeline.locate(period)
    if start == stop and 0 < start < timeline.length:
        stop += 1  # a date between two points stands for the next one
    mask = np.zeros(timeline.length, bool)
    mask[start:stop] = True
    return mask


def _hour(text: str) -> float:
    if text in ("noon", "midday", "midnight"):
        return 0 if text == "midnight" else 12
    hour, minute = [*map(int, re.findall(r"\d+", text)), 0][:2]
    return (hour % 12 + 12 * ("pm" in text) if text.endswith("m") else hour) + minute / 60


def _between_hours(start: float, stop: float, timeline: Timeline) -> np.ndarray:
    if timeline.step >= DAY:
        raise Refusal("the series has no times of day")
    hours = np.asarray(timeline.clock.hour + timeline.clock.minute / 60 + timeline.clock.second / 3600)
    return (hours >= start) & (hours <= stop) if start <= stop else (hours >= start) | (hours <= stop)
