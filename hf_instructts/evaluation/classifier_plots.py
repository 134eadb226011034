"""Pictures of a classifier's answers: which labels it confuses, and whether its confidence can be believed."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binomtest

from .classification import CALIBRATION_BINS, calibration_error, confidence_bins, confidences

NAMED_LABELS, COUNTED_LABELS = 60, 25
LONGEST_NAME = 40


def plot_confusion(counts: pd.DataFrame) -> Figure:
    """Draw the result of `confusion_matrix`, shaded by each cell's share of its row."""
    shares = counts.to_numpy() / counts.to_numpy().sum(1, keepdims=True).clip(1)
    width, height = (min(3.5 + 0.5 * size, 16) for size in counts.shape[::-1])
    figure = Figure(figsize=(width + 1, height), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto"), label="Share of the row")
    axes.set(xlabel=str(counts.columns.name).capitalize(), ylabel=str(counts.index.name).capitalize())
    for axis, names, turn in ((axes.xaxis, counts.columns, 45), (axes.yaxis, counts.index, 0)):
        if len(names) <= NAMED_LABELS:
            texts = [name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}…" for name in names]
            axis.set_ticks(
                range(len(names)), texts, rotation=turn, ha="right", rotation_mode="anchor", parse_math=False
            )
    for (row, column), count in np.ndenumerate(counts.to_numpy()) if len(counts) <= COUNTED_LABELS else ():
        colour = "white" if shares[row, column] > 0.5 else "black" if count else "0.75"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour, fontsize="small")
    return figure


def plot_calibration(probabilities: np.ndarray, targets: np.ndarray, multi_label: bool, names: list[str]) -> Figure:
    """Draw how often answers are right against their probability, over how many answers there are of each.

    Of two labels, it is how often the rarer one is true: a risk is to be believed also where it is low.
    """
    confidence, is_right = confidences(probabilities, targets, multi_label)
    title = f"Calibration error {calibration_error(confidence, is_right):.3f}"
    claim, share = "the answer", "Share of answers that are right"
    if len(names) == 2 and not multi_label:
        rarer = targets.sum(0).argmin()
        confidence, is_right, claim = probabilities[:, rarer], targets[:, rarer], repr(names[rarer][:LONGEST_NAME])
        share = "Share of rows that have it"
    answers = pd.DataFrame({"confidence": confidence, "right": is_right}).groupby(confidence_bins(confidence))
    means, counts = answers.mean(), answers.size()
    ranges = [
        binomtest(right, count).proportion_ci(method="wilson")
        for right, count in zip(answers["right"].sum(), counts, strict=True)
    ]
    figure = Figure(figsize=(6, 6.5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    above.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1, label="As often as it says")
    above.vlines(means["confidence"], *np.transpose(ranges), color="C0", alpha=0.4, label="95% range")
    above.plot(means["confidence"], means["right"], "o", color="C0", label="Measured")
    above.set(ylabel=share, ylim=(-0.02, 1.02), title=title)
    above.legend(loc="upper left", frameon=False)
    bars = below.bar((counts.index + 0.5) / CALIBRATION_BINS, counts, 0.9 / CALIBRATION_BINS, color="0.6")
    below.set_xlabel(f"Probability of {claim}", parse_math=False)
    below.bar_label(bars, fontsize="x-small")
    below.set(ylabel="Answers", xlim=(-0.02, 1.02), ylim=(0, 1.25 * counts.max()))
    return figure
