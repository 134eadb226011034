"""Operations that make gaps, fill them, or replace values from their surroundings."""

from typing import ClassVar, Literal

import numpy as np
from scipy.interpolate import CubicSpline

from ...core.errors import Refusal
from ...core.masks import positions_in, row_runs
from ...decomposition.repair import expected_values
from ..amounts import Level, level_of
from ..block import Block
from ..lengths import Length, in_words, rows
from ..operation import Operation, Outcome
from ..places.base import Located

Method = Literal["cycles", "linear", "forward", "backward", "nearest", "spline"]
_METHOD_WORDS = {
    "cycles": "from their surroundings and the series' cycles",
    "linear": "by straight lines",
    "forward": "with the value before",
    "backward": "with the value after",
    "nearest": "with the nearest value",
    "spline": "by a cubic spline",
}


class SetMissing(Operation):
    """Turn the values into gaps. With a `RandomStretch` this is a dropout."""

    blends: ClassVar[bool] = False
    event: ClassVar[str] = "gap"

    def apply(self, block: Block, place: Located | None) -> Outcome:
        return Outcome(np.broadcast_to(np.nan, block.values.shape), "Set the values to missing")


class FillGaps(Operation):
    """Fill gaps by a `method` or with a `value`: those up to `longest`, or the first `limit` of each.

    The default follows the series' cycles across a long gap. At an end of the series, lines hold the nearest value.
    """

    blends: ClassVar[bool] = False
    event: ClassVar[str] = "filled gap"
    is_local: ClassVar[bool] = True
    method: Method = "cycles"
    value: Level | None = None
    longest: Length | None = None
    limit: Length | None = None

    def apply(self, block: Block, place: Located | None) -> Outcome:
        missing = np.isnan(block.values)
        if self.value is None:
            values = _estimates(block, missing, self.method)
        else:
            values = np.where(missing, level_of(self.value, lambda: block.values), block.values)
        said = f"Filled gaps {_METHOD_WORDS[self.method] if self.value is None else f'with {self.value}'}"
        if self.longest or self.limit:
            series, starts, stops = row_runs(missing)
            sizes = stops - starts
            filled = np.minimum(sizes, int(rows(self.limit, block.timeline) + 1e-9)) if self.limit else sizes
            filled = filled * (sizes <= rows(self.longest, block.timeline) + 1e-9) if self.longest else filled
            left = (starts, stops - filled) if self.method == "backward" else (starts + filled, stops)
            values[series.repeat(sizes - filled), positions_in(*left)] = np.nan
            said += f", those up to {in_words(self.longest)} long" if self.longest else ""
            said += f", at most {in_words(self.limit)} of each" if self.limit else ""
        return Outcome(values, said)


class Repair(Operation):
    """Replace the values of a place by what its surroundings suggest, as if it were a gap."""

    blends: ClassVar[bool] = False
    event: ClassVar[str] = "repaired"
    method: Method = "cycles"

    def apply(self, block: Block, place: Located | None) -> Outcome:
        mask = block.per_row(place.mask if place else None)
        unknown = mask | np.isnan(block.values)
        if (unknown.all(1) & ~np.isnan(block.values).all(1)).any():
            raise Refusal("that leaves no values to repair them from; name a place")
        values = _estimates(block, unknown, self.method)
        return Outcome(
            np.where(np.isnan(values), block.values, values), f"Replaced the values {_METHOD_WORDS[self.method]}"
        )


def _estimates(block: Block, unknown: np.ndarray, method: str) -> np.ndarray:
    """A copy of the values with estimates where `unknown` is true, or NaN where the method has nothing to go by."""
    values, timeline = block.values.copy(), block.timeline
    time = timeline.elapsed if timeline.slots is not None and not timeline.has_workdays_only else None
    if method in ("cycles", "spline"):
        axis = np.arange(block.length) if time is None else time
        for row in np.flatnonzero(unknown.any(1) & (np.count_nonzero(~unknown, 1) > (method == "spline"))):
            mask = unknown[row]
            if method == "cycles":
                values[row] = expected_values(values[row], mask, timeline)
            else:
                known, first = np.unique(axis[~mask], return_index=True)
                values[row, mask] = CubicSpline(known, values[row, ~mask][first])(axis[mask].clip(known[0], known[-1]))
        return values
    series, starts, stops = row_runs(unknown)
    sizes, last = stops - starts, block.length - 1
    positions, series, before, after = (
        positions_in(starts, stops),
        *(x.repeat(sizes) for x in (series, starts - 1, stops)),
    )
    left = np.where(before >= 0, values[series, before], np.nan)
    right = np.where(after <= last, values[series, after.clip(None, last)], np.nan)
    if method in ("linear", "nearest"):
        here, start, end = (x if time is None else time[x.clip(0, last)] for x in (positions, before, after))
        share = (here - start) / np.maximum(end - start, np.finfo(float).tiny)
        between = left + (right - left) * share if method == "linear" else np.where(share <= 0.5, left, right)
        left = np.where(before < 0, right, np.where(after > last, left, between))
    values[series, positions] = right if method == "backward" else left
    return values
