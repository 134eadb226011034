"""The picture of a series and its parts."""

from pathlib import Path

import pandas as pd

from ..tables.writing import replacing
from .edit_plot import outline

MAX_SERIES = 3
_BASE = ("level", "trend", "level shifts")
# The parts that share a panel, and their colours.
_EVENTS = {"spikes": "#d9480f", "dips": "#1c7ed6", "surges": "#f59f00", "slumps": "#7048e8"}
_REST = {"noise": "#9aa5b1", "wander": "#212529"}


def plot_parts(series: dict[str, pd.DataFrame], path: str | Path) -> None:
    """Draw each named series above its `parts`, side by side, and save the picture."""
    from matplotlib.dates import ConciseDateFormatter
    from matplotlib.figure import Figure  # slow to import, and not needed without a picture

    columns = {name: _panels(parts) for name, parts in series.items()}
    rows = max(map(len, columns.values()))
    figure = Figure(figsize=(4 + 6 * len(columns), 1.8 + 1.5 * rows), dpi=130, layout="constrained")
    figures = figure.subfigures(1, len(columns), squeeze=False)[0]
    for side, (name, panels) in zip(figures, columns.items(), strict=True):
        heights = [2] + [1] * (len(panels) - 1)
        all_axes = side.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
        side.suptitle(name, parse_math=False)
        for axes, lines in zip(all_axes, panels, strict=True):
            for label, (values, colour) in lines.items():
                axes.plot(outline(values), color=colour, linewidth=0.9, label=label)
            axes.legend(frameon=False, ncols=4, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, fontsize=9)
            axes.spines[["top", "right"]].set_visible(False)
        if isinstance(series[name].index, pd.DatetimeIndex):
            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator(), series[name].index.tz))
    with replacing(path) as partial:
        figure.savefig(partial, format=Path(path).suffix[1:].lower() or "png")


def _panels(parts: pd.DataFrame) -> list[dict[str, tuple[pd.Series, str]]]:
    """Each panel's lines by their label, with their colours."""
    base = [name for name in _BASE if name in parts]
    series, level = parts.sum(axis=1, min_count=1), parts[base].sum(axis=1, min_count=1)
    panels = [{"series": (series, "#9aa5b1"), " + ".join(base): (level, "#d9480f")}]
    panels += [{name: (parts[name], "#2b8a3e")} for name in parts if name not in (*_BASE, *_EVENTS, *_REST)]
    panels += [{name: (parts[name], one[name]) for name in one if name in parts} for one in (_EVENTS, _REST)]
    return [lines for lines in panels if lines]
