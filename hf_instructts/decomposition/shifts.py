"""Level shifts: the sudden changes of a series that last.

A point's *contrast* is the mean of a window after it less that of a window before it. Candidates are the points where
it peaks, at any window size. They cut the series into *pieces*, within which its ordinary movement is measured, and
the weakest are dropped until all that remain stand out from that movement.
"""

from bisect import bisect_left

import numpy as np
from scipy import ndimage

from .rows import (
    Packing,
    count,
    in_sigmas,
    quantile,
    quantiles,
    running_sums,
    sample,
    sample_positions,
    spread,
    variance,
    zeroed,
)
from .spikes import Event, widest_spike
from .trend import Polynomials

_MAX_CANDIDATES = 200  # level shifts considered in a row at each window size
_SAMPLED = 1024  # contrasts from which their spread is measured
_SHORTEST_SERIES = 6
_WINDOWS_IN_SERIES = 6  # the widest window fits this many times
_FLOOR_IN_SIGMAS = 5  # the smallest shift that counts, in standard deviations of a series with no noise
_USUAL, _LURCH = 0.75, 0.995  # the quantiles of its contrasts that measure a series' usual and its largest moves
_AT_EDGE = 0.1  # of a slump's width: a shift this near is its edge
_SUDDEN_WITHIN = 1 / 300  # the share of the series that a shift may take to happen
# These, and the powers in `_evidence`, were fitted on the tuning half of benchmarks/events.py and its well log, and on
# simulated noise, random walks and smooth curves.
_CANDIDATE_MARGIN = 0.8  # standard deviations beyond the largest contrast of Gaussian noise
_GRADUAL_COST = 4.5  # the evidence lost by a jump of which nothing shows at some small window
_NEEDED = 5.7  # evidence
_LASTING = 0.4  # the share of a jump that must remain at wider windows
# In the first rounds, a weak candidate stays while a neighbour is weaker, since that one may be what hides it.
_GENTLE_ROUNDS, _ROUNDS, _HOPELESS = 3, 6, 0.0


def find_shifts(
    values: np.ndarray, filled: int, polynomials: Polynomials, floor: float, doubt: np.ndarray
) -> np.ndarray:
    """The level shifts of `(rows, time)` values without cycles or spikes: the jump where a new level starts, else 0.

    No row has more than `filled` values. A shift may fall short of the evidence that it needs by its row's `doubt`.
    """
    if filled < _SHORTEST_SERIES:
        return np.zeros(values.shape)
    packing, steps = Packing(values, filled), np.zeros((len(values), filled))
    packed, windows = (
        packing.pack(polynomials.detrend(values, 1)),
        2 ** np.arange(int(np.log2(filled / _WINDOWS_IN_SERIES)) + 1),
    )
    owners, positions = _candidates(packed, windows, floor)  # (shifts,), row by row
    for done in range(_ROUNDS):
        if not len(owners):
            break
        rows, row = np.unique(owners, return_inverse=True)
        pieces = _Pieces(packed[rows], packing.positions[rows], row, positions)
        jumps, evidence = _evidence(pieces, windows, floor)
        keep = holds = evidence > _NEEDED - doubt[owners]
        if done < _GENTLE_ROUNDS:
            before = np.where(pieces.before == 0, np.inf, np.roll(evidence, 1))
            after = np.where(pieces.after == pieces.ends[row], np.inf, np.roll(evidence, -1))
            keep = holds | (evidence > np.maximum(np.minimum(before, after), _HOPELESS))
        steps[owners, positions] = jumps * holds
        keep = keep & (np.bincount(row, ~holds)[row] > 0)  # a row whose shifts all held up is done
        owners, positions = owners[keep], positions[keep]
    return packing.unpack(steps)


class _Pieces:
    """Packed `(rows, time)` values, whose columns lie at `times`, cut at the `positions` of each `row`.

    A parabola is fitted beside a level for each piece. `rest` is what both leave.
    """

    def __init__(self, values: np.ndarray, times: np.ndarray, row: np.ndarray, positions: np.ndarray) -> None:
        self.row, self.positions, self.ends = row, positions, count(values)
        is_first = np.append(True, row[1:] != row[:-1])
        self.before = np.where(is_first, 0, np.roll(positions, 1))
        self.after = np.where(np.roll(is_first, -1), self.ends[row], np.roll(positions, -1))
        self.gaps = times[row, positions] - times[row, positions - 1]
        is_start, is_seen = np.zeros(values.shape, bool), ~np.isnan(values)
        is_start[row, positions] = is_start[:, 0] = True
        starts, axis = np.flatnonzero(is_start), (times / values.shape[1] - 0.5) * is_seen
        columns, sizes = np.array([zeroed(values), axis, axis * axis]), np.diff(starts, append=values.size)
        means = np.add.reduceat(columns.reshape(3, -1), starts, 1) / np.add.reduceat(1.0 * is_seen.ravel(), starts)
        within = (columns - means.repeat(sizes, 1).reshape(columns.shape)) * is_seen
        products = np.vecdot(within[:, None], within[1:]).T  # (rows, 2, 3)
        slope, bend = np.linalg.solve(products[..., 1:] + 1e-9 * np.eye(2), products[..., :1]).transpose(1, 0, 2)
        self.rest = np.where(is_seen, within[0] - slope * within[1] - bend * within[2], np.nan)
        self._sums = running_sums(values - slope * columns[1] - bend * columns[2])
        self._rest_sums, self._piece = (
            running_sums(self.rest),
            np.arange(len(starts)).repeat(sizes).reshape(values.shape),
        )
        self._bounds = starts % values.shape[1], starts % values.shape[1] + sizes

    def jumps(self, back: np.ndarray, on: np.ndarray) -> np.ndarray:
        """The mean of `on` points after each cut, less that of `back` points before it: `(cuts, any)`."""
        at, sums = (self.row * self._sums.shape[1] + self.positions)[:, None], self._sums
        return (sums.take(at + on) - sums.take(at)) / on - (sums.take(at) - sums.take(at - back)) / back

    def contrasts(self, windows: np.ndarray) -> np.ndarray:
        """The contrasts of the rest at a sample of points: `(rows, windows, points)`, NaN across a cut or an end."""
        at, sums, reach = sample_positions(self.rest.shape[1], _SAMPLED), self._rest_sums, windows[:, None]
        contrasts = sums.take(at + reach, 1, mode="clip") + sums.take(at - reach, 1, mode="clip")
        contrasts -= 2 * sums.take(at, 1)[:, None]
        contrasts = contrasts.astype(np.float32) / reach.astype(np.float32)  # which sorts twice as fast
        starts, stops = (bounds.take(self._piece.take(at, 1)) for bounds in self._bounds)
        contrasts[np.minimum(at - starts, stops - at)[:, None] < reach] = np.nan
        return contrasts


def _evidence(pieces: _Pieces, windows: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The jump at each cut, and a logarithm of how far it stands out, in four ways at once."""
    row, usual = pieces.row, pieces.contrasts(windows)
    drift = quantile(usual)  # (rows, windows)
    usual -= drift[..., None]
    sigma, lurch = quantiles(np.abs(usual, out=usual), _USUAL, _LURCH)
    sigma = np.maximum(sigma / in_sigmas(_USUAL), floor / _FLOOR_IN_SIGMAS)
    sigma = np.maximum.accumulate(sigma * windows**0.5, 1) / windows**0.5  # no mean settles faster than white noise's
    # Across a gap the series has had longer to wander.
    gap = np.minimum(np.rint(np.log2(pieces.gaps)).astype(int), len(windows) - 1)
    error = np.maximum(sigma[row], (sigma[row, gap] * (gap > 0))[:, None])  # (cuts, windows)
    back, on = (pieces.positions - pieces.before)[:, None], (pieces.after - pieces.positions)[:, None]
    reach = np.minimum(windows, np.minimum(back, on))
    error[(reach < windows) | np.isnan(error)] = np.inf
    contrast = zeroed(pieces.jumps(reach, reach) - drift[row])
    weights = (contrast / error) ** 4 + 1e-300  # the windows at which it is clearest measure it
    jumps = (contrast * weights).sum(1) / weights.sum(1)

    size, contrast = np.abs(jumps) + 1e-30, contrast * np.sign(jumps)[:, None]
    wander = np.maximum(np.sqrt(variance(pieces.rest))[row], floor / _FLOOR_IN_SIGMAS)
    ratios = [
        (contrast / error).max(1),  # over the usual contrast
        (contrast / np.fmax(lurch[row], error)).max(1),  # over the largest ones
        size / wander,
        pieces.jumps(back, on)[:, 0] * np.sign(jumps) / wander,  # between the whole pieces: it lasts
    ]
    clear, rare, large, lasting = np.log(np.clip(ratios, 0.05, 60))
    shown = np.where(windows >= pieces.rest.shape[1] * _SUDDEN_WITHIN, (contrast + error) / size[:, None], 1).min(1)
    lurchy = np.log(np.fmax(lurch[:, 0] / sigma[:, 0] / in_sigmas(_LURCH), 1))[row]  # 0 for a Gaussian
    evidence = 2 * clear + rare + large + lasting / 2 - lurchy - _GRADUAL_COST * (1 - shown.clip(0, 1))
    # However sharp it is, the edge of a dip is no shift.
    fades = (contrast + error / 2 < _LASTING * size[:, None]) & (windows > windows[weights.argmax(1), None])
    # The clearest windows overrate a jump. Its size comes from the most exact of those at which it is complete.
    weights = (error * windows**0.1) ** -8 * (contrast + 2 * error >= size[:, None]) + 1e-300
    jumps = np.sign(jumps) * (contrast * weights).sum(1) / weights.sum(1)
    return jumps, np.where(fades.any(1), _HOPELESS, evidence)


def staircase(positions: np.ndarray, jumps: np.ndarray, length: int) -> np.ndarray:
    """The signal that starts at zero and moves by each jump at its position."""
    return np.bincount(positions, jumps, length).cumsum()


def steps_of(shifts: list[Event], length: int) -> np.ndarray:
    """The `staircase` of some shifts."""
    return staircase(np.array([shift.start for shift in shifts], int), np.array([s.size for s in shifts]), length)


def edges_among(shifts: list[Event], event: Event) -> list[Event]:
    """Those of the shifts, which are in time order, that lie within a slump or surge or at its ends."""
    reach = max(int(_AT_EDGE * (event.stop - event.start)), 2)
    return shifts[bisect_left(shifts, (event.start - reach,)) : bisect_left(shifts, (event.stop + reach + 1,))]


def cancel_out(shifts: list[Event]) -> bool:
    """Whether some shifts bring the level back to about where it was."""
    return abs(sum(shift.size for shift in shifts)) < max((abs(shift.size) for shift in shifts), default=0) / 2


def _centre_and_sigma(values: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    centre = quantile(values)
    return centre, np.maximum(spread(values - centre[:, None], _USUAL) / in_sigmas(_USUAL), floor / _FLOOR_IN_SIGMAS)


def _candidates(values: np.ndarray, windows: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows and positions at which the contrast peaks at some window size, in order, and well apart."""
    length, ends, sums = values.shape[1], count(values), running_sums(values)
    shortest, found = max(widest_spike(length), 2), []
    for window in windows.tolist():
        stride = max(1, window // 4)
        contrast = sums[:, 2 * window :: stride] + sums[:, : -2 * window : stride] - 2 * sums[:, window:-window:stride]
        centre, sigma = _centre_and_sigma(sample(contrast, _SAMPLED), floor * window)
        score = zeroed(np.abs(contrast - centre[:, None]) / sigma[:, None])
        is_high = score > np.sqrt(2 * np.log(length / window)) + _CANDIDATE_MARGIN
        if not len(rows := np.flatnonzero(is_high.any(1))):
            continue
        score, size = score[rows], 2 * max(window, shortest // 2) // stride + 1
        row, index = np.nonzero(is_high[rows] & (score == ndimage.maximum_filter1d(score, size)))
        best = _best_in_each_row(row, score[row, index], _MAX_CANDIDATES)
        row, index = row[best], index[best]
        positions = _best_split(sums, rows[row], ends[rows[row]], window + index * stride, window)
        found.append((rows[row], positions, score[row, index]))
    if not found:
        return np.zeros(0, int), np.zeros(0, int)
    owners, positions, scores = map(np.concatenate, zip(*found, strict=True))
    best = _best_in_each_row(owners, scores, 2 * _MAX_CANDIDATES)
    edge = max(2, shortest // 2)
    best = best[(positions[best] >= edge) & (positions[best] <= ends[owners[best]] - edge)]
    taken: list[list[int]] = [[] for _ in values]
    for owner, position in zip(owners[best].tolist(), positions[best].tolist(), strict=True):
        if all(abs(position - other) >= shortest for other in taken[owner]):
            taken[owner].append(position)
    in_order = [position for row in taken for position in sorted(row)]
    return np.arange(len(values)).repeat([len(row) for row in taken]), np.array(in_order, int)


def _best_in_each_row(rows: np.ndarray, scores: np.ndarray, most: int) -> np.ndarray:
    """The indices of the `most` highest scores of each row, row by row, and highest first."""
    order = np.lexsort([-scores, rows])
    return order[np.arange(len(order)) - rows[order].searchsorted(rows[order]) < most]


def _best_split(sums: np.ndarray, rows: np.ndarray, ends: np.ndarray, near: np.ndarray, window: int) -> np.ndarray:
    """The position within a window of each `near` that best divides its surroundings into two levels."""
    if window == 1:
        return near
    rows, near = rows[:, None], near[:, None]
    start, stop = np.maximum(near - 2 * window, 0), np.minimum(near + 2 * window, ends[:, None])
    at = near + np.arange(1 - window, window)
    rise = (sums[rows, stop] - sums[rows, start]) / (stop - start)
    deviation = sums[rows, at] - sums[rows, start] - (at - start) * rise
    return at[:, 0] + np.argmax(deviation**2 / ((at - start) * (stop - at)), 1)
