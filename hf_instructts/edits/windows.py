"""Statistics over a moving window."""

from typing import Literal

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..core.timeline import SECONDS, Timeline
from ..core.words import number
from .lengths import counts_rows, parse_length, rows

WindowStatistic = Literal["mean", "median", "min", "max", "sum", "std"]


def window_rows(window: float | str, timeline: Timeline) -> int:
    """The rows of a window, which must fit the series."""
    if not 2 <= (width := round(exact := rows(window, timeline))) <= timeline.length:
        raise Refusal(f"a window needs 2 to {timeline.length} points, and that is {number(exact)}")
    return width


def rolling(values: np.ndarray, name: str, window: float | str, centred: bool, timeline: Timeline) -> np.ndarray:
    """A statistic over each window of `(series, time)` values, with the windows as pandas lays them."""
    width, (count, length), span = window_rows(window, timeline), values.shape, parse_length(window)
    is_timed = not (counts_rows(window, timeline) or timeline.is_even or timeline.step >= SECONDS["month"])
    if is_timed or name == "std":
        size = pd.Timedelta(seconds=span.count * SECONDS[span.unit]) if is_timed else width
        windows = pd.DataFrame(values.T, timeline.axis if is_timed else None).rolling(size, 1, centred)
        return windows.aggregate(name).to_numpy(copy=True).T
    ahead = (width - 1) // 2 if centred else 0
    if name in ("mean", "sum"):
        known = ~np.isnan(values)
        sums = _window_sums(values if known.all() else np.where(known, values, 0), width, ahead)
        if name == "mean":
            steps = np.arange(1.0, length + 1)
            sums /= (
                np.minimum(steps + ahead, length) - (steps + ahead - width).clip(0)
                if known.all()
                else _window_sums(known, width, ahead)
            )
        return sums
    # One long series is far quicker than many short ones. A window's length of gaps keeps the rows apart.
    padded = np.pad(values, ((0, 0), (0, width)), constant_values=np.nan) if count > 1 else values
    windows = pd.Series(padded.ravel(), copy=False).rolling(width, 1, centred)
    return windows.aggregate(name).to_numpy(copy=True).reshape(count, -1)[:, :length]


def _window_sums(values: np.ndarray, width: int, ahead: int) -> np.ndarray:
    """Each window is the end of one block of `width` and the start of the next. Nothing is subtracted, as it is from
    a running sum, so a huge value leaves no rounding error behind it."""
    count, length = values.shape
    blocks = np.zeros((count, -(-(length + 2 * width) // width), width))
    blocks.reshape(count, -1)[:, width - 1 - ahead :][:, :length] = values
    sums = blocks[:, :-1, ::-1].cumsum(2)[:, :, ::-1]
    sums[:, :, 1:] += blocks[:, 1:, :-1].cumsum(2)
    return sums.reshape(count, -1)[:, :length]
