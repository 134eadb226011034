"""Places that come round: months, days, hours and holidays."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache
from typing import Annotated, Literal, get_args

import holidays
import numpy as np
import pandas as pd
from dateutil.easter import easter
from dateutil.relativedelta import TH, relativedelta
from pydantic import AfterValidator, Field

from ...core.errors import Refusal
from ...core.masks import mask_of
from ...core.timeline import DAY, SECONDS, Timeline
from ..block import Block
from ..nodes import Several
from .base import Located, Place

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
_WEEKEND = 2 * DAY
_CLOCK_TIME = r"^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?$|^24:00$"


def _thanksgiving(year: int) -> date:
    return date(year, 11, 1) + relativedelta(weekday=TH(4))


# Days that matter to trade, and that most countries' lists of public holidays lack or name otherwise.
NAMED_DAYS: dict[str, Callable[[int], date]] = {
    "new year's day": lambda year: date(year, 1, 1),
    "valentine's day": lambda year: date(year, 2, 14),
    "good friday": lambda year: easter(year) - timedelta(2),
    "easter": easter,
    "easter monday": lambda year: easter(year) + timedelta(1),
    "halloween": lambda year: date(year, 10, 31),
    "thanksgiving": _thanksgiving,
    "black friday": lambda year: _thanksgiving(year) + timedelta(1),
    "cyber monday": lambda year: _thanksgiving(year) + timedelta(4),
    "christmas eve": lambda year: date(year, 12, 24),
    "christmas": lambda year: date(year, 12, 25),
    "boxing day": lambda year: date(year, 12, 26),
    "new year's eve": lambda year: date(year, 12, 31),
}


def _on_dates(dates: pd.DatetimeIndex, timeline: Timeline) -> np.ndarray:
    """The mask of whole days or, in a series with longer steps, of the periods that hold them."""
    if timeline.step <= DAY:
        starts, stops = (timeline.clock.searchsorted(day) for day in (dates, dates + pd.Timedelta(days=1)))
        return mask_of(starts, stops, timeline.length)
    held = timeline.holding(dates)
    return mask_of(held, held + 1, timeline.length)


def _with_points(mask: np.ndarray) -> Located:
    return Located(mask, (int(mask.argmax()),) if np.count_nonzero(mask) == 1 else ())


class Calendar(Place):
    """The points that match every field given. Days count from the month's end if negative, and so does `nth`, which
    picks the first, second… of the `weekdays` in its month. `weeks` are ISO weeks. In working-day data, the days 1 and
    -1 are a month's first and last working days."""

    years: Several[Annotated[int, Field(ge=1, le=9999)]] = ()
    months: Several[Annotated[int, Field(ge=1, le=12)]] = ()
    days: Several[Annotated[int, Field(ge=-31, le=31)]] = ()
    weekdays: Several[Weekday] = ()
    nth: Several[Annotated[int, Field(ge=-5, le=5)]] = ()
    weeks: Several[Annotated[int, Field(ge=1, le=53)]] = ()

    def locate(self, block: Block) -> Located:
        timeline, clock = block.timeline, block.timeline.clock
        step = timeline.step if clock[0] != clock[-1] else DAY
        if step > DAY and (self.days or self.weekdays) and not (self.months or self.nth):
            if self.weekdays or step >= SECONDS["month"]:
                raise Refusal("the series has no single days")
        elif step > SECONDS["quarter"] and self.months:
            raise Refusal("the series has no single months")
        if step > DAY and not (self.days or self.weekdays):
            return _with_points(self._matches(clock))
        days = pd.date_range(
            clock[0].normalize() - pd.Timedelta(seconds=step if step > DAY else _WEEKEND),
            clock[-1] + pd.Timedelta(seconds=max(step, _WEEKEND)),
            normalize=True,
        )
        days = days[self._matches(days)]
        if timeline.has_workdays_only and not self.weekdays and self.days and {1, -1}.issuperset(self.days):
            ways = np.where(days.is_month_start, 1, -1)  # into the month
            is_off = days.day_of_week >= 5
            days += pd.to_timedelta(
                is_off * ways * np.where(ways > 0, 7 - days.day_of_week, days.day_of_week - 4), "D"
            )
        return _with_points(_on_dates(days, timeline))

    def _matches(self, dates: pd.DatetimeIndex) -> np.ndarray:
        mask = np.ones(len(dates), bool)
        if self.years:
            mask &= np.isin(dates.isocalendar().year if self.weeks else dates.year, self.years)
        if self.months:
            mask &= dates.month.isin(self.months)
        if self.days:
            mask &= dates.day.isin(self.days) | (dates.day - dates.days_in_month - 1).isin(self.days)
        if self.weekdays:
            mask &= dates.day_of_week.isin([WEEKDAYS.index(day) for day in self.weekdays])
        if self.nth:
            mask &= ((dates.day + 6) // 7).isin(self.nth) | (-((dates.days_in_month - dates.day) // 7) - 1).isin(
                self.nth
            )
        if self.weeks:
            mask &= np.isin(dates.isocalendar().week, self.weeks)
        return mask


class Hours(Place):
    """A stretch of every day, such as from "22:00" to "06:00". Both ends are included unless `end_included` is off."""

    start: str = Field(pattern=_CLOCK_TIME)
    end: str = Field(pattern=_CLOCK_TIME)
    end_included: bool = True

    def locate(self, block: Block) -> Located:
        clock = block.timeline.clock.to_numpy()
        if block.timeline.step >= DAY:
            raise Refusal("the series has no times of day")
        start, end = (
            pd.Timedelta(text + ":00" * (text.count(":") == 1)).to_numpy() for text in (self.start, self.end)
        )
        time = clock - clock.astype("datetime64[D]")
        late, early = time >= start, (time <= end if self.end_included else time < end)
        return _with_points(late & early if start <= end else late | early)


def _country(code: str) -> str:
    if code not in holidays.list_supported_countries():
        raise Refusal(f'expected a country code such as "US" or "GB", not {code!r}')
    return code


class Holiday(Place):
    """A holiday by its English name, or with no name all public holidays of the `country`."""

    name: str | None = None
    country: Annotated[str, AfterValidator(_country)] = "US"

    def locate(self, block: Block) -> Located:
        clock = block.timeline.clock
        dates = _holiday_dates(self.name, self.country, max(clock[0].year - 1, 1), clock[-1].year)
        return _with_points(_on_dates(pd.DatetimeIndex(dates), block.timeline))


@lru_cache(64)
def _holiday_dates(name: str | None, country: str, first: int, last: int) -> list[date]:
    def plain(text: str) -> str:
        return re.sub(r"[^a-z]|\b(day|sunday)$", "", text.lower().replace("labour", "labor"))

    years = range(first, last + 1)
    if name and (rule := {plain(known): rule for known, rule in NAMED_DAYS.items()}.get(plain(name))):
        return [rule(year) for year in years]
    listed = holidays.country_holidays(country, years=years, language="en_US", observed=name is None)
    dates = sorted(day for day, names in listed.items() if not name or plain(name) in plain(names))
    if not dates:
        known = ", ".join(dict.fromkeys([*listed.values(), *map(str.title, NAMED_DAYS)]))
        raise Refusal(f"{country} has no holiday {name!r} in those years; there are {known}")
    return dates
