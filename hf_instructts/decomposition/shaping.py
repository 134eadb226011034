"""What fixed harmonics miss of a cycle: an amplitude and a phase that drift, and sharp edges."""

from functools import lru_cache

import numpy as np

from .rows import count, dot, extent, groups, local_mean, mean, quantile, running_median, sample, times, zeroed
from .trend import roughness
from .waves import HARMONICS, Cycle, Waves

_BLOCKS = 128  # drifts are fitted to sums over this many blocks
_DRIFTS_PER_REPEAT = 0.6  # a drift is slower than the cycle itself
_TERM_COST, _EVIDENCE = 3.5, 7  # in chi-squared: what each term of a drift must gain, and all of them beyond that
_SHARP_IN_SIGMAS, _SHARP_IN_STEPS = 4, 3  # an edge is so many times the noise, and the cycle's usual step
_PAIRS = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # the number of each pair of the three carriers


def modulate(waves: Waves, rest: np.ndarray, cycle: Cycle, level: np.ndarray, floor: float) -> None:
    """Let each row's amplitude follow `level`, and amplitude and phase drift, as far as `rest` gives evidence."""
    length, blocks, is_seen = waves.length, min(_BLOCKS, waves.length // 2), ~np.isnan(rest)
    starts = np.arange(blocks) * length // blocks
    middles = starts + (np.diff(starts, append=length) - 1) / 2
    axis = waves.polynomials.axis[middles.astype(int)]
    slope = waves.slope(cycle)
    slope *= np.sqrt(np.vecdot(cycle.signal, cycle.signal) / np.maximum(np.vecdot(slope, slope), 1e-30))[:, None]
    level = level - mean(np.where(is_seen, level, np.nan))[:, None]
    level *= cycle.signal / (np.sqrt(dot(level * is_seen, level) / count(rest))[:, None] + floor)
    carriers = [cycle.signal.copy(), slope, level]
    seen, rest = [carrier * is_seen for carrier in carriers], zeroed(rest)
    pairs = [(seen[i], seen[j]) for i in range(3) for j in range(i, 3)] + [(carrier, rest) for carrier in seen]
    sums = np.stack([_block_sums(first * second, starts) for first, second in pairs], 1)  # (rows, 6 + 3, blocks)
    # The shapes of a drift: none, a line, and ever faster waves.
    needed = np.maximum(np.minimum(_DRIFTS_PER_REPEAT * length / cycle.period, blocks // 3).astype(int), 2)
    all_shapes = np.cos(np.pi / 2 * np.arange(needed.max() + 3)[:, None] * (axis + 1))
    all_shapes[1] = axis
    for size, group in groups(-(-needed // 3) * 3):
        rows, shapes = np.arange(len(rest))[group], all_shapes[:size]
        carrier, shape, first, second, entries = _terms(size)
        gram = np.empty((len(rows), len(shape) + 1, len(shape) + 1))
        products = sums[group, :6] @ (shapes[first] * shapes[second]).T
        gram[:, :-1, :-1] = products.reshape(len(rows), -1).take(entries, 1)
        gram.reshape(len(rows), -1)[:, :: len(shape) + 2] += 1e-4 * gram[:, :1, 0] + 1e-30
        # With the moments as a last row, the factor's last row holds each term's gain over the terms before it.
        gram[:, -1, :-1], gram[:, -1, -1] = (sums[group, 6:] @ shapes.T)[:, carrier, shape], 1e300
        gram[:, :-1, -1] = 0  # not read
        lower = np.linalg.cholesky(gram)
        scores = lower[:, -1, :-1]
        evidence = np.cumsum(scores[:, 2:] ** 2 / np.maximum(cycle.background[group, None], floor**2) - _TERM_COST, 1)
        evidence[shape[2:] >= needed[group, None]] = 0
        if not len(drifting := np.flatnonzero(evidence.max(1) >= _EVIDENCE)):
            continue
        scores = scores[drifting] * (np.arange(len(shape)) < evidence[drifting].argmax(1)[:, None] + 3)
        weights = np.linalg.solve(lower[drifting, :-1, :-1].mT, scores[..., None])[..., 0]
        envelopes = times(weights[:, None] * (carrier == np.arange(3)[:, None]), shapes[shape])  # (rows, 3, blocks)
        for row, three in zip(rows[drifting], envelopes, strict=True):
            for signal, envelope in zip(carriers, three, strict=True):
                cycle.signal[row] += signal[row] * np.interp(np.arange(length), middles, envelope)


def _block_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    if values.shape[1] == 2 * len(starts):
        return values[:, ::2] + values[:, 1::2]
    return np.add.reduceat(values, starts, 1)


@lru_cache
def _terms(shapes: int) -> tuple[np.ndarray, ...]:
    """Each term's carrier and shape, in order of need: amplitude with level, then drifts of amplitude and of phase.

    Also the pairs of shapes, and where each pair of terms lies in a flat `(pairs of carriers, pairs of shapes)`.
    """
    carrier = np.array([0, 1, 2] + [0, 1] * (shapes - 1))
    shape = np.array([0, 0, 0, *np.arange(1, shapes).repeat(2)])
    first, second = np.triu_indices(shapes)
    pair = np.zeros((shapes, shapes), int)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    return carrier, shape, first, second, _PAIRS[carrier][:, carrier] * len(first) + pair[shape][:, shape]


def sharpen(rest: np.ndarray, cycle: Cycle, floor: float) -> None:
    """Give each row's cycle the sharp edges that its harmonics can only ring around, as a square wave has."""
    is_exact = (cycle.period == np.rint(cycle.period)) & (cycle.period <= 2 * len(HARMONICS))
    if not len(rows := np.flatnonzero(~is_exact & (cycle.used.sum(1) >= 3))):
        return
    signal, rest, period = cycle.signal[rows], rest[rows], cycle.period[rows]
    rest = rest - local_mean(rest, period)  # points of about one phase may be close in time, and wander alike
    steps = np.abs(np.diff(signal, prepend=signal[:, :1], append=signal[:, -1:]))
    steps, sigma = np.maximum(steps[:, 1:], steps[:, :-1]), roughness(rest)[:, None] + floor
    edge, usual = steps.max(1, keepdims=True), quantile(sample(steps))
    is_sharp = edge[:, 0] >= np.maximum(_SHARP_IN_SIGMAS * sigma[:, 0], _SHARP_IN_STEPS * usual)
    # On an edge itself, a misfit that is smaller than the edge is a matter of timing.
    on_edge = (steps > 0.5 * edge) & (np.abs(rest) < 1.3 * steps) & (np.abs(rest) > 2.5 * sigma)
    for width, group in groups((extent(rest) / period / 2)[is_sharp].clip(3, 15).astype(int) | 1):
        # The median of the points at about the same phase. Gaps sort last, and take their turn from the first points.
        some = np.flatnonzero(is_sharp)[group]
        values, positions, row = rest[some] + signal[some], np.arange(rest.shape[1]), np.arange(len(some))[:, None]
        order, seen = np.argsort(positions % period[some, None] + 0 * values, kind="stable"), count(values)[:, None]
        around = np.arange(-(width // 2), len(positions) + width // 2) % seen
        medians = running_median(values[row, order[row, around]], width)[:, width // 2 : -(width // 2)]
        correction = np.empty(values.shape)
        correction[row, order] = medians
        correction -= signal[some]
        correction *= (np.abs(correction) > 1.5 * sigma[some]) & ~np.isnan(values)
        cycle.signal[rows[some]] += np.where(on_edge[some], rest[some], correction)
