"""Time and memory at the usual size and at ten times it."""

import tempfile
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from speed_tools import MIX, SHAPES, classifier, crowded, editor, labelled, peak_megabytes, seconds, synthetic
from statsmodels.tsa.seasonal import STL

from hf_instructts import describe

_FIVE_EDITS = MIX[5].format(20)


def _row(feature: str, size: int, prepare: Callable[[int], Callable[[], object]]) -> dict:
    """`prepare(size)` makes the input and returns the work."""
    works = [prepare(size), prepare(10 * size)]
    times, peaks = [seconds(work) for work in works], [peak_megabytes(work) for work in works]
    return {
        "Feature": feature,
        "Size": f"{size:,}",
        "Seconds": f"{times[0]:.3f}",
        "At ten times": f"{times[1]:.3f}",
        "Peak MB": f"{peaks[0]:,.1f}",
        "MB at ten times": f"{peaks[1]:,.1f}",
    }


def _with_calendar(values: np.ndarray) -> pd.Series:
    """The values every five minutes, with a daily, a weekly and a yearly cycle."""
    times = pd.date_range("2010", periods=len(values), freq="5min")
    cycles = np.sin(2 * np.pi * times.hour / 24) + (times.day_of_week > 4) + np.sin(2 * np.pi * times.month / 12)
    return pd.Series(values + values.std() * cycles, times)


def rows(options: Namespace) -> list[dict]:
    ready, flow, size, seed = editor("ready"), editor("flow"), options.series, options.seed
    short = synthetic(size, seed)

    def one(work: Callable[[np.ndarray], object]) -> Callable[[int], Callable[[], object]]:
        def prepare(length: int) -> Callable[[], object]:
            (values,) = crowded(1, length, seed)
            return lambda: work(values)

        return prepare

    def stream(count: int) -> Callable[[], object]:
        return lambda: deque(ready(islice(cycle(short), count), MIX[1].format(20)), maxlen=0)

    ready(short[:2], [_FIVE_EDITS, MIX[1].format(20)])
    flow(short[0], "No seasonal pattern.")
    return [
        _row("Ready editor, five edits: points", 1_000, one(lambda values: ready(values, _FIVE_EDITS))),
        _row("Ready editor, five edits: points", 10 * size, one(lambda values: ready(values, _FIVE_EDITS))),
        _row("`describe`, dated: points", 10 * size, one(lambda values: describe(_with_calendar(values)))),
        _row("STL, told a period of 24: points", size, one(lambda values: STL(values, 24).fit())),
        _row("Ready editor, a stream: series of 200 points", size // 10, stream),
        _row("Flow editor: points", size // 2, one(lambda values: flow(values, "No seasonal pattern."))),
        *_classifier_rows(size // 20, seed),
    ]


def _classifier_rows(size: int, seed: int) -> list[dict]:
    shape = list(SHAPES)[1]
    series = list(labelled(shape, size, seed).with_format("numpy")["series"])
    with tempfile.TemporaryDirectory() as folder:

        def training(count: int) -> Callable[[], Any]:
            labelled(shape, count, seed).to_parquet(data := Path(folder, f"{count}.parquet"))
            return lambda: classifier(data, Path(folder, "model"))

        def stream(count: int) -> Callable[[], object]:
            return lambda: deque(classify(islice(cycle(series), count)), maxlen=0)

        classify = training(size)()
        return [
            _row("Classifier, a stream: series of 178 points", size, stream),
            _row("Classifier's recipe, without its training steps: rows", size, training),
        ]
