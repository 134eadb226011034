"""Places that are counted or dated: moments, ranges, and stretches of a given length."""

import datetime
import re
from functools import lru_cache
from numbers import Integral
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, PlainValidator, WithJsonSchema

from ...core.errors import Refusal
from ...core.masks import edges_of, mask_of
from ...core.timeline import DAY, SECONDS, Timeline
from ..block import Block
from ..lengths import (
    NUMBER,
    CalendarUnit,
    Length,
    Span,
    counts_rows,
    grid_steps,
    in_words,
    is_length,
    moved,
    parse_length,
    period_starts,
    rows,
    shifted_times,
)
from ..nodes import Several
from .base import AnyPlace, Located, Place, each_row, nowhere, stretches_of

_YEARS = range(1800, 2201)
# The shares of a series between which a vague spot lies, and the share at which something is put there.
_SPOTS = {"start": (0.0, 0.2, 0.08), "middle": (0.4, 0.6, 0.5), "end": (0.8, 1.0, 0.92)}


@lru_cache(1024)
def parse_date(text: str) -> pd.Period | pd.Timestamp:
    """As in pandas, a text such as "2024-03" stands for the whole of its period."""
    try:
        if not text[:4].isdigit():  # day and month could be either way round
            raise ValueError(text)
        moment = pd.Timestamp(text)
        return moment if moment.tz else pd.Period(text)
    except (ValueError, OverflowError):
        raise Refusal(f'there is no such date as {text!r}; write it like "2024-03-01"') from None


def _offset(moment: str) -> Span | None:
    """A moment that is written as a length, which here may also be zero or negative; `None` for a date."""
    if not (match := re.fullmatch(rf"(-?{NUMBER})(.+)", moment)) or not is_length(f"1{match[2]}"):
        return None
    if not (count := float(match[1])):
        return parse_length(f"1{match[2]}")._replace(count=0)
    span = parse_length(moment.removeprefix("-"))
    return span._replace(count=-span.count) if count < 0 else span


def _moment(value: Any) -> int | str:
    if isinstance(value, datetime.timedelta):
        value = f"{value.total_seconds():.15g} seconds"
    if isinstance(value, datetime.date | np.datetime64 | pd.Period):
        value = str(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if not isinstance(value, str):
        raise Refusal(f"expected a position, a date, or a length from the start, not {value!r}")
    if _offset(value) is None:
        parse_date(value)
    return value


_SCHEMA = {
    "type": ["integer", "string"],
    "description": 'A position from 0 (negative: from the end), a date such as "2024-03", or a length from the start. '
    "On elapsed times, a length is a value of those",
}
Moment = Annotated[int | str, PlainValidator(_moment), WithJsonSchema(_SCHEMA)]


def _bounds(moment: int | str, timeline: Timeline) -> tuple[int, int]:
    """The stretch of a moment. It is empty for a date in a gap or outside the series."""
    length = timeline.length
    span = _offset(moment) if isinstance(moment, str) else None
    if span and span.is_time and timeline.is_elapsed:
        return timeline.locate_elapsed(span.count * SECONDS[span.unit])
    if isinstance(moment, str) and not span:
        date = parse_date(moment)
        start, stop = timeline.locate(date)
        # A date far off lies in no point's period, and may not fit the clock's unit.
        is_near = timeline.clock[0].year - 1 <= date.year <= timeline.clock[-1].year + 1
        if start == stop and is_near and isinstance(date, pd.Period):
            (held,) = timeline.holding(pd.DatetimeIndex([date.start_time])).tolist()
            return (held, held + 1) if held >= 0 else (start, stop)
        return start, stop
    if not span:
        row = int(moment) + timeline.rows * (int(moment) < 0)
        position = timeline.point_of(row) if 0 <= row <= timeline.rows else -1
    elif span.count < 0:
        raise Refusal(f"{moment} lies before the series' start")
    elif not span.count:
        position = 0
    elif span.unit == "%":
        position = min(int(span.count / 100 * length), length - 1) if span.count <= 100 else length + 1
    else:
        position = int(moved(np.array([0]), moment, timeline)[0])
    if not 0 <= position <= length:  # the length itself may end a range
        hint = f'; a year is written as text, "{moment}"' if timeline.times is not None and moment in _YEARS else ""
        raise Refusal(f"the series has steps 0 to {timeline.rows - 1}{hint}")
    return position, min(position + 1, length)


def _point_bounds(moment: int | str, timeline: Timeline) -> tuple[int, int]:
    """As `_bounds`, but an elapsed time between two points stands for the nearer one, unless it lies in a gap."""
    start, stop = _bounds(moment, timeline)
    if start == stop and timeline.is_elapsed and isinstance(moment, str) and (span := _offset(moment)):
        return timeline.locate_elapsed(span.count * SECONDS[span.unit], nearest=True)
    return start, stop


class At(Place):
    """Positions or dates. A date means every point in it, or else the point whose period holds it."""

    moments: Several[Moment] = Field(min_length=1)

    def locate(self, block: Block) -> Located:
        bounds = [_point_bounds(moment, block.timeline) for moment in self.moments]
        for moment, (start, stop) in zip(self.moments, bounds, strict=True):
            if start == stop and 0 < start < block.length:
                sides = " and ".join(map(block.timeline.name, (start - 1, start)))
                raise Refusal(f"{moment} falls in the gap between {sides}")
            if start == stop:
                last = block.timeline.rows - 1
                raise Refusal(f"the series has steps 0 to {last}") if moment == last + 1 else nowhere(block)
        starts, stops = np.array(bounds).T
        points = sorted(set(starts.tolist())) if (stops - starts == 1).all() else []
        return Located(mask_of(starts, stops, block.length), tuple(points))


def _place_or_moment(value: Any) -> Place:
    return Place.from_dict(value) if isinstance(value, Place | dict) else At(moments=value)


PlaceOrMoment = Annotated[
    Place, BeforeValidator(_place_or_moment), WithJsonSchema({"anyOf": [_SCHEMA, {"family": "place"}]})
]


def _edges(place: Place, block: Block) -> list[tuple[np.ndarray, np.ndarray]]:
    """The stretches of a place as an end of a range, which may lie in a gap: for all series, or for each."""
    if isinstance(place, At):
        starts, stops = np.array(sorted(_bounds(moment, block.timeline) for moment in place.moments)).T
        return [(starts, stops)]
    found = place.locate(block)
    if found.mask.ndim == 1 and not found.mask.any():
        raise nowhere(block)
    return [stretches_of(found.row(row)) for row in range(1 if found.mask.ndim == 1 else block.count)]


def _located(masks: list[np.ndarray]) -> Located:
    return Located(masks[0] if len(masks) == 1 else np.array(masks))


def _once(edges: np.ndarray, default: int) -> int:
    if len(edges) > 1:
        raise Refusal("that comes round more than once in the series; give the full date")
    return int(edges[0]) if len(edges) else default


class Between(Place):
    """From each `start` to the next `end`, both included. `None` leaves an end open."""

    start: PlaceOrMoment | None = None
    end: PlaceOrMoment | None = None

    def locate(self, block: Block) -> Located:
        firsts, lasts = ([None] if end is None else _edges(end, block) for end in (self.start, self.end))
        count = max(len(firsts), len(lasts))
        pairs = zip(firsts * (count // len(firsts)), lasts * (count // len(lasts)), strict=True)
        found = _located([self._mask(first, last, block.length) for first, last in pairs])
        if self.start and self.end and found.mask.ndim == 1 and not found.mask.any():
            is_outside = firsts[0] and lasts[0] and firsts[0][0][0] == lasts[0][1][0]
            raise nowhere(block) if is_outside else Refusal("it ends before it starts")
        return found

    @staticmethod
    def _mask(first: tuple | None, last: tuple | None, length: int) -> np.ndarray:
        if first is None or last is None:
            return mask_of([_once(first[0], length) if first else 0], [_once(last[1], 0) if last else length], length)
        starts, stops = first[0], last[1]
        if len(stops) == 1:
            starts = starts[starts < stops[0]][-1:]
        ends = np.r_[stops, length][stops.searchsorted(starts, "right")]
        if len(starts) > 1 and len(stops) > 1 and stops[0] <= starts[0]:  # a range that recurs may wrap round the year
            starts, ends = np.r_[0, starts], np.r_[stops[0], ends]
        return mask_of(starts, ends, length)


class After(Place):
    """Everything after a moment or a place, which is itself left out."""

    place: PlaceOrMoment

    def locate(self, block: Block) -> Located:
        length = block.length
        return _located([mask_of([_once(stops, length)], [length], length) for _, stops in _edges(self.place, block)])


class Before(Place):
    """Everything before a moment or a place, which is itself left out."""

    place: PlaceOrMoment

    def locate(self, block: Block) -> Located:
        return _located([mask_of([0], [_once(starts, 0)], block.length) for starts, _ in _edges(self.place, block)])


class Lasting(Place):
    """A stretch of `length` from each `start`."""

    start: PlaceOrMoment
    length: Length

    def locate(self, block: Block) -> Located:
        if isinstance(self.start, At) and not Between(start=self.start).locate(block).mask.any():
            raise nowhere(block)
        starts = [starts for starts, _ in _edges(self.start, block)]
        return _located([mask_of(one, moved(one, self.length, block.timeline), block.length) for one in starts])


class Around(Place):
    """The stretches just `before` and just `after` a place and, if `inclusive`, the place itself."""

    place: PlaceOrMoment
    before: Length | None = None
    after: Length | None = None
    inclusive: bool = True

    def locate(self, block: Block) -> Located:
        masks, timeline = [], block.timeline
        for starts, stops in _edges(self.place, block):
            first = moved(starts, self.before, timeline, -1) if self.before else starts
            last = moved(stops, self.after, timeline) if self.after else stops
            begins, ends = (first, last) if self.inclusive else (np.r_[first, stops], np.r_[starts, last])
            masks.append(mask_of(begins, ends, block.length))
        return _located(masks)


class Portion(Place):
    """The first, last or middle `length` of the series, of each stretch of a place, or of each calendar period.

    `skip` passes over that many such lengths, so the second quarter of a series is `Portion("first", "25%", skip=1)`.
    """

    side: Literal["first", "last", "middle"]
    length: Length
    skip: int = Field(default=0, ge=0, le=10**12)
    of: AnyPlace | None = None
    per: CalendarUnit | None = None

    def locate(self, block: Block) -> Located:
        timeline, outer = block.timeline, self.of.locate(block).mask if self.of else None
        if self.per:
            mask = self._of_periods(timeline, self.per)
            mask = mask if outer is None else mask & outer
        elif outer is not None:
            mask = each_row(outer, lambda row: self._of_stretches(*edges_of(row), timeline))
        elif rows(self.length, timeline) > block.length + max(1, 0.01 * block.length):
            raise Refusal(f"the series has only {block.length} points")
        else:
            mask = self._of_stretches(np.array([0]), np.array([block.length]), timeline)
        return Located(mask, (int(mask.argmax()),) if mask.ndim == 1 and np.count_nonzero(mask) == 1 else ())

    def _of_stretches(self, starts: np.ndarray, stops: np.ndarray, timeline: Timeline) -> np.ndarray:
        span, sizes = parse_length(self.length), stops - starts
        if span.is_time and self.side != "middle" and not self.skip and not counts_rows(self.length, timeline):
            if self.side == "first":
                return mask_of(starts, np.minimum(moved(starts, self.length, timeline), stops), timeline.length)
            end = timeline.ticks[stops - 1] + pd.Timedelta(seconds=min(timeline.step, DAY))
            first = timeline.ticks.searchsorted(shifted_times(end, self.length, -1))
            return mask_of(np.clip(first, starts, stops - 1), stops, timeline.length)
        width = np.maximum(sizes * span.count / 100 if span.unit == "%" else round(rows(self.length, timeline)), 1)
        offsets = {"first": self.skip * width, "last": sizes - (self.skip + 1) * width, "middle": (sizes - width) / 2}
        low, high = (np.clip(np.rint(starts + offsets[self.side] + extra), starts, stops) for extra in (0, width))
        return mask_of(low, high, timeline.length)

    def _of_periods(self, timeline: Timeline, per: str) -> np.ndarray:
        """A period that the series covers only in part has no first or last day of its own."""
        span, edges = parse_length(self.length), period_starts(per, timeline)
        periods, clock = timeline.periods(per)[edges[:-1]], timeline.clock
        opens, closes = periods.start_time, (periods + 1).start_time
        is_workdays = span.unit == "day" and timeline.has_workdays_only
        if span.is_time and not is_workdays and self.side != "middle" and grid_steps(self.length, timeline) > 0.99:
            near, far = (f"{span.count * count} {span.unit}" for count in (self.skip, self.skip + 1))
            sign, origin = (1, opens) if self.side == "first" else (-1, closes)
            ends = [shifted_times(origin, near, sign) if self.skip else origin, shifted_times(origin, far, sign)]
            low, high = (np.clip(clock.searchsorted(end), edges[:-1], edges[1:]) for end in ends[::sign])
            return mask_of(low, high, timeline.length)
        if span.is_time and grid_steps(self.length, timeline) < 0.99:
            raise Refusal(f"{in_words(self.length)} is less than one step of the series")
        step = (
            pd.offsets.BDay()
            if timeline.has_workdays_only
            else pd.Timedelta(seconds=timeline.step + DAY * 3 * (timeline.step >= SECONDS["month"]))
        )
        first = int(self.side != "last" and clock[0] - step >= opens[0])
        last = len(periods) - int(self.side != "first" and clock[-1] + step < closes[-1])
        return self._of_stretches(edges[first:last], edges[first + 1 : last + 1], timeline)


class Near(Place):
    """The first, middle or last fifth of the series, or of each stretch of a place. An event is put well inside."""

    spot: Literal["start", "middle", "end"]
    of: AnyPlace | None = None

    def locate(self, block: Block) -> Located:
        outer = self.of.locate(block).mask if self.of else np.ones(block.length, bool)
        low, high, spot = _SPOTS[self.spot]

        def spots(row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            starts, stops = edges_of(row)
            sizes = stops - starts
            points = starts + (spot * sizes).astype(int)
            ends = (
                np.minimum(np.rint(starts + low * sizes), points),
                np.maximum(np.rint(starts + high * sizes), points + 1),
            )
            return mask_of(*ends, block.length), points

        return Located(
            each_row(outer, lambda row: spots(row)[0]), tuple(spots(outer)[1].tolist()) if outer.ndim == 1 else ()
        )


class Every(Place):
    """One point in every `period`, from `start` or else from the first point."""

    period: Length
    start: PlaceOrMoment | None = None

    def locate(self, block: Block) -> Located:
        timeline, span = block.timeline, parse_length(self.period)
        first = int(_edges(self.start, block)[0][0][0]) if self.start else 0
        if first >= block.length:
            raise nowhere(block)
        if (period := grid_steps(self.period, timeline)) < 1:
            raise Refusal(f"{in_words(self.period)} is less than one step of the series")
        grid = timeline.grid if span.is_time else np.arange(block.length)
        mask = np.isin(grid, np.rint(np.arange(grid[first], grid[-1] + 0.5, period)).astype(int))
        return Located(mask, tuple(np.flatnonzero(mask).tolist()))
