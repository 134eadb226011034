"""How well a quantizer's codes rebuild series, and how evenly they are used."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import entropy

from ..models.quantizer.modeling_quantizer import InstructTSQuantizer

PLOTTED_SERIES, PLOTTED_CHANNELS = 4, 3


def quantizer_metrics(quantizer: InstructTSQuantizer, series: Sequence[np.ndarray]) -> dict[str, float]:
    """Measure a quantizer on `(channels, time)` arrays.

    Returns:
        `unexplained_variance`, the squared error of `decode` on scaled values over that of each channel's mean;
        `codes_used`, the share of patch codes that occur; and `perplexity`, their effective number.
    """
    codes = quantizer.encode(list(series))
    rebuilt = [quantizer.decode(row, values.shape[1]) for row, values in zip(codes, series, strict=True)]
    truth, guess = (np.concatenate(quantizer.scale(arrays), 1) for arrays in (series, rebuilt))
    deviations = np.ma.masked_invalid(truth).anom(1)
    counts = _code_counts(quantizer, codes)[: quantizer.config.codebook_size]
    return {
        "unexplained_variance": float(np.nansum((truth - guess) ** 2) / max((deviations**2).sum(), 1e-12)),
        "codes_used": float((counts > 0).mean()),
        "perplexity": float(np.exp(entropy(counts))),
    }


def plot_quantizer(quantizer: InstructTSQuantizer, series: Sequence[np.ndarray], path: str | os.PathLike) -> None:
    """Draw a few of `series` under their reconstructions, and how often all of them use each code."""
    codes = quantizer.encode(list(series))
    rows = np.unique(np.linspace(0, len(series) - 1, PLOTTED_SERIES).astype(int))
    channels = np.unique(np.linspace(0, quantizer.config.num_channels - 1, PLOTTED_CHANNELS).astype(int))
    figure = Figure(figsize=(12, 2 * len(channels) + 3), layout="constrained")
    halves = figure.add_gridspec(2, 1, height_ratios=[2 * len(channels), 3])
    above, below = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    grid = above.subplots(len(channels), len(rows), squeeze=False, sharex="col")
    for column, row in zip(grid.T, rows, strict=True):
        rebuilt = quantizer.decode(codes[row], series[row].shape[1])
        column[0].set_title(f"Row {row}")
        for axes, channel in zip(column, channels, strict=True):
            axes.plot(series[row][channel], color="0.6", linewidth=1, label="series")
            axes.plot(rebuilt[channel], color="C0", linewidth=1.5, label="from its codes")
    for axes, channel in zip(grid[:, 0], channels, strict=True):
        axes.set_ylabel(f"Channel {channel}")
    grid[0, 0].legend(fontsize="small")

    config, counts = quantizer.config, _code_counts(quantizer, codes)
    starts = range(config.codebook_size, config.num_codes, config.summary_codebook_size)
    axes = below.subplots()
    for position, part in enumerate(np.split(counts, starts)):
        name = f"summary code {position}" if position else "patch codes"
        axes.stairs(np.sort(part)[::-1], label=f"{name}: {(part > 0).sum()} of {len(part)} used")
    axes.set(xlabel="Codes, most used first", ylabel="Uses", yscale="symlog", ylim=(0, None))
    axes.legend(fontsize="small", ncols=1 + len(starts) // 5)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def _code_counts(quantizer: InstructTSQuantizer, codes: Sequence) -> np.ndarray:
    return np.bincount(np.concatenate(codes), minlength=quantizer.config.num_codes)
