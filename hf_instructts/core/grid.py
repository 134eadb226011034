"""The regular grid behind a series' times, on which a skipped time is a gap."""

import numpy as np
import pandas as pd

DAY = 86_400.0
MONTH = 365.25 * DAY / 12
_MONTH_SLACK = 2.6 * DAY  # February is that much shorter than the mean month
_STEP_SLACK = 0.15  # of a step, so that months and days of changing length count as whole steps
_REGULAR_SHARE = 0.9  # of the steps are whole in regular times
_SPARSEST = 10  # slots for each point; a grid with more would be nearly all gaps
_LONGEST_GAP = 1000


def steps_between(times: pd.Index) -> np.ndarray:
    """From each sorted time to the next: in seconds, or in a counter's own unit."""
    if not isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
        return np.diff(times.to_numpy(float))
    # Unsigned, since nanoseconds overflow a signed difference after 292 years.
    return np.diff(times.asi8).view(np.uint64) / (np.timedelta64(1, "s") / np.timedelta64(1, times.unit))


def usual_step(steps: np.ndarray, is_dated: bool = True) -> float:
    """The median of `steps_between` distinct times, or 0. Months and years have their mean length."""
    if not len(steps := steps[steps > 0]):
        return 0.0
    step = float(np.quantile(steps, 0.5, method="lower"))
    months = round(step / MONTH) if is_dated else 0
    return months * MONTH if months and abs(step - months * MONTH) < _MONTH_SLACK else step


def is_regular(times: pd.Index) -> bool:
    """Whether sorted times lie on a grid, whatever they skip."""
    return _are_whole(_multiples(times, skip_weekends=False))


def grid_places(
    times: np.ndarray | pd.Index | pd.Series,
    longest_gap: float = np.inf,
    *,
    skip_weekends: bool = True,
    snap: bool = False,
    sparsest: float = _SPARSEST,
) -> np.ndarray:
    """Each time's position on a grid of the usual step. Where there is no grid, the times just follow one another.

    Args:
        times: Timestamps or numbers, in order.
        longest_gap: A gap of more slots is shortened to this.
        skip_weekends: Whether Monday follows Friday in a daily series that has no weekends.
        snap: Whether irregular times have a grid too, with each step rounded to whole slots.
        sparsest: There is no grid if it would have this many slots for each time.
    """
    multiples = _multiples(pd.Index(times), skip_weekends)
    slots = np.rint(multiples).clip(1, longest_gap + 1)
    if not len(slots) < slots.sum() < sparsest * len(times) or not (snap or _are_whole(multiples)):
        return np.arange(len(times))
    return np.r_[0, slots.cumsum()].astype(int)


def spread(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`(channels, time)` values at their rising `places`, with NaN between."""
    if not len(places) or places[-1] < len(places):
        return values
    spaced = np.full((len(values), places[-1] + 1), np.nan)
    spaced[:, places] = values
    return spaced


def on_grid(times: np.ndarray | pd.Index, values: np.ndarray) -> np.ndarray:
    """`(channels, time)` values at sorted `times` as a network sees them, with NaN at the times that are skipped."""
    return spread(values, grid_places(times, _LONGEST_GAP))


def _multiples(times: pd.Index, skip_weekends: bool) -> np.ndarray:
    """How many usual steps lie between each time and the next."""
    steps, is_dated = steps_between(times), isinstance(times, pd.DatetimeIndex)
    if (steps == steps[:1]).all():
        return np.ones(len(steps))
    step = usual_step(steps, is_dated)
    if skip_weekends and is_dated and step == DAY:
        days = times.tz_localize(None).to_numpy().astype("datetime64[D]")
        if np.is_busday(days).all():
            return np.busday_count(days[:-1], days[1:]).astype(float)
    return steps / step


def _are_whole(multiples: np.ndarray) -> bool:
    is_whole = np.abs(multiples - np.rint(multiples).clip(1)) < _STEP_SLACK
    return bool(is_whole.sum() >= _REGULAR_SHARE * len(multiples))
