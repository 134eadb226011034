"""Periodograms that know their own background, against which a cycle has to stand out."""

from copy import copy
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import fft

_SLOPES = np.arange(4, dtype=np.float32)[:, None, None]
_CAP = float(np.log(3))
_PROBES = np.linspace(0, 1, 41, dtype=np.float32)


class Spectrum:
    """The periodograms of `(rows, observed)` values at positions `seen`. Frequencies are in cycles over a whole row.

    Power is scaled so that white noise has its variance at every frequency.
    """

    def __init__(self, values: np.ndarray, seen: np.ndarray) -> None:
        self.length = int(seen[-1]) + 1
        size = fft.next_fast_len((4 if self.length < 4096 else 2) * self.length, real=True)
        padded = np.zeros((len(values), size), np.float32)
        padded[:, seen if len(seen) < self.length else slice(self.length)] = values
        lines = fft.rfft(padded, overwrite_x=True)
        self._power = (np.square(lines.real) + np.square(lines.imag)) / len(seen)
        self._rows, self._per_cycle = np.arange(len(values)), size / self.length

    def __getitem__(self, rows: np.ndarray) -> "Spectrum":
        """The periodograms of some rows, which may repeat. No power is copied."""
        chosen = copy(self)
        chosen._rows = self._rows[rows]
        return chosen

    def at(self, frequencies: np.ndarray) -> np.ndarray:
        """The power at frequencies of shape `(rows,)` or `(rows, any)`."""
        count = self._power.shape[1]
        lines = np.minimum(frequencies * self._per_cycle + 0.5, count - 1).astype(np.intp)
        lines += (self._rows * count)[:, None] if lines.ndim > 1 else self._rows * count
        return self._power.take(lines)

    def peaks(self, lowest: float) -> tuple[np.ndarray, np.ndarray]:
        """The frequency of the highest point of each third of an octave, and whether it is a peak: `(rows, bands)`."""
        power, count = self._power[self._rows], self._power.shape[1]
        edges = _bands(max(int(lowest * self._per_cycle), 1), count)
        tops = np.stack([power[:, a:b].argmax(1) for a, b in pairwise(edges)], 1) + edges[:-1]
        around = np.array([tops - 1, tops, np.where(tops < count - 1, tops + 1, tops - 1)])
        left, top, right = np.sqrt(power.take(around + count * np.arange(len(power))[:, None]))
        is_peak = (top >= left) & (top >= right)
        offset = 0.5 * (left - right) * is_peak / np.minimum((left - top) + (right - top), -1e-30)
        return np.minimum((tops + offset) / self._per_cycle, self.length / 2), is_peak

    def background(self, frequencies: np.ndarray, removed: np.ndarray | None = None) -> np.ndarray:
        """The power to expect without a cycle at `(rows,)` frequencies: a power law through each one's neighbours.

        Multiples of the frequencies `removed`, where a fitted cycle has left a hole, are stepped over.
        """
        reach = np.minimum(np.maximum(frequencies / 2, 12), 60)
        high = np.minimum(np.maximum(frequencies + reach, 2 * reach), self.length / 2)
        low = np.minimum(np.maximum(high - 2 * reach, 1.5), high)
        probes = low[:, None] + (high - low)[:, None] * _PROBES  # (rows, probes)
        if removed is not None:
            removed = removed[:, None]
            nearest = np.maximum(np.rint(probes / removed), 1) * removed
            step = np.minimum(1, removed / 2)
            away = np.where((probes < nearest) | (nearest > self.length / 2 - 1), -step, step)
            probes = np.where(np.abs(probes - nearest) < 1, nearest + away, probes)
        levelled = _SLOPES * np.log((probes / frequencies[:, None]).astype(np.float32))  # (slopes, rows, probes)
        levelled += np.log(self.at(probes) + 1e-30)
        levelled.sort()
        middle = len(_PROBES) // 2
        misfit = np.vecdot(levelled, np.sign(_PROBES - _PROBES[middle]))  # the summed distance from the median
        best = levelled[misfit.argmin(0), np.arange(len(frequencies))]
        # A mean, with what is far above the median capped, is steadier than the median and as deaf to other cycles.
        capped = np.exp(np.minimum(best, best[:, middle, None] + _CAP))
        return capped.sum(1).astype(float) / (len(_PROBES) * (1 - 0.5 ** np.exp(_CAP)))

    def flanks(self, frequencies: np.ndarray) -> np.ndarray:
        """The power to expect at `(rows,)` frequencies, judged from well below and above, past any broad peak."""
        below, above = (self.at(frequencies[:, None] * (low + 0.2 * _PROBES)).mean(1) for low in (0.5, 1.3))
        return np.sqrt(below.astype(float) * above)

    def threshold(self, frequencies: np.ndarray, tries: np.ndarray) -> np.ndarray:
        """The ratio of power to background that chance passes about once in 100 searches of `tries` frequencies."""
        freedom = 0.45 * np.minimum(np.maximum(frequencies, 24), min(len(_PROBES), self.length / 2))
        return freedom * np.expm1(np.log(100 * tries) / freedom)


@lru_cache(64)
def _bands(first: int, count: int) -> list[int]:
    return np.unique(np.geomspace(first, count, int(3 * np.log2(count / first)) + 2).round().astype(int)).tolist()
