"""A generated classification set, so that a first model needs no download of data."""

import numpy as np
from datasets import Dataset, DatasetDict

SHAPES = ("a cycle", "a dip", "a level shift", "a spike", "a trend", "plain noise")
SPLIT_SIZES = {"train": 1200, "test": 600}
ALARMS = {"pump": ("a cycle", "a spike", "a trend"), "tank": ("a dip", "a level shift", "plain noise")}


def build_shapes(seed: int = 0) -> DatasetDict:
    """Noisy series of 96 to 160 steps, each with one of six shapes as its `label`.

    `alarm` is a second label that needs both the series and the `machine` column: each machine raises it on three of
    the shapes and the other machine on the rest, so either input alone leaves it at chance.
    """
    random = np.random.default_rng(seed)
    splits = {}
    for split, size in SPLIT_SIZES.items():
        cases = [(shape, machine) for shape in SHAPES for machine in ALARMS]
        rows = [cases[position % len(cases)] for position in random.permutation(size)]
        splits[split] = Dataset.from_dict(
            {
                "series": [_draw(shape, random) for shape, _ in rows],
                "label": [shape for shape, _ in rows],
                "machine": [machine for _, machine in rows],
                "alarm": [shape in ALARMS[machine] for shape, machine in rows],
            }
        )
    return DatasetDict(splits)


def _draw(shape: str, random: np.random.Generator) -> np.ndarray:
    length = random.integers(96, 161)
    time = np.arange(length)
    place, sign, size = random.uniform(0.25, 0.75) * length, random.choice([-1, 1]), random.uniform(1, 2)
    signals = {
        "a cycle": 0.7 * np.sin(2 * np.pi * (time - place) / random.uniform(8, 32)),
        "a dip": -1.5 * np.exp(-(((time - place) / random.uniform(5, 12)) ** 2)),
        "a level shift": 1.5 * sign * ((time > place) - 0.5),
        "a spike": 3.0 * (time == round(place)),
        "a trend": 2 * sign * (time / length - 0.5),
        "plain noise": np.zeros(length),
    }
    noise = random.normal(scale=random.uniform(0.2, 0.5), size=length)
    return (random.normal() + size * signals[shape] + noise).astype(np.float32)
