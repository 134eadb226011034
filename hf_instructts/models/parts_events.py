"""Sudden changes in a series: spikes and dips, which are brief, and level shifts, which last."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .parts_trend import Polynomials, sample, spread

_NEIGHBOURHOOD = 48  # points over which the local noise level is measured
_MAX_CANDIDATES = 200  # level shifts considered at each window size


class Event(NamedTuple):
    """A spike, dip or level shift: it covers `start:stop`, and is largest, with `size`, at `position`."""

    start: int
    stop: int
    position: int
    size: float


def widest_spike(length: int) -> int:
    """The number of points past which an excursion counts as two level shifts."""
    return int(np.clip(length // 14, min(2, length // 4), 100))


def find_spikes(values: np.ndarray, floor: float) -> np.ndarray:
    """The brief excursions of detrended `(time,)` values; exactly zero elsewhere.

    An excursion counts when it leaves a running median by more than the noise around it could, and by `floor`.
    """
    length, clean = len(values), values.copy()
    if length < 4:
        return np.zeros(length)
    sigmas = np.sqrt(2 * np.log(length)) + 1.4 + 12 / length
    jitter = _local_sigma(np.diff(values, prepend=values[1])) / 2**0.5
    for width in sorted({min(2, widest_spike(length)), widest_spike(length)}):
        baseline = ndimage.median_filter(clean, (2 if width < 3 else 4) * width + 1, mode="mirror")
        excess = clean - baseline
        sigma = np.maximum(np.maximum(_local_sigma(excess), jitter), floor / sigmas)
        peaks = np.abs(excess) > sigmas * sigma
        if not peaks.any():
            continue
        # An event extends from its peak for as long as it stays clear of the noise on the same side.
        side = np.sign(excess) * (np.abs(excess) > (2.5 if width < 3 else 1.2) * sigma)
        starts = np.flatnonzero(np.diff(side, prepend=2))
        sizes = np.diff(starts, append=length)
        chosen = np.logical_or.reduceat(peaks, starts) & (sizes <= 3 * width)
        for end, inward in ((0, clean), (-1, clean[::-1])):
            # A steep start or finish is no spike: there, only a lone leap counts.
            steps = np.abs(np.diff(inward[: sizes[end] + 4]))
            chosen[end] &= sizes[end] <= 2 and steps[sizes[end] - 1] > 4 * steps[sizes[end] :].max(initial=0)
        if (inside := np.repeat(chosen, sizes)).any():
            clean[inside] = baseline[inside]
    return values - clean


def list_spikes(spikes: np.ndarray) -> list[Event]:
    """The runs of one sign in a signal that is zero elsewhere."""
    starts = np.flatnonzero(np.diff(np.sign(spikes), prepend=2))
    stops = np.append(starts[1:], len(spikes))
    runs = np.stack([starts, stops], 1)[spikes[starts] != 0].tolist()
    peaks = [start + int(np.abs(spikes[start:stop]).argmax()) for start, stop in runs]
    return [Event(start, stop, peak, float(spikes[peak])) for (start, stop), peak in zip(runs, peaks, strict=True)]


def _local_sigma(values: np.ndarray) -> np.ndarray:
    """A robust standard deviation around each point, and never less than that of the whole."""
    length = len(values)
    share, in_sigmas = (0.8, 1.28) if length >= 30 else (0.5, 0.6)
    overall = spread(values, share) / in_sigmas
    blocks = length // _NEIGHBOURHOOD
    if blocks < 2:
        return np.full(length, overall)
    size = length // blocks
    rank = int(0.72 * size)
    local = np.partition(np.abs(values[: blocks * size]).reshape(blocks, size), rank)[:, rank] / 1.1
    local = np.maximum(ndimage.maximum_filter1d(local, 3) * 0.85, np.maximum(local, overall))
    return np.pad(np.repeat(local, size), (0, length - blocks * size), mode="edge")


def find_shifts(
    values: np.ndarray, seen: np.ndarray, polynomials: Polynomials, floor: float, strict: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The level shifts of `(time,)` values without cycles or spikes: where each new level starts, and the jump.

    The means of windows before and after a point are compared at every window size. A shift stands out at some size,
    is already there at the small ones, and is still there at the large ones. Without `strict`, standing out is enough.
    """
    length = len(values)
    positions, jumps = np.zeros(0, int), np.zeros(0)
    if length < 6:
        return positions, jumps
    windows = 2 ** np.arange(int(np.log2(max(length / 6, 1))) + 1)
    shortest = max(widest_spike(length), 2)
    positions = _shift_candidates(values - polynomials.fit(values, 1), windows, shortest, floor)
    level = np.zeros(length)
    for needed in (0.0, 3.0, 4.5, 5.2, 5.2):
        if not len(positions):
            return positions, np.zeros(0)
        rest = values - level
        rest -= polynomials.fit(rest, 3 if needed else 1)
        sums, rest_sums = _running_sums(rest + level), _running_sums(rest)
        drift, sigma = np.array([_centre_and_sigma(_contrasts(rest_sums, w), floor) for w in windows.tolist()]).T
        sigma[1:] = np.maximum(sigma[1:], np.maximum.accumulate(sigma * windows**0.5)[:-1] / windows[1:] ** 0.5)
        room = np.diff(positions, prepend=0, append=length)
        room = np.minimum(room[:-1], room[1:])[:, None]
        contrast = _contrast(sums, positions[:, None], np.minimum(windows, room)) - drift  # (shifts, windows)
        # Across a gap the series has had longer to wander.
        gap = np.log2(seen[positions] - seen[positions - 1]).round().astype(int).clip(max=len(windows) - 1)
        error = np.where(windows <= room, np.maximum(sigma, (sigma[gap] * (gap > 0))[:, None]), np.inf)
        best = np.argmin(error * windows**0.1, axis=1)
        jumps, best_error = contrast[np.arange(len(best)), best], error[np.arange(len(best)), best]
        keep = np.abs(jumps) > needed * best_error
        if strict and needed > 4:
            ratio, leeway = contrast / jumps[:, None], error / np.abs(jumps)[:, None]
            sudden = (ratio > np.minimum(0.45, 1 - 3 * leeway)) | (windows < length / 300)
            lasting = (ratio > 0.35) | np.isinf(error) | (windows <= windows[best, None])
            # Some series lurch all the time. A shift must exceed their lurches, or tower over their wander.
            lurch = np.array([spread(_contrasts(rest_sums, w), 0.995) for w in windows.tolist()])[best]
            sizes, wander = np.abs(jumps), rest.std()
            plain = (sizes > 2.8 * wander) | ((sizes > 1.5 * lurch) & (sizes > wander))
            keep &= sudden.all(1) & lasting.all(1) & plain
        positions, jumps = positions[keep], jumps[keep]
        if needed > 5 and keep.all():
            break
        level = staircase(positions, jumps, length)
    return positions, jumps


def staircase(positions: np.ndarray, jumps: np.ndarray, length: int) -> np.ndarray:
    """The signal that starts at zero and moves by each jump at its position."""
    return np.repeat(np.cumsum(np.append(0.0, jumps)), np.diff(positions, prepend=0, append=length))


def _running_sums(values: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(values)])


def _contrast(sums: np.ndarray, at: np.ndarray, window: np.ndarray | int) -> np.ndarray:
    return (sums[at + window] - 2 * sums[at] + sums[at - window]) / window


def _contrasts(sums: np.ndarray, window: int) -> np.ndarray:
    return _contrast(sums, window + sample(len(sums) - 2 * window, 1024), window)


def _centre_and_sigma(values: np.ndarray, floor: float) -> tuple[float, float]:
    centre = np.partition(values, len(values) // 2)[len(values) // 2]
    return centre, max(spread(values - centre, 0.75) / 1.15, floor / 5)


def _shift_candidates(values: np.ndarray, windows: np.ndarray, shortest: int, floor: float) -> np.ndarray:
    length, sums = len(values), _running_sums(values)
    found = []
    for window in windows.tolist():
        stride = max(1, window // 4)
        contrast = (sums[2 * window :: stride] + sums[: -2 * window : stride]) - 2 * sums[window:-window:stride]
        centre, sigma = _centre_and_sigma(contrast[sample(len(contrast), 1024)], floor * window)
        score = np.abs(contrast - centre) / sigma
        high = np.flatnonzero(score > np.sqrt(2 * np.log(length / window)) + 0.4)
        if not len(high):
            continue
        high = high[score[high] == ndimage.maximum_filter1d(score, 2 * max(window, shortest // 2) // stride + 1)[high]]
        for index in high[np.argsort(-score[high])[:_MAX_CANDIDATES]].tolist():
            found.append((-score[index], _best_split(sums, window + index * stride, window)))
    taken: list[int] = []
    edge = max(2, min(shortest // 2, 10))
    for _, position in sorted(found)[: 2 * _MAX_CANDIDATES]:
        if edge <= position <= length - edge and all(abs(position - other) >= shortest for other in taken):
            taken.append(position)
    return np.array(sorted(taken), int)


def _best_split(sums: np.ndarray, near: int, window: int) -> int:
    """The position within a window of `near` that best divides its surroundings into two levels."""
    if window == 1:
        return near
    start, stop = max(near - 2 * window, 0), min(near + 2 * window, len(sums) - 1)
    at = np.arange(near - window + 1, near + window)
    deviation = sums[at] - sums[start] - (at - start) * (sums[stop] - sums[start]) / (stop - start)
    return int(at[np.argmax(deviation**2 / ((at - start) * (stop - at)))])
