"""How near "Remove the seasonality." comes to the seasonal adjustment that statistics offices publish.

    python benchmarks/seasons.py FOLDER [--x13 PROGRAM] [--half tuning]

FOLDER holds `seasonal_pairs/pairs.parquet`, with the columns `name`, `date`, `raw` and `adjusted`, and in `real/`
Prophet's example files as `pedestrians.csv`, `yosemite.csv` and `page_views.csv`. The distance is the
root mean square of the difference from the official series, over that of no edit. The sorted names go in turn to the
tuning half and the report half. X-13 is conda-forge's `x13as`, whose program is `x13as_ascii`.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa.seasonal import MSTL, STL
from transformers import pipeline

import hf_instructts

Method = Callable[[pd.Series], np.ndarray]
X13_SPEC = """series {{ start={start} period={period} file="values.dat" }}
transform {{ function=auto }}
arima {{ model=(0 1 1)(0 1 1) }}
outlier {{ }}
estimate {{ maxiter=5000 }}
{adjustment}
"""
X13_ADJUSTMENTS = {"X-11": ("x11 { save=d11 }", "d11"), "SEATS": ("seats { save=s11 }", "s11")}


def read_pairs(folder: Path, half: str) -> list[pd.DataFrame]:
    table = pd.read_parquet(folder / "seasonal_pairs" / "pairs.parquet")
    pairs = [pair.set_index("date") for _, pair in table.groupby("name", sort=True)]
    return pairs[half == "report" :: 2]


def on_a_grid(adjust: Callable[[pd.Series, int], np.ndarray], raw: pd.Series) -> np.ndarray:
    """Give a rival its period, and straight lines across skipped dates."""
    period = round(pd.Timedelta(days=365.25) / raw.index.to_series().diff().median())
    regular = raw.asfreq({4: "QS", 12: "MS", 52: "7D"}[period]).interpolate()
    return pd.Series(adjust(regular, period), regular.index)[raw.index].to_numpy()


def stl(raw: pd.Series, period: int, logarithm: bool, **options: object) -> np.ndarray:
    values = np.log(raw.to_numpy()) if logarithm else raw.to_numpy()
    adjusted = values - STL(values, period, **options).fit().seasonal
    return np.exp(adjusted) if logarithm else adjusted


def mstl(raw: pd.Series, period: int, logarithm: bool, **options: object) -> np.ndarray:
    values = np.log(raw.to_numpy()) if logarithm else raw.to_numpy()
    adjusted = values - MSTL(values, periods=period, stl_kwargs=options).fit().seasonal
    return np.exp(adjusted) if logarithm else adjusted


def x13(raw: pd.Series, period: int, program: Path, adjustment: str) -> np.ndarray:
    """X-13's adjustment, or NaN where it gives none, as for weekly series."""
    (spec, table), first = X13_ADJUSTMENTS[adjustment], raw.index[0]
    start = f"{first.year}.{(first.month - 1) * period // 12 + 1}"
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "values.dat"), raw.to_numpy(), "%.6f")
        Path(folder, "run.spc").write_text(X13_SPEC.format(start=start, period=period, adjustment=spec))
        subprocess.run([program.resolve(), "run"], cwd=folder, capture_output=True, check=False)
        result = Path(folder, f"run.{table}")
        return np.loadtxt(result, skiprows=2, usecols=1) if result.exists() else np.full(len(raw), np.nan)


def rivals(program: Path | None) -> dict[str, Method]:
    found = {}
    for logarithm, scale in ((False, ""), (True, ", of logarithms")):
        for window in (7, 13):
            found[f"Robust STL, seasonal={window}{scale}"] = partial(
                stl, logarithm=logarithm, robust=True, seasonal=window
            )
        found[f"MSTL{scale}"] = partial(mstl, logarithm=logarithm)
        found[f"Robust MSTL{scale}"] = partial(mstl, logarithm=logarithm, robust=True)
    for adjustment in X13_ADJUSTMENTS if program else ():
        found[f"X-13, {adjustment}"] = partial(x13, program=program, adjustment=adjustment)
    return {name: partial(on_a_grid, adjust) for name, adjust in found.items()}


def ours() -> dict[str, Method]:
    edit = partial(pipeline("time-series-editing"), instruction="Remove the seasonality.")
    edit(np.arange(50.0))  # reads the instruction
    return {
        "hf_instructts": lambda raw: edit(raw)["series"].to_numpy(),
        "hf_instructts, without the dates": lambda raw: edit(raw.to_numpy())["series"],
    }


def cpu_seconds() -> float:
    """The CPU time of this process and of the programs that it has run."""
    return time.process_time() + sum(os.times()[2:4])


def report(name: str, method: Method, pairs: list[pd.DataFrame]) -> None:
    start = cpu_seconds()
    results = [method(pair.raw) for pair in pairs]
    seconds = cpu_seconds() - start
    distances = np.array(
        [
            np.linalg.norm(result - pair.adjusted) / np.linalg.norm(pair.raw - pair.adjusted)
            for result, pair in zip(results, pairs, strict=True)
        ]
    )
    done = distances[~np.isnan(distances)]
    figures = f"{np.median(done):.3f} | {np.mean(done > 0.999):.0%} | {1e3 * seconds / len(done):.1f}"
    print(f"| {name} | {len(done)} | {figures} |", flush=True)


def report_levels(folder: Path) -> None:
    """What removing a cycle does where there is none, and to the level of Prophet's example files in `real/`."""
    edit, rng = pipeline("time-series-editing"), np.random.default_rng(0)
    for frequency, length in (("MS", 60), ("MS", 360), ("B", 750), ("h", 1000)):
        dates = pd.date_range("1995", periods=length, freq=frequency)
        walks = [pd.Series(1000 + rng.normal(size=length).cumsum(), dates) for _ in range(200)]
        results = edit(walks, "Remove the seasonality.")
        changed = np.mean([not result["series"].equals(walk) for result, walk in zip(results, walks, strict=True)])
        print(f"Random walks of {length} points at frequency {frequency}: {changed:.1%} are changed.")
    pedestrians, yosemite, views = (
        pd.read_csv(folder / "real" / f"{name}.csv", index_col="ds", parse_dates=True).y
        for name in ("pedestrians", "yosemite", "page_views")
    )
    means = [
        one["2020-08":"2020-09"].mean()
        for one in (pedestrians, edit(pedestrians, "Remove the weekly pattern.")["series"])
    ]
    print("Pedestrians in August and September 2020: {:,.0f} before, {:,.0f} after.".format(*means))
    lowest = edit(yosemite, "Remove the daily cycle.")["series"].min()
    print(f"Yosemite's minimum: {yosemite.min()} before, {lowest:.1f} after.")
    cycles = {
        tuple(sorted(hf_instructts.describe(views.iloc[: len(views) - cut])["cycles"])) for cut in range(0, 721, 60)
    }
    print(f"The cycles of the page views, less their last 0 to 720 days: {cycles}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--x13", type=Path, help="the path of x13as_ascii")
    parser.add_argument("--half", choices=["report", "tuning"], default="report")
    args = parser.parse_args()
    pairs = read_pairs(args.folder, args.half)
    print("| Method | Series | Median distance | No better than no edit | ms a series |\n|---|---|---|---|---|")
    for name, method in (ours() | rivals(args.x13)).items():
        report(name, method, pairs)
    print()
    report_levels(args.folder)


if __name__ == "__main__":
    main()
