"""Laying a series out as a table, with a line for each repeat of a known period."""

import numpy as np
import pandas as pd

from ..core.timeline import DAY, SECONDS, YEAR, Timeline

FEWEST_LINES = 3  # with fewer repeats, nothing shows how much one differs from the next
_SPARSEST = 10  # cells for each point
_DAYS_IN_YEAR = 365
_LEAP_DAY = 59  # days after 1 January


class Fold:
    """Where each point of a series lies among the cells of a `(lines, width)` table.

    Args:
        places: Each point's place in cells, of shape `(time,)`. A point between two cells belongs to both.
        width: The cells in a line.
        period: The length of a line in steps of the series.
        inner: The number of repeats, in a line, of a shorter cycle that is estimated on its own; 0 for none.
    """

    def __init__(self, places: np.ndarray, width: int, period: float, inner: int = 0) -> None:
        places = np.round(places - np.floor(places.min()), 6)
        self.width, self.period, self.inner = width, period, inner
        self.has_a_cell_a_day = period == YEAR / DAY and width == _DAYS_IN_YEAR  # and a point a day, in a year
        self.cells = int(np.ceil(places.max())) + 1
        self.lines = -(-self.cells // width)
        self._is_plain = np.array_equal(places, np.arange(len(places)))
        self._is_between = bool((places % 1).any())
        self._below = places.astype(np.intp)
        self._above, self._share = np.minimum(self._below + 1, self.cells - 1), places - self._below

    def gather(self, values: np.ndarray) -> np.ndarray:
        """The mean of `(rows, time)` values in each cell, or NaN: `(rows, cells)`."""
        if self._is_plain:
            return values
        is_seen = ~np.isnan(values)
        weights = self._sums(is_seen)
        return self._sums(np.where(is_seen, values, 0)) / np.where(weights > 0, weights, np.nan)

    def scatter(self, cells: np.ndarray) -> np.ndarray:
        """`(rows, cells)` values at the points of the series."""
        if self._is_plain:
            return cells
        if not self._is_between:
            return cells.take(self._below, 1)
        return cells.take(self._below, 1) * (1 - self._share) + cells.take(self._above, 1) * self._share

    def table(self, cells: np.ndarray) -> np.ndarray:
        """`(rows, cells)` values as `(rows, lines, width)`, with 0 in the rest of the last line."""
        table = np.zeros((len(cells), self.lines * self.width))
        table[:, : self.cells] = cells
        return table.reshape(len(cells), self.lines, self.width)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        starts, size = self.cells * np.arange(len(values))[:, None], self.cells * len(values)
        sums = np.bincount((starts + self._below).ravel(), (values * (1 - self._share)).ravel(), size)
        if self._is_between:
            sums += np.bincount((starts + self._above).ravel(), (values * self._share).ravel(), size)
        return sums.reshape(len(values), -1)


def calendar_periods(timeline: Timeline) -> list[float]:
    """A day, a week and a year in steps, where the series is dated."""
    if timeline.times is None or timeline.times[0] == timeline.times[-1]:
        return []
    return [SECONDS[unit] / timeline.step for unit in ("day", "week", "year")]


def calendar_folds(timeline: Timeline) -> list[Fold]:
    """The folds by week, day and year that a series holds enough repeats of, in the order to estimate them."""
    if not (periods := calendar_periods(timeline)):
        return []
    (day, week, year), clock = periods, timeline.clock
    days = (clock.to_numpy() - clock.to_numpy()[0].astype("datetime64[D]")) / np.timedelta64(1, "D")
    days -= days[0]  # by the local clock, which daylight saving moves
    folds = []
    for period, length, inner in ((week, 7, 7 * (day >= 2)), (day, 1, 0), (year, YEAR / DAY, 0)):
        width = 7 * round(day) if inner else round(period)
        if period < 2 or (days[-1] / length + 1.5 / period) < FEWEST_LINES:
            continue
        places = days * (width / length)
        if period == year and week > 2:
            width, places = _DAYS_IN_YEAR, _days_of_common_years(clock)
        elif period == year and period == width:  # months and quarters, whose lengths differ
            places = np.rint(places)
        if places[-1] - places[0] < _SPARSEST * len(places):
            folds.append(Fold(places, width, period, inner))
    return [fold for fold in folds if fold.cells >= FEWEST_LINES * fold.width]


def plain_fold(length: int, period: float) -> Fold | None:
    """The fold of an undated series by a period, if it holds enough repeats."""
    width = round(period)
    return (
        Fold(np.arange(length) * (width / period), width, period) if 2 <= width <= length / FEWEST_LINES - 1 else None
    )


def _days_of_common_years(clock: pd.DatetimeIndex) -> np.ndarray:
    """Dates counted so that each has the same cell in every year. 29 February lies between its neighbours."""
    day = clock.day_of_year.to_numpy() - 1
    return _DAYS_IN_YEAR * clock.year.to_numpy() + day - clock.is_leap_year * np.clip((day - _LEAP_DAY + 1) / 2, 0, 1)
