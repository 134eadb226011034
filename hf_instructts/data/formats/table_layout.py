"""Tell a wide table from a long one by its columns, and refuse to guess."""

import re
from typing import Any

import pandas as pd
from datasets import Dataset

from ...core.errors import Refusal
from ...tables.rows import plain_name
from ..columns import class_names, read_column
from .table_builders import (
    ROW_NUMBERS,
    as_frame,
    build_long,
    build_wide,
    column_list,
    has_no_header,
    step_columns,
    varies,
)

_ID = re.compile(r"(.*[ _])?id|(record(ing)?|subject|patient|instance|case|item|trial|session|sequence)([ _]?id)?")
_TIME = re.compile(r"(t|ds|date|date[ _]?time|time([ _]?(stamp|step|point|idx|index))?|step)([ _]?\(?m?s\)?)?")
_CHANNEL = re.compile(r"(ch|chan|channel|dim|dimension|sensor|lead|axis|variable)[ _]?")
_STEP_PREFIX = re.compile(r"((.*[ _])?(t|time|step))?[ _.]?")
_COUNTER = re.compile(r"(.*[ _])?(no|number|idx|index|row|sample|frame)|year|month|week|day|hour|minute|second")


def as_series_table(dataset: Dataset) -> Dataset:
    """A wide or a long table in the standard form. A data set that has a `series` column comes back as it is.

    Raises:
        Refusal: Saying which builder to call, if the table could be read in several ways or in none.
    """
    if "series" in dataset.column_names:
        return dataset
    frame = dataset.with_format("arrow")[:].to_pandas(ignore_metadata=True)
    for name in dataset.column_names:
        if class_names(dataset, name):
            frame[name] = pd.Series(read_column(dataset, name))
    frame = as_frame(frame)
    steps = {prefix: names for prefix, names in step_columns(frame).items() if not _named(_CHANNEL, [prefix])}
    surely_steps = bool(steps) and len(_named(_STEP_PREFIX, list(steps))) == len(steps)
    timed = bool(_named(_TIME, list(frame)))
    if steps and len({len(names) for names in steps.values()}) == 1 and (surely_steps or not timed):
        if not _may_hide_a_label(frame, steps):
            return build_wide(frame, list(steps.values()))
    elif not steps and (layout := _long_layout(frame)):
        return build_long(frame, **layout)
    raise Refusal(
        f"The table has no column 'series', and its layout is not clear from {column_list(frame)}. If a column holds "
        "whole series, rename it. Otherwise build the data set with hf_instructts.data.formats.table_builders: "
        "build_wide(table, value_columns) for a row per series, or build_long(table, id_column, time_column, "
        "value_columns) for a row per time. Then write it with .to_parquet(file)."
    )


def _named(pattern: re.Pattern[str], names: list[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(plain_name(name))]


def _may_hide_a_label(frame: pd.DataFrame, steps: dict[str, list[str]]) -> bool:
    """Without a header, whole numbers at either end could be a label or an id, which must not enter the series."""
    return has_no_header(frame) and any((frame[steps[""][end]] % 1 == 0).all() for end in (0, -1))


def _long_layout(frame: pd.DataFrame) -> dict[str, Any] | None:
    """The arguments of `build_long`, if one id and one time name each row, and all else that changes is a value."""
    names = [name for name in frame if name not in ROW_NUMBERS]
    channel = next(iter(_named(_CHANNEL, names)), None)
    layouts = {}
    for key in _named(_ID, names):
        series = pd.Series(pd.factorize(frame[key])[0])
        changing = [name for name in names if varies(frame[name], series)]
        times = _named(_TIME, changing)
        keys = [key, *times, *([channel] if channel in changing else [])]
        if len(times) != 1 or frame.duplicated(keys).mean() > 0.05:  # `build_long` names the rows of a few repeats
            continue
        values = [name for name in changing if name not in (*keys, "label")]
        doubtful = _named(_ID, values) + _named(_COUNTER, values)
        if values and not doubtful and all(frame[name].dtype.kind in "iuf" for name in values):
            layout = {"id_column": key, "time_column": times[0], "value_columns": values}
            layouts[series.to_numpy().tobytes()] = layout | {"channel_column": channel if channel in keys else None}
    return next(iter(layouts.values())) if len(layouts) == 1 else None
