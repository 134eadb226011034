"""Cut a long table, with a row per time, into a data set with a row per window."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from datasets import Dataset

from .loading import refuse_rows

REGULAR_SHARE = 0.9


def cut_windows(
    table: pd.DataFrame,
    value_columns: Sequence[str],
    length: int,
    *,
    time_column: str | None = None,
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    stride: int | None = None,
    max_missing: float = 0.2,
) -> Dataset:
    """Cut each id's rows, in time order, into windows.

    Args:
        table: A row per time and id.
        value_columns: The channels.
        length: Points per window.
        time_column: Orders the rows; without it they are taken as they come. Times that a regular grid skips are gaps.
        id_column: Tells recordings apart. No window spans two.
        keep_columns: Descriptions, attributes or groups. No window spans a change in any of them.
        stride: Points between windows' starts; by default `length`, so that they do not overlap.
        max_missing: Windows with a larger share of gaps are dropped.

    Returns:
        `series`, the window's first time in `time_column`, `id_column` and `keep_columns`.
    """
    labels = list(dict.fromkeys(name for name in (id_column, *keep_columns) if name not in (None, time_column)))
    if missing := [name for name in (*value_columns, time_column, *labels) if name and name not in table]:
        raise ValueError(f"The table has no column {missing[0]!r}; its columns are {list(table.columns)}.")
    if length < 2 or (stride is not None and stride < 1):
        raise ValueError(f"Windows need a length of at least 2 and a stride of at least 1, not {length} and {stride}.")
    table = table.reset_index(drop=True)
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

    series, first_rows = [], []
    for _, recording in table.groupby(id_column, sort=False, dropna=False) if id_column else [(None, table)]:
        places = _grid_places(recording[time_column], length) if time_column else np.arange(len(recording))
        values = np.full((len(value_columns), places[-1] + 1), np.nan)
        values[:, places] = recording[list(value_columns)].to_numpy().T
        kinds = recording.groupby(labels, dropna=False).ngroup().to_numpy() if labels else np.zeros(len(recording))
        for run in np.split(places, np.flatnonzero(np.diff(kinds)) + 1):
            for start in range(run[0], run[-1] + 2 - length, stride or length):
                window = values[:, start : start + length]
                if np.isnan(window).mean() <= min(max_missing, 1 - 1 / window.size):
                    series.append(window[0] if len(window) == 1 else list(window))
                    first_rows.append(recording.index[np.searchsorted(places, start)])
    if not series:
        raise ValueError(
            f"No stretch of {length} points has one description and at most {max_missing:.0%} of gaps. "
            "Choose shorter windows."
        )
    rows = table.loc[first_rows, [name for name in (time_column, *labels) if name]].reset_index(drop=True)
    return Dataset.from_pandas(rows.assign(series=series), preserve_index=False)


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
