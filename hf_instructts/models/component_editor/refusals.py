"""Refusals that quote the words at fault and offer what would work."""

from collections.abc import Sequence

from ...core.errors import Refusal
from ...core.words import listed
from ...edits.plans import Plan
from .builders import example
from .clauses import Clause

_ELSEWHERE = {
    "other.resample": (
        'An edit keeps the series\' frequency. To change that, use pandas: `series.resample("W").mean()`.'
    ),
    "other.forecast": "An edit keeps the series' length. To forecast, use a library such as statsforecast or Chronos.",
    "other.crop": 'An edit keeps every row. To drop some, use pandas: `series.loc["2023":]` or `series.dropna()`.',
}
_WHY_NOT = {
    "column": 'An edit changes the columns that are there. Copy one first, as with `table["new"] = table["old"]`.',
    "knowledge": "That needs facts from outside the series. Give the dates and the amounts.",
}
_PLAIN = ("Cut March 2024 by 20%", "Remove the weekly cycle", "Fill the gaps")
_IN_NUMBERS = 'Say what should happen to the numbers, as in "{}", "{}" or "{}".'.format(*_PLAIN)


def with_example(text: str, reason: str, label: str) -> Refusal:
    """For a clause that cannot be done as it stands. It offers a request of the same kind that works."""
    if found := example(label):
        return Refusal(f'Cannot do "{text}": {reason}. This would work: "{found}"', suggestions=[found])
    return Refusal(f'Cannot do "{text}": {reason}.')


def cannot_do(text: str, clause: Clause) -> Refusal:
    """For a clause that asks for something that is no edit."""
    if clause.label in _ELSEWHERE:
        return Refusal(f'Cannot do "{text}". {_ELSEWHERE[clause.label]}')
    return Refusal(f'Cannot do "{text}". {_IN_NUMBERS}', suggestions=_PLAIN)


def not_sure(text: str, clause: Clause) -> Refusal:
    """For a clause with two likely readings. Both are named."""
    offers = list(dict.fromkeys(found for label in (clause.label, clause.rival) if (found := example(label))))
    quoted = " or like ".join(f'"{offer}"' for offer in offers)
    advice = f"If it is like {quoted}, word it so." if offers else _IN_NUMBERS
    return Refusal(f'Not sure what "{text}" asks for. {advice}', suggestions=offers or _PLAIN)


def no_edit(instruction: str) -> Refusal:
    """For an instruction that is all background."""
    return Refusal(f'"{instruction.strip()}" asks for no edit. {_IN_NUMBERS}', suggestions=_PLAIN)


def declined(instruction: str, kind: str, words: str, names: Sequence[str]) -> Refusal:
    """For an instruction whose script is a refusal of some `kind`, due to these `words`."""
    if kind == "name" and any(names):
        return Refusal(f'Cannot do "{instruction}": there is no column "{words}"; the columns are {listed(names)}.')
    if why := _WHY_NOT.get(kind) or _ELSEWHERE.get(f"other.{kind}"):
        return Refusal(f'Cannot do "{words}". {why}')
    return Refusal(f'Cannot do "{words}". {_IN_NUMBERS}', suggestions=_PLAIN)


def in_doubt(instruction: str, plans: Sequence[Plan], hint: Refusal | None) -> Refusal:
    """For an instruction with no reading that is sure enough. The two likeliest are given, ready for `plan=`."""
    reason = hint.reason if hint else f'Not sure what "{instruction}" asks for. Use a short sentence for each edit.'
    if plans:
        reason += " It may mean the plan " + " or ".join(repr(list(plan)) for plan in plans[:2]) + "."
    return Refusal(reason, suggestions=hint.suggestions if hint else _PLAIN)
