"""Cycles of a known period, such as the calendar's, which drift from one repeat to the next on a wandering level.

The changes from point to point are folded into a line for each repeat (`folds`), their outliers are cut back
(`changes`), and each harmonic of a line is smoothed over the lines as far as its own noise calls for (`repeats`).
"""

import numpy as np
from scipy import fft

from .changes import NEARBY_LINES, OUTLIER, TINY, calm_changes, first_guess, local_sigma
from .folds import FEWEST_LINES, Fold
from .repeats import is_seasonal, smoothed, stands_alone
from .rows import (
    bridged,
    centred_mean,
    count,
    groups,
    in_sigmas,
    mean,
    quantile,
    running_median,
    sample,
    spread,
    zeroed,
)

# Set on the tuning half of the official pairs (benchmarks/seasons.py), and on simulated series.
_ROUNDS = 2  # of cutting outliers back and smoothing
_ECHO = 3.0  # standard deviations, from which a period is worth testing in an undated series
_UNEVEN = 1.2  # the ratio, beyond three standard errors, from which repeats are taken to differ in strength
_SPIKE, _SPIKE_WINDOW = 4.0, 7  # standard deviations from the median of so many points
_POWERS = np.array([1, 0.5, 0])  # the transforms: none, the square root and the logarithm


def find_season(values: np.ndarray, fold: Fold) -> np.ndarray:
    """What the fold's cycle adds to `(rows, time)` values, in their gaps too; zero in a row that has none.

    Returns:
        Of shape `(2, rows, time)`: the cycle, and its swell: what it adds beyond that by multiplying spikes and dips.
    """
    size = np.maximum(mean(np.abs(values)), np.finfo(float).tiny)[:, None]
    values, season = values / size, np.zeros((2, *values.shape))
    if len(rows := np.flatnonzero(is_seasonal(values, fold))):
        for index, group in groups(_best_power(values[rows], fold)):
            season[:, rows[group]] = _amounts(values[rows[group]], fold, _POWERS[index])
    return season * size


def echoing_period(values: np.ndarray, periods: list[float]) -> np.ndarray:
    """The period after which the signs of each row's changes repeat most clearly; 0 where they do after none."""
    best, found = np.full(len(values), _ECHO), np.zeros(len(values))
    if not (periods := [period for period in periods if 3 <= period <= values.shape[1] / FEWEST_LINES]):
        return found
    changes = np.diff(values)
    signs, root = zeroed(np.sign(changes - quantile(sample(changes))[:, None])), np.sqrt(count(changes) + 1)
    for period in periods:
        here, halfway = (np.vecdot(signs[:, lag:], signs[:, :-lag]) for lag in (round(period), round(period) // 2))
        # Smooth movement repeats its signs more at a shorter lag, and a cycle of half the period as much.
        echo = here / root * (here > halfway)
        best, found = np.maximum(best, echo), np.where(echo > best, period, found)
    return found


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
        sigma = local_sigma(changes[:, fold.width :] - changes[:, : -fold.width], fold.width)
        stretch = mean(np.log(np.maximum(cells[rows], mean(cells[rows])[:, None] / 100))) if power < 1 else 0
        costs[index, rows] = np.log(sigma).mean(1) + (1 - power) * stretch
    costs[0] -= 2 / fold.cells  # a tie goes to plain addition
    return costs.argmin(0)


def _amounts(values: np.ndarray, fold: Fold, power: float) -> np.ndarray:
    """The cycle, estimated on transformed values, as the amount that it adds to the values, and its swell."""
    if power == 1:
        return np.stack([fold.scatter(_season(values, fold)), np.zeros(values.shape)])
    values = _transformed(values, power)
    cells, observed = _season(values, fold), fold.gather(values)
    season = fold.scatter(cells)
    adjusted = bridged(values - season)
    # Restoring stretches the peaks more than the troughs, which would move the level.
    if power == 0:
        growth = _level(np.exp(cells), observed, fold)
    else:
        variance = _level(cells**2, observed, fold)
        level = centred_mean(bridged(fold.gather(adjusted)), fold.width)
        growth = 1 + variance / np.maximum(level**2, variance / fold.width + TINY)
    levels = np.stack([_without_spikes(adjusted), adjusted])
    usual, actual = restored = _restored(levels + season, power)
    calm, whole = restored - _restored(levels, power) * fold.scatter(growth)
    # In a dip the cycle shrinks in proportion. By square roots it would take more than there is.
    whole = np.where(actual < usual, calm * actual / np.maximum(usual, TINY), whole)
    return np.stack([calm, whole - calm])


def _without_spikes(values: np.ndarray) -> np.ndarray:
    """A cycle grows with the level, and a spike is no level: taking it out would otherwise leave a hole."""
    usual = running_median(values, _SPIKE_WINDOW)
    sigma = spread(values - usual)[:, None] / in_sigmas(0.8)
    return np.where(np.abs(values - usual) > _SPIKE * sigma, usual, values)


def _level(cells: np.ndarray, observed: np.ndarray, fold: Fold) -> np.ndarray:
    """The running mean over a repeat, without the places in it that are never `observed`, such as weekends."""
    is_used = fold.table(~np.isnan(observed)).any(1)
    weights = np.tile(is_used / is_used.mean(1, keepdims=True), fold.lines)[:, : fold.cells]
    return centred_mean(cells * weights, fold.width)


def _season(values: np.ndarray, fold: Fold) -> np.ndarray:
    """The cycle in each cell, `(rows, cells)`, with a mean of zero over any repeat."""
    changes = first_guess(cells := fold.gather(values), fold)
    for _ in range(_ROUNDS + (fold.period != fold.width)):
        rest = fold.gather(values - fold.scatter(_summed(changes, fold)))
        measured = fft.rfft(changes + calm_changes(rest, fold, OUTLIER))
        changes = fft.irfft(harmonics := smoothed(measured, fold), fold.width)
    if fold.inner:
        harmonics[..., :: fold.inner] = 0
    harmonics *= ~stands_alone(measured, fold)[:, None]
    season = _summed(fft.irfft(harmonics, fold.width), fold)
    season -= _level(season, cells, fold)
    if not fold.inner and fold.lines > NEARBY_LINES:
        season *= _gain(fold.gather(values - fold.scatter(season)), season, fold.width)
        season -= _level(season, cells, fold)
    return season


def _summed(changes: np.ndarray, fold: Fold) -> np.ndarray:
    season = changes.reshape(len(changes), -1).cumsum(1)[:, : fold.cells]
    return season - centred_mean(season, fold.width)


def _gain(rest: np.ndarray, season: np.ndarray, width: int) -> np.ndarray:
    """How much stronger or weaker than its neighbours each repeat is, as a cloudy day is than sunny ones.

    Noise looks as much like the cycle as like the cycle a quarter turn on, so only the excess counts.
    """
    lines = season.shape[1] // width
    rest = bridged(rest)
    rest = rest - centred_mean(rest, width)
    bound = 2 * np.abs(season).max(1, keepdims=True)
    rest = rest.clip(-bound, bound)
    spectrum = fft.rfft(season.astype(np.float32), size := fft.next_fast_len(season.shape[1], real=True))
    turned = fft.irfft(1j * spectrum, size)[:, : season.shape[1]]
    energy = centred_mean(season**2, width)
    energy += energy.mean(1, keepdims=True) / 10 + TINY**2
    along, across = (centred_mean(rest * carrier, width) / energy for carrier in (season, turned))
    ratio = np.abs(along).mean(1) / (np.abs(across).mean(1) + TINY)
    share = np.where(ratio > _UNEVEN + 3 / lines**0.5, 1 - 1 / np.maximum(ratio, 1) ** 2, 0)
    return np.maximum(1 + share[:, None] * centred_mean(along, max(width // 2, 1)), 0)
