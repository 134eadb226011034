"""Operations that add spikes, dips and level shifts."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from ...core.errors import Refusal
from ...core.masks import edges_of
from ...core.words import counted
from ..amounts import Amount, CountOrRange, SizeOrRange, draw_count, draw_size, is_factor, parse_size
from ..chance import scatter
from ..channel import distance_to
from ..lengths import Length, LengthOrRange, drawn_rows, grid_steps, moved, rows
from ..nodes import one_of
from ..operation import Mark, SeriesOperation, Work
from ..parts.base import Gain
from ..parts.events import BRIEF_NOUNS, SIGNS, Direction, Events, Shifts, Spikes

MAX_SHIFTS = 1_000  # added by one operation
_MOST_OVERLAP = 10  # times the series' length may be covered by events
_VARIETY = (0.7, 1.4)  # times a vague size, for each event
# A "medium" spike is so many standard deviations or so much of the range, whichever is more, and a shift so many.
_SPIKE_SIGMAS, _SPIKE_RANGE, _SHIFT_SIGMAS = 3.5, 0.6, 2.5
_LEVEL_SHARE = 20  # the level before a shift is the median over this part of the series
_WELL_INSIDE = (0.25, 0.75)  # where a shift that the series should be seen to have may lie


class AddEvents(SeriesOperation):
    """Adds events of a `size`, or that reach the value `to`, and that last for `width`.

    They go at the moments that the place names, or one in `every` period, or to `fill` each stretch of the place.
    Otherwise `count` of them, or that many `per` a length, fall at random in the place, at least `spacing` apart; with
    no count there is one in each of its stretches. With `unless_present`, events that are already there will do.
    """

    is_local: ClassVar[bool] = True
    lists_events: ClassVar[bool] = True

    size: SizeOrRange = "medium"
    direction: Direction = "up"
    count: CountOrRange | None = None
    width: LengthOrRange | None = None
    to: float | None = None
    per: Length | None = None
    spacing: Length | None = None
    every: Length | None = None
    fill: bool = False
    unless_present: bool = False

    @model_validator(mode="after")
    def _is_placed_one_way(self) -> Self:
        one_of(self, "every", "per", required=False)
        if self.fill and (self.count or self.width or self.every or not self.where):
            raise Refusal("`fill` needs a place, and takes no `count`, `width` or `every`")
        return self

    @property
    @abstractmethod
    def present(self) -> Events:
        """The part that these events become."""

    @property
    def spills(self) -> bool:
        return True

    @property
    def touches(self) -> str:
        return self.present.tag

    @property
    def needs_parts(self) -> bool:
        return self.unless_present

    @property
    def stops_at_zero(self) -> bool:
        return self.to is None and isinstance(self.size[0] if isinstance(self.size, tuple) else self.size, str)

    @property
    def keeps_sign(self) -> bool:
        return self.to is not None or is_factor(self.size)

    def stretches(self, work: Work, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The start and stop of each event. `free` is where one may fall at random."""
        timeline, rng = work.channel.timeline, work.rng()
        if self.fill:
            return edges_of(work.region)
        if (starts := self._named_starts(work, free)) is None:
            count = draw_count(self.count or 1, int(np.count_nonzero(free)), rng)
            if self.per:
                count = max(round(count * np.count_nonzero(free) / rows(self.per, timeline)), 1)
            if count > len(free):
                raise Refusal(f"there is no room for {count:,}")
            widths = drawn_rows(self.width or 1, timeline, count, rng)
            starts = scatter(free, widths, round(rows(self.spacing, timeline)) if self.spacing else 0, rng)
            return starts, starts + widths
        if isinstance(self.width, tuple) or not self.width:
            return starts, np.minimum(starts + drawn_rows(self.width or 1, timeline, len(starts), rng), len(free))
        return starts, np.clip(moved(starts, self.width, timeline), starts + 1, len(free))

    def _named_starts(self, work: Work, free: np.ndarray) -> np.ndarray | None:
        grid, points = work.channel.timeline.grid, np.array(work.points, int)
        if self.every:
            if (period := grid_steps(self.every, work.channel.timeline)) < 2:
                raise Refusal("it needs a period of two or more points")
            if len(points):
                free = work.allowed & work.channel.observed & (np.arange(len(free)) >= points[0])
            first = grid[free.argmax()] + (0 if work.has_place else period)
            starts = np.flatnonzero(free & np.isin(grid, np.rint(np.arange(first, grid[-1] + 0.5, period))))
            if not len(starts):
                raise Refusal("there is no room")
            return starts[: self.count if isinstance(self.count, int) else None]
        if len(points) and self.count in (None, len(points)):
            if not work.region[points].all():
                raise Refusal("its place lies outside the span, or was to be left alone")
            return points
        if not work.has_place or self.count is not None:
            return None
        starts, stops = edges_of(work.region)
        return None if len(starts) < 2 else starts if self.width else (starts + stops) // 2

    def sizes(self, work: Work, levels: list[float], usual: float) -> list[float]:
        """The signed size of each event, from the level that it is added to."""
        rng, sizes = work.rng(), []
        signs = (
            rng.choice([1, -1], len(levels)).tolist()
            if self.direction == "both"
            else SIGNS[self.direction] * len(levels)
        )
        for level, sign in zip(levels, signs, strict=True):
            if self.to is not None:
                sizes.append(distance_to(self.to, level, 0 if self.direction == "both" else sign))
                continue
            value, unit = draw_size(self.size, work.rng)
            if unit == "vague" and len(levels) > 1:
                value *= rng.uniform(*_VARIETY)
            if unit == "x" and sign < 0 and value > 1:
                value = 1 / value
            sizes.append(sign * abs(work.channel.size(Amount(value, unit), usual, level)))
        return sizes

    @model_validator(mode="after")
    def _has_no_sign(self) -> Self:
        if any(parse_size(end).value < 0 for end in (self.size if isinstance(self.size, tuple) else [self.size])):
            raise Refusal('`size` has no sign; give `direction="down"`')
        return self


class AddSpikes(AddEvents):
    """Add brief events: spikes go "up", dips "down", and outliers in "both" directions, at random.

    They go at the moments that the place names, one in `every` period, or to `fill` each stretch of the place; or else
    `count` of them (or that many `per` a length) fall at random, at least `spacing` apart. A size in percent is of the
    value there, and `to` is the value that they reach. With `rounded`, wide ones ease in and out.
    """

    rounded: bool = False

    @property
    def present(self) -> Events:
        return Spikes(direction=self.direction)

    def edit(self, work: Work) -> str:
        channel, current = work.channel, work.current
        if self.unless_present and (events := self.present.chosen(work)):
            return f"Already has {self.present.listed(events, channel.timeline)}"
        if self.width and not isinstance(self.width, tuple) and rows(self.width, channel.timeline) > channel.length:
            raise Refusal(f"the series has only {channel.length} points")
        starts, stops = self.stretches(work, work.region & channel.observed)
        if (stops - starts).sum() > _MOST_OVERLAP * channel.length:
            raise Refusal("so many events of that width would lie on top of each other")
        peaks = (starts + stops - 1) // 2
        for index in np.flatnonzero(~channel.observed[peaks]):
            if not len(seen := starts[index] + np.flatnonzero(channel.observed[starts[index] : stops[index]])):
                raise Refusal("the value there is missing; fill the gap first")
            peaks[index] = seen[np.abs(seen - peaks[index]).argmin()]
        unit, usual = parse_size(self.size[0] if isinstance(self.size, tuple) else self.size).unit, _SPIKE_SIGMAS
        if unit == "vague":
            usual = max(usual, _SPIKE_RANGE * (np.nanmax(current) - np.nanmin(current)) / channel.unit)
        sizes, is_share = self.sizes(work, current[peaks].tolist(), usual), self.to is None and unit in ("%", "x")
        for start, stop, peak, size in zip(starts.tolist(), stops.tolist(), peaks.tolist(), sizes, strict=True):
            signal = size * np.abs(current[start:stop] / current[peak]) if is_share else size
            work.change[start:stop] += signal * _rounding(stop - start) if self.rounded else signal
            work.marks.append(Mark(BRIEF_NOUNS["up" if size > 0 else "down"], start, stop, peak))
        narrowest, widest = int((stops - starts).min()), int((stops - starts).max())
        lasting = f" lasting {f'{narrowest} to ' * (narrowest < widest)}{widest} steps" * (widest > 1)
        return f"Added {counted(len(starts), BRIEF_NOUNS[self.direction])}{lasting}"


def _rounding(width: int) -> np.ndarray:
    """Weights that ease in and out over a quarter of the width at each end."""
    edge = np.minimum(np.arange(1, width + 1), np.arange(width, 0, -1))
    return np.sin(np.pi / 2 * np.minimum(edge / (width // 4 + 1), 1))


class AddShifts(AddEvents):
    """Add sudden steps in the level, which last to the series' end or for `width`.

    They are placed as spikes are, but with no `count` a step comes where its place starts. A size in percent is of
    the level before the step.
    """

    @property
    def present(self) -> Events:
        return Shifts(direction=self.direction)

    def edit(self, work: Work) -> str:
        channel, length, free = work.channel, work.channel.length, work.region.copy()
        if self.unless_present and (events := self.present.chosen(work)):
            return f"Already has {self.present.listed(events, channel.timeline)}"
        if self.unless_present and Shifts().chosen(work):  # those that are there go the wrong way
            return Shifts().scale(work, Gain(by=-1.0))
        first, free[0] = int(free.argmax()), length == 1
        if self.unless_present and not work.has_place and not first and work.region.all():
            low, high = (int(share * length) for share in _WELL_INSIDE)
            free[:low], free[high + 1 :] = False, False
        if first and not (self.count or self.every or self.fill):
            work.points = work.points or tuple(edges_of(work.region)[0].tolist())
        starts, stops = self.stretches(work, free)
        if len(starts) > MAX_SHIFTS:
            raise Refusal(f"the limit is {MAX_SHIFTS:,} level shifts")
        stops = stops if self.width or self.fill else np.full(len(starts), length)
        seen, window = np.flatnonzero(channel.observed), max(length // _LEVEL_SHARE, 1)
        ends = np.maximum(seen.searchsorted(starts, "right"), 1).tolist()
        levels = [float(np.median(work.current[seen[max(end - window, 0) : end]])) for end in ends]
        for start, stop, size in zip(starts, stops, self.sizes(work, levels, _SHIFT_SIGMAS), strict=True):
            work.change[start:stop] += size
            work.marks.append(Mark("level shift", int(start), int(stop), int(start), size=size))
        until = f" until {channel.timeline.name(stops[0] - 1)}" if stops[0] < length and len(starts) == 1 else ""
        return f"Added {counted(len(starts), 'level shift')}{until}"
