"""From the network's reading of an instruction to a plan, in which every detail is a value or the request is
refused."""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...edits import AddCycle, AddNoise, AddTrend, Clip, KeepTotal, KeepWithin, Remove, Smooth
from ...edits.nodes import BadField
from ...edits.operation import Operation, Step
from ...edits.ops.events import AddEvents
from ...edits.ops.parts import PartsOperation
from ...edits.plans import Plan
from .builders import build
from .clauses import Clause
from .columns import check_unknown_names, find_names, named_columns
from .configuration_component_editor import SHAPES
from .details import DATED, DetailReader, Marked
from .grammars.phrases import both, either
from .grammars.tokens import tokenise
from .reading import Reading
from .refusals import cannot_do, no_edit, not_sure, with_example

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
_PRONOUN = re.compile(r"\b(them|those|these|that|there|then)\b")
_POINTING = re.compile(
    r"\b(that|those|these|the same) (days?|hours?|weeks?|months?|period|window|"
    r"stretch|dates|points|values|readings|rows|range)\b"
)


@dataclass
class _Parsed:
    """A clause with its details, the columns that it names, and the number of its sentence."""

    clause: Clause
    details: DetailReader
    text: str
    columns: tuple[int, ...] | None
    sentence: int

    @property
    def is_edit(self) -> bool:
        return self.clause.label != "context" and not self.clause.label.endswith((".keep", "negative"))


def make_plan(
    instruction: str,
    clauses: list[Clause],
    timeline: Timeline,
    names: Sequence[str],
    min_confidence: float,
    known_words: Container[str] = (),
) -> tuple[Plan, tuple[str, ...]]:
    """The steps that an instruction asks for, and the words that each came from.

    Args:
        instruction: The text.
        clauses: The network's reading of it.
        timeline: The series' time axis, which tells a year from a position.
        names: The name of each channel, or "".
        min_confidence: The probability under which a reading is refused.
        known_words: The words of instructions. Any other may be the name of a column.

    Raises:
        Refusal: Quoting the words that cannot be honoured.
    """
    tokens, parsed = tokenise(instruction, find_names(instruction, names)), []
    for clause in clauses:
        text = instruction[clause.start : clause.stop].strip(" ,;.")
        if clause.label.startswith("other"):
            raise cannot_do(text, clause)
        if clause.confidence < min_confidence:
            raise not_sure(text, clause)
        details = DetailReader(instruction, tokens, clause, timeline, names)
        if clause.label != "question":
            details.read()
        sentence = len(re.findall(r"[.!?]\s", instruction[: clause.start + 1]))
        parsed.append(_Parsed(clause, details, text, _columns(details, len(names)), sentence))
    readings: list[tuple[Reading, tuple[int, ...] | None]] = []
    for index, one in enumerate(parsed):
        if one.clause.label != "context":
            columns = one.columns or (one.is_edit and _earlier_columns(parsed, index)) or one.columns
            reading = _reading(parsed, index, tuple(names[column] for column in columns or range(len(names))))
            with _quoting(reading):
                _check_words(one, parsed, reading, names, known_words, columns is not None)
            if not (readings and readings[-1][1] == columns and _merge(readings[-1][0], reading)):
                readings.append((reading, columns))
    steps = [pair for reading, columns in readings for pair in _steps(reading, columns, names)]
    if not any(isinstance(step, Operation | KeepWithin) for step, _ in steps) and not any(
        one.clause.label.endswith(".keep") for one in parsed
    ):
        raise no_edit(instruction)
    if not steps:
        raise no_edit(instruction)
    plan, quotes = zip(*arranged(steps), strict=True)
    return plan, quotes


@contextmanager
def _quoting(reading: Reading) -> Iterator[None]:
    """Turn the reason why a clause cannot be done into a message with its words, and an example that can."""
    try:
        yield
    except Refusal as refusal:
        reason = refusal.problem if isinstance(refusal, BadField) else refusal.reason
        raise with_example(reading.text, reason, reading.label) from None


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


def _earlier_columns(parsed: list[_Parsed], index: int) -> tuple[int, ...] | None:
    """A column holds until another is named. "Smooth and detrend sales" names it last, and a story may name it."""
    others = [one for one in parsed[:index][::-1] if one.is_edit]
    others += [
        one
        for one in parsed[index + 1 :]
        if one.is_edit and one.sentence == parsed[index].sentence and len(parsed[index].text.split()) < 3
    ]
    others += [one for one in parsed if one.clause.label == "context"]
    return next((one.columns for one in others if one.columns), None)


def _reading(parsed: list[_Parsed], index: int, names: tuple[str, ...]) -> Reading:
    """The clause's own details and then, for roles that it lacks, those that its sentence or a story shares."""
    one, details = parsed[index], parsed[index].details
    loose = " ".join(
        token.text.lower() for token in map(details.tokens.__getitem__, details.loose) if token.kind != "COLUMN"
    )
    if one.columns:
        loose = re.sub(r"\b(except|excluding)\b", "", loose)
    reading = Reading(
        one.clause.label, one.text, details.timeline, loose.replace(" - ", "-"), names, all_names=details.names
    )
    for marked in details.marked if one.clause.label != "question" else ():
        _add(reading, marked, details)
    points_back = bool(_POINTING.search(loose)) or any(place.axis == "same" for place in reading.places)
    reading.places[:] = [place for place in reading.places if place.axis != "same"]
    for other in (
        sorted(parsed, key=lambda other: abs(other.clause.start - one.clause.start))[1:] if one.is_edit else ()
    ):
        is_story = other.clause.label == "context" and (
            abs(parsed.index(other) - index) == 1 or sum(p.is_edit for p in parsed) == 1
        )
        is_sibling = other.is_edit and other.sentence == one.sentence
        # "Cut AAPL by 40% and MSFT by 20% in 2021": a clause with no verb of its own is part of its neighbour.
        is_twin = (
            is_sibling
            and other.clause.label == one.clause.label
            and other.columns != one.columns
            and (_has_no_verb(one) or _has_no_verb(other))
        )
        has = {role for role, name in _LISTS.items() if getattr(reading, name)} | (
            {"amount"} if reading.degree or reading.amounts else set()
        )
        for marked in other.details.marked:
            is_meant = marked.role == "place" and (
                is_twin
                or (is_story and reading.part in _LOCAL and bool(_PRONOUN.search(loose)))
                or (points_back and other.clause.start < one.clause.start)
            )
            role = "amount" if marked.role in ("small", "large") else marked.role
            if role not in has and role != "unknown" and (is_meant or (marked.shared and (is_story or is_sibling))):
                _add(reading, marked, other.details, is_borrowed=marked.role != "place" or not is_story)
    if points_back and not reading.places and reading.part in ("level", "values", "time", "fault"):
        raise Refusal(f'Cannot do "{one.text}": say which points are meant, by their dates, steps or values.')
    while len(reading.places) > 1:
        second, first = reading.places.pop(), reading.places.pop()
        is_list = (
            first.axis == second.axis
            and first.covers == second.covers
            and first.is_moment == second.is_moment
            and not first.start
            and not second.start
        )
        reading.places.append((either(first, second) if is_list else None) or both(first, second))
    return reading


def _has_no_verb(one: _Parsed) -> bool:
    kinds = {one.details.tokens[index].kind for index in one.details.loose}
    return kinds <= {"COLUMN", "and", ",", ".", "by", "the", "&", ";", "down", "up", ":"}


def _add(reading: Reading, marked: Marked, details: DetailReader, is_borrowed: bool = False) -> None:
    if marked.role in _LISTS:
        getattr(reading, _LISTS[marked.role]).extend(marked.values)
        reading.quotes |= dict.fromkeys(map(id, marked.values), details.quote(marked))
        reading.borrowed |= set(map(id, marked.values)) if is_borrowed else set()
        if (
            is_borrowed and marked.role == "amount"
        ):  # its verb stands in the other clause: "divide the trend and the noise by 3"
            reading.verbs += " " + " ".join(token.kind for token in details.tokens)
    elif marked.role in ("small", "large"):
        reading.degree = marked.role
    elif marked.role in SHAPES:
        reading.shapes.append(marked.role)


def _check_words(
    one: _Parsed,
    parsed: list[_Parsed],
    reading: Reading,
    names: Sequence[str],
    known_words: Container[str],
    has_columns: bool,
) -> None:
    """Refuse a qualifier, a name, a number or a date that nothing accounts for, also in a story beside the edit."""
    details = one.details
    if one.clause.label == "question":
        return
    if unknown := [marked for marked in details.marked if marked.role == "unknown"]:
        raise Refusal(f'"{details.quote(unknown[0])}" is more than it can take into account')
    check_unknown_names(
        [details.tokens[index] for index in details.loose], details.text, names, known_words, has_columns
    )
    if strays := details.strays():
        raise Refusal(f'it is not clear what "{strays[0].text}" is for')
    for story in (other for other in parsed if other.clause.label == "context" and one.is_edit):
        unused = [
            token
            for marked in story.details.marked
            if not marked.shared
            for token in story.details.tokens[marked.first : marked.last]
        ]
        for token in story.details.strays() + unused:
            if (
                token.kind in DATED
                and not any(other.is_edit and any(m.role == "place" for m in other.details.marked) for other in parsed)
                and not reading.places
                and reading.part in _LOCAL
            ):
                raise Refusal(f'if "{story.text}" says where, give that with the edit')
            if token.kind == "N" and not reading.amounts and reading.part in ("level", "growth"):
                raise Refusal(f'if "{story.text}" gives the amount, give it with the edit')


def _merge(first: Reading, second: Reading) -> bool:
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


def _steps(reading: Reading, columns: tuple[int, ...] | None, names: Sequence[str]) -> list[tuple[Step, str]]:
    with _quoting(reading):
        if columns == ():
            raise Refusal("say which column to edit")
        chosen = (
            ()
            if columns is None or len(columns) == len(names)
            else tuple(
                names[column] if names.count(names[column]) == 1 and names[column] else column for column in columns
            )
        )
        reading.has_columns = bool(chosen)
        steps = build(reading)
        reading.check_all_used()
        return [(step.replace(columns=chosen) if chosen else step, reading.text) for step in steps]


def arranged(steps: list[tuple[Step, str]]) -> list[tuple[Step, str]]:
    """What is there is edited before things are added: "add a dip and remove the old ones" keeps the new one."""
    result: list[tuple[Step, str]] = []
    keeps_total = any(isinstance(step, KeepTotal) for step, _ in steps)
    has_events_clause = any(isinstance(step, Operation) and step.touches == "spikes" for step, _ in steps)
    for step, text in steps:
        at = len(result)
        if isinstance(step, Smooth) and has_events_clause:
            step = step.replace(outliers=False)
        while isinstance(step, PartsOperation) and not isinstance(step, Smooth) and at:
            before = result[at - 1][0]
            adds = isinstance(before, AddEvents | AddNoise | AddCycle | AddTrend) and (
                isinstance(step, Remove) or before.touches != step.touches
            )
            if not adds and isinstance(before, Operation):
                break
            at -= 1
        result.insert(at, (step, text))
        if (
            keeps_total
            and isinstance(step, Clip)
            and not step.where
            and not any(isinstance(b, str) for b in (step.lower, step.upper))
        ):
            result.append((KeepWithin(lower=step.lower, upper=step.upper, columns=step.columns), text))  # type: ignore[arg-type]
    return result
