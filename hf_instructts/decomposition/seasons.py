"""Cycles of a known period, such as the calendar's, which drift from one repeat to the next on a wandering level.

The work is done on the changes from one point to the next, where a wandering level is plain noise and a level shift is
one outlier. Outliers are cut back, the changes are folded into a line for each repeat, and each harmonic of a line is
smoothed over the lines, as far as its own noise calls for.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from scipy.special import gammaincc

from .folds import Fold
from .rows import bridged, centred_mean, groups, in_sigmas, mean, quantile, running_median, spread, zeroed

# Set on the tuning half of the official pairs (benchmarks/seasons.py), and on simulated series.
_ROUNDS = 2  # of cutting outliers back and smoothing
_OUTLIER = 2.5  # standard deviations, past which a change counts for less and less
_NEARBY_LINES = 7  # the repeats that give a first guess at a line
_CALM_LINES = 5  # the repeats over which the size of the noise is measured
_CALM_SHARE = 0.7  # the quantile that measures it
_DRIFTS = np.geomspace(0.03, 1.5, 7)  # a harmonic's variance from one repeat to the next, over that of its noise
_DRIFT_ODDS = -0.5 * (np.log(_DRIFTS / 0.22) / 0.5) ** 2  # the log of a prior, around what agencies' filters assume
_STEADY_ODDS = 1.0  # the log of the prior odds that a cycle does not drift at all
_FALSE_ALARMS = 1e-3  # the chance that each test takes noise for a cycle
_KNOTS = 12  # points in a repeat at which the level is followed
_LOW_HARMONICS = 6  # a cycle has some of these; a lone higher one is a cycle of its own
_ALONE = 10  # times the power of the harmonics around it
_POWERS = np.array([1, 0.5, 0])  # the transforms: none, the square root and the logarithm
_TINY = 1e-12  # of the series' mean size


def find_seasons(values: np.ndarray, folds: list[Fold]) -> list[np.ndarray]:
    """What the cycle of each fold adds to `(rows, time)` values, in their gaps too; zero in a row that has none."""
    if not folds:
        return []
    size = np.maximum(mean(np.abs(values)), np.finfo(float).tiny)[:, None]
    rest, seasons = values / size, []
    for fold in folds:
        season = np.zeros(values.shape)
        if len(rows := np.flatnonzero(_is_seasonal(rest, fold))):
            for index, group in groups(_best_power(rest[rows], fold)):
                season[rows[group]] = _amounts(rest[rows[group]], fold, _POWERS[index])
        rest = rest - season
        seasons.append(season * size)
    return seasons


def _transformed(values: np.ndarray, power: float) -> np.ndarray:
    return np.log(values) if power == 0 else values**power / power


def _restored(values: np.ndarray, power: float) -> np.ndarray:
    return np.exp(values) if power == 0 else np.maximum(values * power, 0) ** (1 / power)


def _best_power(values: np.ndarray, fold: Fold) -> np.ndarray:
    """Which of `_POWERS` makes each row's changes repeat best: a likelihood, with the noise measured locally."""
    costs, lowest = np.full((len(_POWERS), len(values)), np.inf), np.fmin.reduce(values, 1)
    cells = fold.gather(values)
    for index, power in enumerate(_POWERS):
        if not len(rows := np.flatnonzero((power == 1) | (lowest > 0) | ((lowest == 0) & (power > 0)))):
            continue
        changes = np.diff(_transformed(cells[rows], power))
        sigma = _local_sigma(changes[:, fold.width :] - changes[:, : -fold.width], fold.width)
        stretch = mean(np.log(np.maximum(cells[rows], mean(cells[rows])[:, None] / 100))) if power < 1 else 0
        costs[index, rows] = np.log(sigma).mean(1) + (1 - power) * stretch
    costs[0] -= 2 / fold.cells  # a tie goes to plain addition
    return costs.argmin(0)


def _amounts(values: np.ndarray, fold: Fold, power: float) -> np.ndarray:
    """The cycle, estimated on transformed values, as the amount that it adds to the values themselves."""
    if power == 1:
        return fold.scatter(_season(values, fold))
    values = _transformed(values, power)
    cells = _season(values, fold)
    season = fold.scatter(cells)
    adjusted = bridged(values - season)
    # Restoring stretches the peaks more than the troughs, which would move the level.
    level = centred_mean(bridged(fold.gather(adjusted)), fold.width)
    with_cycle, without = (_level(_restored(one, power), values, fold) for one in (level + cells, level))
    growth = fold.scatter(with_cycle / np.maximum(without, _TINY * with_cycle + 1e-300))
    return _restored(adjusted + season, power) - _restored(adjusted, power) * growth


def _level(cells: np.ndarray, values: np.ndarray, fold: Fold) -> np.ndarray:
    """The running mean over a repeat, without the places in it that never hold a value, such as weekends."""
    is_used = fold.table(~np.isnan(fold.gather(values))).any(1)
    weights = np.tile(is_used / is_used.mean(1, keepdims=True), fold.lines)[:, : fold.cells]
    return centred_mean(cells * weights, fold.width)


def _season(values: np.ndarray, fold: Fold) -> np.ndarray:
    """The cycle in each cell, `(rows, cells)`, with a mean of zero over any repeat."""
    changes = _first_guess(fold.gather(values), fold)
    for _ in range(_ROUNDS + (fold.period != fold.width)):
        rest = fold.gather(values - fold.scatter(_summed(changes, fold)))
        measured = fft.rfft(changes + _calm_changes(rest, fold, _OUTLIER))
        changes = fft.irfft(harmonics := _smoothed(measured, fold), fold.width)
    if fold.inner:
        harmonics[..., :: fold.inner] = 0
    harmonics *= ~_stands_alone(measured, fold)[:, None]
    season = _summed(fft.irfft(harmonics, fold.width), fold)
    season -= _level(season, values, fold)
    if not fold.inner:
        season *= _gain(fold.gather(values - fold.scatter(season)), season, fold.width)
        season -= _level(season, values, fold)
    return season


def _summed(changes: np.ndarray, fold: Fold) -> np.ndarray:
    season = changes.reshape(len(changes), -1).cumsum(1)[:, : fold.cells]
    return season - centred_mean(season, fold.width)


def _first_guess(cells: np.ndarray, fold: Fold) -> np.ndarray:
    """The changes of the median of nearby repeats, each less its level: `(rows, lines, width)`."""
    filled, is_long = bridged(cells), fold.width >= 2 * _KNOTS
    if is_long:  # medians of so many changes would add up to a random walk
        table = fold.table(cells - centred_mean(filled, fold.width))
    else:
        changes = _changes(filled)
        changes -= _slope(changes, fold.width)
        table = fold.table(np.where(np.isnan(cells), np.nan, changes))
    table.reshape(len(cells), -1)[:, fold.cells :] = np.nan
    nearby = min(_NEARBY_LINES, fold.lines)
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


def _calm_changes(rest: np.ndarray, fold: Fold, limit: float, holds_cycle: bool = False) -> np.ndarray:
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
    bound = limit * _local_sigma(np.where(is_seen, values, np.nan), width)
    return values / np.maximum(np.abs(values) / bound, 1) ** 2


def _local_sigma(values: np.ndarray, width: int) -> np.ndarray:
    """A robust standard deviation around each point, from `_CALM_LINES` repeats of `width` points or more."""
    width, length = max(width, _KNOTS), values.shape[1]
    window = min(_CALM_LINES * width, length)
    sizes = spread(sliding_window_view(values, window, 1)[:, ::width], _CALM_SHARE)
    sizes = np.fmax(zeroed(bridged(sizes)) / in_sigmas(_CALM_SHARE), _TINY)
    return sizes.take(((np.arange(length) - (window - width) // 2) // width).clip(0, sizes.shape[1] - 1), 1)


def _over_lines(harmonics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each harmonic as a sum of ever faster waves over the lines, and their power: `(rows, harmonics, lines)`."""
    waves = fft.dct(np.ascontiguousarray(harmonics.mT), norm="ortho")
    return waves, waves.real**2 + waves.imag**2


def _smoothed(harmonics: np.ndarray, fold: Fold) -> np.ndarray:
    """The expected value of `(rows, lines, harmonics)`, if each is a random walk over the lines, plus noise.

    The cosine transform makes such a walk's terms independent, so the likelihood and the filter are both products.
    """
    (waves, power), lines = _over_lines(harmonics[..., 1:]), fold.lines
    drifts = np.append(0, _DRIFTS)[:, None]
    variances = 1 + drifts / (2 - 2 * np.cos(np.pi * np.arange(1, lines) / lines))  # (drifts, lines - 1)
    noise = power[..., 1:] @ (1 / variances).T / (lines - 1) + _TINY**2  # (rows, harmonics, drifts)
    likelihood = -(lines - 1) * np.log(noise / noise[..., :1]) - np.log(variances).sum(1)
    # A harmonic's mean is shrunk by its noise.
    usual = _among_neighbours(power[..., 0] / _among_neighbours(noise[..., len(drifts) // 2], 1), 0)
    kept = (1 - 1 / usual) * (usual > 1 + 1.5 / np.sqrt(_neighbours(usual.shape[1], 0)))
    odds = likelihood[..., 1:] + _DRIFT_ODDS
    odds = np.exp(odds - odds.max(2, keepdims=True))
    odds /= odds.sum(2, keepdims=True)
    # The strong harmonics decide together whether the cycle drifts.
    evidence = (np.maximum(likelihood[..., 1:3].max(2), -1) * kept).sum(1)
    drifts_at_all = 1 / (1 + np.exp(np.clip(_STEADY_ODDS - evidence, -30, 30)))
    gains = odds @ (1 - 1 / variances[1:])
    own = 1 / (1 + np.exp(np.clip(2 - likelihood[..., 1:].max(2), -30, 30)))
    waves[..., 1:] *= gains * (drifts_at_all[:, None] * np.maximum(kept, own))[..., None]
    waves[..., 0] *= kept
    return np.pad(fft.idct(waves, norm="ortho").mT, ((0, 0), (0, 0), (1, 0)))


def _neighbours(harmonics: int, least: int) -> np.ndarray:
    """How many harmonics `_among_neighbours` averages for each."""
    low, high = _neighbourhoods(harmonics, least)
    return high - low


def _neighbourhoods(harmonics: int, least: int) -> tuple[np.ndarray, np.ndarray]:
    index = np.arange(harmonics)
    reach = np.maximum(index // _LOW_HARMONICS, least)
    return np.maximum(index - reach, 0), np.minimum(index + reach + 1, harmonics)


def _among_neighbours(values: np.ndarray, least: int) -> np.ndarray:
    """`(rows, harmonics)` averaged with at least `least` on either side, and with more for the higher harmonics."""
    (low, high), sums = _neighbourhoods(values.shape[1], least), np.pad(values, ((0, 0), (1, 0))).cumsum(1)
    return np.maximum(sums.take(high, 1) - sums.take(low, 1), 0) / (high - low) + _TINY**2


def _is_seasonal(values: np.ndarray, fold: Fold) -> np.ndarray:
    """Whether the mean of each row's repeats stands out from the differences between them."""
    changes = _calm_changes(fold.gather(values), fold, 1.5 * _OUTLIER, holds_cycle=True)
    lines = fold.cells // fold.width
    _, power = _over_lines(fft.rfft(changes[:, :lines])[..., 1:])
    if fold.inner:
        power = power[:, np.arange(1, power.shape[1] + 1) % fold.inner > 0]
    # The slowest waves over the lines are left out of the noise, since a drifting cycle makes them too.
    skipped = 1 + lines // 8
    noise, freedom = power[..., skipped:].mean(2), lines - skipped
    if lines < 2 * _NEARBY_LINES:
        noise = np.maximum(_among_neighbours(noise, 1), noise / 2)
        freedom = freedom * np.minimum(_neighbours(noise.shape[1], 1), 2)
    noise += (
        fold.width * (1e-4 * spread(values - quantile(values)[:, None], 0.9)[:, None] / fold.width) ** 2 + _TINY**2
    )
    surprise = freedom * np.log1p(power[..., 0] / noise / freedom)  # minus the log of its chance, by the F test
    low = _LOW_HARMONICS * (3 if fold.inner else 1)
    surprise[:, low:] = np.minimum(surprise[:, low:], 3)
    if fold.width % 2 == 0 and surprise.shape[1] > 1:
        surprise[:, -1] /= 2  # the fastest harmonic has no phase, and half the freedom
    counts = np.unique(np.minimum([1, 2, low, 4 * low, 16 * low], surprise.shape[1]))
    return (gammaincc(counts, surprise.cumsum(1)[:, counts - 1]) < _FALSE_ALARMS).any(1)


def _stands_alone(harmonics: np.ndarray, fold: Fold) -> np.ndarray:
    """The high harmonics, `(rows, harmonics)`, that tower over their neighbours, as 30 days do in a year."""
    power = np.abs(harmonics.mean(1)) ** 2
    if fold.inner or power.shape[1] <= _LOW_HARMONICS + 1:
        return np.zeros(power.shape, bool)
    # The next harmonic on either side is passed over, since a cycle between two leaks into both.
    around = ndimage.maximum_filter(power, footprint=[[1, 1, 1, 0, 0, 0, 1, 1, 1]], mode="constant")
    return (power > _ALONE * around) & (np.arange(power.shape[1]) > _LOW_HARMONICS)


def _gain(rest: np.ndarray, season: np.ndarray, width: int) -> np.ndarray:
    """How much stronger or weaker than its neighbours each repeat is, as a cloudy day is than sunny ones.

    Noise looks as much like the cycle as like the cycle a quarter turn on, so only the excess counts.
    """
    lines = season.shape[1] // width
    rest = bridged(rest)
    rest = rest - centred_mean(rest, width)
    bound = 2 * np.abs(season).max(1, keepdims=True)
    rest = rest.clip(-bound, bound)
    spectrum = fft.rfft(season, size := fft.next_fast_len(season.shape[1], real=True))
    turned = fft.irfft(1j * spectrum, size)[:, : season.shape[1]]
    energy = centred_mean(season**2, width)
    energy += energy.mean(1, keepdims=True) / 10 + _TINY**2
    along, across = (centred_mean(rest * carrier, width) / energy for carrier in (season, turned))
    ratio = np.abs(along).mean(1) / (np.abs(across).mean(1) + _TINY)
    share = np.where(ratio > 1.2 + 3 / lines**0.5, 1 - 1 / np.maximum(ratio, 1) ** 2, 0)
    return np.maximum(1 + share[:, None] * centred_mean(along, max(width // 2, 1)), 0)
