"""The `time-series-editing` pipeline."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from .editing import EditRequest, EditResult
from .pipeline_base import SeriesPipeline, is_per_series
from .series import MAX_VALUES, Series, is_one_series, read_series
from .timeline import Timeline

MAX_INSTRUCTION_CHARACTERS = 2_000


class TimeSeriesEditingPipeline(SeriesPipeline):
    """Edit series by instructions in plain language.

    ```python
    >>> import hf_instructts
    >>> from transformers import pipeline

    >>> edit = pipeline("time-series-editing")
    >>> edit([1, 2, 3, 4, 5], instruction="Remove the trend.")["series"]
    [3.0, 3.0, 3.0, 3.0, 3.0]
    ```
    """

    def __call__(self, inputs: Any, instruction: Any = None, **kwargs: Any) -> Any:
        """Edit one series or many. With many, any argument may be a list with a value for each.

        Args:
            inputs: A list of numbers, a `(time,)` or `(channels, time)` array or tensor, a `pandas.Series` or a
                `DataFrame`; a list, `Dataset` or stream of those; or `None`, to generate from the text alone.
            instruction: What to do. A list of instructions for one series gives a list of results.
            strength: 0 returns the input, 1 is the whole edit, and more exaggerates it.
            span: Positions `(start, stop)`, stop excluded, or two timestamps, both included. `None` leaves an end
                open. Values outside come back exactly.
            seed: Picks the variant of whatever is random in the edit.
            length: The number of points to generate when `inputs` is `None`.
            batch_size: How many series go through the model together.

        Returns:
            For each series, a dict of `"series"`, in the input's type, shape, index and units, and `"applied"`, what
            was done, in words. A stream gives an iterator of them.

        Raises:
            ValueError: If the input is bad or the request cannot be met.
        """
        batch_size = kwargs.pop("batch_size", None)
        arguments = {**self._preprocess_params, **self._sanitize_parameters(instruction=instruction, **kwargs)[0]}
        if isinstance(span := arguments.get("span"), list) and not any(isinstance(s, list | tuple) for s in span):
            arguments["span"] = tuple(span)
        if isinstance(instruction, list | tuple) and is_one_series(inputs):
            inputs = [{"series": inputs}] * len(instruction)
        if isinstance(instruction, tuple):
            arguments["instruction"] = list(instruction)
        if is_one_series(inputs) and (many := [name for name, value in arguments.items() if is_per_series(value)]):
            raise ValueError(f"`{many[0]}` holds several values, but there is one series.")
        return self.run_examples(inputs, arguments, batch_size)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        known = ("instruction", "strength", "span", "seed", "length")
        if unknown := [name for name in kwargs if name not in known]:
            raise TypeError(f"Unknown argument `{unknown[0]}`. The editing pipeline takes {', '.join(known)}.")
        return {name: value for name, value in kwargs.items() if value is not None}, {}, {}

    def preprocess(self, example: dict, **defaults: Any) -> tuple[Series | None, EditRequest]:
        # `__call__` has already merged the defaults into the example.
        instruction, strength, length = example.get("instruction"), example.get("strength"), example.get("length")
        seed = example.get("seed", 0)
        if not isinstance(instruction, str) or not instruction.strip():
            raise ValueError(f"`instruction` must be a text such as 'Remove the trend.', not {instruction!r}.")
        if len(instruction) > MAX_INSTRUCTION_CHARACTERS:
            raise ValueError(
                f"The instruction has {len(instruction):,} characters; the limit is {MAX_INSTRUCTION_CHARACTERS:,}."
            )
        if strength is not None and not (isinstance(strength, Real) and 0 <= float(strength) < np.inf):
            raise ValueError(f"`strength` must be a number from 0 up, not {strength!r}.")
        if not isinstance(seed, Integral) or int(seed) < 0:
            raise ValueError(f"`seed` must be a whole number from 0 up, not {seed!r}.")
        request = EditRequest(None, instruction, None if strength is None else float(strength), seed=int(seed))
        if example["series"] is None:
            if length is not None and not (isinstance(length, Integral) and 2 <= int(length) <= MAX_VALUES):
                raise ValueError(f"`length` must be a whole number from 2 to {MAX_VALUES:,}, not {length!r}.")
            if example.get("span") is not None:
                raise ValueError("`span` needs a series to edit. To generate one, name the place in the instruction.")
            request.length = None if length is None else int(length)
            return None, request
        if length is not None:
            raise ValueError("`length` is for generating from text alone; an edit keeps the length of its input.")
        series = read_series(example["series"])
        request.values, request.times, request.names = series.values, series.times, series.names
        if example.get("span") is not None:
            request.span = _positions(example["span"], series)
        return series, request

    def _forward(self, batch: list[tuple[Series | None, EditRequest]]) -> list[tuple]:
        if not hasattr(self.model, "edit"):
            raise TypeError(f"{type(self.model).__name__} is not an editor.")
        results = self.model.edit([request for _, request in batch])
        return [(*item, result) for item, result in zip(batch, results, strict=True)]

    def postprocess(self, output: tuple[Series | None, EditRequest, EditResult]) -> dict[str, Any]:
        series, request, result = output
        values = result.values
        if series is None:
            return {"series": values[0] if len(values) == 1 else values, "applied": result.applied}
        untouched = np.isnan(series.values)
        if request.span is not None:
            untouched[:, : request.span[0]] = untouched[:, request.span[1] :] = True
        values = np.where(untouched, series.values, values)
        if not (np.isfinite(values) | untouched).all():
            raise ValueError("The edit gives values too large for floating point. Ask for a smaller amount.")
        return {"series": series.restore(values), "applied": result.applied}


def _positions(span: Any, series: Series) -> tuple[int, int]:
    length = series.values.shape[1]
    if not isinstance(span, tuple | list) or len(span) != 2:
        raise ValueError(f"`span` must be (start, stop), not {span!r}.")
    first, last = span
    if all(end is None or isinstance(end, Integral) for end in span):
        start, stop = int(first or 0), length if last is None else int(last)
        if not 0 <= start < stop <= length:
            raise ValueError(f"`span` {tuple(span)} must have 0 <= start < stop <= {length}, the series' length.")
        return start, stop
    if any(isinstance(end, Real) for end in span):
        raise ValueError(f"`span` must be two whole positions or two timestamps, not {span!r}.")
    if series.times is None:
        raise ValueError(f"`span` {span!r} holds timestamps, but the series has no dates. Give positions.")
    timeline = Timeline(length, series.times)
    start = 0 if first is None else timeline.locate(_moment(first))[0]
    stop = length if last is None else timeline.locate(_moment(last))[1]
    if start >= stop:
        raise ValueError(f"`span` {span!r} holds no point of the series, which runs {timeline.describe(0, length)}.")
    return start, stop


def _moment(end: Any) -> pd.Timestamp | pd.Period:
    """As in pandas, a text such as "2024-03" stands for the whole of its period."""
    try:
        moment = end if isinstance(end, pd.Period) else pd.Timestamp(end)
        return pd.Period(end) if isinstance(end, str) and moment.tz is None else moment
    except (TypeError, ValueError) as error:
        raise ValueError(f"`span` holds {end!r}, which is neither a position nor a timestamp.") from error
