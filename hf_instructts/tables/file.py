"""Users' tables, in any of three formats, read a chunk at a time and written back as they were typed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile, is_zipfile

import pandas as pd
from tqdm import tqdm

from ..core.errors import Refusal
from .cells import Spelling, decimal_marks
from .changes import Changes
from .looks import Look
from .parquet import ParquetFile, parquet_bytes
from .table import TELLING_ROWS, Table
from .text import TextFile
from .totals import find_totals
from .writing import EXCEL, PARQUET, replacing, write_chunks

if TYPE_CHECKING:
    from .excel import ExcelFile

    _Format = ParquetFile | ExcelFile | TextFile

_EXACT_INTEGERS = 2**53  # a float holds all up to this


class TableFile:
    """Parquet, `.xlsx` or delimited text, of any size.

    Args:
        path: The file.
        decimal: The decimal mark, where the file leaves it open.
        day_first: Whether dates such as 01/02/2024 have the day first, likewise.
        encoding: A text file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
        sheet: A workbook's sheet. By default, it is the one with a table that has `columns`.
        columns: Names of columns that will be asked for.

    Attributes:
        is_text: Whether it is delimited text.
        totals: The numbers of the rows read so far that sum up others. They are in no chunk.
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
        self._format: _Format
        if path.suffix.lower() in PARQUET:
            self._format = ParquetFile(path)
        elif path.suffix.lower() in EXCEL:
            from .excel import ExcelFile  # needs an extra

            self._format = ExcelFile(path, sheet, columns)
        elif path.suffix.lower() in (".xls", ".ods", ".json", ".jsonl"):
            raise Refusal(f"{path} is not a table that can be read here. Save it as .csv, .parquet or .xlsx.")
        else:
            self._format = TextFile(path, encoding)
        self._separator = self._format.layout.separator if isinstance(self._format, TextFile) else None
        self.is_text, self.totals = self._separator is not None, set[int]()
        self._decimal, self._day_first = decimal, day_first

    @cached_property
    def first(self) -> Table:
        """The first chunk, which for most files is all."""
        chunks = self._format.chunks()
        if (cells := next(chunks, None)) is None:
            raise Refusal(f"{self.path} has no data rows.")
        self._only_chunk = cells if next(chunks, None) is None else None
        table = Table(cells, Spelling(self._decimal or _decimal_mark(cells, self._separator), self._day_first))
        return self._without_totals(table, cells.iloc[:0])

    def table(self, cells: pd.DataFrame) -> Table:
        """Some of this file's cells as a table."""
        return replace(self.first, cells=cells)

    def whole(self) -> Table:
        """All chunks as one table."""
        return self.table(pd.concat(chunk.cells for chunk in self.chunks()))

    def chunks(self) -> Iterator[Table]:
        """The table, some megabytes at a time."""
        return (chunk for _, chunk in self._chunks() if len(chunk.cells))

    def _chunks(self) -> Iterator[tuple[Table, Table]]:
        """Each chunk with its totals and without."""
        first = self.first
        if self._only_chunk is not None:
            yield self.table(self._only_chunk), first
            return
        above = first.cells.iloc[:0]
        with tqdm(desc=f"Reading {self.path.name}", unit=" rows", unit_scale=True, delay=2, leave=False) as bar:
            for cells in self._format.chunks():
                chunk = self._without_totals(self.table(cells), above)
                yield self.table(cells), chunk
                last_total = cells.index.difference(chunk.cells.index)[-1:]
                above = cells.loc[last_total[0] + 1 :] if len(last_total) else cells.iloc[:0]
                bar.update(len(cells))

    def _without_totals(self, table: Table, above: pd.DataFrame) -> Table:
        """`above` are the rows since the last total of the chunk before, which the next total sums."""
        cells = table.cells
        is_total = find_totals(replace(table, cells=pd.concat([above, cells])) if len(above) else table)[len(above) :]
        self.totals.update(cells.index[is_total].tolist())
        return replace(table, cells=cells[~is_total]) if is_total.any() else table

    def kinds(self, columns: Iterable[str], exact: bool = False) -> dict[str, set[str]]:
        """The types that all of each column's cells fit. What a later chunk shows of its dates holds for the first.

        `exact` asks for `Table.exact_kinds`.
        """
        if isinstance(self._format, ParquetFile):
            return {column: {"own"} for column in columns}
        kinds_of = Table.exact_kinds if exact else Table.kinds
        kinds = {column: kinds_of(self.first, column) for column in columns}
        for chunk in islice(self.chunks(), 1, None) if any(kinds.values()) else ():
            kinds = {column: fitting and fitting & kinds_of(chunk, column) for column, fitting in kinds.items()}
            for column in (column for column in kinds if "date" in kinds[column]):
                chunk.spelling.settle(chunk.cells[column])
        return kinds

    def write(self, path: str | Path, changes: Iterable[Changes], columns: list[str]) -> None:
        """Write the table with some cells changed. In its own format, all else stays as it is.

        Args:
            path: The new file, whose suffix gives its format.
            changes: Those of each chunk.
            columns: The columns in which some cell changes.
        """
        old, new, source = self.path.suffix.lower(), Path(path).suffix.lower(), self._format
        is_text = new not in (*PARQUET, *EXCEL, ".jsonl")
        changes = iter(changes)
        parts = ((whole, chunk, next(changes) if len(chunk.cells) else {}) for whole, chunk in self._chunks())
        if isinstance(source, ParquetFile) and new in PARQUET:
            with replacing(path) as partial:
                source.copy(partial, (_new_numbers(whole, changed, columns) for whole, _, changed in parts), columns)
        elif not isinstance(source, ParquetFile | TextFile) and new == old:
            with replacing(path) as partial:
                source.copy(partial, next(changes))
        elif isinstance(source, TextFile) and is_text and not self._needs_other_separator(new):
            with replacing(path) as partial:
                source.copy(partial, (self._new_text(chunk, changed) for _, chunk, changed in parts))
        elif self.is_text and is_text:
            edited = (_assigned(chunk.cells, self._new_text(chunk, changed)) for _, chunk, changed in parts)
            write_chunks(edited, path, as_typed=True)
        else:
            # JSON has no dates, and a worksheet no offsets, so those stay as they were typed.
            lacking = {"date", "zoned date"} if new == ".jsonl" else {"zoned date"} if new not in PARQUET else set()
            kinds = {name: fit - lacking for name, fit in self.kinds(self.first.cells.columns, exact=True).items()}
            kinds |= {column: {"own"} for column in columns}
            edited = (chunk.cells.assign(**_new_numbers(chunk, changed, columns)) for _, chunk, changed in parts)
            write_chunks((self.table(cells).typed(kinds) for cells in edited if len(cells)), path)

    def _new_text(self, chunk: Table, changes: Changes) -> dict[str, pd.Series]:
        """The changed cells, spelled as the rest of their column is."""
        spelled = {}
        for column, values in changes.items():
            cells = chunk.cells[column]
            shown = cells if chunk is self.first else pd.concat([self.first.cells[column].head(TELLING_ROWS), cells])
            spell = Look.of(shown, chunk.spelling.mark(column)).spell
            texts = list(map(spell, values.tolist(), cells.loc[values.index].tolist()))
            spelled[column] = pd.Series(texts, values.index, dtype=object)
        return spelled

    def _needs_other_separator(self, suffix: str) -> bool:
        return suffix != self.path.suffix.lower() and suffix == (".csv" if self._separator == "\t" else ".tsv")


def unpacked_bytes(path: Path) -> int:
    """About how large a table is once it is unpacked, without unpacking it."""
    if path.suffix.lower() in EXCEL and is_zipfile(path):
        with ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    return parquet_bytes(path) if path.suffix.lower() in PARQUET else path.stat().st_size


def read_chunks(path: str | Path, **options: Any) -> Iterator[pd.DataFrame]:
    """Read a table of any size as frames whose columns have the same types throughout, with offsets as UTC."""
    file = TableFile(path, **options)
    kinds = file.kinds(file.first.cells.columns)
    for frame in (chunk.typed(kinds) for chunk in file.chunks()):
        zoned = frame.select_dtypes("datetimetz")
        yield frame.assign(**{column: cells.dt.tz_convert("UTC") for column, cells in zoned.items()})


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    """Read Parquet, `.xlsx` or delimited text into typed columns. `options` go to `TableFile`."""
    if Path(path).suffix.lower() in PARQUET:
        return ParquetFile(Path(path)).read().to_pandas()
    return TableFile(path, **options).whole().typed()


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write in the format of the path's suffix, with a named or dated index. A failure leaves an older file whole."""
    if Path(path).suffix.lower() in PARQUET:
        with replacing(path) as partial:
            frame.to_parquet(partial)
    else:
        is_data = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
        write_chunks([frame.reset_index(drop=not is_data)], path)


def _assigned(cells: pd.DataFrame, changes: dict[str, pd.Series]) -> pd.DataFrame:
    cells = cells.copy()
    for column, values in changes.items():
        cells.loc[values.index, column] = values
    return cells


def _new_numbers(chunk: Table, changes: Changes, columns: list[str]) -> pd.DataFrame:
    """The columns as floats, with their changes.

    Raises:
        Refusal: If a cell that was not edited has more digits than a float.
    """
    numbers = pd.DataFrame({column: chunk.numbers(column) for column in columns}, chunk.cells.index)
    for column in (column for column in columns if chunk.cells[column].dtype.kind != "f"):
        kept = chunk.cells[column].drop(changes[column].index if column in changes else []).dropna()
        if not (len(kept) and isinstance(kept.iloc[0], Decimal)):
            kept = kept[numbers[column].abs() >= _EXACT_INTEGERS]
        for row, cell, number in zip(kept.index, kept.astype(str), numbers[column][kept.index].tolist(), strict=True):
            if re.fullmatch(r"-?\d+(\.\d+)?", cell) and Decimal(cell) not in (number, Decimal(repr(number))):
                raise Refusal(
                    f"Column {column!r} would become one of floats, which cannot hold {cell} in row {row}. "
                    "Edit the table as a .csv file, or round the column first."
                )
    return _assigned(numbers, changes)


def _decimal_mark(cells: pd.DataFrame, separator: str | None) -> str | None:
    if separator in (None, ","):
        return "."
    marks = [decimal_marks(cells[column].head(TELLING_ROWS)) for column in cells.columns]
    certain = {mark.pop() for mark in marks if len(mark) == 1}
    return certain.pop() if len(certain) == 1 else None
