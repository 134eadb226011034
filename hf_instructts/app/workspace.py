"""One visitor's table and the edits made to it."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.table_series import SeriesTable
from ..data.tables import Table


@dataclass
class Step:
    """One edit of one column of one series, with the values that it started from."""

    column: str
    key: str
    instruction: str
    span: Any
    before: pd.Series
    applied: str


class Workspace:
    """A table, its numeric columns as they now stand, and the edits so far."""

    def __init__(self, table: Table, name: str) -> None:
        self.found, self.name = SeriesTable(table), name
        columns = [column for column in self.found.other_columns if table.is_numeric(column)]
        if not columns and not self.found.other_columns:
            raise ValueError("The table has a time, but no column of values.")
        # Without a numeric column, reading the last one names the cell that is no number.
        self.original = pd.DataFrame({c: table.numbers(c) for c in columns or self.found.other_columns[-1:]})
        self.values = self.original.copy()
        self.steps: list[Step] = []

    def series(self, column: str, key: str, original: bool = False) -> pd.Series:
        """One column of one series, in time order."""
        return self.found.series((self.original if original else self.values)[[column]], key)[column]

    def edit(self, editor: Any, column: str, key: str, instruction: str, span: Any, strength: float) -> None:
        """Add an edit on top of the others."""
        step = Step(column, key, instruction, span, self.series(column, key), "")
        self._run(editor, step, strength)
        self.steps.append(step)

    def set_strength(self, editor: Any, strength: float) -> None:
        """Redo the last edit with another strength."""
        if self.steps:
            self._run(editor, self.steps[-1], strength)

    def undo(self) -> None:
        """Take the last edit back."""
        if self.steps:
            step = self.steps.pop()
            self._put(step, step.before)

    def write(self, folder: Path) -> Path:
        """Save the edited table in the format that it came in."""
        table = copy.copy(self.found.table)
        table.cells = table.cells.copy()
        for column in {step.column for step in self.steps}:
            table.replace(column, self.values[column])
        path = (folder / self.name).with_stem(f"{Path(self.name).stem}_edited")
        table.write(path)
        return path

    def _run(self, editor: Any, step: Step, strength: float) -> None:
        result = editor(step.before, step.instruction, span=step.span, strength=strength)
        step.applied = result["applied"]
        self._put(step, result["series"])

    def _put(self, step: Step, values: pd.Series) -> None:
        self.values.loc[self.found.rows[step.key], step.column] = values.to_numpy()


def _daily_sales() -> pd.DataFrame:
    rng, t = np.random.default_rng(0), np.arange(730)
    weekly = np.array([-6, -4, -2, 0, 4, 12, -4])[t % 7]
    sales = 200 + 0.12 * t + weekly + 25 * np.sin(2 * np.pi * t / 365.25) + rng.normal(0, 3, len(t))
    sales[[110, 327, 692]] += [60, 90, 95]
    return pd.DataFrame({"date": pd.date_range("2024-01-01", periods=len(t)), "sales": sales.round()})


def _sensor() -> pd.DataFrame:
    rng, t = np.random.default_rng(1), np.arange(600)
    reading = 20 + 2 * np.sin(2 * np.pi * t / 48) + 5 * (t >= 380) - 7 * np.isin(t, [90, 250])
    return pd.DataFrame({"step": t, "reading": (reading + rng.normal(0, 0.4, len(t))).round(2)})


EXAMPLES = {"Daily sales (generated)": _daily_sales, "A faulty sensor (generated)": _sensor}
