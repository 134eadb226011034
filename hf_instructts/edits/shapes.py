"""Shapes: how a change comes and goes. Each gives the weight, from 0 to 1, that the change has at each position."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..core.errors import Refusal
from .block import Block
from .lengths import Length, in_words, moved, rows
from .nodes import Node, in_schema, one_of
from .places.base import Place, nowhere, stretches_of
from .places.positions import PlaceOrMoment

_HALF_LIVES = 20  # after this many, under a millionth of a shock is left, and it ends


class Shape(Node):
    """The course of a change over each stretch of its place. With none, a change is there at once and in full."""

    family: ClassVar[str] = "shape"
    members: ClassVar[dict] = {}

    @abstractmethod
    def course(self, start: int, stop: int, block: Block) -> np.ndarray:
        """The weights from `start` on, for the stretch `start:stop`. They may run on after it."""

    @abstractmethod
    def words(self) -> str:
        """The course, for `applied`."""

    def weights(self, starts: np.ndarray, stops: np.ndarray, block: Block) -> np.ndarray:
        """The `(time,)` weights for these stretches. Where two courses overlap, the larger weight holds."""
        weights = np.zeros(block.length)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            course = self.course(start, stop, block)[: block.length - start]
            np.maximum(weights[start : start + len(course)], course, out=weights[start : start + len(course)])
        return weights


AnyShape = Annotated[Shape, BeforeValidator(Shape.from_dict), in_schema("shape")]


def _later(position: int, length: float | str, block: Block) -> int:
    return int(moved(np.array([position]), length, block.timeline)[0])


def _next_end(place: Place, position: int, block: Block) -> int:
    """The last position of the place's first stretch after `position`."""
    found = place.locate(block)
    if found.mask.ndim > 1:
        raise Refusal("a shape needs a date or a position, and not a condition")
    if not len(stops := stretches_of(found)[1]):
        raise nowhere(block)
    if stops[-1] - 1 <= position:
        raise Refusal("it ends before it starts")
    return int(stops[stops - 1 > position][0]) - 1


class Ramp(Shape):
    """Rises evenly from nothing at the place's first point to the whole change, at its last point or after `over`.

    With `hold` the change then stays to the series' end; otherwise it ends with the place, or with the ramp if later.
    """

    over: Length | None = None
    hold: bool = False

    def course(self, start: int, stop: int, block: Block) -> np.ndarray:
        top = _later(start, self.over, block) if self.over else stop
        end = block.length if self.hold else min(max(stop, top), block.length)
        return np.minimum(np.arange(end - start) / (top - start - 1), 1) if top - start > 1 else np.ones(end - start)

    def words(self) -> str:
        return (
            "rising evenly from nothing"
            + (f" over {in_words(self.over)}" if self.over else "")
            + " and staying" * self.hold
        )


class Fade(Shape):
    """Falls evenly from the whole change at the place's first point to nothing at its last."""

    def course(self, start: int, stop: int, block: Block) -> np.ndarray:
        return np.linspace(1, 0, stop - start)

    def words(self) -> str:
        return "fading evenly to nothing"


class Recover(Shape):
    """A shock: the whole change throughout the place, and then less and less.

    It is gone `over` a length after the place's last point, or `until` a moment, or halves with each `half_life`.
    """

    over: Length | None = None
    until: PlaceOrMoment | None = None
    half_life: Length | None = None

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        one_of(self, "over", "until", "half_life")
        return self

    def course(self, start: int, stop: int, block: Block) -> np.ndarray:
        last = stop - 1
        if self.half_life:
            half = rows(self.half_life, block.timeline)
            tail = 0.5 ** (np.arange(int(min(_HALF_LIVES * half + 1, block.length - last))) / half)
        else:
            end = _next_end(self.until, last, block) if self.until else _later(last, self.over or 1, block)
            tail = 1 - np.arange(min(end, block.length) - last) / (end - last)
        return np.r_[np.ones(last - start), tail]

    def words(self) -> str:
        if self.half_life:
            return f"in full at first and then dying away with a half-life of {in_words(self.half_life)}"
        return "in full at first and then recovering evenly" + (f" over {in_words(self.over)}" if self.over else "")


class V(Shape):
    """Rises evenly from nothing at the place's first point, is whole at the share `turn` of the way, and falls."""

    turn: float = Field(default=0.5, gt=0, lt=1)

    def course(self, start: int, stop: int, block: Block) -> np.ndarray:
        last = stop - start - 1
        if last < 2:
            raise Refusal("a V needs three or more points")
        return np.interp(np.arange(last + 1), [0, np.clip(round(self.turn * last), 1, last - 1), last], [0, 1, 0])

    def words(self) -> str:
        return "coming and going in a V"
