"""The slow and the fast end of a series: its trend and its noise. Values have shape `(..., time)`."""

from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre
from scipy import fft

from .rows import groups, in_sigmas, spread, stretched, times, zeroed

MAX_DEGREE = 8
_BLOCKS = 256  # trends are fitted to this many block means, so that their cost does not grow with the degree
_LOOKAHEAD = 10  # a polynomial term must stand out from this many terms after it
_STANDOUT = np.array([10, 22] + [45] * (MAX_DEGREE - 2))  # and by this factor, for a line, a parabola, and so on
_PLAIN_SHARE, _PLAIN_F = 0.12, 8  # a line is plain to the eye with this share of the variance, and this F statistic
_POINTS_PER_TERM = 6
_SHORTEST_WANDER = 6  # steps
_TO_POWERS = np.array([np.pad(legendre.leg2poly([0] * d + [1]), (0, MAX_DEGREE - d)) for d in range(MAX_DEGREE + 1)])


def fill_gaps(values: np.ndarray, seen: np.ndarray, length: int) -> np.ndarray:
    """Spread `(observed,)` values at positions `seen` over all positions, with straight lines across the gaps."""
    return values if len(seen) == length else np.interp(np.arange(length), seen, values)


class Polynomials:
    """Least-squares polynomials over the positions `seen`, of which about `filled` hold values and the rest NaN."""

    def __init__(self, seen: np.ndarray, filled: int | None = None) -> None:
        self.count, blocks = len(seen), min(len(seen), _BLOCKS)
        axis = (seen - seen[0]) * (2 / max(seen[-1] - seen[0], 1)) - 1
        self._cubic = np.stack([np.ones(len(seen)), axis, axis * axis, axis * axis * axis])
        self.axis = self._cubic[1]
        filled = filled or self.count
        self.highest = min(MAX_DEGREE, max(1, filled // _POINTS_PER_TERM), filled - 1)
        self._starts = np.arange(blocks) * len(seen) // blocks
        self._sizes = np.diff(self._starts, append=len(seen))
        top = min(MAX_DEGREE + _LOOKAHEAD, blocks - 1)
        basis, triangle = np.linalg.qr(legendre.legvander(self._means(axis), top))
        self._basis, terms = np.ascontiguousarray(basis.T), self.highest + 1
        # Row k holds the coefficients, by power, of the k-th orthonormal polynomial.
        self._coefficients = np.linalg.solve(triangle[:terms, :terms].T, _TO_POWERS[:terms, :terms])
        self._products: dict[int, np.ndarray] = {}

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return values if self.count <= _BLOCKS else np.add.reduceat(values, self._starts, -1, float)

    def _means(self, values: np.ndarray) -> np.ndarray:
        return values if self.count <= _BLOCKS else self._sums(values) / self._sizes

    def powers(self, terms: int) -> np.ndarray:
        """The first powers of the axis, which runs from -1 to 1, of shape `(terms, observed)`."""
        return self._cubic[:terms] if terms <= 4 else np.vander(self.axis, terms, increasing=True).T

    def fit(self, values: np.ndarray, degree: int | np.ndarray) -> np.ndarray:
        """The fitted polynomials, in the gaps too. There is one `degree`, or one for each row."""
        if isinstance(degree, np.ndarray):
            fitted = np.empty(values.shape)
            for one, rows in groups(degree):
                fitted[rows] = self.fit(values[rows], one)
            return fitted
        terms = min(degree, self.highest) + 1
        basis, rows = self._basis[:terms], values.reshape(-1, self.count)
        weights = times(self._means(rows), basis.T)
        if len(gappy := np.flatnonzero(np.isnan(weights[:, 0]))):
            weights[gappy] = self._weights_over_gaps(rows[gappy], basis)
        return times(times(weights, self._coefficients[:terms, :terms]), self.powers(terms)).reshape(values.shape)

    def _weights_over_gaps(self, values: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """With gaps, the basis is no longer orthonormal, and each row has normal equations of its own."""
        if (terms := len(basis)) not in self._products:
            self._products[terms] = (basis[:, None] * basis).reshape(terms**2, -1).T.copy()
        gram = times(self._means(1.0 - np.isnan(values)), self._products[terms])
        gram[:, :: terms + 1] += 1e-10
        moments = times(self._means(zeroed(values)), basis.T)
        return np.linalg.solve(gram.reshape(-1, terms, terms), moments[..., None])[..., 0]

    def detrend(self, values: np.ndarray, degree: int | np.ndarray = 3) -> np.ndarray:
        """What the fitted polynomials leave."""
        fitted = self.fit(values, degree)
        return np.subtract(values, fitted, out=fitted)

    def degree(self, values: np.ndarray, floor: float) -> np.ndarray:
        """The degree of each row's trend: 0 if there is none.

        Real series wander, so a term is judged against the terms that follow it and not against white noise. A line
        also counts when it is plain to the eye, as in a random walk that ends far from its start.
        """
        if not self.highest:
            return np.zeros(values.shape[:-1], int)
        values = stretched(np.atleast_2d(values)).reshape(values.shape)
        power = times(self._means(values), self._basis.T) ** 2 / len(self._starts)
        degrees, own = np.arange(1, self.highest + 1), power[..., 1 : self.highest + 1]
        lag = np.arange(power.shape[-1])[:, None] - degrees
        after = 1.0 * ((lag > 0) & (lag <= _LOOKAHEAD))  # (terms, degrees)
        stands_out = (own > floor**2) & (own * after.sum(0) >= _STANDOUT[: self.highest] * times(power, after))
        share = own[..., 0] * (own[..., 0] > floor**2) / np.maximum(values.var(-1), 1e-30)
        is_plain = (share > _PLAIN_SHARE) & (share * (self.count - 2) > _PLAIN_F * (1 - share))
        return np.maximum((stands_out * degrees).max(-1), is_plain)


def polynomials_over(seen: np.ndarray, filled: int | None = None) -> Polynomials:
    """`Polynomials`, remembered for short series with no gaps, where making it costs more than using it."""
    return _gapless(len(seen), filled) if seen[-1] - seen[0] < len(seen) <= 4096 else Polynomials(seen, filled)


@lru_cache(64)
def _gapless(length: int, filled: int | None) -> Polynomials:
    return Polynomials(np.arange(length), filled)


def roughness(values: np.ndarray) -> np.ndarray:
    """The standard deviation of white noise that would give each row's third differences."""
    if values.shape[-1] <= 4:
        return np.nanstd(values, -1)
    return zeroed(spread(np.diff(values, 3), 0.6)) / (in_sigmas(0.6) * 20**0.5)  # 20 is 1 + 9 + 9 + 1


def find_noise(values: np.ndarray) -> np.ndarray:
    """What a low-pass filter removes from each row.

    Generalised cross-validation picks the cut-off, so white noise goes whole while slow movement stays. Movement with
    a period under `_SHORTEST_WANDER` steps always counts as noise.
    """
    starts, cutoffs, costs = _low_pass_filters(values.shape[-1])
    power = np.add.reduceat(fft.dct(values, norm="ortho") ** 2, starts, -1)
    return high_pass(values, 2 * values.shape[-1] / cutoffs[np.argmin(times(power, costs), -1), None])


@lru_cache(32)
def _low_pass_filters(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first frequency of each band, the cut-offs to try, and the `(bands, cutoffs)` cost of a unit of power."""
    starts = np.unique(np.geomspace(1, length, 200).astype(int) - 1)
    sizes = np.diff(starts, append=length)
    cutoffs = np.geomspace(min(0.5, length / _SHORTEST_WANDER), 2 * length / _SHORTEST_WANDER, 40)
    removed = 1 - 1 / (1 + ((starts + (sizes - 1) / 2) / cutoffs[:, None]) ** 6)  # (cutoffs, bands)
    # Counting each degree of freedom 1.4 times is the usual guard against chance undersmoothing.
    freedom = np.maximum(length - 1.4 * (1 - removed) @ sizes, 1e-3)
    return starts, cutoffs, (removed.T / freedom) ** 2


def high_pass(values: np.ndarray, period: float | np.ndarray, order: int = 3) -> np.ndarray:
    """The movement that is faster than `period` steps, by a Butterworth filter with no lag."""
    ratio = np.minimum(np.arange(values.shape[-1]) * (period / 2 / values.shape[-1]), 1e6) ** 2
    return fft.idct(fft.dct(values) * (1 - 1 / (1 + ratio**order)))
