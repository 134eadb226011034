"""A table in memory as series, and its way back into a file."""

import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import Refusal
from ..tables.changes import find_changes
from ..tables.file import TableFile
from ..tables.order import Panel
from ..tables.spans import End, read_span
from ..tables.stream import find_series
from .uploads import Upload


class OpenTable:
    """An upload as it was read. Edited values are kept elsewhere, in arrays like `original`.

    Attributes:
        columns: The names of the columns of values.
        faults: Why a column cannot be read, for each that cannot. Its values are all NaN.
        original: Of shape `(rows, columns)`.
        blocks: Each series' rows, by its id; that is "" in a table of one series.
    """

    def __init__(self, upload: Upload) -> None:
        upload.check_size()
        self._file = TableFile(upload.path, **upload.reading.for_file())
        self._source, roles, sample, _ = find_series(self._file, (), **upload.reading.for_roles())
        if not roles.others:
            raise Refusal("The table has a time, but no column of values.")
        # Without a column of numbers, reading another names the cell that is no number.
        self.columns = roles.value_columns(sample) or roles.others[-1:]
        self.faults: dict[str, str] = {}
        keys, parts = [], []
        for chunk in self._source.chunks():
            keys.append(roles.keys(chunk))
            parts.append(np.full((len(chunk.cells), len(self.columns)), np.nan))
            for position, column in enumerate(self.columns):
                try:
                    parts[-1][:, position] = chunk.numbers(column)
                except Refusal as refusal:
                    self.faults.setdefault(column, refusal.reason)
        if len(self.faults) == len(self.columns):
            raise Refusal(self.faults[self.columns[0]])
        self._stops = np.cumsum([len(part) for part in parts])
        self.original, all_keys = np.concatenate(parts), pd.concat(keys)
        self.original[:, self.positions(list(self.faults))] = np.nan
        self._rows = all_keys.index
        self.blocks = dict(Panel(all_keys, pd.DataFrame(self.original, self._rows, copy=False)).items())
        if not self.blocks:
            raise Refusal("No row of the table has a time or a value.")
        times = all_keys.get("time")
        is_dated = times is not None and times.dtype.kind == "M"
        self._years = range(times.min().year, times.max().year + 1) if is_dated else range(0)

    def positions(self, columns: list[str]) -> list[int]:
        """Where these columns stand in the arrays."""
        return [self.columns.index(column) for column in columns]

    def readings(self, values: np.ndarray, key: str, columns: list[str]) -> list[pd.DataFrame]:
        """Some columns of one series, in time order. There are several frames only if its times repeat."""
        block = self.blocks[key]
        chosen = block.gather(values)[..., self.positions(columns)]
        return [pd.DataFrame(reading, block.index, columns) for reading in chosen]

    def put(self, values: np.ndarray, key: str, readings: list[pd.DataFrame]) -> None:
        """Write edited `readings` into `values`."""
        whole = self.blocks[key].gather(values)
        whole[..., self.positions(list(readings[0].columns))] = [reading.to_numpy() for reading in readings]
        self.blocks[key].put(values, whole)

    def span(self, start: str, stop: str) -> tuple[End, End] | None:
        """A typed span, with dates read as the table's are."""
        span = read_span(start, stop, self._file.first.spelling, self._years)
        if span and {type(end) for end in span} == {int, str}:
            raise Refusal("Give “Span start” and “Span stop” both as steps or both as dates.")
        return span

    def write(self, values: np.ndarray, folder: Path) -> Path:
        """Save the table with these values, in the format that it came in."""
        source = self._file.path
        path = (folder / source.name).with_stem(f"{source.stem}_edited")
        before = pd.DataFrame(self.original, self._rows, self.columns, copy=False)
        parts = (slice(*ends) for ends in pairwise([0, *self._stops]))
        changes = [find_changes(before.iloc[part], values[part], self._file.is_text) for part in parts]
        if not (changed := [column for column in self.columns if any(column in some for some in changes)]):
            return shutil.copyfile(source, path)
        self._source.write(path, changes, changed)
        return path
