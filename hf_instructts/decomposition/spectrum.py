"""Periodograms that know their own background, against which a cycle has to stand out."""

from copy import copy
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import fft

from .rows import centred_mean, count, extent, zeroed

_SLOPES = np.arange(4, dtype=np.float32)[:, None, None]  # the exponents of the power laws that a background may follow
_CAP = float(np.log(3))  # a probe counts as at most 3 times the median
_PROBES = np.linspace(0, 1, 41, dtype=np.float32)
_REACH = 12, 60  # the least and the most frequencies on either side from which a background is judged
_NEARBY = 9  # points whose mean fills a gap
_FREEDOM = 0.45  # the degrees of freedom that each of them is worth, by simulation


class Spectrum:
    """The periodograms of `(rows, time)` values. Frequencies are in cycles over a row's own `length`.

    Power is scaled so that white noise has its variance at every frequency.
    """

    def __init__(self, values: np.ndarray) -> None:
        width = values.shape[1]
        size = fft.next_fast_len((4 if width < 4096 else 2) * width, real=True)
        padded = np.zeros((len(values), size), np.float32)
        self.length, self.count = extent(values), count(values)
        padded[:, :width] = zeroed(values)
        if width > _NEARBY and len(gappy := np.flatnonzero(self.count < self.length)):
            padded[gappy, :width] = _filled(values[gappy], self.length[gappy])
        lines = fft.rfft(padded, overwrite_x=True)
        self._power = (np.square(lines.real) + np.square(lines.imag)) / self.count[:, None].astype(np.float32)
        self._rows, self._size, self._width = np.arange(len(values)), size, width

    def __getitem__(self, rows: np.ndarray) -> "Spectrum":
        """The periodograms of some rows, which may repeat. No power is copied."""
        chosen = copy(self)
        chosen._rows, chosen.length, chosen.count = self._rows[rows], self.length[rows], self.count[rows]
        return chosen

    def at(self, frequencies: np.ndarray) -> np.ndarray:
        """The power at frequencies of shape `(rows,)` or `(rows, any)`."""
        last, by_row = self._power.shape[1] - 1, (-1,) + (1,) * (frequencies.ndim - 1)
        lines = np.minimum(frequencies * (self._size / self.length).reshape(by_row) + 0.5, last).astype(np.intp)
        return self._power.take(lines + (self._rows * (last + 1)).reshape(by_row))

    def peaks(self, lowest: float) -> tuple[np.ndarray, np.ndarray]:
        """The frequency of the highest point of each third of an octave, and whether it is a peak: `(rows, bands)`."""
        power, lines, length = self._power[self._rows], self._power.shape[1], self.length[:, None]
        edges = _bands(max(int(lowest * self._size / self._width), 1), lines)
        tops = np.stack([power[:, a:b].argmax(1) for a, b in pairwise(edges)], 1) + edges[:-1]
        around = np.array([tops - 1, tops, np.where(tops < lines - 1, tops + 1, tops - 1)])
        left, top, right = np.sqrt(power.take(around + lines * np.arange(len(power))[:, None]))
        is_peak = (top >= left) & (top >= right)
        offset = 0.5 * (left - right) * is_peak / np.minimum((left - top) + (right - top), -1e-30)
        frequencies = np.minimum((tops + offset) * length / self._size, length / 2)
        return frequencies, is_peak & ((tops + 1) * length >= lowest * self._size)

    def background(self, frequencies: np.ndarray, removed: np.ndarray | None = None) -> np.ndarray:
        """The power to expect without a cycle at `(rows,)` frequencies: a power law through each one's neighbours.

        Multiples of the frequencies `removed`, where a fitted cycle has left a hole, are stepped over.
        """
        reach = np.minimum(np.maximum(frequencies / 2, _REACH[0]), _REACH[1])
        high = np.minimum(np.maximum(frequencies + reach, 2 * reach), self.length / 2)
        low = np.minimum(np.maximum(high - 2 * reach, 1.5), high)
        probes = low[:, None] + (high - low)[:, None] * _PROBES  # (rows, probes)
        if removed is not None:
            removed = removed[:, None]
            nearest = np.maximum(np.rint(probes / removed), 1) * removed
            step = np.minimum(1, removed / 2)
            away = np.where((probes < nearest) | (nearest > self.length[:, None] / 2 - 1), -step, step)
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
        freedom = _FREEDOM * np.minimum(
            np.maximum(frequencies, 2 * _REACH[0]), np.minimum(len(_PROBES), self.length / 2)
        )
        return freedom * np.expm1(np.log(100 * tries) / freedom)


def _filled(values: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Gaps filled with the level around them. Zeros would turn slow movement into cycles as quick as the gaps come."""
    missing, known = np.isnan(values), zeroed(values)
    level = centred_mean(known, _NEARBY) / np.maximum(centred_mean(1.0 - missing, _NEARBY), 1 / _NEARBY)
    return np.where(missing & (np.arange(values.shape[1]) < length[:, None]), level, known)


@lru_cache(64)
def _bands(first: int, last: int) -> list[int]:
    return np.unique(np.geomspace(first, last, int(3 * np.log2(last / first)) + 2).round().astype(int)).tolist()
