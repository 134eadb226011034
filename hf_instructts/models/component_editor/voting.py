"""The choice among an instruction's readings. Those that give the same result count together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...edits.apply import apply_plans, start_values
from ...edits.plans import Plan
from ...edits.requests import EditRequest
from .refusals import declined, in_doubt
from .scripts.compiling import Compiler, Declined
from .scripts.drafts import Draft
from .scripts.syntax import parse_script

_TAGGERS_VOTE = 0.4  # too little to carry a plan that the writer finds unlikely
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


def make_ballot(
    instruction: str,
    draft: Draft,
    tagged: Option | Refusal,
    timeline: Timeline,
    names: Sequence[str],
    needed: float,
) -> Ballot:
    """Put the writer's scripts and the tagger's plan to the vote.

    Args:
        instruction: The text.
        draft: What the writer made of it.
        tagged: The tagger's plan, or why it has none.
        timeline: The series' time axis.
        names: The name of each channel, or "".
        needed: The weight that a plan needs, where the writer's probabilities add up to 1.
    """
    options: dict[Plan, Option] = {}
    faults: list[tuple[float, Refusal]] = []
    whole = instruction.strip(" .")
    for candidate in draft.candidates:
        try:
            plan = Compiler(timeline, names, instruction).plan(parse_script(candidate.script))
        except Declined as reason:
            faults.append((candidate.probability, declined(whole, reason.reason, draft.at_fault, names)))
        except Refusal as reason:
            faults.append((candidate.probability, Refusal(f'Cannot do "{whole}": {reason.reason.rstrip(".")}.')))
        else:
            if candidate.unused:
                faults.append(
                    (
                        candidate.probability,
                        Refusal(f'Cannot do "{whole}": it is not clear what "{candidate.unused[0]}" is for.'),
                    )
                )
            else:
                weight = candidate.probability + (options[plan].weight if plan in options else 0)
                options[plan] = Option(plan, (whole,) * len(plan), weight)
    likely = sorted(options.values(), key=lambda option: -option.weight)
    if isinstance(tagged, Option):
        options[tagged.plan] = tagged._replace(
            weight=_TAGGERS_VOTE + (options[tagged.plan].weight if tagged.plan in options else 0)
        )
    ordered = tuple(sorted(options.values(), key=lambda option: -option.weight))
    if faults and faults[0][0] > (likely[0].weight if likely else 0):
        return Ballot(ordered, needed, faults[0][1])
    hint = tagged if isinstance(tagged, Refusal) else None
    return Ballot(ordered, needed, in_doubt(whole, [option.plan for option in ordered], hint))
