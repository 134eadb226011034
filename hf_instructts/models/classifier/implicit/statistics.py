"""Statistics of a series, in few words. Checkpoints are trained on this wording: a change needs a new version."""

from decimal import ROUND_HALF_EVEN, Context, Decimal

import numpy as np
from scipy import ndimage, signal, stats
from scipy.spatial.distance import cdist

LISTED_CHANNELS = 3  # more are summed up by their lowest, median and highest value
MAX_CHANNELS = 64
STRETCHES, STRETCH_LENGTH = 8, 64  # the patterns of a long channel that the entropies compare
TOLERANCE = 0.2  # in standard deviations
# A period's autocorrelation must be this many standard errors of white noise's, within the next two bounds.
CHANCE_ERRORS, WEAKEST_REPEAT = 4, (0.3, 0.7)
NEARLY_BEST = 0.8  # of the highest autocorrelation: a shorter lag that reaches this is the period
NAMES = ("mean", "variance", "skew", "kurtosis", "SampEn", "ApEn", "trend", "period")


def describe_statistics(values: np.ndarray) -> str:
    """Word the statistics of `(channels, time)` values, in which NaN is a gap."""
    present = np.flatnonzero(np.isfinite(values).any(axis=1))
    if len(values) <= LISTED_CHANNELS:
        rows = [_words(channel) if index in present else ["none"] * len(NAMES) for index, channel in enumerate(values)]
        columns = [list(column) for column in zip(*rows, strict=True)]
    else:
        chosen = present[np.linspace(0, len(present) - 1, min(len(present), MAX_CHANNELS)).round().astype(int)]
        rows = [_words(values[index]) for index in chosen]
        columns = [_extremes([row[place] for row in rows]) for place in range(len(NAMES))]
    return " ".join(f"{name} {' '.join(column)}" for name, column in zip(NAMES, columns, strict=True))


def entropies(scores: np.ndarray) -> tuple[float, float]:
    """Sample and approximate entropy of `(time,)` standard scores, for patterns of two points that span no gap.

    Where no patterns of three points match, sample entropy is what it would be with one match.
    """
    known = np.isfinite(scores)
    starts = np.flatnonzero(known[:-1] & known[1:])
    if len(starts) > STRETCHES * STRETCH_LENGTH:  # stretches, since single patterns could fall in step with a cycle
        firsts = np.linspace(0, len(starts) - STRETCH_LENGTH, STRETCHES).astype(int)
        starts = starts[(firsts[:, None] + np.arange(STRETCH_LENGTH)).ravel()]
    patterns = np.append(scores, np.nan)[starts[:, None] + np.arange(3)]
    whole = np.isfinite(patterns[:, 2])
    if whole.sum() < 2:
        return 0.0, 0.0
    near = cdist(patterns[:, :2], patterns[:, :2], "chebyshev") <= TOLERANCE
    short = near[whole][:, whole]
    long = short & (cdist(patterns[whole, 2:], patterns[whole, 2:], "chebyshev") <= TOLERANCE)
    short_pairs, long_pairs = ((np.count_nonzero(matches) - len(matches)) / 2 for matches in (short, long))
    sample = np.log((short_pairs or len(short) * (len(short) - 1) / 2) / max(long_pairs, 1))
    return float(sample), float(np.log(near.mean(axis=1)).mean() - np.log(long.mean(axis=1)).mean())


def period(residuals: np.ndarray) -> int | None:
    """The first lag at which detrended `(time,)` standard scores repeat about as well as at any, if they do."""
    known = np.isfinite(residuals)
    filled = np.where(known, residuals, 0)
    if (energy := filled @ filled) < 1e-12 * known.sum():
        return None
    lags = signal.fftconvolve(filled, filled[::-1])[len(filled) - 1 :][: len(filled) // 2 + 2] / energy
    # Scattered gaps take more products from the other lags than from lag 0.
    lags[1:] /= max((known[:-1] & known[1:]).sum() / (known.sum() - 1), known.mean())
    lobes, _ = ndimage.label(lags > 0)
    lags[lobes == 1] = 0  # neighbours are alike without any cycle
    if lags.max() < np.clip(CHANCE_ERRORS / np.sqrt(known.sum()), *WEAKEST_REPEAT):
        return None
    first = lobes[np.argmax(lags >= NEARLY_BEST * lags.max())]
    peak = int(np.argmax(np.where(lobes == first, lags, 0)))
    return peak if peak < len(lags) - 1 else None


def _words(channel: np.ndarray) -> list[str]:
    """One channel's value for each of `NAMES`."""
    times = np.flatnonzero(np.isfinite(channel))
    known = channel[times]
    size = np.abs(known).max() or 1.0
    unit = known / size  # powers of the values themselves could overflow
    centre, spread = unit.mean(), unit.std()
    if spread < 1e-14:
        return [_spell(Decimal(known[0]), 6), *"000000", "none"]
    scores, residuals = np.full((2, len(channel)), np.nan)
    scores[times] = standard = (unit - centre) / spread
    line = np.polynomial.Polynomial.fit(times, standard, 1)  # on a time axis from -1 to 1
    residuals[times] = standard - line(times)
    mean, deviation = Decimal(centre) * Decimal(size), Decimal(spread) * Decimal(size)
    digits = min(mean.adjusted() - deviation.adjusted() + 2, 9)  # down to the deviation's second digit
    skew, kurtosis = stats.moment(standard, [3, 4], center=0) - [0, 3]
    shape = [skew, kurtosis, *entropies(scores), 2 * line.coef[1]]
    return [
        _spell(mean, digits) if digits > 0 else "0",
        _spell(deviation**2, 2),
        *(_spell(Decimal(f"{number:.2f}"), 2) for number in shape),
        str(period(residuals) or "none"),
    ]


def _spell(number: Decimal, digits: int) -> str:
    """A number with so many significant digits, and an exponent only where that is shorter."""
    rounded = Context(digits, ROUND_HALF_EVEN).normalize(number)
    if not rounded:
        return "0"
    return f"{rounded:f}" if -4 <= rounded.adjusted() < max(digits, 6) else f"{rounded:e}".replace("+", "")


def _extremes(words: list[str]) -> list[str]:
    numbers = sorted((word for word in words if word != "none"), key=Decimal)
    return [numbers[0], numbers[len(numbers) // 2], numbers[-1]] if numbers else ["none"]
