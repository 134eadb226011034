"""The parts of one channel, in its own units and positions."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.masks import mask_of
from .layout import Layout
from .separation import FLOOR, SMALLEST_SPIKE, Separation
from .shocks import no_overshoot
from .spikes import Event, list_spikes
from .stretches import find_flats, find_shocks, find_slumps
from .trend import fill_gaps

_SAME_PERIOD = 0.03  # the share by which the periods of one cycle may differ
# A cycle is surely no row of slumps if it has this many repeats, or this many times the variance of the remainder.
_SURE_REPEATS, _SURE_STRENGTH = 12, 4


class Season(NamedTuple):
    """A cycle of a known period in steps, with its `(time,)` signal and the special days that it includes.

    A cycle that multiplies the level multiplies a spike too. That `swell` counts as part of the spike.
    """

    period: float
    signal: np.ndarray
    swell: np.ndarray
    feasts: Sequence[str] = ()


def is_same_period(period: float, other: float) -> bool:
    """Whether two periods are those of one cycle."""
    return abs(period / other - 1) < _SAME_PERIOD


class Parts:
    """One channel as level + trend + cycles + shifts + spikes + wander + noise. `split` makes it.

    Each part is a new `(time,)` signal in the channel's units, and exactly zero where there is no evidence for it. All
    tests are relative to the series' own `scale`, so a change of units changes nothing.
    """

    def __init__(self, layout: Layout, seasons: Sequence[Season], separation: Separation, row: int) -> None:
        self._layout, self._seasons, self._separation, self._row = layout, seasons, separation, row
        self.values, self.timeline, self.length = layout.values, layout.timeline, len(layout.values)
        self.scale, self.rounding = layout.scale, FLOOR * layout.scale

    @property
    def _all(self) -> Separation:
        return self._separation.settle()

    def _seen(self, rows: np.ndarray) -> np.ndarray:
        """This channel's share of a part of the search, where it has values, in its units."""
        return rows[self._row, self._layout.columns] * self.scale

    def _bridged(self, seen: np.ndarray) -> np.ndarray:
        return fill_gaps(seen, self._layout.seen, self.length)

    @property
    def smooth(self) -> np.ndarray:
        """What the search left of its cycles and events, in its own columns and units."""
        return self._all.smooth[self._row]

    @property
    def searched_periods(self) -> list[float]:
        """The periods that were not known beforehand."""
        return [period for period, _ in self._separation.cycles(self._row)]

    def searched_cycles(self, rough: bool = False) -> list[tuple[float, np.ndarray]]:
        """Those of `cycles` whose period was not known beforehand; or `rough` ones, found before the events."""
        cycles, clock, columns = [], self._layout.clock, self._layout.columns
        for period, signal in self._separation.cycles(self._row, rough):
            if len(columns) == self.length:
                cycles.append((period, signal[columns] * self.scale))
            else:  # before the first value and after the last, the nearest repeat goes on
                beyond = (clock - clock.clip(0, columns[-1])) / period
                places = clock - period * np.sign(beyond) * np.ceil(np.abs(beyond))
                cycles.append((period, np.interp(places, np.arange(len(signal)), signal) * self.scale))
        return cycles

    @property
    def cycles(self) -> list[tuple[float, np.ndarray]]:
        """The period and signal of each cycle, strongest first. Cycles go on through the gaps."""
        if not self._seasons:
            return self.searched_cycles()
        cycles = {float(season.period): season.signal.copy() for season in self._seasons}
        for period, signal in self.searched_cycles():
            period = next((known for known in cycles if is_same_period(period, known)), period)
            cycles[period] = signal + cycles.get(period, 0)
        return sorted(cycles.items(), key=lambda cycle: -np.abs(cycle[1]).mean())

    @property
    def dip_swells(self) -> dict[float, np.ndarray]:
        """By period: how much less a cycle that multiplies the level adds in the dips. That counts as part of them."""
        swells = {float(one.period): one.swell * (np.sign(one.swell) != np.sign(one.signal)) for one in self._seasons}
        return {period: swell for period, swell in swells.items() if swell.any()}

    @property
    def feasts(self) -> list[str]:
        """The fixed dates and moving holidays that the yearly cycle includes, largest first."""
        return [name for season in self._seasons for name in season.feasts]

    @property
    def trend(self) -> np.ndarray:
        """The trend, around its mean."""
        if not self._all.degree[self._row] and self._row not in self._all.broken_lines:
            return np.zeros(self.length)
        trend = self._seen(self._all.trend)
        return self._bridged(trend - trend.mean())

    @property
    def trend_changes(self) -> list[Event]:
        """The points at which the trend bends, with the change of its slope for each step."""
        line, columns = self._all.broken_lines.get(self._row, (np.zeros(0), np.zeros(0, int)))
        sizes = (line[columns + 1] - 2 * line[columns] + line[columns - 1]) * self.scale
        starts = self._layout.clock.searchsorted(columns).tolist()
        return [Event(start, self.length, start, size) for start, size in zip(starts, sizes.tolist(), strict=True)]

    @property
    def shifts(self) -> list[Event]:
        """The level shifts, in time order."""
        jumps = self._seen(self._all.jumps)
        (places,) = jumps.nonzero()
        starts, sizes = self._layout.seen[places].tolist(), jumps[places].tolist()
        return [Event(start, self.length, start, size) for start, size in zip(starts, sizes, strict=True)]

    @property
    def _swell(self) -> np.ndarray | float:
        return sum(season.swell[self._layout.seen] for season in self._seasons)

    @cached_property
    def _tame_spikes(self) -> np.ndarray:
        signal = np.zeros(self.length)
        seen, spikes = self._layout.seen, self._seen(self._all.spikes)
        spikes = np.where(spikes != 0, spikes + self._swell, 0)
        signal[seen] = no_overshoot(self._layout.tame[seen], spikes) if self._seasons and spikes.any() else spikes
        return signal

    @property
    def spike_signal(self) -> np.ndarray:
        """The spikes and dips, and zero between them."""
        values, tame = self._layout.values, self._layout.tame
        return self._tame_spikes + (0 if tame is values else np.nan_to_num(values - tame))

    @property
    def without_spikes(self) -> np.ndarray:
        """The values less `spike_signal`, without the rounding that subtracting a huge spike brings."""
        return self._layout.tame - self._tame_spikes

    @property
    def spikes(self) -> list[Event]:
        """The spikes and dips, in time order."""
        return list_spikes(self.spike_signal)

    @cached_property
    def slumps(self) -> list[Event]:
        """The slumps and surges, in time order. They are wider than the dips and spikes that they may hold.

        They are no signal of their own: each is made of some of the remainder, and perhaps of shifts and spikes.
        """
        seen, rest = self._layout.seen, self._seen(self._all.rest) / self.scale
        values = self._layout.tame - sum(season.signal for season in self._seasons)
        for period, signal in self.searched_cycles():
            if self.length >= _SURE_REPEATS * period or (signal / self.scale).var() > _SURE_STRENGTH * rest.var():
                values = values - signal
            else:
                rest = rest + signal[seen] / self.scale
        spikes, events = self._all.spikes[self._row, self._layout.columns], []
        for start, stop, peak, size in find_slumps(values[seen] / self.scale, rest, SMALLEST_SPIKE):
            if np.abs(spikes[start:stop]).mean() / abs(size) < 0.5:  # or it is little but spikes
                events.append(Event(int(seen[start]), int(seen[stop - 1]) + 1, int(seen[peak]), size * self.scale))
        taken = mask_of([event.start for event in events], [event.stop for event in events], self.length)[seen]
        calm = (values[seen] - self._seen(self._all.jumps).cumsum()) / self.scale - spikes
        for start, stop, peak, size in find_shocks(calm, self._layout.columns, SMALLEST_SPIKE):
            if not (taken[start:stop].any() or self._all.jumps[self._row, self._layout.columns[start:stop]].any()):
                events.append(Event(int(seen[start]), int(seen[stop - 1]) + 1, int(seen[peak]), size * self.scale))
        return sorted(events)

    @property
    def flats(self) -> list[Event]:
        """The stretches in which the series is stuck at one value, which is their size."""
        return find_flats(self._layout.values)

    @property
    def remainder(self) -> np.ndarray:
        """What is left without trend, cycles, shifts and spikes: wander and noise."""
        # Of the search's spikes and the swell, what is no spike in the end belongs here.
        unclaimed = self._seen(self._all.spikes) + self._swell - self._tame_spikes[self._layout.seen]
        return self._bridged(self._seen(self._all.rest) + unclaimed)

    @property
    def is_noisy(self) -> bool:
        """Whether there is any noise."""
        return bool(self._all.is_noisy[self._row])

    @property
    def noise(self) -> np.ndarray:
        """The quick part of the remainder."""
        return self._bridged(self._seen(self._all.noise))
