"""Series as the JSON that `static/plot.js` draws."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..evaluation.edit_plot import outline

PLOTTED_POINTS = 2_000
_PLOTTED_MARKS = 500  # of one kind
_FINEST_DATE = pd.Timedelta(1, "ms")  # that a browser can draw

Mark = tuple[int, int, str]  # start, stop and what to say of that stretch
Window = tuple[int, int] | None


def draw(
    index: pd.Index,
    lines: Mapping[str, np.ndarray],
    window: Window = None,
    marks: Mapping[str, Iterable[Mark]] | None = None,
    bands: Mapping[str, Iterable[Mark]] | None = None,
) -> dict[str, Any]:
    """Lines of `(time,)` values and marked stretches within a window, thinned to what a screen can show.

    `marks` go in a strip above the lines, by name. `bands` go behind them, by style: "shaded" or "framed".
    """
    axis, (start, stop) = _axis(index), window or (0, len(index))
    drawn_lines, drawn_marks = [], []
    for name, values in lines.items():
        line = outline(pd.Series(values[start:stop], pd.RangeIndex(start, stop)), PLOTTED_POINTS)
        heights = [value if np.isfinite(value) else None for value in line.tolist()]
        drawn_lines.append({"name": name, "x": _places(axis, line.index), "y": heights})
    for name, all_marks in (marks or {}).items():
        if seen := [mark for mark in all_marks if mark[0] < stop and mark[1] > start]:
            kept = seen[:: -(-len(seen) // _PLOTTED_MARKS)]
            starts, stops, texts = zip(*kept, strict=True)
            firsts, lasts = _places(axis, np.maximum(starts, start)), _places(axis, np.minimum(stops, stop) - 1)
            share = f" ({len(kept):,} of {len(seen):,}; zoom in for all)" * (len(kept) < len(seen))
            drawn_marks.append({"name": name + share, "firsts": firsts, "lasts": lasts, "texts": texts})
    drawn_bands = [
        {"style": style, "ends": _places(axis, [max(first, start), min(end, stop) - 1]), "text": text}
        for style, stretches in (bands or {}).items()
        for first, end, text in stretches
        if first < stop and end > start
    ]
    return {
        "isDated": isinstance(axis, pd.DatetimeIndex),
        "isZoomed": window is not None,
        "range": _places(axis, [start, stop - 1]),
        "lines": drawn_lines,
        "marks": drawn_marks,
        "bands": drawn_bands,
    }


def window_between(index: pd.Index, low: float | str | None, high: float | str | None) -> Window:
    """The positions between two places on the plot's axis, and at least two; `None` for all."""
    if low is None or high is None:
        return None
    axis = _axis(index)
    try:
        ends = sorted(map(pd.Timestamp if isinstance(axis, pd.DatetimeIndex) else float, (low, high)))
    except ValueError:
        raise Refusal(f"The plot has no stretch from {low!r} to {high!r}.") from None
    start = max(min(int((axis < ends[0]).sum()), len(axis) - 2), 0)
    stop = min(max(int((axis <= ends[1]).sum()), start + 2), len(axis))
    return None if stop - start == len(axis) else (start, stop)


def span_of(index: pd.Index, window: tuple[int, int]) -> list[str]:
    """A window as a visitor would type it. A time with a zone keeps its offset, since a clock may repeat an hour."""
    if not isinstance(index, pd.DatetimeIndex):
        return [str(end) for end in window]
    ends = index[[window[0], window[1] - 1]]
    return list(ends.astype(str)) if index.is_normalized and not index.tz else [str(end) for end in ends]


def _axis(index: pd.Index) -> pd.Index:
    """Timestamps as the series' own clock shows them, or else positions, which is what spans count."""
    if isinstance(index, pd.DatetimeIndex) and not (len(index) > 1 and index[1] - index[0] < _FINEST_DATE):
        return index.tz_localize(None)
    return pd.RangeIndex(len(index))


def _places(axis: pd.Index, positions: Iterable[int]) -> list:
    """Dates go as text without a zone, which no browser shifts into its own."""
    places = axis[np.asarray(positions)]
    return (places.astype(str) if isinstance(axis, pd.DatetimeIndex) else places).tolist()
