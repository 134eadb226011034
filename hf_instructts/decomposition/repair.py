"""What a series would have been where it is missing or spoilt."""

from collections.abc import Sequence

import numpy as np

from ..core.timeline import Timeline
from .parts import split


def expected_values(
    values: np.ndarray, missing: np.ndarray, timeline: Timeline | None = None, periods: Sequence[float] = ()
) -> np.ndarray:
    """A copy of a series with estimates at the `missing` positions: its cycles, on a line between the surroundings.

    Args:
        values: Of shape `(time,)`. NaN outside `missing` stays, and so does everything if no value is left to go by.
        missing: Which positions to estimate. What they hold now is not looked at.
        timeline: The dates, which give the calendar's cycles and the true length of each gap.
        periods: Periods, in steps, that the user names.
    """
    known = np.where(missing, np.nan, values)
    seen, wanted, result = np.flatnonzero(~np.isnan(known)), np.flatnonzero(missing), np.array(values, float)
    if not len(seen) or not len(wanted):
        return result
    timeline = timeline or Timeline(len(values))
    (parts,) = split([known], periods, [timeline])
    clock = np.arange(len(values)) if timeline.slots is None else timeline.slots
    cycles = sum((signal for _, signal in parts.cycles), np.zeros(len(values)))
    result[wanted] = cycles[wanted] + np.interp(clock[wanted], clock[seen], (known - cycles)[seen])
    return result
