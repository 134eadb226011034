"""Masks of positions, and the stretches that they are made of. A stretch's stop is excluded."""

import numpy as np


def _edges(mask: np.ndarray) -> np.ndarray:
    """The flat positions at which a mask changes, with a false value before and after each row."""
    padded = np.zeros((*mask.shape[:-1], mask.shape[-1] + 2), bool)
    padded[..., 1:-1] = mask
    return (padded[..., 1:] != padded[..., :-1]).ravel().nonzero()[0]


def edges_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and the stops of the runs of true values in a `(time,)` mask."""
    edges = _edges(mask)
    return edges[::2], edges[1::2]


def runs_of(mask: np.ndarray) -> list[tuple[int, int]]:
    """The `(start, stop)` of each run of true values in a `(time,)` mask."""
    starts, stops = edges_of(mask)
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def row_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, start and stop of each run of true values in a `(series, time)` mask."""
    rows, edges = np.divmod(_edges(mask), mask.shape[1] + 1)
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


def latest_true(mask: np.ndarray) -> np.ndarray:
    """For each position of a `(..., time)` mask, the last true one up to it, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(mask.shape[-1]), -1), -1)
