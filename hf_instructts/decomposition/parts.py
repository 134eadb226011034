"""Splitting channels into the parts that an instruction can name."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.timeline import Timeline
from .feasts import Feasts
from .folds import Fold, calendar_folds, calendar_periods, plain_fold
from .layout import Layout, batches, lay_out
from .seasons import echoing_period, find_season
from .separation import FLOOR, SMALLEST_SPIKE, Separation
from .spikes import Event, list_spikes
from .stretches import find_flats, find_slumps
from .trend import fill_gaps

__all__ = ["FLOOR", "Parts", "split"]

_SAME_PERIOD = 0.03  # the share by which the periods of one cycle may differ
_LOW_HARMONICS, _IN_STEP = 6, 0.25  # a harmonic strays by at most this share of a repeat
_FAINTEST_ECHO = 0.3  # of the other cycles' swing: less may be what their fit has left
_CUSTOMARY_PERIODS = (4, 7, 12, 24, 52)  # what a calendar gives to series whose dates have been left off
# A cycle is surely no row of slumps if it has this many repeats, or this many times the variance of the remainder.
_SURE_REPEATS, _SURE_STRENGTH = 12, 4


class Season(NamedTuple):
    """A cycle of a known period in steps, with its `(time,)` signal and the special days that it includes."""

    period: float
    signal: np.ndarray
    feasts: Sequence[str] = ()


def split(
    channels: Iterable[np.ndarray], periods: Sequence[float] = (), timelines: Sequence[Timeline] | None = None
) -> list["Parts"]:
    """The parts of each channel, exactly as if it were alone, but many times faster.

    Args:
        channels: Each of shape `(time,)`, with any length and any gaps, and at least one value.
        periods: Periods, in steps, that the user names.
        timelines: Each channel's time axis, which brings the calendar's cycles and the skipped timestamps.
    """
    channels = [np.asarray(channel, float) for channel in channels]
    layouts = lay_out(channels, timelines or [Timeline(len(channel)) for channel in channels])
    dated = {index: layout.tame for index, layout in enumerate(layouts) if calendar_periods(layout.timeline)}
    seasons = dict.fromkeys(range(len(layouts)), ()) | _calendar_seasons(layouts, dated)
    found = _search(layouts, seasons, periods)
    # Other cycles blur the calendar's, which are estimated again without them.
    mixed = {i: layouts[i].tame - found[i].beside() for i in dated if seasons[i] and found[i].searched_periods}
    undated = {index: parts for index, parts in found.items() if index not in dated}
    found |= _search(layouts, _calendar_seasons(layouts, mixed) | _missed_seasons(layouts, undated, periods), periods)
    return [found[index] for index in range(len(layouts))]


def _calendar_seasons(layouts: list[Layout], channels: dict[int, np.ndarray]) -> dict[int, Sequence[Season]]:
    """The weekly, daily and yearly cycles of the channels with these indices and values."""
    found: dict[int, list[Season]] = {index: [] for index in channels}
    clocks = {index: layouts[index].timeline.clock for index in channels}
    for batch in batches(layouts, {i: (clock.unit, clock.asi8.tobytes()) for i, clock in clocks.items()}):
        rest = np.array([channels[index] for index in batch])
        for fold in calendar_folds(layouts[batch[0]].timeline):
            signals, names = np.zeros(rest.shape), ((),) * len(batch)
            if fold.has_a_cell_a_day:
                each, names = zip(*map(Feasts(clocks[batch[0]]).find, rest), strict=True)
                signals += each
            signals += find_season(rest - signals, fold)
            rest -= signals
            for row in np.flatnonzero(signals.any(1)):
                found[batch[row]].append(Season(fold.period, signals[row], names[row]))
    return dict(found)


def _missed_seasons(
    layouts: list[Layout], found: dict[int, "Parts"], named: Sequence[float]
) -> dict[int, Sequence[Season]]:
    """The cycles of undated channels that drift or lie on a wandering level, so that the search left an echo."""
    echoes: dict[int, tuple[int, float]] = {}
    seasons: dict[int, Sequence[Season]] = {}
    for batch in batches(layouts, {index: layouts[index].width for index in found}):
        periods = echoing_period(np.array([found[i].smooth for i in batch]), [*named, *_CUSTOMARY_PERIODS])
        periods = np.array([_common_period(found[i]) or period for i, period in zip(batch, periods, strict=True)])
        echoes |= {batch[row]: (len(layouts[batch[row]].values), periods[row]) for row in np.flatnonzero(periods)}
    for batch in batches(layouts, echoes):
        if fold := plain_fold(*echoes[batch[0]]):
            others = np.array([found[index].beside(fold) for index in batch])
            signals = find_season(np.array([layouts[index].tame for index in batch]) - others, fold)
            for index, signal, other in zip(batch, signals, others, strict=True):
                if np.ptp(signal) > max(_FAINTEST_ECHO * np.ptp(other), 2 * found[index].rounding):
                    seasons[index] = [Season(fold.period, signal)]
    return seasons


def _common_period(parts: "Parts") -> float:
    """The customary period of which the search has found the most harmonics one by one, if several; else 0."""
    if len(periods := parts.searched_periods) < 2:
        return 0
    counts = [sum(_is_harmonic(period, whole, parts.length) for period in periods) for whole in _CUSTOMARY_PERIODS]
    return _CUSTOMARY_PERIODS[counts.index(max(counts))] if max(counts) > 1 else 0


def _is_harmonic(period: float, whole: float, length: int) -> bool:
    """Whether a cycle keeps step with a low harmonic of a `whole` period, from one end of the series to the other."""
    harmonic = min(max(round(whole / period), 1), _LOW_HARMONICS)
    return abs(length / period - length * harmonic / whole) < _IN_STEP


def _search(layouts: list[Layout], seasons: dict[int, Sequence[Season]], named: Sequence[float]) -> dict[int, "Parts"]:
    """Find all else in what the `seasons` leave of the channels with these indices."""
    keys, found = {}, dict[int, Parts]()
    for index, known in seasons.items():
        suggested = dict.fromkeys([*named, *calendar_periods(layouts[index].timeline)])
        expected = [period for period in suggested if not any(_is_same(period, one.period) for one in known)]
        keys[index] = layouts[index].width, layouts[index].filled, tuple(expected)
    for batch in batches(layouts, keys):
        width, filled, periods = keys[batch[0]]
        values, seasonal = np.full((len(batch), width), np.nan), np.zeros(len(batch))
        for row, index in enumerate(batch):
            layout = layouts[index]
            values[row, layout.columns] = (layout.tame[layout.seen] - layout.centre) / layout.scale
            for season in seasons[index]:
                values[row, layout.columns] -= (signal := season.signal[layout.seen] / layout.scale)
                seasonal[row] += signal.var()
        separation = Separation(values, filled, list(periods), seasonal)
        found |= {index: Parts(layouts[index], seasons[index], separation, row) for row, index in enumerate(batch)}
    return found


def _is_same(period: float, other: float) -> bool:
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

    @property
    def searched_cycles(self) -> list[tuple[float, np.ndarray]]:
        """Those of `cycles` whose period was not known beforehand."""
        cycles, clock, columns = [], self._layout.clock, self._layout.columns
        for period, signal in self._separation.cycles(self._row):
            if len(columns) == self.length:
                cycles.append((period, signal[columns] * self.scale))
            else:  # before the first value and after the last, the nearest repeat goes on
                beyond = (clock - clock.clip(0, columns[-1])) / period
                places = clock - period * np.sign(beyond) * np.ceil(np.abs(beyond))
                cycles.append((period, np.interp(places, np.arange(len(signal)), signal) * self.scale))
        return cycles

    def beside(self, fold: Fold | None = None) -> np.ndarray:
        """The sum of the `searched_cycles`, less those that are about a harmonic of a fold's period."""
        total = np.zeros(self.length)
        for period, signal in self.searched_cycles:
            if fold is None or not _is_harmonic(period, fold.period, self.length):
                total += signal
        return total

    @property
    def cycles(self) -> list[tuple[float, np.ndarray]]:
        """The period and signal of each cycle, strongest first. Cycles go on through the gaps."""
        if not self._seasons:
            return self.searched_cycles
        cycles = {float(season.period): season.signal.copy() for season in self._seasons}
        for period, signal in self.searched_cycles:
            period = next((known for known in cycles if _is_same(period, known)), period)
            cycles[period] = signal + cycles.get(period, 0)
        return sorted(cycles.items(), key=lambda cycle: -np.abs(cycle[1]).mean())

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
    def _tame_spikes(self) -> np.ndarray:
        signal = np.zeros(self.length)
        signal[self._layout.seen] = self._seen(self._all.spikes)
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
        for period, signal in self.searched_cycles:
            if self.length >= _SURE_REPEATS * period or (signal / self.scale).var() > _SURE_STRENGTH * rest.var():
                values = values - signal
            else:
                rest = rest + signal[seen] / self.scale
        spikes, events = self._all.spikes[self._row, self._layout.columns], []
        for start, stop, peak, size in find_slumps(values[seen] / self.scale, rest, SMALLEST_SPIKE):
            if spikes[start:stop].mean() / size < 0.5:  # or it is little but a spike
                events.append(Event(int(seen[start]), int(seen[stop - 1]) + 1, int(seen[peak]), size * self.scale))
        return events

    @property
    def flats(self) -> list[Event]:
        """The stretches in which the series is stuck at one value, which is their size."""
        return find_flats(self._layout.values)

    @property
    def remainder(self) -> np.ndarray:
        """What is left without trend, cycles, shifts and spikes: wander and noise."""
        return self._bridged(self._seen(self._all.rest))

    @property
    def is_noisy(self) -> bool:
        """Whether there is any noise."""
        return bool(self._all.is_noisy[self._row])

    @property
    def noise(self) -> np.ndarray:
        """The quick part of the remainder."""
        return self._bridged(self._seen(self._all.noise))
