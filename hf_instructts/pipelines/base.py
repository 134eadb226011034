"""What both pipelines share: one series or many, arguments per series, batches, and naming a bad row."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import repeat
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from transformers import Pipeline
from transformers.utils.logging import tqdm

from ..core.base import InstructTSPreTrainedModel
from ..core.devices import has_usable_accelerator
from ..core.errors import Refusal
from ..core.series import count_values, is_one_series

_END = object()
VALUES_PER_BATCH = 2**20  # a batch ends early once it holds this many, so that long series come a few at a time


class SeriesPipeline(Pipeline):
    """Base of the pipelines.

    A subclass's `__call__` hands its input to `run_examples`. An example is a dict of `"series"`, the per-series
    arguments, and `"row"`: the data set row or dict that the series came in, or `{}`. `preprocess` takes one example,
    `_forward` a list of what `preprocess` returned, and `postprocess` one item of the list that `_forward` returned.
    """

    _load_processor = _load_image_processor = _load_video_processor = False
    _load_feature_extractor = _load_tokenizer = False

    def __init__(self, model: InstructTSPreTrainedModel, **kwargs: Any) -> None:
        if kwargs.get("device") is None and not has_usable_accelerator():
            kwargs["device"] = "cpu"
        super().__init__(model, **kwargs)
        if self.device.type == "mps" and not model.runs_on_apple_gpus:
            raise Refusal("This model needs operations that Apple's GPUs lack, such as float64. Use the device cpu.")

    def run_examples(
        self, inputs: Any, per_series: dict[str, Any], batch_size: int | None = None, **kwargs: Any
    ) -> Any:
        """Return a result for one series, a list for a list or `Dataset`, and an iterator for a stream.

        Args:
            inputs: One series, or many.
            per_series: Arguments by name. With many series, a list holds a value for each.
            batch_size: How many series go through the model together.
            kwargs: Passed to `_sanitize_parameters`.
        """
        stored = (self._preprocess_params, self._forward_params, self._postprocess_params)
        params = [{**old, **new} for old, new in zip(stored, self._sanitize_parameters(**kwargs), strict=True)]
        if is_one_series(inputs):
            return self._run_batch([_example(inputs, per_series)], *params)[0]
        size = batch_size or self._batch_size or self.model.series_per_batch
        if not isinstance(size, Integral) or int(size) < 1:
            raise Refusal(f"`batch_size` must be a whole number from 1 up, not {size!r}.")
        results = self._run_stream(_examples(inputs, per_series), int(size), params)
        total = len(inputs) if isinstance(inputs, Sized) else None
        shown = iter(tqdm(results, total=total, unit="series", delay=3, leave=False))
        return shown if total is None else list(shown)

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Save the model. The inherited method would also write this installation's paths into its config."""
        self.model.save_pretrained(save_directory, **kwargs)

    def _run_batch(self, examples: list[dict], preprocess: dict, forward: dict, postprocess: dict) -> list:
        prepared = [self.preprocess(example, **preprocess) for example in examples]
        with self.device_placement(), self.get_inference_context()():
            outputs = self._forward(prepared, **forward)
        return [self.postprocess(output, **postprocess) for output in outputs]

    def _run_stream(self, examples: Iterator[dict], size: int, params: list[dict]) -> Iterator:
        done = 0
        for batch in _batches(examples, size):
            yield from self._run_or_name(batch, done, params)
            done += len(batch)

    def _run_or_name(self, batch: list[dict], first: int, params: list[dict]) -> Iterator:
        """Run a batch. Rows are independent, so halving finds a bad one and delivers those before it."""
        try:
            results = self._run_batch(batch, *params)
        except Refusal as refusal:
            if len(batch) == 1:
                refusal.position = first
                raise
        else:
            yield from results
            return
        half = len(batch) // 2
        yield from self._run_or_name(batch[:half], first, params)
        yield from self._run_or_name(batch[half:], first + half, params)


def _batches(examples: Iterator[dict], size: int) -> Iterator[list[dict]]:
    batch, values = [], 0
    try:
        for example in examples:
            batch.append(example)
            values += count_values(example["series"]) + (
                int(n) if isinstance(n := example.get("length"), Integral) else 0
            )
            if len(batch) == size or values >= VALUES_PER_BATCH:
                yield batch
                batch, values = [], 0
    except Exception:
        if batch:  # what was taken from a stream before it failed cannot be taken again
            yield batch
        raise
    if batch:
        yield batch


def is_per_series(value: Any) -> bool:
    """Whether an argument holds a value for each series. A tuple is one value, as a span is."""
    if isinstance(value, np.ndarray | pd.Series):
        return value.ndim > 0
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | tuple | Mapping)


def _example(item: Any, arguments: dict[str, Any]) -> dict:
    if not isinstance(item, Mapping):
        return {"series": item, "row": {}, **arguments}
    if "series" not in item:
        raise Refusal(f"A row needs a 'series' column; this one has {list(item)}.")
    return {"series": item["series"], "row": item, **arguments}


def _examples(inputs: Iterable, per_series: dict[str, Any]) -> Iterator[dict]:
    columns = {}
    for name, value in per_series.items():
        if (
            is_per_series(value)
            and isinstance(inputs, Sized)
            and isinstance(value, Sized)
            and len(value) != len(inputs)
        ):
            raise Refusal(f"There are {len(inputs)} series but {len(value)} values of `{name}`.")
        columns[name] = iter(value) if is_per_series(value) else repeat(value)
    for position, item in enumerate(inputs):
        arguments = {name: next(column, _END) for name, column in columns.items()}
        if short := [name for name, value in arguments.items() if value is _END]:
            raise Refusal(f"`{short[0]}` ran out of values at series {position}.")
        try:
            example = _example(item, arguments)
        except Refusal as refusal:
            refusal.position = position
            raise
        yield example
