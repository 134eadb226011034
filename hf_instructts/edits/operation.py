"""What every operation is. A new one is a subclass of `Operation` with its fields and an `apply`."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from ..core.errors import Refusal
from .block import Block
from .channel import Channel
from .nodes import Node, Several
from .places.base import Located
from .places.positions import PlaceOrMoment
from .shapes import AnyShape


class Mark(NamedTuple):
    """A local thing that an operation did or found in one series. Its size is measured afterwards, at `peak`."""

    kind: str
    start: int
    stop: int
    peak: int
    size: float | None = None  # at full strength, where the change at the peak does not show it


@dataclass
class Outcome:
    """What an operation made of a block.

    Args:
        values: The new `(series, time)` values. Only those inside the operation's place are used.
        said: What was done, without the place: one sentence, or one for each series.
        marks: The events of each series, by row. With none, each stretch that changed is an event.
        bounds: The lower and upper bounds, if it only held the values within those.
        multiple: What all values are multiples of, if it only rounded them.
        direction: Which way it rounded them.
    """

    values: np.ndarray
    said: str | list[str]
    marks: dict[int, list[Mark]] | None = None
    bounds: tuple[Any, Any] | None = None
    multiple: float | None = None
    direction: str = "nearest"


class Step(Node):
    """One entry of a plan: an operation, or something that must hold."""

    family: ClassVar[str] = "step"
    members: ClassVar[dict] = {}
    tag_field: ClassVar[str] = "op"
    keyword_only: ClassVar[tuple[str, ...]] = ("columns", "where", "shape")

    columns: Several[str | int] = ()

    def named_columns(self) -> tuple[Any, ...]:
        return self.columns

    @property
    def sums_values(self) -> bool:
        """Whether it goes by a total."""
        return False


class Operation(Step):
    """Changes the values of some `columns` (default: all), in the place `where`, along a `shape`.

    `at=` is another way to write `where=`. The class attributes say how the operation fits into a plan:

    - `blends`: whether part of the change makes sense. If so, `strength` and `shape` weight it. If not, the operation
      takes no shape, and is done in full unless `reads_strength` says that it uses `block.strength` itself.
    - `event`: the kind of its events. With `is_local` it reports them even when it has no place, and with
      `lists_events` `applied` names the first few.
    - `touches`: the tag of the part that it changes, if that may be protected in a place.
    - `spills`: whether its place only says where something starts or lies, so that it may change values elsewhere.
    - `needs_parts`, `keeps_parts`: whether it reads the series' parts, and whether they still hold afterwards.
    - `moves_values`: whether it only moves values in time, so that the events of earlier steps move with them.
    - `stops_at_zero`: whether it must not take counts and amounts below zero, since no number in it asks for that.
    - `keeps_sign`: whether it multiplies values or moves them to a level, so that a `strength` above 1 stops at zero.
    """

    blends: ClassVar[bool] = True
    reads_strength: ClassVar[bool] = False
    event: ClassVar[str] = "change"
    is_local: ClassVar[bool] = False
    lists_events: ClassVar[bool] = False
    keeps_parts: ClassVar[bool] = False
    moves_values: ClassVar[bool] = False

    where: PlaceOrMoment | None = None
    shape: AnyShape | None = None

    @model_validator(mode="before")
    @classmethod
    def _at_is_where(cls, fields: Any) -> Any:
        if "at" in fields and "where" not in fields:
            return {"where" if name == "at" else name: value for name, value in fields.items()}
        return fields

    @model_validator(mode="after")
    def _can_take_its_shape(self) -> Self:
        if self.shape and (not self.blends or self.spills):
            raise Refusal("this operation cannot be done by degrees, so it takes no `shape`")
        return self

    @property
    def spills(self) -> bool:
        return False

    @property
    def touches(self) -> str:
        return ""

    @property
    def needs_parts(self) -> bool:
        return False

    @property
    def stops_at_zero(self) -> bool:
        return False

    @property
    def keeps_sign(self) -> bool:
        return False

    def named_periods(self) -> tuple[float | str, ...]:
        """The periods of the cycles that it names, which are then looked for with less evidence."""
        return ()

    @abstractmethod
    def apply(self, block: Block, place: Located | None) -> Outcome:
        """The new values of a block. `place` is where they will be used; `None` is everywhere."""


@dataclass
class Work:
    """One series, as an operation that goes through them one by one sees it.

    Args:
        channel: Its parts.
        current: Its `(time,)` values as they now stand.
        region: The mask of the operation's place.
        points: The exact positions meant, if the place names moments.
        allowed: The mask of what may change at all.
        has_place: Whether the operation names a place.
    """

    block: Block
    row: int
    channel: Channel
    current: np.ndarray
    region: np.ndarray
    points: tuple[int, ...]
    allowed: np.ndarray
    has_place: bool
    change: np.ndarray
    marks: list[Mark] = field(default_factory=list)
    exact: list[tuple[slice, np.ndarray]] = field(default_factory=list)  # new values that no sum would give exactly

    def rng(self, shared: bool = True) -> np.random.Generator:
        """The series' random numbers; by default those that all its channels share."""
        return self.block.rng(self.row, shared)

    def take(self, signal: np.ndarray, piece: np.ndarray) -> None:
        """Take a piece out of one of the parts, and so out of the values."""
        signal -= piece
        self.change -= piece

    def scale(self, signal: np.ndarray, gain: float, weight: np.ndarray | None = None) -> None:
        """Multiply one of the parts by `gain` within the region, or as far as `weight` says."""
        self.take(signal, signal * ((1 - gain) * (self.region if weight is None else weight)))


class SeriesOperation(Operation):
    """An operation that goes through the series one by one, and adds a change to each."""

    @property
    def is_same_for_all(self) -> bool:
        """Whether the change depends on the place alone, and so is worked out once for a batch."""
        return False

    @abstractmethod
    def edit(self, work: Work) -> str:
        """Add to `work.change`, and to `work.marks` if there are events. Returns what was done."""

    def apply(self, block: Block, place: Located | None) -> Outcome:
        regions, allowed = block.per_row(place.mask if place else None), block.per_row(block.allowed)
        is_once = self.is_same_for_all and (place is None or place.mask.ndim == 1)
        channels = [Channel(np.zeros(block.length), block.timeline)] if is_once else block.channels
        has_values = [True] if is_once else (regions.any(1) & ~np.isnan(block.values).all(1)).tolist()
        changes, said = np.zeros((len(channels), block.length)), ["Found no values"] * len(channels)
        marks: dict[int, list[Mark]] = {}
        exact = []
        points, has_place = place.points if place else (), self.where is not None
        for row, channel in enumerate(channels):
            if has_values[row]:
                work = Work(
                    block, row, channel, block.values[row], regions[row], points, allowed[row], has_place, changes[row]
                )
                said[row] = self.edit(work)
                marks |= {row: work.marks} if work.marks else {}
                exact += [(row, *some) for some in work.exact]
        if is_once and marks:
            marks = dict.fromkeys(range(block.count), marks[0])
        values = block.values + changes if is_once else np.add(changes, block.values, out=changes)
        for row, positions, exact_values in exact:
            values[row, positions] = exact_values
        return Outcome(values, said[0] if is_once else said, marks if marks or self.spills else None)
