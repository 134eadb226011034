"""Quick looks at large arrays, and stacks of small ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np


def is_surely_finite(values: np.ndarray) -> bool:
    """True only if there is no NaN or infinity; huge values give a false alarm. It is twice as fast as `isfinite`."""
    flat = values.ravel("K")
    with np.errstate(all="ignore"):
        return bool(np.isfinite(flat @ flat))


def multiples(counts: np.ndarray, step: float) -> np.ndarray:
    """Whole `counts` of a `step`. Dividing gives 0.3 for three tenths, where 3 * 0.1 does not."""
    return counts / (1 / step) if (1 / step).is_integer() else counts * step


def rounded(steps: np.ndarray, direction: str, digits: int = 12) -> np.ndarray:
    """Quotients rounded "up", "down" or to the "nearest". Only `digits` decimals count, so that 0.3 / 0.1 is 3."""
    if direction == "nearest":
        return np.rint(steps)
    return (np.ceil if direction == "up" else np.floor)(steps.round(digits))


def stack_by_length(series: Sequence[np.ndarray], most_values: int = 2**22) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield positions of `(channels, time)` arrays of one length, and a `(rows, channels, time)` copy of them."""
    groups = defaultdict(list)
    for row, values in enumerate(series):
        groups[values.shape].append(row)
    for (channels, time), rows in groups.items():
        size = max(1, most_values // (channels * time))
        for start in range(0, len(rows), size):
            yield (part := rows[start : start + size]), np.stack([series[row] for row in part])
