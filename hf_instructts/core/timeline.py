"""The time axis of a series: positions, dates and units of time."""

from functools import cached_property

import numpy as np
import pandas as pd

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


class Timeline:
    """Converts between a series' positions and its dates.

    Args:
        length: The number of positions.
        times: The timestamp of each position, in order; `None` for an undated series.
    """

    def __init__(self, length: int, times: pd.DatetimeIndex | None = None) -> None:
        self.length, self.times = length, times

    @cached_property
    def clock(self) -> pd.DatetimeIndex:
        """The timestamps as the local clock shows them."""
        if self.times is None:
            raise Refusal("the series has no dates; give it a DatetimeIndex, or count in steps")
        return self.times.tz_localize(None)

    @cached_property
    def step(self) -> float:
        """The usual number of seconds from one point to the next. Months and years have their mean length."""
        if not (step := usual_step(steps_between(self.clock if self.times is None else self.times))):
            raise Refusal("the series has only one timestamp")
        return step

    @cached_property
    def slots(self) -> np.ndarray | None:
        """Each point's place on a regular grid, where skipped timestamps leave holes; `None` where there are none."""
        if self.times is None:
            return None
        slots = grid_places(self.times, skip_weekends=False, snap=True)
        return slots if slots[-1] >= self.length else None

    def steps(self, count: float, unit: str | None) -> float:
        """The number of steps in `count` units of time; `None` is the step itself."""
        return count if unit is None else count * SECONDS[unit] / self.step

    def locate(self, moment: pd.Timestamp | pd.Period) -> tuple[int, int]:
        """The positions `(start, stop)` that fall on a timestamp or within a period."""
        first, last = (moment.start_time, moment.end_time) if isinstance(moment, pd.Period) else (moment, moment)
        times = self.times if first.tz and self.times is not None and self.times.tz else self.clock
        if times.tz is None:
            first, last = first.tz_localize(None), last.tz_localize(None)
        return int((times < first).sum()), int((times <= last).sum())

    def name(self, position: int) -> str:
        """A position in words: its date or its step."""
        if self.times is None:
            return f"step {position}"
        return str(self.clock[position]).removesuffix(" 00:00:00")

    def describe(self, start: int, stop: int) -> str:
        """A stretch of positions in words, both ends included."""
        return f"at {self.name(start)}" if stop == start + 1 else f"from {self.name(start)} to {self.name(stop - 1)}"

    def describe_period(self, steps: float) -> str:
        """A period in words: in steps and, on dated input, in the largest unit of time that fits."""
        text = f"{steps:.4g} steps" if steps < 9_999 else f"{steps:,.0f} steps"
        if self.times is None or self.times[0] == self.times[-1]:
            return text
        seconds = steps * self.step
        units = ("year", "week", "day", "hour", "minute", "second")
        if exact := [unit for unit in units if abs(seconds / SECONDS[unit] - 1) < 0.01]:
            return f"1 {exact[0]}"
        unit = next((unit for unit in units if unit != "week" and seconds > 1.5 * SECONDS[unit]), "second")
        return f"{seconds / SECONDS[unit]:.3g} {unit}s"
