"""How dates and places join into larger places. A function gives `None` for pieces that do not fit together."""

from dataclasses import dataclass, replace
from typing import Any

from ....core.timeline import DAY
from ....edits import (
    After,
    AnyOf,
    Around,
    At,
    Before,
    Between,
    Calendar,
    Every,
    Holiday,
    Hours,
    Lasting,
    Portion,
)
from ....edits.places.base import Place
from ....edits.places.calendar import WEEKDAYS
from .dates import Date, clock_text
from .lengths import Measure
from .phrases import Phrase


@dataclass(frozen=True)
class Stretch:
    """ "The last 3 days", which may yet be said to be of something."""

    side: str
    length: Measure
    skip: int = 0

    def place(self, **fields: Any) -> Place:
        return Portion(side=self.side, length=self.length.length, skip=self.skip, **fields)


OFFICE_HOURS = Phrase(Hours(start="09:00", end="17:00", end_included=False), "time")


def as_phrase(value: Any) -> Phrase:
    if isinstance(value, Date):
        axis = "date" if value.day or value.month or value.year else "time"
        return Phrase(value.place(), axis, is_moment=bool(value.day) or value.time is not None)
    return value


def between(first: Any, last: Any) -> Phrase | None:
    if isinstance(first, Date) and isinstance(last, Date):
        if first.time is not None and last.time is not None and not (first.day or last.day):
            return Phrase(Hours(start=clock_text(first.time), end=clock_text(last.time)), "time", covers=True)
        first, last = first.completed(last, True), last.completed(first, False)
    first, last = as_phrase(first), as_phrase(last)
    if first.place is None or last.place is None or "value" in (first.axis, last.axis):
        return None
    start, end = (None if phrase.axis == edge else phrase.place for phrase, edge in ((first, "start"), (last, "end")))
    return Phrase(
        Between(start=start, end=end),
        "date" if first.axis in ("start", "weekday") else first.axis,
        covers=True,
        start=start,
    )


def since(value: Any) -> Phrase:
    phrase = as_phrase(value)
    if isinstance(phrase.place, Between) and phrase.place.end is None:
        return phrase
    if phrase.axis == "start":
        return Phrase(None, "all")
    if phrase.place is None or phrase.covers:
        return phrase
    if isinstance(value, Date) and phrase.axis == "time":
        return Phrase(Hours(start=clock_text(value.time or 0), end="24:00"), "time", start=phrase.place)
    return Phrase(Between(start=phrase.place), phrase.axis, start=phrase.place)


def after(value: Any) -> Phrase | None:
    """ "After step 40" starts there, as a step in the level does, while "after March" leaves March out."""
    phrase = as_phrase(value)
    if phrase.axis in ("position", "time") and phrase.is_moment:
        return since(value)
    return Phrase(After(place=phrase.place), phrase.axis) if phrase.place and phrase.axis != "value" else None


def before(value: Any, is_included: bool) -> Phrase | None:
    phrase = as_phrase(value)
    if isinstance(value, Date) and phrase.axis == "time":
        return Phrase(Hours(start="00:00", end=clock_text(value.time or 0), end_included=is_included), "time")
    if not phrase.place or phrase.axis == "value":
        return None
    return Phrase(Between(end=phrase.place) if is_included else Before(place=phrase.place), phrase.axis)


def position(number: float) -> Phrase | None:
    return (
        Phrase(At(moments=(int(number),)), "position", is_moment=True)
        if number % 1 == 0 and abs(number) < 1e15
        else None
    )


def offset(length: Measure) -> Phrase | None:
    if length.unit == "step" or (not length.count and length.unit in (None, "%")):
        return position(length.count)
    return Phrase(At(moments=(length.length,)), "position", is_moment=True)


def holiday(name: str | None) -> Phrase:
    return Phrase(Holiday(name=name), "weekday", is_moment=True)


def on_weekdays(days: tuple, **fields: Any) -> Phrase:
    return Phrase(Calendar(weekdays=days, **fields), "weekday")


def stretch_of(part: Stretch, value: Any) -> Phrase | None:
    if part.length.unit == "quarter" and part.length.count == 1 and isinstance(value, Date) and not value.month:
        quarter = 4 - part.skip if part.side == "last" else part.skip + 1
        return as_phrase(replace(value, month=3 * quarter - 2, last_month=3 * quarter))
    if part.length == Measure(50, "%") and isinstance(value, Date) and not value.month and part.side != "middle":
        is_late = (part.side == "last") != bool(part.skip)
        return as_phrase(replace(value, month=1 + 6 * is_late, last_month=6 + 6 * is_late))
    outer = as_phrase(value)
    if isinstance(value, Date) and value.month and not value.day and not value.last_month:  # also a month begun or cut
        return Phrase(part.place(of=outer.place, per="month"), "date", covers=True)
    return Phrase(part.place(of=outer.place), "date", covers=True) if outer.place else None


def rank_of(side: Any) -> int | None:
    return {"first": 1, "last": -1, "second": 2}.get(side) or (int(side) if side in range(1, 6) else None)


def stretch(side: Any, length: Measure) -> Stretch | None:
    if isinstance(side, str) and side != "second":
        return Stretch(side, length)
    return Stretch("first", length, 1 if side == "second" else int(side) - 1) if side else None


def beside(length: Measure | str, side: str, value: Any) -> Phrase | None:
    phrase, length = as_phrase(value), length if isinstance(length, Measure) else Measure(1, length)
    if not phrase.place:
        return None
    if side == "since":
        return Phrase(
            Lasting(start=phrase.start or phrase.place, length=length.length),
            "date",
            covers=True,
            start=phrase.start or phrase.place,
        )
    return Phrase(Around(place=phrase.place, inclusive=False, **{side: length.length}), "date", covers=True)


def any_of(phrases: list[Phrase | None]) -> Phrase | None:
    places = [phrase.place for phrase in phrases if phrase and phrase.place]
    if len(places) < len(phrases) or not phrases[0]:
        return None
    if all(isinstance(place, At) for place in places):
        return replace(
            phrases[0], place=At(moments=tuple(m for place in places if isinstance(place, At) for m in place.moments))
        )
    return replace(phrases[0], place=AnyOf(places=tuple(places)))


def every(length: Measure | Stretch) -> Phrase | None:
    """ "Every 10th point" starts at the first, as a slice does."""
    if isinstance(length, Stretch):
        if length.side != "first" or not length.skip:
            return None
        length = replace(length.length, count=length.skip + 1)
    return Phrase(Every(period=length.length), "other")


def week_of(phrase: Phrase) -> Phrase | None:
    """From the Monday to the Sunday around a holiday."""
    if not isinstance(phrase.place, Holiday):
        return None
    week = Between(
        start=Calendar(weekdays=("monday",)) & Around(place=phrase.place, before="6 days"),
        end=Calendar(weekdays=("sunday",)) & Around(place=phrase.place, after="6 days"),
    )
    return Phrase(week, "date", covers=True)


def edge_of_each(unit: str, name: str) -> Phrase | None:
    if name == "mid" or unit not in ("month", "quarter", "year", "week"):
        return None
    return Phrase(Stretch("first" if name == "start" else "last", Measure(1, "day")).place(per=unit), "weekday")


def workday_of_each(part: Stretch, unit: str, step: float) -> Phrase | None:
    return (
        Phrase(part.place(of=Calendar(weekdays=WEEKDAYS[:5]), per=unit), "weekday")
        if step == DAY and unit != "step"
        else None
    )
