"""What every part is."""

from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple, TypeVar

import numpy as np
from pydantic import BeforeValidator

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...core.words import number
from ..amounts import parse_size
from ..block import Block
from ..channel import Channel
from ..nodes import Node, in_schema
from ..operation import Work
from ..places.base import Located


class Gain(NamedTuple):
    """How a part is resized: `by` a factor, `to` a size, or by `add`ing to its size. `per` is for a trend, in
    steps."""

    by: float | None = None
    to: float | None = None
    add: float | str | None = None
    per: float | None = None

    def factor(self, measure: float, channel: Channel) -> float:
        """What the part is multiplied by, if `measure` is its present size."""
        if self.by is not None:
            return self.by
        if self.to is not None:
            return abs(self.to) / measure
        if (factor := 1 + channel.size(parse_size(self.add or 0)) / measure) < 0:
            raise Refusal(f"that is more than there is, which is {number(measure)}")
        return factor


class Part(Node):
    """Something that a series is made of, as `decomposition` estimates it."""

    family: ClassVar[str] = "part"
    members: ClassVar[dict] = {}
    spills: ClassVar[bool] = False  # whether a place picks some of it, whose effect may reach beyond that place

    @abstractmethod
    def noun(self, timeline: Timeline) -> str:
        """Its name, for `applied`."""

    @abstractmethod
    def signal(self, channel: Channel) -> np.ndarray:
        """What it adds to the series at each position, of shape `(time,)`."""

    @abstractmethod
    def scale(self, work: Work, gain: Gain) -> str:
        """Resize it within the work's region, and say what was done."""

    def named_periods(self) -> tuple[float | str, ...]:
        """The periods that it names."""
        return ()


AnyPart = Annotated[Part, BeforeValidator(Part.from_dict), in_schema("part")]
SomePart = TypeVar("SomePart", bound=Part)


def kept(block: Block, kind: type[SomePart]) -> list[tuple[SomePart, Located | None]]:
    """The protected parts of one kind, each with where it is protected."""
    return [(part, place) for part, place in block.kept if isinstance(part, kind)]
