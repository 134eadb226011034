"""Array operations on many series at once, each of which comes out, to the last bit, as it would alone.

That rules out a matrix product across rows, and padding to a width that another row sets.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import ndimage

_GOLDEN = (5**0.5 - 1) / 2


def times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix`, as one product for each row."""
    return (rows[..., None, :] @ matrix)[..., 0, :]


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Each value among the whole numbers `keys`, with the rows that have it."""
    values = sorted(set(keys.tolist()))
    for value in values:
        yield value, np.flatnonzero(keys == value) if len(values) > 1 else slice(None)


def sample(values: np.ndarray, count: int = 4096) -> np.ndarray:
    """Up to `count` values of each row, spread over it in step with no period."""
    return values if values.shape[-1] <= count else values.take(sample_positions(values.shape[-1], count), -1)


@lru_cache(64)
def sample_positions(length: int, count: int) -> np.ndarray:
    """The positions that `sample` takes."""
    return np.arange(length) if length <= count else (np.arange(count) * _GOLDEN % 1 * length).astype(int)


def ranked(values: np.ndarray, rank: int) -> np.ndarray:
    """The value of each row that has `rank` smaller ones."""
    return np.partition(values, rank)[..., rank]


def spread(values: np.ndarray, share: float = 0.8) -> np.ndarray:
    """The size that `share` of a row's values stay within. At 0.8 it is 1.28 standard deviations of a Gaussian."""
    sizes = np.abs(sample(values))
    sizes.partition(rank := int(share * (sizes.shape[-1] - 1) + 0.5))
    return sizes[..., rank]


def running_median(values: np.ndarray, width: int, mode: str = "reflect") -> np.ndarray:
    """The median of the odd `width` points around each of `(rows, time)` values, with ends as `numpy.pad` has them."""
    half, length = width // 2, values.shape[1]
    if mode == "wrap":
        padded = np.concatenate([values[:, -half:], values, values[:, :half]], 1)
    else:
        padded = np.concatenate([values[:, half:0:-1], values, values[:, -2 : -half - 2 : -1]], 1)
    if width == 5:  # by far the commonest, and comparisons are five times as fast as the filter
        lows, highs = np.minimum(padded[:, :-1], padded[:, 1:]), np.maximum(padded[:, :-1], padded[:, 1:])
        low, high = np.maximum(lows[:, :-3], lows[:, 3:]), np.minimum(highs[:, :-3], highs[:, 3:])
        return np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), values))
    # Only the one-dimensional filter is fast. The padding keeps the rows apart.
    return ndimage.median_filter(padded.ravel(), width).reshape(padded.shape)[:, half : half + length]
