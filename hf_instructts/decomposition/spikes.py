"""Spikes and dips: the brief excursions of a series."""

from typing import NamedTuple

import numpy as np

from .rows import count, in_sigmas, mirrored, ranked, running_median, spread

_NEIGHBOURHOOD = 48  # points over which the local noise level is measured
_LOCAL_SHARE = 0.72  # the quantile that measures it
_SPILL = 0.85  # the share of a block's noise level that its neighbours have at least
_WIDEST = 24  # points; a longer excursion is two level shifts, or a slump or surge
_WIDEST_SHARE = 1 / 14  # of the series
_THIN = 2  # points
# Standard deviations, set on simulated series: what a peak needs beyond the largest value of Gaussian noise, and how
# far from the baseline the rest of a thin or a wide event stays.
_MARGIN, _CLEAR_THIN, _CLEAR_WIDE = 1.4, 2.5, 1.2
_TURNS = 2  # a burst changes sides at least so often
_LEAP = 4  # at either end, a spike's step is this many times those that follow


class Event(NamedTuple):
    """Something local: it covers `start:stop`, and is largest, with `size`, at `position`."""

    start: int
    stop: int
    position: int
    size: float


def widest_spike(length: int) -> int:
    """The number of points past which an excursion is no longer brief."""
    return min(max(int(length * _WIDEST_SHARE), min(_THIN, length // 4)), _WIDEST)


def find_spikes(values: np.ndarray, floor: float) -> np.ndarray:
    """The brief excursions of detrended `(rows, time)` values without gaps; exactly zero elsewhere.

    An excursion counts when it leaves a running median by more than the noise around it could, and by `floor`.
    """
    length, ends = values.shape[1], count(values)
    if length < 4:
        return np.zeros(values.shape)
    values = mirrored(values)
    sigmas = np.sqrt(2 * np.log(length)) + _MARGIN + 12 / length  # a short series measures its noise poorly
    jitter = np.maximum(_local_sigma(np.diff(values, prepend=values[:, 1:2]), ends) / 2**0.5, floor / sigmas)
    sizes, clean = np.full(jitter.shape[1], length // jitter.shape[1]), values.copy()
    sizes[-1] += length - sizes.sum()
    is_inside = np.arange(length) < ends[:, None]
    for width in sorted({min(_THIN, widest_spike(length)), widest_spike(length)}):
        baseline = running_median(clean, (2 if width <= _THIN else 4) * width + 1)
        excess = clean - baseline
        sigma = np.maximum(_local_sigma(excess, ends), jitter).repeat(sizes, 1)
        scores = is_inside * excess / sigma
        peaks = np.abs(scores) > sigmas
        if len(rows := np.flatnonzero(peaks.any(1))):
            own = (values[rows] - baseline[rows]) / sigma[rows]  # with the thin spikes still in
            leaps = np.sign(own) * (np.abs(own) > sigmas) * is_inside[rows]
            inside = _excursions(clean[rows], ends[rows], scores[rows], peaks[rows], leaps, width)
            clean[rows] = np.where(inside, baseline[rows], clean[rows])
    return values - clean


def _excursions(
    values: np.ndarray, ends: np.ndarray, scores: np.ndarray, peaks: np.ndarray, leaps: np.ndarray, width: int
) -> np.ndarray:
    """An event extends from its peak for as long as it stays clear of the noise on the same side.

    `leaps` is the sign of each value that is as far out as a peak, or was before the thin spikes went.
    """
    clear = _CLEAR_THIN if width <= _THIN else _CLEAR_WIDE
    side = (scores > clear).view(np.int8) - (scores < -clear).view(np.int8)
    is_start = np.ones(side.shape, bool)
    is_start[:, 1:] = side[:, 1:] != side[:, :-1]
    starts = np.flatnonzero(is_start)
    sizes, chosen = np.append(starts[1:], side.size) - starts, np.zeros(len(starts), bool)
    chosen[starts.searchsorted(np.flatnonzero(peaks), "right") - 1] = True
    chosen &= sizes <= 3 * width
    firsts = np.arange(len(side)) * side.shape[1]
    for edges, direction in ((firsts, 1), (firsts + ends - 1, -1)):
        # A steep start or finish is no spike: there, only a lone leap counts, or a burst to both sides.
        runs = starts.searchsorted(edges, "right") - 1
        for row in np.flatnonzero(chosen[runs]):
            size = sizes[runs[row]]
            steps = np.abs(np.diff(values[row, : ends[row]][::direction][: size + 4]))
            is_lone = size <= min(_THIN, len(steps)) and steps[size - 1] > _LEAP * steps[size:].max(initial=0)
            signs = leaps[row, : ends[row]][::direction][: size + _THIN]
            is_burst = width > _THIN and np.count_nonzero(np.diff(signs[signs != 0])) >= _TURNS
            chosen[runs[row]] = is_lone or is_burst
    return chosen.repeat(sizes).reshape(side.shape)


def _local_sigma(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A robust standard deviation in each block, `(rows, blocks)`, and never less than that of the whole row."""
    length = values.shape[1]
    # A running median follows a short series closely, and leaves less than the 0.67 of a Gaussian.
    overall = (spread(values, 0.8) / in_sigmas(0.8) if length >= 30 else spread(values, 0.5) / 0.6)[:, None]
    if (blocks := length // _NEIGHBOURHOOD) < 2:
        return overall
    size = length // blocks
    sizes = np.abs(values[:, : blocks * size])
    if (first := ends.min()) < blocks * size:  # a mirror image would count a burst at a row's end twice
        columns, last = np.arange(first, blocks * size), ends[:, None]
        sources = np.where(columns < last, columns, np.maximum(last - size + (columns - last) % size, 0))
        sizes[:, first:] = np.take_along_axis(sizes, sources, 1)
    local = ranked(sizes.reshape(-1, blocks, size), int(_LOCAL_SHARE * size)) / in_sigmas(_LOCAL_SHARE)
    sigma = np.maximum(local, overall)
    sigma[:, 1:] = np.maximum(sigma[:, 1:], _SPILL * local[:, :-1])
    sigma[:, :-1] = np.maximum(sigma[:, :-1], _SPILL * local[:, 1:])
    return sigma


def list_spikes(spikes: np.ndarray) -> list[Event]:
    """The runs of one sign in a `(time,)` signal that is zero elsewhere."""
    events: list[Event] = []
    positions = np.flatnonzero(spikes)
    for position, size in zip(positions.tolist(), spikes[positions].tolist(), strict=True):
        if events and (last := events[-1]).stop == position and (last.size > 0) == (size > 0):
            peak = (position, size) if abs(size) > abs(last.size) else (last.position, last.size)
            events[-1] = Event(last.start, position + 1, *peak)
        else:
            events.append(Event(position, position + 1, position, size))
    return events
