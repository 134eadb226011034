"""What is left to chance: each series' own random numbers, and positions drawn without a pattern."""

import zlib

import numpy as np

from ..core.errors import Refusal

_PROBES = 16
# Probes are cut into about 32 levels. The odd figures keep the cuts off the round values that real series take.
_LEVELS, _LEVEL_OFFSET = 10 * np.pi, np.e / 10
_COMPARED = 100_000


def fingerprint(values: np.ndarray) -> int:
    """A number that differs between `(time,)` series but not between units, from which a series seeds its draws."""
    start = values[:_COMPARED]
    code = zlib.crc32(np.packbits(start[1:] > start[:-1]).tobytes())  # tells sparse series apart
    probes = values[np.arange(_PROBES) * (len(values) - 1) // (_PROBES - 1)]
    probes = probes[~np.isnan(probes)]
    if not len(probes) or not 0 < (reach := np.ptp(probes)) < np.inf:
        return code
    return zlib.crc32(((probes - probes.min()) / reach * _LEVELS + _LEVEL_OFFSET).astype(np.int8).tobytes(), code)


def scatter(free: np.ndarray, widths: np.ndarray, spacing: int, rng: np.random.Generator) -> np.ndarray:
    """Where events of these `widths` start, with every arrangement equally likely.

    Args:
        free: The `(time,)` mask of the positions that events may cover.
        widths: The width of each event, in time order.
        spacing: The least number of positions between two events. They touch only if there is no other way.
    """
    count, widest = len(widths), int(widths.max())
    covered = np.r_[0, free.cumsum()] if widest > 1 else None
    places = np.flatnonzero(free if covered is None else covered[widest:] - covered[:-widest] == widest)
    if not len(places):
        raise Refusal(f"there is no room for an event of {widest} steps" if free.any() else "there is no room")
    for between in (max(spacing, 1), spacing):
        # Take out the room that each event needs after its start, draw from what is left, and put the room back.
        taken = np.r_[0, np.cumsum(widths[:-1] - 1 + between)]
        if (left := len(places) - taken[-1]) >= count:
            return places[np.sort(rng.choice(left, count, replace=False)) + taken]
    raise Refusal(f"there is no room for {count:,}" + " that far apart" * (spacing > 0))
