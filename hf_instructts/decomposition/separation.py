"""The search for the trend, cycles, spikes and level shifts of many series at once."""

from functools import cached_property

import numpy as np

from .bends import broken_line, find_bends
from .chance import drop_chance
from .cycles import CycleFinder
from .rows import Packing, extent, mirrored, spread
from .shaping import modulate, sharpen
from .shifts import find_shifts
from .shocks import flanks, worn_off
from .spikes import find_spikes
from .trend import find_noise, polynomials_over, roughness
from .waves import MANY_REPEATS, Cycle, select, store, without

FLOOR = 2e-3  # of the series' scale: anything smaller is rounding, not a part
SMALLEST_SPIKE, _SMALLEST_SHIFT = 10 * FLOOR, 5 * FLOOR
_WILD = 4  # times the spread: a value further out is cut back for the first fits
_DOUBT = 1.0  # the evidence that a shift may lack while cycles may still hide it
_SHORT = 63  # points
_STEP_REPEATS = 3.2  # a cycle with fewer has to wait until the level shifts are out
_FEW_REPEATS = 4  # beside a cycle with fewer, the trend starts as a line


class Separation:
    """The parts of `(rows, time)` values, each of that shape.

    Args:
        values: Around zero and in units of each row's scale. NaN is a gap or padding, and no row starts with one.
        filled: A number of values that no row has more than.
        expected: Periods that need less evidence than others.
        seasonal: The variance of the seasons that have been taken out of each row.
        zeros: Where zero lies in each row that is positive throughout, and minus infinity for the others.
    """

    def __init__(
        self, values: np.ndarray, filled: int, expected: list[float], seasonal: np.ndarray, zeros: np.ndarray
    ) -> None:
        self._zeros = zeros
        self._values, self._packing = values, Packing(values, filled)
        self._polynomials = polynomials_over(np.arange(values.shape[1]), filled)
        self._finder, self._seasonal = CycleFinder(self._polynomials, expected, FLOOR), seasonal
        rough = values - self._polynomials.fit(values.clip(-_WILD, _WILD), 3)
        limit = _WILD * spread(rough, 0.95)[:, None]
        limit[limit == 0] = np.inf
        wild = rough - rough.clip(-limit, limit)
        self._cycles = self._find_cycles(values - wild, np.zeros(values.shape), np.arange(len(values)))
        # A row that has seasons and shows no other cycle is not searched again, so its events can wait.
        self._may_cycle = np.any([seasonal == 0, *(cycle.period for cycle in self._cycles)], 0)
        self._is_doubtful, self._is_settled = (np.abs(wild) > 0).any(1), False
        self._first = select(self._cycles, np.arange(len(values))) if seasonal.any() else []

    def cycles(self, row: int, rough: bool = False) -> list[tuple[float, np.ndarray]]:
        """The period and signal of a row's cycles, strongest first; `rough` ones are from the first search."""
        cycles = self._first if rough else self.settle()._cycles if self._may_cycle[row] else []
        return [(float(cycle.period[row]), cycle.signal[row]) for cycle in cycles if cycle.period[row]]

    def settle(self) -> "Separation":
        """Find `spikes`, `jumps`, and the `smooth` values that they and the cycles leave."""
        if not self._is_settled:
            self._separate()
            self._reconsider()
            self._settle_trend()
            self._is_settled = True
        return self

    def _separate(self) -> None:
        """Cycles hide events and events hide cycles, so each is looked for again once the other is out."""
        values, rows, is_open = self._values, np.arange(len(self._values)), self._is_doubtful
        for cycle in self._cycles:  # less its cubic, one level shift looks like two or three repeats of a cycle
            is_slow = (extent(values) < _STEP_REPEATS * cycle.period) & ~cycle.fixed
            cycle[np.flatnonzero(is_slow)], is_open = Cycle.none(1, 1), is_open | is_slow
        self.spikes, self.jumps = self._find_events(without(values, self._cycles), rows, _DOUBT * self._may_cycle)
        rows = np.flatnonzero(self._may_cycle & (self.spikes.any(1) | self.jumps.any(1) | is_open))
        for _ in range(2):  # once more if some of the shifts that were assumed do not hold up
            if not len(rows):
                break
            level, assumed = self.jumps[rows].cumsum(1), np.count_nonzero(self.jumps[rows], 1)
            cycles = self._find_cycles(self._calm(rows), level, rows)
            store(self._cycles, rows, cycles, values.shape)
            events = self._find_events(without(values[rows], cycles), rows, np.zeros(len(rows)))
            self.spikes[rows], self.jumps[rows] = events
            rows = rows[np.count_nonzero(self.jumps[rows], 1) != assumed]

    def _reconsider(self) -> None:
        """Drop the level shifts that do not last, and the spikes that are only the flank of a shift."""
        rows = np.flatnonzero(self.jumps.any(1))
        for row, values in zip(rows, without(self._values, self._cycles)[rows] if len(rows) else (), strict=True):
            seen = np.flatnonzero(~np.isnan(values))
            values, spikes, jumps = values[seen], self.spikes[row, seen], self.jumps[row, seen]
            self.jumps[row, seen[worn_off(values - spikes - jumps.cumsum(), jumps, self._zeros[row])]] = 0
            self.spikes[row, seen[flanks(values, spikes, jumps)]] = 0

    def _calm(self, rows: np.ndarray | slice) -> np.ndarray:
        """The values without their events. In a short series, a spike's size is too unsure, so it leaves a gap."""
        calm = self._values[rows] - self.spikes[rows] - self.jumps[rows].cumsum(1)
        return np.where(self.spikes[rows] != 0, np.nan, calm) if self._packing.width <= _SHORT else calm

    def _settle_trend(self) -> None:
        """Cycles were fitted beside a cubic, which with few repeats trades shape with them. Try a lower degree."""
        polynomials, level = self._polynomials, self.jumps.cumsum(1)
        values, length = self._values - self.spikes - level, extent(self._values)
        longest = np.max([np.zeros(len(values)), *(cycle.period for cycle in self._cycles)], 0)
        if len(rows := np.flatnonzero(length <= MANY_REPEATS * longest)):
            cycles, some = select(self._cycles, rows), values[rows]
            degree = np.maximum(polynomials.degree(without(some, cycles), FLOOR), 1)
            degree[length[rows] <= _FEW_REPEATS * longest[rows]] = 1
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
            store(self._cycles, rows, cycles, values.shape)
        self.smooth = without(values, self._cycles)

    def _find_cycles(self, values: np.ndarray, level: np.ndarray, rows: np.ndarray) -> list[Cycle]:
        cycles = self._finder.find(values)
        drop_chance(values, cycles, self._polynomials, self._finder.expected, self._seasonal[rows])
        self._shape(cycles, values, level)
        return cycles

    def _shape(self, cycles: list[Cycle], values: np.ndarray, level: np.ndarray) -> None:
        for all_rows in cycles:
            if not len(rows := np.flatnonzero(all_rows.period)):
                continue
            cycle, rest = all_rows[rows], without(values, cycles)[rows]
            trend = self._polynomials.fit(rest, 3)
            rest -= trend
            modulate(self._finder.waves, rest, cycle, trend + level[rows], FLOOR)
            sharpen(rest + all_rows.signal[rows] - cycle.signal, cycle, FLOOR)
            all_rows.signal[rows] = cycle.signal
            # Between few values, harmonics can swing as far as they like.
            is_inside = np.arange(values.shape[1]) < extent(rest)[:, None]
            reach = np.fmax.reduce(values[rows], 1) - np.fmin.reduce(values[rows], 1)
            all_rows[rows[np.abs(cycle.signal * is_inside).max(1) > 2 * reach]] = Cycle.none(1, 1)

    def _find_events(self, values: np.ndarray, rows: np.ndarray, doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The spikes and the jumps in the `values` of some `rows`."""
        spikes = self._find_spikes(values, np.abs(values) > _WILD, rows)
        jumps = find_shifts(values - spikes, self._packing.width, self._polynomials, _SMALLEST_SHIFT, doubt)
        if len(some := np.flatnonzero(jumps.any(1) | spikes.any(1))):
            levelled = values[some] - jumps[some].cumsum(1)
            spikes[some] = self._find_spikes(levelled, spikes[some] != 0, rows[some])
        return spikes, jumps

    def _find_spikes(self, values: np.ndarray, suspect: np.ndarray, rows: np.ndarray) -> np.ndarray:
        packed = self._packing.pack(values - self._polynomials.fit(np.where(suspect, np.nan, values), 2), rows)
        return self._packing.unpack(find_spikes(packed, SMALLEST_SPIKE), rows)

    @cached_property
    def degree(self) -> np.ndarray:
        """The degree of each row's trend."""
        return self._polynomials.degree(self.smooth, FLOOR)

    @cached_property
    def broken_lines(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """The trend and its bends, for each row whose trend changes at a point."""
        found = find_bends(self.smooth, self.degree, FLOOR)
        return {row: broken_line(self.smooth[row], shares) for row, shares in found}

    @cached_property
    def trend(self) -> np.ndarray:
        """The trend, with the level."""
        trend = self._polynomials.fit(self.smooth, self.degree)
        for row, (line, _) in self.broken_lines.items():
            trend[row] = line
        return trend

    @cached_property
    def rest(self) -> np.ndarray:
        """What is left without trend, cycles and events."""
        return self.smooth - self.trend

    @cached_property
    def is_noisy(self) -> np.ndarray:
        """Whether a row has any noise."""
        pack = self._packing.pack
        return np.minimum(roughness(pack(self.rest)), roughness(pack(self._values))) > FLOOR / 4

    @cached_property
    def noise(self) -> np.ndarray:
        """The quick part of the rest."""
        noise = self._packing.unpack(find_noise(mirrored(self._packing.pack(self.rest))))
        return np.where(self.is_noisy[:, None], noise, 0)
