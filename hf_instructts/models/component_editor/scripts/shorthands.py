"""What a script can call besides the classes of plans. Each shorthand keeps a script close to a request's words."""

from collections.abc import Callable
from typing import Any

from ....core.errors import Refusal
from ....edits import Between, Calendar, Change, Hours, Noise, Portion, Roughen, Scale, Volatility
from ....edits.amounts import parse_size
from ....edits.operation import Step
from ....edits.parts.base import Part
from ....edits.places.calendar import WEEKDAYS
from ..builders.sizes import VAGUE_FACTORS
from ..grammars.units import ALL_UNITS, conversion


def _factor(by: float | str) -> float:
    value, unit = parse_size(by)
    if unit not in ("", "x", "%"):
        raise Refusal(f"{by!r} is no factor")
    return value / 100 if unit == "%" else value


def multiply(by: float | str | tuple, **fields: Any) -> Step:
    factors = tuple(f"{_factor(one):.15g}x" for one in (by if isinstance(by, tuple) else (by,)))
    return Change(by=factors if isinstance(by, tuple) else factors[0], **fields)


def divide(by: float | str, **fields: Any) -> Step:
    if not (factor := _factor(by)):
        raise Refusal("it divides by zero")
    return multiply(1 / factor, **fields)


def convert(unit: str, new_unit: str, **fields: Any) -> list[Step]:
    if not ({unit, new_unit} <= ALL_UNITS.keys() and (found := conversion(unit, new_unit, ALL_UNITS))) or found == (
        1,
        0,
    ):
        raise Refusal('name both units, or give the factor, as in "divide by 1000"')
    factor, offset = found
    return [multiply(factor, **fields)] * (factor != 1) + [Change(by=offset, **fields)] * bool(offset)


def _resize(way: str, part: Part, by: float | str, fields: dict[str, Any]) -> Step:
    sign = 1 if way == "more" else -1
    if by in VAGUE_FACTORS[way]:
        factor = VAGUE_FACTORS[way][str(by)]
        return (
            Roughen(by=factor, **fields)
            if sign > 0 and isinstance(part, Noise)
            else Scale(part=part, by=factor, **fields)
        )
    value, unit = parse_size(by)
    if unit == "%":
        if sign < 0 and value > 100:
            raise Refusal("that is more than there is, which is 100%")
        return Scale(part=part, by=round(1 + sign * value / 100, 15), **fields)
    if unit not in ("", "sigma"):
        raise Refusal(f"{by!r} is no amount to add")
    return Scale(part=part, add=f"{sign * value:g} sigma" if unit else sign * value, **fields)


def more(part: Part, *, by: float | str = "medium", **fields: Any) -> Step:
    return _resize("more", part, by, fields)


def less(part: Part, *, by: float | str = "medium", **fields: Any) -> Step:
    return _resize("less", part, by, fields)


SHORTHANDS: dict[str, Callable[..., Any]] = {
    "Multiply": multiply,
    "Divide": divide,
    "Convert": convert,
    "More": more,
    "Less": less,
    "Volatility": lambda by, *, drift=False, **fields: Volatility(by=by, drift=drift, or_noise=not drift, **fields),
    "Between": lambda start, end: Between(start=start, end=end),
    "Since": lambda start: Between(start=start),
    "Until": lambda end: Between(end=end),
    "First": lambda length, **fields: Portion(side="first", length=length, **fields),
    "Last": lambda length, **fields: Portion(side="last", length=length, **fields),
    "Weekdays": lambda: Calendar(weekdays=WEEKDAYS[:5]),
    "Weekends": lambda: Calendar(weekdays=WEEKDAYS[5:]),
    "Daily": lambda start, end: Hours(start=start, end=end, end_included=False),
}
