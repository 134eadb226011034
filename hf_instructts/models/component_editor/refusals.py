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
_IN_NUMBERS = (
    'Say what should happen to the numbers, as in "Cut March 2024 by '
    '20%", "Remove the weekly cycle" or "Fill the gaps".'
)


def suggestion(label: str) -> str:
    """A request of this kind that works, as a sentence with a leading space."""
    return f' This would work: "{found}"' if (found := example(label)) else ""


def cannot_do(text: str, clause: Clause) -> Refusal:
    """For a clause that asks for something that is no edit."""
    return Refusal(f'Cannot do "{text}". {_ELSEWHERE.get(clause.label, _IN_NUMBERS)}')


def not_sure(text: str, clause: Clause) -> Refusal:
    """For a clause with two likely readings. Both are named."""
    offers = [f'"{found}"' for label in (clause.label, clause.rival) if (found := example(label))]
    advice = f"If it is like {' or like '.join(dict.fromkeys(offers))}, word it so." if offers else _IN_NUMBERS
    return Refusal(f'Not sure what "{text}" asks for. {advice}')


def no_edit(instruction: str) -> Refusal:
    """For an instruction that is all background."""
    return Refusal(f'"{instruction.strip()}" asks for no edit. {_IN_NUMBERS}')
