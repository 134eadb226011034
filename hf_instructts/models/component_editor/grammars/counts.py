"""How many events, or which."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....core.errors import Refusal
from .lengths import UNIT_WORDS, Measure
from .parser import Rule, reduce, renamed
from .tokens import Token, synonyms


@dataclass(frozen=True)
class Choice:
    """How many events, or which: `count` of them (a number, a share or a range), `per` a length, in an `order`."""

    count: Any = None
    order: str | None = None
    skip: int = 0
    per: Measure | None = None


_ORDERS = synonyms(
    smallest="small smaller shallowest least minor little tiniest weakest tiny",
    largest=(
        "big bigger biggest large larger tall tallest highest deepest lowest worst extreme top main major "
        "sharpest strongest greatest severe huge giant deeper taller prominent obvious dominant"
    ),
    last="final latest recent later",
    first="earliest early initial earlier",
)
_COUNT_WORDS: dict[str, Any] = UNIT_WORDS | {word: ("ORDER", order) for word, order in _ORDERS.items()}
_COUNT_WORDS |= dict.fromkeys(("couple", "pair", "twice", "both"), ("N", 2.0)) | {
    "second": ("ORD", 2),
    "thrice": ("N", 3.0),
}
_COUNT_WORDS |= dict.fromkeys("many lots bunch loads tons plenty numerous lot".split(), ("N", 10.0))
_COUNT_WORDS |= dict.fromkeys("single once lone another".split(), ("N", 1.0))
_COUNT_WORDS |= synonyms(
    some="few several handful multiple sprinkling occasional all every each any", to="- or", per="/ a an"
) | {"percent": "%"}
_COUNT_IDLE = frozenset(
    "the of exactly about around roughly approximately just only most more so ish x times random randomly "
    "total extra new cycles full complete data series separate different , ( ) ~ on at".split()
)
_COUNT_RULES = [
    Rule(
        "N UNIT? in N UNIT?",
        "C",
        lambda count, unit, among, _: Choice(f"{100 * count / among:.12g}%") if 0 < count <= among else None,
    ),
    Rule("N UNIT? % UNIT?", "C", lambda share, *_: Choice(f"{share:.12g}%")),
    Rule(
        "between? N to|and N",
        "C",
        lambda low, high: Choice((int(low), int(high))) if low % 1 == high % 1 == 0 else None,
    ),
    Rule("up to N", "C", lambda high: Choice((1, int(high)))),
    Rule(
        "N N", "N", lambda first, second: first if first == second or second == 1 else second if first == 1 else None
    ),
    Rule("N", "C", lambda count: Choice(int(count)) if count % 1 == 0 else None),
    Rule("C per|some UNIT", "C", lambda choice, unit: replace(choice, per=Measure(1, unit))),
    Rule("ORD ORDER?", "C", lambda rank, order: Choice(None, order or "first", int(rank) - 1) if rank >= 1 else None),
    Rule("ORDER", "C", lambda order: Choice(None, order)),
    Rule("per? some", "C", lambda: Choice()),
    Rule("^ per $", "C", lambda: Choice(1)),
    Rule("per C", "C", lambda choice: choice),
    Rule("C UNIT", "C", lambda choice, unit: choice if unit == "step" else None),
    Rule(
        "C C",
        "C",
        lambda one, other: (
            None
            if one.count and other.count
            else Choice(
                one.count or other.count or (3 if Choice() in (one, other) else None),
                one.order or other.order,
                one.skip + other.skip,
            )
        ),
    ),
]


def read_choice(tokens: Sequence[Token]) -> Choice:
    """Read words such as "three", "a few", "3 to 6", "1% of the points", "the two biggest" or "the second"."""
    left = reduce(renamed([token for token in tokens if token.kind not in _COUNT_IDLE], _COUNT_WORDS), _COUNT_RULES)
    if len(left) != 1 or left[0].kind != "C":
        raise Refusal("it does not say how many or which")
    choice = left[0].value
    return replace(choice, count=choice.count if choice.count is not None else 1 if choice.order else None)
