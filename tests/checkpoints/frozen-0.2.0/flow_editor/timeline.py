"""The time axis of a series: positions, dates and units of time."""

from functools import cached_property

import numpy as np
import pandas as pd

DAY = 86_400.0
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
SPARSEST_GRID = 10  # a regular grid may have this many slots for each dated point
_REGULAR_SHARE = 0.9
_LONGEST_GAP = 1000


def grid_places(times: np.ndarray | pd.Index | pd.Series, longest_gap: int) -> np.ndarray:
    """Each sorted time's position in what a network sees: on a grid of the usual step, with long gaps shortened.

    Irregular times just follow one another, and Monday follows Friday in a daily series that has no weekends.
    """
    index = pd.Index(times)
    values = (index.tz_convert(None) if getattr(index, "tz", None) else index).to_numpy()
    steps = np.diff(values)
    if (steps == steps[:1]).all() or not (usual := np.median(steps)):
        return np.arange(len(values))
    multiples = steps / usual
    if values.dtype.kind == "M" and usual == np.timedelta64(1, "D"):
        days = index.tz_localize(None).to_numpy().astype("datetime64[D]")
        multiples = np.busday_count(days[:-1], days[1:]) if np.is_busday(days).all() else multiples
    whole = np.maximum(1, multiples.round())
    # The slack lets months and days of changing length count as one step.
    if (np.abs(multiples - whole) < 0.15).mean() < _REGULAR_SHARE:
        return np.arange(len(values))
    return np.r_[0, np.minimum(whole, longest_gap + 1).cumsum()].astype(int)


def spread(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`(channels, time)` values at their rising `places`, with NaN between."""
    if not len(places) or places[-1] < len(places):
        return values
    spaced = np.full((len(values), places[-1] + 1), np.nan)
    spaced[:, places] = values
    return spaced


def on_grid(times: np.ndarray | pd.Index, values: np.ndarray) -> np.ndarray:
    """`(channels, time)` values at sorted `times`, with NaN at the times that a regular grid skips."""
    places = grid_places(times, _LONGEST_GAP)
    return spread(values, places) if len(places) and places[-1] < SPARSEST_GRID * len(places) else values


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
            raise ValueError("the series has no dates; give it a DatetimeIndex, or count in steps")
        return self.times.tz_localize(None)

    @cached_property
    def step(self) -> float:
        """The usual number of seconds from one point to the next. Months and years have their mean length."""
        gaps = np.diff(self._seconds)
        if not (gaps > 0).any():
            raise ValueError("the series has only one timestamp")
        step = float(np.quantile(gaps[gaps > 0], 0.5, method="lower"))
        months = round(step / SECONDS["month"])
        return months * SECONDS["month"] if months and abs(step - months * SECONDS["month"]) < 2.6 * DAY else step

    @cached_property
    def slots(self) -> np.ndarray | None:
        """Each point's place on a regular grid, where skipped timestamps leave holes; `None` where there are none."""
        if self.times is None or self.times[0] == self.times[-1]:
            return None
        slots = (
            np.cumsum(np.rint(np.diff(self._seconds, prepend=self._seconds[0]) / self.step).clip(1)).astype(int) - 1
        )
        return slots if self.length <= slots[-1] < SPARSEST_GRID * self.length else None

    @cached_property
    def _seconds(self) -> np.ndarray:
        times = self.clock if self.times is None else self.times
        # Unsigned, since nanoseconds overflow a signed difference after 292 years.
        return (times.asi8 - times.asi8[0]).view(np.uint64) / (np.timedelta64(1, "s") / np.timedelta64(1, times.unit))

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
