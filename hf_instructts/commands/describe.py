"""`instructts describe`: say what the columns of a table are made of, and draw their parts."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from ..core.elapsed import times_of
from ..core.errors import Refusal
from ..core.timeline import Timeline
from ..decomposition.description import Description
from ..decomposition.splitting import split
from ..evaluation.edit_plot import check_picture
from ..evaluation.parts_plot import MAX_SERIES, plot_parts
from ..tables.file import TableFile
from ..tables.order import Panel
from ..tables.stream import SeriesStream, find_series
from ..tables.writing import check_format, write_chunks
from .common import nearest_folder, refuse_to_overwrite

_REPORTED_SERIES = 20
_BATCH_SERIES = 256
_EVENT_TYPES = {
    "id": str,
    "column": str,
    "kind": str,
    "first": str,
    "last": str,
    "start": int,
    "stop": int,
    "size": float,
}

Described = tuple[str, pd.Series, Description]  # a series' id, one of its columns, and what was found in it


def run(
    input: str,
    columns: list[str] | None,
    events: str | None,
    plot: str | None,
    no_plot: bool,
    time_column: str | None,
    id_columns: list[str] | None,
    decimal: str | None,
    day_first: bool | None,
    encoding: str | None,
    sheet: str | None,
) -> None:
    """Run the command. The arguments are its flags."""
    source = Path(input)
    file = TableFile(source, decimal, day_first, encoding, sheet, columns or ())
    picture = None if no_plot else Path(plot) if plot else source.with_name(f"{source.stem}_parts.png")
    written = [Path(path) for path in (events, picture) if path]
    _check_outputs(source, Path(events) if events else None, picture)
    names = list(dict.fromkeys(file.first.find(name) for name in columns or ()))
    table, roles, sample, rows = find_series(file, names, time_column, id_columns)
    if not (names := names or roles.value_columns(sample) or roles.others[:1]):
        raise Refusal("The table has a time or an id, but no column of values. Or name one with --column.")

    with SeriesStream(table, roles, names, rows, nearest_folder(written[0]) if written else None) as stream:
        described = _describe(stream, _BATCH_SERIES if events else _REPORTED_SERIES + 1)
        if not (first := list(islice(described, _REPORTED_SERIES + 1))):
            raise Refusal(f"All values of {', '.join(map(repr, names))} are missing.")
        print(*(f"{_title(*one[:2])}: {one[2].text}" for one in first[:_REPORTED_SERIES]), sep="\n\n")
        if len(first) > _REPORTED_SERIES:
            print(f"\nThese are the first {_REPORTED_SERIES} series." + " --events lists all events." * (not events))
        if events:
            write_chunks(map(_event_rows, chain(first, described)), events)
    if picture:
        shown = first[:MAX_SERIES]
        plot_parts({_title(key, one): pd.DataFrame(found.signals, one.index) for key, one, found in shown}, picture)
    if written:
        print(f"\nWrote {' and '.join(map(str, written))}")


def _check_outputs(source: Path, events: Path | None, picture: Path | None) -> None:
    for path, check in ((events, check_format), (picture, check_picture)):
        if path:
            refuse_to_overwrite(source, path)
            check(path)
    if events and picture and events.resolve() == picture.resolve():
        raise Refusal(f"The events and the plot cannot both be {picture}.")


def _describe(stream: SeriesStream, batch_size: int) -> Iterator[Described]:
    """Each column of each series that has a value. Of several values for one time, the first counts."""
    channels = (
        (key, column)
        for keys, values in stream.groups()
        for key, block in Panel(keys, values).items()
        for _, column in block.take(values)[0].items()
        if column.notna().any()
    )
    while batch := list(islice(channels, batch_size)):
        found = split([column.to_numpy() for _, column in batch], timelines=[_timeline(column) for _, column in batch])
        yield from ((key, column, Description(parts)) for (key, column), parts in zip(batch, found, strict=True))


def _timeline(column: pd.Series) -> Timeline:
    return Timeline(len(column), times_of(column.index))


def _title(key: str, column: pd.Series) -> str:
    return f"{key} {column.name}".strip()


def _event_rows(described: Described) -> pd.DataFrame:
    key, column, found = described
    rows, name = pd.DataFrame(found.events, columns=["kind", "start", "stop", "size"]), _timeline(column).name
    rows = rows.assign(id=key, column=column.name, first=rows.start.map(name), last=(rows.stop - 1).map(name))
    return rows[list(_EVENT_TYPES)].astype(_EVENT_TYPES).iloc[:, 0 if key else 1 :]
