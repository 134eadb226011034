"""What must hold over a whole plan, wherever in it that is said."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from ..core.errors import Refusal
from ..core.words import counted, number
from .block import Block
from .lengths import CalendarUnit, period_starts
from .operation import Step
from .parts.base import AnyPart
from .places.positions import PlaceOrMoment
from .words import where_words

_ROUNDS = 100  # of sharing a difference among the values that have not yet met a bound
_CLOSE = 1e-12  # of the sum of the sizes


class Constraint(Step):
    """Something that holds for the `columns` (default: all) when the plan is done."""

    keyword_only: ClassVar[tuple[str, ...]] = ("columns",)
    turn: ClassVar[int] = 0  # lower ones are enforced first

    @abstractmethod
    def enforce(self, block: Block, lower: float, upper: float) -> list[str] | str:
        """Correct `block.values`, within the plan's bounds, and say what holds."""


class Keep(Constraint):
    """Leave a `part` alone, or the values `where`, or a part there. With neither, the `columns` are left alone."""

    part: AnyPart | None = None
    where: PlaceOrMoment | None = None

    def enforce(self, block: Block, lower: float, upper: float) -> str:
        mask = self.where.locate(block).mask if self.where else None
        where = "" if mask is None else where_words(mask, block.timeline) if mask.ndim == 1 else " in its place"
        return f"Kept {self.part.noun(block.timeline) if self.part else 'the values'}{where}"


class AllowNegative(Constraint):
    """Let counts and amounts go below zero, which by default only a number in the plan can make them do."""

    def enforce(self, block: Block, lower: float, upper: float) -> str:
        return "Let the values go below zero"


class KeepWithin(Constraint):
    """Hold the result between `lower` and `upper`."""

    turn: ClassVar[int] = 1
    lower: float | None = None
    upper: float | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.lower is None and self.upper is None:
            raise Refusal("give `lower`, `upper` or both")
        return self

    def enforce(self, block: Block, lower: float, upper: float) -> list[str]:
        if lower > upper:
            raise Refusal("the lower bound is above the upper one")
        is_outside = ((block.values < lower) | (block.values > upper)) & block.per_row(block.allowed)
        block.values = np.where(is_outside, block.values.clip(lower, upper), block.values)
        sides = [
            f"{side} {number(bound)}"
            for side, bound in (("below", self.lower), ("above", self.upper))
            if bound is not None
        ]
        return [
            f"Kept {counted(count, 'value')} from going {' or '.join(sides)}" for count in is_outside.sum(1).tolist()
        ]


class KeepTotal(Constraint):
    """Keep the sum, overall or in each calendar period `per`.

    The values that the plan did not change make up the difference, in proportion, so that what was asked for stands.
    Where it changed all of them, all do.
    """

    turn: ClassVar[int] = 2
    per: CalendarUnit | None = None

    def enforce(self, block: Block, lower: float, upper: float) -> str:
        edges = period_starts(self.per, block.timeline)

        def sums(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(np.nan_to_num(values), edges[:-1], 1)

        def widen(per_period: np.ndarray) -> np.ndarray:
            return per_period.repeat(np.diff(edges), 1)

        values, wanted, size = block.values, sums(block.original), sums(np.abs(block.original))
        free = block.per_row(block.allowed) & ~np.isnan(values)
        unchanged = free & (values == block.original)
        is_positive = ~(block.original < 0).any(1, keepdims=True) & ~(values < 0).any(1, keepdims=True)
        lowest = np.where(is_positive, max(lower, 0), lower)
        movable = np.where(widen(sums(unchanged * 1.0) > 0), unchanged, free)
        for _ in range(_ROUNDS):
            missing = wanted - sums(values)
            missing[np.abs(missing) <= _CLOSE * (size + sums(np.abs(values)))] = 0
            if not missing.any():
                block.values = values
                return "Kept the total" + f" of each {self.per}" * bool(self.per)
            has_room = movable & np.where(widen(missing) > 0, values < upper, values > lowest)
            weights = np.where(has_room, np.where(is_positive, values, 1), 0)
            weights = np.where(widen(sums(weights)) > 0, weights, has_room)
            if ((totals := sums(weights)) == 0)[missing != 0].any():
                break
            step = weights * widen(missing / np.where(totals, totals, 1))
            values = np.where(step != 0, (values + step).clip(lowest, upper), values)
        raise Refusal("the other values cannot make up the difference")


class KeepMean(Constraint):
    """Keep the mean, by moving all the values that the plan changed by the same amount."""

    def enforce(self, block: Block, lower: float, upper: float) -> str:
        change = np.nan_to_num(block.values - block.original)
        offset = change.sum(1, keepdims=True) / np.maximum(np.count_nonzero(change, 1), 1)[:, None]
        block.values = np.where(change != 0, block.values - offset, block.values)
        return "Kept the mean"
