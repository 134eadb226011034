"""Time that is counted from some start, as in a recording, and has no calendar."""

import re
from typing import TypeAlias

import numpy as np
import pandas as pd

Times: TypeAlias = pd.DatetimeIndex | pd.TimedeltaIndex
# Each unit's seconds, and its symbol in messages.
UNITS = {
    "microseconds": (1e-6, "µs"),
    "milliseconds": (1e-3, "ms"),
    "seconds": (1.0, "s"),
    "minutes": (60.0, "min"),
    "hours": (3600.0, "h"),
}
_ALONE = {unit: unit for unit in UNITS} | dict.fromkeys(("second", "secs", "sec"), "seconds")
_ALONE |= dict.fromkeys(("ms", "msec", "millis"), "milliseconds") | {"mins": "minutes", "hrs": "hours"}
# These could mean anything, unless a word for time comes first. Folding the case makes "µ" a Greek letter.
_AFTER_TIME = _ALONE | {"us": "microseconds", "μs": "microseconds", "s": "seconds", "min": "minutes"}
_AFTER_TIME |= {"h": "hours", "hr": "hours"}
_NAME = re.compile(r"(?:(?:elapsed )?time(?:stamp| elapsed)?|elapsed|t)(?: in)? (\w+)|(\w+)(?: elapsed)?")
_FURTHEST = 4e9  # seconds either way, so that every difference fits pandas' nanoseconds
_JITTER = 0.4  # of a step. A skipped time puts some other at least half a step off.


def elapsed_unit(name: object) -> str | None:
    """The key of `UNITS` for a name such as "seconds", "time_s" or "Time (ms)"; `None` for any other."""
    if not isinstance(name, str):
        return None
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).casefold())
    if not (match := _NAME.fullmatch(" ".join(words))):
        return None
    return _AFTER_TIME.get(match[1]) if match[1] else _ALONE.get(match[2])


def times_of(index: pd.Index) -> Times | None:
    """The dates or the elapsed times of an index that is in order. Elapsed ones are named by their unit."""
    if isinstance(index, pd.DatetimeIndex):
        return index
    if isinstance(index, pd.TimedeltaIndex):
        return index.rename("seconds")
    if index.dtype.kind not in "iuf" or not (unit := elapsed_unit(index.name)):
        return None
    seconds = index.to_numpy(float, na_value=np.nan) * UNITS[unit][0]
    if not (np.abs(seconds) < _FURTHEST).all():
        return None
    return pd.TimedeltaIndex(np.rint(seconds * 1e9).astype("timedelta64[ns]"), name=unit)


def lie_evenly(numbers: np.ndarray) -> bool:
    """Whether rising times are evenly spaced but for rounding, as those of 360 Hz are when written in milliseconds."""
    line, step = np.linspace(0, float(numbers[-1] - numbers[0]), max(len(numbers), 2), retstep=True)
    return bool(np.abs(numbers - numbers[0] - line).max() <= _JITTER * step)
