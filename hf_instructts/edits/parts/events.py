"""The events of a series: spikes, dips and level shifts. A place picks those that lie in it."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ...core.timeline import Timeline
from ...core.words import counted
from ...decomposition.shifts import staircase
from ...decomposition.spikes import Event, list_spikes
from ..amounts import Count, Size, parse_size, share_of
from ..block import Block
from ..channel import Channel
from ..masks import mask_of
from ..operation import Mark, Work
from ..places.base import Located, Place
from ..words import scaled, sizes_at, where_words
from .base import AnyPart, Gain, Part, kept

Direction = Literal["up", "down", "both"]
SIGNS = {"up": (1,), "down": (-1,), "both": (1, -1)}
BRIEF_NOUNS = {"up": "spike", "down": "dip", "both": "outlier"}


class Events(Part):
    """Events in a `direction` and `larger_than` a size. `order`, `count` and `skip` pick some: the second largest is
    `order="largest", skip=1, count=1`."""

    spills: ClassVar[bool] = True
    direction: Direction = "both"
    larger_than: Size | None = None
    order: Literal["largest", "smallest", "first", "last"] = "largest"
    count: int | None = Field(default=None, ge=1)
    skip: Count | None = None

    @property
    @abstractmethod
    def event_noun(self) -> str:
        """What one of them is called."""

    @abstractmethod
    def found(self, channel: Channel) -> list[Event]:
        """All events of this kind, in either direction."""

    @abstractmethod
    def reach(self, length: int) -> int:
        """How far from a named position the event that is meant may lie: one read off a plot is seldom exact."""

    def noun(self, timeline: Timeline) -> str:
        return f"the {self.event_noun}s"

    def matching(self, channel: Channel, place: Located | None) -> list[Event]:
        """The events that are meant, in time order."""
        events = [event for event in self.found(channel) if np.sign(event.size) in SIGNS[self.direction]]
        if self.larger_than is not None:
            least = abs(channel.size(parse_size(self.larger_than), channel.unit))
            events = [event for event in events if abs(event.size) > least]
        if place and events:
            nearest = {point: min(events, key=lambda event: abs(event.position - point)) for point in place.points}
            near = {
                event for point, event in nearest.items() if abs(event.position - point) <= self.reach(channel.length)
            }
            events = [event for event in events if place.mask[event.position] or event in near]
        by_size = self.order in ("largest", "smallest")
        events.sort(
            key=lambda event: abs(event.size) if by_size else event.start, reverse=self.order in ("largest", "last")
        )
        skip = int(share_of(self.skip) * len(events)) if isinstance(self.skip, str) else self.skip
        return sorted(events[skip:][: self.count])

    def chosen(self, work: Work) -> list[Event]:
        """The events that are meant and not protected."""
        spared: set[Event] = set()
        for part, place in kept(work.block, type(self)):
            if place or part not in (self, type(self)()):  # "keep the spikes, but halve them" spares none
                spared.update(part.matching(work.channel, place and place.row(work.row)))
        events = self.matching(work.channel, Located(work.region, work.points))
        return [event for event in events if work.allowed[event.position] and event not in spared]

    def listed(self, events: list[Event], timeline: Timeline) -> str:
        """Events in words."""
        sizes, positions = [event.size for event in events], [event.position for event in events]
        return f"{counted(len(events), self.event_noun)} {sizes_at(sizes, positions, timeline)}"

    def report(self, work: Work, events: list[Event], factors: list[float]) -> str:
        """Mark what was done to the events, and say it."""
        timeline = work.channel.timeline
        if not events:
            return f"Found no {self.event_noun}s{where_words(work.region, timeline)}"
        for event, factor in zip(events, factors, strict=True):
            noun = self.event_noun if self.event_noun != "outlier" else BRIEF_NOUNS["up" if event.size > 0 else "down"]
            work.marks.append(
                Mark(f"{'resized' if factor else 'removed'} {noun}", event.start, event.stop, event.position)
            )
        listed = self.listed(events, timeline)
        return scaled(listed, factors[0]) if len(set(factors)) == 1 else f"Resized {listed}"


class Spikes(Events):
    """Brief excursions: spikes go "up", dips go "down", and outliers are "both"."""

    @property
    def event_noun(self) -> str:
        return BRIEF_NOUNS[self.direction]

    def found(self, channel: Channel) -> list[Event]:
        return list_spikes(channel.spikes)

    def reach(self, length: int) -> int:
        return max(2, length // 100)

    def signal(self, channel: Channel) -> np.ndarray:
        return channel.spikes * _covered(self.matching(channel, None), channel.length)

    def scale(self, work: Work, gain: Gain) -> str:
        channel, events, factors = work.channel, self.chosen(work), []
        for event in events:
            if gain.to is None:
                factors.append(gain.factor(abs(event.size), channel))
            else:  # the value that the event reaches
                factors.append(max(1 + (gain.to - work.current[event.position]) / event.size, 0))
            here = slice(event.start, event.stop)
            change = (factors[-1] - 1) * channel.spikes[here] * work.allowed[here]
            channel.spikes[here] += change
            work.change[here] += change
        return self.report(work, events, factors)


class Shifts(Events):
    """Sudden, lasting steps in the level. The level before the first stays, or with `anchor` "end" that after the
    last."""

    anchor: Literal["start", "end"] = "start"

    @property
    def event_noun(self) -> str:
        return "level shift"

    def found(self, channel: Channel) -> list[Event]:
        return channel.shifts

    def reach(self, length: int) -> int:
        return max(3, length // 25)

    def signal(self, channel: Channel) -> np.ndarray:
        return _steps(self.matching(channel, None), 1.0, channel.length)

    def scale(self, work: Work, gain: Gain) -> str:
        channel, events = work.channel, self.chosen(work)
        factors = [gain.factor(abs(event.size), channel) for event in events]
        change = _steps(events, np.array(factors) - 1, channel.length)
        work.change += change - change[-1] * (self.anchor == "end")
        resized = [event._replace(size=event.size * f) for event, f in zip(events, factors, strict=True) if f]
        channel.shifts = sorted([event for event in channel.shifts if event not in events] + resized)
        said = self.report(work, events, factors)
        if self.anchor == "end":  # what moves is the stretch before each shift
            work.marks[:] = [mark._replace(start=0, stop=mark.start, peak=mark.start - 1) for mark in work.marks]
        return said + ", keeping the last level" * (self.anchor == "end" and bool(events))


class Found(Place):
    """The points that the series' own spikes, dips or outliers cover."""

    part: AnyPart = Spikes()

    def locate(self, block: Block) -> Located:
        rows = [self.part.signal(one) != 0 if one.observed.any() else one.observed for one in block.channels]
        return Located(np.array(rows))


def _covered(events: list[Event], length: int) -> np.ndarray:
    return mask_of([event.start for event in events], [event.stop for event in events], length)


def _steps(events: list[Event], factors: np.ndarray | float, length: int) -> np.ndarray:
    starts, sizes = np.array([event.start for event in events], int), np.array([event.size for event in events])
    return staircase(starts, factors * sizes, length)
