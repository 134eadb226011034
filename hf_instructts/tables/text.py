"""Delimited text: read a chunk at a time, and copied with nothing changed but the edited cells."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice, tee
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import Refusal, option
from .rows import HEAD_ROWS, VALUE, Row, distinct_names, find_header, without_footer

CHUNK_CHARACTERS = 2**22
_BLOCK_BYTES = 2**20
_LONGEST_CELL = 2**27  # a series as JSON is far longer than the `csv` module allows by default
_SNIFFED_CHARACTERS = 2**24


@dataclass
class Layout:
    """How a text file was saved. `title` holds the lines above the header."""

    separator: str = ","
    encoding: str = "utf-8"
    title: str = ""
    has_header: bool = True


class TextFile:
    """A file of delimited text, whose rows are numbered by their lines."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        self.path = path
        self.layout = layout = Layout(encoding=_encoding(path, encoding))
        lines, size = [], 0
        for line in islice(self._lines(), HEAD_ROWS):
            lines.append(line)
            if (size := size + len(line)) > _SNIFFED_CHARACTERS and len(lines) > 3:
                break
        if not any(line.strip() for line in lines) or "\0" in lines[0]:
            raise Refusal(_unreadable(path))
        layout.separator = _separator(lines)
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        header, start = find_header(list(rows))
        starts = (0, *ends)
        layout.title = "".join(lines[: starts[start if header is None else header]])
        layout.has_header, self._skipped = header is not None, starts[start]
        self.names = distinct_names(range(max(map(len, rows[start:]))) if header is None else rows[header])

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The cells as text, by line number."""
        numbers: list[int] = []
        flat: list[str] = []
        size, width = 0, len(self.names)
        for number, cells in without_footer(self._filled_rows()):
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise Refusal(
                        f"Row {number} of {self.path} has more cells than the header. "
                        f"Quote cells that hold {self.layout.separator!r}."
                    )
                cells = [*cells, *[""] * width][:width]
            numbers.append(number)
            flat += cells
            if (size := size + len("".join(cells)) + 4 * width) >= CHUNK_CHARACTERS:
                yield self._frame(numbers, flat)
                numbers, flat, size = [], [], 0
        if numbers:
            yield self._frame(numbers, flat)

    def _frame(self, numbers: list[int], flat: list[str]) -> pd.DataFrame:
        width = len(self.names)
        columns = {j: pd.arrays.ArrowStringArray(pa.array(flat[j::width], pa.large_string())) for j in range(width)}
        return pd.DataFrame(columns, np.array(numbers)).set_axis(self.names, axis=1)

    def copy(self, target: Path, changes: Iterable[dict[str, pd.Series]]) -> None:
        """Copy the file with new text in some cells: for each chunk, by column and row number."""
        separator = self.layout.separator
        field = rf' *+(?:"(?:[^"]++|"")*+")?+[^{separator}\r\n]*+'  # as the `csv` module reads one
        finder = cache(lambda place: re.compile(f"(?:{field}[{separator}]){{{place}}} *+({field})"))
        records = self._records()
        with target.open("w", encoding=self.layout.encoding, newline="") as file:
            file.writelines(islice(self._lines(), self._skipped))
            for frame in (pd.DataFrame(chunk).sort_index() for chunk in changes):
                finders = [finder(self.names.get_loc(column)) for column in frame.columns]
                for row, cells in zip(frame.index.tolist(), frame.to_numpy().tolist(), strict=True):
                    number, text = next(records)
                    while number < row:
                        file.write(text)
                        number, text = next(records)
                    for find, new in zip(finders, cells, strict=True):
                        if isinstance(new, str):
                            text = self._with_cell(text, find, new)
                    file.write(text)
            file.writelines(text for _, text in records)

    def _with_cell(self, text: str, finder: re.Pattern[str], new: str) -> str:
        """A row's text, with `new` in the cell that `finder` finds."""
        separator = self.layout.separator
        while not (old := finder.match(text)):  # the row ends before its empty cells
            end = len(text.rstrip("\r\n"))
            text = text[:end] + separator + text[end:]
        is_lone_gap = not new and len(self.names) == 1  # an empty line would be no row
        new = f'"{new}"' if old[1].startswith('"') or separator in new or is_lone_gap else new
        return text[: old.start(1)] + new + text[old.end(1) :]

    def _lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding=self.layout.encoding, newline="") as file:
                yield from file
        except UnicodeError as error:
            remedy = f"Name its encoding with {option('--encoding')}."
            raise Refusal(f"{self.path} is not all {self.layout.encoding}. {remedy} {error}") from None

    def _reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.layout.separator, skipinitialspace=True, strict=True)

    def _records(self) -> Iterator[tuple[int, str]]:
        """Each row below the header: the number of its first line, and its text."""
        lines, copies = tee(islice(self._lines(), self._skipped, None))
        reader, done = self._reader(lines), 0
        for _ in reader:
            count = reader.line_num - done
            yield self._skipped + done + 1, next(copies) if count == 1 else "".join(islice(copies, count))
            done += count

    def _filled_rows(self) -> Iterator[Row]:
        """In a table of one column, an empty line could be a missing value. `""` is how pandas writes one."""
        is_single, started, empty = len(self.names) == 1, False, None
        lines = islice(self._lines(), self._skipped, None)
        reader = self._reader((line.lstrip(" \t") for line in lines) if is_single else lines)
        number = first = self._skipped + 1
        try:
            for cells in reader:
                if not (cells and (is_single or cells[0].strip() or "".join(cells).strip())):
                    empty = number if is_single and started else None
                elif empty:
                    raise Refusal(
                        f"{self.path} has one column and an empty line, {empty}. Write NA for a gap, or delete it."
                    )
                else:
                    started = True
                    yield number, cells
                number = first + reader.line_num
        except csv.Error as error:
            raise Refusal(f"Row {number} of {self.path} has a stray or unclosed quote: {error}.") from None


def _unreadable(path: Path) -> str:
    known = "Parquet, .xlsx or text in UTF-8, UTF-16 or Windows-1252"
    return f"{path} is empty, or is not {known}. See {option('--encoding')}."


def _encoding(path: Path, given: str | None) -> str:
    """The encoding of the first block of lines that is not plain ASCII."""
    if given:
        try:
            "a".encode(given)  # such as "hex" is a codec, but of no text
            return codecs.lookup(given).name
        except LookupError:
            raise Refusal(f"There is no encoding {given!r}. Examples are cp1250, gbk and shift_jis.") from None
    with path.open("rb") as file:
        block = next((block for block in iter(lambda: file.read(_BLOCK_BYTES), b"") if not block.isascii()), b"")
        block += file.readline(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)
        if file.read(1):  # an even length that ends at a line end cuts no character in two
            block = block[: (block.rfind(b"\n") + 1 or len(block)) & ~1]
    found = charset_normalizer.from_bytes(block, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if found is None:
        raise Refusal(_unreadable(path))
    return "utf-8-sig" if found.bom and found.encoding == "utf_8" else found.encoding


def _separator(lines: list[str]) -> str:
    """The separator that splits most lines into the same number of cells."""

    def regularity(separator: str) -> float:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        # A one-word header above lines such as 1,5 is one column with decimal commas.
        lone_header = len(rows[0]) == 1 and all(VALUE.match(cell) for row in rows[1:] for cell in row)
        return 0 if width == 1 or lone_header else count

    best = max("\t;|,", key=regularity)
    return best if regularity(best) else ";" if any("," in line for line in lines) else ","
