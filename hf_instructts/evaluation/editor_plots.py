"""Pictures of a trained editor: one edit at rising strengths, and its shared space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from ..core.errors import Refusal
from ..core.series import read_series
from ..models.editor.modeling_editor import InstructTSEditor
from ..pipelines.editing import TimeSeriesEditingPipeline


def plot_strength_sweep(
    pipeline: TimeSeriesEditingPipeline,
    series: Any,
    instruction: str,
    strengths: Sequence[float] = (0.25, 0.5, 0.75, 1.0),
    **kwargs: Any,
) -> Figure:
    """Draw `series` in grey under its edit at each of `strengths`, a panel for each channel."""
    source = read_series(series).values
    figure = Figure(figsize=(9, 1 + 2.5 * len(source)), layout="constrained")
    axes = figure.subplots(len(source), sharex=True, squeeze=False)[:, 0]
    lines = [("input", "0.6", source)]
    for strength, shade in zip(strengths, np.linspace(0.4, 1, len(strengths)), strict=True):
        edited = pipeline(series, instruction=instruction, strength=strength, **kwargs)["series"]
        lines.append((f"strength {strength:g}", colormaps["Blues"](shade), read_series(edited).values))
    for label, color, values in lines:
        for panel, channel in zip(axes, values, strict=True):
            panel.plot(channel, color=color, label=label, linewidth=1.1)
    axes[0].set_title(instruction, wrap=True)
    axes[-1].set_xlabel("position")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def plot_embedding_space(model: InstructTSEditor, series: Sequence[Any], texts: Sequence[str]) -> Figure:
    """Draw series as dots and their texts as triangles, in the plane that best separates the texts' series.

    Args:
        model: A trained editor.
        series: The series.
        texts: A sentence or description for each; series with the same text get one colour.
    """
    if len(series) != len(texts) or len(set(texts)) < 2:
        raise Refusal("Give one text for each series, and at least two different texts.")
    names, kinds = np.unique(texts, return_inverse=True)
    points = model.embed_series([read_series(values).values for values in series]).float().cpu().numpy()
    anchors = model.embed_text(names.tolist()).float().cpu().numpy()
    means = np.stack([points[kinds == kind].mean(0) for kind in range(len(names))])
    plane = PCA(2).fit(means if len(means) > 2 else np.concatenate([points, anchors]))
    figure = Figure(figsize=(9, 5), layout="constrained")
    panel = figure.subplots()
    for kind, name in enumerate(names):
        color = colormaps["tab10" if len(names) <= 10 else "tab20"](kind % 20)
        dots, anchor = plane.transform(points[kinds == kind]), plane.transform(anchors[[kind]])[0]
        panel.scatter(dots[:, 0], dots[:, 1], s=9, color=color, alpha=0.5, linewidths=0)
        panel.scatter(anchor[0], anchor[1], s=150, color=color, marker="^", edgecolors="k", label=name, zorder=3)
    panel.set(title="The shared space: series (dots) and text (triangles)", xticks=[], yticks=[])
    figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return figure
