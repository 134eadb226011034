"""What the editing page can do, and what it shows. Its other half is `static/edit.js`."""

import json
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from ..core.elapsed import times_of
from ..core.errors import Refusal
from ..core.timeline import Timeline
from ..core.words import number
from ..decomposition.description import describe_channel
from ..edits.plans import Plan, plan_to_list, read_plan
from ..pipelines.editing import TimeSeriesEditingPipeline
from ..tables.file import write_table
from .drawing import Mark, draw, span_of, window_between
from .examples import EXAMPLES
from .offers import offers, real_parts
from .plan_files import read_json, read_steps, write_steps
from .steps import Outcome, Step, writes_plans
from .uploads import Reading, Upload
from .visits import Visit
from .workspace import Workspace

MAX_UPLOADS = 10
_LISTED_SERIES = 1_000  # more are chosen by typing
_NAMED_REFUSALS = 5
_DESCRIBED_UNASKED = 100_000  # points

Strength = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class EditVisit(Visit):
    """A visitor's tables, each with its own steps. One of them is open."""

    actions = (
        *("upload", "read_again", "open", "close", "show", "zoom"),
        *("apply", "take_offer", "change", "remove", "undo", "spread", "upload_plan"),
    )
    queries = ("describe", "download_table", "download_plan")

    def __init__(self, editor: TimeSeriesEditingPipeline) -> None:
        super().__init__()
        self._editor = editor
        self._spaces: dict[str, Workspace] = {}
        self._refused: Upload | None = None  # the last upload, while it waits to be read in another way
        self.open(next(iter(EXAMPLES)))

    def upload(self, file: Path) -> None:
        """Open a file beside the other tables."""
        if len(self._spaces.keys() - EXAMPLES.keys()) >= MAX_UPLOADS:
            raise Refusal(f"{MAX_UPLOADS} files are open. Choose one under “Table”, and close it first.")
        self._forget_refused()
        self._open_upload(Upload.keep(file, self.new_folder()))

    def read_again(self, reading: Reading) -> None:
        """Read the refused file, or else the open one, in another way."""
        if self._refused:
            self._open_upload(replace(self._refused, reading=reading))
        else:
            self._space.read_again(reading)

    def open(self, name: str) -> None:
        """Turn to an example or an earlier upload."""
        if name in EXAMPLES and name not in self._spaces:
            write_table(EXAMPLES[name](), path := self.new_folder() / "example.csv")
            self._spaces[name] = Workspace(self._editor, Upload(path))
        if name not in self._spaces:
            raise Refusal(f"There is no table {name!r}.")
        self._forget_refused()
        self._name, self._space = name, self._spaces[name]

    def close(self) -> None:
        """Delete the open table and its steps."""
        self._spaces.pop(self._name).upload.delete()
        self.open(next(reversed(self._spaces), next(iter(EXAMPLES))))

    def show(self, key: str, column: str) -> None:
        """Turn to another series or column."""
        self._space.show(key, column)

    def zoom(self, low: float | str | None = None, high: float | str | None = None) -> None:
        """Show the stretch between two places on the axis, or all."""
        self._space.window = window_between(self._space.series().index, low, high)

    def apply(self, instruction: str, strength: Strength, start: str, stop: str) -> None:
        """Add a step from an instruction."""
        self._add(_instruction(instruction), None, strength, start, stop)

    def take_offer(self, text: str, plan: list, strength: Strength, start: str, stop: str) -> None:
        """Add a step that `describe` offered."""
        self._add(text, plan, strength, start, stop)

    def change(
        self, step: int, strength: Strength, start: str, stop: str, instruction: str | None, plan: str | None
    ) -> None:
        """Change a step's settings, and its instruction or its plan if one is given."""
        new = replace(self._step(step), strength=strength, span=(start, stop))
        if instruction is not None and plan is not None:
            raise Refusal("Change the instruction or the plan, not both.")
        if instruction is not None:
            new = replace(new, text=_instruction(instruction), plan=None)
        if plan is not None:
            new = replace(new, text="A changed plan", plan=read_plan(read_json(plan, "The plan")))
        self._space.change(step, new)

    def remove(self, step: int) -> None:
        """Take a step back."""
        self._step(step)
        self._space.remove(step)

    def undo(self) -> None:
        """Take the last step back."""
        if self._space.steps:
            self._space.remove(next(reversed(self._space.steps)))

    def spread(self) -> None:
        """Apply the steps of the series on screen to all series."""
        self._space.spread()

    def upload_plan(self, file: Path) -> None:
        """Add the steps of a file."""
        self._space.add(*read_steps(file, self._space.key, self._space.column))

    def describe(self) -> dict[str, Any]:
        """The sentences and parts of the series on screen, and requests that suit it."""
        series = self._space.series()
        if series.isna().all():
            raise Refusal("It has no values that can be read.")
        timeline = Timeline(len(series), times_of(series.index))
        description = describe_channel(series.to_numpy(), timeline, str(series.name))
        offered = offers(description, timeline) if writes_plans(self._editor) else {}
        return {
            "text": description.text,
            "parts": draw(series.index, real_parts(description)),
            "offers": [{"text": text, "plan": plan_to_list(operation)} for text, operation in offered.items()],
        }

    def download_table(self) -> Path:
        """The edited table."""
        with self.lock:
            return self._space.table.write(self._space.values, self.new_folder())

    def download_plan(self) -> Path:
        """The steps of the series on screen."""
        with self.lock:
            return write_steps(self._space, self.new_folder())

    def size(self) -> int:
        return sum(space.size() for space in list(self._spaces.values()))

    def view(self) -> dict[str, Any]:
        space, table = self._space, self._space.table
        series = space.series()
        lines = {"before": space.series(original=True).to_numpy(), "after": series.to_numpy()}
        return {
            "tables": list(dict.fromkeys([*EXAMPLES, *self._spaces])),
            "table": self._name,
            "canClose": self._name not in EXAMPLES,
            "file": (self._refused or space.upload).view(),
            "isFileRefused": self._refused is not None,
            "keys": list(islice(table.blocks, _LISTED_SERIES)),
            "seriesCount": len(table.blocks),
            "key": space.key,
            "columns": table.columns,
            "column": space.column,
            "faults": [f"{reason} It cannot be shown or edited." for reason in table.faults.values()],
            "title": " · ".join(filter(None, [self._name, space.key, space.column])),
            "isReadable": space.column not in table.faults,
            "plot": draw(series.index, lines, space.window, {"events": self._events()}),
            "zoomedSpan": space.window and span_of(series.index, space.window),
            "steps": [self._step_view(step) for step in space.steps],
            "canSpread": len(table.blocks) > 1 and any(step.key == space.key for step in space.steps.values()),
            "writesPlans": writes_plans(self._editor),
            "isLong": len(series) > _DESCRIBED_UNASKED,
            "fingerprint": str(pd.util.hash_pandas_object(series).sum()),
        }

    def _open_upload(self, upload: Upload) -> None:
        self._refused = upload
        space, self._refused = Workspace(self._editor, upload), None
        names = (upload.path.name + f" ({copy})" * (copy > 1) for copy in count(1))
        name = next(name for name in names if name not in self._spaces and name not in EXAMPLES)
        self._spaces[name] = space
        self.open(name)

    def _forget_refused(self) -> None:
        if self._refused:
            self._refused.delete()
        self._refused = None

    def _add(self, text: str, plan: list | None, strength: float, start: str, stop: str) -> None:
        steps = None if plan is None else read_plan(plan)
        self._space.add(Step(self._space.key, self._space.column, text, steps, strength, (start, stop)))
        self._forget_refused()

    def _step(self, step: int) -> Step:
        if step not in self._space.steps:
            raise Refusal("That step has been removed.")
        return self._space.steps[step]

    def _events(self) -> list[Mark]:
        """What the steps added, removed or filled in the series on screen."""
        space, marks = self._space, []
        for _, outcome in space.shown_steps():
            for event in outcome.reports[space.key][1]:
                if event["channel"] == space.column:
                    size = "" if event["size"] is None else f", {number(event['size'])}"
                    marks.append((event["start"], event["stop"], event["kind"] + size))
        return marks

    def _step_view(self, step_number: int) -> dict[str, Any]:
        step, outcome = self._space.steps[step_number], self._space.outcomes[step_number]
        is_done = isinstance(outcome, Outcome)
        columns, plan = (outcome.columns, outcome.plan) if isinstance(outcome, Outcome) else ([step.column], step.plan)
        return {
            "number": step_number,
            "target": " · ".join(filter(None, ["all series" if step.key is None else step.key, ", ".join(columns)])),
            "text": step.text,
            "isInstruction": step.plan is None,
            "plan": plan and _plan_text(plan),
            "strength": step.strength,
            "span": step.span,
            "isDone": is_done,
            "report": self._report(step, outcome) if isinstance(outcome, Outcome) else f"Not done: {outcome}",
        }

    def _report(self, step: Step, outcome: Outcome) -> str:
        key = self._space.key if self._space.key in outcome.reports else next(iter(outcome.reports))
        if step.key is not None:
            return outcome.reports[key][0]
        lines = [f"Edited {len(outcome.reports):,} series. {key}: {outcome.reports[key][0]}"]
        if outcome.refused:
            lines.append(f"Left {len(outcome.refused):,} series unedited:")
            lines += [f"{other}: {reason}" for other, reason in islice(outcome.refused.items(), _NAMED_REFUSALS)]
        return "\n".join(lines + ["…"] * (len(outcome.refused) > _NAMED_REFUSALS))


def _instruction(text: str) -> str:
    if not text.strip():
        raise Refusal("Type what to do under “Instruction”.")
    return text.strip()


def _plan_text(plan: Plan) -> str:
    """JSON with a line for each operation."""
    return "[" + ",\n".join(json.dumps(one, ensure_ascii=False) for one in plan_to_list(plan)) + "]"
