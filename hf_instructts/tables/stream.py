"""The series of a table that need not fit in memory: its rows are sorted into groups of whole series on the disk."""

import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from .changes import Changes, find_changes
from .file import TableFile
from .roles import Roles
from .table import Table
from .times import find_time
from .wide import WideFile, dated_columns

Source = TableFile | WideFile
GROUP_VALUES = 2**20  # about how many values are in memory at once, unless one series has more


def sample_table(file: Source, columns: Sequence[str] = (), time_column: str | None = None) -> tuple[Table, int]:
    """Rows that show what the columns are for, and the number of all rows.

    They are the first chunk and, from the rest, every row of some times, so that series show side by side whatever the
    order of the rows.
    """
    chunks = file.chunks()
    first = next(chunks).cells
    times, kept, hashes, count = None, first.iloc[:0], np.empty(0, np.uint64), len(first)
    for chunk in chunks:
        times = find_time(file.first, time_column, columns).columns if times is None else times
        hashed = pd.util.hash_pandas_object(chunk.cells[times] if times else chunk.cells.index, index=False)
        hashes, count = np.r_[hashes, hashed.to_numpy()], count + len(chunk.cells)
        lowest = np.sort(np.argsort(hashes, kind="stable")[: len(first)])
        kept, hashes = pd.concat([kept, chunk.cells]).iloc[lowest], hashes[lowest]
    return file.table(pd.concat([first, kept])), count


def find_series(
    file: TableFile,
    columns: Sequence[str] = (),
    time_column: str | None = None,
    id_columns: Sequence[str] | None = None,
) -> tuple[Source, Roles, Table, int]:
    """The file as a long table, its roles, and `sample_table` of it. The other arguments go to `Roles`."""
    source: Source = file
    if not columns and not time_column and id_columns != [] and (times := dated_columns(file.first)) is not None:
        source, id_columns = WideFile(file, times, id_columns), ["series"]
    sample, rows = sample_table(source, columns, time_column)
    return source, Roles(sample, columns, time_column, id_columns), sample, rows


class Shelf:
    """Objects on the disk, by a number. Its file has no name, so even a killed run leaves nothing behind."""

    def __init__(self, folder: Path | None) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._places: dict[int, array] = defaultdict(lambda: array("q"))

    def add(self, number: int, item: Any) -> None:
        """Store one more object under a number."""
        self._places[number].append(self.file.seek(0, 2))
        pickle.dump(item, self.file, pickle.HIGHEST_PROTOCOL)

    def take(self, number: int) -> Iterator[Any]:
        """The objects under a number, in the order in which they came."""
        for place in self._places.pop(number, ()):
            self.file.seek(place)
            yield pickle.load(self.file)


class SeriesStream:
    """Reads a table in groups of whole series, and writes it back with new values. Use it in a `with` block.

    Args:
        file: The table.
        roles: What its columns are for.
        columns: The columns of values.
        rows: Its number of rows.
        folder: Where the rows wait. The system's folder for temporary files, the default, may lie in memory.
    """

    def __init__(self, file: Source, roles: Roles, columns: list[str], rows: int, folder: Path | None) -> None:
        self.file, self.roles, self.columns = file, roles, columns
        self._groups = -(-rows * (len(columns) + 2) // GROUP_VALUES) if roles.ids else 1
        self._unread, self._edited = Shelf(folder), Shelf(folder)
        self._starts: list[int] = []  # each chunk's first row
        self._changed: set[str] = set()

    def __enter__(self) -> "SeriesStream":
        return self

    def __exit__(self, *_: object) -> None:
        with self._unread.file, self._edited.file:
            pass

    def groups(self, carried: dict[str, set[str]] | None = None) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """Each group's keys (see `Roles.keys`) and values, by row number. Every cell is read before the first group.

        Args:
            carried: Other columns, with their types. The keys get them as their columns 0, 1 and so on.
        """
        for chunk in self.file.chunks():
            self._starts.append(chunk.cells.index[0])
            keys = self.roles.keys(chunk).astype({"id": "string[pyarrow]"})
            for position, (_, cells) in enumerate(chunk.typed(carried or {}).items()):
                keys[position] = cells.set_axis(keys.index)
            values = np.column_stack([chunk.numbers(column) for column in self.columns])
            numbers = pd.util.hash_pandas_object(keys["id"], index=False).to_numpy() % self._groups
            for number, rows in keys.groupby(numbers).indices.items():
                self._unread.add(int(number), (keys.iloc[rows], values[rows]))
        for number in range(self._groups):
            if pieces := list(self._unread.take(number)):
                keys, values = pd.concat(keys for keys, _ in pieces), np.concatenate([values for _, values in pieces])
                del pieces
                yield keys, pd.DataFrame(values, keys.index, pd.Index(self.columns, dtype=object), copy=False)

    def change(self, before: pd.DataFrame, after: np.ndarray) -> None:
        """Note the new values of a group."""
        for column, values in find_changes(before, after, denoise=self.file.is_text).items():
            self._changed.add(column)
            bounds = np.r_[np.searchsorted(values.index, self._starts), len(values)]
            for number in np.flatnonzero(np.diff(bounds)).tolist():
                self._edited.add(number, (column, values.iloc[bounds[number] : bounds[number + 1]]))

    def write(self, path: str | Path) -> None:
        """Write the table with all new values."""
        chunks = tqdm(range(len(self._starts)), "Writing", unit=" chunks", delay=3, leave=False)
        self.file.write(path, map(self._changes, chunks), [name for name in self.columns if name in self._changed])

    def _changes(self, chunk: int) -> Changes:
        pieces = defaultdict(list)
        for column, values in self._edited.take(chunk):
            pieces[column].append(values)
        return {column: pd.concat(values).sort_index() for column, values in pieces.items()}
