"""Users' series of any type, as one array layout and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import narwhals.stable.v2 as narwhals
import numpy as np
import pandas as pd
import torch

from .arrays import is_surely_finite
from .errors import Refusal

MAX_VALUES = 100_000_000


@dataclass
class Series:
    """One series, with what is needed to give it back in the type that it came in.

    Args:
        values: Float64 of shape `(channels, time)` in time order, NaN where missing.
        times: The timestamp of each position, for dated input.
        names: The channel names, for a `DataFrame`.
        source: The object that was read.
        rows: The source's row at each position, when its rows are not in time order.
    """

    values: np.ndarray
    times: pd.DatetimeIndex | None = None
    names: list[str] | None = None
    source: Any = None
    rows: np.ndarray | None = None

    def restore(self, values: np.ndarray) -> Any:
        """Give `(channels, time)` values the source's type, shape, index and float width. Integers become floats."""
        source = self.source
        if self.rows is not None:
            values = values[:, np.argsort(self.rows)]
        if isinstance(source, pd.Series):
            return like_column(values[0], source)
        if isinstance(source, torch.Tensor):
            widest = torch.float32 if source.is_mps else torch.float64  # Apple's GPUs have no float64
            dtype = source.dtype if source.is_floating_point() else widest
            return torch.from_numpy(values).to(dtype).to(source.device).reshape(source.shape)
        if isinstance(source, np.ndarray):
            values = values.astype(source.dtype if source.dtype.kind == "f" else float, copy=False)
            values = values.reshape(source.shape)
            return np.ma.masked_invalid(values) if np.ma.isMaskedArray(source) else values
        listed = values.tolist() if np.ndim(source[0]) else values[0].tolist()
        return tuple(listed) if isinstance(source, tuple) else listed


def is_polars(source: Any) -> bool:
    """Whether it is a Polars table or column."""
    return narwhals.dependencies.is_polars_dataframe(source) or narwhals.dependencies.is_polars_series(source)


def is_one_series(inputs: Any) -> bool:
    """Tell one series from many. A list is many when its items are series, or dicts that hold one."""
    if isinstance(inputs, list | tuple):
        return not inputs or not all(_is_iterable(item) and not isinstance(item, str | bytes) for item in inputs)
    if isinstance(inputs, np.ndarray | torch.Tensor | pd.Series | pd.DataFrame | str | bytes | dict | range):
        return True
    return is_polars(inputs) or not _is_iterable(inputs)


def count_values(source: Any) -> int:
    """How many values a series holds, at a glance: without reading, copying or checking it."""
    count = 1
    for _ in range(4):  # lists in lists
        if isinstance(source, pd.DataFrame):
            return count * len(source) * len(_numeric_columns(source))
        if isinstance(source, np.ndarray | torch.Tensor | pd.Series):
            return count * math.prod(source.shape)
        if not isinstance(source, Sequence) or isinstance(source, str):
            break
        # `len` overflows on a huge range.
        count *= max(-((source.start - source.stop) // source.step), 0) if isinstance(source, range) else len(source)
        source = source[0] if count else None
    return count


def read_series(source: Any, copy: bool = True) -> Series:
    """Read a list, array or tensor of `(time,)` or `(channels, time)`, a `pandas.Series` or a `DataFrame`.

    A frame's numeric columns are its channels. Its dates are its index or, failing that, its first datetime column.
    Dated rows are put in time order. Without `copy` the values may be the source's own memory.

    Raises:
        Refusal: If the series is empty, all missing, infinite or not numeric.
    """
    if isinstance(source, str | bytes | dict | set) or not _is_iterable(source):
        raise Refusal(
            f"A series must be a list of numbers, an array, a tensor or a pandas object, not {type(source).__name__}."
        )
    if (count := count_values(source)) > MAX_VALUES:
        raise Refusal(f"The series has {count:,} values, and the limit is {MAX_VALUES:,}.")
    series = Series(_as_array(source, copy), source=source)
    if isinstance(source, pd.DataFrame):
        series.names = [str(source.columns[position]) for position in _numeric_columns(source)]
    if isinstance(source, pd.Series | pd.DataFrame):
        series.times = _times(source)
    is_stepped = series.times is not None and series.times.freq is not None and series.times.freq.n > 0
    if series.times is not None and not is_stepped and not series.times.is_monotonic_increasing:
        series.rows = np.argsort(series.times.asi8, kind="stable")
        series.values, series.times = series.values[:, series.rows], series.times[series.rows]
    return series


def _is_iterable(source: Any) -> bool:
    # Asking a tensor for an iterator makes a tensor of each of its items.
    return source.ndim > 0 if isinstance(source, torch.Tensor) else np.iterable(source)


def _as_array(source: Any, copy: bool) -> np.ndarray:
    if isinstance(source, pd.DataFrame):
        columns = _numeric_columns(source)
        if not columns and len(source):
            raise Refusal(f"The DataFrame has no numeric column; its columns are {list(source.columns)}.")
        source = source.iloc[:, columns].to_numpy(float, na_value=np.nan).T
    elif isinstance(source, torch.Tensor):
        source = source.detach().cpu().to(torch.complex128 if source.is_complex() else torch.float64).numpy()
    elif np.ma.isMaskedArray(source):
        source = np.ma.filled(source.astype(float), np.nan)
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise Refusal("The channels of one series must be lists of numbers of the same length.") from error
    if array.size == 0:
        raise Refusal("The series is empty.")
    if array.ndim not in (1, 2):
        raise Refusal(
            f"A series has shape (time,) or (channels, time), not {array.shape}. Pass several series as a list."
        )
    if array.dtype.kind not in "biuf":
        array = np.asarray(source, dtype=object)
        array = np.where(pd.isna(array), np.nan, array)
        for position, value in np.ndenumerate(array):
            if not isinstance(value, Number) or isinstance(value, complex):
                raise Refusal(f"The series is not numeric: position {position[-1]} holds {value!r}.")
    values = np.array(array, dtype=np.float64, ndmin=2, order="C", copy=copy or None)
    if not is_surely_finite(values):
        if (infinite := np.argwhere(np.isinf(values))).size:
            raise Refusal(f"The series is infinite at position {infinite[0, 1]}. Mark missing values with NaN.")
        if np.isnan(values).all():
            raise Refusal("All values of the series are missing.")
    return values


def _numeric_columns(frame: pd.DataFrame) -> list[int]:
    return [position for position, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf"]


def _times(source: pd.Series | pd.DataFrame) -> pd.DatetimeIndex | None:
    times = source.index
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    elif times.dtype == object and times.inferred_type == "date":
        times = pd.DatetimeIndex(times)
    if not isinstance(times, pd.DatetimeIndex):
        dated = source.select_dtypes(["datetime", "datetimetz"]) if isinstance(source, pd.DataFrame) else None
        if dated is None or not dated.shape[1]:
            return None
        times = pd.DatetimeIndex(dated.iloc[:, 0])
    if times.freq is None and times.hasnans:
        raise Refusal(f"Row {np.argmax(times.isna())} of the series has no timestamp.")
    return times


def like_column(values: np.ndarray, column: pd.Series) -> pd.Series:
    """`(time,)` values with a column's index, name and float width. Integers become floats."""
    new = pd.Series(values, index=column.index, name=column.name, copy=False)
    return new.astype(column.dtype) if column.dtype.kind == "f" and column.dtype != new.dtype else new
