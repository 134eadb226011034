"""Clocks, inputs and editors that the sections of speed.py share."""

import io
import os
import time
import tracemalloc
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from precision import autoregressive, plant
from transformers import pipeline

from hf_instructts import InstructTSEditor, InstructTSEditorConfig
from hf_instructts.data.synthetic import build_synthetic
from hf_instructts.data.templates import SYNTHETIC
from hf_instructts.training import classifier as recipe

# The fixed mix: one instruction of each kind. The number makes each one new.
KINDS = {
    "Scale the trend": "Make the trend {}% steeper.",
    "Scale the seasonality": "Make the seasonality {}% stronger.",
    "Scale level shifts": "Shrink the level shifts by {}%.",
    "Scale spikes": "Make the spikes {}% smaller.",
    "Scale the noise": "Reduce the noise by {}%.",
    "Five edits at once": "Remove the cycle, the spikes and the shift, halve the noise and steepen the trend by {}%.",
    "Add a trend": "Add an upward trend of {} in total.",
    "Add a cycle": "Add a cycle with period 25 and amplitude {}.",
    "Add a spike": "Add a spike of {} at step 20.",
    "Add noise": "Add noise with standard deviation {}.",
}
MIX = list(KINDS.values())
# These go through the writer as well as the tagger.
JOBS = [
    "Cap the values at {}.",
    "Raise the last 50 points by {}%.",
    "Take a rolling mean of 7 points, then add {}.",
    "The sensor reads {} too high from step 100 on, so please subtract that.",
]
# For the trained editor, commands and the statement that each asks for. Spaces at its end make one new.
CONDITIONS = {
    f"{command}.{{spaces}}": SYNTHETIC[name][level]
    for command, name, level in (
        ("Remove the trend", "trend", "none"),
        ("Add an upward linear trend", "trend", "upward linear"),
        ("Add a downward quadratic trend", "trend", "downward quadratic"),
        ("Remove the seasonal pattern", "seasonality", "absent"),
        ("Add a seasonal pattern", "seasonality", "present"),
        ("Remove the sharp shifts", "shift", "none"),
        ("Add an upward shift", "shift", "upward"),
        ("Add a downward shift", "shift", "downward"),
        ("Reduce the variability", "variability", "low"),
        ("Increase the variability", "variability", "high"),
    )
}
# The channels, lengths and labels of the classifier's four sets.
SHAPES = {
    "Digits, 13 × 25 to 55": (13, (25, 55), "zero,one,two,three,four,five,six,seven,eight,nine"),
    "Epilepsy, 178": (1, (178, 178), "seizure,no seizure"),
    "Fetal heart rate, 300": (1, (300, 300), "bradycardia,no bradycardia"),
    "Activities, 9 × 128": (9, (128, 128), "walking,walking upstairs,walking downstairs,sitting,standing,lying down"),
}
_NUMBERS = count()


def seconds(work: Callable[[], object]) -> float:
    """The CPU time of a call."""
    start = time.process_time()
    work()
    return time.process_time() - start


def peak_megabytes(work: Callable[[], object]) -> float:
    """The most that a call has allocated at once through Python and NumPy. Tensors are not seen."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def instructions(templates: Sequence[str], size: int, distinct: bool) -> list[str]:
    """`size` instructions that no editor has seen, from the templates in turn: all different, or one per template."""

    def new(template: str) -> str:
        number = next(_NUMBERS)
        return template.format(f"{10 + number / 1000 % 80:.3f}", spaces=" " * (number % 1000))

    shared = [new(template) for template in templates]
    return [new(templates[i % len(shared)]) if distinct else shared[i % len(shared)] for i in range(size)]


def per_call(edit: Any, series: Sequence[np.ndarray], templates: Sequence[str]) -> float:
    """The mean seconds of a call with one series and a new instruction."""
    calls = list(zip(series, instructions(templates, len(series), distinct=True), strict=True))
    return seconds(lambda: [edit(*call) for call in calls]) / len(series)


def per_series(edit: Any, series: Sequence[np.ndarray], templates: Sequence[str], distinct: bool) -> float:
    """The seconds for each series of one call with all of them."""
    texts = instructions(templates, len(series), distinct)
    return seconds(lambda: edit(series, texts)) / len(series)


def beside_paper(call: str, series: object, ours: float, papers: float) -> dict:
    """A row that compares two times for one series."""
    times = {"ms a series": f"{1e3 * ours:.2f}", "The paper's": f"{1e3 * papers:.2f}"}
    return {"Call": call, "Series": series, **times, "Ratio": f"{papers / ours:.1f}"}


@cache
def synthetic(size: int, seed: int) -> list[np.ndarray]:
    """Series of the editing paper's synthetic set, of 200 points, in a random order."""
    values = np.array(build_synthetic(size // 40 + 10, seed)["train"].with_format("numpy")["series"][:], float)
    return list(np.random.default_rng(seed).permutation(values)[:size])


def crowded(size: int, length: int, seed: int) -> list[np.ndarray]:
    """The slow case: a trend, a cycle, a level shift, spikes and noise, all at once, on an autoregressive base."""
    rng, series = np.random.default_rng(seed), []
    for _ in range(size):
        base = next(autoregressive(rng, length))
        series.append(base + sum(plant(length, base.std(), rng)[0].values()))
    return series


def labelled(shape: str, size: int, seed: int) -> Dataset:
    """Random walks of one of `SHAPES`, with its labels in turn."""
    rng, (channels, lengths, labels) = np.random.default_rng(seed), SHAPES[shape]
    series = [rng.normal(size=(channels, n)).cumsum(1).tolist() for n in rng.integers(*lengths, size, endpoint=True)]
    return Dataset.from_dict({"series": series, "label": np.resize(labels.split(","), size)})


def classifier(data: Path, output: Path, flags: str = "") -> Any:
    """The pipeline of a classifier that the recipe has made, with one training step of each kind."""
    flags += " --max_steps 1 --quantizer_steps 1 --save_strategy no --eval_strategy no --disable_tqdm true"
    with redirect_stdout(io.StringIO()):
        recipe.main([f"--dataset_name={data}", f"--output_dir={output}", "--overwrite_output_dir", *flags.split()])
    return pipeline("time-series-classification", model=str(output), device="cpu")


@cache
def editor(kind: str) -> Any:
    """The pipeline of the "ready" editor, of an untrained "paper" one, or of the "flow" that `editing.py` trains."""
    model = {"ready": None, "flow": os.environ.get("FLOW_EDITOR", "out/editing/synthetic-flow")}.get(kind)
    if kind == "paper":
        torch.manual_seed(0)
        statements = {text: index for index, levels in enumerate(SYNTHETIC.values()) for text in levels.values()}
        config = InstructTSEditorConfig(
            decoder=kind, statements=list(statements), statement_attributes=list(statements.values())
        )
        model = InstructTSEditor(config).eval()
    edit = pipeline("time-series-editing", model=model, device="cpu")
    per_call(edit, synthetic(len(MIX), 0), list(CONDITIONS) if kind == "flow" else MIX)
    return edit


@cache
def papers_batch(size: int, seed: int, distinct: bool) -> float:
    """The paper's seconds for each series of a batch over the mix."""
    return per_series(editor("paper"), synthetic(size, seed), MIX, distinct)
