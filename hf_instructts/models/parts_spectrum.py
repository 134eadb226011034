"""A periodogram that knows its own background, against which a cycle has to stand out."""

from itertools import pairwise

import numpy as np
from scipy import fft

_SLOPES = np.array([0.0, 1.0, 2.0, 3.0])[:, None, None]
_CAP = np.log(3)
_PROBES = np.linspace(0, 1, 41)


class Spectrum:
    """The periodogram of values at the observed positions `seen`. Frequencies are in cycles over the whole series.

    Power is scaled so that white noise has its variance at every frequency.
    """

    def __init__(self, values: np.ndarray, seen: np.ndarray) -> None:
        self.length = int(seen[-1]) + 1
        padded = np.zeros(fft.next_fast_len((4 if self.length < 4096 else 2) * self.length, real=True), np.float32)
        padded[seen if len(seen) < self.length else slice(self.length)] = values
        self.power = np.square(np.abs(fft.rfft(padded, overwrite_x=True))) / len(seen)
        self.per_cycle = len(padded) / self.length

    def at(self, frequencies: np.ndarray) -> np.ndarray:
        """The power at these frequencies."""
        return self.power[np.minimum((frequencies * self.per_cycle + 0.5).astype(int), len(self.power) - 1)]

    def peaks(self, lowest: float) -> np.ndarray:
        """The frequency of the highest point of each third of an octave, where that point is a peak."""
        first, count = max(int(lowest * self.per_cycle), 1), len(self.power)
        if first >= count:
            return np.zeros(0)
        edges = np.unique(np.geomspace(first, count, int(3 * np.log2(count / first)) + 2).round().astype(int)).tolist()
        tops = np.array([a + self.power[a:b].argmax() for a, b in pairwise(edges)])
        left, top, right = np.sqrt(self.power[[tops - 1, tops, np.where(tops < count - 1, tops + 1, tops - 1)]])
        is_peak = (top >= left) & (top >= right)
        offset = 0.5 * (left - right)[is_peak] / np.minimum((left - top) + (right - top), -1e-30)[is_peak]
        return np.minimum((tops[is_peak] + offset) / self.per_cycle, self.length / 2)

    def background(self, frequencies: np.ndarray, removed: float | None = None) -> np.ndarray:
        """The power to expect at these frequencies without a cycle: a power law through each one's
        neighbours. Multiples of the frequency `removed`, where a fitted cycle has left a hole, are stepped over.
        """
        reach = np.clip(frequencies / 2, 12, 60)
        high = np.minimum(np.maximum(frequencies + reach, 2 * reach), self.length / 2)
        low = np.minimum(np.maximum(high - 2 * reach, 1.5), high)
        probes = low[:, None] + (high - low)[:, None] * _PROBES  # (frequencies, probes)
        if removed is not None:
            nearest = np.maximum(np.round(probes / removed), 1) * removed
            away = np.where((probes < nearest) | (nearest + 1 > self.length / 2), -1, 1) * min(1, removed / 2)
            probes = np.where(np.abs(probes - nearest) < 1, nearest + away, probes)
        levelled = np.log(self.at(probes) + 1e-30) + _SLOPES * np.log(probes / frequencies[:, None])
        level = np.partition(levelled, len(_PROBES) // 2)[..., len(_PROBES) // 2]  # (slopes, frequencies)
        misfit = np.abs(levelled - level[..., None]).sum(-1)
        best = misfit.argmin(0), np.arange(len(frequencies))
        # A mean, with what is far above the median capped, is steadier than the median and as deaf to other cycles.
        return np.exp(np.minimum(levelled[best], level[best][:, None] + _CAP)).mean(1) / (1 - 0.5 ** np.exp(_CAP))

    def flanks(self, frequency: float) -> float:
        """The power to expect at a frequency, judged from well below and well above it, past any broad peak."""
        below, above = (self.at(frequency * (low + 0.2 * _PROBES)).mean() for low in (0.5, 1.3))
        return float(np.sqrt(below * above))

    def threshold(self, frequencies: np.ndarray, tries: float | np.ndarray) -> np.ndarray:
        """The ratio of power to background that chance passes about once in 100 searches of `tries` frequencies."""
        freedom = 0.45 * np.minimum(np.clip(frequencies, 24, len(_PROBES)), self.length / 2)
        return freedom * ((100 * tries) ** (1 / freedom) - 1)
