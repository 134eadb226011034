"""One step of a visitor's work: what was asked, which columns that means, and what came of it."""

from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ..core.errors import Refusal
from ..edits import Operation
from ..edits.events import differs
from ..edits.plans import Plan, columns_of, read_plan
from ..models.component_editor.columns import ALL_COLUMNS, find_names
from ..pipelines.editing import TimeSeriesEditingPipeline
from ..pipelines.halving import BATCH_SERIES, edit_each
from .open_table import OpenTable


@dataclass(frozen=True)
class Step:
    """A request.

    Args:
        key: The id of the series to edit; `None` for all.
        column: The column that was on screen, which is edited unless the request names others.
        text: The instruction or, with a `plan`, what the list calls it.
        plan: What to do, in place of an instruction.
        strength: As in the pipeline.
        span: The two ends as they were typed.
    """

    key: str | None
    column: str
    text: str
    plan: Plan | None = None
    strength: float = 1.0
    span: tuple[str, str] = ("", "")


@dataclass
class Outcome:
    """What came of a step.

    Args:
        columns: Those that it edited.
        plan: What was done. In a table with several columns, each operation names its own.
        reports: `applied` and `events` for each series that was edited, by its id.
        refused: The reason for each series that was left alone.
        cells: The flat positions of the values that changed.
        old: What those values were.
    """

    columns: list[str]
    plan: Plan | None = None
    reports: dict[str, tuple[str, list[dict]]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    cells: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    old: np.ndarray = field(default_factory=lambda: np.empty(0))


def writes_plans(editor: TimeSeriesEditingPipeline) -> bool:
    """Whether the editor turns instructions into plans, which the paper's decoder does not."""
    return getattr(editor.model.config, "decoder", None) != "paper"


def carry_out(editor: TimeSeriesEditingPipeline, table: OpenTable, values: np.ndarray, step: Step) -> Outcome:
    """Edit `values` in place. If no series can take the step, they stay as they are and it is refused."""
    keys = list(table.blocks) if step.key is None else [step.key]
    if keys[0] not in table.blocks:
        raise Refusal(f"The table has no series {step.key!r}." if step.key else "The table now has several series.")
    request, columns = _aim(editor, table, values, step, keys[0])
    for column in columns:
        if column not in table.columns:
            raise Refusal(f"There is no column {column!r}; the columns are {', '.join(map(repr, table.columns))}.")
        if column in table.faults:
            raise Refusal(table.faults[column])
    span, before, outcome = table.span(*step.span), values.copy(), Outcome(columns)
    edit = partial(editor, **request, columns=columns, id_column=[], span=span, strength=step.strength)
    waiting = iter(keys)
    try:
        while batch := list(islice(waiting, BATCH_SERIES)):
            readings = [table.readings(before, key, columns) for key in batch]
            for key, results in zip(batch, edit_each(edit, readings), strict=True):
                if isinstance(results, Refusal):
                    outcome.refused[key], last_refusal = results.reason, results
                    continue
                table.put(values, key, [result["series"] for result in results])
                outcome.reports[key] = results[0]["applied"], results[0]["events"] or []
                if outcome.plan is None and results[0]["plan"]:
                    outcome.plan = _with_columns(read_plan(results[0]["plan"]), columns if table.columns[1:] else [])
        if not outcome.reports:
            raise last_refusal
    except Refusal:
        values[:] = before
        raise
    outcome.cells = np.flatnonzero(differs(before, values))
    outcome.old = before.flat[outcome.cells]
    changed = np.unique(outcome.cells % len(table.columns))
    outcome.columns = [table.columns[position] for position in changed] or columns
    return outcome


def _aim(
    editor: TimeSeriesEditingPipeline, table: OpenTable, values: np.ndarray, step: Step, key: str
) -> tuple[dict[str, Any], list[str]]:
    """The pipeline's instruction or plan, and the columns to give it: those named, or else the one on screen."""
    if (plan := step.plan) is None:
        instruction = {"instruction": step.text}
        found = {position for _, _, position in find_names(step.text, table.columns)}
        named = [table.columns[position] for position in sorted(found)]
        if len(table.columns) in (1, len(named)) or ALL_COLUMNS.search(step.text):
            return instruction, table.columns
        if not writes_plans(editor):
            return instruction, named or [step.column]
        # Strength 0 reads the instruction beside all the columns, and does no work.
        frame = table.readings(values, key, table.columns)[0].fillna(0)
        plan = read_plan(editor(frame, step.text, strength=0, columns=table.columns, id_column=[])["plan"])
        if not any(node.named_columns() for one in plan for node in one.nodes()):
            return instruction, named or [step.column]
    plan = _with_columns(plan, [step.column] if table.columns[1:] else [])
    return {"plan": plan}, list(dict.fromkeys(columns_of(plan))) or table.columns


def _with_columns(plan: Plan, columns: list[str]) -> Plan:
    """The plan with these columns in each operation that has none."""
    return tuple(
        one.replace(columns=tuple(columns)) if isinstance(one, Operation) and columns and not one.columns else one
        for one in plan
    )
