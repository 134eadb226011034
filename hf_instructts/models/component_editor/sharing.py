"""What the clauses of an instruction share: columns, places and amounts. A story is a clause that asks for nothing."""

import re
from dataclasses import dataclass

from ...core.errors import Refusal
from ...edits import Before, Between, Flat
from .clauses import Clause
from .columns import named_columns
from .configuration_component_editor import SHAPES
from .details import DATED, DetailReader, Marked
from .grammars.phrases import Phrase, both, either
from .reading import Reading

_LISTS = dict(
    amount="amounts",
    duration="durations",
    period="periods",
    count="choices",
    place="places",
    source="sources",
    course="courses",
)
_LOCAL = ("level", "values", "fault", "time", "growth")  # edits that a date in a story is likely to limit
_FILLING = ("time.copy", "values.repair", "values.set", "values.blank")
_PRONOUN = re.compile(r"\b(them|those|these|that|there|then)\b")
_POINTING = re.compile(
    r"\b(that|those|these|the same) (days?|hours?|weeks?|months?|period|window|stretch|dates|points|values|readings"
    r"|rows|range)\b"
)
# Plain words of degree, in case the network passes over one. Those for what is added may be adjectives.
_DEGREES = {
    True: dict(
        small=re.compile(r"\b(small|little|slight|tiny|faint)\b"), large=re.compile(r"\b(big|large|heavy|huge)\b")
    ),
    False: dict(small=re.compile(r"\b(slightly|a little|a bit)\b"), large=re.compile(r"\b(far too|a lot|barely)\b")),
}
_STUCK = {"stuck", "froze", "frozen", "repeating", "repeated", "flatlined"}
_NO_VERB = {"COLUMN", "and", ",", ".", "by", "the", "&", ";", "down", "up", ":"}


@dataclass(eq=False)
class Parsed:
    """A clause with its details, and the number of its sentence."""

    clause: Clause
    details: DetailReader
    text: str
    sentence: int

    def __post_init__(self) -> None:
        self.columns = _columns(self.details, len(self.details.names))

    @property
    def is_story(self) -> bool:
        return self.clause.label == "context"

    @property
    def is_edit(self) -> bool:
        return not self.is_story and not self.clause.label.endswith((".keep", "negative"))

    @property
    def has_no_verb(self) -> bool:
        return {self.details.tokens[index].kind for index in self.details.loose} <= _NO_VERB


def _columns(details: DetailReader, count: int) -> tuple[int, ...] | None:
    """The columns that a clause names. One in a condition is the one to edit only if there is no other."""
    if numbered := [
        marked.values[0]
        for marked in details.marked
        if marked.role == "channel" and marked.values and marked.values[0]
    ]:
        return tuple(sorted({column for columns in numbered for column in columns}))
    roles = {index: marked.role for marked in details.marked for index in range(marked.first, marked.last)}
    elsewhere = ("place", "source") if details.label.startswith("columns.") else ("place",)
    own = named_columns(
        [token for index, token in enumerate(details.tokens) if roles.get(index) not in elsewhere], count
    )
    in_place = [token for index, token in enumerate(details.tokens) if roles.get(index) == "place"]
    if (
        own is None
        and count > 1
        and {"COLUMN"} < {token.kind for token in in_place} & {"COLUMN", "where", "when", "whenever", "if"}
    ):
        return None if details.label == "context" else ()  # "where price is above 10" leaves open what is edited
    return own if own is not None else named_columns([token for token in in_place if token.kind == "COLUMN"], count)


def columns_of(parsed: list[Parsed], index: int) -> tuple[int, ...] | None:
    """A column holds until another is named. "Smooth and detrend sales" names it last, and a story may name it."""
    if parsed[index].columns or not parsed[index].is_edit:
        return parsed[index].columns
    others = [one for one in parsed[:index][::-1] if one.is_edit]
    others += [
        one
        for one in parsed[index + 1 :]
        if one.is_edit and one.sentence == parsed[index].sentence and len(parsed[index].text.split()) < 3
    ]
    others += [one for one in parsed if one.clause.label == "context"]
    return next((one.columns for one in others if one.columns), parsed[index].columns)


def reading_of(parsed: list[Parsed], index: int, names: tuple[str, ...]) -> Reading:
    """The clause's own details and then, for roles that it lacks, those that its sentence or a story shares."""
    one, details = parsed[index], parsed[index].details
    words = [token.text.lower() for token in map(details.tokens.__getitem__, details.loose) if token.kind != "COLUMN"]
    loose = " ".join(word for word in words if not (one.columns and word in ("except", "excluding")))
    reading = Reading(
        one.clause.label, one.text, details.timeline, loose.replace(" - ", "-"), names, all_names=details.names
    )
    for marked in details.marked if one.clause.label != "question" else ():
        _add(reading, marked, details)
    if not (reading.degree or reading.amounts):
        is_added = reading.action.startswith("add")
        reading.degree = next((name for name, words in _DEGREES[is_added].items() if words.search(loose)), None)
    pointers = [place.axis for place in reading.places if place.axis.startswith("same")]
    reading.places[:] = [
        place for place in reading.places if place.axis not in pointers and (place.place or place.is_random)
    ]
    points_back = bool(pointers or _POINTING.search(one.text.lower()))
    for other in (
        sorted(parsed, key=lambda other: abs(other.clause.start - one.clause.start))[1:] if one.is_edit else ()
    ):
        _borrow(reading, one, other, parsed, points_back)
    if (
        points_back
        and not reading.places
        and not reading.sources
        and (pointers or reading.part in (*_LOCAL, "rescale"))
    ):
        raise Refusal("say which points are meant, by their dates, steps or values")
    while len(reading.places) > 1:
        reading.places[-2:] = [_joined(*reading.places[-2:])]
    if reading.places and (start := reading.places[0].start or reading.places[0].place):
        if "same onward" in pointers or (points_back and reading.says(r"(from|since) (then|that \w+)")):
            reading.places[0] = Phrase(Between(start=start), "date", start=start)
        elif "same before" in pointers:
            reading.places[0] = Phrase(Before(place=start), "date")
    return reading


def _borrow(reading: Reading, one: Parsed, other: Parsed, parsed: list[Parsed], points_back: bool) -> None:
    is_beside = abs(parsed.index(other) - parsed.index(one)) == 1
    is_story = other.is_story and (is_beside or sum(clause.is_edit for clause in parsed) == 1)
    is_sibling = other.is_edit and other.sentence == one.sentence
    # "Cut AAPL by 40% and MSFT by 20% in 2021": a clause with no verb of its own is part of its neighbour.
    is_alike = other.clause.label == one.clause.label and other.columns != one.columns
    is_twin = is_sibling and is_alike and (one.has_no_verb or other.has_no_verb)
    is_referred_to = is_story and reading.part in _LOCAL and bool(_PRONOUN.search(one.text.lower()))
    shares_place = is_twin or is_referred_to or (points_back and other.clause.start < one.clause.start)
    has = {role for role, name in _LISTS.items() if getattr(reading, name)} | ({"amount"} if reading.degree else set())
    own_place = bool(reading.places)
    for marked in other.details.marked:
        role = "amount" if marked.role in ("small", "large") else marked.role
        is_meant = (role == "place" and shares_place) or (marked.shared and (is_story or is_sibling))
        # "Out of stock for four weeks from 27 February": the place comes with its length.
        is_meant |= role == "duration" and is_story and not own_place and reading.label in _FILLING
        # "It goes out on Tuesdays; add 8% to those, in 2024 only" has both places.
        narrows = (
            role == "place" and is_referred_to and all(place.axis != marked.values[0].axis for place in reading.places)
        )
        if is_meant and (role not in has or narrows):
            _add(reading, marked, other.details, is_borrowed=role != "place" or not is_story)
    theirs = {id(value) for marked in other.details.marked for value in marked.values}
    goes_on = is_story and any(token.kind == "since" for token in other.details.tokens)
    for index, place in enumerate(reading.places if goes_on else ()):
        if id(place) in theirs and place.is_moment and not place.start:  # "and it has read high ever since"
            if place.axis not in ("date", "position"):
                raise Refusal(f'give the date from which "{other.text}" holds with the edit')
            reading.places[index] = Phrase(Between(start=place.place), place.axis, start=place.place)
    is_stuck = not _STUCK.isdisjoint(token.kind for token in other.details.tokens)
    if (
        is_referred_to
        and is_stuck
        and reading.action in ("blank", "repair")
        and not any(place.covers for place in reading.places)
    ):
        reading.places.append(Phrase(Flat(), "value"))


def _joined(first: Phrase, second: Phrase) -> Phrase:
    """Two places of one kind are a list, as in "at 10, and at 50". Others narrow each other: "weekends, in March"."""
    is_alike = (first.axis, first.covers, first.is_moment) == (second.axis, second.covers, second.is_moment)
    return (either(first, second) if is_alike and not (first.start or second.start) else None) or both(first, second)


def _add(reading: Reading, marked: Marked, details: DetailReader, is_borrowed: bool = False) -> None:
    if marked.role in _LISTS:
        getattr(reading, _LISTS[marked.role]).extend(marked.values)
        reading.quotes |= dict.fromkeys(map(id, marked.values), details.quote(marked))
        reading.borrowed |= set(map(id, marked.values)) if is_borrowed else set()
        # An amount's verb may stand in the other clause: "divide the trend and the noise by 3".
        if is_borrowed and marked.role == "amount":
            reading.verbs += " " + " ".join(token.kind for token in details.tokens)
    elif marked.role in ("small", "large"):
        reading.degree = marked.role
    elif marked.role in SHAPES:
        reading.shapes.append(marked.role)


def check_stories(parsed: list[Parsed], reading: Reading) -> None:
    """Refuse an edit that lacks a place or an amount, if a story beside it has a date or a number."""
    for story in (other for other in parsed if other.is_story):
        kinds = {token.kind for token in story.details.tokens}
        others_use_it = sum(other.is_edit for other in parsed) > 1 and any(
            marked.shared for marked in story.details.marked
        )
        if kinds & DATED and not reading.places and reading.part in _LOCAL and not others_use_it:
            raise Refusal(f'if "{story.text}" says where, give that with the edit')
        if "N" in kinds and not reading.amounts and reading.part in ("level", "growth") and reading.action != "keep":
            raise Refusal(f'if "{story.text}" gives the amount, give it with the edit')


def merge(first: Reading, second: Reading) -> bool:
    """Make one reading of two that ask for the same thing, such as a complaint and its remedy."""
    is_shared = [
        [id(value) for value in ours] == [id(value) for value in theirs]
        for ours, theirs in zip(first.details, second.details, strict=True)
    ]
    clashes = any(
        ours and theirs and not same
        for ours, theirs, same in zip(first.details, second.details, is_shared, strict=True)
    )
    if (
        first.label != second.label
        or clashes
        or first.label == "question"
        or (first.action.startswith("add") and second.says("another|second|one more"))
    ):
        return False
    has_own_place = any(
        details and not same
        for details, same in zip(first.details, is_shared, strict=True)
        if details is not first.amounts
    )
    if (
        not first.action.startswith(("add", "have"))
        and first.part not in ("level", "values")
        and has_own_place
        and any(second.details)
    ):
        return False  # "halve the noise early on and reduce it a bit" are two edits
    if first.part in ("transform", "gaps", "rescale") and any(first.details):
        return False
    for ours, theirs in zip(first.details, second.details, strict=True):
        ours[:] = ours or theirs
    first.text, first.loose = f"{first.text}, {second.text}", f"{first.loose} {second.loose}"
    first.degree, first.shapes = second.degree or first.degree, first.shapes + second.shapes
    first.quotes |= second.quotes
    first.borrowed |= second.borrowed
    return True
