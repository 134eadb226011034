"""Sizes and stretches in the sentences of `applied`."""

from collections.abc import Sequence

import numpy as np

from ..core.masks import edges_of
from ..core.timeline import Timeline
from ..core.words import number

_LISTED = 5  # events named in a sentence
_NAMED_STRETCHES = 3


def scaled(thing: str, gain: float) -> str:
    """What multiplying by `gain` did to a thing."""
    if gain in (0, -1):
        return f"{'Reversed' if gain else 'Removed'} {thing}"
    return f"Scaled {thing} by {number(gain)}"


def sizes_at(sizes: Sequence[float] | np.ndarray, positions: Sequence[int] | np.ndarray, timeline: Timeline) -> str:
    """The first few events, as "(+50 at step 120, …)"."""
    pairs = zip(sizes[:_LISTED], positions[:_LISTED], strict=True)
    named = [f"{'+' * bool(size > 0)}{number(size)} at {timeline.name(position)}" for size, position in pairs]
    return f"({', '.join(named)}{', …' * (len(sizes) > _LISTED)})"


def stretches(starts: np.ndarray, stops: np.ndarray, timeline: Timeline) -> str:
    """Where something was done, with a leading space; nothing for the whole series."""
    if not len(starts) or stops[0] - starts[0] == timeline.length:
        return ""
    if len(starts) > _NAMED_STRETCHES:
        return f" in {len(starts):,} stretches, the first {timeline.describe(starts[0], stops[0])}"
    return " " + " and ".join(map(timeline.describe, starts, stops))


def where_words(mask: np.ndarray, timeline: Timeline) -> str:
    """A `(time,)` mask in words, with a leading space; nothing for the whole series."""
    return stretches(*edges_of(mask), timeline)


def each_series(template: str, *numbers: np.ndarray | float) -> str | list[str]:
    """A sentence with numbers in its `{}`. Where those are `(series, 1)` arrays, there is one for each series."""
    columns = np.broadcast_arrays(*map(np.ravel, numbers))
    said = [template.format(*map(number, row)) for row in zip(*(column.tolist() for column in columns), strict=True)]
    return said if len(said) > 1 else said[0]
