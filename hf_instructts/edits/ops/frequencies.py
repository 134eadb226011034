"""Filters by frequency. A cut-off is a frequency such as "40 Hz", or a period such as "6 hours" or 12 steps."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import signal

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...core.words import number
from ..lengths import Length, in_words, rows
from .windows import Filter, without_gaps

_LONGEST_PERIOD = 100  # times the series' length; far beyond that, the filter cannot be computed


class FrequencyFilter(Filter):
    """Runs forwards and backwards, which shifts nothing; or, if `trailing`, forwards only, blind to the future."""

    keyword_only = (*Filter.keyword_only, "trailing")
    trailing: bool = False

    @abstractmethod
    def sections(self, timeline: Timeline) -> np.ndarray:
        """The filter, as second-order sections."""

    def filtered(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        sections, (even, own) = self.sections(timeline), without_gaps(values, timeline, self.trailing)
        if self.trailing:
            return signal.sosfilt(sections, even, zi=signal.sosfilt_zi(sections)[:, None] * even[:, :1])[0][:, own]
        is_short = even.shape[1] <= 3 * (2 * len(sections) + 1)  # for SciPy's own padding
        return signal.sosfiltfilt(sections, even, padlen=even.shape[1] - 1 if is_short else None)[:, own]


def _frequency(cutoff: float | str, timeline: Timeline) -> float:
    """As a share of the highest frequency that the series can show."""
    if (period := rows(cutoff, timeline)) <= 2 + 1e-9:
        raise Refusal(f"a filter needs a period of more than two points, and {in_words(cutoff)} has {number(period)}")
    if period > _LONGEST_PERIOD * timeline.length:
        raise Refusal(f"the series is far too short to filter at {in_words(cutoff)}")
    return 2 / period


class Butterworth(FrequencyFilter):
    """A Butterworth filter of some `order`."""

    keyword_only = (*FrequencyFilter.keyword_only, "order")
    band: ClassVar[str]
    order: int = Field(default=4, ge=1, le=20)

    @abstractmethod
    def cutoffs(self) -> list[float | str]:
        """One cut-off, or the two ends of a band."""

    def sections(self, timeline: Timeline) -> np.ndarray:
        edges = sorted(_frequency(cutoff, timeline) for cutoff in self.cutoffs())
        if len(set(edges)) < len(edges):
            raise Refusal("a band needs two different ends")
        return signal.butter(self.order, edges if edges[1:] else edges[0], self.band.replace("-", ""), output="sos")

    def words(self, timeline: Timeline) -> str:
        at = " to ".join(map(in_words, self.cutoffs()))
        return f"Applied a {'trailing ' * self.trailing}{self.band} filter of order {self.order} at {at}"


class LowPass(Butterworth):
    """Take out what is quicker than the `cutoff`."""

    band: ClassVar[str] = "low-pass"
    cutoff: Length

    def cutoffs(self) -> list[float | str]:
        return [self.cutoff]


class HighPass(LowPass):
    """Take out what is slower than the `cutoff`, and with it the level."""

    band: ClassVar[str] = "high-pass"


class BandPass(Butterworth):
    """Keep only what lies between the cut-offs `low` and `high`."""

    band: ClassVar[str] = "band-pass"
    low: Length
    high: Length

    def cutoffs(self) -> list[float | str]:
        return [self.low, self.high]


class BandStop(BandPass):
    """Take out what lies between the cut-offs `low` and `high`."""

    band: ClassVar[str] = "band-stop"


class Notch(FrequencyFilter):
    """Take out one `frequency`, such as mains hum. The band that goes is the frequency over the `quality` wide."""

    frequency: Length
    quality: float = Field(default=30.0, ge=1, le=1e6)

    def sections(self, timeline: Timeline) -> np.ndarray:
        return np.concatenate(signal.iirnotch(_frequency(self.frequency, timeline), self.quality))[None]

    def words(self, timeline: Timeline) -> str:
        return f"Applied a {'trailing ' * self.trailing}notch filter at {in_words(self.frequency)}"
