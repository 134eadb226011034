"""What both pipelines share: one series or many, arguments per series, batches, and naming a bad row."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import islice, repeat
from typing import Any

import numpy as np
import pandas as pd
from transformers import Pipeline
from transformers.utils.logging import tqdm

from .series import is_one_series

_END = object()


class SeriesPipeline(Pipeline):
    """Base of the pipelines.

    A subclass's `__call__` hands its input to `run_examples`. An example is a dict of `"series"`, the per-series
    arguments, and `"row"`: the data set row or dict that the series came in, or `{}`. `preprocess` takes one example,
    `_forward` a list of what `preprocess` returned, and `postprocess` one item of the list that `_forward` returned.
    """

    _load_processor = _load_image_processor = _load_video_processor = False
    _load_feature_extractor = _load_tokenizer = False
    default_batch_size = 64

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
        size = batch_size or self._batch_size or self.default_batch_size
        results = self._run_stream(_examples(inputs, per_series), size, params)
        if not isinstance(inputs, Sized):
            return results
        return list(tqdm(results, total=len(inputs), unit="series", delay=3, leave=False))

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
        while batch := list(islice(examples, size)):
            try:
                yield from self._run_batch(batch, *params)
            except ValueError:
                # Rows are independent, so running them singly finds the bad one and delivers those before it.
                for position, example in enumerate(batch, done):
                    try:
                        yield from self._run_batch([example], *params)
                    except ValueError as error:
                        raise ValueError(f"Series {position}: {error}") from None
            done += len(batch)


def is_per_series(value: Any) -> bool:
    """Whether an argument holds a value for each series. A tuple is one value, as a span is."""
    if isinstance(value, np.ndarray | pd.Series):
        return value.ndim > 0
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | tuple | Mapping)


def _example(item: Any, arguments: dict[str, Any]) -> dict:
    if not isinstance(item, Mapping):
        return {"series": item, "row": {}, **arguments}
    if "series" not in item:
        raise ValueError(f"A row needs a 'series' column; this one has {list(item)}.")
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
            raise ValueError(f"There are {len(inputs)} series but {len(value)} values of `{name}`.")
        columns[name] = iter(value) if is_per_series(value) else repeat(value)
    for position, item in enumerate(inputs):
        arguments = {name: next(column, _END) for name, column in columns.items()}
        if short := [name for name, value in arguments.items() if value is _END]:
            raise ValueError(f"`{short[0]}` ran out of values at series {position}.")
        yield _example(item, arguments)
