"""The time axis of a series: positions, dates and units of time."""

from bisect import bisect_left, bisect_right
from functools import cached_property

import numpy as np
import pandas as pd

from .elapsed import UNITS, Times, lie_evenly
from .errors import Refusal
from .grid import DAY, grid_places, steps_between, usual_step

YEAR = 365.25 * DAY
SECONDS = {
    "millisecond": 0.001,
    "second": 1.0,
    "minute": 60.0,
    "hour": 3_600.0,
    "day": DAY,
    "week": 7 * DAY,
    "fortnight": 14 * DAY,
    "month": YEAR / 12,
    "quarter": YEAR / 4,
    "year": YEAR,
    "decade": 10 * YEAR,
}
_PERIOD_CODES = {"minute": "min", "hour": "h", "day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_SAME_TIME = 1e-3  # of a step
_LONGEST_SHARED = 50_000  # comparing longer times would cost more than sharing them saves


class Timeline:
    """Converts between a series' positions and its dates.

    Args:
        length: The number of positions.
        axis: The timestamp or the elapsed time of each position, in order; `None` for a series with neither.
        first_rows: Of shape `(length + 1,)`: how many of a table's rows come before each point, and in all. `None` if
            each point is one row.

    Attributes:
        times: The axis, if it holds dates.
        is_elapsed: Whether it holds elapsed times. Then lengths of time have a meaning, and the calendar has none.
    """

    def __init__(self, length: int, axis: Times | None = None, first_rows: np.ndarray | None = None) -> None:
        self.first_rows, self.rows = first_rows, length if first_rows is None else int(first_rows[-1])
        self.length, self.axis, self.is_elapsed = length, axis, isinstance(axis, pd.TimedeltaIndex)
        self.times = None if self.is_elapsed else axis
        self._names: dict[int, str] = {}

    @cached_property
    def clock(self) -> pd.DatetimeIndex:
        """The timestamps as the local clock shows them."""
        if self.is_elapsed:
            raise Refusal(f"the series has no dates, but elapsed times {self.describe(0, self.length)}")
        if self.times is None:
            raise Refusal("the series has no dates; give it a DatetimeIndex, or count in steps")
        return self.times.tz_localize(None) if self.times.tz else self.times

    @property
    def ticks(self) -> Times:
        """What lengths of time are added to: the local clock, or the elapsed times."""
        return self.axis if self.is_elapsed else self.clock

    @cached_property
    def step(self) -> float:
        """The usual number of seconds from one point to the next. Months and years have their mean length."""
        times = self.clock if self.axis is None else self.axis
        if self.is_elapsed and self.is_even:  # whose single steps may be rounded
            step = float(steps_between(times[[0, -1]])[0]) / max(self.length - 1, 1)
        else:
            step = usual_step(steps_between(times[:2] if self.is_even else times), not self.is_elapsed)
        if not step:
            raise Refusal("the series has only one timestamp")
        return step

    @cached_property
    def slots(self) -> np.ndarray | None:
        """Each point's place on a regular grid, where skipped timestamps leave holes; `None` where there are none."""
        if self.axis is None or self.is_even:
            return None
        slots = grid_places(self.axis, skip_weekends=False, snap=True)
        return slots if slots[-1] >= self.length else None

    @cached_property
    def is_even(self) -> bool:
        """Whether every point follows the one before it by the same time, as in an undated series."""
        if self.axis is None or isinstance(self.axis.freq, pd.offsets.Tick):
            return True
        if self.is_elapsed:
            return lie_evenly(self.axis.asi8)
        steps = np.diff(self.axis.asi8)
        return bool((steps == steps[:1]).all())

    @cached_property
    def has_workdays_only(self) -> bool:
        """Whether the series is daily, runs for over a week, and has no Saturday or Sunday."""
        is_daily = not self.is_even and not self.is_elapsed and self.step == DAY
        return is_daily and self.length > 5 and bool((self.clock.day_of_week < 5).all())

    @cached_property
    def grid(self) -> np.ndarray:
        """The time of each position in steps, which counts skipped timestamps too."""
        return np.arange(self.length) if self.slots is None else self.slots

    @cached_property
    def elapsed(self) -> np.ndarray:
        """The seconds from the first point to each."""
        return np.r_[0, steps_between(self.clock if self.axis is None else self.axis).cumsum()]

    def periods(self, unit: str) -> pd.PeriodIndex:
        """The calendar period, such as the "month", of each point. Weeks start on Monday."""
        return self.clock.to_period(_PERIOD_CODES[unit])

    def holding(self, dates: Times) -> np.ndarray:
        """The position whose period holds each date, or -1 for one in a gap or outside the series.

        A weekly, monthly, quarterly or yearly point stands for its calendar period, wherever in that it is dated.
        """
        clock, step = self.ticks, self.step if self.ticks[0] != self.ticks[-1] else 0
        units = () if self.is_elapsed else ("week", "month", "quarter", "year")
        if unit := next((unit for unit in units if step == SECONDS[unit]), None):
            own, wanted = self.periods(unit).asi8, dates.to_period(_PERIOD_CODES[unit]).asi8
            found = own.searchsorted(wanted).clip(None, self.length - 1)
            return np.where(own[found] == wanted, found, -1)
        found = clock.searchsorted(dates, "right") - 1
        since = dates.as_unit("us") - clock[found].as_unit("us")  # in nanoseconds, three centuries overflow
        return np.where(since.total_seconds() < step, found, -1)

    def steps(self, count: float, unit: str | None) -> float:
        """The number of steps in `count` units of time; `None` is the step itself."""
        return count if unit is None else count * SECONDS[unit] / self.step

    def locate(self, moment: pd.Timestamp | pd.Period) -> tuple[int, int]:
        """The positions `(start, stop)` that fall on a timestamp or within a period."""
        first, last = (moment.start_time, moment.end_time) if isinstance(moment, pd.Period) else (moment, moment)
        times = self.times if first.tz and self.times is not None and self.times.tz else self.clock
        if times.tz is None:
            first, last = first.tz_localize(None), last.tz_localize(None)
        if self.times is not None and self.times.tz and times.tz is None:  # a local clock runs back once a year
            return int((times < first).sum()), int((times <= last).sum())
        return bisect_left(times, first), bisect_right(times, last)

    def point_of(self, row: int) -> int:
        """The point that holds a row. The row after the last gives the series' length."""
        return row if self.first_rows is None else int(self.first_rows.searchsorted(row, "right")) - 1

    def locate_elapsed(self, seconds: float, nearest: bool = False) -> tuple[int, int]:
        """The positions `(start, stop)` with this elapsed time, or the `nearest` one if that is within a step."""
        step = self.step if self.length > 1 else 0
        slack = _SAME_TIME * step
        if nearest and (distances := np.abs(self._seconds - seconds)).min() < step - slack:
            return int(distances.argmin()), int(distances.argmin()) + 1
        start, stop = self._seconds.searchsorted(seconds - slack), self._seconds.searchsorted(seconds + slack, "right")
        return int(start), int(stop)

    @cached_property
    def _seconds(self) -> np.ndarray:
        return (self.ticks / pd.Timedelta(1, "s")).to_numpy()

    def name(self, position: int) -> str:
        """A position in words: its date, its elapsed time or its step."""
        if self.is_elapsed:
            size, symbol = UNITS.get(self.ticks.name, UNITS["seconds"])
            decimals = max(2 - int(np.floor(np.log10(self.step / size))), 0) if self.length > 1 else None
            return f"{np.format_float_positional(self._seconds[position] / size, decimals, trim='-')} {symbol}"
        if self.times is None:
            return f"step {position if self.first_rows is None else self.first_rows[position]}"
        if position not in self._names:  # a batch asks for the same few again and again
            self._names[position] = str(self.clock[position]).removesuffix(" 00:00:00")
        return self._names[position]

    def describe(self, start: int, stop: int) -> str:
        """A stretch of positions in words, both ends included."""
        return f"at {self.name(start)}" if stop == start + 1 else f"from {self.name(start)} to {self.name(stop - 1)}"

    def describe_period(self, steps: float) -> str:
        """A period in words: in steps and, on dated input, in the largest unit of time that fits."""
        text = f"{steps:.4g} steps" if steps < 9_999 else f"{steps:,.0f} steps"
        if self.axis is None or self.axis.asi8[0] == self.axis.asi8[-1]:
            return text
        seconds = steps * self.step
        units = ("year", "week", "day", "hour", "minute", "second")
        if exact := [unit for unit in units if abs(seconds / SECONDS[unit] - 1) < 0.01]:
            return f"1 {exact[0]}"
        unit = next((unit for unit in units if unit != "week" and seconds > 1.5 * SECONDS[unit]), "second")
        return f"{seconds / SECONDS[unit]:.3g} {unit}s"


class Timelines:
    """Gives series with the same times one `Timeline`, so that what follows from those times is worked out once."""

    def __init__(self) -> None:
        self._by_identity: dict[tuple[int, int], tuple[Timeline, Times | None]] = {}
        self._by_value: dict[tuple, Timeline] = {}

    def get(self, length: int, times: Times | None, first_rows: np.ndarray | None = None) -> Timeline:
        """The timeline of a series."""
        if first_rows is not None:
            shared = self.get(length, times)
            return self._by_value.setdefault((shared, first_rows.tobytes()), Timeline(length, times, first_rows))
        if (length, id(times)) not in self._by_identity:
            timeline = Timeline(length, times)
            if times is not None and length <= _LONGEST_SHARED:
                key = str(times.dtype), timeline.is_elapsed and times.name, times.asi8.tobytes()
                timeline = self._by_value.setdefault(key, timeline)
            self._by_identity[length, id(times)] = timeline, times  # holding the times keeps their id theirs
        return self._by_identity[length, id(times)][0]
