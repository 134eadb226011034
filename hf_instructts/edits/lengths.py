"""Lengths of time, such as windows, periods and lags. They stay symbolic until they meet a series."""

import re
from datetime import timedelta
from functools import lru_cache
from numbers import Real
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import PlainValidator, WithJsonSchema

from ..core.elapsed import Times
from ..core.errors import Refusal
from ..core.timeline import DAY, SECONDS, Timeline

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"
CalendarUnit = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]

_LONGEST = 1e15
_WORKDAYS_SHARE = 5 / 7
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
_PANDAS_ALIASES = dict(
    ms="millisecond", s="second", min="minute", h="hour", D="day", W="week", M="month", Q="quarter", Y="year"
)
_UNITS = {unit + plural: unit for unit in (*SECONDS, "step") for plural in ("", "s")} | _PANDAS_ALIASES
_UNITS |= {"%": "%", "Hz": "Hz"}
_LENGTH = re.compile(rf"({NUMBER}) ?({'|'.join(_UNITS)})")


class Span(NamedTuple):
    """A length taken apart: `count` of a `unit`, which is a key of `SECONDS`, "step", or "%" of the series."""

    count: float  # type: ignore[assignment]
    unit: str

    @property
    def is_time(self) -> bool:
        return self.unit in SECONDS


@lru_cache(1024)
def parse_length(length: float | str) -> Span:
    """Take a length apart. A frequency, such as "50 Hz", stands for its period."""
    match = _LENGTH.fullmatch(length) if isinstance(length, str) else None
    if isinstance(length, str) and not match:
        raise Refusal(f'expected a number of steps or a length such as "4 weeks", "1W" or "10%", not {length!r}')
    count, unit = (float(match[1]), _UNITS[match[2]]) if match else (float(length), "step")
    if not 1 / _LONGEST < count < _LONGEST:
        raise Refusal(f"a length must be above 0 and below {_LONGEST:g}, not {length!r}")
    if match and match[2] == "D" and count > 1:  # as in pandas, these are never working days
        return Span(count * 24, "hour")
    return Span(1 / count, "second") if unit == "Hz" else Span(count, unit)


def is_length(text: Any) -> bool:
    """Whether a value is a length with its unit."""
    return isinstance(text, str) and bool(_LENGTH.fullmatch(text))


def _checked(value: Any) -> float | str:
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():.15g} seconds"
    if isinstance(value, bool) or not isinstance(value, Real | str):
        raise Refusal(f'expected a number of steps or a length such as "4 weeks", not {value!r}')
    span = parse_length(value if isinstance(value, str) else float(value))
    return value if isinstance(value, str) else int(span.count) if span.count.is_integer() else span.count


def _checked_range(value: Any) -> float | str | tuple:
    return tuple(map(_checked, value)) if isinstance(value, list | tuple) and len(value) == 2 else _checked(value)


_SCHEMA = {
    "type": ["number", "string"],
    "description": 'Steps, or a length such as "4 weeks", "90 minutes", "10%" (of the series) or "50 Hz"',
}
Length = Annotated[float | str, PlainValidator(_checked), WithJsonSchema(_SCHEMA)]
LengthOrRange = Annotated[
    float | str | tuple[float | str, float | str],
    PlainValidator(_checked_range),
    WithJsonSchema({"anyOf": [_SCHEMA, {"type": "array", "items": _SCHEMA, "minItems": 2, "maxItems": 2}]}),
]


def in_words(length: float | str) -> str:
    """A length for a sentence."""
    return length if isinstance(length, str) else f"{length:g} step{'s' * (length != 1)}"


def grid_steps(length: float | str, timeline: Timeline) -> float:
    """The length in steps of the series' grid, which counts skipped timestamps. Periods are measured so."""
    count, unit = parse_length(length)
    if unit == "%":
        return count / 100 * timeline.length
    return count if unit == "step" else timeline.steps(count, unit)


def rows(length: float | str, timeline: Timeline) -> float:
    """How many rows a length usually holds. On working days a day is a row, and a week is five."""
    span = parse_length(length)
    is_long = span.is_time and span.unit != "day" and span.count * SECONDS[span.unit] > DAY
    skips_weekends = is_long and timeline.has_workdays_only
    return grid_steps(length, timeline) * (_WORKDAYS_SHARE if skips_weekends else 1)


def whole_rows(length: float | str, timeline: Timeline) -> int:
    """The rows that a length holds, which must be one or more."""
    if (count := round(rows(length, timeline))) < 1:
        raise Refusal(f"{in_words(length)} is less than one step of the series")
    return count


def drawn_rows(length: float | str | tuple, timeline: Timeline, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` widths in rows, each drawn anew if the length is a range."""
    ends = length if isinstance(length, tuple) else (length, length)
    low, high = sorted(max(round(rows(end, timeline)), 1) for end in ends)
    return np.full(count, low) if low == high else rng.integers(low, high, count, endpoint=True)


def counts_rows(length: float | str, timeline: Timeline) -> bool:
    """Whether a length holds the same number of rows everywhere in the series."""
    span = parse_length(length)
    if not span.is_time or (span.unit == "day" and timeline.has_workdays_only):
        return True
    if timeline.step >= SECONDS["month"]:
        return timeline.slots is None
    return timeline.is_even and span.unit not in _MONTHS_IN


def shifted_times(times: Times, length: float | str, sign: int) -> Times:
    """Timestamps moved by a length of time. Months and years are the calendar's."""
    count, unit = parse_length(length)
    months = count * _MONTHS_IN.get(unit, 0)
    try:
        if months and months.is_integer() and isinstance(times, pd.DatetimeIndex):
            return times + pd.DateOffset(months=sign * int(months))
        return times + pd.Timedelta(seconds=sign * count * SECONDS[unit])
    except (OverflowError, ValueError):
        raise Refusal(f"{in_words(length)} reaches beyond any calendar") from None


def moved(positions: np.ndarray, length: float | str, timeline: Timeline, sign: int = 1) -> np.ndarray:
    """The first position that is at least `length` after each of these, or with `sign` -1 at most that before.

    The result runs on beyond the series' ends, at its usual step.
    """
    beyond = positions + sign * max(round(rows(length, timeline)), 1)
    if counts_rows(length, timeline):
        return beyond
    clock = timeline.ticks
    wanted = shifted_times(clock[np.minimum(positions, timeline.length - 1)], length, sign)
    found = clock.searchsorted(wanted)
    is_inside = (wanted >= clock[0]) & (wanted <= clock[-1]) & (positions < timeline.length)
    outside = np.where(wanted > clock[-1], np.maximum(beyond, timeline.length), np.minimum(beyond, timeline.length))
    return np.where(is_inside, found, outside)


def earlier_positions(length: float | str, timeline: Timeline, sign: int = 1) -> np.ndarray:
    """For each position, the one that lies `length` earlier, or with `sign` -1 later; -1 where there is none."""
    if counts_rows(length, timeline):
        source = np.arange(timeline.length) - sign * whole_rows(length, timeline)
        return np.where((source >= 0) & (source < timeline.length), source, -1)
    whole_rows(length, timeline)
    wanted = shifted_times(timeline.ticks, length, -sign)
    if timeline.has_workdays_only:  # a day off stands for the working day before it
        return np.where(wanted <= timeline.clock[-1], timeline.clock.searchsorted(wanted, "right") - 1, -1)
    return timeline.holding(wanted)


def period_starts(unit: str | None, timeline: Timeline) -> np.ndarray:
    """The first position of each calendar period, and then the series' length. No unit gives one period."""
    if unit is None:
        return np.array([0, timeline.length])
    periods = timeline.periods(unit).asi8
    return np.r_[0, np.flatnonzero(periods[1:] != periods[:-1]) + 1, timeline.length]
