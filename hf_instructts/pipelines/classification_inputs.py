"""The containers that series to classify come in, and the windows of a long recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..core.grid import on_grid
from ..core.series import Series


@dataclass
class Window:
    """A stretch of a series.

    Args:
        values: Of shape `(channels, time)`, with NaN at skipped timestamps.
        place: Its `start` and `stop` positions, stop excluded, and for a dated series the `start_time` and `end_time`
            of its first and last point.
    """

    values: np.ndarray
    place: dict[str, Any]


def as_one_or_many(inputs: Any, num_channels: int) -> Any:
    """Turn the containers that hold several series into a list, and leave any other input as it is."""
    if isinstance(inputs, np.ndarray | torch.Tensor) and inputs.ndim == 3:
        return list(inputs)
    if isinstance(inputs, pd.DataFrame) and _is_nested(inputs.get("series")):
        return inputs.to_dict("records")
    if not _is_nested(inputs):
        return inputs
    # `read_parquet` gives an array of arrays both for a column of one-channel series and for one cell's channels.
    first = next(iter(inputs))
    is_cell = isinstance(inputs, np.ndarray) and len(inputs) == num_channels > 1 and not _is_nested(first)
    return inputs if is_cell and np.ndim(first) == 1 else list(inputs)


def class_names(inputs: Any) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column of a `Dataset`. A checkpoint's code must run without `datasets`."""
    features = getattr(inputs, "features", None)
    if not isinstance(features, Mapping):
        return {}
    return {column: feature.names for column, feature in features.items() if hasattr(feature, "int2str")}


def unnested(series: Any) -> Any:
    """One series, with an array of its channels' arrays as a list of them."""
    return list(series) if _is_nested(series) else series


def with_gaps(series: Series) -> np.ndarray:
    """The `(channels, time)` values, with NaN at skipped timestamps."""
    return series.values if series.times is None else on_grid(series.times, series.values)


def cut_windows(series: Series, length: int, stride: int) -> list[Window]:
    """A window at every `stride` steps, and a last one that ends with the series. Empty ones are left out."""
    values, positions = with_gaps(series), np.arange(series.values.shape[1])
    if series.times is not None:  # where each point lies among the gaps
        positions = np.flatnonzero(~np.isnan(on_grid(series.times, positions[None].astype(float))[0]))
    last, windows = max(values.shape[1] - length, 0), []
    for first in (*range(0, last, stride), last):
        if not np.isnan(part := values[:, first : first + length]).all():
            start, stop = positions.searchsorted([first, first + length]).tolist()
            place = {"start": start, "stop": stop}
            if series.times is not None:
                place |= {"start_time": series.times[start], "end_time": series.times[stop - 1]}
            windows.append(Window(part, place))
    return windows


def _is_nested(cells: Any) -> bool:
    """Whether this is a column or an array whose items are lists or arrays."""
    is_column = isinstance(cells, np.ndarray | pd.Series) and cells.ndim == 1 and cells.dtype.kind == "O"
    return is_column and any(isinstance(cell, list | tuple | np.ndarray) for cell in cells)
