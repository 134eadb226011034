"""Comparing the repeats of a folded series, harmonic by harmonic: whether they agree, and how they drift."""

import numpy as np
from scipy import fft, ndimage
from scipy.special import expit, gammaincc, softmax

from .changes import NEARBY_LINES, OUTLIER, TINY, calm_changes
from .folds import Fold
from .rows import quantile, running_sums, spread

# Set on the tuning half of the official pairs (benchmarks/seasons.py), and on simulated series.
_DRIFTS = np.geomspace(0.03, 1.5, 7)  # a harmonic's variance from one repeat to the next, over that of its noise
_DRIFT_ODDS = -0.5 * (np.log(_DRIFTS / 0.22) / 0.5) ** 2  # the log of a prior, around what agencies' filters assume
_STEADY_ODDS = 1.0  # the log of the prior odds that a cycle does not drift at all
_CLEAR = 1.5  # standard errors by which a harmonic must top its noise
_FALSE_ALARMS = 1e-3  # the chance that each test takes noise for a cycle
_LOW_HARMONICS = 6  # a cycle has some of these; a lone higher one is a cycle of its own
_ALONE = 10  # times the power of the harmonics around it
_MOST_SURPRISE = 3  # that one of the higher harmonics can add to the test
_ROUNDING = 1e-4  # of the series' spread


def _over_lines(harmonics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each harmonic as a sum of ever faster waves over the lines, and their power: `(rows, harmonics, lines)`."""
    waves = fft.dct(np.ascontiguousarray(harmonics.mT), norm="ortho")
    return waves, waves.real**2 + waves.imag**2


def smoothed(harmonics: np.ndarray, fold: Fold) -> np.ndarray:
    """The expected value of `(rows, lines, harmonics)`, if each is a random walk over the lines, plus noise.

    The cosine transform makes such a walk's terms independent, so the likelihood and the filter are both products.
    """
    (waves, power), lines = _over_lines(harmonics[..., 1:]), fold.lines
    drifts = np.append(0, _DRIFTS)[:, None]
    variances = 1 + drifts / (2 - 2 * np.cos(np.pi * np.arange(1, lines) / lines))  # (drifts, lines - 1)
    noise = power[..., 1:] @ (1 / variances).T / (lines - 1) + TINY**2  # (rows, harmonics, drifts)
    likelihood = -(lines - 1) * np.log(noise / noise[..., :1]) - np.log(variances).sum(1)
    # A harmonic's mean is shrunk by its noise, and dropped unless it clearly tops that.
    usual = _among_neighbours(power[..., 0] / _among_neighbours(noise[..., len(drifts) // 2], 1), 0)
    kept = (1 - 1 / usual) * (usual > 1 + _CLEAR / np.sqrt(_neighbours(usual.shape[1], 0)))
    # The strong harmonics decide together whether the cycle drifts, by the likelihood of the two slowest drifts.
    drifts_at_all = expit((np.maximum(likelihood[..., 1:3].max(2), -1) * kept).sum(1) - _STEADY_ODDS)
    is_there = np.maximum(kept, expit(likelihood[..., 1:].max(2) - 2 * _STEADY_ODDS))
    gains = softmax(likelihood[..., 1:] + _DRIFT_ODDS, 2) @ (1 - 1 / variances[1:])
    waves[..., 1:] *= gains * (drifts_at_all[:, None] * is_there)[..., None]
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
    (low, high), sums = _neighbourhoods(values.shape[1], least), running_sums(values)
    return np.maximum(sums.take(high, 1) - sums.take(low, 1), 0) / (high - low) + TINY**2


def is_seasonal(values: np.ndarray, fold: Fold) -> np.ndarray:
    """Whether the mean of each row's repeats stands out from the differences between them."""
    changes = calm_changes(fold.gather(values), fold, 1.5 * OUTLIER, holds_cycle=True)
    lines = fold.cells // fold.width
    _, power = _over_lines(fft.rfft(changes[:, :lines])[..., 1:])
    if fold.inner:
        power = power[:, np.arange(1, power.shape[1] + 1) % fold.inner > 0]
    # The slowest waves over the lines are left out of the noise, since a drifting cycle makes them too.
    skipped = 1 + lines // 8
    noise, freedom = power[..., skipped:].mean(2), lines - skipped
    if lines < 2 * NEARBY_LINES:
        noise = np.maximum(_among_neighbours(noise, 1), noise / 2)
        freedom = freedom * np.minimum(_neighbours(noise.shape[1], 1), 2)
    noise += (_ROUNDING * spread(values - quantile(values)[:, None], 0.9)[:, None]) ** 2 / fold.width + TINY**2
    surprise = freedom * np.log1p(power[..., 0] / noise / freedom)  # minus the log of its chance, by the F test
    low = _LOW_HARMONICS * (3 if fold.inner else 1)
    surprise[:, low:] = np.minimum(surprise[:, low:], _MOST_SURPRISE)
    if fold.width % 2 == 0 and surprise.shape[1] > 1:
        surprise[:, -1] /= 2  # the fastest harmonic has no phase, and half the freedom
    counts = np.unique(np.minimum([1, 2, low, 4 * low, 16 * low], surprise.shape[1]))
    return (gammaincc(counts, surprise.cumsum(1)[:, counts - 1]) < _FALSE_ALARMS).any(1)


def stands_alone(harmonics: np.ndarray, fold: Fold) -> np.ndarray:
    """The high harmonics, `(rows, harmonics)`, that tower over their neighbours, as 30 days do in a year."""
    power = np.abs(harmonics.mean(1)) ** 2
    if fold.inner or power.shape[1] <= _LOW_HARMONICS + 1:
        return np.zeros(power.shape, bool)
    # The next harmonic on either side is passed over, since a cycle between two leaks into both.
    around = ndimage.maximum_filter(power, footprint=[[1, 1, 1, 0, 0, 0, 1, 1, 1]], mode="constant")
    return (power > _ALONE * around) & (np.arange(power.shape[1]) > _LOW_HARMONICS)
