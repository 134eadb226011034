"""Operations on the values themselves: raising, setting, bounding and rounding them."""

from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.arrays import multiples, rounded
from ...core.errors import Refusal
from ...core.words import number
from ..amounts import Level, SizeOrRange, draw_size, is_factor, level_of, parse_size, statistic
from ..block import Block
from ..nodes import one_of, some_of
from ..operation import Operation, Outcome
from ..places.base import AnyPlace, Located
from ..words import each_series


class Change(Operation):
    """Raise or lower the values `by` an amount in their units, by "20%" or "-6 dB", by "2 sigma", or to "1.5x"."""

    by: SizeOrRange

    @property
    def stops_at_zero(self) -> bool:
        return isinstance(self.by, str) and parse_size(self.by).unit == "vague"

    @property
    def keeps_sign(self) -> bool:
        return is_factor(self.by)

    def apply(self, block: Block, place: Located | None) -> Outcome:
        count = block.count if isinstance(self.by, tuple) else 1
        drawn = [draw_size(self.by, partial(block.rng, row, True)) for row in range(count)]
        amount, unit = np.array([[value] for value, _ in drawn], float), drawn[0].unit
        if unit in ("%", "x", "dB"):
            factor = 1 + amount / 100 if unit == "%" else amount if unit == "x" else 10 ** (amount / 20)
            if unit == "%" and (factor < 0).any():
                raise Refusal("that is more than there is, which is 100%")
            return Outcome(block.values * factor, each_series("Multiplied the values by {}", factor))
        if unit:
            amount = amount * [[channel.unit if channel.observed.any() else 0] for channel in block.channels]
        verb = "Lowered" if (amount < 0).all() else "Raised"
        return Outcome(
            block.values + amount, each_series(verb + " the values by {}", amount * (-1 if verb == "Lowered" else 1))
        )


class Set(Operation):
    """Set the values, gaps included, `to` a number, or to a statistic `of` a place (default: all the other points)."""

    event: ClassVar[str] = "set"
    to: Level
    of: AnyPlace | None = None

    @property
    def keeps_sign(self) -> bool:
        return True

    def apply(self, block: Block, place: Located | None) -> Outcome:
        def reference() -> np.ndarray:
            if self.of or place is None:
                return block.inside(self.of.locate(block).mask if self.of else None)
            others = ~block.per_row(place.mask)
            return block.inside(others | ~others.any(1, keepdims=True))

        level = level_of(self.to, reference)
        return Outcome(
            np.broadcast_to(np.asarray(level, float), block.values.shape), each_series("Set the values to {}", level)
        )


class Clip(Operation):
    """Hold the values between `lower` and `upper`. To winsorise, give percentiles: `Clip("p1", "p99")`."""

    event: ClassVar[str] = "clipped"
    lower: Level | None = None
    upper: Level | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        some_of(self, "lower", "upper")
        return self

    @property
    def keeps_sign(self) -> bool:
        return True

    def apply(self, block: Block, place: Located | None) -> Outcome:
        bounds = [
            None if bound is None else level_of(bound, lambda: block.values) for bound in (self.lower, self.upper)
        ]
        given = [bound for bound in bounds if bound is not None]
        if len(given) == 2 and np.any(given[0] > given[1]):
            raise Refusal("the lower bound is above the upper one")
        said = (
            "Clipped the values to between {} and {}"
            if len(given) == 2
            else "Capped the values at {}"
            if bounds[0] is None
            else "Floored the values at {}"
        )
        lower, upper = -np.inf if bounds[0] is None else bounds[0], np.inf if bounds[1] is None else bounds[1]
        return Outcome(np.clip(block.values, lower, upper), each_series(said, *given), bounds=(lower, upper))


class Round(Operation):
    """Round to so many `decimals` (default: none), or to the multiples of `step`. Halves go to the even side."""

    blends: ClassVar[bool] = False
    event: ClassVar[str] = "rounded"
    decimals: int | None = Field(default=None, ge=-300, le=300)
    step: float | None = Field(default=None, gt=0)
    direction: Literal["nearest", "up", "down"] = "nearest"

    @model_validator(mode="after")
    def _has_one_precision(self) -> Self:
        one_of(self, "decimals", "step", required=False)
        return self

    def apply(self, block: Block, place: Located | None) -> Outcome:
        step = self.step or 10.0 ** -(self.decimals or 0)
        if self.direction == "nearest" and not self.step:
            values = block.values.round(self.decimals or 0)
        else:
            values = multiples(rounded(block.values / step, self.direction), step)
        way = "" if self.direction == "nearest" else f" {self.direction}"
        return Outcome(
            values, f"Rounded the values{way} to multiples of {number(step)}", multiple=step, direction=self.direction
        )


class Quantise(Operation):
    """Round to so many evenly spaced `levels` from the lowest value to the highest, as a coarse converter does."""

    blends: ClassVar[bool] = False
    event: ClassVar[str] = "quantised"
    levels: int = Field(ge=2, le=2**53)

    def apply(self, block: Block, place: Located | None) -> Outcome:
        low, high = (statistic(name, block.values) for name in ("min", "max"))
        step = np.where(high > low, (high - low) / (self.levels - 1), 1)
        values = np.rint((block.values - low) / step) * step + low
        return Outcome(values, each_series(f"Quantised the values to {self.levels:,} levels, {{}} apart", step))
