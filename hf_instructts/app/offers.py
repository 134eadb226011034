"""Requests that suit a series. They are plans for the parts that were found in it, so none has to be understood."""

import numpy as np

from ..core.timeline import Timeline
from ..decomposition.description import Description
from ..edits import AddSpikes, FillGaps, Noise, Remove, Scale, Season, Shifts, Spikes, Trend
from ..edits.operation import Step

_OFFERED_CYCLES = 2
_CALENDAR = {"1 day": "daily", "1 week": "weekly", "1 year": "yearly"}
_ROUNDING = 1e-12  # of the largest value


def real_parts(description: Description) -> dict[str, np.ndarray]:
    """The parts that move by more than floating point rounds. The level is none."""
    signals = description.signals
    least = _ROUNDING * max(np.nanmax(np.abs(signal)) for signal in signals.values())
    return {name: signal for name, signal in signals.items() if np.nanmax(signal) - np.nanmin(signal) > least}


def offers(description: Description, timeline: Timeline) -> dict[str, Step]:
    """Each request in words, with its operation."""
    found, parts = description.found, real_parts(description)
    offered: dict[str, Step] = {"Fill the gaps": FillGaps()} if found["gap"] else {}
    for period in description.cycles[:_OFFERED_CYCLES]:
        if (length := timeline.describe_period(period)) in _CALENDAR:
            offered[f"Remove the {_CALENDAR[length]} cycle"] = Remove(part=Season(period=(length,)))
        else:
            offered[f"Remove the cycle of {length}"] = Remove(part=Season(period=(float(f"{period:.4g}"),)))
    suited: dict[str, tuple[object, Step]] = {
        "Remove the trend": ("trend" in parts, Remove(part=Trend())),
        "Remove the spikes": (found["spike"], Remove(part=Spikes(direction="up"))),
        "Remove the dips": (found["dip"], Remove(part=Spikes(direction="down"))),
        "Remove the level shifts": (found["level shift"], Remove(part=Shifts())),
        "Halve the noise": ("noise" in parts, Scale(part=Noise(), by=0.5)),
        "Add a spike": (True, AddSpikes(count=1)),
    }
    return offered | {text: operation for text, (suits, operation) in suited.items() if suits}
