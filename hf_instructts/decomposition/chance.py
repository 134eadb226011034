"""Telling the cycles that a search has found from what a wandering series makes by chance."""

import numpy as np

from .rows import bridged, centred_mean, count, dot, extent, groups, mean, variance
from .trend import Polynomials
from .waves import Cycle, without

_CHANCE_REPEATS = 8  # with fewer repeats, a cycle may be a stretch of wander
_WALK_CORRELATION = -0.3, 0.35  # between one step of a random walk and the next
_WALK_REACH = 200  # its variance is at least the sum of its squared steps over this
# The chi-squared that a walk seldom gives to its best cycle, or to one of a given period.
_EVIDENCE_IF_FREE, _EVIDENCE_IF_EXPECTED, _EVIDENCE_PER_HARMONIC = 13, 8, 4
_BESIDE_SEASONS = 0.1  # of the variance of the calendar's cycles: a weaker one is an echo of them


def drop_chance(
    values: np.ndarray, cycles: list[Cycle], polynomials: Polynomials, expected: np.ndarray, seasonal: np.ndarray
) -> None:
    """Drop each row's doubtful cycles; `expected` periods need less. `seasonal` is the variance of its seasons."""
    length = extent(values)
    for cycle in cycles:
        is_free = (cycle.period > 0) & ~(cycle.period[:, None] == expected).any(1)
        is_chance = is_free & (cycle.signal.var(1) < _BESIDE_SEASONS * seasonal)
        if len(rows := np.flatnonzero(np.where(is_free, length < _CHANCE_REPEATS * cycle.period, cycle.period > 0))):
            rest, some, is_free = without(values, cycles)[rows], cycle[rows], is_free[rows]
            wander, needed = polynomials.detrend(rest), np.where(is_free, _EVIDENCE_IF_FREE, _EVIDENCE_IF_EXPECTED)
            is_chance[rows] |= _is_part_of_a_walk(rest, wander, some, needed) | (is_free & _is_lost_in(wander, some))
        cycle[np.flatnonzero(is_chance)] = Cycle.none(1, 1)


def _is_part_of_a_walk(rest: np.ndarray, wander: np.ndarray, cycle: Cycle, needed: np.ndarray) -> np.ndarray:
    """Whether the rest is a random walk, of whose independent steps the cycle explains little."""
    steps, steps_with_cycle = (one - mean(one)[:, None] for one in np.diff([rest, rest + cycle.signal]))
    left, points = np.maximum(dot(steps, steps), 1e-30), count(rest)
    correlation, (lowest, highest) = dot(steps[:, 1:], steps[:, :-1]) / left, _WALK_CORRELATION
    is_walk = (correlation > lowest - 5 / points) & (correlation < highest) & (_WALK_REACH * variance(wander) > left)
    explained = (dot(steps_with_cycle, steps_with_cycle) - left) * points / left
    return is_walk & (explained < needed + _EVIDENCE_PER_HARMONIC * cycle.used.sum(1))


def _is_lost_in(wander: np.ndarray, cycle: Cycle) -> np.ndarray:
    """Whether the cycle is smaller than the rest of the movement that is about as slow."""
    slow = np.empty(len(wander))
    for octave, rows in groups(np.log2(np.maximum(cycle.period / 4, 1)).astype(int)):
        slow[rows] = variance(centred_mean(bridged(wander[rows]), 2**octave) + 0 * wander[rows])
    return variance(cycle.signal + 0 * wander) < slow
