"""The before/after picture of an edit."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

MAX_PANELS = 6


def plot_edit(panels: dict[str, tuple[pd.Series, pd.Series]], instruction: str, path: str | Path) -> None:
    """Draw the first `MAX_PANELS` series before and after an edit, each over its index, and save the picture."""
    shown = list(panels.items())[:MAX_PANELS]
    figure = Figure(figsize=(10, 1 + 2.7 * len(shown)), dpi=130, layout="constrained")
    more = f" (first {MAX_PANELS} of {len(panels)} series)" if len(panels) > MAX_PANELS else ""
    figure.suptitle(textwrap.fill(f"“{textwrap.shorten(instruction, 280)}”{more}", 100), parse_math=False)
    for axes, (name, (before, after)) in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        axes.plot(outline(before), color="#9aa5b1", linewidth=1.1, label="before")
        axes.plot(outline(after), color="#d9480f", linewidth=1.1, label="after")
        axes.set_ylabel(textwrap.fill(name, 28), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.96))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def outline(series: pd.Series, points: int = 8_000) -> pd.Series:
    """The lowest and highest point of each short stretch of a long series, which draw the same line as all of it."""
    if len(series) <= points:
        return series
    size = -(-2 * len(series) // points)
    blocks = np.pad(series.to_numpy(float), (0, -len(series) % size), constant_values=np.nan).reshape(-1, size)
    ends = [np.nan_to_num(sign * blocks, nan=-np.inf).argmax(1) for sign in (1, -1)]
    return series.iloc[np.unique(np.array(ends) + size * np.arange(len(blocks)))]
