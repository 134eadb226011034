"""The containers that series to classify come in, and the windows of a long recording."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..core.grid import on_grid, spread
from ..core.series import Series


@dataclass
class Window:
    """A stretch of a series.

    Args:
        values: Of shape `(channels, time)`, with NaN at skipped timestamps.
        times: The whole series' timestamps, if it has any.
        slots: Where each point of the whole series lies among its gaps, if it has timestamps.
        first: The slot at which the window starts.
    """

    values: np.ndarray
    times: pd.DatetimeIndex | None
    slots: np.ndarray | None
    first: int = 0

    @property
    def place(self) -> dict[str, Any]:
        """Where the window lies in the series."""
        return self.locate(0, self.values.shape[1])

    def locate(self, start: int, stop: int) -> dict[str, Any]:
        """Where `values[:, start:stop]` lies in the series.

        That is its `start` and `stop` positions, stop excluded, and for a dated series the `start_time` and `end_time`
        of its first and last point.
        """
        start, stop = self.first + start, self.first + stop
        if self.times is None or self.slots is None:
            return {"start": start, "stop": stop}
        start, stop = self.slots.searchsorted([start, stop]).tolist()
        return {"start": start, "stop": stop, "start_time": self.times[start], "end_time": self.times[stop - 1]}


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


def as_window(series: Series) -> Window:
    """The whole series as one window."""
    if series.times is None:
        return Window(series.values, None, None)
    slots = np.flatnonzero(~np.isnan(on_grid(series.times, np.zeros((1, len(series.times))))[0]))
    return Window(spread(series.values, slots), series.times, slots)


def cut_windows(series: Series, length: int, stride: int) -> list[Window]:
    """A window at every `stride` steps, and a last one that ends with the series. Empty ones are left out."""
    whole = as_window(series)
    last = max(whole.values.shape[1] - length, 0)
    parts = ((first, whole.values[:, first : first + length]) for first in (*range(0, last, stride), last))
    return [replace(whole, values=part, first=first) for first, part in parts if not np.isnan(part).all()]


def _is_nested(cells: Any) -> bool:
    """Whether this is a column or an array whose items are lists or arrays."""
    is_column = isinstance(cells, np.ndarray | pd.Series) and cells.ndim == 1 and cells.dtype.kind == "O"
    return is_column and any(isinstance(cell, list | tuple | np.ndarray) for cell in cells)
