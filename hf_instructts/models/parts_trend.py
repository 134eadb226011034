"""The slow and the fast end of a series: its trend and its noise."""

import numpy as np
from numpy.polynomial import legendre
from scipy import fft

_BLOCKS = 256  # trends are fitted to this many block means, so that their cost does not grow with the degree
_MAX_DEGREE = 8
_LOOKAHEAD = 10  # a polynomial term must stand out from this many terms after it
_STANDOUT = {1: 10, 2: 22, 3: 45}  # and by this factor, for a line, a parabola, and anything more
_SHORTEST_WANDER = 6
_GOLDEN = (5**0.5 - 1) / 2


def sample(length: int, count: int = 4096) -> np.ndarray:
    """Up to `count` positions spread over `length`, in step with no period."""
    return np.arange(length) if length <= count else (np.arange(count) * _GOLDEN % 1 * length).astype(int)


def spread(values: np.ndarray, share: float = 0.8) -> float:
    """The size that `share` of the values stay within. At 0.8 it is 1.28 standard deviations of a Gaussian."""
    sizes = np.abs(values[sample(len(values))])
    rank = int(share * (len(sizes) - 1) + 0.5)
    return float(np.partition(sizes, rank)[rank])


def fill_gaps(values: np.ndarray, seen: np.ndarray, length: int) -> np.ndarray:
    """Spread the values at positions `seen` over all positions, with straight lines across the gaps."""
    return values if len(seen) == length else np.interp(np.arange(length), seen, values)


class Polynomials:
    """Least-squares polynomials over the observed positions `seen`."""

    def __init__(self, seen: np.ndarray) -> None:
        self.axis = (seen - seen[0]) * (2 / max(seen[-1] - seen[0], 1)) - 1
        blocks = min(len(seen), _BLOCKS)
        self.starts = np.arange(blocks) * len(seen) // blocks
        self.sizes = np.diff(self.starts, append=len(seen))
        top = min(_MAX_DEGREE + _LOOKAHEAD, blocks - 1)
        self.basis, self.triangle = np.linalg.qr(legendre.legvander(self._means(self.axis), top))

    def _means(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts) / self.sizes

    def fit(self, values: np.ndarray, degree: int) -> np.ndarray:
        """The fitted polynomial at the observed positions. A short series gets a lower degree."""
        terms = min(degree, max(1, len(values) // 6), len(values) - 1) + 1
        weights = np.linalg.solve(self.triangle[:terms, :terms], self._means(values) @ self.basis[:, :terms])
        fitted = np.zeros_like(self.axis)
        for coefficient in (_TO_POWERS[:terms, :terms] @ weights)[::-1]:
            fitted *= self.axis
            fitted += coefficient
        return fitted

    def degree(self, values: np.ndarray, floor: float) -> int:
        """The degree of the trend: 0 if there is none.

        Real series wander, so a term is judged against the terms that follow it and not against white noise. A line
        also counts when it is plain to the eye, as in a random walk that ends far from its start.
        """
        power = (self._means(values) @ self.basis) ** 2 / len(self.starts)
        for degree in range(min(_MAX_DEGREE, max(1, len(values) // 6), len(power) - 1), 0, -1):
            after = power[degree + 1 : degree + 1 + _LOOKAHEAD]
            if power[degree] > floor**2 and power[degree] * len(after) >= _STANDOUT[min(degree, 3)] * after.sum():
                return degree
        share = power[1] / values.var() if len(power) > 1 and power[1] > floor**2 else 0
        return int(share > 0.12 and share * (len(values) - 2) > 8 * (1 - share))


_TO_POWERS = np.array(
    [np.pad(legendre.leg2poly([0] * d + [1]), (0, _MAX_DEGREE - d)) for d in range(_MAX_DEGREE + 1)]
).T


def roughness(values: np.ndarray) -> float:
    """The standard deviation of white noise that would give these third differences."""
    return spread(np.diff(values, 3), 0.6) / (0.84 * 20**0.5) if len(values) > 4 else float(values.std())


def find_noise(values: np.ndarray) -> np.ndarray:
    """What a low-pass filter removes from `(time,)` values.

    Generalised cross-validation picks the cut-off, so white noise goes whole while slow movement stays. Movement with
    a period under `_SHORTEST_WANDER` steps always counts as noise.
    """
    length = len(values)
    spectrum = fft.dct(values, norm="ortho")
    starts = np.unique(np.geomspace(1, length, 200).astype(int) - 1)
    sizes = np.diff(starts, append=length)
    cutoffs = np.geomspace(min(0.5, length / _SHORTEST_WANDER), 2 * length / _SHORTEST_WANDER, 40)
    removed = 1 - 1 / (1 + ((starts + (sizes - 1) / 2) / cutoffs[:, None]) ** 6)  # (cutoffs, bands)
    # Counting each degree of freedom 1.4 times is the usual guard against chance undersmoothing.
    freedom = np.maximum(length - 1.4 * (1 - removed) @ sizes, 1e-3)
    cutoff = cutoffs[np.argmin(removed**2 @ np.add.reduceat(spectrum**2, starts) / freedom**2)]
    return high_pass(values, 2 * length / cutoff)


def high_pass(values: np.ndarray, period: float, order: int = 3) -> np.ndarray:
    """The movement of `(time,)` values that is faster than `period` steps, by a Butterworth filter with no lag."""
    ratio = np.minimum(np.arange(len(values)) * (period / 2 / len(values)), 1e6) ** 2
    return fft.idct(fft.dct(values) * (1 - 1 / (1 + ratio**order)))
