"""Spikes and dips: the brief excursions of a series."""

from typing import NamedTuple

import numpy as np

from .rows import ranked, running_median, spread

_NEIGHBOURHOOD = 48  # points over which the local noise level is measured


class Event(NamedTuple):
    """A spike, dip or level shift: it covers `start:stop`, and is largest, with `size`, at `position`."""

    start: int
    stop: int
    position: int
    size: float


def widest_spike(length: int) -> int:
    """The number of points past which an excursion counts as two level shifts."""
    return min(max(length // 14, min(2, length // 4)), 100)


def find_spikes(values: np.ndarray, floor: float) -> np.ndarray:
    """The brief excursions of detrended `(rows, time)` values; exactly zero elsewhere.

    An excursion counts when it leaves a running median by more than the noise around it could, and by `floor`.
    """
    length, clean = values.shape[1], values.copy()
    if length < 4:
        return np.zeros(values.shape)
    sigmas = np.sqrt(2 * np.log(length)) + 1.4 + 12 / length
    jitter = np.maximum(_local_sigma(np.diff(values, prepend=values[:, 1:2])) / 2**0.5, floor / sigmas)
    sizes = np.full(jitter.shape[1], length // jitter.shape[1])
    sizes[-1] += length - sizes.sum()
    for width in sorted({min(2, widest_spike(length)), widest_spike(length)}):
        baseline = running_median(clean, (2 if width < 3 else 4) * width + 1)
        excess = clean - baseline
        scores = excess / np.maximum(_local_sigma(excess), jitter).repeat(sizes, 1)
        peaks = np.abs(scores) > sigmas
        if len(rows := np.flatnonzero(peaks.any(1))):
            inside = _excursions(clean[rows], scores[rows], peaks[rows], width)
            clean[rows] = np.where(inside, baseline[rows], clean[rows])
    return values - clean


def _excursions(values: np.ndarray, scores: np.ndarray, peaks: np.ndarray, width: int) -> np.ndarray:
    """An event extends from its peak for as long as it stays clear of the noise on the same side."""
    clear = 2.5 if width < 3 else 1.2
    side = (scores > clear).view(np.int8) - (scores < -clear).view(np.int8)
    is_start = np.ones(side.shape, bool)
    is_start[:, 1:] = side[:, 1:] != side[:, :-1]
    starts = np.flatnonzero(is_start)
    sizes, chosen = np.append(starts[1:], side.size) - starts, np.zeros(len(starts), bool)
    chosen[starts.searchsorted(np.flatnonzero(peaks), "right") - 1] = True
    chosen &= sizes <= 3 * width
    bounds = starts.searchsorted(np.arange(len(side) + 1) * side.shape[1])
    for ends, inward in ((bounds[:-1], values), (bounds[1:] - 1, values[:, ::-1])):
        # A steep start or finish is no spike: there, only a lone leap counts.
        for row in np.flatnonzero(chosen[ends]):
            size = sizes[ends[row]]
            steps = np.abs(np.diff(inward[row, : size + 4]))
            chosen[ends[row]] = size <= 2 and steps[size - 1] > 4 * steps[size:].max(initial=0)
    return chosen.repeat(sizes).reshape(side.shape)


def _local_sigma(values: np.ndarray) -> np.ndarray:
    """A robust standard deviation in each block, `(rows, blocks)`, and never less than that of the whole row."""
    length = values.shape[1]
    share, in_sigmas = (0.8, 1.28) if length >= 30 else (0.5, 0.6)
    overall = spread(values, share)[:, None] / in_sigmas
    if (blocks := length // _NEIGHBOURHOOD) < 2:
        return overall
    size = length // blocks
    local = ranked(np.abs(values[:, : blocks * size]).reshape(-1, blocks, size), int(0.72 * size)) / 1.1
    sigma = np.maximum(local, overall)
    sigma[:, 1:] = np.maximum(sigma[:, 1:], 0.85 * local[:, :-1])
    sigma[:, :-1] = np.maximum(sigma[:, :-1], 0.85 * local[:, 1:])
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
