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

from .loading import refuse_rows

PART_ROWS = 2**20  # of a data set, cut at a time; a longer recording is cut whole
BLOCK_VALUES = 2**20
REGULAR_SHARE = 0.9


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
        time_column: Orders the rows; without it they are taken as they come. Times that a regular grid skips are gaps.
        id_column: Tells recordings apart. No window spans two.
        keep_columns: Descriptions, attributes or groups. No window spans a change in any of them.
        stride: Points between windows' starts; by default `length`, so that they do not overlap.
        max_missing: Windows with a larger share of gaps are dropped.
        start_column: Add a column of positions, which for windows that share points differ by less than `length`.

    Returns:
        `series`, the window's first time in `time_column`, `id_column` and `keep_columns`.
    """
    labels = list(dict.fromkeys(name for name in (id_column, *keep_columns) if name not in (None, time_column)))
    kept = [name for name in (time_column, *labels) if name]
    columns = table.column_names if isinstance(table, Dataset) else list(table.columns)
    if missing := [name for name in (*value_columns, *kept) if name not in columns]:
        raise ValueError(f"The table has no column {missing[0]!r}; its columns are {columns}.")
    if length < 2 or (stride is not None and stride < 1):
        raise ValueError(f"Windows need a length of at least 2 and a stride of at least 1, not {length} and {stride}.")
    needed = list(dict.fromkeys([*value_columns, *kept]))
    features = Features({name: table.features[name] for name in labels} if isinstance(table, Dataset) else {})

    def blocks() -> Iterator[pa.Table]:
        offset = 0
        for part in _parts(table, needed, id_column):
            part = _checked(part, value_columns, time_column, id_column)
            windows = _windows(
                part, value_columns, length, time_column, id_column, labels, stride or length, max_missing
            )
            while block := list(islice(windows, max(1, BLOCK_VALUES // (length * len(value_columns))))):
                series, first_rows, starts = zip(*block, strict=True)
                frame = part.loc[list(first_rows), kept].reset_index(drop=True).assign(series=list(series))
                if start_column:
                    frame[start_column] = offset + np.array(starts)
                yield pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
            offset += len(part) * (length + 1) + length  # past any position of this part

    cut = blocks()
    if (first := next(cut, None)) is None:
        raise ValueError(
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
    names = list(sizes)
    ends = np.flatnonzero(np.diff(np.cumsum(list(sizes.values())) // PART_ROWS)) + 1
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


def _checked(
    table: pd.DataFrame, value_columns: Sequence[str], time_column: str | None, id_column: str | None
) -> pd.DataFrame:
    """The table with numbers for values, in time order. Bad rows are named."""
    for name in value_columns:
        numbers = pd.to_numeric(table[name], errors="coerce").astype(float)
        bad = table[name][(numbers.isna() & table[name].notna()) | np.isinf(numbers)]
        refuse_rows({row: f"{cell!r} is not a finite number." for row, cell in bad.items()}, f"column {name!r}")
        table[name] = numbers
    if time_column:
        if table[time_column].dtype.kind not in "iufM":
            table[time_column] = pd.to_datetime(table[time_column], errors="coerce")
        undated = dict.fromkeys(table.index[table[time_column].isna()], "It has no readable time.")
        repeated = table.index[table.duplicated([name for name in (id_column, time_column) if name])]
        faults = dict.fromkeys(repeated, "Its time occurs twice. Name the column that tells recordings apart.")
        refuse_rows(faults | undated, f"column {time_column!r}")
        table = table.sort_values(time_column, kind="stable")
    return table


def _windows(
    table: pd.DataFrame,
    value_columns: Sequence[str],
    length: int,
    time_column: str | None,
    id_column: str | None,
    labels: list[str],
    stride: int,
    max_missing: float,
) -> Iterator[tuple[object, int, int]]:
    """Each window's values, its first row, and its position with the recordings laid end to end."""
    offset = 0
    if table.empty:
        return
    for _, recording in table.groupby(id_column, sort=False, dropna=False) if id_column else [(None, table)]:
        places = _grid_places(recording[time_column], length) if time_column else np.arange(len(recording))
        values = np.full((len(value_columns), places[-1] + 1), np.nan)
        values[:, places] = recording[list(value_columns)].to_numpy().T
        kinds = recording.groupby(labels, dropna=False).ngroup().to_numpy() if labels else np.zeros(len(recording))
        for run in np.split(places, np.flatnonzero(np.diff(kinds)) + 1):
            for start in range(run[0], run[-1] + 2 - length, stride):
                window = values[:, start : start + length]
                if np.isnan(window).mean() <= min(max_missing, 1 - 1 / window.size):
                    first_row = recording.index[np.searchsorted(places, start)]
                    yield window[0] if len(window) == 1 else list(window), first_row, offset + start
        offset += places[-1] + 1


def _grid_places(times: pd.Series, longest_gap: int) -> np.ndarray:
    """Each sorted time's position on a grid of the usual step. Irregular times just follow one another."""
    if len(times) < 2:
        return np.arange(len(times))
    steps = times.diff().iloc[1:]
    multiples = (steps / steps.median()).to_numpy(float)
    whole = np.maximum(1, multiples.round())
    # The slack lets months and days of changing length count as one step.
    if (np.abs(multiples - whole) < 0.15).mean() < REGULAR_SHARE:
        return np.arange(len(times))
    return np.r_[0, np.minimum(whole, longest_gap + 1).cumsum()].astype(int)
