"""The events of an edit, measured from the values before and after it."""

from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import is_surely_finite
from ..core.masks import positions_in, row_runs, runs_of
from .operation import Mark


class EventTable(NamedTuple):
    """One step's events in a block, a column for each field. A size is NaN where the values went or came."""

    kinds: list[str]
    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    peaks: np.ndarray
    sizes: np.ndarray

    def moved(self, sources: np.ndarray) -> "EventTable":
        """The events where they now lie, given the `(series, time)` position that each value came from."""
        found = [
            (index, start, stop, start + int(np.abs(sources[row, start:stop] - peak).argmin()))
            for index, (row, first, last, peak) in enumerate(zip(*self[1:5], strict=True))
            for start, stop in runs_of((sources[row] > first - 1) & (sources[row] < last))
        ]
        own, starts, stops, peaks = np.array(found, int).reshape(-1, 4).T
        return EventTable([self.kinds[index] for index in own], self.rows[own], starts, stops, peaks, self.sizes[own])

    def add_to(self, events: list[list[dict[str, Any]]], channel: str | int) -> None:
        """Append each event, as a dict, to the list of its series."""
        columns = (column.tolist() for column in (self.rows, self.starts, self.stops, self.sizes))
        for kind, row, start, stop, size in zip(self.kinds, *columns, strict=True):
            size = None if size != size else size
            events[row].append({"kind": kind, "channel": channel, "start": start, "stop": stop, "size": size})


def differs(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where values changed. A gap that stays a gap did not."""
    changed = before != after
    return changed if is_surely_finite(before) else changed & ((before == before) | (after == after))


def marked_events(marks: dict[int, list[Mark]], before: np.ndarray, after: np.ndarray, strength: float) -> EventTable:
    """The events that an operation marked, each with the change at its peak."""
    rows = np.array([row for row, some in marks.items() for _ in some], int)
    found = [mark for some in marks.values() for mark in some]
    starts, stops, peaks = np.array([mark[1:4] for mark in found], int).reshape(-1, 3).T
    sizes = after[rows, peaks] - before[rows, peaks]
    for index, mark in enumerate(found):
        sizes[index] = sizes[index] if mark.size is None else mark.size * strength
    return EventTable([mark.kind for mark in found], rows, starts, stops, peaks, sizes)


def stretch_events(kind: str, mask: np.ndarray, before: np.ndarray, after: np.ndarray) -> EventTable:
    """An event for each stretch of a `(series, time)` mask in which something changed, with its largest change."""
    rows, starts, stops = row_runs(mask)
    if not len(rows):
        return EventTable([], rows, starts, stops, starts, np.zeros(0))
    widths = stops - starts
    firsts, positions = widths.cumsum() - widths, positions_in(starts, stops)
    old, new = (values[rows.repeat(widths), positions] for values in (before, after))
    change = new - old
    magnitude = np.where(differs(old, new), np.nan_to_num(np.abs(change)), -1)
    largest = np.maximum.reduceat(magnitude, firsts)
    hits = np.flatnonzero(magnitude == largest.repeat(widths))
    peaks, real = hits[hits.searchsorted(firsts)], largest >= 0
    sizes = np.where(largest > 0, change[peaks], np.nan)
    return EventTable(
        [kind] * int(real.sum()), rows[real], starts[real], stops[real], positions[peaks][real], sizes[real]
    )
