"""Wide tables, with a row per series, and long tables, with a row per time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from datasets import Dataset

from ...core.errors import Refusal
from ...core.grid import on_grid
from ...tables.cells import parse_dates, parse_numbers
from ...tables.file import read_table
from ...tables.roles import read_ids
from ...tables.table import Table
from ..columns import refuse_rows
from .rows import collect

FEWEST_STEPS = 4  # fewer numbered columns, such as address1 and address2, are no series
ROW_NUMBERS = ("", "Unnamed: 0", "index", "__index_level_0__")
_STEP = re.compile(r"(\D*?|.*[_ ]|.*\D\.)(\d+(?:\.\d+)?)")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}")


def build_wide(table: pd.DataFrame | str | Path, value_columns: Sequence[Any] | None = None) -> Dataset:
    """Make a series of each row. Empty cells at a row's end shorten it, and others are gaps.

    Args:
        table: The table, or its file. Its other columns are kept.
        value_columns: The columns in time order, or such a list for each channel. By default they are the dated or
            numbered ones: `t0, t1, ...` is one channel, and `x_0, x_1, ..., y_0, y_1, ...` two.
    """
    frame = as_frame(table)
    if value_columns is None:
        channels = list(step_columns(frame).values())
    else:
        nested = all(isinstance(channel, list | tuple | pd.Index | range) for channel in value_columns)
        channels = [list(map(str, channel)) for channel in (value_columns if nested else [value_columns])]
    if len({len(channel) for channel in channels}) != 1:
        raise Refusal(
            f"Name the values, equally many for each channel, with value_columns. The table has {column_list(frame)}."
        )
    used = [name for channel in channels for name in channel]
    _require(frame, used)
    values = np.stack([_numbers(frame[name]) for name in used], axis=1).reshape(len(frame), len(channels), -1)
    return _with_columns(map(without_padding, values), frame.drop(columns=used))


def build_long(
    table: pd.DataFrame | str | Path,
    id_column: str | Sequence[str],
    time_column: str | None,
    value_columns: str | Sequence[str],
    *,
    channel_column: str | None = None,
) -> Dataset:
    """Make a series of each id's rows, which may come in any order. Times that a regular grid skips are gaps.

    Args:
        table: The table, or its file. Other columns are kept if they have one value for each id.
        id_column: The column, or columns, that tell series apart.
        time_column: Numbers or dates; `None` takes the rows as they come.
        value_columns: The channels.
        channel_column: Names each row's channel, in a table with one value column. Channels are sorted by name.

    Returns:
        A row for each id, sorted by id.
    """
    frame = as_frame(table)
    ids, names = ([given] if isinstance(given, str) else list(given) for given in (id_column, value_columns))
    keys = [*ids, *filter(None, [time_column, channel_column])]
    _require(frame, [*keys, *names])
    if not ids or not names or (channel_column and len(names) > 1):
        raise Refusal("A long table needs an id column and value columns: one, if channel_column is given.")
    for name in keys:
        refuse_rows(dict.fromkeys(frame.index[frame[name].isna()], "It is empty."), f"column {name!r}")
    same = pd.Series(read_ids(Table(frame), ids).codes)  # whatever an id's spaces and Unicode form
    series = frame[ids].groupby(same).transform("first").groupby(ids, observed=True).ngroup()
    channel = pd.factorize(frame[channel_column], sort=True)[0] if channel_column else np.zeros(len(frame), int)
    time = _times(frame[time_column]) if time_column else frame.groupby([series, channel]).cumcount()
    places = pd.MultiIndex.from_arrays([series, time, channel])
    repeat = f"Its time occurs twice for one {' and '.join(map(repr, ids))}."
    refuse_rows(dict.fromkeys(np.flatnonzero(places.duplicated()).tolist(), repeat), f"column {time_column!r}")
    grid = pd.DataFrame(np.stack([_numbers(frame[name]) for name in names], axis=1), places).unstack().sort_index()
    cuts = np.flatnonzero(np.diff(grid.index.get_level_values(0))) + 1
    times, values = (
        np.split(grid.index.get_level_values(1).to_numpy(), cuts),
        np.split(grid.to_numpy().T, cuts, axis=1),
    )

    rest = frame.drop(columns=[name for name in [*keys, *names] if name not in ids])
    changing = [name for name in rest if varies(rest[name], series)]
    if "label" in changing:
        raise Refusal(
            "The label changes within a series. Add it to id_column, or cut windows of one label with cut_windows of "
            "hf_instructts.data.windows."
        )
    kept = rest.drop(columns=changing).groupby(series).first()
    description = f"Channels: {', '.join(map(str, sorted(set(frame[channel_column])) if channel_column else names))}."
    return _with_columns(map(on_grid, times, values), kept, description)


def as_frame(table: pd.DataFrame | str | Path) -> pd.DataFrame:
    """The table with text for column names, and a named index among its columns."""
    frame = table if isinstance(table, pd.DataFrame) else read_table(Path(table).expanduser())
    named = any(name is not None and name not in frame for name in frame.index.names)
    frame = _with_header(frame.reset_index(drop=not named).rename(columns=str))
    if frame.empty or frame.columns.has_duplicates:
        raise Refusal(f"A table needs rows, and a name of its own for each column. It has {column_list(frame)}.")
    return frame


def step_columns(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Dated or numbered columns in time order, by what their names begin with."""
    dated = [name for name in frame if _DATE.fullmatch(name)]
    if len(dated) >= FEWEST_STEPS and (dates := parse_dates(pd.Series(dated, name="header"))) is not None:
        return {"": [dated[index] for index in dates.argsort()]}
    families: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for name in frame:
        if name not in ROW_NUMBERS and (match := _STEP.fullmatch(name)):
            families[match[1]].append((float(match[2]), name))
    steps = {prefix: [name for _, name in sorted(family)] for prefix, family in families.items()}
    if has_no_header(frame):  # text is then a label or an id
        steps[""] = [name for name in frame if frame[name].dtype.kind in "iuf" or frame[name].isna().all()]
    return {prefix: names for prefix, names in steps.items() if len(names) >= FEWEST_STEPS}


def has_no_header(frame: pd.DataFrame) -> bool:
    """Whether the columns are merely counted."""
    return list(frame) == list(map(str, range(frame.shape[1])))


def varies(column: pd.Series, series: pd.Series) -> bool:
    """Whether the column has several values within a series."""
    if column.dtype == object:  # lists cannot be hashed
        column = column.map(repr, na_action="ignore")
    return bool((column.groupby(series).nunique() > 1).any())


def column_list(frame: pd.DataFrame) -> str:
    """The first columns, for a message."""
    return f"the columns {list(frame)[:12]}" + (f" and {frame.shape[1] - 12:,} more" if frame.shape[1] > 12 else "")


def without_padding(values: np.ndarray) -> np.ndarray:
    """`(time,)` or `(channels, time)` values up to the last time that has one."""
    known = np.flatnonzero(~np.isnan(np.atleast_2d(values)).all(axis=0))
    return values[..., : known[-1] + 1] if len(known) else values


def _with_header(frame: pd.DataFrame) -> pd.DataFrame:
    """A header such as `0,1,2,3,label` looks like data, and so is read as the first row."""
    if not has_no_header(frame) or len(frame) < 2:
        return frame
    first = frame.iloc[0]
    numbers = pd.to_numeric(first, errors="coerce").dropna().to_numpy(float)
    named = any(isinstance(cell, str) and (frame[name] == cell).sum() == 1 for name, cell in first.items())
    counted = named and len(numbers) >= FEWEST_STEPS and (np.diff(numbers) == 1).all()
    if not counted:
        return frame
    names = [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in first]
    return frame.iloc[1:].reset_index(drop=True).set_axis(names, axis=1)


def _require(frame: pd.DataFrame, names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in frame]:
        raise Refusal(f"The table has no column {missing[0]!r}; it has {column_list(frame)}.")


def _numbers(column: pd.Series) -> np.ndarray:
    numbers = column if column.dtype.kind in "biuf" else parse_numbers(column, ".")
    return numbers.to_numpy(float, na_value=np.nan)


def _times(column: pd.Series) -> pd.Series:
    if column.dtype.kind not in "iufmM":
        try:
            column = pd.to_numeric(column.astype(str))
        except ValueError:
            if (dates := parse_dates(column.astype(str))) is None or dates.isna().any():
                raise Refusal(f"Column {column.name!r} must hold numbers or dates in one format.") from None
            column = dates
    return column.dt.tz_convert(None) if isinstance(column.dtype, pd.DatetimeTZDtype) else column


def _with_columns(series: Iterator[np.ndarray], columns: pd.DataFrame, description: str = "") -> Dataset:
    """The series beside the other columns, which keep their types. Ids of mixed types become text."""
    arrays = {}
    for name in columns:
        column = columns[name]
        if pd.api.types.infer_dtype(column) == "mixed-integer":
            column = column.map(str, na_action="ignore")
        cells = pa.array(column, from_pandas=True)
        cells = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
        arrays["series_id" if name == "series" else name or "index"] = cells
    return collect(({"series": values} for values in series), description, arrays)
