"""Each operation through the pipeline with `plan=`, beside the line of pandas or SciPy that does the same."""

import time
from argparse import Namespace
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import signal
from transformers import pipeline

from hf_instructts import edits
from hf_instructts.core.words import number

REPEATS = 5
SHORT = 100  # points in each series of the long table


def butter(x: pd.Series, edges: float | list[float], band: str) -> np.ndarray:
    return signal.sosfiltfilt(signal.butter(4, edges, band, fs=1, output="sos"), x)


def hampel(x: pd.Series) -> pd.Series:
    median = x.rolling(7, 1, center=True).median()
    distance = (x - median).abs()
    return x.mask(distance > 3 * 1.4826 * distance.rolling(7, 1, center=True).median(), median)


def spikes(x: pd.Series) -> pd.Series:
    x = x.copy()
    x.iloc[np.random.default_rng(0).choice(len(x), 5, replace=False)] += 50
    return x


def stuck(x: pd.Series) -> pd.Series:
    x = x.copy()
    x.iloc[20:41] = x.iloc[20]
    return x


def steps(x: pd.Series) -> np.ndarray:
    return np.arange(len(x))


# The step, the line for one series, and pandas' own method for groups. "each" has none, and so runs the line for each
# group; `None` treats all rows alike, and so needs no `groupby`.
CASES: list[tuple[edits.Operation, Callable, Callable | str | None]] = [
    (edits.Change(10), lambda x: x + 10, None),
    (
        edits.Change("20%", where=edits.Calendar(weekdays="sunday")),
        lambda x: x.mask(x.index.day_of_week == 6, x * 1.2),
        None,
    ),
    (edits.Set(0, where=edits.Values(above=108)), lambda x: x.mask(x > 108, 0), None),
    (edits.Clip(upper=105), lambda x: x.clip(upper=105), None),
    (edits.Clip("p1", "p99"), lambda x: x.clip(*x.quantile([0.01, 0.99])), "each"),
    (edits.Round(1), lambda x: x.round(1), None),
    (edits.Log(), np.log, None),
    (edits.Absolute(), np.abs, None),
    (edits.FillGaps("linear"), lambda x: x.interpolate(), "each"),
    (edits.FillGaps("forward"), lambda x: x.ffill(), lambda g, x: g.ffill()),
    (edits.Rescale("total", 1), lambda x: x / x.sum(), lambda g, x: x / g.transform("sum")),
    (
        edits.Standardise(),
        lambda x: (x - x.mean()) / x.std(),
        lambda g, x: (x - g.transform("mean")) / g.transform("std"),
    ),
    (
        edits.MinMax(),
        lambda x: (x - x.min()) / (x.max() - x.min()),
        lambda g, x: (x - (low := g.transform("min"))) / (g.transform("max") - low),
    ),
    (edits.Difference(), lambda x: x.diff(), lambda g, x: g.diff()),
    (edits.PercentChange(), lambda x: x.pct_change(), lambda g, x: g.pct_change()),
    (edits.Cumulative(), lambda x: x.cumsum(), lambda g, x: g.cumsum()),
    (edits.Delay(3), lambda x: x.shift(3), lambda g, x: g.shift(3)),
    (edits.Reverse(), lambda x: pd.Series(x.to_numpy()[::-1], x.index), "each"),
    (edits.Stuck(where=edits.Between(20, 40)), stuck, "each"),
    *(
        (
            edits.Rolling(24, name),
            lambda x, name=name: x.rolling(24, 1).agg(name),
            lambda g, x, name=name: g.rolling(24, 1).agg(name),
        )
        for name in ("mean", "median", "max")
    ),
    (
        edits.ExponentialSmoothing(0.3),
        lambda x: x.ewm(alpha=0.3, adjust=False).mean(),
        lambda g, x: g.ewm(alpha=0.3, adjust=False).mean(),
    ),
    (edits.SavitzkyGolay(), lambda x: signal.savgol_filter(x, 11, 2), "each"),
    (edits.Hampel(), hampel, "each"),
    (edits.LowPass(10), lambda x: butter(x, 0.1, "lowpass"), "each"),
    (edits.BandPass(20, 5), lambda x: butter(x, [0.05, 0.2], "bandpass"), "each"),
    (edits.Notch(5), lambda x: signal.filtfilt(*signal.iirnotch(0.2, 30, fs=1), x), "each"),
    (edits.Grow("0.0001%", 1), lambda x: x * 1.000001 ** steps(x), lambda g, x: x * 1.000001 ** g.cumcount()),
    (edits.AddTrend(0.5, per=1), lambda x: x + 0.5 * steps(x), lambda g, x: x + 0.5 * g.cumcount()),
    (
        edits.AddCycle(24, 3),
        lambda x: x + 3 * np.sin(2 * np.pi * steps(x) / 24),
        lambda g, x: x + 3 * np.sin(2 * np.pi * g.cumcount() / 24),
    ),
    (edits.AddNoise(2), lambda x: x + np.random.default_rng(0).normal(0, 2, len(x)), None),
    (edits.AddSpikes(50, count=5), spikes, "each"),
    (edits.Volatility(2, drift=True), lambda x: x.iloc[0] * (1 + 2 * x.pct_change().fillna(0)).cumprod(), "each"),
]


def milliseconds(call: Callable, *args: object, **kwargs: object) -> float:
    """The least CPU time of a few calls, or of one if that is slow."""
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < 1:
        start = time.process_time()
        call(*args, **kwargs)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def by_group(table: pd.DataFrame, line: Callable, method: Callable | str) -> object:
    groups = table.groupby("store").sales
    return groups.transform(line) if isinstance(method, str) else method(groups, table.sales)


def rows(options: Namespace) -> list[dict]:
    edit, rng, count = pipeline("time-series-editing"), np.random.default_rng(options.seed), options.series
    values = 100 + 5 * np.sin(np.arange(count * SHORT) / 9) + rng.normal(0, 1, count * SHORT)
    gaps, days = rng.random(len(values)) < 0.01, np.tile(pd.date_range("2024", periods=SHORT), count)
    table = []
    for step, line, method in CASES:
        own = np.where(gaps, np.nan, values) if isinstance(step, edits.FillGaps) else values
        series = pd.Series(own, pd.date_range("2020", periods=len(own), freq="min"))
        ours, theirs = milliseconds(edit, series, plan=step), milliseconds(line, series)
        row = {"Step": f"`{step!r}`", "One series, ms": f"{ours:.1f}", "Times the line": f"{ours / theirs:.1f}"}
        frame = pd.DataFrame({"store": np.arange(count).repeat(SHORT), "date": days, "sales": own})
        ours = milliseconds(edit, frame, plan=step, id_column="store")
        ratio = number(float(f"{milliseconds(by_group, frame, line, method) / ours:.2g}")) if method else ""
        table.append(
            row
            | {"Long table, ms": f"{ours:.0f}", "Times faster than `groupby`": ratio + " (each)" * (method == "each")}
        )
    return table
