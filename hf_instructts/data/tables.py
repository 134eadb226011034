"""Reading and writing users' tables, so that what was not changed comes back as it was typed."""

import csv
import io
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from zipfile import is_zipfile

import charset_normalizer
import numpy as np
import pandas as pd

from .cells import MISSING, decimal_marks, parse_dates, parse_numbers, present

_SAMPLE_ROWS = 200
_VALUE = re.compile(r"[\s(+−$€£¥-]*[.,]?\d")  # a cell that starts like a number or a numeric date
_PARQUET, _EXCEL = (".parquet", ".pq"), (".xlsx",)


@dataclass
class Layout:
    """How a text file was saved. `title` holds the lines above the header."""

    separator: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    title: str = ""
    has_header: bool = True


@dataclass
class Table:
    """A file's cells: text as typed for CSV, typed values for Parquet and Excel.

    Args:
        cells: The rows, without the empty ones.
        layout: How the file was saved, if it is text.
        decimal: The file's decimal mark; `None` where it cannot be told.
        day_first: Whether dates such as 01/02/2024 have the day first; `None` to tell it from the data.
        index: The index that pandas stored in a Parquet file.
    """

    cells: pd.DataFrame
    layout: Layout | None = None
    decimal: str | None = "."
    day_first: bool | None = None
    index: pd.Index | None = None
    _index_columns: int = field(default=0, init=False)

    @classmethod
    def read(cls, path: str | Path, decimal: str | None = None, day_first: bool | None = None) -> "Table":
        """Read Parquet, `.xlsx` or delimited text."""
        path = Path(path)
        if path.suffix.lower() in _PARQUET:
            frame = pd.read_parquet(path)
            # A named or dated index is a column like any other, until it is written back.
            is_data = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
            cells = frame.reset_index(drop=not is_data, allow_duplicates=True)
            table = cls(cells.set_axis(_distinct(list(cells.columns)), axis=1), index=frame.index)
            table._index_columns = cells.shape[1] - frame.shape[1]
        elif path.suffix.lower() in _EXCEL:
            table = cls(_read_excel(path))
        else:
            cells, layout = _read_text(path)
            table = cls(cells, layout, _decimal_mark(cells, layout))
        if table.cells.empty:
            raise ValueError(f"{path} has no data rows.")
        table.decimal, table.day_first = decimal or table.decimal, day_first
        return table

    def find(self, name: str) -> str:
        """The column with this name, whatever its letter case and stray spaces."""
        columns = list(self.cells.columns)
        found = [column for column in columns if str(column) == name] or [
            column for column in columns if plain_name(column) == plain_name(name)
        ]
        if len(found) != 1:
            problem = "several columns" if found else "no column"
            raise ValueError(f"The table has {problem} named {name!r}. Its columns are {columns}.")
        return found[0]

    def is_numeric(self, column: str) -> bool:
        """Whether the column holds numbers and nothing else."""
        cells = self.cells[column]
        return bool(decimal_marks(cells)) if _is_text(cells) else cells.dtype.kind in "iuf"

    def numbers(self, column: str) -> pd.Series:
        """The column as floats. A cell that is no number is named in a `ValueError`."""
        cells = self.cells[column]
        return cells.astype(float) if cells.dtype.kind in "iuf" else parse_numbers(cells, self.decimal)

    def dates(self, column: str) -> pd.Series | None:
        """The column as timestamps, or `None` if it holds something else."""
        cells = self.cells[column]
        if isinstance(cells.dtype, pd.PeriodDtype):
            return cells.dt.to_timestamp()
        if cells.dtype.kind == "M":
            return cells
        return parse_dates(cells, self.day_first) if _is_text(cells) and not self.is_numeric(column) else None

    def replace(self, column: str, values: pd.Series) -> None:
        """Put new numbers in a column. In a text file, a cell whose value is the same keeps its spelling."""
        cells = self.cells[column]
        changed = values.notna() & (values != self.numbers(column))
        if not changed.any():
            return
        if self.layout is None:
            self.cells[column] = values.astype(cells.dtype if cells.dtype.kind == "f" else float)
            return
        # Seven digits of the column's spread are finer than any edit, and spare the reader float noise.
        spread = float(np.ptp(values.dropna())) or float(values.abs().max()) or 1.0
        text = values[changed].round(max(0, 7 - int(np.floor(np.log10(spread))))).astype(str)
        marks = decimal_marks(cells)
        self.cells.loc[changed, column] = text.str.replace(
            ".", marks.pop() if len(marks) == 1 else self.decimal or "."
        )

    def typed(self) -> pd.DataFrame:
        """The table with a type for each column. Codes with leading zeros stay text."""
        if self.layout is None:
            frame = self.cells.iloc[:, self._index_columns :].rename(columns=str)
            return frame if self.index is None else frame.set_axis(self.index)
        return pd.DataFrame({str(column).strip(): self._typed(column) for column in self.cells.columns})

    def write(self, path: str | Path) -> None:
        """Write the table; from text to text, in the layout that it came in."""
        if self.layout is None or Path(path).suffix.lower() in _PARQUET + _EXCEL:
            write_table(self.typed(), path)
        else:
            write_table(self.cells, path, self.layout)

    def _typed(self, column: str) -> pd.Series:
        text = present(self.cells[column])
        if self.is_numeric(column) and not text.str.match(r"0\d").any():
            if len(text) == len(self.cells) and text.str.fullmatch(r"-?\d{1,18}").all():
                return text.astype("int64")
            if not text.str.fullmatch(r"-?\d{16,}").any():
                return self.numbers(column)
        elif len(text) == len(self.cells) and text.str.lower().isin(["true", "false"]).all():
            return (text.str.lower() == "true").astype(bool)
        elif (dates := self.dates(column)) is not None:
            return dates
        text = self.cells[column].str.strip()
        return text.mask(text == "")


def plain_name(column: object) -> str:
    """A column's name without letter case and stray spaces."""
    return " ".join(str(column).casefold().split())


def read_table(path: str | Path) -> pd.DataFrame:
    """Read Parquet, `.xlsx` or delimited text into typed columns."""
    return Table.read(path).typed()


def write_table(frame: pd.DataFrame, path: str | Path, layout: Layout | None = None) -> None:
    """Write in the format of the path's suffix. A failed write leaves an earlier file whole."""
    path = Path(path)
    suffix = path.suffix.lower()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}{suffix}")
    keep_index = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
    try:
        if suffix in _PARQUET:
            frame.to_parquet(partial)
        elif suffix in _EXCEL:
            options = {"strings_to_formulas": False, "strings_to_urls": False}
            frame.to_excel(partial, index=keep_index, engine="xlsxwriter", engine_kwargs={"options": options})
        else:
            layout = layout or Layout()
            separator = "\t" if suffix == ".tsv" else layout.separator
            with partial.open("w", encoding=layout.encoding, newline="") as file:
                file.write(layout.title)
                frame.to_csv(
                    file, sep=separator, lineterminator=layout.newline, header=layout.has_header, index=keep_index
                )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_text(cells: pd.Series) -> bool:
    return cells.dtype.kind in "OU" and not isinstance(cells.iloc[0], np.ndarray | list | dict | bytes)


def _read_text(path: Path) -> tuple[pd.DataFrame, Layout]:
    decoded = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if decoded is None or not (text := str(decoded)).strip() or "\0" in text:
        raise ValueError(f"{path} is empty, or is not Parquet, .xlsx or text in UTF-8, UTF-16 or Windows-1252.")
    lines = list(islice(io.StringIO(text, newline=""), _SAMPLE_ROWS))
    separator = _separator(lines)
    reader = csv.reader(lines, delimiter=separator)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    header, has_header = _header_row(list(rows))
    title = "".join(lines[: ends[header - 1]] if header else [])
    width = max(len(row) for row in rows[header:])
    try:
        cells = pd.read_csv(
            io.StringIO(text[len(title) :].rstrip("\r\n")),
            sep=separator,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"{path} is not a regular table: {error}") from None
    empty = cells.apply(lambda column: column.str.strip() == "").all(axis=1)
    if width == 1:
        if re.search(r"(\r\n?+|\n)[ \t]*[\r\n]", text[len(title) :].strip()):
            raise ValueError(f"{path} has one column and an empty line. Write NA for a missing value, or delete it.")
        empty[:] = False
    names = list(rows[header]) + [""] * (width - len(rows[header])) if has_header else list(map(str, range(width)))
    if has_header and (extra := cells.iloc[:, len(rows[header]) :] != "").any(axis=None):
        line = extra.any(axis=1).idxmax() + title.count("\n") + 1
        raise ValueError(f"Line {line} of {path} has more cells than the header. Quote cells that hold {separator!r}.")
    cells = cells[~empty].iloc[int(has_header) :].reset_index(drop=True).set_axis(_distinct(names), axis=1)
    encoding = "utf-8-sig" if decoded.bom and decoded.encoding == "utf_8" else decoded.encoding
    return cells, Layout(separator, encoding, "\r\n" if lines[0].endswith("\r\n") else "\n", title, has_header)


def _read_excel(path: Path) -> pd.DataFrame:
    if not is_zipfile(io.BytesIO(path.read_bytes())):
        raise ValueError(f"{path} is not an .xlsx file, or is damaged.")
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False, na_values=[""])
    filled = [sheet.dropna(how="all") for sheet in sheets.values() if not sheet.empty]
    if len(filled) != 1:
        raise ValueError(f"{path} must have one sheet with data, and has {len(filled)}.")
    rows = [["" if pd.isna(cell) else str(cell) for cell in row] for row in filled[0].head(_SAMPLE_ROWS).to_numpy()]
    header, has_header = _header_row(rows)
    names = rows[header] if has_header else list(map(str, range(len(rows[0]))))
    return (
        filled[0].iloc[header + has_header :].reset_index(drop=True).infer_objects().set_axis(_distinct(names), axis=1)
    )


class _Repeated(str):
    """A column name that is written like an earlier one, but is a key of its own."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def _distinct(names: list[str]) -> pd.Index:
    return pd.Index(
        [_Repeated(name) if name in names[:i] else str(name) for i, name in enumerate(names)], dtype=object
    )


def _separator(lines: list[str]) -> str:
    """The separator that splits most lines into the same number of cells."""

    def regularity(separator: str) -> float:
        rows = [row for row in csv.reader(lines, delimiter=separator) if row]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        # A one-word header above lines such as 1,5 is one column with decimal commas.
        lone_header = len(rows[0]) == 1 and all(_VALUE.match(cell) for row in rows[1:] for cell in row)
        return 0 if width == 1 or lone_header else count

    best = max("\t;|,", key=regularity)
    return best if regularity(best) else ";" if any("," in line for line in lines) else ","


def _header_row(rows: list[list[str]]) -> tuple[int, bool]:
    """Where the table starts, and whether that row is a header: the fullest row above the first row of values."""
    filled = {i: [cell.strip() for cell in row] for i, row in enumerate(rows) if any(cell.strip() for cell in row)}
    if not filled:
        return 0, True
    first = min(filled)
    width = Counter(map(len, reversed(filled.values()))).most_common(1)[0][0]
    body = [row for row in filled.values() if len(row) == width]
    valued = [j for j in range(width) if 2 * sum(bool(_VALUE.match(row[j])) for row in body) >= len(body)]

    def is_data(row: list[str]) -> bool:
        cells = [row[j] for j in valued if len(row) == width and row[j].lower() not in MISSING]
        return bool(cells) and all(_VALUE.match(cell) for cell in cells)

    start = next((i for i, row in filled.items() if is_data(row)), None)
    if start is None or (start == first and not filled[first][0]):  # pandas writes ",0" above an unnamed series
        return first, True
    above = [i for i in filled if i < start and (len(filled[i]) > 1 or width == 1)]

    def like_a_header(i: int) -> tuple[int, int, int]:
        """Full, with words where the values are below it, and near them. A row with one bad cell is still data."""
        values = sum(bool(_VALUE.match(filled[i][j])) for j in valued if j < len(filled[i]))
        return sum(map(bool, filled[i])), -values, i

    return (max(above, key=like_a_header), True) if above else (start, False)


def _decimal_mark(cells: pd.DataFrame, layout: Layout) -> str | None:
    if layout.separator == ",":
        return "."
    marks = [decimal_marks(cells[column].head(10 * _SAMPLE_ROWS)) for column in cells.columns]
    certain = {mark.pop() for mark in marks if len(mark) == 1}
    return certain.pop() if len(certain) == 1 else None
