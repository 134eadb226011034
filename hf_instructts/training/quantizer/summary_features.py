"""Draw the summary's random filters, and set their thresholds from training series."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from ...models.quantizer.features import TAPS, VIEWS, SeriesFeatures, statistics

NUM_DILATIONS = 8
MAX_CHANNELS_MIXED = 9
STEP_SHARE = 0.08  # of the rows lie on a step's slope


def choose_dilations(lengths: np.ndarray) -> list[int]:
    """Dilations from 1 up to that of a filter as long as the longer series."""
    widest = max(1.0, (np.quantile(lengths, 0.9) - 1) / (TAPS - 1))
    return np.geomspace(1, widest, NUM_DILATIONS).astype(int).tolist()


@torch.no_grad()
def fit_features(features: SeriesFeatures, sample: Sequence[np.ndarray], random: np.random.Generator) -> None:
    """Fill the buffers of `features`, given scaled `(channels, time)` series. Labels play no part."""
    features.filters.copy_(torch.from_numpy(_draw_filters(features.filters.shape[:3], len(sample[0]), random)))
    groups = [(values, gaps) for _, values, gaps in features.by_length(sample)]
    changes = torch.cat([values.diff().abs().transpose(0, 1).flatten(1) for values, _ in groups], 1)
    typical = changes.clamp_max(10).mean(1).nan_to_num()
    features.change_scale.copy_(torch.where(typical > 0, typical, 1))

    # Each threshold is its filter's response at a random place in a random series, so they fall where the data is.
    filters, responses = features.filters.float(), []
    for row in random.integers(len(sample), size=128):
        [(_, values, _)] = features.by_length([sample[row]])
        response = features.responses(values, filters)[..., 0, :]
        responses.append(response[..., random.integers(response.shape[-1], size=8)])
    pool = torch.cat(responses, -1)
    picks = torch.from_numpy(random.integers(pool.shape[-1], size=(*pool.shape[:-1], len(features.thresholds))))
    features.thresholds.copy_(pool.gather(-1, picks.to(pool.device)).movedim(-1, 0) + 0.5)

    ordered = torch.cat([statistics(values, gaps) for values, gaps in groups]).sort(0).values.cpu().numpy()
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
    # Three taps of 2 and six of -1 sum to zero, and so see shape alone; the level view's taps need not.
    taps = np.where(random.random((*bank, TAPS, 1)).argsort(-2) < 3, 2, -1).repeat(channels, -1)
    level = VIEWS.index("level")
    taps[level] = random.integers(-1, 3, taps[level].shape) * (random.random(taps[level].shape) < 0.6)
    mixed = 2 ** (random.random((*bank, 1, 1)) * math.log2(min(channels, MAX_CHANNELS_MIXED) + 1))
    used = random.random((*bank, 1, channels)).argsort(-1) < mixed.astype(int)
    signs = np.where(random.random((*bank, 1, 1)) < 0.5, 1, random.choice([-1, 1], used.shape))
    return (taps * used * signs).reshape(*bank, -1)
