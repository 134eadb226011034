"""What a series would have been where it is missing or spoilt."""

from collections.abc import Sequence

import numpy as np

from ..core.timeline import Timeline
from .splitting import split

_SHORT_GAP = 8  # points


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
    clock = timeline.grid
    cycles = sum((signal for _, signal in parts.cycles), np.zeros(len(values)))
    rest = (known - cycles)[seen]
    # A short gap joins its neighbours. A longer one would carry their noise and spikes all the way across.
    calm, after = (parts.without_spikes - cycles - parts.noise)[seen], seen.searchsorted(wanted)
    is_long = np.diff(seen, prepend=-1, append=len(values))[after] > _SHORT_GAP + 1
    lines = (np.interp(clock[wanted], clock[seen], ends) for ends in (calm, rest))
    result[wanted] = cycles[wanted] + np.where(is_long, *lines)
    return result
