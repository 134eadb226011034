"""One table of one visitor: the steps so far, the values that they give, and what is on screen."""

from collections.abc import Container
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..pipelines.editing import TimeSeriesEditingPipeline
from .open_table import OpenTable
from .steps import Outcome, Step, carry_out
from .uploads import Reading, Upload

MAX_STEPS = 100


class Workspace:
    """An upload with its edits. Whatever is refused leaves it as it was.

    Attributes:
        steps: In order, by a number that stays with a step when others are removed.
        outcomes: For each step, what came of it, or why it can no longer be done.
        values: Of shape `(rows, columns)`. Each change makes a new array.
        key: The id of the series on screen.
        column: The column on screen.
        window: The positions `(start, stop)` on screen; `None` for all.
    """

    def __init__(self, editor: TimeSeriesEditingPipeline, upload: Upload) -> None:
        self.editor, self.upload, self._numbers = editor, upload, count(1)
        self.steps: dict[int, Step] = {}
        self.outcomes: dict[int, Outcome | str] = {}
        self.table = OpenTable(upload)
        self.values, self.key, self.column = self.table.original, next(iter(self.table.blocks)), self.table.columns[0]
        self.window: tuple[int, int] | None = None

    def series(self, original: bool = False) -> pd.Series:
        """The series on screen, in time order."""
        values = self.table.original if original else self.values
        return self.table.readings(values, self.key, [self.column])[0].iloc[:, 0]

    def show(self, key: str, column: str) -> None:
        """Put another series or column on screen."""
        if key not in self.table.blocks:
            raise Refusal(f"The table has no series {key!r}.")
        if column not in self.table.columns:
            raise Refusal(f"The table has no column {column!r}.")
        self.key, self.column, self.window = key, column, self.window if key == self.key else None

    def shown_steps(self) -> list[tuple[Step, Outcome]]:
        """The steps that have edited the series on screen."""
        pairs = ((self.steps[number], outcome) for number, outcome in self.outcomes.items())
        return [(step, done) for step, done in pairs if isinstance(done, Outcome) and self.key in done.reports]

    def add(self, *steps: Step) -> None:
        """Put steps on top of the others."""
        if len(self.steps) + len(steps) > MAX_STEPS:
            raise Refusal(f"A table takes {MAX_STEPS} steps. Download it, and upload that to go on.")
        new = {next(self._numbers): step for step in steps}
        self._become(self.steps | new, must_work=new)
        self._reveal(max(new))

    def change(self, number: int, step: Step) -> None:
        """Put another step in the place of one, and redo those after it."""
        self._become(self.steps | {number: step}, must_work=[number])
        self._reveal(number)

    def remove(self, number: int) -> None:
        """Take a step back, and redo those after it."""
        self._reveal(number)
        self._become({other: step for other, step in self.steps.items() if other != number})

    def spread(self) -> None:
        """Make the steps of the series on screen steps of all series."""
        own = {number: replace(step, key=None) for number, step in self.steps.items() if step.key == self.key}
        self._become(self.steps | own)

    def read_again(self, reading: Reading) -> None:
        """Read the file in another way, and redo all steps."""
        upload = replace(self.upload, reading=reading)
        table = OpenTable(upload)
        key = self.key if self.key in table.blocks else next(iter(table.blocks))
        column = self.column if self.column in table.columns else table.columns[0]
        self.upload, self.table, self.values, self.outcomes = upload, table, table.original, {}
        self.key, self.column, self.window = key, column, None
        self._become(self.steps)

    def size(self) -> int:
        """About how many bytes it holds: its values twice, as much again for their order, and what undoes steps."""
        done = [outcome for outcome in self.outcomes.values() if isinstance(outcome, Outcome)]
        return 4 * self.values.nbytes + sum(outcome.cells.nbytes + outcome.old.nbytes for outcome in done)

    def _become(self, steps: dict[int, Step], must_work: Container[int] = ()) -> None:
        """Take back the steps from the first that differs, and carry out the new ones."""
        outcomes = {}
        for (number, outcome), step in zip(self.outcomes.items(), steps.values(), strict=False):
            if step is not self.steps[number]:
                break
            outcomes[number] = outcome
        values: np.ndarray = self.values.copy()
        for outcome in reversed(list(self.outcomes.values())[len(outcomes) :]):
            if isinstance(outcome, Outcome):
                values.flat[outcome.cells] = outcome.old
        for number, step in list(steps.items())[len(outcomes) :]:
            try:
                outcomes[number] = carry_out(self.editor, self.table, values, step)
            except Refusal as refusal:
                if number in must_work:
                    raise
                outcomes[number] = refusal.reason
        self.steps, self.outcomes, self.values = steps, outcomes, values

    def _reveal(self, number: int) -> None:
        """Bring what a step edits on screen, so that nothing changes out of sight."""
        if isinstance(outcome := self.outcomes[number], Outcome):
            key = self.key if self.key in outcome.reports else next(iter(outcome.reports))
            self.show(key, self.column if self.column in outcome.columns else outcome.columns[0])
