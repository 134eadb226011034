"""A place as words gave it."""

from dataclasses import dataclass, replace

from ....edits import AnyOf, At, RandomPoints, Values
from ....edits.places.base import Place


@dataclass(frozen=True)
class Phrase:
    """A place, with what its words say about how an edit should use it.

    Args:
        place: `None` for the whole series, for anywhere at random, and for a place that was named before.
        axis: What it goes by: "date", "weekday", "time", "position", "value", "all", "same" or another.
        covers: Whether it is a stretch from end to end, so that an added event lasts throughout.
        is_moment: Whether it is one point or one day, at which something may start.
        start: Where it starts, if that was said.
        is_random: Whether the edit goes somewhere in it, at random.
    """

    place: Place | None
    axis: str
    covers: bool = False
    is_moment: bool = False
    start: Place | None = None
    is_random: bool = False


def both(first: Phrase, second: Phrase) -> Phrase:
    """The points that lie in two places."""
    for one, other in ((first, second), (second, first)):
        if one.place is None:
            is_random = (one.is_random or other.is_random) and not isinstance(other.place, RandomPoints)
            return replace(other, is_random=is_random)
        if isinstance(one.place, RandomPoints) and one.place.of is None:
            return replace(one, place=one.place.replace(of=other.place))
    assert first.place is not None and second.place is not None
    axis = second.axis if first.axis in ("time", "value") else first.axis
    starts = [
        one.start & other.place
        for one, other in ((first, second), (second, first))
        if one.start and other.place and one.axis == "time"
    ]
    is_moment = (first.is_moment or second.is_moment) and not (first.covers or second.covers or starts)
    return Phrase(
        first.place & second.place,
        axis,
        first.covers or second.covers,
        is_moment,
        starts[0] if starts else None,
        first.is_random or second.is_random,
    )


def either(first: Phrase, second: Phrase) -> Phrase | None:
    """The points that lie in either of two places. "Above 5 and below 9" is what lies between."""
    one, other = first.place, second.place
    if one is None or other is None:
        return None
    if isinstance(one, At) and isinstance(other, At):
        return replace(first, place=At(moments=one.moments + other.moments))
    if isinstance(one, Values) and isinstance(other, Values):
        other = other.replace(column=other.column or one.column)
        lows = [
            bound
            for place in (one, other)
            for bound in (place.above, place.at_least)
            if isinstance(bound, int | float)
        ]
        highs = [
            bound for place in (one, other) for bound in (place.below, place.at_most) if isinstance(bound, int | float)
        ]
        if one.column != other.column or (len(lows) == len(highs) == 1 and lows[0] < highs[0]):
            return replace(first, place=one & other)
    places = (*one.places, other) if isinstance(one, AnyOf) else (one, other)
    return Phrase(
        AnyOf(places=places), first.axis, first.covers and second.covers, first.is_moment and second.is_moment
    )
