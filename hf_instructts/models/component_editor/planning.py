"""From labelled clauses to a list of edits, in which every detail is a value or the request is refused."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...edits.edit import EVENTS, Choice, Edit
from ...edits.places import Place
from .clauses import Clause, Detail
from .configuration_component_editor import SHAPES
from .grammars.names import listed, named_channels, unknown_name
from .grammars.numbers import QUANTITY
from .grammars.places import read_place
from .grammars.quantities import read_amount, read_channels, read_choice, read_lengths

CAPABILITIES = (
    "This editor can add, remove, strengthen or weaken a trend, seasonality, level shifts, spikes, dips and noise, "
    'and raise or lower the values, as in "Halve the weekly cycle and add a spike of 50 at step 120."'
)
_ROLE_NAMES = {"a": "amount", "w": "place", "p": "period", "d": "duration", "n": "count", "c": "channel"}
# Numbers that measure nothing: those of a list, of a name such as pm2.5, and of idioms.
_NO_QUANTITY = re.compile(
    r"^\W*\d[.)] |\s\d[.)]\s*$|[a-z]\d+\.\d+|x-1[123]|\b[a-z]+ly (data|series|sales|readings|values|figures)\b"
    r"|\b(the|into|or) two\b(?= (regimes|levels|halves|sides|segments|plateaus)|\W*$)|two-sided|double down",
    re.IGNORECASE,
)
_WHOLE_NUMBER = re.compile(r"(?:(?<!\S)[-+−])?\.?\d(?:[.:/-]?\d|,\d{3}|e-\d)*(?: ?%| per ?cent)?", re.IGNORECASE)
_SHAPES_OF = {
    "trend": ("linear", "curved", "easing"),
    "season": ("square", "saw", "triangle", "prop"),
    "noise": ("prop", "red"),
    "level": ("prop",),
}
_NEGATIVE = r"(?:negatives?(?: values| numbers)?|(?:values )?(?:below|under) (?:zero|0))"
_PERMISSION = re.compile(  # from the start of a clause to its end, so that no "not" goes unseen
    rf"(?:^|[.,;(] ?| and | but )(?:and |but )?(?:allow(?:ing)? (?:for )?{_NEGATIVE}"
    rf"|{_NEGATIVE} (?:is|are) (?:fine|ok|okay|allowed)"
    r"|(?:let(?:ting)? (?:it|them|the values)|(?:it|they|(?:the )?values) (?:may|can)) (?:go|be|fall|drop) "
    rf"{_NEGATIVE})(?:\)|(?=[.,;!]| and | but |\s*$))",
    re.IGNORECASE,
)


def without_permission(instruction: str) -> str:
    """The instruction less any clause such as "allow negative values", which the network has no label for."""
    rest, count = _PERMISSION.subn("", instruction)
    return re.sub(r"^[\s.,;]*(?:and |but )?", "", rest) if count else instruction


def make_plan(
    instruction: str,
    clauses: list[Clause],
    timeline: Timeline,
    channels: Sequence[str],
    min_confidence: float,
    known_words: Container[str] = (),
) -> list[Edit]:
    """The edits that an instruction asks for.

    Args:
        instruction: The text.
        clauses: The network's reading of it.
        timeline: The series' time axis, against which places and periods are read.
        channels: The name of each channel, or "".
        min_confidence: The probability under which a reading is refused.
        known_words: The words of instructions. Any other may be the name of a column.

    Raises:
        Refusal: Naming the clause, number or place that cannot be honoured.
    """
    edits: list[Edit] = []
    named: tuple[int, ...] | None = None
    clauses = [_joined(instruction, clause) for clause in clauses]
    for clause in clauses:
        text = instruction[clause.start : clause.stop].strip(" ,;.")
        if clause.label == "other":
            raise Refusal(f'Cannot do "{text}". {CAPABILITIES}')
        if clause.confidence < min_confidence:
            raise Refusal(f'Not sure what "{text}" asks for. {CAPABILITIES}')
        part, _, action = clause.label.partition(".")
        edit = Edit(part, action, text)
        own = named_channels(text, channels)
        named = own or named if action != "keep" else named
        if action:
            _check_leftovers(edit, instruction, clause, channels, known_words)
            edit = replace(edit, channels=own if action == "keep" else named)
            for detail, home in _details(instruction, clause, clauses):
                edit = _with_detail(
                    edit, instruction, detail, home, timeline, len(channels), borrowed=home is not clause
                )
            if edit.amount and edit.amount.per and part != "trend":
                raise edit.refusal("only a trend has a rate")
            if edit.width and edit.action != "smooth" and part not in (*EVENTS, "shift"):
                edit = _lasting(edit, round(edit.width), timeline)
        elif any(detail.shared for detail in clause.details) or not QUANTITY.search(text):
            continue
        if edits and (merged := _merge(edits[-1], edit)):
            edits[-1] = merged
        else:
            edits.append(edit)
    background = [edit for edit in edits if edit.part == "context"]
    if background and any(edit.part == "level" and edit.action != "keep" and not edit.amount for edit in edits):
        raise background[0].refusal("if that is the amount, give it with the edit, as in 'lower the values by 4'")
    if len(background) == len(edits):
        raise Refusal(f'"{instruction.strip()}" asks for no edit. {CAPABILITIES}')
    return edits


def _lasting(edit: Edit, width: int, timeline: Timeline) -> Edit:
    """Turn a start and a duration into a place."""
    if edit.place is None:
        raise edit.refusal("say where it starts")
    start, mask = (edit.place.points or edit.place.runs[0])[0], np.zeros(timeline.length, bool)
    mask[start : start + max(width, 1)] = True
    return replace(edit, place=Place(mask, covers=True), width=None)


def _check_leftovers(
    edit: Edit, instruction: str, clause: Clause, channels: Sequence[str], known_words: Container[str]
) -> None:
    """Refuse a name or a number that no column and no detail accounts for."""
    rest = instruction[: clause.stop]
    for detail in clause.details:
        rest = rest[: detail.start] + " " * (detail.stop - detail.start) + rest[detail.stop :]
    rest = rest[clause.start :]
    if name := unknown_name(rest, channels, known_words):
        raise edit.refusal(f'there is no column "{name}"; the columns are {listed(channels)}')
    for name in filter(None, channels):
        rest = rest if name.isdigit() else re.sub(re.escape(name), " ", rest, flags=re.IGNORECASE)
    rest = _NO_QUANTITY.sub(" ", rest)
    if edit.action in ("remove", "nonnegative"):
        rest = re.sub(r"\b0\b(?!\.\d)", " ", rest)
    if stray := QUANTITY.search(rest):
        raise edit.refusal(f'it is not clear what "{stray[0]}" is for')


def _joined(instruction: str, clause: Clause) -> Clause:
    """Mend details that the network marked in pieces. A number is never cut, nor parted from its sign or its "%", and
    a piece with no number belongs to the one beside it."""
    details: list[Detail] = []
    numbers = [number.span() for number in _WHOLE_NUMBER.finditer(instruction, clause.start, clause.stop)]
    for detail in clause.details:
        for start, stop in numbers if detail.role in "awpdn" else ():
            if start < detail.stop and detail.start < stop:
                detail = replace(detail, start=min(start, detail.start), stop=max(stop, detail.stop))
        if details and detail.start < details[-1].stop:
            details[-1] = replace(details[-1], stop=max(detail.stop, details[-1].stop))
            continue
        last = next((index for index, other in enumerate(details) if other.role == detail.role), None)
        if last is not None and detail.role in "awdn":
            pieces = [instruction[d.start : d.stop] for d in (details[last], detail)]
            is_near = last == len(details) - 1 and len(instruction[details[last].stop : detail.start].split()) <= 3
            is_piece = [not QUANTITY.search(piece) and len(piece.split()) < 3 for piece in pieces]
            if is_near and (any(is_piece) or detail.role == "n") and (detail.role != "w" or " " not in pieces[0]):
                details[last] = replace(details[last], stop=detail.stop)
                continue
            if is_piece[1] and detail.role in "ad":
                continue
        details.append(detail)
    return replace(clause, details=tuple(details))


def _details(instruction: str, clause: Clause, clauses: list[Clause]) -> list[tuple[Detail, Clause]]:
    """The clause's own details, then, for roles that it lacks, those shared by its sentence or by background."""
    found = [(detail, clause) for detail in clause.details]
    for other in sorted(clauses, key=lambda other: abs(other.start - clause.start))[1:]:
        first, last = sorted([clause, other], key=lambda c: c.start)
        is_beside = other.label == "context" and abs(clauses.index(other) - clauses.index(clause)) == 1
        is_joined = other.label != "context" and not re.search(r"[.!?]\s", instruction[first.start : last.start])
        if is_beside or (is_joined and not clause.label.endswith(".keep")):
            has = {"a" if detail.role in "sl" else detail.role for detail, _ in found}
            found += [(d, other) for d in other.details if d.shared and ("a" if d.role in "sl" else d.role) not in has]
    return found


def _takes(edit: Edit, role: str) -> bool:
    """Whether a detail with this role means something for the edit."""
    if role in SHAPES:
        return role in _SHAPES_OF.get(edit.part, ()) or not (edit.adds or edit.part == "level")
    return {
        "a": edit.action not in ("keep", "only", "nonnegative", "straighten", "bend"),
        "p": edit.part in ("season", "peak", "trough") or (edit.part in EVENTS and edit.adds),
        "d": edit.action == "smooth" or edit.part == "level" or edit.adds,
        "n": edit.part in (*EVENTS, "shift", "season", "peak", "trough"),
    }.get(role, True)


def _with_detail(
    edit: Edit, instruction: str, detail: Detail, home: Clause, timeline: Timeline, channels: int, borrowed: bool
) -> Edit:
    role, words = detail.role, instruction[detail.start : detail.stop]
    before, after = instruction[home.start : detail.start], instruction[detail.stop : home.stop]
    if detail.shared:  # its verb may stand in an earlier clause: "divide the trend and the noise by 3"
        before = re.split(r"[.!?;]\s", instruction[: detail.start])[-1]
    if role == "d" and edit.part == "noise" and edit.action in ("remove", "less", "low"):
        edit = replace(edit, action="smooth")
    if not _takes(edit, role):
        if borrowed:
            return edit
        raise edit.refusal(f'"{words}" does not apply to this edit')
    if role == "w" and re.fullmatch("after that|afterwards?|then", words, re.IGNORECASE) and len(before.split()) < 2:
        return edit  # opening a clause, it orders the edits and names no time
    if role in SHAPES:
        role = "curved" if role == "easing" and re.search("parabol|quadratic|exponential", words) else role
        return replace(edit, shapes=(*(edit.shapes or ()), role))
    if role == "l" and edit.action == "less" and re.match("complete|entire|total|full", words, re.IGNORECASE):
        return replace(edit, action="remove") if edit.part in (*EVENTS, "trend", "season", "shift", "noise") else edit
    if role in ("s", "l"):
        return replace(edit, degree=role)
    try:
        if role == "w":
            # The word that turns a moment into a stretch must not be lost at the edge of the marked words.
            lead = re.search(r"\b(after|before|until|since|except|outside|up to) (?:\w+ )?$", before, re.IGNORECASE)
            return replace(edit, place=_both(edit.place, read_place((lead[0] if lead else "") + words, timeline)))
        if role == "p":
            return replace(edit, periods=(*(edit.periods or ()), *read_lengths(words, timeline)))
        if role == "c":
            return replace(edit, channels=tuple(read_channels(words, channels)))
        if role == "n":
            choice = read_choice(words)
            values: list = [choice if choice != Choice() else None]
        else:
            values = [read_amount(words, before, after, timeline)] if role == "a" else read_lengths(words, timeline)
        name = {"a": "amount", "d": "width", "n": "choice"}[role]
        if len(values) != 1 or getattr(edit, name) not in (None, values[0]):
            raise Refusal("one edit takes only one")
        return replace(edit, **{name: values[0]})
    except Refusal as error:
        raise Refusal(f'Cannot use the {_ROLE_NAMES[role]} "{words}": {error}.') from None


def _both(first: Place | None, second: Place) -> Place:
    """Two places in one clause: their overlap ("on weekends, in March"), or else both ("at 10, and at 50")."""
    if first is None:
        return second
    if (overlap := first.mask & second.mask).any():
        return Place(overlap, tuple(p for p in first.points + second.points if overlap[p]))
    return Place(
        np.logical_or(first.mask, second.mask), first.points + second.points if first.points and second.points else ()
    )


def _merge(first: Edit, second: Edit) -> Edit | None:
    """One edit for two clauses that ask for the same thing, such as a complaint and its remedy."""
    same = (first.part, first.action, first.channels) == (second.part, second.action, second.channels)
    ours, theirs = first.details(), second.details()
    if not same or not first.action or (ours.keys() & theirs.keys()) - {"degree", "channels"}:
        return None
    if first.adds and re.search(r"\b(another|second|one more)\b", second.text, re.IGNORECASE):
        return None
    if not first.adds and ({"place", "periods", "choice"} & ours.keys()) and ours.keys() != theirs.keys() and theirs:
        return None  # "halve the noise early on and reduce it a bit" are two edits
    return replace(first, text=f"{first.text}, {second.text}", **theirs)
