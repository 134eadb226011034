"""From the network's reading of an instruction to a plan. Every detail is used, or the request is refused."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...edits import AddCycle, AddNoise, AddTrend, Change, Describe, Difference, Remove, Smooth
from ...edits.nodes import BadField
from ...edits.operation import Operation, Step
from ...edits.ops.events import AddEvents
from ...edits.ops.parts import PartsOperation
from ...edits.ops.timing import Lag
from ...edits.plans import Plan
from .builders import build
from .clauses import Clause
from .columns import LONGEST_COMMAND, check_unknown_names, find_names
from .details import DetailReader
from .grammars.tokens import tokenise
from .reading import Reading
from .refusals import cannot_do, no_edit, not_sure, with_example
from .sharing import Parsed, check_stories, columns_of, merge, reading_of

_ASKING = re.compile(
    r"\?|\b(tell|show|list|find|describe|report|check|say|know|count|summari[sz]e|what|where|how|any)\b"
)
_LEAVING = re.compile(r"(and |but )?(leave|ignore|don'?t|do not|without)\b")
_WONDERING = re.compile(r"(should|must|do) (i|we) ")
_PARTS = {"trend", "season", "shift", "spike", "dip", "outlier", "noise", "peak", "trough", "swing", "all"}
_ON_VALUES = ("gaps.", "values.blank", "values.repair", "transform.", "filter.", "time.", "rescale.")


def make_plan(
    instruction: str,
    clauses: list[Clause],
    timeline: Timeline,
    names: Sequence[str],
    min_confidence: float,
    known_words: Container[str] = (),
    builder: Callable[[Reading], list[Step]] = build,
) -> tuple[Plan, tuple[str, ...]]:
    """The steps that an instruction asks for, and the words that each came from.

    Args:
        instruction: The text.
        clauses: The network's reading of it.
        timeline: The series' time axis, which tells a year from a position.
        names: The name of each channel, or "".
        min_confidence: The probability under which a reading is refused.
        known_words: The words of instructions. Any other may be the name of a column.
        builder: Makes a clause's steps. A trained editor has labels of its own.

    Raises:
        Refusal: Quoting the words that cannot be honoured.
    """
    tokens, parsed = tokenise(instruction, find_names(instruction, names)), []
    for clause in clauses:
        text = instruction[clause.start : clause.stop].strip(" ,;.")
        if clause.label.startswith("other"):
            raise cannot_do(text, clause)
        if clause.confidence < min_confidence or _belies(text.lower(), clause.label, is_alone=len(clauses) == 1):
            raise not_sure(text, clause)
        details = DetailReader(instruction, tokens, clause, timeline, names)
        if clause.label != "question":
            details.read()
        parsed.append(Parsed(clause, details, text, len(re.findall(r"[.!?]\s", instruction[: clause.start + 1]))))
    readings: list[tuple[Reading, tuple[int, ...] | None]] = []
    for index, one in enumerate(parsed):
        if one.is_story:
            continue
        columns = columns_of(parsed, index)
        with _quoting(one.text, one.clause.label):
            reading = reading_of(parsed, index, tuple(names[column] for column in columns or range(len(names))))
            if one.clause.label != "question":
                _check_words(one.details, known_words, has_columns=columns is not None)
                check_stories(parsed, reading)
        if not (readings and readings[-1][1] == columns and merge(readings[-1][0], reading)):
            readings.append((reading, columns))
    _check_amounts([reading for reading, _ in readings])
    if not (steps := [pair for reading, columns in readings for pair in _steps(reading, columns, names, builder)]):
        raise no_edit(instruction)
    _check_repeats(steps)
    plan, quotes = zip(*arranged(steps), strict=True)
    return plan, quotes


def is_about_parts(clause: Clause) -> bool:
    """Whether a clause edits or keeps a part of the series, such as its trend. The tagger reads those best."""
    return clause.label.partition(".")[0] in _PARTS or clause.label.endswith(".keep")


def may_be_one_rise(clause: Clause) -> bool:
    """A cycle with a place and no period may be none, as in "a heat wave in June"."""
    roles = {detail.role for detail in clause.details}
    return clause.label == "season.add" and "place" in roles and "period" not in roles


def is_plain(clauses: list[Clause], instruction: str) -> bool:
    """Whether an instruction is only questions and short commands on the parts."""
    lengths = [len(instruction[clause.start : clause.stop].split()) for clause in clauses]
    return all(
        clause.label == "question"
        or (is_about_parts(clause) and length <= LONGEST_COMMAND and not may_be_one_rise(clause))
        for clause, length in zip(clauses, lengths, strict=True)
    )


def question(instruction: str, timeline: Timeline, names: Sequence[str]) -> Step:
    """The step that answers an instruction which is all one question."""
    return make_plan(instruction, [Clause("question", 0, len(instruction))], timeline, names, 0)[0][0]


def _belies(text: str, label: str, is_alone: bool) -> bool:
    """Whether a clause's wording speaks against its label, however sure the network is."""
    if label == "question":  # no detail of a question is read, so a misread remark would be lost
        return not is_alone and not _ASKING.search(text)
    # "Leave the long gaps empty" names an edit in order to forbid it.
    return bool(_WONDERING.match(text) or (label.startswith(_ON_VALUES) and _LEAVING.match(text)))


@contextmanager
def _quoting(text: str, label: str) -> Iterator[None]:
    """Turn the reason why a clause cannot be done into a message with its words, and an example that can."""
    try:
        yield
    except Refusal as refusal:
        reason = refusal.problem if isinstance(refusal, BadField) else refusal.reason
        raise with_example(text, reason, label) from None


def _check_words(details: DetailReader, known_words: Container[str], has_columns: bool) -> None:
    """Refuse a qualifier, a name, a number or a date that nothing accounts for."""
    if unknown := [marked for marked in details.marked if marked.role == "unknown"]:
        raise Refusal(f'"{details.quote(unknown[0])}" is more than it can take into account')
    loose = [details.tokens[index] for index in details.loose]
    words = [token.kind for token in loose if token.kind.isalpha() and token.kind.islower() and len(token.kind) > 3]
    if (
        known_words
        and words[1:]
        and details.label.startswith("noise.")
        and not any(word in known_words for word in words)
    ):
        raise Refusal(f'none of "{", ".join(words)}" is a word that it knows')  # nonsense reads like a word for noise
    check_unknown_names(loose, details.text, details.names, known_words, has_columns)
    if strays := details.strays():
        raise Refusal(f'it is not clear what "{strays[0].text}" is for')


def _check_amounts(readings: list[Reading]) -> None:
    """Beside a rise or fall that has its number, one without any is likelier a misreading than a vague wish."""
    levels = [reading for reading in readings if reading.label in ("level.up", "level.down")]
    vague = [reading for reading in levels if not (reading.amounts or reading.degree)]
    if 0 < len(vague) < len(levels):
        with _quoting(vague[0].text, vague[0].label):
            raise Refusal("say by how much")


def _check_repeats(steps: list[tuple[Step, str]]) -> None:
    """The same step from two clauses in a row is likelier a story and its remedy than a wish to have it twice."""
    for (first, words), (second, others) in pairwise(steps):
        is_repeat = first == second and words != others and isinstance(first, Lag | Change | Difference)
        if is_repeat and not re.search(r"\b(again|another|more|twice|then)\b", others.lower()):
            raise Refusal(f'"{words}" and "{others}" both read as the same edit. Say it once, or say "again".')


def _steps(
    reading: Reading, columns: tuple[int, ...] | None, names: Sequence[str], builder: Callable[[Reading], list[Step]]
) -> list[tuple[Step, str]]:
    with _quoting(reading.text, reading.label):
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
        steps = builder(reading)
        reading.check_all_used()
        return [(step.replace(columns=chosen) if chosen else step, reading.text) for step in steps]


def arranged(steps: list[tuple[Step, str]]) -> list[tuple[Step, str]]:
    """What is there is edited before things are added: "add a dip and remove the old ones" keeps the new one."""
    result: list[tuple[Step, str]] = []
    has_events_clause = any(isinstance(step, Operation) and step.touches == "spikes" for step, _ in steps)
    for step, text in steps:
        at = len(result)
        if isinstance(step, Smooth) and has_events_clause:
            step = step.replace(outliers=False)
        while isinstance(step, PartsOperation) and not isinstance(step, Smooth | Describe) and at:
            before = result[at - 1][0]
            adds = isinstance(before, AddEvents | AddNoise | AddCycle | AddTrend) and (
                isinstance(step, Remove) or before.touches != step.touches
            )
            if not adds and isinstance(before, Operation):
                break
            at -= 1
        result.insert(at, (step, text))
    return result
