"""Second thoughts on the events of one `(time,)` series: jumps that wear off, and spikes that are overstated."""

import numpy as np
from scipy import ndimage

from ..core.masks import runs_of
from .rows import quantile, running_median, spread

_WORN_OFF = 0.7  # of a jump: how far the series must come back
_BEYOND_TREND = 0.55  # the same in the long run, beyond where its earlier trend leads
_USUAL = 0.35  # of a jump: the most that it moves in such a time before the jump
_SHORTEST, _GROWTH = 4, 1.5  # the shortest time to come back in, in points, and the ratio of one to the next
_HISTORY = 4  # times as long as the way back: a series that long shows the range that it keeps to
_SUNK = 0.1  # the share of the points that lie below zero in a series that ends up there
_NEAR = 49  # points, which hold a repeat of a daily or a yearly cycle on either side, in hours or months
_FINEST = 2000  # points


def worn_off(levelled: np.ndarray, jumps: np.ndarray, zero: float) -> list[int]:
    """The positions of the jumps that are shocks: the series then drifts back.

    It must do so faster than it drifted before, or so that without the jump it would leave its earlier range.
    However slowly it does, rises without which a positive series would end up below zero have not lasted.

    Args:
        levelled: The values without gaps, cycles, spikes and jumps.
        jumps: Each jump's size at its position.
        zero: Where zero lies in these units, if the series is positive throughout; else minus infinity.
    """
    stride = max(len(levelled) // _FINEST, 1)
    smooth, found = running_median(levelled[None, ::stride], 5)[0], []
    positions = np.flatnonzero(jumps).tolist()
    sinks = np.mean(smooth < zero - _USUAL * jumps.max()) > _SUNK  # by more than a jump may be overrated
    for position, following in zip(positions, [*positions[1:], len(jumps)], strict=True):
        against, at, end = smooth / -jumps[position], position // stride, following // stride
        if end <= at or np.ptp(against[at:]) < _WORN_OFF / 2:
            continue
        if sinks and jumps[position] > 0 and against[at:end].max() - against[at] > _USUAL:
            found.append(position)
            continue
        lag = _SHORTEST
        while at + 1 < end and 2 * lag <= at:
            earlier = against[lag:at] - against[: at - lag]
            slope = quantile(earlier)
            later = min(at + lag, end - 1)
            if against[later] - against[at] - max(slope * (later - at) / lag, 0) > _WORN_OFF:
                is_record = against[later] - max(slope, 0) - against[:at].max() > _USUAL and _HISTORY * lag <= at
                if is_record or spread(earlier - slope) <= _USUAL:
                    found.append(position)
                    break
            lag = int(lag * _GROWTH)
        else:
            found += [position] * _is_one_of_many_swings(against[:at], against[at:end])
    return found


def _is_one_of_many_swings(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a series that has long wandered as far as the jump comes all the way back, and would set a record.

    Both are the levelled values in units of the jump, with the way back as up.
    """
    if len(after) < _SHORTEST or len(before) < max(len(after), _NEAR):
        return False
    steps = np.arange(len(before))
    line = np.polynomial.Polynomial.fit(steps, before, 1)
    settled = quantile(after[-max(len(after) // 3, _SHORTEST) :])
    is_back = settled - before[-1] - max(line(len(after)) - line(0), 0) > _BEYOND_TREND
    return bool(is_back and np.std(before - line(steps)) > _USUAL and settled - before.max() > _USUAL)


def flanks(values: np.ndarray, spikes: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """The mask of the spikes that touch a jump and lie between the values on either side of them."""
    mask = np.zeros(len(values), bool)
    for start, stop in runs_of(spikes != 0):
        if start and stop < len(values) and jumps[start : stop + 1].any():
            low, high = np.sort(values[[start - 1, stop]])
            mask[start:stop] = ((low <= values[start:stop]) & (values[start:stop] <= high)).all()
    return mask


def no_overshoot(values: np.ndarray, spikes: np.ndarray) -> np.ndarray:
    """The spikes, cut back where taking one out would pass all the ordinary values near it, the other way."""
    lowest = ndimage.minimum_filter1d(np.where(spikes == 0, values, np.inf), _NEAR)
    highest = ndimage.maximum_filter1d(np.where(spikes == 0, values, -np.inf), _NEAR)
    bounded = spikes.clip(np.minimum(values - highest, 0), np.maximum(values - lowest, 0))
    return np.where(np.isfinite(lowest), bounded, spikes)
