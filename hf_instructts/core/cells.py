"""One value of a row's context or label, whatever type it came in."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

MISSING = "unknown"


def is_missing(value: Any) -> bool:
    """Whether a cell is empty: `None`, NaN and their like, or blank text."""
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True or pd.isna(value) is np.True_


def spell(value: Any) -> str:
    """A context value in words. 63, 63.0 and a float32 of it are spelled alike."""
    if isinstance(value, np.generic) or hasattr(value, "tolist"):
        value = value.tolist()
    if is_missing(value):
        return MISSING
    if isinstance(value, Real) and not isinstance(value, Integral) and math.isfinite(value):
        return str(int(float(value))) if float(value).is_integer() else f"{float(value):.6g}"
    return ", ".join(map(spell, value)) if isinstance(value, list | tuple) else str(value).strip()


def as_number(value: Any) -> float | None:
    """The number that a cell holds or spells, NaN for an empty one, and `None` for anything else."""
    if is_missing(value):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan if spell(value) == MISSING else None
