"""Users' tables, in any of three formats, read a chunk at a time and written back as they were typed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..core.errors import Refusal
from .cells import Spelling, decimal_marks
from .parquet import ParquetFile, parquet_bytes
from .table import TELLING_ROWS, Table
from .text import Layout, TextFile
from .writing import EXCEL, PARQUET, replacing, write_chunks


class TableFile:
    """Parquet, `.xlsx` or delimited text, of any size.

    Args:
        path: The file.
        decimal: The decimal mark, where the file leaves it open.
        day_first: Whether dates such as 01/02/2024 have the day first, likewise.
        encoding: A text file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        sheet: A workbook's sheet. By default, it is the one with a table that has `columns`.
        columns: Names of columns that will be asked for.
    """

    def __init__(
        self,
        path: str | Path,
        decimal: str | None = None,
        day_first: bool | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        self.path = path = Path(path)
        if not path.is_file():
            raise Refusal(f"There is no file {path}.")
        self._format: Any
        if path.suffix.lower() in PARQUET:
            self._format = ParquetFile(path)
        elif path.suffix.lower() in EXCEL:
            from .excel import ExcelFile

            self._format = ExcelFile(path, sheet, columns)
        elif path.suffix.lower() in (".xls", ".ods", ".json", ".jsonl"):
            raise Refusal(f"{path} is not a table that can be read here. Save it as .csv, .parquet or .xlsx.")
        else:
            self._format = TextFile(path, encoding)
        self.layout: Layout | None = getattr(self._format, "layout", None)
        self._decimal, self._day_first = decimal, day_first

    @cached_property
    def first(self) -> Table:
        """The first chunk, which for most files is all."""
        chunks = self._format.chunks()
        if (cells := next(chunks, None)) is None:
            raise Refusal(f"{self.path} has no data rows.")
        self._is_one_chunk = next(chunks, None) is None
        return Table(cells, Spelling(self._decimal or _decimal_mark(cells, self.layout), self._day_first))

    def table(self, cells: pd.DataFrame) -> Table:
        """Some of this file's cells as a table."""
        return replace(self.first, cells=cells)

    def whole(self) -> Table:
        """All chunks as one table."""
        return self.table(pd.concat(chunk.cells for chunk in self.chunks()))

    def chunks(self) -> Iterator[Table]:
        """The table, some megabytes at a time."""
        first = self.first
        if self._is_one_chunk:
            yield first
            return
        with tqdm(desc=f"Reading {self.path.name}", unit=" rows", unit_scale=True, delay=2, leave=False) as bar:
            for cells in self._format.chunks():
                yield self.table(cells)
                bar.update(len(cells))

    def kinds(self, columns: Iterable[str]) -> dict[str, set[str]]:
        """The types that all of each column's cells fit. What a later chunk shows of its dates holds for the first."""
        kinds = {column: self.first.kinds(column) for column in columns}
        if self.layout is not None and any(kinds.values()):
            for chunk in islice(self.chunks(), 1, None):
                kinds = {column: fitting and fitting & chunk.kinds(column) for column, fitting in kinds.items()}
                for column in (column for column in kinds if "date" in kinds[column]):
                    chunk.spelling.settle(chunk.cells[column])
        elif isinstance(self._format, ParquetFile):
            return {column: {"own"} for column in kinds}
        return kinds

    def rounded(self, before: pd.DataFrame, after: np.ndarray) -> np.ndarray:
        """One series' new `(time, columns)` values, as they are written.

        Seven digits of the series' spread are finer than any edit, and spare the reader of a text file float noise.
        """
        if self.layout is None:
            return after
        rounded = after.copy()
        for old, new in zip(before.to_numpy().T, rounded.T, strict=True):
            if (changed := (new != old) & ~np.isnan(old)).any():
                spreads = [np.nanmax(values) - np.nanmin(values) for values in (old, new)]
                spread = min(spreads) if min(spreads) > 1e-6 * max(spreads) else max(spreads)
                digits = 7 - int(np.floor(np.log10(spread or np.nanmax(np.abs(new)) or 1)))
                new[changed] = new[changed].round(int(np.clip(digits, 0, 300)))
        return rounded

    def write(self, path: str | Path, changes: Iterable[pd.DataFrame], columns: list[str]) -> None:
        """Write the table with new numbers. In its own format, all else stays as it is.

        Args:
            path: The new file, whose suffix gives its format.
            changes: For each chunk, a frame of floats by row number. A cell that it lacks, or has as NaN, stays.
            columns: The columns in which some cell changes.
        """
        old, new = self.path.suffix.lower(), Path(path).suffix.lower()
        is_text = new not in (*PARQUET, *EXCEL, ".jsonl")
        pairs = zip(self.chunks(), changes, strict=True)
        if old in PARQUET and new in PARQUET:
            with replacing(path) as partial:
                self._format.copy(partial, (_with_changes(*pair, columns) for pair in pairs), columns)
        elif old in EXCEL and new == old:
            with replacing(path) as partial:
                self._format.copy(partial, changes)
        elif self.layout and is_text and not self._needs_other_separator(new):
            with replacing(path) as partial:
                self._format.copy(partial, changes, self.first.spelling.spell)
        elif self.layout and is_text:
            write_chunks((_respelled(*pair) for pair in pairs), path)
        else:
            kinds = self.kinds(self.first.cells.columns) | {column: {"own"} for column in columns}
            edited = (chunk.cells.assign(**_with_changes(chunk, frame, columns)) for chunk, frame in pairs)
            write_chunks((self.table(cells).typed(kinds) for cells in edited), path)

    def _needs_other_separator(self, suffix: str) -> bool:
        has_tabs = self.layout is not None and self.layout.separator == "\t"
        return suffix != self.path.suffix.lower() and suffix == (".csv" if has_tabs else ".tsv")


def unpacked_bytes(path: Path) -> int:
    """About how large a table is once it is unpacked, without unpacking it."""
    if path.suffix.lower() in EXCEL and is_zipfile(path):
        with ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    return parquet_bytes(path) if path.suffix.lower() in PARQUET else path.stat().st_size


def read_chunks(path: str | Path) -> Iterator[pd.DataFrame]:
    """Read a table of any size as frames whose columns have the same types throughout, with offsets as UTC."""
    file = TableFile(path)
    kinds = file.kinds(file.first.cells.columns)
    for frame in (chunk.typed(kinds) for chunk in file.chunks()):
        zoned = frame.select_dtypes("datetimetz")
        yield frame.assign(**{column: cells.dt.tz_convert("UTC") for column, cells in zoned.items()})


def read_table(path: str | Path) -> pd.DataFrame:
    """Read Parquet, `.xlsx` or delimited text into typed columns."""
    return pd.read_parquet(path) if Path(path).suffix.lower() in PARQUET else TableFile(path).whole().typed()


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write in the format of the path's suffix, with a named or dated index. A failure leaves an older file whole."""
    if Path(path).suffix.lower() in PARQUET:
        with replacing(path) as partial:
            frame.to_parquet(partial)
    else:
        is_data = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
        write_chunks([frame.reset_index(drop=not is_data)], path)


def _with_changes(chunk: Table, changes: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    changes = changes.reindex(chunk.cells.index)
    return pd.DataFrame({column: changes[column].fillna(chunk.numbers(column)) for column in columns})


def _respelled(chunk: Table, changes: pd.DataFrame) -> pd.DataFrame:
    cells = chunk.cells.copy()
    for column in changes:
        new = changes[column].dropna()
        pairs = zip(new.tolist(), cells.loc[new.index, column], strict=True)
        cells.loc[new.index, column] = [chunk.spelling.spell(value, column, old) for value, old in pairs]
    return cells


def _decimal_mark(cells: pd.DataFrame, layout: Layout | None) -> str | None:
    if layout is None or layout.separator == ",":
        return "."
    marks = [decimal_marks(cells[column].head(TELLING_ROWS)) for column in cells.columns]
    certain = {mark.pop() for mark in marks if len(mark) == 1}
    return certain.pop() if len(certain) == 1 else None
