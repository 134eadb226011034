"""What must hold over a whole plan, wherever in it that is said."""

from abc import abstractmethod
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from ..core.arrays import multiples, rounded
from ..core.errors import Refusal
from ..core.words import counted, number
from .block import Block
from .lengths import CalendarUnit, period_starts
from .nodes import some_of
from .operation import Outcome, Step
from .parts.base import AnyPart
from .places.positions import PlaceOrMoment
from .words import where_words

_ROUNDS = 100  # of sharing a difference among the values that have not yet met a bound
_DIGITS = 9  # beyond these, a value's distance from a multiple is rounding error
_SUM_DIGITS = 4  # the same for a sum of many
_CLOSE = 1e-12  # of the sum of the sizes


class Finish(NamedTuple):
    """What a plan's bounds and its last steps, if they clip or round, demand of the result.

    Args:
        lower: A number, or an array that broadcasts to `(series, time)`. So is `upper`.
        multiple: What the values were rounded to, where the mask `rounded` is true.
        unrounded: The values before that.
        direction: Which way they were rounded.
    """

    lower: Any = -np.inf
    upper: Any = np.inf
    multiple: float | None = None
    rounded: Any = False
    unrounded: np.ndarray | None = None
    direction: str = "nearest"

    def within(self, lower: Any, upper: Any) -> "Finish":
        """The same with these bounds too."""
        return self._replace(lower=np.maximum(self.lower, lower), upper=np.minimum(self.upper, upper))

    def after(self, outcome: Outcome, before: np.ndarray, reach: np.ndarray | None, is_whole: bool) -> "Finish":
        """What is demanded after a further step. One that neither clips nor rounds lifts all earlier demands."""
        where = True if reach is None else reach
        if outcome.bounds and is_whole:
            return self.within(np.where(where, outcome.bounds[0], -np.inf), np.where(where, outcome.bounds[1], np.inf))
        if not outcome.multiple:
            return Finish()
        return self._replace(multiple=outcome.multiple, rounded=where, unrounded=before, direction=outcome.direction)


class Constraint(Step):
    """Something that holds for the `columns` (default: all) when the plan is done."""

    keyword_only: ClassVar[tuple[str, ...]] = ("columns",)
    turn: ClassVar[int] = 0  # lower ones are enforced first
    spreads: ClassVar[bool] = False  # whether it shares a difference out among the values

    @abstractmethod
    def enforce(self, block: Block, finish: Finish) -> list[str] | str:
        """Correct `block.values`, within what `finish` demands, and say what holds."""


class Keep(Constraint):
    """Leave a `part` alone, or the values `where`, or a part there. With neither, the `columns` are left alone."""

    part: AnyPart | None = None
    where: PlaceOrMoment | None = None

    def enforce(self, block: Block, finish: Finish) -> str:
        mask = self.where.locate(block).mask if self.where else None
        where = "" if mask is None else where_words(mask, block.timeline) if mask.ndim == 1 else " in its place"
        return f"Kept {self.part.noun(block.timeline) if self.part else 'the values'}{where}"


class AllowNegative(Constraint):
    """Let counts and amounts go below zero, which by default only a number in the plan can make them do."""

    def enforce(self, block: Block, finish: Finish) -> str:
        return "Let the values go below zero"


class KeepWithin(Constraint):
    """Hold the result between `lower` and `upper`."""

    turn: ClassVar[int] = 1
    lower: float | None = None
    upper: float | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        some_of(self, "lower", "upper")
        return self

    def enforce(self, block: Block, finish: Finish) -> list[str]:
        lower, upper = finish.lower, finish.upper
        if np.any(lower > upper):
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
    Where it changed all of them, all do. If the plan ends by clipping or rounding, that still holds afterwards:
    after rounding up, the sum is the next multiple up.
    """

    turn: ClassVar[int] = 2
    spreads: ClassVar[bool] = True
    per: CalendarUnit | None = None

    @property
    def sums_values(self) -> bool:
        return True

    def enforce(self, block: Block, finish: Finish) -> str:
        edges = period_starts(self.per, block.timeline)

        def sums(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(np.nan_to_num(values), edges[:-1], 1)

        def widen(per_period: np.ndarray) -> np.ndarray:
            return per_period.repeat(np.diff(edges), 1)

        lower, upper, wanted, size = finish.lower, finish.upper, sums(block.original), sums(np.abs(block.original))
        values = block.values if finish.unrounded is None else finish.unrounded
        values = np.where(block.per_row(block.allowed), values.clip(lower, upper), values)
        free = block.per_row(block.allowed) & ~np.isnan(values)
        unchanged = free & (values == block.original)
        is_positive = ~(block.original < 0).any(1, keepdims=True) & ~(values < 0).any(1, keepdims=True)
        lowest = np.where(is_positive, np.maximum(lower, 0), lower)
        movable = np.where(widen(sums(unchanged * 1.0) > 0), unchanged, free)
        if finish.multiple:  # what was asked for is rounded as asked, and the others make up for that too
            values = np.where(free & ~movable & finish.rounded, block.values, values)
        for _ in range(_ROUNDS):
            missing = wanted - sums(values)
            missing[np.abs(missing) <= _CLOSE * (size + sums(np.abs(values)))] = 0
            if not missing.any():
                said = "Kept the total" + f" of each {self.per}" * bool(self.per)
                if finish.multiple is None:
                    block.values = values
                    return said
                block.values = _rounded_together(
                    values, free & finish.rounded, finish.multiple, finish.direction, edges
                )
                return f"{said} as nearly as that allows, by rounding some values the other way"
            has_room = movable & np.where(widen(missing) > 0, values < upper, values > lowest)
            weights = np.where(has_room, np.where(is_positive, values, 1), 0)
            weights = np.where(widen(sums(weights)) > 0, weights, has_room)
            if ((totals := sums(weights)) == 0)[missing != 0].any():
                break
            step = weights * widen(missing / np.where(totals, totals, 1))
            values = np.where(step != 0, (values + step).clip(lowest, upper), values)
        raise Refusal("the other values cannot make up the difference")


def _rounded_together(
    values: np.ndarray, mask: np.ndarray, multiple: float, direction: str, edges: np.ndarray
) -> np.ndarray:
    """Round each period's sum in a direction: all values go down, and then those that lost the most go up."""
    steps = np.where(mask, values / multiple, 0).round(_DIGITS)
    whole = np.floor(steps)
    for start, stop in pairwise(edges.tolist()):
        lost = (steps - whole)[:, start:stop]
        ranks = np.argsort(-lost, 1, kind="stable").argsort(1)
        whole[:, start:stop] += ranks < rounded(lost.sum(1, keepdims=True), direction, _SUM_DIGITS)
    return np.where(mask, multiples(whole, multiple), values)


class KeepMean(Constraint):
    """Keep the mean, by moving all the values that the plan changed by the same amount."""

    spreads: ClassVar[bool] = True

    def enforce(self, block: Block, finish: Finish) -> str:
        change = np.nan_to_num(block.values - block.original)
        offset = change.sum(1, keepdims=True) / np.maximum(np.count_nonzero(change, 1), 1)[:, None]
        values = np.where(change != 0, block.values - offset, block.values)
        if finish.multiple or (((values < finish.lower) | (values > finish.upper)) & (change != 0)).any():
            raise Refusal("that would break a bound or undo the rounding; keep the total instead")
        block.values = values
        return "Kept the mean"
