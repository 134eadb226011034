"""Filters over a moving window. Gaps stay gaps, and a window at an end or over a gap uses the values that it has."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy import signal

from ...core.errors import Refusal
from ...core.grid import grid_places, spread
from ...core.masks import latest_true
from ...core.timeline import Timeline
from ...core.words import number
from ..block import Block
from ..lengths import Length, in_words, rows
from ..nodes import one_of
from ..operation import Operation, Outcome
from ..places.base import Located
from ..windows import WindowStatistic, rolling, window_rows

_SIGMAS_PER_DEVIATION = 1.4826  # a Gaussian's standard deviation over its median absolute deviation
_NAMES = {"mean": "average", "min": "minimum", "max": "maximum", "std": "standard deviation"}


class Filter(Operation):
    """Filters everything but the parts that are protected."""

    event: ClassVar[str] = "filtered"

    @abstractmethod
    def filtered(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        """New `(series, time)` values. What they hold at the gaps does not matter."""

    @abstractmethod
    def words(self, timeline: Timeline) -> str:
        """What is done."""

    def apply(self, block: Block, place: Located | None) -> Outcome:
        if block.kept:
            spared = np.array([sum(part.signal(one) for part, _ in block.kept) for one in block.channels])
            values = self.filtered(block.values - spared, block.timeline) + spared
        else:
            values = self.filtered(block.values, block.timeline)
        np.copyto(values, np.nan, where=np.isnan(block.values))
        return Outcome(values, self.words(block.timeline))


def without_gaps(
    values: np.ndarray, timeline: Timeline, trailing: bool = False
) -> tuple[np.ndarray, np.ndarray | slice]:
    """The values on an even grid, and where on it the series' own lie.

    Gaps are bridged by straight lines or, if `trailing`, by the last value.
    """
    own: np.ndarray | slice = slice(None)
    if timeline.slots is not None:
        own = grid_places(timeline.axis, snap=True)
        values = spread(values, own)
    if (missing := np.isnan(values)).any():
        values = values.copy()
        for row in np.flatnonzero(missing.any(1) & ~missing.all(1)):
            known = np.flatnonzero(~missing[row])
            if trailing:
                values[row] = values[row, latest_true(~missing[row]).clip(known[0])]
            else:
                values[row, missing[row]] = np.interp(np.flatnonzero(missing[row]), known, values[row, known])
        values[missing.all(1)] = 0
    return values, own


class Rolling(Filter):
    """A `statistic` over a moving `window`. It trails, and so never sees the future, unless it is `centred`."""

    window: Length
    statistic: WindowStatistic = "mean"
    centred: bool = False

    def filtered(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        return rolling(values, self.statistic, self.window, self.centred, timeline)

    def words(self, timeline: Timeline) -> str:
        name, width = _NAMES.get(self.statistic, self.statistic), window_rows(self.window, timeline)
        return f"Took a {'centred' if self.centred else 'trailing'} moving {name} of {width} points"


class ExponentialSmoothing(Filter):
    """Move the share `alpha` of the way to each new value; or give the `span` or the `half_life` of the memory."""

    alpha: float | None = Field(default=None, gt=0, le=1)
    span: Length | None = None
    half_life: Length | None = None

    @model_validator(mode="after")
    def _has_one_memory(self) -> Self:
        one_of(self, "alpha", "span", "half_life")
        return self

    def _alpha(self, timeline: Timeline) -> float:
        if self.half_life:
            return 1 - 0.5 ** (1 / rows(self.half_life, timeline))
        return self.alpha or min(2 / (rows(self.span or 1, timeline) + 1), 1)

    def filtered(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        alpha = self._alpha(timeline)
        smoothed = signal.lfilter([alpha], [1, alpha - 1], values, zi=(1 - alpha) * values[:, :1])[0]
        if (has_gaps := np.isnan(smoothed[:, -1])).any():
            smoothed[has_gaps] = pd.DataFrame(values[has_gaps].T).ewm(alpha=alpha, adjust=False).mean().to_numpy().T
        return smoothed

    def words(self, timeline: Timeline) -> str:
        return f"Smoothed exponentially with alpha {number(self._alpha(timeline))}"


class SavitzkyGolay(Filter):
    """Fit a polynomial of some `order` to each centred `window`, which is made odd. Peaks keep more of their
    height."""

    window: Length = 11
    order: int = Field(default=2, ge=0, le=20)

    def filtered(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        width, (even, own) = window_rows(self.window, timeline) | 1, without_gaps(values, timeline)
        if not self.order < width <= even.shape[1]:
            raise Refusal(
                f"a polynomial of order {self.order} needs a window of {self.order + 1} to {even.shape[1]} points"
            )
        half = width // 2
        smoothed = signal.savgol_filter(even, width, self.order, mode="nearest")
        # SciPy would fit the ends of all series in one system, whose last bits depend on the other series.
        basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, width), self.order))[0]
        for end in (slice(None), slice(None, None, -1)):
            weights = np.vecdot(np.ascontiguousarray(even[:, end][:, None, :width]), basis.T)
            smoothed[:, end][:, :half] = np.vecdot(weights[:, None], basis[:half])
        return smoothed[:, own]

    def words(self, timeline: Timeline) -> str:
        return (
            "Applied a Savitzky-Golay filter of "
            f"{window_rows(self.window, timeline) | 1} points and order {self.order}"
        )


class Hampel(Filter):
    """Replace by the centred `window`'s median each value that lies more than `threshold` robust standard deviations
    from it. That deviation is taken from the moving median of the distances to the moving median."""

    event: ClassVar[str] = "removed outlier"
    is_local: ClassVar[bool] = True
    window: Length = 7
    threshold: float = Field(default=3.0, ge=0)

    def filtered(self, values: np.ndarray, timeline: Timeline) -> np.ndarray:
        median = rolling(values, "median", self.window, True, timeline)
        distance = np.abs(values - median)
        limit = self.threshold * _SIGMAS_PER_DEVIATION * rolling(distance, "median", self.window, True, timeline)
        return np.where(distance > limit, median, values)

    def words(self, timeline: Timeline) -> str:
        return f"Applied a Hampel filter of {in_words(self.window)} at {self.threshold:g} standard deviations"
