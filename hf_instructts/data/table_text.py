"""Delimited text: read a chunk at a time, and copied with nothing changed but the edited cells."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from .table_rows import HEAD_ROWS, VALUE, Row, distinct_names, find_header, without_footer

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
            raise ValueError(_unreadable(path))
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
        numbers, rows, size, width = [], [], 0, len(self.names)
        for number, cells in without_footer(self._filled_rows()):
            if len(cells) > width and "".join(cells[width:]).strip():
                raise ValueError(
                    f"Row {number} of {self.path} has more cells than the header. "
                    f"Quote cells that hold {self.layout.separator!r}."
                )
            numbers.append(number)
            rows.append(cells if len(cells) == width else [*cells, *[""] * width][:width])
            if (size := size + len("".join(cells)) + 4 * width) >= CHUNK_CHARACTERS:
                yield pd.DataFrame(rows, numbers, dtype="string[pyarrow]").set_axis(self.names, axis=1)
                numbers, rows, size = [], [], 0
        if rows:
            yield pd.DataFrame(rows, numbers, dtype="string[pyarrow]").set_axis(self.names, axis=1)

    def copy(self, target: Path, changes: Iterable[pd.DataFrame], spell: Callable[[float, str, str], str]) -> None:
        """Copy the file with new numbers in some cells. `changes` are in row order, and NaN where a cell stays."""
        separator = self.layout.separator
        field = rf' *+(?:"(?:[^"]++|"")*+")?+[^{separator}\r\n]*+'  # as the `csv` module reads one
        finders = {
            name: re.compile(f"(?:{field}[{separator}]){{{j}}} *+({field})") for j, name in enumerate(self.names)
        }
        records = self._records()
        with target.open("w", encoding=self.layout.encoding, newline="") as file:
            file.writelines(islice(self._lines(), self._skipped))
            for frame in changes:
                columns = list(frame.columns)
                for row, values in zip(frame.index.tolist(), frame.to_numpy().tolist(), strict=True):
                    number, _, text = next(records)
                    while number < row:
                        file.write(text)
                        number, _, text = next(records)
                    for column, value in zip(columns, values, strict=True):
                        if value == value and (old := finders[column].match(text)):
                            new = spell(value, column, old[1].strip('"'))
                            new = f'"{new}"' if old[1][0] == '"' or separator in new else new
                            text = text[: old.start(1)] + new + text[old.end(1) :]
                    file.write(text)
            file.writelines(text for _, _, text in records)

    def _lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding=self.layout.encoding, newline="") as file:
                yield from file
        except UnicodeError as error:
            raise ValueError(f"{self.path} is not all {self.layout.encoding}. Name its --encoding. {error}") from None

    def _records(self) -> Iterator[tuple[int, list[str], str]]:
        """Each row below the header: the number of its first line, its cells, and its text."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in islice(self._lines(), self._skipped, None):
                taken.append(line)
                yield line

        number = self._skipped + 1
        try:
            for cells in csv.reader(lines(), delimiter=self.layout.separator, skipinitialspace=True, strict=True):
                yield number, cells, "".join(taken)
                number += len(taken)
                taken.clear()
        except csv.Error as error:
            raise ValueError(f"Row {number} of {self.path} has a stray or unclosed quote: {error}.") from None

    def _filled_rows(self) -> Iterator[Row]:
        """In a table of one column, an empty line could be a missing value. `""` is how pandas writes one."""
        is_single, started, empty = len(self.names) == 1, False, None
        for number, cells, text in self._records():
            if not (text.strip() if is_single else "".join(cells).strip()):
                empty = number if is_single and started else None
                continue
            if empty:
                raise ValueError(
                    f"{self.path} has one column and an empty line, {empty}. Write NA for a gap, or delete it."
                )
            started = True
            yield number, cells


def _unreadable(path: Path) -> str:
    return f"{path} is empty, or is not Parquet, .xlsx or text in UTF-8, UTF-16 or Windows-1252. See --encoding."


def _encoding(path: Path, given: str | None) -> str:
    """The encoding of the first block of lines that is not plain ASCII."""
    if given:
        try:
            return codecs.lookup(given).name
        except LookupError:
            raise ValueError(f"There is no encoding {given!r}. Examples are cp1250, gbk and shift_jis.") from None
    with path.open("rb") as file:
        block = next((block for block in iter(lambda: file.read(_BLOCK_BYTES), b"") if not block.isascii()), b"")
        block += file.readline(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES)
        if file.read(1):  # an even length that ends at a line end cuts no character in two
            block = block[: (block.rfind(b"\n") + 1 or len(block)) & ~1]
    found = charset_normalizer.from_bytes(block, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    if found is None:
        raise ValueError(_unreadable(path))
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
