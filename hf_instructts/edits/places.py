"""Where an edit applies."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Place:
    """Where an edit applies.

    Args:
        mask: The positions, of shape `(time,)`.
        points: The exact positions meant, if the words name moments and not stretches.
        covers: Whether the words give a stretch from end to end, so that an added event lasts throughout.
    """

    mask: np.ndarray
    points: tuple[int, ...] = ()
    covers: bool = False

    @property
    def runs(self) -> list[tuple[int, int]]:
        """The `(start, stop)` of each unbroken stretch."""
        return runs_of(self.mask)


def runs_of(mask: np.ndarray) -> list[tuple[int, int]]:
    """The `(start, stop)` of each run of true values."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
