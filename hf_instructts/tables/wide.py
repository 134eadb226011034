"""A wide table, with a row for each series and a column for each time, seen as a long one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from .cells import Spelling, share_of_dates
from .changes import Changes
from .file import TableFile
from .rows import YEAR_HEADING
from .table import Table
from .times import find_time

FEWEST_TIMES = 3


def dated_columns(table: Table) -> pd.Series | None:
    """The time that heads each column, by the column's name, if the table is wide."""
    names = pd.Series(table.cells.columns, name="header")
    years = names.str.strip().str.extract(f"^{YEAR_HEADING}$")[0].dropna()
    dated = names[names.str.contains(r"\d\d") & names.str.contains(r"[-/. Qq]")]
    if max(len(years), len(dated)) < FEWEST_TIMES:
        return None
    if len(years) >= FEWEST_TIMES:
        times = pd.to_datetime(years, format="%Y")
    else:
        if share_of_dates(dated) < 1:
            dated = dated[[share_of_dates(dated[[position]]) == 1 for position in dated.index]]
        if len(dated) < FEWEST_TIMES or share_of_dates(dated) < 1:
            return None
        times = Spelling(day_first=table.spelling.day_first).dates(dated)
    times = times.set_axis(names[times.index])
    # Rows of months under columns of years have a time of their own, and so has a table of vintages.
    time = find_time(table, None, list(times.index))
    return None if times.duplicated().any() or (time.read and not time.is_rank) else times


class WideFile:
    """What a `TableFile` offers, with a row for each dated cell and the columns `series`, `date` and `value`.

    Args:
        file: The wide table.
        times: As `dated_columns` gives them.
        id_columns: The columns that name a row; by default the first that is no time.
    """

    def __init__(self, file: TableFile, times: pd.Series, id_columns: Sequence[str] | None = None) -> None:
        self.path, self.is_text, self.totals = file.path, file.is_text, file.totals
        self._file, self._times = file, times
        others = [column for column in file.first.cells.columns if column not in times.index]
        self._ids = list(map(file.first.find, id_columns)) if id_columns else others[:1]

    @cached_property
    def first(self) -> Table:
        """The first chunk."""
        return self._long(self._file.first)

    def table(self, cells: pd.DataFrame) -> Table:
        """Some of this file's cells as a table."""
        return Table(cells)

    def chunks(self) -> Iterator[Table]:
        """The table, some megabytes at a time."""
        return map(self._long, self._file.chunks())

    def write(self, path: str | Path, changes: Iterable[Changes], columns: list[str]) -> None:
        """As `TableFile.write`."""
        self._file.write(path, map(self._wide, changes), list(self._times.index) if columns else [])

    def _long(self, chunk: Table) -> Table:
        """The cell in row `r` under the `t`th time is numbered `r * times + t`."""
        rows, width = chunk.cells.index.to_numpy(), len(self._times)
        labels = chunk.cells[self._ids].astype("string[pyarrow]").fillna("").to_numpy().tolist()
        names = [f"{' / '.join(label)} (row {row})".strip() for label, row in zip(labels, rows, strict=True)]
        cells = {
            "series": pd.Index(names).repeat(width),
            "date": pd.Index(self._times).take(np.tile(np.arange(width), len(rows))),
            "value": np.column_stack([chunk.numbers(column) for column in self._times.index]).ravel(),
        }
        return Table(pd.DataFrame(cells, (rows[:, None] * width + np.arange(width)).ravel()))

    def _wide(self, changes: Changes) -> Changes:
        if "value" not in changes:
            return {}
        rows, places = np.divmod(changes["value"].index.to_numpy(), len(self._times))
        return {self._times.index[place]: cells for place, cells in changes["value"].set_axis(rows).groupby(places)}
