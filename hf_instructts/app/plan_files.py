"""The steps of a series as a file.

A plan has no strength or span, and its constraints hold throughout. So steps that one plan would not repeat exactly
are written one by one, as a list of the pipeline's arguments: `{"plan": ..., "strength": ..., "span": ...}`.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from ..core.errors import Refusal
from ..edits.plans import MAX_PLAN_BYTES, plan_to_list, read_plan, save_plan
from ..tables.spans import End
from .steps import Step, carry_out
from .workspace import Workspace

_ROUNDING = 1e-12  # of the largest value in a column


class _StoredStep(BaseModel, extra="forbid"):
    plan: Any
    strength: float = Field(1.0, ge=0, allow_inf_nan=False)
    span: tuple[End, End] | None = None


def write_steps(space: Workspace, folder: Path) -> Path:
    """Save the steps of the series on screen, as `plan.json` if one plan gives its values, or else as `steps.json`."""
    if not (done := space.shown_steps()):
        raise Refusal("This series has no steps yet.")
    if any(outcome.plan is None for _, outcome in done):
        raise Refusal("The paper's decoder has no plan to save.")
    plan = tuple(one for _, outcome in done for one in outcome.plan or ())
    if _repeats(space, Step(space.key, space.column, "", plan)):
        save_plan(plan, path := folder / "plan.json")
        return path
    steps = [
        {"plan": plan_to_list(outcome.plan), "strength": step.strength, "span": space.table.span(*step.span)}
        for step, outcome in done
    ]
    (path := folder / "steps.json").write_text(json.dumps(steps, indent=2) + "\n", encoding="utf-8")
    return path


def read_steps(path: Path, key: str, column: str) -> list[Step]:
    """The steps of either kind of file, for a series and the column on screen."""
    if path.stat().st_size > MAX_PLAN_BYTES:
        raise Refusal(f"{path.name} is larger than a plan may be, which is {MAX_PLAN_BYTES:,} bytes.")
    data = read_json(path.read_bytes(), path.name)
    if not (isinstance(data, list) and data and all(isinstance(item, dict) and "plan" in item for item in data)):
        return [Step(key, column, path.name, read_plan(data))]
    steps = []
    for number, stored in enumerate(map(_StoredStep.model_validate, data), 1):
        start, stop = (f"step {end}" if isinstance(end, int) else end or "" for end in stored.span or ("", ""))
        name = f"{path.name}, step {number}"
        steps.append(Step(key, column, name, read_plan(stored.plan), stored.strength, (start, stop)))
    return steps


def read_json(text: str | bytes, name: str) -> Any:
    """Parse what a visitor typed or uploaded as a plan."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{name} is not JSON: {error}.") from None


def _repeats(space: Workspace, step: Step) -> bool:
    """Whether this one step turns the original series into the present one."""
    values, block = space.table.original.copy(), space.table.blocks[space.key]
    try:
        carry_out(space.editor, space.table, values, step)
    except Refusal:
        return False
    wanted = block.gather(space.values)
    slack = _ROUNDING * np.abs(np.nan_to_num(wanted)).max(axis=(0, 1))
    return bool(np.isclose(block.gather(values), wanted, 0, slack, equal_nan=True).all())
