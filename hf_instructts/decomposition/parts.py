"""Splitting channels into the parts that an instruction can name."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ..core.timeline import Timeline
from .folds import calendar_folds, calendar_periods
from .rows import quantile, sample, spread, variance
from .seasons import find_seasons
from .separation import FLOOR, Separation
from .spikes import Event, list_spikes
from .trend import fill_gaps

__all__ = ["FLOOR", "Parts", "split"]

_VALUES_AT_ONCE = 2**17  # more would fall out of the processor's cache
_TAMEST = 1e6  # times the scale: what lies further out is a spike, and is kept out of every sum
_SAME_PERIOD = 0.03  # the share by which the periods of one cycle may differ
# Series are padded to the next of these lengths, so that those of about one length are searched together.
# They are the preferred numbers of ISO 3, ten to a decade.
_WIDTHS = np.array([25, 32, 40, 50, 63, 80, 100, 125, 160, 200, 250, 315, 400, 500, 630, 800, 1000, 1250, 1600, 2000])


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
    timelines = timelines or [Timeline(len(channel)) for channel in channels]
    found = [Parts(channel, timeline) for channel, timeline in zip(channels, timelines, strict=True)]
    for batch in _batches(found, [_width(parts.length) for parts in found]):
        _measure(batch)
    dated = [parts for parts in found if calendar_periods(parts.timeline)]
    _take_seasons(dated)
    _search(found, periods)
    # A cycle that is not the calendar's blurs those that are.
    if mixed := [parts for parts in dated if parts._seasons and parts._searched_cycles()]:
        _take_seasons(mixed)
        _search(mixed, periods)
    return found


def _width(length: int) -> int:
    return int(_WIDTHS[_WIDTHS.searchsorted(length)]) if _WIDTHS[0] <= length <= _WIDTHS[-1] else length


def _batches(found: list["Parts"], keys: Sequence[Hashable]) -> Iterator[list["Parts"]]:
    """The channels that have the same key, a cache's worth at a time."""
    alike = defaultdict(list)
    for parts, key in zip(found, keys, strict=True):
        alike[key].append(parts)
    for group in alike.values():
        size = max(_VALUES_AT_ONCE // group[0].length, 1)
        yield from (group[start : start + size] for start in range(0, len(group), size))


def _measure(batch: list["Parts"]) -> None:
    """Give each channel its centre and scale, and cut back its wild values."""
    values = np.full((len(batch), _width(batch[0].length)), np.nan)
    for row, parts in zip(values, batch, strict=True):
        row[: len(parts._seen)] = parts.values[parts._seen]
    centres = quantile(sample(values))
    distances = np.abs(values - centres[:, None])
    scales, largest = spread(distances, 0.9), np.fmax.reduce(distances, 1)
    if len(flat := np.flatnonzero(~(scales > 0))):  # nine values in ten are the same
        centres[flat] = quantile(values[flat])
        distances = np.abs(values[flat] - centres[flat, None])
        scales[flat] = np.nan_to_num(quantile(np.where(distances > 0, distances, np.nan)), nan=1)
    for parts, centre, scale, reach in zip(batch, centres.tolist(), scales.tolist(), largest.tolist(), strict=True):
        parts._centre, parts.scale = centre, scale
        if reach > _TAMEST * scale:
            parts._tame = parts.values.clip(centre - _TAMEST * scale, centre + _TAMEST * scale)


def _take_seasons(dated: list["Parts"]) -> None:
    """Estimate the calendar's cycles, beside any others that a search has found."""
    for batch in _batches(dated, [parts._dates for parts in dated]):
        folds = calendar_folds(batch[0].timeline)
        values = np.array([parts._tame - sum(signal for _, signal in parts._searched_cycles()) for parts in batch])
        seasons = find_seasons(values, folds)
        for row, parts in enumerate(batch):
            pairs = zip(folds, seasons, strict=True)
            parts._seasons = [(fold.period, season[row]) for fold, season in pairs if season[row].any()]


def _search(found: list["Parts"], periods: Sequence[float]) -> None:
    """Find all else in what the calendar's cycles leave."""
    keys = {id(p): (_width(p._places[-1] + 1), _width(len(p._seen)), p._expected(periods)) for p in found}
    for batch in _batches(found, list(keys.values())):
        width, filled, expected = keys[id(batch[0])]
        values, seasonal = np.full((len(batch), width), np.nan), np.zeros(len(batch))
        for row, parts in enumerate(batch):
            rest = parts._tame[parts._seen] - parts._centre
            if parts._seasons:
                seasons = np.sum([signal[parts._seen] for _, signal in parts._seasons], 0)
                rest, seasonal[row] = rest - seasons, variance(seasons / parts.scale)
            values[row, parts._places] = rest / parts.scale
        separation = Separation(values, filled, list(expected), seasonal)
        for row, parts in enumerate(batch):
            parts._all, parts._row = separation, row


class Parts:
    """One channel as level + trend + cycles + shifts + spikes + wander + noise. `split` makes it.

    Each part is a new `(time,)` signal in the channel's units, and exactly zero where there is no evidence for it. All
    tests are relative to the series' own `scale`, so a change of units changes nothing.
    """

    def __init__(self, values: np.ndarray, timeline: Timeline) -> None:
        self.values, self.timeline, self.length, self.scale = values, timeline, len(values), 1.0
        self._seen = np.flatnonzero(~np.isnan(values))
        clock = np.arange(self.length) if timeline.slots is None else timeline.slots
        self._clock = clock - clock[self._seen[0]]  # each position's column in the search
        self._places = self._clock[self._seen]
        self._tame, self._centre, self._row = values, 0.0, 0
        self._seasons: list[tuple[float, np.ndarray]] = []
        self._all: Separation

    @cached_property
    def _dates(self) -> bytes:
        return self.timeline.clock.to_numpy().tobytes() + f"{self.timeline.clock.unit} {self.timeline.step}".encode()

    def _expected(self, named: Sequence[float]) -> tuple[float, ...]:
        """The periods that the user or the calendar suggests, and that are not yet found."""
        periods = dict.fromkeys([*named, *calendar_periods(self.timeline)])
        return tuple(period for period in periods if not any(_is_same(period, found) for found, _ in self._seasons))

    def _signal(self, columns: np.ndarray) -> np.ndarray:
        """A row of the search in the channel's units and positions, with straight lines across the gaps."""
        return fill_gaps(columns[self._places] * self.scale, self._seen, self.length)

    def _searched_cycles(self) -> list[tuple[float, np.ndarray]]:
        cycles = []
        for cycle in self._all.cycles if hasattr(self, "_all") else ():
            if period := float(cycle.period[self._row]):
                signal = cycle.signal[self._row] * self.scale
                if len(self._seen) == self.length:
                    cycles.append((period, signal[self._places]))
                    continue
                # Before the first value and after the last, the nearest repeat goes on.
                beyond = (self._clock - self._clock.clip(0, self._places[-1])) / period
                places = self._clock - period * np.sign(beyond) * np.ceil(np.abs(beyond))
                cycles.append((period, np.interp(places, np.arange(len(signal)), signal)))
        return cycles

    @property
    def cycles(self) -> list[tuple[float, np.ndarray]]:
        """The period and signal of each cycle, strongest first. Cycles go on through the gaps."""
        if not self._seasons:
            return self._searched_cycles()
        cycles = {period: signal.copy() for period, signal in self._seasons}
        for period, signal in self._searched_cycles():
            period = next((known for known in cycles if _is_same(period, known)), period)
            cycles[period] = signal + cycles.get(period, 0)
        return sorted(cycles.items(), key=lambda cycle: -np.abs(cycle[1]).mean())

    @property
    def trend(self) -> np.ndarray:
        """The trend, around its mean."""
        if not self._all.degree[self._row]:
            return np.zeros(self.length)
        trend = self._all.trend[self._row]
        return self._signal(trend - trend[self._places].mean())

    @property
    def shifts(self) -> list[Event]:
        """The level shifts, in time order."""
        jumps = self._all.jumps[self._row, self._places]
        (places,) = jumps.nonzero()
        starts, sizes = self._seen[places].tolist(), (jumps[places] * self.scale).tolist()
        return [Event(start, self.length, start, size) for start, size in zip(starts, sizes, strict=True)]

    @property
    def _tame_spikes(self) -> np.ndarray:
        signal = np.zeros(self.length)
        signal[self._seen] = self._all.spikes[self._row, self._places] * self.scale
        return signal

    @property
    def spike_signal(self) -> np.ndarray:
        """The spikes and dips, and zero between them."""
        wild = 0 if self._tame is self.values else np.nan_to_num(self.values - self._tame)
        return self._tame_spikes + wild

    @property
    def without_spikes(self) -> np.ndarray:
        """The values less `spike_signal`, without the rounding that subtracting a huge spike brings."""
        return self._tame - self._tame_spikes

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


def _is_same(period: float, other: float) -> bool:
    return abs(period / other - 1) < _SAME_PERIOD
