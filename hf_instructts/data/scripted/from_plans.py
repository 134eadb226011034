"""A plan as a script, so that the marked-up phrasings teach the writing of scripts too."""

from collections.abc import Collection
from typing import Any

from ...edits import (
    AllOf,
    AnyOf,
    At,
    Between,
    Calendar,
    Change,
    Describe,
    Hours,
    Noise,
    Not,
    Portion,
    Roughen,
    Scale,
    Values,
    Volatility,
)
from ...edits.amounts import parse_size
from ...edits.nodes import Node
from ...edits.places.calendar import WEEKDAYS
from ...edits.plans import Plan
from ...models.component_editor.builders.sizes import VAGUE_FACTORS

_SIGNS = {"above": ">", "at_least": ">=", "below": "<", "at_most": "<=", "equal": "=="}
_DIGITS = 9
_QUARTERS = [(month, month + 1, month + 2) for month in (1, 4, 7, 10)]
_DAYS = [(), *((day,) for day in range(1, 32))]


def script_of(plan: Plan, numbers: Collection[float]) -> str:
    """The script of a plan, with each factor spelled from the `numbers` of its request where that can be done."""
    return "; ".join(_step(step, {round(number, _DIGITS) for number in numbers}) for step in plan)


def _call(name: str, /, *values: Any, **fields: Any) -> str:
    return f"{name}({', '.join([*map(str, values), *(f'{key}={text}' for key, text in fields.items())])})"


def _fields(node: Node) -> dict[str, str]:
    return {name: _text(value) for name, value in node.__repr_args__() if name}


def _step(step: Node, numbers: set[float]) -> str:
    fields = _fields(step)
    if isinstance(step, Describe):
        return "Ask()"
    if isinstance(step, Change) and isinstance(step.by, str) and parse_size(step.by).unit == "x":
        factor, _ = parse_size(step.by).value, fields.pop("by")
        if factor and round(factor, _DIGITS) not in numbers and round(1 / factor, _DIGITS) in numbers:
            return _call("Divide", round(1 / factor, _DIGITS), **fields)
        is_percent = round(factor, _DIGITS) not in numbers and round(100 * factor, _DIGITS) in numbers
        return _call("Multiply", f"'{100 * factor:g}%'" if is_percent else factor, **fields)
    if isinstance(step, Volatility):
        fields.pop("or_noise", None)
    if isinstance(step, Scale | Roughen | Volatility) and step.by and round(step.by, _DIGITS) not in numbers:
        part = fields.get("part", _text(Noise()))
        others = {name: text for name, text in fields.items() if name not in ("part", "by")}
        way, percent = "more" if step.by > 1 else "less", round(abs(step.by - 1) * 100, _DIGITS)
        degree = next((name for name, factor in VAGUE_FACTORS[way].items() if factor == step.by), None)
        if isinstance(step, Volatility) and percent in numbers:
            return _call("Volatility", f"1 {'+' if step.by > 1 else '-'} {percent} / 100", **others)
        if not isinstance(step, Volatility) and (percent in numbers or degree):
            return _call(way.title(), part, by=repr(f"{percent:g}%" if percent in numbers else degree), **others)
    return _call(type(step).__name__, **fields)


def _text(value: Any) -> str:
    match value:
        case tuple():
            return f"[{', '.join(map(_text, value))}]"
        case At(moments=moments):
            return repr([str(one).removesuffix(":00") if str(one).count(":") == 2 else one for one in moments])
        case AllOf(places=places) | AnyOf(places=places):
            return "({})".format((" & " if isinstance(value, AllOf) else " | ").join(map(_text, places)))
        case Not(place=place):
            return f"(~{_text(place)})"
        case Values():
            subject = "x" if value.column is None else f"col({value.column!r})"
            tests = [
                f"({subject} {_SIGNS[key]} {level!r})"
                for key, level in value
                if key in _SIGNS and key != "equal" and level is not None
            ]
            equal = " | ".join(f"({subject} == {level!r})" for level in value.equal)
            return "({})".format(" & ".join(tests + [f"({equal})"] * bool(equal)))
        case Between(start=start, end=end):
            ends = [_text(place) for place in (start, end) if place]
            return _call("Between" if start and end else "Since" if start else "Until", *ends)
        case Portion(side="first" | "last"):
            return _call(value.side.title(), **{key: text for key, text in _fields(value).items() if key != "side"})
        case Hours(start=start, end=end, end_included=is_included) if start == end or not is_included:
            return repr(start) if start == end else _call("Daily", repr(start), repr(end))
        case Calendar():
            return _calendar(value)
        case Node():
            return _call(type(value).__name__, **_fields(value))
    return repr(value)


def _calendar(place: Calendar) -> str:
    fields = _fields(place)
    if fields.keys() == {"weekdays"} and place.weekdays in (WEEKDAYS[:5], WEEKDAYS[5:]):
        return "Weekdays()" if place.weekdays == WEEKDAYS[:5] else "Weekends()"
    if len(place.months) == 1 and fields.keys() <= {"months", "days"} and place.days in _DAYS:
        return repr("-".join(["?", *map(str, place.months + place.days)]))
    if place.months in _QUARTERS and fields.keys() <= {"months", "years"} and len(place.years) < 2:
        return repr(f"{place.years[0] if place.years else '?'}-Q{place.months[2] // 3}")
    return _call("Calendar", **fields)
