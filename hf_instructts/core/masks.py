"""Masks of positions, and the stretches that they are made of. A stretch's stop is excluded."""

import numpy as np


def edges_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and the stops of the runs of true values in a `(time,)` mask."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def runs_of(mask: np.ndarray) -> list[tuple[int, int]]:
    """The `(start, stop)` of each run of true values in a `(time,)` mask."""
    starts, stops = edges_of(mask)
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def row_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, start and stop of each run of true values in a `(series, time)` mask."""
    rows, edges = np.divmod(np.flatnonzero(np.diff(mask, prepend=False, append=False)), mask.shape[1] + 1)
    return rows[::2], edges[::2], edges[1::2]


def positions_in(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """All positions of the stretches, one stretch after another."""
    sizes = stops - starts
    return np.arange(sizes.sum()) + np.repeat(stops - sizes.cumsum(), sizes)


def mask_of(starts: np.ndarray | list[int], stops: np.ndarray | list[int], length: int) -> np.ndarray:
    """The `(time,)` mask of stretches, which may overlap, be empty, or reach beyond the series."""
    starts, stops = np.clip(starts, 0, length).astype(int), np.clip(stops, 0, length).astype(int)
    mask = np.zeros(length, bool)
    if len(starts) == 1:
        mask[starts[0] : stops[0]] = True
    elif len(starts):
        order = np.argsort(starts, kind="stable")
        stops = np.maximum.accumulate(np.maximum(stops, starts)[order])
        mask[positions_in(np.maximum(starts[order], np.r_[0, stops[:-1]]), stops)] = True
    return mask


def neighbours(known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each position of a `(series, time)` mask, the true one at or before it, and the one at or after it.

    Where there is none they are -1 and the length.
    """
    length = known.shape[1]
    steps = np.arange(length)
    after = np.minimum.accumulate(np.where(known, steps, length)[:, ::-1], 1)[:, ::-1]
    return np.maximum.accumulate(np.where(known, steps, -1), 1), after
