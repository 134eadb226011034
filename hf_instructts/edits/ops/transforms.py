"""Functions of each value, and differences and sums along time."""

from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ...core.errors import Refusal
from ...core.words import number
from ..amounts import statistic
from ..block import Block
from ..lengths import CalendarUnit, Length, in_words, period_starts
from ..operation import Operation, Outcome
from ..places.base import Located
from ..places.positions import PlaceOrMoment
from ..words import each_series
from .timing import lagged

# The function that runs along the values, and the value that leaves its result as it is.
_ACCUMULATIONS = {"total": (np.add, 0), "mean": (np.add, 0), "max": (np.maximum, -np.inf), "min": (np.minimum, np.inf)}


def _refuse_where(is_bad: np.ndarray, block: Block, place: Located | None, need: str) -> None:
    if is_bad.any() and (is_bad := is_bad & place.mask if place else is_bad).any():
        row, position = np.argwhere(is_bad)[0]
        raise Refusal(
            f"{need}, and the value at {block.timeline.name(position)} is {number(block.values[row, position])}"
        )


class Log(Operation):
    """The logarithm of each value plus `offset`; natural unless a `base` is given."""

    base: float | None = Field(default=None, gt=1)
    offset: float = 0.0

    def apply(self, block: Block, place: Located | None) -> Outcome:
        _refuse_where(
            block.values <= -self.offset, block, place, f"a logarithm needs values above {0 - self.offset:g}"
        )
        values = np.log(block.values + self.offset if self.offset else block.values)
        if self.base:
            values /= np.log(self.base)
        kind = f"base-{self.base:g}" if self.base else "natural"
        return Outcome(
            values, f"Took the {kind} logarithm of the values" + f" plus {self.offset:g}" * bool(self.offset)
        )


class Exp(Operation):
    """e to the power of each value."""

    def apply(self, block: Block, place: Located | None) -> Outcome:
        return Outcome(np.exp(block.values), "Took the exponential of the values")


class Power(Operation):
    """Each value to the power of `exponent`: 0.5 is the square root, and -1 the reciprocal."""

    exponent: float

    def apply(self, block: Block, place: Located | None) -> Outcome:
        if self.exponent % 1:
            _refuse_where(block.values < 0, block, place, "a root needs values from 0 up")
        if self.exponent < 0:
            _refuse_where(block.values == 0, block, place, "that divides by each value")
        return Outcome(block.values**self.exponent, f"Raised the values to the power of {self.exponent:g}")


class Absolute(Operation):
    """Drop the sign of each value."""

    def apply(self, block: Block, place: Located | None) -> Outcome:
        return Outcome(np.abs(block.values), "Took the absolute values")


class Invert(Operation):
    """Turn the series upside down, `around` zero or around its mean."""

    around: Literal["zero", "mean"] = "zero"

    def apply(self, block: Block, place: Located | None) -> Outcome:
        twice = 2 * statistic("mean", block.inside(place.mask if place else None)) if self.around == "mean" else 0.0
        return Outcome(
            twice - block.values,
            f"Turned the values upside down around {'zero' if self.around == 'zero' else 'their mean'}",
        )


class Difference(Operation):
    """Each value less the one `lag` earlier. A value that has none becomes a gap."""

    blends: ClassVar[bool] = False
    lag: Length = 1

    def apply(self, block: Block, place: Located | None) -> Outcome:
        earlier = lagged(block, self.lag)
        return Outcome(np.subtract(block.values, earlier, out=earlier), f"Took differences over {in_words(self.lag)}")


class PercentChange(Operation):
    """The change from the value `lag` earlier: as a "fraction" of it, in "percent", or as a "log" return.

    A value that has no earlier one, or whose earlier one is 0, becomes a gap.
    """

    blends: ClassVar[bool] = False
    lag: Length = 1
    unit: Literal["fraction", "percent", "log"] = "fraction"

    def apply(self, block: Block, place: Located | None) -> Outcome:
        if self.unit == "log":
            _refuse_where(block.values <= 0, block, None, "log returns need values above 0")
        ratio = lagged(block, self.lag)
        ratio[ratio == 0] = np.nan
        np.divide(block.values, ratio, out=ratio)
        values = np.log(ratio, out=ratio) if self.unit == "log" else np.subtract(ratio, 1, out=ratio)
        said = {"fraction": "changes as fractions", "percent": "changes in percent", "log": "log returns"}[self.unit]
        return Outcome(values * 100 if self.unit == "percent" else values, f"Took {said} over {in_words(self.lag)}")


class Cumulative(Operation):
    """The total, maximum, minimum or mean of the place's values so far, started afresh in each period `per`.

    Gaps count for nothing, and stay gaps.
    """

    statistic: Literal["total", "max", "min", "mean"] = "total"
    per: CalendarUnit | None = None

    @property
    def sums_values(self) -> bool:
        return self.statistic == "total"

    def apply(self, block: Block, place: Located | None) -> Outcome:
        skipped = np.isnan(block.values) | ~place.mask if place else np.isnan(block.values)
        function, neutral = _ACCUMULATIONS[self.statistic]
        has_skips, results = skipped.any(), np.empty(block.values.shape)
        values = np.where(skipped, neutral, block.values) if has_skips else block.values
        for start, stop in pairwise(period_starts(self.per, block.timeline).tolist()):
            function.accumulate(values[:, start:stop], 1, out=results[:, start:stop])
            if self.statistic == "mean":
                results[:, start:stop] /= (~skipped[:, start:stop]).cumsum(1)
        if has_skips:
            results[skipped] = np.nan
        return Outcome(results, f"Took the running {self.statistic}" + f" within each {self.per}" * bool(self.per))


class Drawdown(Operation):
    """How far each value lies below the highest so far, as a negative "fraction" of that, or in "percent"."""

    unit: Literal["fraction", "percent"] = "fraction"

    def apply(self, block: Block, place: Located | None) -> Outcome:
        peaks = np.fmax.accumulate(block.values, 1)
        _refuse_where(peaks <= 0, block, place, "a drawdown needs a peak above 0")
        values = (block.values / peaks - 1) * (100 if self.unit == "percent" else 1)
        return Outcome(
            values,
            f"Took the fall from the running peak, {'in percent' if self.unit == 'percent' else 'as a fraction'}",
        )


class Flag(Operation):
    """Replace the values by 1 in the place `when`, and by 0 elsewhere, gaps included."""

    blends: ClassVar[bool] = False
    when: PlaceOrMoment

    def apply(self, block: Block, place: Located | None) -> Outcome:
        mask = block.per_row(self.when.locate(block).mask)
        return Outcome(mask * 1.0, each_series("Flagged {} values with 1, and the others with 0", mask.sum(1)))
