"""One channel of one series, with its parts as the steps so far have left them."""

from functools import cached_property

import numpy as np

from ..core.errors import Refusal
from ..core.timeline import Timeline
from ..core.words import number
from ..decomposition.parts import Parts
from ..decomposition.shifts import cancel_out, edges_among, steps_of
from ..decomposition.spikes import Event
from ..decomposition.splitting import split
from ..decomposition.trend import fill_gaps, polynomials_over
from .amounts import Amount

_EVEN_PEAKS = 0.05  # of the range: sampling alone makes the peaks of a pure wave differ


class Channel:
    """The state that consecutive edits of a series' parts share. The parts are estimated once, when first needed.

    Args:
        values: Of shape `(time,)`, NaN where missing. The parts are estimated from these.
        timeline: The time axis.
        periods: The periods that the plan names, in steps.
    """

    def __init__(self, values: np.ndarray, timeline: Timeline, periods: tuple[float, ...] = ()) -> None:
        self.values, self.timeline, self.length, self.periods = values, timeline, len(values), periods

    @cached_property
    def parts(self) -> Parts:
        return split([self.values], self.periods, [self.timeline])[0]

    @cached_property
    def trend(self) -> np.ndarray:
        return self.parts.trend

    @cached_property
    def cycles(self) -> list[tuple[float, np.ndarray]]:
        return self.parts.cycles

    @cached_property
    def dip_swells(self) -> dict[float, np.ndarray]:
        return self.parts.dip_swells

    @cached_property
    def reseasoned(self) -> np.ndarray:
        """The values as they would stand if only cycles had been resized."""
        return self.values.copy()

    @cached_property
    def shifts(self) -> list[Event]:
        return self.parts.shifts

    @cached_property
    def spikes(self) -> np.ndarray:
        return self.parts.spike_signal

    @cached_property
    def slumps(self) -> list[Event]:
        return list(self.parts.slumps)

    def count_as_wander(self, event: Event) -> None:
        """Move the spikes within a slump or surge, and the shifts at its edges, to the wander."""
        edges, here = edges_among(self.shifts, event), slice(event.start, event.stop)
        if cancel_out(edges):
            self.shifts = [shift for shift in self.shifts if shift not in edges]
            self.wander += steps_of(edges, self.length)
        self.wander[here] += self.spikes[here]
        self.spikes[here] = 0
        self.slumps = [other for other in self.slumps if other != event]

    @cached_property
    def noise(self) -> np.ndarray:
        return self.parts.noise

    @cached_property
    def wander(self) -> np.ndarray:
        return self.parts.remainder - self.parts.noise

    @cached_property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def unit(self) -> float:
        """The yardstick of what is added: the standard deviation. A constant has a tenth of its value, and zero 1."""
        values = self.values[self.observed]
        values = values - values[0]
        if reach := float(np.abs(values).max()):
            return float(np.std(values / reach)) * reach
        return abs(float(self.values[self.observed][0])) / 10 or 1.0

    def relative_level(self) -> np.ndarray:
        """The smooth level over its mean, for what grows with the level. A level that is not positive throughout is
        first moved up until its lowest point is a third of its highest."""
        seen = np.flatnonzero(self.observed)
        level = fill_gaps(polynomials_over(seen).fit(self.values[seen], 3), seen, self.length)
        if level.min() <= 0:
            level = level - level.min() + (np.ptp(level) / 2 or 1)
        return level / level.mean()

    def size(self, amount: Amount, usual: float = 1.0, level: float | None = None) -> float:
        """The signed size of something to add, in the series' units.

        Args:
            amount: The size as the plan gives it.
            usual: The size that "medium" stands for, in standard deviations of the series.
            level: The value that it is added to. Without one, a share is of the values' root mean square.
        """
        if amount.unit in ("", "vague", "sigma"):
            return amount.value * (self.unit * (usual if amount.unit == "vague" else 1) if amount.unit else 1)
        if amount.unit == "dB":
            raise Refusal("decibels apply to noise, or to scaling")
        base = float(np.sqrt(np.nanmean(self.values**2))) if level is None else abs(level)
        if not base:
            raise Refusal("the series is zero there, so give the size in its units")
        return base * (amount.value / 100 if amount.unit == "%" else amount.value - (level is not None))


def distance_to(target: float, level: float, sign: int) -> float:
    """The signed change from `level` to `target`, which must go the way of `sign`, if that is not 0."""
    if sign * (target - level) < 0:
        raise Refusal(f"the series is at {number(level)} there, which is already past {number(target)}")
    return target - level


def ends_at_zero(values: np.ndarray) -> bool:
    """Whether `(time,)` values show themselves to be counts or amounts, for which a negative one would be nonsense.

    Lying above zero does not show it: a ramp, a step or a pure wave would only be cut off there.
    """
    values = values[~np.isnan(values)]
    if not len(values) or values.min() < 0:
        return False
    steps = values[np.r_[True, values[1:] != values[:-1]]]
    peaks = steps[1:-1][(steps[1:-1] > steps[:-2]) & (steps[1:-1] > steps[2:])]
    if len(peaks) < 3 or np.ptp(peaks) <= _EVEN_PEAKS * np.ptp(values):
        return False
    return bool((values % 1 == 0).all() or (values == 0).sum() > 1 or np.median(values) < values.max() / 3)
