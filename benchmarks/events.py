"""How well level shifts and dips are found in real series.

    python benchmarks/events.py FOLDER [--half tuning]

FOLDER holds `air_quality/pm25.parquet`, `fetal_heart_rate/`, `seasonal_pairs/pairs.parquet` and `real/well_log.txt`.
The tuning half is the air before 2015, the training traces and the tuning pairs.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, product
from pathlib import Path

import numpy as np
import pandas as pd
import ruptures
from precision import air_quality, heart_rate
from seasons import read_pairs
from transformers import pipeline

import hf_instructts

Case = tuple[np.ndarray, list[int]]  # values, and where their shifts are
Finder = Callable[[np.ndarray], list[int]]
MARGIN = 5  # points, as in the Turing change point benchmark
WELL_LOG = [1074, 1530, 1686, 1866, 2058, 2412, 2475, 2532, 2592]  # marked on every sixth point
BRADYCARDIA = 100  # beats a minute


def economy(folder: Path, rng: np.random.Generator, half: str) -> Iterator[np.ndarray]:
    """Fifteen-year stretches of officially adjusted series."""
    pairs = [pair.adjusted.to_numpy() for pair in read_pairs(folder, half) if len(pair) > 180]
    while True:
        values = pairs[rng.integers(len(pairs))]
        yield values[(start := rng.integers(len(values) - 180)) : start + 180]


def with_shifts(base: np.ndarray, rng: np.random.Generator) -> Case:
    """None to three shifts of 1.5 to 5 times the base's standard deviation around a line."""
    steps = np.arange(len(base))
    unit = np.std(base - np.polynomial.Polynomial.fit(steps, base, 1)(steps))
    fifths = rng.choice(5, rng.integers(4), replace=False)
    positions = sorted(((fifths + rng.uniform(0.25, 0.75, len(fifths))) * len(base) / 5).astype(int).tolist())
    return base + sum(rng.choice([-1, 1]) * rng.uniform(1.5, 5) * unit * (steps >= at) for at in positions), positions


def planted(folder: Path, half: str, size: int) -> dict[str, list[Case]]:
    rng, is_tuning = np.random.default_rng(0), half == "tuning"
    bases = {
        "Air quality": air_quality(folder, rng, is_tuning),
        "Heart rate": heart_rate(folder, rng, is_tuning),
        "Economy": economy(folder, rng, half),
    }
    return {name: [with_shifts(base, rng) for base in islice(source, size)] for name, source in bases.items()}


def hits(found: list[int], true: list[int], margin: int = MARGIN) -> int:
    return sum(any(abs(position - other) <= margin for other in found) for position in true)


def f1(finder: Finder, cases: list[Case]) -> tuple[float, float, float]:
    """F1, precision and recall. The bases' own shifts count as false."""
    counts = [(hits(found := finder(values), true), len(found), len(true)) for values, true in cases]
    right, said, planted = np.sum(counts, 0)
    return 2 * right / (said + planted), right / max(said, 1), right / planted


def our_shifts(values: np.ndarray) -> list[int]:
    return [event["start"] for event in hf_instructts.describe(values)["events"] if event["kind"] == "level shift"]


def pelt(values: np.ndarray, kernel: str, penalty: float) -> list[int]:
    search = ruptures.KernelCPD(kernel, min_size=MARGIN).fit((values - values.mean()) / values.std())
    return search.predict(pen=penalty * np.log(len(values)))[:-1]


def rivals() -> dict[str, Finder]:
    settings = product(("linear", "rbf"), (0.5, 1, 2, 3, 5, 8, 12, 20))
    return {f"{kernel}, {cost} log n": partial(pelt, kernel=kernel, penalty=cost) for kernel, cost in settings}


def decelerations(folder: Path, half: str, size: int) -> None:
    table = pd.read_parquet(folder / "fetal_heart_rate" / f"{'train' if half == 'tuning' else 'test'}.parquet")
    edit = pipeline("time-series-editing")
    print("| Traces | Stay under 100 bpm | Time under it that is left | Points changed |\n|---|---|---|---|")
    for label, rows in table.groupby("label"):
        before = np.stack(rows.series.sample(size, random_state=0)).astype(float)
        after = np.array([result["series"] for result in edit(list(before), "Remove the dips.")])
        left = (after < BRADYCARDIA).sum() / max((before < BRADYCARDIA).sum(), 1)
        shares = (after.min(1) < BRADYCARDIA).mean(), left, (after != before).mean()
        print(f"| {len(before)}, {label} |", *(f"{share:.0%} |" for share in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["report", "tuning"], default="report")
    parser.add_argument("--series", type=int, default=150)
    args = parser.parse_args()
    print("| Base | F1 | Precision | Recall | F1 of ruptures | Its best setting |\n|---|---|---|---|---|---|")
    sets = planted(args.folder, args.half, args.series)
    for name, cases in (sets | {"All": [*chain(*sets.values())]}).items():
        best, setting = max((f1(finder, cases)[0], setting) for setting, finder in rivals().items())
        print(f"| {name} |", *(f"{score:.2f} |" for score in (*f1(our_shifts, cases), best)), setting, "|")
    found = our_shifts(np.loadtxt(args.folder / "real" / "well_log.txt"))
    print(f"\nWell log: {hits(found, WELL_LOG, 6 * MARGIN)} of {len(WELL_LOG)} shifts, among {len(found)} found.\n")
    decelerations(args.folder, args.half, args.series)


if __name__ == "__main__":
    main()
