"""Time and memory of the ready editor through the pipeline and the command, beside STL told the period.

python benchmarks/cost.py
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa.seasonal import STL
from transformers import pipeline

import hf_instructts  # noqa: F401

EVERYTHING = "Remove the seasonality, the spikes and the level shift, halve the noise and make the trend steeper."


def series(length: int, seed: int = 0) -> np.ndarray:
    rng, t = np.random.default_rng(seed), np.arange(length)
    values = 4 * t / length + 2 * np.sin(2 * np.pi * t / 24) + 3 * (t > 0.6 * length) + rng.normal(0, 0.3, length)
    values[rng.integers(length, size=3)] += 5
    return values


def seconds(work: Callable[[int], object], repeats: int) -> float:
    """The median time of `work(repeat)`."""
    times = []
    for repeat in range(repeats):
        start = time.perf_counter()
        work(repeat)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    edit, short = pipeline("time-series-editing"), [series(200, seed) for seed in range(200)]
    edit(short[0], instruction=EVERYTHING)
    for name, template in (
        ("scale a part", "Make the seasonality {}% stronger."),
        ("add a part", "Add a spike of {}."),
    ):
        new = seconds(lambda i, text=template: edit(short[i], instruction=text.format(i + 1)), 50)
        known = seconds(lambda i, text=template: edit(short[i], instruction=text.format(i + 1)), 50)
        print(f"200 points, {name}: {1e3 * new:.1f} ms with a new instruction, {1e3 * known:.1f} ms with a known one")
    print(f"A list of 200 such series: {200 / seconds(lambda _: edit(short, instruction=EVERYTHING), 1):.0f} a second")

    print("\n| Points | Remove the season | STL | Ratio | Five edits | Peak memory |\n|---|---|---|---|---|---|")
    for length, repeats in ((10_000, 9), (100_000, 3), (1_000_000, 1), (10_000_000, 1)):
        values = series(length)
        ours = seconds(lambda _, x=values: edit(x, instruction="Remove the seasonality."), repeats)
        stl = seconds(lambda _, x=values: STL(x, 24).fit(), repeats) if length <= 1_000_000 else np.nan
        five = seconds(lambda _, x=values: edit(x, instruction=EVERYTHING), repeats)
        tracemalloc.start()
        edit(values, instruction=EVERYTHING)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {length:,} | {ours:.3f} s | {stl:.3f} s | {stl / ours:.1f}x | {five:.3f} s | {peak / 1e6:,.0f} MB |")

    def run(*command: object) -> float:
        return seconds(
            lambda _: subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True), 3
        )

    print(f"\n`instructts --help`: {run('-m', 'instructts_cli', '--help'):.2f} s")
    print(f"Importing `PreTrainedModel`: {run('-c', 'from transformers import PreTrainedModel'):.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        for length in (1_000, 1_000_000):
            path = Path(folder) / "table.csv"
            pd.DataFrame({"time": pd.date_range("2000", periods=length, freq="h"), "y": series(length)}).to_csv(
                path, index=False
            )
            print(f"`instructts edit`, {length:,} rows: {run('-m', 'instructts_cli', 'edit', path, EVERYTHING):.1f} s")


if __name__ == "__main__":
    main()
