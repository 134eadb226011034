"""Draw the summary's random filters, and set their thresholds from training series."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ...data.series_column import SeriesColumn
from ...models.quantizer.features import TAPS, SeriesFeatures
from ...models.quantizer.statistics import intervals, outline, statistics
from ..sampling import sample

FILTER_VIEWS, INTERVAL_VIEWS = ("shape", "change", "standardised"), ("values", "change", "bend", "spectrum")
NUM_DILATIONS = 8
MAX_CHANNELS_MIXED = 9
MOST_CELLS, FEWEST_CELLS = 128, 4  # in all channels together, and in each
STEPS_PER_FILTER, WAVES_PER_FILTER = 32, 32
WAVE_SPREAD = 0.8  # of a wave's weights
STEP_SHARE = 0.08  # of the rows lie on a step's slope
# With many rows time matters more, and the filters respond at fewer steps.
MANY_ROWS, MANY_ROWS_STRIDE, FEWEST_POSITIONS = 1000, 3, 20
PROBED_ROWS = 128


def choose_features(series: SeriesColumn, num_filters: int | None) -> dict[str, Any]:
    """The entries of a quantizer's config that say which features it has."""
    length, channels = np.quantile(series.lengths, 0.9), series.num_channels
    has_gaps = any(np.isnan(values).any() for values in sample(series, PROBED_ROWS, np.random.default_rng(0)))
    num_filters = min(32 * channels, 64) if num_filters is None else num_filters
    features = [[kind, view] for view in FILTER_VIEWS for kind in ("shares", "wins")]
    features += [["steps", "statistics"], ["ramps", "outline"], ["waves", "intervals"]]
    return {
        "features": features + [["intervals", view] for view in (*INTERVAL_VIEWS, *["gaps"] * has_gaps)],
        # From 1 up to that of a filter as long as the longer series.
        "dilations": np.geomspace(1, max(1.0, (length - 1) / (TAPS - 1)), NUM_DILATIONS).astype(int).tolist(),
        "num_filters": num_filters,
        "filter_stride": MANY_ROWS_STRIDE
        if len(series) >= MANY_ROWS and length >= MANY_ROWS_STRIDE * FEWEST_POSITIONS
        else 1,
        "num_steps": STEPS_PER_FILTER * num_filters,
        "num_waves": int(
            np.clip(len(series) // 2, WAVES_PER_FILTER * num_filters, 4 * WAVES_PER_FILTER * num_filters)
        ),
        "num_cells": 2 ** math.ceil(math.log2(min(length, max(MOST_CELLS / channels, FEWEST_CELLS)))),
    }


@torch.no_grad()
def fit_features(features: SeriesFeatures, series: Sequence[np.ndarray], random: np.random.Generator) -> None:
    """Fill the buffers of `features`, given a sample of scaled `(channels, time)` series. Labels play no part."""
    features.filters.copy_(torch.from_numpy(_draw_filters(features.filters.shape[:3], len(series[0]), random)))
    groups = [(values, gaps) for _, values, gaps in features.by_length(series)]
    changes = torch.cat([values.diff().abs().transpose(0, 1).flatten(1) for values, _ in groups], 1)
    typical = changes.clamp_max(10).mean(1).nan_to_num()
    features.change_scale.copy_(torch.where(typical > 0, typical, 1))

    # Each threshold is its filter's response at a random place in a random series, so they fall where the data is.
    probed = [values for _, values, _ in features.by_length(series[:PROBED_ROWS])]
    for index, view in enumerate(features.filter_views):
        responses = (part for values in probed for part in features.responses(values, view))
        pool = torch.cat([part[..., random.integers(part.shape[3], size=16)].flatten(2) for part in responses], 2)
        picks = torch.from_numpy(random.integers(pool.shape[-1], size=(*pool.shape[:-1], len(features.thresholds))))
        features.thresholds[:, index] = pool.gather(-1, picks.to(pool.device)).movedim(-1, 0) + 0.5

    for scaling, view in zip(features.interval_scaling, features.interval_views, strict=True):
        found = torch.cat([intervals(values, gaps, view, features.num_cells) for values, gaps in groups], 1).cpu()
        low, middle, high = np.sort(found.numpy()).T[(np.array([1, 2, 3]) * found.shape[1]) // 4]
        spread = np.abs(found.numpy() - middle[:, None]).clip(max=1).mean(1)  # for what is mostly one value
        scaling.copy_(torch.from_numpy(np.stack([middle, np.maximum(high - low, spread) + 1e-3])))

    shape = features.wave_inputs.shape
    features.wave_inputs.copy_(torch.from_numpy(random.integers(features.interval_scaling[:, 0].numel(), size=shape)))
    phases = random.uniform(0, 2 * math.pi, shape[0])
    features.wave_weights.copy_(torch.from_numpy(np.c_[random.normal(0, WAVE_SPREAD, shape), phases]))

    outlines = torch.cat([outline(values, gaps) for values, gaps in groups], 1).cpu().numpy()
    knots = np.quantile(outlines, np.linspace(0.01, 0.99, len(features.ramp_knots)), axis=1, keepdims=True)
    features.ramp_knots.copy_(torch.from_numpy(knots))

    ordered = np.sort(torch.cat([statistics(values, gaps) for values, gaps in groups]).cpu().numpy(), 0)
    shape = features.step_inputs.shape
    inputs, middles = random.integers(ordered.shape[1], size=shape), random.random(shape)
    shares = np.stack([middles - STEP_SHARE / 2, middles + STEP_SHARE / 2]).clip(0, 1)
    low, high = ordered[(shares * (len(ordered) - 1)).round().astype(int), inputs]
    width = np.maximum(high - low, 1e-4)
    rises = random.random(shape) < 0.5
    features.step_inputs.copy_(torch.from_numpy(inputs))
    features.step_starts.copy_(torch.from_numpy(np.where(rises, low, high)))
    features.step_widths.copy_(torch.from_numpy(np.where(rises, width, -width)))


def _draw_filters(bank: Sequence[int], channels: int, random: np.random.Generator) -> np.ndarray:
    """Integer filters of shape `(views, dilations, filters, taps * channels)`, each over a few channels."""
    # Three taps of 2 and six of -1 sum to zero, and so see shape alone.
    taps = np.where(random.random((*bank, TAPS, 1)).argsort(-2) < 3, 2, -1).repeat(channels, -1)
    mixed = 2 ** (random.random((*bank, 1, 1)) * math.log2(min(channels, MAX_CHANNELS_MIXED) + 1))
    used = random.random((*bank, 1, channels)).argsort(-1) < mixed.astype(int)
    signs = np.where(random.random((*bank, 1, 1)) < 0.5, 1, random.choice([-1, 1], used.shape))
    return (taps * used * signs).reshape(*bank, -1)
