"""Refusals that quote the words at fault and offer what would work."""

from ...core.errors import Refusal
from .builders import example
from .clauses import Clause

_ELSEWHERE = {
    "other.resample": (
        'An edit keeps the series\' frequency. To change that, use pandas: `series.resample("W").mean()`.'
    ),
    "other.forecast": "An edit keeps the series' length. To forecast, use a library such as statsforecast or Chronos.",
    "other.crop": 'An edit keeps every row. To drop some, use pandas: `series.loc["2023":]` or `series.dropna()`.',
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
