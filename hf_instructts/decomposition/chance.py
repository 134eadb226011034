"""Telling the cycles that a search has found from what a wandering series makes by chance."""

import numpy as np
from scipy.special import fdtrc

from .rows import count, dot, extent, local_mean, mean, variance
from .trend import Polynomials
from .waves import HARMONICS, Cycle, select, without

_CHANCE_REPEATS = 7.5  # with fewer repeats, a cycle may be a stretch of wander,
_OVER_WANDER = 3  # unless it has this many times the variance of all that is about as slow
_WALK_REPEATS, _GAPPY = 10, 0.8  # a random walk makes cycles of fewer repeats, or any if fewer points hold values
_WALK_CORRELATION = -0.3, 0.35  # between one step of a random walk and the next
_WALK_REACH = 200  # its variance is at least the sum of its squared steps over this
# The chi-squared that a walk seldom gives to its best cycle, or to one of a given period.
_EVIDENCE_IF_FREE, _EVIDENCE_IF_EXPECTED, _EVIDENCE_PER_HARMONIC = 13, 8, 4
_FEW_POINTS = 32  # the most points whose cycles get an F test
_BY_CHANCE = 0.003  # the most that it may leave to chance, over all the periods that were tried
_BESIDE_SEASONS = 0.1  # of the variance of the calendar's cycles: a weaker one is an echo of them


def drop_chance(
    values: np.ndarray, cycles: list[Cycle], polynomials: Polynomials, expected: np.ndarray, seasonal: np.ndarray
) -> None:
    """Drop each row's doubtful cycles; `expected` periods need less. `seasonal` is the variance of its seasons."""
    length = extent(values)
    for cycle in cycles:
        is_free = (cycle.period > 0) & ~(cycle.period[:, None] == expected).any(1)
        is_chance = is_free & (cycle.signal.var(1) < _BESIDE_SEASONS * seasonal)
        is_slow = is_free & (length < _CHANCE_REPEATS * cycle.period)
        is_tested = (length < _WALK_REPEATS * cycle.period) | (count(values) < _GAPPY * length) | ~is_free
        if len(rows := np.flatnonzero(is_tested & (cycle.period > 0))):
            rest, some = without(values, cycles)[rows], cycle[rows]
            wander, needed = polynomials.detrend(rest), np.where(is_free, _EVIDENCE_IF_FREE, _EVIDENCE_IF_EXPECTED)
            is_chance[rows] |= _is_part_of_a_walk(rest, wander, some, needed[rows])
            is_chance[rows] |= is_slow[rows] & _is_lost_in(wander, some)
        if len(rows := np.flatnonzero((count(values) <= _FEW_POINTS) & (cycle.period > 0))):
            is_chance[rows] |= _fits_anything(
                values[rows], select(cycles, rows), cycle[rows], polynomials, is_free[rows]
            )
        cycle[np.flatnonzero(is_chance)] = Cycle.none(1, 1)


def _fits_anything(
    values: np.ndarray, cycles: list[Cycle], cycle: Cycle, polynomials: Polynomials, is_free: np.ndarray
) -> np.ndarray:
    """Whether the cycle explains no more than so many numbers would of noise, in few points: an F test."""

    def numbers(one: Cycle) -> np.ndarray:  # a wave of two steps has no phase
        return (one.used * (2 - np.isclose(one.period[:, None], 2 * HARMONICS))).sum(1)

    points, rest = count(values), without(values, cycles)
    own, chances = np.maximum(numbers(cycle), 1), []
    for degree in (1, 3):  # a curved trend leaves less, but takes more numbers
        left, whole = (dot(one, one) for one in (polynomials.detrend(x, degree) for x in (rest, rest + cycle.signal)))
        spare = np.maximum(points - degree - 1 - sum(map(numbers, cycles)), 1)
        chances.append(fdtrc(own, spare, np.maximum(whole - left, 0) / own / np.maximum(left / spare, 1e-30)))
    return np.minimum(*chances) * np.where(is_free, points, 1) > _BY_CHANCE


def _is_part_of_a_walk(rest: np.ndarray, wander: np.ndarray, cycle: Cycle, needed: np.ndarray) -> np.ndarray:
    """Whether the rest is a random walk, of whose independent steps the cycle explains little."""
    steps, steps_with_cycle = (one - mean(one)[:, None] for one in np.diff([rest, rest + cycle.signal]))
    left, points = np.maximum(dot(steps, steps), 1e-30), count(rest)
    correlation, (lowest, highest) = dot(steps[:, 1:], steps[:, :-1]) / left, _WALK_CORRELATION
    is_walk = (correlation > lowest - 5 / points) & (correlation < highest) & (_WALK_REACH * variance(wander) > left)
    explained = (dot(steps_with_cycle, steps_with_cycle) - left) * points / left
    return is_walk & (explained < needed + _EVIDENCE_PER_HARMONIC * cycle.used.sum(1))


def _is_lost_in(wander: np.ndarray, cycle: Cycle) -> np.ndarray:
    """Whether the cycle is small beside the rest of the slow movement."""
    slow = variance(local_mean(wander, cycle.period / 4))
    return variance(cycle.signal + 0 * wander) < _OVER_WANDER * slow
