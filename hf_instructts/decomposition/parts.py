"""Splitting channels into the parts that an instruction can name."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .cycles import CycleFinder, select, store, without
from .rows import ranked, sample, spread
from .shaping import modulate, sharpen
from .shifts import find_shifts
from .spikes import Event, find_spikes, list_spikes
from .trend import fill_gaps, find_noise, polynomials_over, roughness
from .waves import Cycle

FLOOR = 2e-3  # of the series' scale: anything smaller is rounding, not a part
_VALUES_AT_ONCE = 2**18  # more would fall out of the processor's cache


def split(
    channels: Sequence[np.ndarray], expected: Sequence[float] = (), slots: np.ndarray | None = None
) -> list["Parts"]:
    """The parts of each channel, exactly as if it were alone, but many times faster.

    Args:
        channels: Of one length, and NaN at the same positions, with at least one value.
        expected: Periods, in steps, that the calendar or the user suggests.
        slots: Each point's place on a regular grid, if timestamps were skipped.
    """
    parts, size = [], max(_VALUES_AT_ONCE // len(channels[0]), 1)
    for start in range(0, len(channels), size):
        separation = Separation(np.array(channels[start : start + size], float), list(expected), slots)
        parts += [Parts(separation, row) for row in range(len(separation.scale))]
    return parts


class Separation:
    """The parts of `(rows, time)` values, each of shape `(rows, observed)` and in units of the row's `scale`."""

    def __init__(self, values: np.ndarray, expected: list[float], slots: np.ndarray | None) -> None:
        self.length, self.observed = values.shape[1], np.flatnonzero(~np.isnan(values[0]))
        self.clock = np.arange(self.length) if slots is None else slots
        seen = self.clock[self.observed]
        self._seen, values = seen - seen[0], values.take(self.observed, 1)
        values -= ranked(sample(values), (sample(values).shape[1] - 1) // 2)[:, None]
        largest, usual = np.abs(values).max(1), spread(values, 0.9)
        # The bound keeps squares of a wild value finite in the single-precision spectrum.
        self.scale = np.maximum(np.where(usual, usual, largest), 1e-9 * largest)
        self.scale[self.scale == 0] = 1
        values /= self.scale[:, None]
        self._values, self._polynomials = values, polynomials_over(self._seen)
        self._finder = CycleFinder(self._seen, self._polynomials, expected, FLOOR)
        self._separate()
        self._settle_trend()
        del self._finder

    def _separate(self) -> None:
        """Cycles hide events and events hide cycles, so each is looked for again once the other is out."""
        values = self._values
        rough = values - self._polynomials.fit(values.clip(-4, 4), 3)
        limit = 4 * spread(rough, 0.95)[:, None]
        limit[limit == 0] = np.inf
        wild = rough - rough.clip(-limit, limit)
        self.cycles = self._find_cycles(values - wild, np.zeros(values.shape))
        self.spikes, self.jumps = self._find_events(without(values, self.cycles), strict=False)
        rows = np.flatnonzero(self.spikes.any(1) | self.jumps.any(1) | wild.any(1))
        del rough, wild
        for _ in range(2):  # once more if some of the shifts that were assumed do not hold up
            if not len(rows):
                break
            level, assumed = self.jumps[rows].cumsum(1), np.count_nonzero(self.jumps[rows], 1)
            cycles = self._find_cycles(values[rows] - self.spikes[rows] - level, level)
            store(self.cycles, rows, cycles, values.shape)
            self.spikes[rows], self.jumps[rows] = self._find_events(without(values[rows], cycles), strict=True)
            rows = rows[np.count_nonzero(self.jumps[rows], 1) != assumed]

    def _settle_trend(self) -> None:
        """Cycles were fitted beside a cubic, which with few repeats trades shape with them. Try a lower degree."""
        polynomials, level = self._polynomials, self.jumps.cumsum(1)
        values = self._values - self.spikes - level
        self._finder.drop_chance(values, self.cycles)
        longest = np.max([np.zeros(len(values)), *(cycle.period for cycle in self.cycles)], 0)
        if len(rows := np.flatnonzero(self._seen[-1] < 20 * longest)):
            cycles, some = select(self.cycles, rows), values[rows]
            degree = np.maximum(polynomials.degree(without(some, cycles), FLOOR), 1)
            degree[self._seen[-1] < 4 * longest[rows]] = 1
            again = np.arange(len(rows))
            for _ in range(2):
                refitted = select(cycles, again)
                rest = polynomials.detrend(without(some[again], refitted), degree[again])
                self._finder.refit(rest, refitted, degree[again])
                store(cycles, again, refitted, some.shape)
                tried, degree[again] = degree[again], polynomials.degree(without(some[again], refitted), FLOOR)
                if not len(again := again[degree[again] > tried]):
                    break
            self._shape(cycles, some, level[rows])
            store(self.cycles, rows, cycles, values.shape)
        rest = without(values, self.cycles)
        self.degree = polynomials.degree(rest, FLOOR)
        self.trend = polynomials.fit(rest, self.degree)
        self.rest = rest - self.trend

    def _find_cycles(self, values: np.ndarray, level: np.ndarray) -> list[Cycle]:
        cycles = self._finder.find(values)
        self._shape(cycles, values, level)
        return cycles

    def _shape(self, cycles: list[Cycle], values: np.ndarray, level: np.ndarray) -> None:
        for all_rows in cycles:
            rows = np.flatnonzero(all_rows.period)
            cycle, rest = all_rows[rows], without(values, cycles)[rows]
            trend = self._polynomials.fit(rest, 3)
            rest -= trend
            modulate(self._finder.waves, rest, cycle, trend + level[rows], FLOOR)
            sharpen(self._seen, rest + all_rows.signal[rows] - cycle.signal, cycle, FLOOR)
            all_rows.signal[rows] = cycle.signal

    def _find_events(self, values: np.ndarray, strict: bool) -> tuple[np.ndarray, np.ndarray]:
        polynomials = self._polynomials
        spikes = find_spikes(values - polynomials.fit(values.clip(-4, 4), 2), 10 * FLOOR)
        jumps = find_shifts(values - spikes, self._seen, polynomials, 5 * FLOOR, strict)
        if len(rows := np.flatnonzero(jumps.any(1) | spikes.any(1))):
            levelled = values[rows] - jumps[rows].cumsum(1)
            spikes[rows] = find_spikes(levelled - polynomials.fit(levelled - spikes[rows], 2), 10 * FLOOR)
        return spikes, jumps

    @cached_property
    def is_noisy(self) -> np.ndarray:
        """Whether a row has any noise."""
        return np.minimum(roughness(self.rest), roughness(self._values)) > FLOOR / 4

    @cached_property
    def noise(self) -> np.ndarray:
        """The quick part of the rest."""
        return np.where(self.is_noisy[:, None], find_noise(self.rest), 0)


class Parts:
    """One channel as level + trend + cycles + shifts + spikes + wander + noise.

    Each part is a new `(time,)` signal in the channel's units, and exactly zero where there is no evidence for it. All
    tests are relative to the series' own scale, so a change of units changes nothing.
    """

    def __init__(self, separation: Separation, row: int) -> None:
        self._all, self._row = separation, row
        self.length, self.scale = separation.length, float(separation.scale[row])

    def _signal(self, values: np.ndarray) -> np.ndarray:
        return fill_gaps(values * self.scale, self._all.observed, self.length)

    @property
    def trend(self) -> np.ndarray:
        """The trend, around its mean."""
        trend = self._all.trend[self._row]
        return self._signal(trend - trend.mean()) if self._all.degree[self._row] else np.zeros(self.length)

    @property
    def cycles(self) -> list[tuple[float, np.ndarray]]:
        """The period and signal of each cycle, strongest first."""
        row = self._row
        return [(float(c.period[row]), self._cycle(c)) for c in self._all.cycles if c.period[row]]

    def _cycle(self, cycle: Cycle) -> np.ndarray:
        """A cycle's signal, which goes on through the gaps."""
        observed, clock, signal = self._all.observed, self._all.clock, cycle.signal[self._row] * self.scale
        if len(observed) == self.length:
            return signal
        whole = np.interp(clock, clock[observed], signal, period=cycle.period[self._row])
        whole[observed] = signal
        return whole

    @property
    def shifts(self) -> list[Event]:
        """The level shifts, in time order."""
        jumps = self._all.jumps[self._row]
        (places,) = jumps.nonzero()
        starts, sizes = self._all.observed[places].tolist(), (jumps[places] * self.scale).tolist()
        return [Event(start, self.length, start, size) for start, size in zip(starts, sizes, strict=True)]

    @property
    def spike_signal(self) -> np.ndarray:
        """The spikes and dips, and zero between them."""
        signal = np.zeros(self.length)
        signal[self._all.observed] = self._all.spikes[self._row] * self.scale
        return signal

    @property
    def spikes(self) -> list[Event]:
        """The spikes and dips, in time order."""
        return list_spikes(self.spike_signal)

    @property
    def remainder(self) -> np.ndarray:
        """What is left without trend, cycles and events: wander and noise."""
        return self._signal(self._all.rest[self._row])

    @property
    def is_noisy(self) -> bool:
        """Whether there is any noise."""
        return bool(self._all.is_noisy[self._row])

    @property
    def noise(self) -> np.ndarray:
        """The quick part of the remainder."""
        return self._signal(self._all.noise[self._row])
