"""Trends that change at a point: straight lines that meet at one or two bends."""

from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre

from .rows import stretched, times

_BLOCKS = 48  # bends are first looked for in this many block means
_FEWEST_BLOCKS = 20
_SHORTEST_LINE = 3  # blocks
_SLOW_TERMS = 12  # the polynomial terms whose power measures the wander around a trend
_RIVAL_DEGREE = 3  # a curve of this degree, and two more for each bend, must not fit clearly better
# In units of that power, and set on simulated series: what each parameter of a trend costs, and what a bend must gain.
_PARAMETER_COST, _BEND_GAIN = 12, 120


def find_bends(values: np.ndarray, degree: np.ndarray, floor: float) -> list[tuple[int, np.ndarray]]:
    """The `(rows, time)` rows that a broken line fits better than a polynomial of their `degree`, with their bends.

    Bends are given roughly, as shares of the row's length.
    """
    if (blocks := min(values.shape[1], _BLOCKS)) < _FEWEST_BLOCKS:
        return []
    starts = np.arange(blocks) * values.shape[1] // blocks
    sizes = np.diff(starts, append=values.shape[1])
    middles = (starts + (sizes - 1) / 2) / (values.shape[1] - 1)
    polynomials, hinges, (first, second) = _bases(tuple(middles.tolist()))
    means = np.add.reduceat(stretched(values), starts, 1) / sizes
    terms, every = times(means, polynomials.T), np.arange(len(values))
    rest = means - times(terms[:, :2], polynomials[:2])
    curve = (terms[:, 2:] ** 2 * (np.arange(2, terms.shape[1]) <= degree[:, None])).sum(1)

    # The best single bend, and the best pair. Gains are in squared distance from a straight line.
    scores, overlap = times(rest, hinges.T), np.vecdot(hinges[first], hinges[second])
    beyond = (scores[:, second] - overlap * scores[:, first]) / (1 - overlap**2)
    one, two = np.abs(scores).argmax(1), (scores[:, first] ** 2 + beyond**2 * (1 - overlap**2)).argmax(1)
    single = scores[every, one, None] * hinges[one]
    double = scores[every, first[two], None] * hinges[first[two]]
    double += beyond[every, two, None] * (hinges[second[two]] - overlap[two, None] * hinges[first[two]])
    merits, fewer = [], 0
    for bends, fit in enumerate([single, double], 1):
        wander = (times(rest - fit, polynomials[2:].T) ** 2).sum(1) / (_SLOW_TERMS - 2 * bends) + blocks * floor**2
        gain = np.vecdot(fit, fit)
        merit = (gain - curve) / wander - _PARAMETER_COST * (2 * bends - np.maximum(degree - 1, 0))
        is_sharp = gain > (terms[:, 2 : 2 * bends + _RIVAL_DEGREE + 1] ** 2).sum(1) - _PARAMETER_COST / 2 * wander
        merits.append(np.where(is_sharp & (gain - fewer > _BEND_GAIN * wander), merit, 0))
        fewer = gain
    knots = middles[_SHORTEST_LINE:-_SHORTEST_LINE]
    return [
        (row, knots[[first[two[row]], second[two[row]]] if merits[1][row] > 0 else [one[row]]])
        for row in np.flatnonzero(np.maximum(*merits) > 0).tolist()
    ]


@lru_cache(64)
def _bases(middles: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    """Orthonormal polynomials, a unit hinge less its line at each block, and the pairs of hinges that are apart."""
    axis = np.array(middles)
    polynomials = np.linalg.qr(legendre.legvander(2 * axis - 1, _SLOW_TERMS + 1))[0].T.copy()
    hinges = np.maximum(axis - axis[_SHORTEST_LINE:-_SHORTEST_LINE, None], 0)
    hinges -= hinges @ polynomials[:2].T @ polynomials[:2]
    return polynomials, hinges / np.linalg.norm(hinges, axis=1)[:, None], np.triu_indices(len(hinges), _SHORTEST_LINE)


def broken_line(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares broken line through `(time,)` values, and the positions of its bends, near those `shares`."""
    seen = np.flatnonzero(~np.isnan(values))
    axis, reach = np.arange(len(values)) / seen[-1], 1 / _BLOCKS

    def columns() -> np.ndarray:
        return np.array([np.ones(len(axis)), axis, *np.maximum(axis - shares[:, None], 0)])

    def solve(design: np.ndarray) -> np.ndarray:
        design = design[:, seen]
        return np.linalg.lstsq(design @ design.T, design @ values[seen])[0]

    for _ in range(4):  # Gauss-Newton: a bend that is off leaves a step, of its slope times the distance
        turns, steps = solve(np.concatenate([columns(), axis > shares[:, None]]))[2:].reshape(2, -1)
        shares = (shares - (steps / np.where(turns, turns, np.inf)).clip(-reach, reach)).clip(reach, 1 - reach)
    positions = np.rint(shares * seen[-1]).astype(int)
    shares = positions / seen[-1]
    return solve(columns()) @ columns(), positions
