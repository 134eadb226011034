"""Second thoughts on the events of one `(time,)` series: jumps that wear off, and spikes that are overstated."""

import numpy as np
from scipy import ndimage

from ..core.masks import runs_of
from .rows import quantile, running_median, spread

_WORN_OFF = 0.7  # of a jump: how far the series must come back
_USUAL = 0.35  # of a jump: the most that it moves in such a time before the jump
_SHORTEST, _GROWTH = 4, 1.5  # the shortest time to come back in, in points, and the ratio of one to the next
_HISTORY = 4  # times as long as the way back: a series that long shows the range that it keeps to
_NEAR = 49  # points, which hold a repeat of a daily or a yearly cycle on either side, in hours or months
_FINEST = 2000  # points


def worn_off(levelled: np.ndarray, jumps: np.ndarray) -> list[int]:
    """The positions of the jumps that are shocks: the series then drifts back.

    It must do so faster than it drifted before, or so that without the jump it would leave its earlier range.

    Args:
        levelled: The values without gaps, cycles, spikes and jumps.
        jumps: Each jump's size at its position.
    """
    stride = max(len(levelled) // _FINEST, 1)
    smooth, found = running_median(levelled[None, ::stride], 5)[0], []
    positions = np.flatnonzero(jumps).tolist()
    for position, following in zip(positions, [*positions[1:], len(jumps)], strict=True):
        against, at, end = smooth / -jumps[position], position // stride, following // stride
        if end <= at or np.ptp(against[at:]) < _WORN_OFF / 2:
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
    return found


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
