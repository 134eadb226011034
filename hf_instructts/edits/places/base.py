"""What every place is, and how places combine."""

from abc import abstractmethod
from collections.abc import Callable
from functools import reduce
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from ...core.errors import Refusal
from ...core.masks import edges_of
from ..block import Block
from ..nodes import Node, in_schema


class Located(NamedTuple):
    """A place in the series of a block.

    Args:
        mask: Its positions: `(time,)`, or `(series, time)` if they depend on the values or on chance.
        points: The exact positions meant, if the place names moments and not stretches.
    """

    mask: np.ndarray
    points: tuple[int, ...] = ()

    def row(self, row: int) -> "Located":
        """The place in one series."""
        return self if self.mask.ndim == 1 else Located(self.mask[row], self.points)


class Place(Node):
    """A choice of points. Combine places with `&`, `|` and `~`."""

    family: ClassVar[str] = "place"
    members: ClassVar[dict] = {}

    @abstractmethod
    def locate(self, block: Block) -> Located:
        """Find the place in the block's series."""

    def __and__(self, other: "Place") -> "Place":
        return AllOf(places=(self, other))

    def __or__(self, other: "Place") -> "Place":
        return AnyOf(places=(self, other))

    def __invert__(self) -> "Place":
        return Not(place=self)


AnyPlace = Annotated[Place, BeforeValidator(Place.from_dict), in_schema("place")]


class AllOf(Place):
    """The points that lie in every one of the places."""

    places: tuple[AnyPlace, ...] = Field(min_length=1)

    def locate(self, block: Block) -> Located:
        found = [place.locate(block) for place in self.places]
        mask = reduce(np.logical_and, (one.mask for one in found))
        points = {point for one in found for point in one.points if mask[..., point].all()}
        if mask.ndim == 1 and np.count_nonzero(mask) == 1:
            points = {int(mask.argmax())}
        return Located(mask, tuple(sorted(points)))


class AnyOf(Place):
    """The points that lie in any of the places."""

    places: tuple[AnyPlace, ...] = Field(min_length=1)

    def locate(self, block: Block) -> Located:
        mask, points = np.zeros(block.length, bool), []
        for place in self.places:
            found = place.locate(block)
            mask = mask | found.mask
            points.append(found.points)
        return Located(mask, tuple(sorted(set().union(*points))) if all(points) else ())


class Not(Place):
    """The points outside a place."""

    place: AnyPlace

    def locate(self, block: Block) -> Located:
        return Located(~self.place.locate(block).mask)


def each_row(mask: np.ndarray, make: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a function of a `(time,)` mask to a mask that may have a row for each series."""
    return make(mask) if mask.ndim == 1 else np.array([make(row) for row in mask])


def stretches_of(found: Located) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops of a place in one series. A moment is the stretch of its one position."""
    return (np.array(found.points), np.array(found.points) + 1) if found.points else edges_of(found.mask)


def nowhere(block: Block) -> Refusal:
    """The refusal of a place that holds no point."""
    return Refusal(f"no point falls there; the series runs {block.timeline.describe(0, block.length)}")
