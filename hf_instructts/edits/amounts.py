"""Amounts: the size of a change, a count of events, and a level to compare values with."""

import math
import re
import sys
from collections.abc import Callable
from functools import lru_cache
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, cast

import numpy as np
from pydantic import PlainValidator, WithJsonSchema

from ..core.arrays import is_surely_finite
from ..core.errors import Refusal
from .lengths import NUMBER

VAGUE_SIZES = {"small": 0.4, "medium": 1.0, "large": 2.0}  # times a size that suits the series
Statistic = Literal["total", "mean", "median", "max", "min", "first", "last", "std", "rms", "range", "peak"]

_SIZE = re.compile(rf"([+-]?{NUMBER}) ?(%|x|sigma|dB)")
_SHARE = re.compile(rf"({NUMBER}) ?%")
_LEVEL = re.compile(rf"([+-]?{NUMBER}) ?sigma|(?:([+-]?{NUMBER}) ?x )?(mean|median|max|min|first|last|p({NUMBER}))")


class Amount(NamedTuple):
    """A size taken apart. The `unit` is "" for the series' own, "%", "x", "sigma", "dB", or "vague"."""

    value: float
    unit: str


@lru_cache(1024)
def parse_size(size: float | str) -> Amount:
    """Take a size apart."""
    if not isinstance(size, str):
        return Amount(size, "")
    if size.removeprefix("-") in VAGUE_SIZES:
        return Amount(VAGUE_SIZES[size.removeprefix("-")] * (-1 if size[0] == "-" else 1), "vague")
    if not (match := _SIZE.fullmatch(size)) or not math.isfinite(float(match[1])):
        raise Refusal(f'expected a number, or a size such as "20%", "1.5x", "3 sigma" or "small", not {size!r}')
    return Amount(float(match[1]), match[2])


def is_factor(size: float | str | tuple) -> bool:
    """Whether a size, or a range of them, multiplies the values."""
    return parse_size(size[0] if isinstance(size, tuple) else size).unit in ("%", "x", "dB")


def draw_size(size: float | str | tuple, rng: Callable[[], np.random.Generator]) -> Amount:
    """A size, drawn evenly if it is a range. Only then is `rng` called."""
    if not isinstance(size, tuple):
        return parse_size(size)
    low, high = sorted(map(parse_size, size))
    return Amount(rng().uniform(low.value, high.value), low.unit)


def draw_count(count: int | str | tuple, points: int, rng: np.random.Generator) -> int:
    """A count, drawn evenly if it is a range. A share is of `points`."""
    ends = count if isinstance(count, tuple) else (count, count)
    low, high = sorted(max(round(share_of(end) * points), 1) if isinstance(end, str) else end for end in ends)
    return low if low == high else int(rng.integers(low, high, endpoint=True))


def share_of(text: str) -> float:
    """0.05 for "5%"."""
    return float(text.rstrip("% ")) / 100


def statistic(name: str, values: np.ndarray) -> np.ndarray:
    """A statistic of each row of `(series, time)` values, as `(series, 1)`. Gaps are passed over."""
    if values.shape[1] and name not in ("first", "last") and is_surely_finite(values):
        return _plain_statistic(name, np.ascontiguousarray(values))[:, None]
    seen = ~np.isnan(values)
    if not seen.any(1).all():
        raise Refusal(f"there are no values there to take the {name} of")
    if name in ("first", "last"):
        return np.take_along_axis(
            values, (seen.argmax(1) if name == "first" else ~seen[:, ::-1].argmax(1))[:, None], 1
        )
    # Row by row, so that a row's sum is taken in the same order whatever gaps its companions have.
    return np.array([_plain_statistic(name, row[known][None]) for row, known in zip(values, seen, strict=True)])


def _plain_statistic(name: str, values: np.ndarray) -> np.ndarray:
    if name == "std":  # as in pandas
        return values.std(1, ddof=min(values.shape[1] - 1, 1))
    if name in ("rms", "peak"):
        return np.sqrt(np.vecdot(values, values) / values.shape[1]) if name == "rms" else np.abs(values).max(1)
    if name[0] == "p":
        return np.percentile(values, float(name[1:]), axis=1)
    functions: dict[str, Callable] = dict(total=np.sum, mean=np.mean, median=np.median, max=np.max, min=np.min)
    return functions.get(name, np.ptp)(values, axis=1)


def level_of(level: float | str, values: Callable[[], np.ndarray]) -> np.ndarray | float:
    """A level as a number, or as `(series, 1)` numbers if it is a statistic of the `(series, time)` values."""
    if not isinstance(level, str):
        return level
    match, known = _LEVEL.fullmatch(level), values()
    assert match is not None
    if match[1]:
        return statistic("mean", known) + float(match[1]) * statistic("std", known)
    return float(match[2] or 1) * statistic(match[3], known)


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not sys.float_info.max >= abs(cast(float, value)):
        raise Refusal(f"expected a finite number, not {value!r}")
    return int(value) if isinstance(value, Integral) and abs(int(value)) < 2**53 else float(value)


def _size(value: Any) -> float | str:
    parse_size(value := value if isinstance(value, str) else _number(value))
    return value


def _count(value: Any) -> int | str:
    if isinstance(value, str) and _SHARE.fullmatch(value) and 0 < share_of(value) <= 1:
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 < int(value) < 2**53:
        raise Refusal(f'expected a count from 1 up, or a share such as "2%", not {value!r}')
    return int(value)


def _level(value: Any) -> float | str:
    if not isinstance(value, str):
        return _number(value)
    if not (match := _LEVEL.fullmatch(value)) or float(match[4] or 0) > 100:
        raise Refusal(f'expected a number, or a level such as "median", "p99", "3 sigma" or "2x mean", not {value!r}')
    return value


def _or_range(check: Callable[[Any], Any]) -> PlainValidator:
    def checked(value: Any) -> Any:
        if not (isinstance(value, list | tuple) and len(value) == 2):
            return check(value)
        low, high = map(check, value)
        if parse_size(low).unit != parse_size(high).unit:
            raise Refusal(f"both ends of a range need the same unit, and these are {low!r} and {high!r}")
        return low, high

    return PlainValidator(checked)


def _schema(description: str, ranges: bool = False) -> WithJsonSchema:
    one = {"type": ["number", "string"], "description": description}
    return WithJsonSchema(
        {"anyOf": [one, {"type": "array", "items": one, "minItems": 2, "maxItems": 2}]} if ranges else one
    )


_SIZE_WORDS = 'In the series\' units, or "20%", "1.5x", "3 sigma", "20 dB", "small", "medium", "large"; "-" goes down'
_COUNT_WORDS = 'A count, or a share of the points such as "2%"'
Size = Annotated[float | str, PlainValidator(_size), _schema(_SIZE_WORDS)]
SizeOrRange = Annotated[float | str | tuple, _or_range(_size), _schema(_SIZE_WORDS, ranges=True)]
Count = Annotated[int | str, PlainValidator(_count), _schema(_COUNT_WORDS)]
CountOrRange = Annotated[int | str | tuple, _or_range(_count), _schema(_COUNT_WORDS, ranges=True)]
Level = Annotated[
    float | str,
    PlainValidator(_level),
    _schema('A number, or "mean", "median", "max", "min", "first", "last", "p99", "-3 sigma", "2x median"'),
]
