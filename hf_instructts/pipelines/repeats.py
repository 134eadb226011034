"""Series in which a time has several rows. Each further value is edited in a reading of its own; see `Block`."""

from typing import Any

import numpy as np

from ..core.errors import Refusal
from ..edits.plans import Plan


def refuse_sums(plan: Plan) -> None:
    """Refuse a plan that sums up values. It is unknown whether a time's several values add up or compete."""
    if summing := [step.tag for step in plan if step.sums_values]:
        raise Refusal(
            f"`{summing[0]}` needs one value for each time, and some times have several. "
            "Add them up or keep one, as with `series.groupby(level=0).sum()`."
        )


def events_by_row(readings: list[list[dict[str, Any]]], first_rows: np.ndarray) -> list[dict[str, Any]]:
    """The events of a series' readings, with positions that count rows and not times.

    Args:
        readings: The events of each reading.
        first_rows: Of shape `(time + 1,)`: how many of the series' rows come before each time, and in all.
    """
    events, counts = list(readings[0]), np.diff(first_rows)
    for depth, further in enumerate(readings[1:], 1):
        for point in np.flatnonzero(counts > depth).tolist():
            known = {event["channel"] for event in events if event["start"] <= point < event["stop"]}
            events += [
                event | {"start": point, "stop": point + 1}
                for event in further
                if event["start"] <= point < event["stop"] and event["channel"] not in known
            ]
    return [event | {end: int(first_rows[event[end]]) for end in ("start", "stop")} for event in events]
