"""The `time-series-editing` pipeline."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count as count_from
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from huggingface_hub import InferenceClient
from transformers import Pipeline

from ..core.base import InstructTSPreTrainedModel
from ..core.elapsed import Times
from ..core.errors import Refusal, option
from ..core.series import MAX_VALUES, is_one_series
from ..core.timeline import Timeline
from ..core.words import counted
from ..edits import plan_to_list, read_plan  # from the package, which defines every operation
from ..edits.apply import apply_plans, start_values
from ..edits.plans import Plan
from ..edits.requests import EditRequest, EditResult
from ..tables.order import Block
from .base import SeriesPipeline, is_per_series
from .ids import refuse_named_ids
from .inputs import Input, Layout, read_input
from .planner.planner import Planner
from .planner.prompt import Setting
from .repeats import events_by_row, refuse_sums

MAX_INSTRUCTION_CHARACTERS = 2_000
MAX_SEQUENCES = 100_000
_ARGUMENTS = "instruction plan strength span seed length num_return_sequences id_column time_column columns".split()
_REPORTED_SERIES = 20  # of a long table
_CALLED_A_COLUMN = re.compile(r"\bcolumn (\w+)|(\w+) column\b", re.IGNORECASE)


@dataclass
class Example:
    """One input, or `None` to generate, with a request for each of its series in each of its variants."""

    input: Input | None
    variants: list[list[EditRequest]]
    wants_list: bool


class TimeSeriesEditingPipeline(SeriesPipeline):
    """Edit series by instructions in plain language, or by plans.

    ```python
    >>> import hf_instructts
    >>> from transformers import pipeline

    >>> edit = pipeline("time-series-editing")
    >>> edit([1, 2, 3, 4, 5], instruction="Remove the trend.")["series"]
    [3.0, 3.0, 3.0, 3.0, 3.0]
    ```

    Args:
        planner: A chat model that writes the plans, in place of the ready editor's reader: a `text-generation`
            pipeline, an `InferenceClient`, the address of an OpenAI-compatible server, or a `Planner` of one.
    """

    def __init__(
        self,
        model: InstructTSPreTrainedModel,
        planner: Planner | Pipeline | InferenceClient | str | None = None,
        **kwargs: Any,
    ) -> None:
        if planner is not None and model.config.model_type != "instructts_component_editor":
            raise Refusal("A planner takes the place of the model's own reading. Give a model or a planner, not both.")
        self.planner = planner if planner is None or isinstance(planner, Planner) else Planner(planner)
        super().__init__(model, **kwargs)

    def __call__(self, inputs: Any, instruction: Any = None, **kwargs: Any) -> Any:
        """Edit one series or many. With many, any argument may be a list with a value for each.

        Args:
            inputs: A list of numbers, a `(time,)` or `(channels, time)` array or tensor, or a pandas or Polars column
                or table; a list, `Dataset` or stream of those; or `None`, to generate.
            instruction: What to do. A list of instructions for one series gives a list of results.
            plan: What to do as a list of steps, in place of an instruction. No text model is loaded.
            strength: 0 returns the input, 1 is the whole edit, and more exaggerates it.
            span: Positions `(start, stop)`, stop excluded, or two timestamps, both included. `None` leaves an end
                open. Values outside come back exactly.
            seed: Picks whatever is left to chance.
            num_return_sequences: Return a list of so many results, each with its own draws.
            length: The number of points to generate when `inputs` is `None`.
            id_column: The column, or a list of those, that tell a table's series apart; `[]` for one series.
            time_column: The column that orders a table's rows.
            columns: The only columns of a table to take as values.
            batch_size: How many series go through the model together.

        Returns:
            For each input a dict: `"series"`, in the input's type, shape, index and units; `"applied"`, what was done,
            in words; `"plan"`, the steps as JSON-ready dicts; and `"events"`, each local thing that was added,
            removed, filled or found. The paper's decoder gives `None` for the last two. A stream gives an iterator.

        Raises:
            Refusal: If the input is bad or the request cannot be met.
        """
        batch_size = kwargs.pop("batch_size", None)
        given = self._sanitize_parameters(instruction=instruction, **kwargs)[0]
        stored = dict(self._preprocess_params)
        if given.keys() & {"instruction", "plan"}:
            stored = {name: value for name, value in stored.items() if name not in ("instruction", "plan")}
        arguments = stored | given
        if isinstance(span := arguments.get("span"), list) and not any(isinstance(s, list | tuple) for s in span):
            arguments["span"] = tuple(span)
        if isinstance(instruction, list | tuple) and is_one_series(inputs):
            inputs = [{"series": inputs}] * len(instruction)
        if isinstance(instruction, tuple):
            arguments["instruction"] = list(instruction)
        if is_one_series(inputs) and (many := [name for name, value in arguments.items() if is_per_series(value)]):
            raise Refusal(f"`{many[0]}` holds several values, but there is one series.")
        return self.run_examples(inputs, arguments, batch_size)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        if unknown := [name for name in kwargs if name not in _ARGUMENTS]:
            raise TypeError(f"Unknown argument `{unknown[0]}`. The editing pipeline takes {', '.join(_ARGUMENTS)}.")
        given = {name: value for name, value in kwargs.items() if value is not None}
        if "instruction" in given and "plan" in given:
            raise Refusal("Give an `instruction` or a `plan`, not both.")
        if (plan := given.get("plan")) is not None:
            is_several = isinstance(plan, list) and plan and all(isinstance(item, list | tuple) for item in plan)
            given["plan"] = list(map(read_plan, plan)) if is_several else read_plan(plan)
        if isinstance(given.get("id_column"), list):  # a tuple is one value, where a list has one for each series
            given["id_column"] = tuple(given["id_column"])
        if (columns := given.get("columns")) is not None:
            given["columns"] = tuple(columns) if pd.api.types.is_list_like(columns) else (columns,)
        return given, {}, {}

    def preprocess(self, example: dict, **defaults: Any) -> Example:
        # `__call__` has already merged the defaults into the example.
        request, length, span = _checked_request(example), example.get("length"), example.get("span")
        if example["series"] is None:
            if length is not None and not (isinstance(length, Integral) and 2 <= int(length) <= MAX_VALUES):
                raise Refusal(f"`length` must be a whole number from 2 to {MAX_VALUES:,}, not {length!r}.")
            if span is not None:
                raise Refusal("`span` needs a series to edit. To generate one, name the place in the instruction.")
            request.length = None if length is None else int(length)
            found, requests = None, [request]
        elif length is not None:
            raise Refusal("`length` is for generating from text alone; an edit keeps the length of its input.")
        else:
            ids, time, columns = map(example.get, ("id_column", "time_column", "columns"))
            found = read_input(example["series"], Layout(ids, time, columns, _named_columns(request)))
            if isinstance(block := example["row"].get("block"), Block) and (rows := block.first_rows()) is not None:
                found.first_rows = {0: rows}  # the command has laid the rows out already
            if request.instruction and found.keys and found.keys[0] != found.keys[-1]:
                refuse_named_ids(request.instruction, found.keys, found.ids)
            requests = [request.for_series(values, times, found.names) for values, times in found.pieces]
            for piece, rows in found.first_rows.items():
                requests[piece].first_rows = rows
            for piece, (values, times) in enumerate(found.pieces) if span is not None else ():
                requests[piece].span = _positions(span, values.shape[1], times, found.first_rows.get(piece))
        count = example.get("num_return_sequences")
        if count is not None and not (isinstance(count, Integral) and 1 <= int(count) <= MAX_SEQUENCES):
            raise Refusal(f"`num_return_sequences` must be a whole number from 1 to {MAX_SEQUENCES:,}, not {count!r}.")
        if self.planner and request.plan is None:
            plan = self.planner.plan(request.instruction, _setting(requests))
            quotes = tuple(map(repr, plan))
            for one in requests:
                one.plan, one.quotes = plan, quotes
        if count is None:
            return Example(found, [requests], wants_list=False)
        seeds = np.random.SeedSequence(request.seed).generate_state(int(count) - 1).tolist()
        return Example(found, [requests, *([replace(one, seed=seed) for one in requests] for seed in seeds)], True)

    def _forward(self, batch: list[Example]) -> list[tuple[Example, list[EditResult | Refusal]]]:
        requests = [request for example in batch for variant in example.variants for request in variant]
        is_long_table = len(batch) == 1 and batch[0].input is not None and batch[0].input.keys is not None
        results = iter(self._edit_each(requests) if is_long_table else self._edit(requests))
        return [(example, [next(results) for variant in example.variants for _ in variant]) for example in batch]

    def _edit(self, requests: list[EditRequest]) -> list[EditResult]:
        if requests[0].plan is not None:
            return getattr(self.model, "apply_plans", apply_plans)(requests)  # a trained editor adds its conditions
        if self.model.config.model_type not in ("instructts_component_editor", "instructts_editor"):
            raise TypeError(f"{type(self.model).__name__} is not an editor.")
        return list(map(_with_gaps_and_span_kept, requests, self.model.edit(requests)))

    def _edit_each(self, requests: list[EditRequest], is_whole: bool = True) -> Sequence[EditResult | Refusal]:
        """Each request's result or its refusal, which halving finds."""
        try:
            return self._edit(requests)
        except Refusal as refusal:
            if len(requests) == 1:
                return [refusal]
        if is_whole and len(requests) > _REPORTED_SERIES:  # if a sample is all refused, the request is at fault
            sample = self._edit_each(requests[:: len(requests) // _REPORTED_SERIES], is_whole=False)
            if isinstance(sample[0], Refusal) and not any(isinstance(result, EditResult) for result in sample):
                raise sample[0]
        half = len(requests) // 2
        return [*self._edit_each(requests[:half], False), *self._edit_each(requests[half:], False)]

    def postprocess(self, output: tuple[Example, list[EditResult | Refusal]]) -> Any:
        example, results = output
        size = len(example.variants[0])
        answers = [_answer(example.input, results[start : start + size]) for start in range(0, len(results), size)]
        return answers if example.wants_list else answers[0]


def checked_instruction(instruction: object) -> str:
    """The instruction, if it is a text within the limit."""
    if not (isinstance(instruction, str) and instruction.strip()):
        raise Refusal(f"`instruction` must be a text such as 'Remove the trend.', not {instruction!r}.")
    if len(instruction) > MAX_INSTRUCTION_CHARACTERS:
        raise Refusal(
            f"The instruction has {len(instruction):,} characters; the limit is {MAX_INSTRUCTION_CHARACTERS:,}."
        )
    return instruction


def _checked_request(example: dict) -> EditRequest:
    plan, strength, seed = example.get("plan"), example.get("strength"), example.get("seed", 0)
    instruction = checked_instruction(example.get("instruction")) if plan is None else ""
    if strength is not None and not (isinstance(strength, Real) and 0 <= float(strength) < np.inf):
        raise Refusal(f"`strength` must be a number from 0 up, not {strength!r}.")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise Refusal(f"`seed` must be a whole number from 0 up, not {seed!r}.")
    return EditRequest(None, instruction, None if strength is None else float(strength), seed=int(seed), plan=plan)


def _setting(requests: Sequence[EditRequest]) -> Setting:
    """What a planner learns of the series of one input, which share their plan."""
    first, axes = requests[0], [(start_values(request).shape[1], request.times) for request in requests]
    return Setting.of(first.names or [""] * len(start_values(first)), axes, is_blank=first.values is None)


def _named_columns(request: EditRequest) -> list[str]:
    """The names that the request gives as those of columns. "The store sales" does not name a column "store"."""
    if request.plan is not None:
        return [
            column
            for step in request.plan
            for node in step.nodes()
            for column in node.named_columns()
            if isinstance(column, str)
        ]
    return ["".join(groups) for groups in _CALLED_A_COLUMN.findall(request.instruction)]


def _with_gaps_and_span_kept(request: EditRequest, result: EditResult) -> EditResult:
    """A network answers for every point. Gaps, and what lies outside the span, come back as they were."""
    if result.plan is not None or request.values is None:
        return result
    untouched = np.isnan(request.values)
    if request.span is not None:
        untouched[:, : request.span[0]] = untouched[:, request.span[1] :] = True
    values = np.where(untouched, request.values, result.values)
    if not (np.isfinite(values) | untouched).all():
        raise Refusal("The edit gives values too large for floating point. Ask for a smaller amount.")
    return replace(result, values=values)


def _answer(found: Input | None, outcomes: list[EditResult | Refusal]) -> dict[str, Any]:
    outcomes = _by_row(found, outcomes) if found and found.first_rows else outcomes
    results = [outcome if isinstance(outcome, EditResult) else None for outcome in outcomes]
    if found is not None and found.keys is not None:
        applied, events = _table_report(found, found.keys, outcomes)
    first = next(filter(None, results))
    if found is None or found.keys is None:
        applied, events = first.applied, first.events
    series = found.restore(results) if found else first.values[0] if len(first.values) == 1 else first.values
    if first.plan is None:
        return {"series": series, "applied": applied, "plan": None, "events": None}
    return {"series": series, "applied": applied, "plan": json.loads(_plan_text(first.plan)), "events": events}


def _by_row(found: Input, outcomes: list[EditResult | Refusal]) -> list[EditResult | Refusal]:
    """The outcomes with `events` and `applied` true to the rows, where times repeat or steps are skipped."""
    outcomes = list(outcomes)
    for piece in found.first_rows.keys() - found.repeats:
        stop = next(later for later in count_from(piece + 1) if later not in found.repeats)
        readings = [outcome for outcome in outcomes[piece:stop] if isinstance(outcome, EditResult)]
        if len(readings) == stop - piece and (first := readings[0]).plan is not None:
            try:
                refuse_sums(first.plan if len(readings) > 1 else ())
            except Refusal as refusal:
                if found.keys is None:
                    raise
                outcomes[piece:stop] = [refusal] * len(readings)
                continue
            first_rows, applied = found.first_rows[piece], first.applied
            if extra := int((np.diff(first_rows) - 1).clip(0).sum()):
                applied += f" Not counted, and edited in the same way: {counted(extra, 'row')} with a repeated time."
            events = events_by_row([reading.events for reading in readings], first_rows)
            outcomes[piece] = replace(first, applied=applied, events=events)
    return outcomes


def _table_report(found: Input, keys: list[str], outcomes: list[EditResult | Refusal]) -> tuple[str, list[dict]]:
    """`applied` and `events` for a long table. A series that cannot take the edit is left alone, unless most are."""
    edited: list = []
    refused: list = []
    surplus_points = 0
    for piece, (key, outcome) in enumerate(zip(keys, outcomes, strict=True)):
        if piece not in found.repeats:
            is_edited = isinstance(outcome, EditResult)
            (edited if is_edited else refused).append((key, outcome))
            surplus_points += found.pieces[piece][0].shape[1] * (1 if is_edited else -1)
    if surplus_points <= 0:
        raise Refusal(f"{refused[0][0]}: {refused[0][1].reason}", suggestions=refused[0][1].suggestions)
    lines = [f"{key}: {result.applied}" for key, result in edited[:_REPORTED_SERIES]] + ["…"] * (
        len(edited) > _REPORTED_SERIES
    )
    lines.append(f"Edited {len(edited):,} series, told apart by {' and '.join(map(repr, found.ids))}.")
    if refused:
        lines.append(f"Left {len(refused):,} series unedited:")
        lines += [f"  {key}: {refusal.reason}" for key, refusal in refused[:_REPORTED_SERIES]]
    for key, result in edited:
        for event in result.events:
            event["series"] = key
    return "\n".join(lines), [event for _, result in edited for event in result.events]


@lru_cache(64)
def _plan_text(plan: Plan) -> str:
    return json.dumps(plan_to_list(plan))


def _span() -> str:
    return option("span", "`span`")


def _positions(span: Any, length: int, times: Times | None, first_rows: np.ndarray | None) -> tuple[int, int]:
    if not isinstance(span, tuple | list) or len(span) != 2:
        raise Refusal(f"`span` must be (start, stop), not {span!r}.")
    first, last = span
    if all(end is None or isinstance(end, Integral) for end in span):
        length = length if first_rows is None else int(first_rows[-1])
        start, stop = int(first or 0), length if last is None else int(last)
        if not 0 <= start < stop <= length:
            raise Refusal(f"{_span()} {tuple(span)} must have 0 <= start < stop <= {length}, the series' length.")
        if first_rows is None:
            return start, stop
        if not np.isin([start, stop], first_rows).all():
            raise Refusal(f"{_span()} {tuple(span)} parts rows that have the same time. Take in all or none of them.")
        return Timeline(len(first_rows) - 1, None, first_rows).point_of(start), int(first_rows.searchsorted(stop))
    if any(isinstance(end, Real) for end in span):
        raise Refusal(f"`span` must be two whole positions or two timestamps, not {span!r}.")
    if not isinstance(times, pd.DatetimeIndex):
        raise Refusal(f"{_span()} {span!r} holds timestamps, but the series has no dates. Give positions.")
    timeline = Timeline(length, times)
    start = 0 if first is None else timeline.locate(_moment(first))[0]
    stop = length if last is None else timeline.locate(_moment(last))[1]
    if start >= stop:
        raise Refusal(f"{_span()} {span!r} holds no point of the series, which runs {timeline.describe(0, length)}.")
    return start, stop


def _moment(end: Any) -> pd.Timestamp | pd.Period:
    """As in pandas, a text such as "2024-03" stands for the whole of its period."""
    try:
        moment = end if isinstance(end, pd.Period) else pd.Timestamp(end)
        return pd.Period(end) if isinstance(end, str) and moment.tz is None else moment
    except (TypeError, ValueError) as error:
        raise Refusal(f"{_span()} holds {end!r}, which is neither a position nor a timestamp.") from error
