"""The choice among an instruction's readings. Those that give the same result count together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...edits.apply import apply_plans, start_values
from ...edits.places.base import Place
from ...edits.plans import Plan
from ...edits.requests import EditRequest
from .clauses import Clause
from .columns import ALL_COLUMNS, LONGEST_COMMAND
from .planning import is_about_parts, may_be_one_rise
from .refusals import declined, in_doubt, with_example
from .scripts.compiling import Compiler, Declined
from .scripts.drafts import Candidate, Draft
from .scripts.syntax import parse_script

_WORTH_NAMING, _LIKELY = 0.25, 0.4  # the weight of a plan that a refusal offers, and of a reason that it gives
_WEIGHT_OF_A_COMMAND, _WEIGHT_OF_A_STORY = 0.7, 0.4
_NAMES_A_COLUMN = 0.6  # the writer knows that "heart rate" is the column hr_bpm, and the tagger does not
_SAME_RESULT = 0.01  # of the size of the change


class Option(NamedTuple):
    """A plan, the words that each step came from, and the weight of the readings that give it."""

    plan: Plan
    quotes: tuple[str, ...]
    weight: float


@dataclass(frozen=True)
class Ballot:
    """The plans that an instruction may mean, likeliest first, and what to say if none has the `needed` weight."""

    options: tuple[Option, ...]
    needed: float = 0.0
    refusal: Refusal | None = None

    def winner(self, request: EditRequest) -> Option:
        """The likeliest plan, if it has enough weight together with those that do the same to this series."""
        if self.options and self.options[0].weight >= self.needed:
            return self.options[0]
        if sum(option.weight for option in self.options) >= self.needed:
            best, *others = (_result(request, option) for option in self.options)
            before = start_values(request)
            alike = [_is_alike(before, best, other) for other in others]
            if np.dot([1, *alike], [option.weight for option in self.options]) >= self.needed:
                return self.options[0]
        assert self.refusal is not None
        raise self.refusal


def _result(request: EditRequest, option: Option) -> np.ndarray | None:
    try:
        return apply_plans([replace(request, plan=option.plan, strength=None, span=None)])[0].values
    except Refusal:
        return None


def _is_alike(before: np.ndarray, first: np.ndarray | None, second: np.ndarray | None) -> bool:
    if first is None or second is None or not np.array_equal(np.isnan(first), np.isnan(second)):
        return False
    change = np.where(np.isnan(before), first, first - before)
    return bool(np.nansum((first - second) ** 2) <= _SAME_RESULT**2 * np.nansum(change**2))


def has_columns(plan: Plan) -> bool:
    """Whether any step is limited to some columns."""
    return any(step.columns for step in plan)


def _has_place(plan: Plan) -> bool:
    return any(isinstance(node, Place) for step in plan for node in step.nodes())


def limits_a_part(clauses: list[Clause]) -> bool:
    """Whether the tagger finds a place, or a qualifier that it does not know, in an edit of a part."""
    details = (detail for clause in clauses if is_about_parts(clause) for detail in clause.details)
    return any(detail.role in ("place", "unknown") for detail in details)


def taggers_weight(clauses: list[Clause], instruction: str, needed: float) -> float:
    """An edit of parts stands unless the writer is as sure of another. All else needs the writer's support too."""
    if any(map(may_be_one_rise, clauses)):
        return _WEIGHT_OF_A_STORY
    if all(clause.label == "context" or is_about_parts(clause) for clause in clauses):
        return needed
    has_story = any(clause.label == "context" for clause in clauses)
    lengths = [len(part.split()) for part in ([instruction] if has_story else re.split(r"[.;]\s", instruction))]
    return _WEIGHT_OF_A_COMMAND if max(lengths) <= LONGEST_COMMAND else _WEIGHT_OF_A_STORY


def make_ballot(
    instruction: str,
    draft: Draft,
    tagged: Option | Refusal,
    timeline: Timeline,
    names: Sequence[str],
    needed: float,
    needs_place: bool = False,
) -> Ballot:
    """Put the writer's scripts and the tagger's plan to the vote.

    Args:
        instruction: The text.
        draft: What the writer made of it.
        tagged: The tagger's plan, or why it has none.
        timeline: The series' time axis.
        names: The name of each channel, or "".
        needed: The weight that a plan needs, where the writer's probabilities add up to 1.
        needs_place: Whether a script without a place has dropped one.
    """
    is_short = len(instruction.split()) <= LONGEST_COMMAND
    whole, compiler = instruction.strip(" ."), partial(Compiler, timeline, names, instruction)
    written = [_option(candidate, whole, draft.at_fault, compiler()) for candidate in draft.candidates]
    if needs_place:
        written = [tagged if isinstance(one, Option) and not _has_place(one.plan) else one for one in written]
    narrow = sum(option.weight for option in written if isinstance(option, Option) and has_columns(option.plan))
    if (
        isinstance(tagged, Option)
        and not has_columns(tagged.plan)
        and narrow > _NAMES_A_COLUMN
        and not ALL_COLUMNS.search(whole)
    ):
        tagged = Refusal(f'Not sure which columns "{whole}" is about. Name one in full, or say "all columns".')
    options: dict[Plan, Option] = {}
    for option in [tagged, *written]:
        if isinstance(option, Option):
            earlier = options.get(option.plan, option._replace(weight=0))
            options[option.plan] = earlier._replace(weight=earlier.weight + option.weight)
    ordered = tuple(sorted(options.values(), key=lambda option: -option.weight))
    hint = tagged if isinstance(tagged, Refusal) else None
    if (
        written
        and isinstance(refusal := written[0], Refusal)
        and (chance := draft.candidates[0].probability) > _LIKELY
    ):
        # The tagger finds the fault of a command better, and the writer that of a story.
        return Ballot(() if chance > needed else ordered, needed, hint if hint and is_short else refusal)
    likely = [option.plan for option in ordered if option.weight > _WORTH_NAMING]
    return Ballot(ordered, needed, in_doubt(whole, likely, hint if is_short else None))


def _option(candidate: Candidate, whole: str, at_fault: str, compiler: Compiler) -> Option | Refusal:
    """A script's plan, or why it has none."""
    try:
        plan = compiler.plan(parse_script(candidate.script))
    except Declined as refusal:
        return declined(whole, refusal.reason, at_fault, compiler.names)
    except Refusal as refusal:
        return refusal if candidate.script == "Ask()" else with_example(whole, refusal.reason.rstrip("."), "")
    if candidate.unused:
        return with_example(whole, f'it is not clear what "{candidate.unused[0]}" is for', "")
    return Option(plan, (whole,) * len(plan), candidate.probability)
