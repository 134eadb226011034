"""The picture that a caption describes. Checkpoints are trained on its captions: a change needs a new version."""

import textwrap
import warnings
from typing import Any

import numpy as np

MAX_PANELS = 12
DPI = 100


def plot_series(values: np.ndarray, title: str, size: int) -> Any:
    """Draw `(channels, time)` values one above the other, as a square `PIL` image of `size` pixels."""
    try:  # inside `try`, so that checkpoints without captions load as remote code where these are absent
        from matplotlib import style
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure
        from PIL import Image
    except ImportError as error:
        raise ImportError("Captions need matplotlib: pip install matplotlib") from error

    shown = np.linspace(0, len(values) - 1, min(len(values), MAX_PANELS)).round().astype(int)
    # The user's own matplotlib settings must not reach the model.
    with style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(size / DPI, size / DPI), dpi=DPI)
        margins = {"left": 0.14, "right": 0.95, "bottom": 0.1, "top": 0.88, "hspace": 0.15}
        panels = figure.subplots(len(shown), sharex=True, squeeze=False, gridspec_kw=margins)[:, 0]
        for panel, index in zip(panels, shown, strict=True):
            _draw(panel, values[index], size)
            if len(shown) > 4:
                panel.set_yticks([])
            if len(shown) > 1:
                panel.set_ylabel(str(index + 1), rotation=0, ha="right", va="center")
        panels[-1].set_xlim(0, max(values.shape[1] - 1, 1))
        lines = textwrap.wrap(title[:1000], size // 9, max_lines=2, placeholder=" …")
        figure.suptitle("\n".join(lines), fontsize=10, parse_math=False)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _draw(panel: Any, channel: np.ndarray, columns: int) -> None:
    channel = np.where(np.isfinite(channel), channel, np.nan)
    if np.fmax.reduce(np.abs(channel)) > 1e300:  # the axis' span would overflow
        channel = channel / 1e10
        panel.set_yticks([])
    if len(channel) > 4 * columns:  # each column's lowest and highest value, so that no spike is lost
        starts = np.linspace(0, len(channel), columns, endpoint=False).astype(int)
        low, high = np.fmin.reduceat(channel, starts), np.fmax.reduceat(channel, starts)
        panel.fill_between(starts, low, high, color="C0", linewidth=1)
    else:
        known = np.pad(np.isfinite(channel), 1)
        alone = known[1:-1] & ~known[:-2] & ~known[2:]  # no line reaches these
        panel.plot(channel, linewidth=1.2, marker=".", markevery=alone.tolist())
