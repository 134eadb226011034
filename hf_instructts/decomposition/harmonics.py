"""Which harmonics belong to a cycle. Masks have shape `(rows, harmonics)`; thresholds were set on simulated series."""

import numpy as np

from .spectrum import Spectrum
from .waves import FEWEST_REPEATS, HARMONICS, Cycle

_RUN = 2.2  # weak harmonics count together while they have this many times the power of the noise
_MOST_IN_RUN = 8  # and none counts for more than this
_PRESENT = 0.02  # of a peak's power: the least that shows a lower harmonic
_SLOW, _IF_SLOW = 6, 10  # with fewer repeats it needs so many times more, since wander has power there too
_MOST_PRESENT = 0.6  # the share of the lower harmonics that must show
_LOW = 6  # the harmonics that count singly,
_SIGNIFICANT = 7  # with this many times the power of the noise
_APART = 6  # a high harmonic with this many times the power of the octave below it is a cycle of its own


def is_taken(frequencies: np.ndarray, length: np.ndarray, cycles: list[Cycle], within: float = 1.1) -> np.ndarray:
    """Whether `(rows, any)` frequencies lie near a harmonic of the cycles, which every row has."""
    taken = np.zeros(frequencies.shape, bool)
    for cycle in cycles:
        first = (length / cycle.period)[:, None]
        nearest = np.minimum(np.maximum(np.rint(frequencies / first), 1), len(HARMONICS)).astype(int)
        is_used = cycle.used[np.arange(len(first))[:, None], nearest - 1]
        taken |= is_used & (np.abs(frequencies - nearest * first) < within)
    return taken


def free_harmonics(spectrum: Spectrum, period: np.ndarray, cycles: list[Cycle]) -> np.ndarray:
    """The harmonics that the series can show and no other cycle has."""
    shown = np.minimum(period / 2 + 0.01, spectrum.count // 4 + 1)[:, None] >= HARMONICS
    if not cycles:
        return shown
    return shown & ~is_taken(HARMONICS * (spectrum.length / period)[:, None], spectrum.length, cycles, 0.8)


def fundamental(spectrum: Spectrum, period: np.ndarray, cycles: list[Cycle]) -> np.ndarray:
    """Which harmonic `period` is of the pattern that it belongs to: the lower harmonics have to be there too."""
    frequency, main = spectrum.length / period, np.ones(len(period), int)
    strong, firsts = _PRESENT * spectrum.at(frequency)[:, None], frequency[:, None] / HARMONICS[1:]
    possible = (firsts >= FEWEST_REPEATS) & (spectrum.at(firsts) > strong * np.where(firsts < _SLOW, _IF_SLOW, 1))
    rows, columns = np.nonzero(possible & ~is_taken(firsts, spectrum.length, cycles))
    if not len(rows):
        return main
    first, below, strong = firsts[rows, columns], columns + 1, strong[rows]  # `below` harmonics lie below
    lower = HARMONICS[: below.max()]
    power = spectrum[rows].at(first[:, None] * lower) * (lower <= below[:, None])
    present = power > strong
    # Only a train of pulses has its peak at a high harmonic, and then half of the lower ones are strong too.
    holds = (present.sum(1) > _MOST_PRESENT * below) & ((below < 4) | (2 * (power >= 10 * strong).sum(1) >= below))
    for harmonics in (lower == 1, lower > 1):  # the first settles most
        pairs, index = np.nonzero(present & harmonics & holds[:, None])
        background = spectrum[rows[pairs]].background(first[pairs] * (index + 1), first[pairs])
        present[pairs, index] = power[pairs, index] > 3**2 * background
        holds &= present[:, 0] & (present.sum(1) > _MOST_PRESENT * below)
    np.maximum.at(main, rows[holds], below[holds] + 1)
    return main


def worth_fitting(left: Spectrum, period: np.ndarray, fitted: np.ndarray, floor: float) -> np.ndarray:
    """The `fitted` harmonics, and on for a quarter longer than they top the power between them."""
    first = (left.length / period)[:, None]
    between = left.at(first * (np.arange(len(HARMONICS) + 3) - 0.5).clip(1.5))
    between = (between[:, :-3] + between[:, 1:-2] + between[:, 2:-1] + between[:, 3:] + 1e-3 * floor**2) / 4
    ratio = np.minimum(left.at(first * HARMONICS) / between, _MOST_IN_RUN)
    last = (fitted * HARMONICS).max(1, keepdims=True)
    run = np.cumsum((ratio - _RUN) * ((last < HARMONICS) & (period[:, None] / 2 + 0.01 >= HARMONICS)), 1)
    return np.maximum(last, (run.argmax(1)[:, None] + 1) * 1.25) >= HARMONICS


def own_harmonics(used: np.ndarray, power: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The harmonics that rise above the noise, less those that are a cycle of their own, as a day is in a week."""
    ratio = power / background
    # A sharp shape has a long run of weak harmonics, which only count together.
    run = np.cumsum((np.minimum(ratio, _MOST_IN_RUN) - _RUN) * used, 1)
    in_run = (run.argmax(1)[:, None] + 1 >= HARMONICS) & (run.max(1, keepdims=True) > 0)
    keep = ((ratio > _SIGNIFICANT) & (HARMONICS <= _LOW)) | (in_run & (ratio > 1))
    rows, columns = np.nonzero((HARMONICS >= _LOW - 1) & (ratio > 10))
    own = HARMONICS[columns, None]
    leak = 3 * (own > 14)  # between two high harmonics, a cycle leaks into three on either side
    below = power[rows] * ((own - 1 <= 2 * HARMONICS) & (own - leak > HARMONICS))
    apart = power[rows, columns] > _APART * below.max(1)
    own, leak = own[apart], leak[apart]
    np.logical_and.at(keep, rows[apart], (HARMONICS % own != 0) & (np.abs(HARMONICS - own) > leak))
    return keep
