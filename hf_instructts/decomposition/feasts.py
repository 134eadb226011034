"""What single days add to a daily series year after year: fixed dates, and holidays that move."""

from collections import defaultdict
from functools import lru_cache

import holidays
import numpy as np
import pandas as pd
from scipy.special import betainc

from .folds import FEWEST_LINES
from .rows import bridged, running_median

# Between them, these have the Christian, Chinese, Islamic and Hindu feasts and the Monday holidays. The series itself
# shows which of them it keeps.
_COUNTRIES = (("US", None), ("DE", None), ("GB", "ENG"), ("SG", None))
_DAYS_AROUND = 3  # on either side of a moving holiday, which are tried too
_ORDINARY_DAYS = 15  # the running median of so many is what a day would have been
_FALSE_ALARMS = 0.01  # the chance that a series without such days is given one
_EXCEPTIONS = 0.25  # the share of the years in which a day may be ordinary
_SMALLEST = 1e-3  # of the series' range


class Feasts:
    """The candidates among the `dates` of a daily series, which a `find` tests."""

    def __init__(self, dates: pd.DatetimeIndex) -> None:
        days = dates.to_numpy().astype("datetime64[D]")
        by_date = pd.Series(np.arange(len(dates))).groupby(100 * dates.month + dates.day).indices
        found = [(f"{dates[at[0]].day} {dates[at[0]].month_name()}", at) for at in by_date.values()]
        for offset in sorted(range(-_DAYS_AROUND, _DAYS_AROUND + 1), key=abs):
            for name, moving in _moving_holidays(dates[0].year, dates[-1].year).items():
                at = days.searchsorted(moving + offset).clip(max=len(days) - 1)
                found.append((name, at[days[at] == moving + offset]))
        self._names = [name for name, _ in found]
        self._positions = np.full((len(found), max(len(at) for _, at in found)), -1)  # (candidates, years)
        for row, (_, at) in zip(self._positions, found, strict=True):
            row[: len(at)] = at

    def find(self, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """What special days add to `(time,)` values without a weekly cycle, and their names, largest first.

        A day is special if it ranks too high, or too low, in too many years for chance.
        """
        ordinary = running_median(bridged(values[None]), _ORDINARY_DAYS)[0]
        unit = ordinary if ordinary.min() > 0 else np.ones(len(values))  # where it can, a day's effect is a share
        excess = np.append((values - ordinary) / unit, np.nan)  # position -1 is a year without the day
        chance = np.minimum(self._chance(excess), self._chance(-excess))
        special = np.flatnonzero(chance < _FALSE_ALARMS / (2 * len(chance)))
        signal, sizes = np.zeros(len(values)), defaultdict[str, float](float)
        for index in special[np.argsort(chance[special], kind="stable")]:
            at = self._positions[index][self._positions[index] >= 0]
            effect = np.nanmedian(excess[at]) * unit[at]
            if 2 * np.count_nonzero(signal[at]) < len(at) and np.abs(effect).mean() > _SMALLEST * np.ptp(ordinary):
                signal[at] = np.where(signal[at], signal[at], effect)
                sizes[self._names[index]] += np.abs(effect).mean()
        return signal, sorted(sizes, key=lambda name: -sizes[name])

    def _chance(self, excess: np.ndarray) -> np.ndarray:
        """The chance that all of each candidate's days but the exceptions rank as high as they do."""
        tails = pd.Series(excess).rank(method="max", ascending=False, pct=True).to_numpy()
        tails = np.sort(tails[self._positions])
        years = (~np.isnan(tails)).sum(1)
        needed = np.maximum(years - (_EXCEPTIONS * (years - 1)).astype(int), 1)
        chance = betainc(needed, years - needed + 1, tails[np.arange(len(tails)), needed - 1])
        return np.where(years >= FEWEST_LINES, chance, 1)


@lru_cache(16)
def _moving_holidays(first: int, last: int) -> dict[str, np.ndarray]:
    """The first day of each holiday whose date changes from year to year."""
    found: dict[str, np.ndarray] = {}
    for country, part in _COUNTRIES:
        calendar = holidays.country_holidays(country, part, range(first, last + 1), observed=False, language="en_US")
        days = defaultdict(list)
        for day in sorted(calendar):
            for name in calendar.get_list(day):
                days[name.removesuffix(" (estimated)")].append(day)
        for name, some in days.items():
            if len({(day.month, day.day) for day in some}) > 1:
                dates = np.array(some, "datetime64[D]")
                found.setdefault(name, dates[~np.isin(dates - 1, dates)])
    return found
