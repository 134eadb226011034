"""Implicit features: texts that are computed from a series, for the classifier's prompt."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from transformers.utils.logging import tqdm

from ....core.errors import Refusal
from .captions import Captioner, caption_settings
from .functions import function_settings, load_function, register_feature, registered_function
from .statistics import describe_statistics

__all__ = ["check_features", "describe_series", "feature_settings", "load_function", "register_feature"]

VERSION = 1  # of the wording and the plot. Later releases go on computing earlier versions as they were.
CHUNK_ROWS, CHUNK_VALUES = 8, 10_000_000


def feature_settings(spec: str) -> dict[str, Any]:
    """What a checkpoint stores of one feature. Its `name` introduces it in the prompt.

    Args:
        spec: `statistics`, `caption`, `caption:MODEL`, `FILE.py:FUNCTION`, `module:function`, or the name of a
            registered function.
    """
    kind, _, model = spec.partition(":")
    if spec == "statistics":
        settings = {"name": spec, "kind": spec}
    elif kind == "caption":
        settings = {"name": kind, "kind": kind, **caption_settings(model)}
    else:
        settings = function_settings(spec)
    return settings | {"version": VERSION}


def check_features(features: list[dict[str, Any]]) -> None:
    """Raise a `Refusal`, with the remedy, if these features cannot be computed as they were in training."""
    names = [feature["name"] for feature in features]
    for feature in features:
        if names.count(feature["name"]) > 1:
            raise Refusal(f"Two features are called {feature['name']!r}. Give each only once.")
        if feature["kind"] not in ("statistics", "caption", "function") or feature["version"] > VERSION:
            raise Refusal(f"The feature {feature['name']!r} comes from a later release. Upgrade hf_instructts.")
        if feature["kind"] == "function":
            registered_function(feature)


def describe_series(
    features: list[dict[str, Any]],
    series: Sequence[np.ndarray],
    task: str,
    contexts: Sequence[str],
    device: torch.device | str | None = None,
) -> list[dict[str, str]]:
    """For each series, the text of each feature, by name.

    Args:
        features: Results of `feature_settings`.
        series: Arrays of shape `(channels, time)`, NaN at gaps. They are read once, a few at a time.
        task: The domain's instruction.
        contexts: Each series' context in words, or "".
        device: Where a caption model runs. By default, on the accelerator if there is one.
    """
    check_features(features)
    if len(contexts) != len(series):
        raise Refusal(f"There are {len(series):,} series and {len(contexts):,} contexts.")
    if not features:
        return [{} for _ in range(len(series))]
    describers = {feature["name"]: _describer(feature, task, device) for feature in features}
    texts: list[dict[str, str]] = []
    chunk: list[np.ndarray] = []
    with tqdm(total=len(series), desc="Describing series", delay=5, leave=False) as progress:
        for stop in range(1, len(series) + 1):
            chunk.append(np.atleast_2d(np.asarray(series[stop - 1], np.float64)))
            if len(chunk) == CHUNK_ROWS or sum(one.size for one in chunk) >= CHUNK_VALUES or stop == len(series):
                worded = [contexts[row] for row in range(len(texts), stop)]
                columns = [describe(chunk, worded) for describe in describers.values()]
                texts += [dict(zip(describers, row, strict=True)) for row in zip(*columns, strict=True)]
                progress.update(len(chunk))
                chunk = []
    return texts


def _describer(
    feature: dict[str, Any], task: str, device: torch.device | str | None
) -> Callable[[list[np.ndarray], list[str]], list[str]]:
    if feature["kind"] == "caption":
        return Captioner(feature, task, device)
    describe = describe_statistics if feature["kind"] == "statistics" else registered_function(feature)
    return lambda chunk, contexts: [describe(values) for values in chunk]
