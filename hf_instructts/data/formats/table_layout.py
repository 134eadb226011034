"""Tell a wide table from a long one by its columns, and refuse to guess."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from datasets import Dataset

from ...core.errors import Refusal, option
from ...tables.order import REPEATS
from ...tables.roles import Roles, names_an_id, read_ids
from ...tables.rows import plain_name
from ...tables.table import Table
from ...tables.times import names_a_counter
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

_CHANNEL = re.compile(r"(ch|chan|channel|dim|dimension|sensor|lead|axis|variable)[ _]?")
_STEP_PREFIX = re.compile(r"((.*[ _])?(t|time|step))?[ _.]?")


def as_series_table(
    dataset: Dataset, time_column: str | None = None, id_columns: Sequence[str] | None = None
) -> Dataset:
    """A wide or a long table in the standard form. A data set that has a `series` column comes back as it is.

    A long table's `time_column` and `id_columns` are found, unless they are given.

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
    steps = {} if time_column or id_columns else steps
    timed = any(names_a_counter(name) for name in frame if name not in ROW_NUMBERS)
    if steps and len({len(names) for names in steps.values()}) == 1 and (are_surely_steps(steps) or not timed):
        if not _may_hide_a_label(frame, steps):
            return build_wide(frame, list(steps.values()))
    elif not steps and (built := _as_long(frame, time_column, id_columns)):
        return built
    raise Refusal(
        f"The table has no column 'series', and its layout is not clear from {column_list(frame)}. If a column holds "
        "whole series, rename it. If it has a row for each time, name its "
        f"{option('--id-column', '--id_column')} and {option('--time-column', '--time_column')}. "
        "Otherwise build the data set with hf_instructts.data.formats.table_builders: "
        "build_wide(table, value_columns) for a row per series, or build_long(table, id_column, time_column, "
        "value_columns) for a row per time. Then write it with .to_parquet(file)."
    )


def are_surely_steps(steps: dict[str, list[str]]) -> bool:
    """Whether `step_columns` are named as times are, such as 2020 or t5, and not merely numbered, such as x5."""
    return bool(steps) and len(_named(_STEP_PREFIX, list(steps))) == len(steps)


def _named(pattern: re.Pattern[str], names: list[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(plain_name(name))]


def _may_hide_a_label(frame: pd.DataFrame, steps: dict[str, list[str]]) -> bool:
    """Without a header, whole numbers at either end could be a label or an id, which must not enter the series."""
    return has_no_header(frame) and any((frame[steps[""][end]] % 1 == 0).all() for end in (0, -1))


def _as_long(frame: pd.DataFrame, time_column: str | None, id_columns: Sequence[str] | None) -> Dataset | None:
    """`build_long`, if an id and a time name each row, and all else that changes within a series is a value."""
    table = Table(frame.drop(columns=[name for name in ROW_NUMBERS if name in frame]))
    channel = next(iter(_named(_CHANNEL, list(frame))), None)
    if channel in (id_columns or ()) or (not id_columns and list(filter(names_an_id, table.cells)) == [channel]):
        channel = None  # a lone "sensor" is the id
    known = [name for name in ("label", channel) if name and name in frame]
    roles = Roles(_one_channel(table, channel), known, time_column, id_columns)
    # The only series of a table, or very short ones, show by nothing but the column's name.
    ids = roles.ids or [name for name in roles.others if names_an_id(name) and name != channel][:1]
    if not ids or roles.time.read is None:
        return None
    series, time = pd.Series(read_ids(table, ids).codes), roles.time.read(table)
    changing = [name for name in roles.others if name != "label" and varies(frame[name], series)]
    channel = channel if channel in changing else None
    values = [name for name in changing if name != channel]
    keys = pd.DataFrame({"id": series, "time": time, "channel": frame[channel] if channel else 0})
    is_clear = all(frame[name].dtype.kind in "iuf" and not roles.is_label(table, name) for name in values)
    if not values or not is_clear or keys.duplicated().mean() > REPEATS:  # `build_long` names a few repeats
        return None
    name = next((name for name in roles.time.columns if varies(frame[name], series)), roles.time.columns[0])
    frame = frame.assign(**{name: time.rank(method="dense") if roles.time.is_rank else time})
    return build_long(frame, ids, name, values, channel_column=channel)


def _one_channel(table: Table, channel: str | None) -> Table:
    """The rows of the commonest channel, among which a time repeats only from series to series."""
    if channel is None or table.cells[channel].dtype.kind == "f":
        return table
    codes = read_ids(table, [channel]).codes
    return Table(table.cells[codes == np.bincount(codes).argmax()])
