"""The before/after picture of an edit."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..tables.writing import replacing

MAX_PANELS = 6


def check_picture(path: Path) -> None:
    """Raise a `Refusal` if the path's suffix is no picture format."""
    from matplotlib.backend_bases import FigureCanvasBase  # slow to import, and not needed without a picture

    if path.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise Refusal(f"The plot's name must end in a picture format such as .png, .svg or .pdf, not {path.name}.")


def plot_edit(
    panels: dict[str, tuple[pd.Series, pd.Series]], instruction: str, path: str | Path, total: int = 0
) -> None:
    """Draw `MAX_PANELS` of the `total` series before and after an edit, each over its index, and save the picture."""
    from matplotlib.figure import Figure

    shown, total = list(panels.items())[:MAX_PANELS], max(total, len(panels))
    figure = Figure(figsize=(10, 1 + 2.7 * len(shown)), dpi=130, layout="constrained")
    more = f" ({MAX_PANELS} of {total:,} series)" if total > MAX_PANELS else ""
    figure.suptitle(textwrap.fill(f"“{textwrap.shorten(instruction, 280)}”{more}", 100), parse_math=False)
    for axes, (name, (before, after)) in zip(figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True):
        axes.plot(outline(before), color="#9aa5b1", linewidth=1.1, label="before")
        axes.plot(outline(after), color="#d9480f", linewidth=1.1, label="after")
        axes.set_ylabel(textwrap.fill(name, 28), parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.96))
    with replacing(path) as partial:
        figure.savefig(partial, format=Path(path).suffix[1:].lower() or "png")


def outline(series: pd.Series, points: int = 8_000) -> pd.Series:
    """The lowest and highest point of each short stretch of a long series, which draw the same line as all of it."""
    if len(series) <= points:
        return series
    size = -(-2 * len(series) // points)
    blocks = np.pad(series.to_numpy(float), (0, -len(series) % size), constant_values=np.nan).reshape(-1, size)
    ends = [np.nan_to_num(sign * blocks, nan=-np.inf).argmax(1) for sign in (1, -1)]
    return series.iloc[np.unique(np.array(ends) + size * np.arange(len(blocks)))]
