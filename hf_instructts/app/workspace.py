"""One visitor's table and the edits made to it."""

import shutil
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..tables.changes import find_changes
from ..tables.file import TableFile
from ..tables.order import Panel
from ..tables.stream import find_series


@dataclass
class Step:
    """One edit of one column of one series, with the readings that it started from."""

    column: str
    key: str
    instruction: str
    span: Any
    before: list[pd.DataFrame]
    applied: str


class Workspace:
    """A table's numeric columns as they now stand, and the edits so far. The other arguments go to `Roles`."""

    def __init__(self, file: TableFile, time_column: str | None = None, id_columns: list[str] | None = None) -> None:
        self.file, roles, sample, _ = find_series(file, (), time_column, id_columns)
        if not roles.others:
            raise Refusal("The table has a time, but no column of values.")
        # Without a column of nothing but numbers, reading another names the cell that is no number.
        meant = roles.value_columns(sample) or roles.others[-1:]
        columns = [column for column in meant if sample.share_of_numbers(column) == 1] or meant
        keys, values = [], []
        for chunk in self.file.chunks():
            keys.append(roles.keys(chunk))
            values.append(pd.DataFrame({column: chunk.numbers(column) for column in columns}))
        self._stops = np.cumsum([len(part) for part in values])
        self.original = pd.concat(values)
        self.values = self.original.copy()
        self.found = dict(Panel(pd.concat(keys), self.values).items())
        if not self.found:
            raise Refusal("No row of the table has a time or a value.")
        self.steps: list[Step] = []

    def series(self, column: str, key: str, original: bool = False) -> pd.Series:
        """One column of one series, in time order."""
        return self.found[key].take((self.original if original else self.values)[[column]])[0][column]

    def edit(self, editor: Any, column: str, key: str, instruction: str, span: Any, strength: float) -> None:
        """Add an edit on top of the others."""
        step = Step(column, key, instruction, span, self.found[key].take(self.values[[column]]), "")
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
            self._put(step, [frame.to_numpy() for frame in step.before])

    def write(self, folder: Path) -> Path:
        """Save the edited table in the format that it came in."""
        path = (folder / self.file.path.name).with_stem(f"{self.file.path.stem}_edited")
        columns = list(dict.fromkeys(step.column for step in self.steps))
        if not columns:
            return shutil.copyfile(self.file.path, path)
        parts = (slice(*ends) for ends in pairwise([0, *self._stops]))
        before, after = self.original[columns], self.values[columns].to_numpy()
        chunks = (find_changes(before.iloc[part], after[part], self.file.is_text) for part in parts)
        self.file.write(path, chunks, columns)
        return path

    def _run(self, editor: Any, step: Step, strength: float) -> None:
        results = [
            editor(frame, step.instruction, span=step.span, strength=strength, columns=[step.column], id_column=[])
            for frame in step.before
        ]
        step.applied = results[0]["applied"]
        self._put(step, [result["series"].to_numpy() for result in results])

    def _put(self, step: Step, readings: list[np.ndarray]) -> None:
        column = self.values[[step.column]].to_numpy(copy=True)
        self.found[step.key].put(column, readings)
        self.values[step.column] = column[:, 0]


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
