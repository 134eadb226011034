"""Cut a long table, with a row per time, into a data set with a row per window."""

import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, DatasetInfo, Features, config
from datasets.utils import tqdm

from ..core.errors import Refusal
from ..core.grid import grid_places, spread
from ..tables.order import REPEATS, Panel
from ..tables.roles import Roles
from ..tables.table import TELLING_ROWS, Table
from ..tables.times import find_time
from .columns import refuse_rows

PART_ROWS = 2**20  # of a data set, cut at a time; a longer recording is cut whole
BLOCK_VALUES = 2**20


def cut_windows(
    table: pd.DataFrame | Dataset,
    value_columns: Sequence[str],
    length: int,
    *,
    time_column: str | None = None,
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    stride: int | None = None,
    max_missing: float = 0.2,
    start_column: str | None = None,
) -> Dataset:
    """Cut each id's rows, in time order, into windows.

    Args:
        table: A row per time and id. A `Dataset` is read a few recordings at a time.
        value_columns: The channels.
        length: Points per window.
        time_column: Orders the rows; by default it is found, as `Roles` finds it. Times that a regular grid skips are
            gaps, and of two rows with one time the first counts.
        id_column: Tells recordings apart, and is likewise found. No window spans two.
        keep_columns: Descriptions, attributes or groups. No window spans a change in any of them.
        stride: Points between windows' starts; by default `length`, so that they do not overlap.
        max_missing: Windows with a larger share of gaps are dropped.
        start_column: Add a column of positions, which for windows that share points differ by less than `length`.

    Returns:
        `series`, the window's first time in `time_column`, `id_column` and `keep_columns`.
    """
    if not len(table):
        raise Refusal("The table has no rows.")
    labels = list(dict.fromkeys(name for name in (id_column, *keep_columns) if name not in (None, time_column)))
    kept = [name for name in (time_column, *labels) if name]
    columns = table.column_names if isinstance(table, Dataset) else list(table.columns)
    if missing := [name for name in (*value_columns, *kept) if name not in columns]:
        raise Refusal(f"The table has no column {missing[0]!r}; its columns are {columns}.")
    if length < 2 or (stride is not None and stride < 1):
        raise Refusal(f"Windows need a length of at least 2 and a stride of at least 1, not {length} and {stride}.")
    needed = columns
    if id_column:
        head = table.with_format("pandas")[:TELLING_ROWS] if isinstance(table, Dataset) else table[:TELLING_ROWS]
        times = find_time(Table(head), time_column, [*value_columns, id_column]).columns
        needed = list(dict.fromkeys([*value_columns, *kept, *times]))
    features = Features({name: table.features[name] for name in labels} if isinstance(table, Dataset) else {})

    def blocks() -> Iterator[pa.Table]:
        offset = 0
        for part in _parts(table, needed, id_column):
            values = _numbers(part, value_columns)
            keys = _keys(part, value_columns, time_column, id_column)
            if time_column and part[time_column].dtype.kind not in "iuf":
                part[time_column] = keys["time"]
            if time_column:  # a row without a time lies between its neighbours
                part[time_column] = part[time_column].ffill()
            kinds = part.groupby(labels, dropna=False).ngroup().to_numpy() if labels else np.zeros(len(part))
            windows = _windows(keys, values, kinds, length, stride or length, max_missing)
            while block := list(islice(windows, max(1, BLOCK_VALUES // (length * len(value_columns))))):
                series, first_rows, starts = zip(*block, strict=True)
                frame = part[kept].iloc[list(first_rows)].reset_index(drop=True).assign(series=list(series))
                if start_column:
                    frame[start_column] = offset + np.array(starts)
                yield pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
            offset += len(part) * (length + 1) + length  # past any position of this part

    cut = blocks()
    if (first := next(cut, None)) is None:
        raise Refusal(
            f"No stretch of {length} points has one description and at most {max_missing:.0%} of gaps. "
            "Choose shorter windows."
        )
    return _as_dataset(chain([first], cut), Features(Features.from_arrow_schema(first.schema) | features))


def _parts(table: pd.DataFrame | Dataset, columns: list[str], id_column: str | None) -> Iterator[pd.DataFrame]:
    """The table in parts of whole recordings, indexed by row number."""
    if not isinstance(table, Dataset):
        yield table[columns].reset_index(drop=True)
        return
    table = table.select_columns(columns).with_format("arrow")
    if id_column is None or len(table) <= PART_ROWS:
        yield table[:].to_pandas(ignore_metadata=True)
        return
    sizes: Counter = Counter()
    blocks: dict[object, list[int]] = {}  # where each id occurs
    step = PART_ROWS // 8
    for start in range(0, len(table), step):
        for entry in table[start : start + step][id_column].value_counts().to_pylist():
            name = None if pd.isna(entry["values"]) else entry["values"]
            sizes[name] += entry["counts"]
            blocks.setdefault(name, []).append(start)
    names = sorted(sizes, key=_id_order)
    ends = np.flatnonzero(np.diff(np.cumsum([sizes[name] for name in names]) // PART_ROWS)) + 1
    for group in tqdm(np.split(np.arange(len(names)), ends), "Cutting windows", delay=2, leave=False):
        ids, pieces = [names[index] for index in group], []
        for start in sorted({start for name in ids for start in blocks[name]}):
            block = table[start : start + step]
            inside = pc.is_in(block[id_column], pa.array(ids, block[id_column].type))
            if None in ids:
                inside = pc.or_(inside, block[id_column].is_null(nan_is_null=True))
            piece = block.filter(inside).to_pandas(ignore_metadata=True)
            pieces.append(piece.set_axis(start + np.flatnonzero(inside.to_numpy())))
        yield pd.concat(pieces)


def _id_order(name: object) -> tuple[int, str]:
    """Recordings come in the order of their ids, 9 before 10, so that the order of the rows does not matter."""
    text = "" if name is None else str(name)
    return len(text), text


def _as_dataset(blocks: Iterator[pa.Table], features: Features) -> Dataset:
    """One block stays in memory. More go to a file with no name, which is gone when the data set or the process is."""
    schema = features.arrow_schema
    blocks = (block.cast(schema) for block in blocks)
    first, second = next(blocks), next(blocks, None)
    if second is not None:
        Path(config.HF_DATASETS_CACHE).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=config.HF_DATASETS_CACHE) as file:
            with pa.ipc.new_stream(file, schema) as writer:
                for block in chain([first, second], blocks):
                    writer.write_table(block)
            file.flush()
            first = pa.ipc.open_stream(pa.py_buffer(np.memmap(file, mode="r"))).read_all()
    return Dataset(first, DatasetInfo(features=features), fingerprint=uuid.uuid4().hex)


def _numbers(part: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The columns as finite floats or NaN. Bad rows are named."""
    table, numbers = Table(part), {}
    for name in columns:
        numbers[name] = cells = part[name].astype(float) if part[name].dtype.kind == "b" else table.numbers(name)
        infinite = cells[np.isinf(cells)]
        refuse_rows({row: f"{cell} is not a finite number." for row, cell in infinite.items()}, f"column {name!r}")
    return pd.DataFrame(numbers)


def _keys(part: pd.DataFrame, columns: Sequence[str], time_column: str | None, id_column: str | None) -> pd.DataFrame:
    """`Roles.keys`. A time that nobody named, and that keeps repeating, leaves the rows in their own order."""
    table = Table(part)
    keys = Roles(table, columns, time_column, [id_column] if id_column else None).keys(table)
    if time_column and "time" not in keys:
        raise Refusal(f"Column {time_column!r} holds times of day alone. Name the column of dates.")
    return keys[["id"]] if not time_column and keys.duplicated().mean() > REPEATS else keys


def _windows(
    keys: pd.DataFrame, table: pd.DataFrame, kinds: np.ndarray, length: int, stride: int, max_missing: float
) -> Iterator[tuple[object, int, int]]:
    """Each window's values, the position of its first row, and its own with the recordings laid end to end."""
    offset, array = 0, table.to_numpy()
    for _, recording in sorted(Panel(keys, table).items(), key=lambda item: _id_order(item[0])):
        rows = recording.readings[0][recording.readings[0] >= 0]
        if isinstance(recording.index, pd.DatetimeIndex):
            places = grid_places(recording.index, length, sparsest=np.inf)
        elif "time" in keys and "is_rank" not in keys:
            places = grid_places(keys["time"].iloc[rows].interpolate(), length, sparsest=np.inf)
        else:
            places = np.arange(len(rows))
        values = spread(array[rows].T, places)
        for run in np.split(places, np.flatnonzero(np.diff(kinds[rows])) + 1):
            for start in range(run[0], run[-1] + 2 - length, stride):
                window = values[:, start : start + length]
                if np.isnan(window).mean() <= min(max_missing, 1 - 1 / window.size):
                    first_row = rows[np.searchsorted(places, start)]
                    yield window[0] if len(window) == 1 else list(window), first_row, offset + start
        offset += places[-1] + 1
