"""What is left to chance: each series' own random numbers, and positions drawn without a pattern."""

import zlib

import numpy as np

from ..core.errors import Refusal

_PROBES = 16
# Probes are cut into about 32 levels. The odd figures keep the cuts off the round values that real series take.
_LEVELS, _LEVEL_OFFSET = 10 * np.pi, np.e / 10
_COMPARED = 100_000


def fingerprints(values: np.ndarray) -> list[int]:
    """For each row of `(series, time)` values, a number that differs between series but not between units.

    A series seeds its draws with it, so that it draws the same alone and in any batch.
    """
    start = values[:, :_COMPARED]
    rises = np.packbits(start[:, 1:] > start[:, :-1], axis=1)  # these tell sparse series apart
    probes = values[:, np.arange(_PROBES) * (values.shape[1] - 1) // (_PROBES - 1)]
    low, high = np.fmin.reduce(probes, 1, keepdims=True), np.fmax.reduce(probes, 1, keepdims=True)
    shares = (probes - low) / np.where(high > low, high - low, 1)
    levels = np.nan_to_num(shares * _LEVELS + _LEVEL_OFFSET).astype(np.uint8)
    return [zlib.crc32(row.tobytes()) for row in np.hstack([rises, levels])]


def scatter(free: np.ndarray, widths: np.ndarray, spacing: int, rng: np.random.Generator) -> np.ndarray:
    """Where events of these `widths` start, with every arrangement equally likely.

    Args:
        free: The `(time,)` mask of the positions that events may cover.
        widths: The width of each event, in time order.
        spacing: The least number of positions between two events. They touch only if there is no other way.
    """
    count, widest = len(widths), int(widths.max())
    covered = np.append(0, free.cumsum()) if widest > 1 else None
    places = np.flatnonzero(free if covered is None else covered[widest:] - covered[:-widest] == widest)
    if not len(places):
        raise Refusal(f"there is no room for an event of {widest} steps" if free.any() else "there is no room")
    for between in (max(spacing, 1), spacing):
        # Take out the room that each event needs after its start, draw from what is left, and put the room back.
        taken = (room := widths - 1 + between).cumsum() - room
        if (left := len(places) - taken[-1]) >= count:
            return places[np.sort(rng.choice(left, count, replace=False)) + taken]
    raise Refusal(f"there is no room for {count:,}" + " that far apart" * (spacing > 0))
