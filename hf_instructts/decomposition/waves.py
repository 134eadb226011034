"""Cycles as sums of harmonics, and their least-squares fit, for many series at once."""

from dataclasses import dataclass
from functools import lru_cache
from math import isqrt

import numpy as np

from .rows import extent, groups, times, zeroed
from .trend import MAX_DEGREE, Polynomials

HARMONICS = np.arange(1, 61)
FEWEST_REPEATS = 1.9
MANY_REPEATS = 20  # with fewer, a cycle and a trend are not told apart unless they are fitted together
# Rows are fitted together at the first of these sizes that holds their harmonics, and their polynomial's terms.
_WIDTHS = np.array([1, 3, 5, 8, 12, 16, 22, 30, 42, 60])
_TERMS = np.array([1, 4, MAX_DEGREE + 1])


@dataclass
class Cycle:
    """One repeating pattern, or none, in each of several series. Index it by rows to read or write some of them.

    Args:
        period: Its length in steps, of shape `(rows,)`; 0 where there is none.
        used: Which of `HARMONICS` it is made of, of shape `(rows, harmonics)`.
        weights: The complex amplitude of each harmonic.
        signal: Its values, in the gaps too, of shape `(rows, time)`.
        fixed: Whether the period is known, so that fitting leaves it alone.
        background: The power of the noise around its harmonics.
    """

    period: np.ndarray
    used: np.ndarray
    weights: np.ndarray
    signal: np.ndarray
    fixed: np.ndarray
    background: np.ndarray

    @classmethod
    def none(cls, rows: int, length: int) -> "Cycle":
        """No cycle in any row."""
        used, weights = (np.zeros((rows, len(HARMONICS)), kind) for kind in (bool, complex))
        return cls(np.zeros(rows), used, weights, np.zeros((rows, length)), np.zeros(rows, bool), np.zeros(rows))

    def __getitem__(self, rows: np.ndarray | slice) -> "Cycle":
        return Cycle(*(field[rows] for field in vars(self).values()))

    def __setitem__(self, rows: np.ndarray | slice, other: "Cycle") -> None:
        for field, new in zip(vars(self).values(), vars(other).values(), strict=True):
            field[rows] = new


def select(cycles: list[Cycle], rows: np.ndarray) -> list[Cycle]:
    """A copy of the cycles of some rows."""
    return [cycle[rows] for cycle in cycles if cycle.period[rows].any()]


def store(cycles: list[Cycle], rows: np.ndarray, new: list[Cycle], shape: tuple[int, ...]) -> None:
    """Replace the cycles of some rows of `(rows, time)` values."""
    cycles += [Cycle.none(*shape) for _ in new[len(cycles) :]]
    for index, cycle in enumerate(cycles):
        cycle[rows] = new[index] if index < len(new) else Cycle.none(1, 1)


def without(values: np.ndarray, cycles: list[Cycle]) -> np.ndarray:
    """Values less their cycles."""
    for cycle in cycles:
        values = values - cycle.signal
    return values


class Waves:
    """Fits and evaluates cycles over the positions of `polynomials`.

    Time is laid out in a square, so that a wave is the product of one along the square's lines and one down them.
    Sums over time are then matrix products with two small tables, at any length and for any period.
    """

    def __init__(self, polynomials: Polynomials) -> None:
        self.polynomials, self.length = polynomials, polynomials.count
        self._line = isqrt(self.length - 1) + 1
        self._times = np.concatenate([np.arange(self._line), np.arange(0, self.length, self._line)])
        self._size = self._line * (len(self._times) - self._line)
        self._powers: dict[int, np.ndarray] = {}

    def fit(self, values: np.ndarray, period: np.ndarray, used: np.ndarray, degree: int | np.ndarray = 3) -> Cycle:
        """Least squares on the `used` harmonics of each row's period and, with few repeats, on a polynomial."""
        cycle = Cycle.none(*values.shape)
        cycle.period[:], cycle.used[:] = period, used
        terms = 1 + np.minimum(degree, self.polynomials.highest) * (extent(values) < MANY_REPEATS * period)
        for key, rows in groups(_width(used) * 100 + _TERMS[_TERMS.searchsorted(terms)]):
            width, most = divmod(key, 100)
            tables = self._tables(period[rows], 2 * width)
            free = np.concatenate([used[rows, :width].repeat(2, 1), np.arange(most) < terms[rows, None]], 1)
            cycle.weights[rows, :width] = weights = self._solve(values[rows], tables, free, most)
            cycle.signal[rows] = self._sum_of_waves(tables, weights)
        return cycle

    def evaluate(self, cycle: Cycle, weights: np.ndarray) -> np.ndarray:
        """The signals of cycles with other weights, of shape `(rows, time)`."""
        signal = np.empty((len(weights), self.length))
        for width, rows in groups(_width(weights != 0)):
            signal[rows] = self._sum_of_waves(self._tables(cycle.period[rows], width), weights[rows, :width])
        return signal

    def slope(self, cycle: Cycle) -> np.ndarray:
        """The derivative of the signals by their phase."""
        return self.evaluate(cycle, cycle.weights * (1j * HARMONICS))

    def _tables(self, period: np.ndarray, width: int) -> np.ndarray:
        """The first harmonics along a line and then down the lines, of shape `(rows, line + lines, width)`."""
        first = np.exp(2j * np.pi / period[:, None] * self._times)
        return first[..., None].repeat(width, 2).cumprod(2)

    def _square(self, values: np.ndarray) -> np.ndarray:
        square = np.zeros((len(values), self._size))
        square[:, : self.length] = values
        return square.reshape(len(values), -1, self._line)

    def _sums(self, squares: np.ndarray, tables: np.ndarray) -> np.ndarray:
        """Σ value × cos and Σ value × sin, in turn for each harmonic: `(..., 2 * width)`."""
        along = (squares @ tables[..., : self._line, :].view(float)).view(complex)
        along *= tables[..., self._line :, :]
        return np.ones(along.shape[-2]) @ along.view(float)

    def _sum_of_waves(self, tables: np.ndarray, weights: np.ndarray) -> np.ndarray:
        tables = tables[..., : weights.shape[1]]
        down = np.conj(tables[:, self._line :] * weights[:, None])
        signal = (down.view(float) @ tables[:, : self._line].view(float).mT).reshape(len(weights), -1)
        return signal[:, : self.length]

    def _solve(self, values: np.ndarray, tables: np.ndarray, free: np.ndarray, terms: int) -> np.ndarray:
        """The complex weights, from normal equations in which only the `free` columns take part."""
        if terms not in self._powers:
            self._powers[terms] = self._square(self.polynomials.powers(terms))
        is_seen, squares = ~np.isnan(values), self._square(zeroed(values))
        # The polynomial's terms where a row has values: (rows or 1, terms, lines, line).
        powers = self._powers[terms][None] if is_seen.all() else self._powers[terms] * self._square(is_seen)[:, None]
        count, size, seen = len(values), tables.shape[2], is_seen.sum(1)  # a cosine and a sine for each harmonic
        # A product of two harmonics is the sum of two others, so the sums of single ones give the whole matrix.
        sums = np.zeros((count, 1, 2 * size + 2))
        sums[:, 0, 0], sums[:, 0, 2:] = seen, self._sums(powers[:, 0], tables)
        sums = (sums * [[0.5], [-0.5]]).reshape(count, -1)
        gram, (differences, totals) = np.empty((count, size + terms, size + terms)), _products(size)
        np.add(sums.take(differences, 1), sums.take(totals, 1), out=gram[:, :size, :size])
        gram[:, size, :size] = 2 * sums[:, 2 : size + 2]
        if terms > 1:
            gram[:, size + 1 :, :size] = self._sums(powers[:, 1:], tables[:, None, :, : size // 2])
        flat = _flat(self._powers[terms])
        gram[:, :size, size:] = gram[:, size:, :size].mT
        gram[:, size:, size:] = powers.reshape(len(powers), terms, -1) @ flat.copy()
        moments = [self._sums(squares, tables[..., : size // 2]), times(squares.reshape(count, -1), flat)]
        rows, columns = np.nonzero(~free)
        gram[rows, columns] = gram[rows, :, columns] = 0
        diagonal = gram.reshape(count, -1)[:, :: size + terms + 1]
        diagonal += ~free + 1e-12
        # Gaps can hide a harmonic altogether, as weekends do.
        diagonal[:, :size] += (5e-10 * seen + 5e-4 * (seen < extent(values)))[:, None]
        solution = np.linalg.solve(gram, (np.concatenate(moments, 1) * free)[..., None])[:, :size, 0]
        return solution[:, ::2] - 1j * solution[:, 1::2]


def _flat(squares: np.ndarray) -> np.ndarray:
    return squares.reshape(len(squares), -1).T


def _width(used: np.ndarray) -> np.ndarray:
    return _WIDTHS[_WIDTHS.searchsorted((used * HARMONICS).max(1))]


@lru_cache
def _products(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of columns, where the two terms of their product lie among [sums, -sums] of harmonics from 0."""
    harmonic, is_sine = np.divmod(np.arange(2, size + 2), 2)
    difference, is_mixed, minus = harmonic[:, None] - harmonic, is_sine[:, None] != is_sine, 2 * size + 2
    is_negative = is_mixed & ((difference > 0) == is_sine)
    totals = 2 * (harmonic[:, None] + harmonic) + is_mixed + minus * is_sine[:, None] * is_sine
    return 2 * np.abs(difference) + is_mixed + minus * is_negative, totals
