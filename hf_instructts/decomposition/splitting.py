"""Splitting channels into their parts: the cycles of known period, then a search of what they leave."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..core.timeline import Timeline
from .feasts import Feasts
from .folds import Fold, calendar_folds, calendar_periods, plain_fold
from .layout import Layout, batches, lay_out
from .parts import Parts, Season, is_same_period
from .seasons import echoing_period, find_season
from .separation import Separation

_LOW_HARMONICS, _IN_STEP = 6, 0.25  # a harmonic strays by at most this share of a repeat
_FAINTEST_SEASON, _FAINTEST_ECHO = 0.03, 0.3  # of the other cycles' swing: less may be what their fit has left
_CUSTOMARY_PERIODS = (4, 7, 12, 24, 52)  # what a calendar gives to series whose dates have been left off


def split(
    channels: Iterable[np.ndarray], periods: Sequence[float] = (), timelines: Sequence[Timeline] | None = None
) -> list[Parts]:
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
    undated = {index: parts for index, parts in found.items() if index not in dated}
    seasonal = {index: found[index] for index in dated if seasons[index]}
    found |= _search(layouts, _better_seasons(layouts, seasonal) | _missed_seasons(layouts, undated, periods), periods)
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
            cycles, swells = find_season(rest - signals, fold)
            signals += cycles
            rest -= signals + swells
            for row in np.flatnonzero(signals.any(1)):
                found[batch[row]].append(Season(fold.period, signals[row], swells[row], names[row]))
    return dict(found)


def _better_seasons(layouts: list[Layout], found: dict[int, Parts]) -> dict[int, Sequence[Season]]:
    """The calendar's cycles once more, for the channels that have other cycles, which blur them."""
    cycles = {index: parts.searched_cycles(rough=True) for index, parts in found.items()}
    others = {index: np.sum([signal for _, signal in some], 0) for index, some in cycles.items() if some}
    seasons = _calendar_seasons(layouts, {index: layouts[index].tame - other for index, other in others.items()})
    return {
        index: [season for season in some if np.ptp(season.signal) > _FAINTEST_SEASON * np.ptp(others[index])]
        for index, some in seasons.items()
    }


def _missed_seasons(
    layouts: list[Layout], found: dict[int, Parts], named: Sequence[float]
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
            others = np.array([_beside(found[index], fold) for index in batch])
            signals, swells = find_season(np.array([layouts[index].tame for index in batch]) - others, fold)
            for index, signal, swell, other in zip(batch, signals, swells, others, strict=True):
                if np.ptp(signal) > max(_FAINTEST_ECHO * np.ptp(other), 2 * found[index].rounding):
                    seasons[index] = [Season(fold.period, signal, swell)]
    return seasons


def _common_period(parts: Parts) -> float:
    """The customary period of which the search has found the most harmonics one by one, if several; else 0."""
    if len(periods := parts.searched_periods) < 2:
        return 0
    counts = [sum(_is_harmonic(period, whole, parts.length) for period in periods) for whole in _CUSTOMARY_PERIODS]
    return _CUSTOMARY_PERIODS[counts.index(max(counts))] if max(counts) > 1 else 0


def _beside(parts: Parts, fold: Fold) -> np.ndarray:
    """The sum of the cycles that the search has found, less the harmonics of a fold's period."""
    others = [cycle for cycle in parts.searched_cycles() if not _is_harmonic(cycle[0], fold.period, parts.length)]
    return sum((signal for _, signal in others), np.zeros(parts.length))


def _is_harmonic(period: float, whole: float, length: int) -> bool:
    """Whether a cycle keeps step with a low harmonic of a `whole` period, from one end of the series to the other."""
    harmonic = min(max(round(whole / period), 1), _LOW_HARMONICS)
    return abs(length / period - length * harmonic / whole) < _IN_STEP


def _search(layouts: list[Layout], seasons: dict[int, Sequence[Season]], named: Sequence[float]) -> dict[int, Parts]:
    """Find all else in what the `seasons` leave of the channels with these indices."""
    keys, found = {}, dict[int, Parts]()
    for index, known in seasons.items():
        suggested = dict.fromkeys([*named, *calendar_periods(layouts[index].timeline)])
        expected = [period for period in suggested if not any(is_same_period(period, one.period) for one in known)]
        keys[index] = layouts[index].width, layouts[index].filled, tuple(expected)
    for batch in batches(layouts, keys):
        width, filled, periods = keys[batch[0]]
        values, seasonal = np.full((len(batch), width), np.nan), np.zeros(len(batch))
        for row, index in enumerate(batch):
            layout = layouts[index]
            values[row, layout.columns] = (layout.tame[layout.seen] - layout.centre) / layout.scale
            for season in seasons[index]:
                values[row, layout.columns] -= (signal := (season.signal + season.swell)[layout.seen] / layout.scale)
                seasonal[row] += signal.var()
        separation = Separation(
            values, filled, list(periods), seasonal, np.array([layouts[index].zero for index in batch])
        )
        found |= {index: Parts(layouts[index], seasons[index], separation, row) for row, index in enumerate(batch)}
    return found
