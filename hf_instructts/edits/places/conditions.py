"""Places that depend on the values, or on chance. A series may have no point in one."""

import operator
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from ...core.errors import Refusal
from ...core.masks import edges_of, mask_of
from ..amounts import Count, CountOrRange, Level, draw_count, level_of, share_of
from ..block import Block
from ..chance import scatter
from ..formulas import Expression, columns_in, evaluate
from ..lengths import Length, LengthOrRange, drawn_rows, rows
from ..nodes import Several
from .base import AnyPlace, Located, Place, nowhere
from .positions import PlaceOrMoment

_COMPARISONS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}
_ROUNDING = 1e-6  # of a value: more than storing it in single precision can change it by
_OPEN_START = (0.1, 0.9)  # the shares of the series between which a stretch that never ends may start


class Values(Place):
    """The points whose value meets every condition given. With `column`, that column's value decides."""

    above: Level | None = None
    below: Level | None = None
    at_least: Level | None = None
    at_most: Level | None = None
    equal: Several[Level] = ()
    column: str | int | None = None

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not self.equal and all(getattr(self, name) is None for name in _COMPARISONS):
            raise Refusal("give a condition, such as `above` or `equal`")
        return self

    def named_columns(self) -> tuple[Any, ...]:
        return () if self.column is None else (self.column,)

    def locate(self, block: Block) -> Located:
        values = (block if self.column is None else block.sibling(self.column)).values
        mask = np.full(values.shape, not self.equal)
        for level in (level_of(level, lambda: values) for level in self.equal):
            # 0.1 in a float32 column is not the float64 0.1, but whole numbers are exact in both.
            mask |= values == level if np.all(level % 1 == 0) else np.abs(values - level) <= _ROUNDING * np.abs(level)
        for name, compare in _COMPARISONS.items():
            if (bound := getattr(self, name)) is not None:
                mask &= compare(values, level_of(bound, lambda: values))
        return Located(mask)


class When(Place):
    """The points at which a `formula` holds, such as "abs(diff(x)) > 20"."""

    formula: Expression

    def named_columns(self) -> tuple[Any, ...]:
        return columns_in(self.formula)

    def locate(self, block: Block) -> Located:
        return Located(np.nan_to_num(evaluate(self.formula, block)) != 0)


class Missing(Place):
    """The gaps."""

    def locate(self, block: Block) -> Located:
        return Located(np.isnan(block.values))


class Outage(Place):
    """The gaps in a place or, if no column has one there, all of the place."""

    place: PlaceOrMoment

    def locate(self, block: Block) -> Located:
        if (mask := self.place.locate(block).mask).ndim == 1 and not mask.any():
            raise nowhere(block)
        has_gaps = np.any([(np.isnan(other.at_step_start) & mask).any(1) for other in block.siblings], 0)
        return Located(mask & (np.isnan(block.values) | ~has_gaps[:, None]))


class Flat(Place):
    """Where a value is repeated exactly for at least `length`, as by a stuck sensor. Its first reading is left out."""

    length: Length = 6

    def locate(self, block: Block) -> Located:
        masks = []
        for row in block.values:
            starts, stops = edges_of(row[1:] == row[:-1])
            is_long = stops - starts + 1 >= rows(self.length, block.timeline)
            masks.append(mask_of(starts[is_long] + 1, stops[is_long] + 1, block.length))
        return Located(np.array(masks))


class Extreme(Place):
    """The `count` highest or lowest values, of the series or of a place."""

    side: Literal["highest", "lowest"] = "highest"
    count: Count = 1
    of: AnyPlace | None = None

    def locate(self, block: Block) -> Located:
        mask = np.zeros(block.values.shape, bool)
        for row, free in enumerate(_free(self.of, block)):
            positions = np.flatnonzero(free)
            count = round(share_of(self.count) * len(positions)) if isinstance(self.count, str) else self.count
            order = np.argsort(block.values[row, positions] * (-1 if self.side == "highest" else 1), kind="stable")
            mask[row, positions[order[:count]]] = True
        return Located(mask)


class RandomPoints(Place):
    """A `count` or a share of the values, of the series or of a place. Each channel draws its own."""

    count: CountOrRange
    of: AnyPlace | None = None

    def locate(self, block: Block) -> Located:
        mask = np.zeros(block.values.shape, bool)
        for row, free in enumerate(_free(self.of, block)):
            positions, rng = np.flatnonzero(free), block.rng(row)
            if (count := draw_count(self.count, len(positions), rng)) > len(positions):
                raise Refusal(f"there are only {len(positions)} values to choose from")
            mask[row, rng.choice(positions, count, replace=False, shuffle=False)] = True
        return Located(mask)


class RandomStretch(Place):
    """`count` stretches of `length`, at least `spacing` apart, or with no length all from a random point on.

    All channels of a series draw the same ones.
    """

    length: LengthOrRange | None = None
    count: CountOrRange = 1
    spacing: Length | None = None
    of: AnyPlace | None = None

    def locate(self, block: Block) -> Located:
        outer = block.per_row(self.of.locate(block).mask if self.of else None) & block.per_row(block.allowed)
        spacing, masks = round(rows(self.spacing, block.timeline)) if self.spacing else 0, []
        for row, free in enumerate(outer):
            rng, positions = block.rng(row, shared=True), np.flatnonzero(free)
            if not len(positions):
                raise Refusal("there is no room")
            if self.length is None:
                start = positions[int(rng.uniform(*_OPEN_START) * len(positions))]
                masks.append(mask_of([start], [block.length], block.length))
                continue
            if (count := draw_count(self.count, len(positions), rng)) > len(positions):
                raise Refusal(f"there is no room for {count:,}")
            widths = drawn_rows(self.length, block.timeline, count, rng)
            starts = scatter(free, widths, spacing, rng)
            masks.append(mask_of(starts, starts + widths, block.length))
        return Located(np.array(masks))


def _free(place: Place | None, block: Block) -> np.ndarray:
    """The `(series, time)` mask of the values in a place that may change."""
    return (
        ~np.isnan(block.values)
        & block.per_row(place.locate(block).mask if place else None)
        & block.per_row(block.allowed)
    )
