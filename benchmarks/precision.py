"""How much of a planted part the ready editor removes, and how much it disturbs the rest.

    python benchmarks/precision.py [--data FOLDER]

All five parts are planted in each base series at once, and each is then removed by an instruction. The change is
regressed on the planted parts and the base. "Removed" is the coefficient of the part itself, "others" the largest
coefficient of anything else, and "error" the standard deviation of all that differs from a perfect removal, over that
of the perfect result. FOLDER holds `air_quality/pm25.parquet` and `fetal_heart_rate/test.parquet`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage, signal
from statsmodels.tsa.seasonal import STL
from transformers import pipeline

import hf_instructts  # noqa: F401

INSTRUCTIONS = {
    "trend": "Remove the trend.",
    "season": "Remove the seasonality.",
    "shift": "Remove the level shift.",
    "spikes": "Remove the spikes.",
    "noise": "Remove the noise.",
}


def autoregressive(rng: np.random.Generator, length: int = 0) -> Iterator[np.ndarray]:
    while True:
        yield signal.lfilter(
            [1, 0.4], [1, -rng.uniform(0.5, 0.9)], rng.standard_t(5, length or rng.integers(200, 1000))
        )


def smooth(rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Slow wander with no noise of its own, so that all noise is planted."""
    while True:
        length = rng.integers(200, 1000)
        yield ndimage.gaussian_filter1d(rng.normal(size=length), length / 25)


def air_quality(folder: Path, rng: np.random.Generator, is_tuning: bool = False) -> Iterator[np.ndarray]:
    """Complete four-week stretches from 2015 on. The earlier years were used in developing the editor."""
    table = pd.read_parquet(folder / "air_quality" / "pm25.parquet")
    table = table[(table.time < "2015") == is_tuning]
    stations = [group.pm25.to_numpy(float) for _, group in table.groupby(["source", "station"]) if len(group) > 5000]
    while True:
        values = stations[rng.integers(len(stations))]
        start = rng.integers(len(values) - 672)
        if not np.isnan(window := values[start : start + 672]).any():
            yield window


def heart_rate(folder: Path, rng: np.random.Generator, is_tuning: bool = False) -> Iterator[np.ndarray]:
    table = pd.read_parquet(folder / "fetal_heart_rate" / f"{'train' if is_tuning else 'test'}.parquet")
    yield from rng.permutation(np.stack(table.series)).astype(float)


def plant(length: int, unit: float, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], float]:
    """Parts sized in `unit`, the base's standard deviation, and the period of the season."""
    t, sign = np.arange(length), lambda: rng.choice([-1, 1])
    period = rng.uniform(7, length / 8)
    period = round(period) if rng.random() < 0.5 else period
    phase = 2 * np.pi * t / period + rng.uniform(0, 2 * np.pi)
    waves = [np.sin(phase), np.sin(phase) + 0.5 * np.sin(2 * phase + 1), signal.sawtooth(phase), signal.square(phase)]
    spikes = np.zeros(length)
    spikes[rng.choice(np.arange(5, length - 5), 4, replace=False)] = rng.uniform(6, 10, 4)
    parts = {
        "trend": sign() * rng.uniform(6, 12) * (t / length) ** rng.choice([1, 2]),
        "season": rng.uniform(1.5, 3) * waves[rng.integers(4)],
        "shift": sign() * rng.uniform(4, 7) * (t >= rng.uniform(0.2, 0.8) * length),
        "spikes": spikes,
        "noise": rng.normal(0, rng.uniform(0.3, 0.6), length),
    }
    return {name: unit * part for name, part in parts.items()}, period


def score(change: np.ndarray, name: str, parts: dict[str, np.ndarray], base: np.ndarray) -> tuple[float, float, float]:
    others = [part for other, part in parts.items() if other != name] + [base]
    design = np.column_stack([parts[name], *others, np.ones(len(base))])
    weights = np.linalg.lstsq(design, change)[0]
    return -weights[0], np.abs(weights[1:-1]).max(), np.std(change + parts[name]) / np.std(sum(others))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--series", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    edit, rng = pipeline("time-series-editing"), np.random.default_rng(args.seed)
    sources = {"smooth": smooth(rng), "autoregressive": autoregressive(rng)}
    if args.data:
        sources |= {"air quality": air_quality(args.data, rng), "heart rate": heart_rate(args.data, rng)}
    print("| Base | Part | Removed | Others changed | Error | Error of no edit |\n|---|---|---|---|---|---|")
    for source, bases in sources.items():
        rows: dict[str, list] = {}
        for _, base in zip(range(args.series), bases, strict=False):
            parts, period = plant(len(base), base.std(), rng)
            values = base + sum(parts.values())
            changes = {name: edit(values, instruction=text)["series"] - values for name, text in INSTRUCTIONS.items()}
            for method, robust in (("season, STL", False), ("season, robust STL", True)):
                changes[method] = -STL(values, round(period), robust=robust).fit().seasonal
            for method, change in changes.items():
                name = method.partition(",")[0]
                rows.setdefault(method, []).append(
                    [*score(change, name, parts, base), score(0 * change, name, parts, base)[2]]
                )
        for method, scores in sorted(rows.items()):
            print(f"| {source} | {method} |", " | ".join(f"{value:.1%}" for value in np.median(scores, axis=0)), "|")


if __name__ == "__main__":
    main()
