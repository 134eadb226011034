"""Users' tables, in any of three formats, read a chunk at a time and written back as they were typed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..core.errors import Refusal
from .cells import Spelling, decimal_marks, present, share_of_dates, share_of_numbers
from .parquet import ParquetFile, parquet_bytes
from .rows import distinct_names, find_name
from .text import Layout, TextFile
from .writing import EXCEL, PARQUET, replacing, write_chunks

_TELLING_ROWS = 2_000  # enough to show a file's decimal mark


@dataclass
class Table:
    """Rows of a file: text as typed for CSV, typed values for Parquet and Excel.

    Args:
        cells: The rows that are not empty, by their numbers in the file.
        spelling: How the file spells numbers and dates.
        layout: How the file was saved, if it is text.
    """

    cells: pd.DataFrame
    spelling: Spelling = field(default_factory=Spelling)
    layout: Layout | None = None

    @classmethod
    def read(cls, path: str | Path, **options: Any) -> "Table":
        """Read a whole file. `options` go to `TableFile`."""
        file = TableFile(path, **options)
        return file.table(pd.concat(chunk.cells for chunk in file.chunks()))

    def find(self, name: str) -> str:
        """The column with this name, whatever its letter case and stray spaces."""
        return find_name(self.cells.columns, name)

    def is_text(self, column: str) -> bool:
        """Whether the column's cells have to be read, having no type of their own."""
        cells = self.cells[column]
        return cells.dtype.kind in "OU" and not isinstance(cells.dtype, pd.PeriodDtype) and not self.is_nested(column)

    def is_nested(self, column: str) -> bool:
        """Whether the column holds lists, records or bytes."""
        cells = self.cells[column]
        return cells.dtype == object and any(
            isinstance(c, np.ndarray | list | dict | bytes) for c in cells.dropna()[:1]
        )

    def share_of_numbers(self, column: str) -> float:
        """The share of numbers among the column's values."""
        cells = self.cells[column]
        return share_of_numbers(cells) if self.is_text(column) else cells.dtype.kind in "iuf" and cells.notna().any()

    def share_of_dates(self, column: str) -> float:
        """1 for a column of dates, and otherwise about the share of dates among its values."""
        cells = self.cells[column]
        if self.is_text(column):
            return share_of_dates(cells) if share_of_numbers(cells.head(_TELLING_ROWS)) <= 0.5 else 0
        return cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype)

    def is_code(self, column: str) -> bool:
        """Whether the column's digits would not survive as numbers: they have leading zeros, or are very many."""
        return self.is_text(column) and bool(present(self.cells[column]).str.match(r"0\d|-?\d{16,}$").any())

    def numbers(self, column: str) -> pd.Series:
        """The column as floats. A cell that is no number is named in a `Refusal`."""
        cells = self.cells[column]
        if cells.dtype.kind in "iuf":
            return pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index)
        return self.spelling.numbers(cells)

    def dates(self, column: str) -> pd.Series:
        """The column as timestamps. A cell that is no date is named in a `Refusal`."""
        cells = self.cells[column]
        if isinstance(cells.dtype, pd.PeriodDtype):
            return cells.dt.to_timestamp()
        return cells if cells.dtype.kind == "M" else self.spelling.dates(cells)

    def kinds(self, column: str) -> set[str]:
        """The types that the column's cells fit, besides text."""
        if not self.is_text(column):
            return {"own"}
        text = present(self.cells[column])
        if not len(text):
            return {"number", "date"}
        is_full = len(text) == len(self.cells)
        if self.share_of_numbers(column) == 1:
            is_whole = is_full and text.str.fullmatch(r"-?(0|[1-9]\d{0,17})").all()
            return {kind for kind, fits in (("integer", is_whole), ("number", not self.is_code(column))) if fits}
        if is_full and text.str.lower().isin(["true", "false"]).all():
            return {"boolean"}
        return {"date"} if self.share_of_dates(column) == 1 else set()

    def typed(self, kinds: dict[str, set[str]] | None = None) -> pd.DataFrame:
        """The columns of `kinds`, by default all, with a type each. Codes with leading zeros stay text."""
        kinds = {column: self.kinds(column) for column in self.cells} if kinds is None else kinds
        frame = pd.DataFrame(dict(enumerate(self._typed(*item) for item in kinds.items())), self.cells.index)
        return frame.set_axis(list(distinct_names(column.strip() for column in kinds)), axis=1).reset_index(drop=True)

    def _typed(self, column: str, kinds: set[str]) -> pd.Series:
        cells = self.cells[column]
        if "own" in kinds:
            return cells
        if "integer" in kinds:
            return present(cells).astype("int64")
        if "number" in kinds:
            return self.numbers(column)
        if "boolean" in kinds:
            return (present(cells).str.lower() == "true").astype(bool)
        if "date" in kinds:
            return self.dates(column)
        text = cells.astype(pd.StringDtype(na_value=np.nan)).str.strip()
        return text.mask(text == "")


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
        return Table(cells, Spelling(self._decimal or _decimal_mark(cells, self.layout), self._day_first), self.layout)

    def table(self, cells: pd.DataFrame) -> Table:
        """Some of this file's cells as a table."""
        return replace(self.first, cells=cells)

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
    return pd.read_parquet(path) if Path(path).suffix.lower() in PARQUET else Table.read(path).typed()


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
    marks = [decimal_marks(cells[column].head(_TELLING_ROWS)) for column in cells.columns]
    certain = {mark.pop() for mark in marks if len(mark) == 1}
    return certain.pop() if len(certain) == 1 else None
