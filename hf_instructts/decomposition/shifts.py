"""Level shifts: the sudden changes of a series that last."""

import numpy as np
from scipy import ndimage

from .rows import ranked, sample, sample_positions, spread
from .spikes import widest_spike
from .trend import Polynomials

_MAX_CANDIDATES = 200  # level shifts considered in a row at each window size
_SAMPLED = 1024  # contrasts from which their spread is measured
_SHORTEST_SERIES = 6
_WINDOWS_IN_SERIES = 6  # the widest window fits this many times
# The standard errors that a jump needs in each round. The first round only measures the jumps, so that they stop
# inflating the errors. The bar then rises, and the last round tries again the rows that lost a shift.
_ROUNDS = (0.0, 3.0, 4.5, 5.2, 5.2)
_STRICT_FROM, _FINAL_FROM = _ROUNDS[2], _ROUNDS[3]
# The thresholds below were set on planted shifts in simulated series.
_SUDDEN = 0.45  # the share of a jump that must show at small windows,
_SUDDEN_WITHIN = 1 / 300  # except those under this share of the series
_LASTING = 0.35  # the share that must remain at large windows
_OVER_WANDER = 2.8  # a jump of this many standard deviations of the rest is plain
_OVER_LURCHES = 1.5  # and so is one of this many times the series' own largest moves
_QUARTILE_IN_SIGMAS = 1.15  # three quarters of a Gaussian lie within this


def find_shifts(
    values: np.ndarray, seen: np.ndarray, polynomials: Polynomials, floor: float, strict: bool = True
) -> np.ndarray:
    """The level shifts of `(rows, time)` values without cycles or spikes: the jump where a new level starts, else 0.

    The means of windows before and after a point are compared at every window size. A shift stands out at some size,
    is already there at the small ones, and is still there at the large ones. Without `strict`, standing out is enough.
    """
    length, steps = values.shape[1], np.zeros(values.shape)
    if length < _SHORTEST_SERIES:
        return steps
    windows = 2 ** np.arange(int(np.log2(max(length / _WINDOWS_IN_SERIES, 1))) + 1)
    owners, positions = _candidates(polynomials.detrend(values, 1), windows, floor)  # (shifts,), row by row
    for needed in _ROUNDS:
        if not len(owners):
            break
        is_first = np.append(True, owners[1:] != owners[:-1])
        rows, row = owners[is_first], is_first.cumsum() - 1
        level = steps[rows].cumsum(1)
        rest = polynomials.detrend(values[rows] - level, 3 if needed else 1)
        sums, rest_sums = _running_sums(rest + level), _running_sums(rest)
        contrasts = [_contrasts(rest_sums, window) for window in windows.tolist()]
        drift, sigma = np.array([_centre_and_sigma(contrast, floor) for contrast in contrasts]).transpose(1, 2, 0)
        # No mean settles faster than that of white noise.
        white = np.maximum.accumulate(sigma * windows**0.5, 1)[:, :-1] / windows[1:] ** 0.5
        sigma[:, 1:] = np.maximum(sigma[:, 1:], white)
        before = np.where(is_first, 0, np.append(0, positions[:-1]))
        after = np.where(np.append(is_first[1:], True), length, np.append(positions[1:], 0))
        room = np.minimum(positions - before, after - positions)[:, None]
        at, reach = (row * (length + 1) + positions)[:, None], np.minimum(windows, room)
        contrast = (sums.take(at + reach) - 2 * sums.take(at) + sums.take(at - reach)) / reach - drift[row]
        # Across a gap the series has had longer to wander.
        gap = np.minimum(np.rint(np.log2(seen[positions] - seen[positions - 1])).astype(int), len(windows) - 1)
        error = np.where(windows <= room, np.maximum(sigma[row], (sigma[row, gap] * (gap > 0))[:, None]), np.inf)
        best = np.argmin(error * windows**0.1, axis=1)  # contrast and error have shape (shifts, windows)
        jumps, best_error = contrast[np.arange(len(best)), best], error[np.arange(len(best)), best]
        keep = np.abs(jumps) > needed * best_error
        if strict and needed >= _STRICT_FROM:
            sizes, wander = np.maximum(np.abs(jumps), 1e-30), rest.std(1)[row]
            ratio, leeway = contrast * (np.sign(jumps) / sizes)[:, None], error / sizes[:, None]
            sudden = (ratio > np.minimum(_SUDDEN, 1 - 3 * leeway)) | (windows < length * _SUDDEN_WITHIN)
            lasting = (ratio > _LASTING) | np.isinf(error) | (windows <= windows[best, None])
            # Some series lurch all the time. A shift must exceed their lurches, or tower over their wander.
            lurch = np.array([spread(contrast, 0.995) for contrast in contrasts])[best, row]
            plain = (sizes > _OVER_WANDER * wander) | ((sizes > _OVER_LURCHES * lurch) & (sizes > wander))
            keep &= sudden.all(1) & lasting.all(1) & plain
        steps[owners, positions] = jumps * keep
        if needed >= _FINAL_FROM:  # a row whose shifts all held up is done
            keep &= np.bincount(row, ~keep)[row] > 0
        owners, positions = owners[keep], positions[keep]
    return steps


def staircase(positions: np.ndarray, jumps: np.ndarray, length: int) -> np.ndarray:
    """The signal that starts at zero and moves by each jump at its position."""
    return np.bincount(positions, jumps, length).cumsum()


def _running_sums(values: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(values), values.shape[1] + 1))
    values.cumsum(1, out=sums[:, 1:])
    return sums


def _contrasts(sums: np.ndarray, window: int) -> np.ndarray:
    """The mean of the window after a point less that of the window before, at a sample of points."""
    if (count := sums.shape[1] - 2 * window) <= _SAMPLED:
        first, middle, last = sums[:, :count], sums[:, window:-window], sums[:, 2 * window :]
    else:
        first, middle, last = (sums.take(sample_positions(count, _SAMPLED) + k * window, 1) for k in range(3))
    return (last - 2 * middle + first) / window


def _centre_and_sigma(values: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    centre = ranked(values, values.shape[1] // 2)
    return centre, np.maximum(spread(values - centre[:, None], 0.75) / _QUARTILE_IN_SIGMAS, floor / 5)


def _candidates(values: np.ndarray, windows: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows and positions at which the contrast peaks at some window size, in order, and well apart."""
    length, sums = values.shape[1], _running_sums(values)
    shortest, found = max(widest_spike(length), 2), []
    for window in windows.tolist():
        stride = max(1, window // 4)
        contrast = sums[:, 2 * window :: stride] + sums[:, : -2 * window : stride] - 2 * sums[:, window:-window:stride]
        centre, sigma = _centre_and_sigma(sample(contrast, _SAMPLED), floor * window)
        score = np.abs(contrast - centre[:, None]) / sigma[:, None]
        is_high = score > np.sqrt(2 * np.log(length / window)) + 0.4
        if not len(rows := np.flatnonzero(is_high.any(1))):
            continue
        score, size = score[rows], 2 * max(window, shortest // 2) // stride + 1
        row, index = np.nonzero(is_high[rows] & (score == ndimage.maximum_filter1d(score, size)))
        best = _best_in_each_row(row, score[row, index], _MAX_CANDIDATES)
        row, index = row[best], index[best]
        found.append((rows[row], _best_split(sums, rows[row], window + index * stride, window), score[row, index]))
    if not found:
        return np.zeros(0, int), np.zeros(0, int)
    owners, positions, scores = map(np.concatenate, zip(*found, strict=True))
    best = _best_in_each_row(owners, scores, 2 * _MAX_CANDIDATES)
    edge = max(2, min(shortest // 2, 10))
    taken: list[list[int]] = [[] for _ in values]
    for owner, position in zip(owners[best].tolist(), positions[best].tolist(), strict=True):
        if edge <= position <= length - edge and all(abs(position - other) >= shortest for other in taken[owner]):
            taken[owner].append(position)
    in_order = [position for row in taken for position in sorted(row)]
    return np.arange(len(values)).repeat([len(row) for row in taken]), np.array(in_order, int)


def _best_in_each_row(rows: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` highest scores of each row, row by row, and highest first."""
    order = np.lexsort([-scores, rows])
    return order[np.arange(len(order)) - rows[order].searchsorted(rows[order]) < count]


def _best_split(sums: np.ndarray, rows: np.ndarray, near: np.ndarray, window: int) -> np.ndarray:
    """The position within a window of each `near` that best divides its surroundings into two levels."""
    if window == 1:
        return near
    rows, near = rows[:, None], near[:, None]
    start, stop = np.maximum(near - 2 * window, 0), np.minimum(near + 2 * window, sums.shape[1] - 1)
    at = near + np.arange(1 - window, window)
    rise = (sums[rows, stop] - sums[rows, start]) / (stop - start)
    deviation = sums[rows, at] - sums[rows, start] - (at - start) * rise
    return at[:, 0] + np.argmax(deviation**2 / ((at - start) * (stop - at)), 1)
