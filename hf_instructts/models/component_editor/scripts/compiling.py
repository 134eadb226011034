"""From a script to a plan. The script's tree is walked, and never run as code."""

import ast
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.errors import Refusal
from ....core.timeline import SECONDS, Timeline
from ....edits import AllOf, AnyOf, At, Between, Not, Values, When
from ....edits.formulas import OPERATORS
from ....edits.lengths import is_length, parse_length
from ....edits.operation import Step
from ....edits.places.base import Place
from ....edits.plans import Plan
from ..builders.signals import trails
from ..columns import is_a_guess
from ..grammars.tokens import tokenise
from ..grammars.units import ALL_UNITS, UNITS, unit_in_name
from ..planning import question
from ..reading import Reading
from .moments import clock_time, moment
from .syntax import callee, is_call, signature

_FIELDS = {"at": "where", "on": "columns"}
_MOMENTS = {"at", "start", "end", "place", "moments", "reference", "like", "until"}  # fields that take a date
_PLACES = {"of", "source", "when", "places"}  # fields that take only a place
_COMPARISONS = {ast.Gt: "above", ast.GtE: "at_least", ast.Lt: "below", ast.LtE: "at_most", ast.Eq: "equal"}


class Declined(Refusal):
    """A script that says why its request cannot be done. `words` are those at fault."""

    def __init__(self, kind: str, words: str) -> None:
        super().__init__(kind)
        self.words = words


class Compiler:
    """Turns the steps of one script into a plan.

    Args:
        timeline: The series' time axis, which completes dates.
        names: The name of each channel, or "".
        request: The words that the script was written for.
    """

    def __init__(self, timeline: Timeline, names: Sequence[str], request: str) -> None:
        self.timeline, self.names, self.request = timeline, names, request
        self.hertz: float | None = None  # the sample rate, if the script gives one and the series has none

    def plan(self, steps: list[ast.expr]) -> Plan:
        """The plan, or a `Refusal` that says what is wrong with the script."""
        made = [self._value(step) for step in steps]
        plan = tuple(step for some in made for step in (some if isinstance(some, list) else [some]))
        if not plan or not all(isinstance(step, Step) for step in plan):
            raise Refusal("it names no edit")
        return plan

    def _value(self, node: ast.expr, field: str = "") -> Any:
        match node:
            case ast.Call() if is_call(node):
                return self._call(node)
            case ast.Constant(str(text)):
                return self._text(text, field)
            case ast.Constant(value):
                return value
            case ast.List(items) | ast.Tuple(items):
                return tuple(self._value(item, field) for item in items)
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as operator, right):
                return _joined(AllOf if isinstance(operator, ast.BitAnd) else AnyOf, map(self._place, (left, right)))
            case ast.UnaryOp(ast.Invert(), operand):
                return Not(place=self._place(operand))
            case ast.Compare():
                return self._condition(node)
        if (number := _number(node)) is None:
            raise Refusal(f"`{ast.unparse(node)}` is no value")
        return number

    def _text(self, text: str, field: str) -> Any:
        if self.hertz and is_length(text) and not text.startswith("0 ") and (span := parse_length(text)).is_time:
            steps = span.count * SECONDS[span.unit] * self.hertz
            return round(steps) if field in _MOMENTS else steps
        return moment(text, self.timeline) if field in _MOMENTS else text

    def _place(self, node: ast.expr) -> Place:
        return _as_place(self._value(node, "at"))

    def _call(self, node: ast.Call) -> Any:
        name = ast.unparse(node.func)
        given = dict(zip(signature(name).required, node.args, strict=True))
        given |= {str(keyword.arg): keyword.value for keyword in node.keywords}
        fields = {_FIELDS.get(key, key): self._argument(name, key, value) for key, value in given.items()}
        if (function := callee(name)) is None:
            return self._special(name, *fields.values())
        self._check_columns(name, fields)
        if set(fields.get("columns", ())) >= set(self.names):
            del fields["columns"]
        if name == "Rolling" and "centred" not in fields:  # by the same rule as for a tagged command
            reading = Reading("filter.rolling", self.request, self.timeline)
            fields["centred"] = not trails(reading, fields.get("statistic", "mean"))
        try:
            return function(**fields)
        except (TypeError, AttributeError) as error:  # a shorthand was given what it does not take
            raise Refusal(f"`{name}` cannot be called so: {error}") from None

    def _check_columns(self, name: str, fields: dict[str, Any]) -> None:
        """Refuse what the names of the columns show to be a misreading."""
        edited = fields.get("columns", self.names)
        if is_a_guess(edited, self.names, self.request):
            raise Refusal("it is not clear which columns are meant; name them in full")
        if name == "Combine" and list(edited) == [fields["other"]]:
            raise Refusal("name the column to edit, and the other one")
        if name == "Convert" and (given := ALL_UNITS.get(fields["unit"])):
            said = {ALL_UNITS.get(token.kind) for token in tokenise(self.request)}
            own = {UNITS[unit] for column in edited if (unit := unit_in_name(column))}
            if given not in said and own - {given} - {UNITS["g"]}:  # "g" may be grams or gravity
                raise Refusal("name both units")

    def _argument(self, name: str, key: str, node: ast.expr) -> Any:
        if key == "formula":
            return ast.unparse(node)
        if name in ("Hours", "Daily") and isinstance(node, ast.Constant):
            return clock_time(str(node.value)) or node.value
        if key in _PLACES and not (key == "places" and isinstance(node, ast.List)):
            return self._place(node)
        value = self._value(node, key)
        if key == "on":
            return value if isinstance(value, tuple) else (value,)
        return _as_place(value) if key in _MOMENTS - {"moments"} and isinstance(value, tuple) else value

    def _special(self, name: str, *values: Any) -> Any:
        if name == "Refuse":
            raise Declined(*map(str, values[:2]))
        if name == "Ask":
            return question(self.request, self.timeline, self.names)
        if name == "Except":
            excepted = values[0] if isinstance(values[0], tuple) else values[:1]
            if not set(self.names) > set(excepted):
                raise Refusal("it leaves no column to edit")
            return tuple(column for column in self.names if column not in excepted)
        if name == "Latest":
            if values[0] not in ("day", "week", "month", "quarter", "year"):
                raise Refusal(f"{values[0]!r} is no calendar period")
            period = self.timeline.periods(values[0])[-1]
            return Between(start=f"{period.start_time:%Y-%m-%d}")
        if not isinstance(values[0], int | float) or values[0] <= 0:
            raise Refusal("a sample rate is a number above 0")
        self.hertz = values[0] if self.timeline.axis is None else None
        return []

    def _condition(self, node: ast.Compare) -> Place:
        """A comparison of the values or of a column with a level is `Values`, and any other is a formula."""
        left, right, key = node.left, node.comparators[0], _COMPARISONS.get(type(node.ops[0]))
        is_column = isinstance(left, ast.Call) and ast.unparse(left.func) == "col" and len(left.args) == 1
        level = right.value if isinstance(right, ast.Constant) else _number(right)
        if len(node.ops) > 1 or not key or level is None or not (is_column or ast.unparse(left) == "x"):
            return When(formula=ast.unparse(node))
        return Values(column=self._value(left.args[0]) if is_column else None, **{key: level})  # type: ignore[attr-defined]


def _number(node: ast.expr) -> float | None:
    """The value of arithmetic on numbers, or `None` for anything else."""
    match node:
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.BinOp(left, operator, right):
            operands = [_number(left), _number(right)]
        case ast.UnaryOp(operator, operand):  # type: ignore[assignment]
            operands = [_number(operand)]
        case _:
            return None
    if None in operands or type(operator) not in OPERATORS:
        return None
    with np.errstate(all="ignore"):
        result = float(f"{OPERATORS[type(operator)](*map(float, operands)):.15g}")  # type: ignore[arg-type]
    if not np.isfinite(result):
        raise Refusal("its arithmetic has no result")
    return int(result) if result.is_integer() and abs(result) < 2**53 else result


def _as_place(value: Any) -> Place:
    if isinstance(value, tuple) and any(isinstance(item, Place) for item in value):
        return AnyOf(places=tuple(map(_as_place, value)))
    return value if isinstance(value, Place) else At(moments=value)


def _joined(kind: type[AllOf | AnyOf], places: Any) -> Place:
    return kind(
        places=tuple(one for place in places for one in (place.places if isinstance(place, kind) else (place,)))
    )
