"""The editing paper's synthetic data set: trend + season + shift + noise, with a ground truth for every edit."""

from itertools import product

import numpy as np
from datasets import Dataset, DatasetDict

from ..core.errors import Refusal
from .templates import SYNTHETIC, write_description

LENGTH = 200
TIME = np.arange(LENGTH)
FLOOR_NOISE = 0.05


def build_synthetic(draws: int = 300, seed: int = 333) -> DatasetDict:
    """Build every combination of the levels in `SYNTHETIC` from `draws` draws of each level.

    Series number `draw` of a combination sums that draw of each of its levels. So the ground truth of an edit is the
    row with the same `draw` and the target's levels. Draws are split 70/20/10, and no two splits share one.

    Returns:
        `train`, `validation` and `test`, with `series`, `text`, `draw` and a column for each attribute.
    """
    if draws < 10:
        raise Refusal(f"`draws` must be at least 10, to fill three splits, not {draws}.")
    random = np.random.default_rng(seed)
    makers = {"trend": _trend, "seasonality": _season, "shift": _shift, "variability": _noise}
    parts = {
        (name, level): np.stack([makers[name](level, random) for _ in range(draws)])
        for name, levels in SYNTHETIC.items()
        for level in levels
    }
    combinations = [dict(zip(SYNTHETIC, levels, strict=True)) for levels in product(*SYNTHETIC.values())]
    sums = np.stack([np.mean([parts[key] for key in levels.items()], axis=0) for levels in combinations])
    series = (sums - sums.mean(-1, keepdims=True)).astype(np.float32)  # (combinations, draws, time)

    splits = DatasetDict()
    chunks = np.split(np.arange(draws), [draws * 7 // 10, draws * 9 // 10])
    for split, chosen in zip(("train", "validation", "test"), chunks, strict=True):
        rows = [levels for levels in combinations for _ in chosen]
        splits[split] = Dataset.from_dict(
            {
                "series": list(series[:, chosen].reshape(-1, LENGTH)),
                "text": [write_description(SYNTHETIC, levels) for levels in rows],
                **{name: [levels[name] for levels in rows] for name in SYNTHETIC},
                "draw": np.tile(chosen, len(combinations)),
            }
        )
    return splits


def _sign(level: str) -> int:
    return 0 if level == "none" else 1 if level.startswith("upward") else -1


def _trend(level: str, random: np.random.Generator) -> np.ndarray:
    if level.endswith("quadratic"):
        return _sign(level) * random.uniform(1e-4, 5e-4) * (TIME + random.uniform(0, 50)) ** 2
    return _sign(level) * random.uniform(0.05, 0.2) * TIME


def _season(level: str, random: np.random.Generator) -> np.ndarray:
    def wave(amplitudes: tuple[float, float], periods: tuple[int, int]) -> np.ndarray:
        period = random.integers(*periods, endpoint=True)
        return random.uniform(*amplitudes) * np.sin(2 * np.pi * TIME / period + random.uniform(0, 2 * np.pi))

    if level == "absent":
        waves = [wave((0, 0.1), (150, 200))]
    elif random.random() < 0.5:
        waves = [wave((5, 8), (20, 50))]
    else:
        waves = [wave((2, 4), (20, 50)) for _ in range(random.integers(2, 4, endpoint=True))]
    return np.sum(waves, axis=0) + random.normal(0, FLOOR_NOISE, LENGTH)


def _shift(level: str, random: np.random.Generator) -> np.ndarray:
    step = random.integers(20, 180, endpoint=True) <= TIME
    return _sign(level) * random.uniform(15, 20) * step + random.normal(0, FLOOR_NOISE, LENGTH)


def _noise(level: str, random: np.random.Generator) -> np.ndarray:
    bounds = (0.01, 0.1) if level == "low" else (1.5, 2)
    deviation = np.full(LENGTH, random.uniform(*bounds))
    if random.random() < 0.5:
        starts = np.sort(random.choice(TIME[1:], 3, replace=False))
        for start, stop in zip(starts, [*starts[1:], LENGTH], strict=True):
            ramp = [start - 1, start + (stop - start) // 4]
            deviation[start:] = np.interp(TIME[start:], ramp, [deviation[start - 1], random.uniform(*bounds)])
    return random.normal(0, deviation)
