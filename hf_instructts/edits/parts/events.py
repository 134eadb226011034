"""The events of a series: spikes, dips and level shifts. A place picks those that lie in it."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ...core.masks import edges_of, mask_of
from ...core.timeline import Timeline
from ...core.words import counted
from ...decomposition.repair import expected_values
from ...decomposition.shifts import staircase
from ...decomposition.spikes import Event, list_spikes
from ..amounts import Count, Size, parse_size, share_of
from ..block import Block
from ..channel import Channel
from ..operation import Mark, Work
from ..places.base import Located, Place
from ..words import scaled, sizes_at, where_words
from .base import AnyPart, Gain, Part, kept

Direction = Literal["up", "down", "both"]
SIGNS = {"up": (1,), "down": (-1,), "both": (1, -1)}
BRIEF_NOUNS = {"up": "spike", "down": "dip", "both": "outlier"}
WIDE_NOUNS = {"up": "surge", "down": "slump", "both": "outlier"}
_HUGE = 1e6  # times the series' scale: subtracting such a spike would round off what lies under it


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

    def lies_in(self, event: Event, place: Located) -> bool:
        """Whether a place picks an event."""
        return bool(place.mask[event.position])

    def noun(self, timeline: Timeline) -> str:
        return f"the {self.event_noun}s"

    def matching(self, channel: Channel, place: Located | None) -> list[Event]:
        """The events that are meant, in time order."""
        events = [event for event in self.found(channel) if np.sign(event.size) in SIGNS[self.direction]]
        if self.larger_than is not None:
            least = abs(channel.size(parse_size(self.larger_than)))
            events = [event for event in events if abs(event.size) > least]
        if place and events:
            nearest = {point: min(events, key=lambda event: abs(event.position - point)) for point in place.points}
            near = {
                event for point, event in nearest.items() if abs(event.position - point) <= self.reach(channel.length)
            }
            events = [event for event in events if self.lies_in(event, place) or event in near]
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
    """Excursions that come back: spikes go "up", dips go "down", and outliers are "both".

    A `width` of "brief" means only those of a few points, and "wide" the surges and slumps, if there are any. Without
    one, dips include slumps. With `assumed`, or at an exact position, one event of any width is taken to be in the
    place, which is repaired from its surroundings even if none is found.
    """

    width: Literal["brief", "wide"] | None = None
    assumed: bool = False

    @property
    def event_noun(self) -> str:
        return (WIDE_NOUNS if self.width == "wide" else BRIEF_NOUNS)[self.direction]

    def found(self, channel: Channel) -> list[Event]:
        brief = list_spikes(channel.spikes)
        if self.width == "brief" or (self.width is None and self.direction != "down"):
            return brief
        wide = [event for event in channel.slumps if np.sign(event.size) in SIGNS[self.direction]]
        is_covered = _covered(wide, channel.length)
        return wide if wide and self.width else wide + [event for event in brief if not is_covered[event.position]]

    def reach(self, length: int) -> int:
        return max(2, length // 100)

    def lies_in(self, event: Event, place: Located) -> bool:
        is_inside = place.mask[event.start : event.stop]
        return super().lies_in(event, place) or is_inside.mean() >= 0.5 or bool(place.points and is_inside.any())

    def signal(self, channel: Channel) -> np.ndarray:
        events = self.matching(channel, None)
        wide = [event for event in events if event in channel.slumps] if self.direction == "down" or self.width else []
        excess = _excess(channel, channel.values, _covered(wide, channel.length))
        return np.where(excess != 0, excess, channel.spikes * _covered(events, channel.length))

    def scale(self, work: Work, gain: Gain) -> str:
        channel, events, factors = work.channel, self.chosen(work), []
        if work.has_place and self.width != "brief" and (self.assumed or (work.points and not events)):
            # One thing is meant, so a surge counts before the spikes that it holds.
            events = self.replace(width="wide").chosen(work) or events or self._assumed(work)
        brief = set(list_spikes(channel.spikes))
        is_wide = _covered([event for event in events if event not in brief], channel.length)
        excess = np.where(is_wide, _excess(channel, work.current, is_wide), channel.spikes)
        for event in events:
            if gain.to is None:
                factors.append(gain.factor(abs(event.size), channel))
            else:  # the value that the event reaches
                top = event.position
                factors.append(max(1 + (gain.to - work.current[top]) / (excess[top] or event.size), 0))
            here = slice(event.start, event.stop)
            if event not in brief:
                channel.count_as_wander(event)
            piece = (1 - factors[-1]) * excess[here] * work.allowed[here]
            (channel.spikes if event in brief else channel.wander)[here] -= piece
            work.change[here] -= piece
            if not factors[-1] and abs(event.size) > _HUGE * channel.parts.scale:
                work.exact.append((here, channel.parts.without_spikes[here]))
        is_brief = self.width == "wide" and events and brief.issuperset(events)
        return (self.replace(width="brief") if is_brief else self).report(work, events, factors)

    def _assumed(self, work: Work) -> list[Event]:
        """What departs most from its surroundings in each stretch of the place, in the right direction."""
        if self.larger_than is not None or self.skip or kept(work.block, Spikes):
            return []
        excess, events = _excess(work.channel, work.current, work.region & work.allowed), []
        for first, last in zip(*edges_of(work.region), strict=True):
            runs = [run for run in list_spikes(excess[first:last]) if np.sign(run.size) in SIGNS[self.direction]]
            if runs := [run for run in runs if abs(run.size) > work.channel.parts.rounding]:
                start, stop, peak, size = max(runs, key=lambda run: abs(excess[first:][run.start : run.stop].sum()))
                events.append(Event(int(first + start), int(first + stop), int(first + peak), size))
        return events


class Shifts(Events):
    """Sudden, lasting steps in the level. The first level stays, or with `anchor` "end" the last."""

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


def _excess(channel: Channel, values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """What the values have, within the mask, beyond what their surroundings and cycles lead one to expect."""
    return np.nan_to_num(values - expected_values(values, mask, channel.timeline, channel.periods))


def _steps(events: list[Event], factors: np.ndarray | float, length: int) -> np.ndarray:
    starts, sizes = np.array([event.start for event in events], int), np.array([event.size for event in events])
    return staircase(starts, factors * sizes, length)
