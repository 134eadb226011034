"""Array operations on many series at once, each of which comes out, to the last bit, as it would alone.

That rules out a matrix product across rows, and padding to a width that another row sets. NaN marks a gap, or the
padding after a row's end.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import ndimage
from scipy.special import ndtri

from ..core.masks import latest_true

_GOLDEN = (5**0.5 - 1) / 2


def times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix`, as one product for each row."""
    return (rows[..., None, :] @ matrix)[..., 0, :]


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Each value among the whole numbers `keys`, with the rows that have it."""
    values = sorted(set(keys.tolist()))
    for value in values:
        yield value, np.flatnonzero(keys == value) if len(values) > 1 else slice(None)


def sample(values: np.ndarray, most: int = 4096) -> np.ndarray:
    """Up to `most` values of each row, spread over it in step with no period."""
    return values if values.shape[-1] <= most else values.take(sample_positions(values.shape[-1], most), -1)


@lru_cache(64)
def sample_positions(length: int, count: int) -> np.ndarray:
    """The positions that `sample` takes."""
    return np.arange(length) if length <= count else (np.arange(count) * _GOLDEN % 1 * length).astype(int)


def ranked(values: np.ndarray, rank: int) -> np.ndarray:
    """The value of each row that has `rank` smaller ones."""
    return np.partition(values, rank)[..., rank]


def quantile(values: np.ndarray, share: float = 0.5) -> np.ndarray:
    """The value of each row that `share` of the others lie below. NaN is left out, and given for an empty row."""
    return quantiles(values, share)[0]


def quantiles(values: np.ndarray, *shares: float) -> list[np.ndarray]:
    """Several `quantile`s for the price of one."""
    ordered, length = np.sort(values), values.shape[-1]
    if not np.isnan(ordered[..., -1]).any():
        return [ordered[..., int(share * (length - 1) + 0.5)] for share in shares]
    last, starts = np.maximum(count(ordered) - 1, 0), np.arange(0, values.size, length).reshape(values.shape[:-1])
    return [ordered.take(starts + (share * last + 0.5).astype(np.intp)) for share in shares]


def spread(values: np.ndarray, share: float = 0.8) -> np.ndarray:
    """The size that `share` of a row's values stay within."""
    return quantile(np.abs(sample(values)), share)


@lru_cache
def in_sigmas(share: float) -> float:
    """The `spread` of a standard Gaussian."""
    return float(ndtri((1 + share) / 2))


def count(values: np.ndarray) -> np.ndarray:
    """The number of values in each row that are not NaN."""
    return values.shape[-1] - np.isnan(values).view(np.uint8).sum(-1, np.int32)


def zeroed(values: np.ndarray) -> np.ndarray:
    """The values with 0 for NaN."""
    return np.where(missing, 0, values) if (missing := np.isnan(values)).any() else values


def mean(values: np.ndarray) -> np.ndarray:
    """The mean of each row, without its NaN."""
    return zeroed(values).sum(-1) / np.maximum(count(values), 1)


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sum of the products in each row, without its NaN."""
    return zeroed(first * second).sum(-1)


def variance(values: np.ndarray) -> np.ndarray:
    """The variance of each row, without its NaN."""
    return mean((values - mean(values)[..., None]) ** 2)


def extent(values: np.ndarray) -> np.ndarray:
    """The length of each row up to its last value."""
    return values.shape[-1] - np.isnan(values)[..., ::-1].argmin(-1)


def mirrored(values: np.ndarray) -> np.ndarray:
    """`(rows, time)` values with the padding after each row's end replaced by the row's mirror image."""
    if not np.isnan(values[:, -1]).any():
        return values
    last = extent(values)[:, None] - 1
    return np.take_along_axis(values, np.abs(last - np.abs(np.arange(values.shape[1]) - last)), 1)


def stretched(values: np.ndarray) -> np.ndarray:
    """`(rows, time)` values with their gaps bridged, and each row stretched over its padding."""
    if not np.isnan(values).any():
        return values
    filled, last = bridged(values), values.shape[1] - 1
    places = np.arange(last + 1) * ((extent(values)[:, None] - 1) / max(last, 1))
    below = places.astype(np.intp)
    left, right = (np.take_along_axis(filled, at, 1) for at in (below, np.minimum(below + 1, last)))
    return left + (right - left) * (places - below)


class Packing:
    """Moves the values of `(rows, time)` arrays together over their gaps, into `width` columns, and back."""

    def __init__(self, values: np.ndarray, width: int) -> None:
        missing = np.isnan(values)
        self.length, self.width = values.shape[1], width
        self._is_plain = width == self.length and not (missing[:, :-1] > missing[:, 1:]).any()
        # The position that each column holds; those of the gaps come last.
        self.positions = (
            np.broadcast_to(np.arange(width), values.shape)
            if self._is_plain
            else np.argsort(missing, kind="stable")[:, :width]
        )

    def pack(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Values of all rows, or of some `rows`, without their gaps."""
        return values if self._is_plain else np.take_along_axis(values, self.positions[rows], 1)

    def unpack(self, packed: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Packed values at their own positions."""
        if self._is_plain:
            return packed
        values = np.zeros((len(packed), self.length))
        np.put_along_axis(values, self.positions[rows], packed, 1)
        return values


def bridged(values: np.ndarray) -> np.ndarray:
    """`(rows, time)` values with straight lines across their gaps, and level past their ends."""
    if not (missing := np.isnan(values)).any():
        return values
    length, (rows, wanted) = values.shape[1], np.nonzero(missing)
    before = latest_true(~missing)[missing]
    after = length - 1 - latest_true(~missing[:, ::-1])[:, ::-1][missing]
    before, after = np.where(before < 0, after % length, before), np.where(after == length, before, after)
    left, filled = values[rows, before], values.copy()
    filled[missing] = left + (values[rows, after] - left) * ((wanted - before) / np.maximum(after - before, 1))
    return filled


def centred_mean(values: np.ndarray, width: int) -> np.ndarray:
    """The mean of `width` points around each point, which cancels a cycle of that period. It is level at the ends."""
    half, sums = width // 2, running_sums(values)
    means = (sums[:, width:] - sums[:, :-width]) / width
    means = means if width % 2 else (means[:, 1:] + means[:, :-1]) / 2
    return np.concatenate([means[:, :1].repeat(half, 1), means, means[:, -1:].repeat(half, 1)], 1)


def local_mean(values: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """A `centred_mean` over the power of two below each row's width, with the gaps that the values have."""
    means = np.empty(values.shape)
    for octave, rows in groups(np.log2(widths.clip(1, values.shape[1])).astype(int)):
        means[rows] = centred_mean(bridged(values[rows]), 2**octave)
    return means + 0 * values


def running_sums(values: np.ndarray) -> np.ndarray:
    """The sum of the first 0, 1, 2 and so on of `(rows, time)` values."""
    sums = np.zeros((len(values), values.shape[1] + 1))
    values.cumsum(1, out=sums[:, 1:])
    return sums


def running_median(values: np.ndarray, width: int) -> np.ndarray:
    """The median of the odd `width` points around each of `(rows, time)` values, which are mirrored at the ends."""
    half, length = width // 2, values.shape[1]
    if half < length:
        padded = np.concatenate([values[:, half:0:-1], values, values[:, -2 : -half - 2 : -1]], 1)
    else:
        padded = np.pad(values, ((0, 0), (half, half)), "reflect")
    if width == 5:  # by far the commonest, and comparisons are five times as fast as the filter
        lows, highs = np.minimum(padded[:, :-1], padded[:, 1:]), np.maximum(padded[:, :-1], padded[:, 1:])
        low, high = np.maximum(lows[:, :-3], lows[:, 3:]), np.minimum(highs[:, :-3], highs[:, 3:])
        return np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), values))
    # Only the one-dimensional filter is fast. The padding keeps the rows apart.
    return ndimage.median_filter(padded.ravel(), width).reshape(padded.shape)[:, half : half + length]
