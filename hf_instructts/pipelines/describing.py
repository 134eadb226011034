"""`describe`: what a series is made of."""

from collections.abc import Hashable
from typing import TypedDict

import numpy as np
import pandas as pd

from ..core.timeline import Timeline, Timelines
from ..decomposition.description import Description, EventDict
from ..decomposition.splitting import split
from .inputs import Layout, read_input

Label = tuple[str | None, str | int]  # a series' id, if there are several, and a channel


class Found(TypedDict):
    """What `describe` returns."""

    text: str
    events: list[EventDict]
    cycles: list[float] | dict[Hashable, list[float]]
    parts: pd.DataFrame


def describe(
    series: object,
    *,
    id_column: Hashable | list[Hashable] = None,
    time_column: Hashable = None,
    columns: list[Hashable] | None = None,
) -> Found:
    """Say what a series is made of. No model is loaded.

    Args:
        series: Anything that the editing pipeline takes as one input: a list, array or tensor of shape `(time,)` or
            `(channels, time)`, or a pandas or Polars column or table, which may hold several series.
        id_column: The column, or a list of those, that tell a table's series apart. By default it is found.
        time_column: The column that orders a table's rows. By default it is found.
        columns: The columns to describe. By default, all numeric ones that measure something.

    Returns:
        `text`, a few sentences; `events`, each `{"kind", "channel", "start", "stop", "size"}`; `cycles`, their periods
        in steps; and `parts`, a frame in time order whose columns sum to the series. With several channels, each has
        a line of `text`, a key in `cycles` and an outer level in the columns of `parts`. Several series likewise have
        lines, keys and an outer level of the index, and their events name their `series`.

    Raises:
        Refusal: If the series is empty, all missing, infinite or not numeric.
    """
    ids = tuple(id_column) if isinstance(id_column, list) else id_column
    given, shared = read_input(series, Layout(ids, time_column, columns, [*map(str, columns or ())])), Timelines()
    channels, timelines, labels = [], [], list[Label]()
    for piece, (values, times) in enumerate(given.pieces):
        for index in np.flatnonzero(~np.isnan(values).all(1)).tolist() if piece not in given.repeats else ():
            channels.append(values[index])
            timelines.append(shared.get(values.shape[1], times))
            labels.append((given.keys[piece] if given.keys else None, given.names[index] if given.names else index))
    found = [Description(parts, label[1]) for parts, label in zip(split(channels, (), timelines), labels, strict=True)]
    has_channels = len(given.pieces[0][0]) > 1
    names = [(*[key] * (key is not None), *[channel] * has_channels) for key, channel in labels]
    table = _table(found, labels, timelines, has_channels)
    if isinstance(series, pd.Series) and not given.keys and _has_same_rows(series, table):
        table.index = series.index
    cycles: dict[Hashable, list[float]] = {
        name[0] if len(name) == 1 else name: one.cycles for name, one in zip(names, found, strict=True)
    }
    return {
        "text": "\n".join(_title(name) + one.text for name, one in zip(names, found, strict=True)),
        "events": [
            event if key is None else event | {"series": key}
            for (key, _), one in zip(labels, found, strict=True)
            for event in one.events
        ],
        "cycles": cycles if names[0] else found[0].cycles,
        "parts": table,
    }


def _title(name: tuple[str | int | None, ...]) -> str:
    return "".join(f"{word}: " if isinstance(word, str) else f"Channel {word}: " for word in name)


def _table(
    found: list[Description], labels: list[Label], timelines: list[Timeline], has_channels: bool
) -> pd.DataFrame:
    """Channels side by side and series one under another, with 0 for a part that only other series have."""
    frames: dict[str | None, dict[str | int, pd.DataFrame]] = {}
    for one, (key, channel), timeline in zip(found, labels, timelines, strict=True):
        frames.setdefault(key, {})[channel] = pd.DataFrame(one.signals, timeline.times)
    tables = {key: pd.concat(some, axis=1) if has_channels else some.popitem()[1] for key, some in frames.items()}
    if None in tables:
        return tables[None]
    names = pd.concat([table.iloc[:0] for table in tables.values()]).columns
    return pd.concat(
        {key: one.reindex(columns=names, fill_value=0.0) for key, one in tables.items()}, names=["series"]
    )


def _has_same_rows(series: pd.Series, table: pd.DataFrame) -> bool:
    return len(series) == len(table) and series.index.is_monotonic_increasing
