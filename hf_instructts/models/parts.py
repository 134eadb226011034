"""Splitting one channel into the parts that an instruction can name."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .parts_cycles import Cycle, CycleFinder
from .parts_events import Event, find_shifts, find_spikes, list_spikes, staircase
from .parts_trend import Polynomials, fill_gaps, find_noise, roughness, sample, spread

FLOOR = 2e-3  # of the series' scale: anything smaller is rounding, not a part


class Parts:
    """One channel as level + trend + cycles + shifts + spikes + wander + noise.

    Each part is a `(time,)` signal in the channel's units, and exactly zero where there is no evidence for it. All
    tests are relative to the series' own scale, so a change of units changes nothing.

    Args:
        values: The channel, NaN where missing, with at least one value.
        expected: Periods, in steps, that the calendar or the user suggests.
        slots: Each point's place on a regular grid, if timestamps were skipped.
    """

    def __init__(self, values: np.ndarray, expected: Sequence[float] = (), slots: np.ndarray | None = None) -> None:
        self.length = len(values)
        self._observed = np.flatnonzero(~np.isnan(values))
        seen = self._observed if slots is None else slots[self._observed]
        self._seen, observed = seen - seen[0], values[self._observed]
        observed = observed - np.quantile(observed[sample(len(observed))], 0.5, method="lower")
        largest = float(np.abs(observed).max())
        # The bound keeps squares of a wild value finite in the single-precision spectrum.
        self.scale = max(spread(observed, 0.9) or largest, 1e-9 * largest) or 1.0
        self._values = observed / self.scale
        self._polynomials = Polynomials(self._seen)
        self._separate(list(expected))

    def _separate(self, expected: list[float]) -> None:
        """Cycles hide events and events hide cycles, so each is looked for again once the other is out."""
        values, polynomials = self._values, self._polynomials
        finder = CycleFinder(self._seen, polynomials, expected, FLOOR)
        rough = values - polynomials.fit(values.clip(-4, 4), 3)
        limit = 4 * spread(rough, 0.95) or np.inf
        self._shifts = np.zeros(0, int), np.zeros(0)
        cycles = self._find_cycles(finder, values - rough + rough.clip(-limit, limit))
        events = self._find_events(values - _total(cycles), strict=False)
        if events.any() or np.abs(rough).max() > limit:
            for _ in range(2):  # once more if some of the shifts that were assumed do not hold up
                cycles, assumed = self._find_cycles(finder, values - events), len(self._shifts[0])
                events = self._find_events(values - _total(cycles), strict=True)
                if len(self._shifts[0]) == assumed:
                    break
        rest = values - events - _total(cycles)
        self.degree = polynomials.degree(rest, FLOOR)
        if any(self._seen[-1] < 20 * cycle.period for cycle in cycles):
            # Cycles were fitted beside a cubic, which with few repeats trades shape with them. Try a lower degree.
            degree = 1 if any(self._seen[-1] < 4 * cycle.period for cycle in cycles) else max(self.degree, 1)
            for _ in range(2):
                finder.refit(rest - polynomials.fit(rest, degree), cycles, degree)
                rest = values - events - _total(cycles)
                if degree >= (degree := polynomials.degree(rest, FLOOR)):
                    break
            self._modulate(finder, cycles, values - events)
            rest = values - events - _total(cycles)
            self.degree = polynomials.degree(rest, FLOOR)
        self._cycles, self._trend = cycles, polynomials.fit(rest, self.degree)
        self._rest = rest - self._trend

    def _find_cycles(self, finder: CycleFinder, values: np.ndarray) -> list[Cycle]:
        cycles = finder.find(values)
        self._modulate(finder, cycles, values)
        return cycles

    def _modulate(self, finder: CycleFinder, cycles: list[Cycle], values: np.ndarray) -> None:
        for cycle in cycles:
            rest = values - _total(cycles)
            trend = self._polynomials.fit(rest, 3)
            before = cycle.signal
            finder.modulate(rest - trend, cycle, trend + staircase(*self._shifts, len(rest)))
            finder.sharpen(rest - trend + before - cycle.signal, cycle)

    def _find_events(self, values: np.ndarray, strict: bool) -> np.ndarray:
        polynomials, count = self._polynomials, len(values)
        bounded = values.clip(-4, 4)
        spikes = find_spikes(values - polynomials.fit(bounded, 2), 10 * FLOOR)
        self._shifts = find_shifts(values - spikes, self._seen, polynomials, 5 * FLOOR, strict)
        level = staircase(*self._shifts, count)
        if len(self._shifts[0]) or spikes.any():
            spikes = find_spikes(values - level - polynomials.fit(values - level - spikes, 2), 10 * FLOOR)
        self._spikes = spikes
        return spikes + level

    def _signal(self, values: np.ndarray) -> np.ndarray:
        return fill_gaps(values * self.scale, self._observed, self.length)

    @cached_property
    def trend(self) -> np.ndarray:
        """The trend, around its mean."""
        return self._signal(self._trend - self._trend.mean()) if self.degree else np.zeros(self.length)

    @cached_property
    def cycles(self) -> list[tuple[float, np.ndarray]]:
        """The period and signal of each cycle, strongest first."""
        return [(cycle.period, self._signal(cycle.signal)) for cycle in self._cycles]

    @cached_property
    def shifts(self) -> list[Event]:
        """The level shifts, in time order."""
        starts, jumps = self._observed[self._shifts[0]].tolist(), (self._shifts[1] * self.scale).tolist()
        return [Event(start, self.length, start, jump) for start, jump in zip(starts, jumps, strict=True)]

    @cached_property
    def spike_signal(self) -> np.ndarray:
        """The spikes and dips, and zero between them."""
        signal = np.zeros(self.length)
        signal[self._observed] = self._spikes * self.scale
        return signal

    @cached_property
    def spikes(self) -> list[Event]:
        """The spikes and dips, in time order."""
        return list_spikes(self.spike_signal)

    @cached_property
    def remainder(self) -> np.ndarray:
        """What is left without trend, cycles and events: wander and noise."""
        return self._signal(self._rest)

    @cached_property
    def is_noisy(self) -> bool:
        """Whether there is any noise."""
        return min(roughness(self._rest), roughness(self._values)) > FLOOR / 4

    @cached_property
    def noise(self) -> np.ndarray:
        """The quick part of the remainder."""
        return self._signal(find_noise(self._rest)) if self.is_noisy else np.zeros(self.length)


def _total(cycles: list[Cycle]) -> np.ndarray | float:
    return sum((cycle.signal for cycle in cycles), 0.0)
