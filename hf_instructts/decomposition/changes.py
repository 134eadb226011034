"""The changes from each cell of a folded series to the next, without their outliers.

Among the changes, a wandering level is plain noise, and a level shift is one outlier.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .folds import Fold
from .rows import bridged, centred_mean, in_sigmas, quantile, running_median, sample, spread, zeroed

# Set on the tuning half of the official pairs (benchmarks/seasons.py), and on simulated series.
OUTLIER = 2.5  # standard deviations, past which a change counts for less and less
NEARBY_LINES = 7  # the repeats that give a first guess at a line
_CALM_LINES = 5  # the repeats over which the size of the noise is measured
_CALM_SHARE, _CALM_SAMPLE = 0.7, 300  # the quantile that measures it, and the most points that it is taken of
_KNOTS = 12  # points in a repeat at which the level is followed
TINY = 1e-12  # of the series' mean size


def first_guess(cells: np.ndarray, fold: Fold) -> np.ndarray:
    """The changes of the median of nearby repeats, each less its level: `(rows, lines, width)`."""
    filled, is_long = bridged(cells), fold.width >= 2 * _KNOTS
    if is_long:  # medians of so many changes would add up to a random walk
        table = fold.table(cells - centred_mean(filled, fold.width))
    else:
        changes = _changes(filled)
        changes -= _slope(changes, fold.width)
        table = fold.table(np.where(np.isnan(cells), np.nan, changes))
    table.reshape(len(cells), -1)[:, fold.cells :] = np.nan
    nearby = min(NEARBY_LINES, fold.lines)
    medians = quantile(sliding_window_view(table, nearby, 1))
    medians = medians[:, (np.arange(fold.lines) - nearby // 2).clip(0, fold.lines - nearby)]
    if is_long:
        medians = bridged(medians.reshape(len(cells), -1)).reshape(medians.shape)
        return medians - np.roll(medians, 1, 2)
    if np.isnan(medians).any():  # a long gap takes the median of all repeats, and a weekend that of its bridges
        overall, bridges = quantile(table.mT), quantile(fold.table(changes).mT)
        medians = np.where(np.isnan(medians), np.where(np.isnan(overall), bridges, overall)[:, None], medians)
    return medians - medians.mean(2, keepdims=True)


def _changes(values: np.ndarray) -> np.ndarray:
    """The change into each point. The first has the usual change of those after it."""
    changes = np.diff(values, prepend=0)
    changes[:, 0] = quantile(changes[:, 1 : _KNOTS + 2])
    return changes


def _slope(changes: np.ndarray, width: int) -> np.ndarray:
    return running_median(centred_mean(changes, width), 2 * width + 1)


def calm_changes(rest: np.ndarray, fold: Fold, limit: float, holds_cycle: bool = False) -> np.ndarray:
    """The changes of `(rows, cells)` values, without their outliers and their slope: `(rows, lines, width)`.

    In a long repeat, outliers are judged at two scales: the changes between `_KNOTS` medians, and what lies between.
    """
    filled, block = bridged(rest), max(fold.width // _KNOTS, 1)
    knots, is_seen, width = filled, ~np.isnan(rest), round(fold.width / block)
    if block > 1:
        blocks = np.pad(rest, ((0, 0), (0, -fold.cells % block)), constant_values=np.nan).reshape(len(rest), -1, block)
        knots = (quantile(blocks) - quantile(-blocks)) / 2
        knots, is_seen = bridged(knots), ~np.isnan(knots)
    changes = _changes(knots)
    slope = _slope(changes, width) if holds_cycle else running_median(changes, min(_KNOTS, knots.shape[1] // 2) | 1)
    changes = slope + _cut_back(changes - slope, is_seen, width, limit)
    changes -= centred_mean(changes, width)
    if block == 1:
        changes[:, 0] = 0
        return fold.table(changes)
    between = Fold(np.maximum(np.arange(fold.cells) - (block - 1) / 2, 0) / block, 1, 1)
    ends = ((0, 0), (0, 1))
    level = between.scatter(np.pad(changes.cumsum(1), ends, "edge"))
    quick = filled - between.scatter(np.pad(knots, ends, "edge"))
    quick = fold.table(_cut_back(quick, ~np.isnan(rest), fold.width, limit))
    return fold.table(np.diff(level, prepend=level[:, :1])) + quick - np.roll(quick, 1, 2)


def _cut_back(values: np.ndarray, is_seen: np.ndarray, width: int, limit: float) -> np.ndarray:
    """Values within `limit` local standard deviations stay. One that is twice as far counts half as much as those."""
    bound = limit * local_sigma(np.where(is_seen, values, np.nan), width)
    return values / np.maximum(np.abs(values) / bound, 1) ** 2


def local_sigma(values: np.ndarray, width: int) -> np.ndarray:
    """A robust standard deviation around each point, from `_CALM_LINES` repeats of `width` points or more."""
    width, length = max(width, _KNOTS), values.shape[1]
    window = min(_CALM_LINES * width, length)
    sizes = spread(sample(sliding_window_view(values, window, 1)[:, ::width], _CALM_SAMPLE), _CALM_SHARE)
    sizes = np.fmax(zeroed(bridged(sizes)) / in_sigmas(_CALM_SHARE), TINY)
    return sizes.take(((np.arange(length) - (window - width) // 2) // width).clip(0, sizes.shape[1] - 1), 1)
