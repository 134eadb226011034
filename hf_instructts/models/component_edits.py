"""Carrying out a list of edits on every channel of a series."""

from dataclasses import replace

import numpy as np

from .channel import Channel, fingerprint
from .edit import Edit
from .edit_cycles import edit_season
from .edit_events import edit_shifts, edit_spikes
from .edit_noise import edit_noise, edit_swings
from .edit_trend import edit_level, edit_trend
from .editing import EditRequest, EditResult
from .timeline import Timeline

_EDITORS = {
    "trend": edit_trend,
    "level": edit_level,
    "season": edit_season,
    "shift": edit_shifts,
    "noise": edit_noise,
    **dict.fromkeys(("spike", "dip", "outlier"), edit_spikes),
    **dict.fromkeys(("peak", "trough", "swing"), edit_swings),
}
_NOUNS = {"season": "the seasonality", "shift": "the level shifts", "level": "the mean", "all": "the rest"}
_NOUNS |= {
    "spike": "the spikes",
    "dip": "the dips",
    "outlier": "the outliers",
    "trend": "the trend",
    "noise": "the noise",
}


def apply_edits(values: np.ndarray, edits: list[Edit], timeline: Timeline, request: EditRequest) -> EditResult:
    """Edit `(channels, time)` values with the request's strength, span and seed."""
    span = np.zeros(timeline.length, bool)
    span[slice(*request.span) if request.span else slice(None)] = True
    strength = 1.0 if request.strength is None else request.strength
    shared_seed, edited, reports = [request.seed, fingerprint(values[0])], values.copy(), []
    for index, row in enumerate(values):
        own = [edit for edit in edits if edit.action and (edit.channels is None or index in edit.channels)]
        if (
            not own
            or np.isnan(row).all()
            or any(e.part == "all" and e.action == "keep" and e.channels and not e.place for e in own)
        ):
            continue
        channel = Channel(row, timeline, span, own, (shared_seed, [*shared_seed, index, fingerprint(row)]))
        with np.errstate(over="ignore", invalid="ignore"):  # the pipeline refuses a result that is not finite
            report = _edit_channel(channel)
            edited[index] = np.where(channel.change * strength != 0, row + strength * channel.change, row)
        if any(edit.action == "nonnegative" for edit in own) and strength:
            edited[index] = np.maximum(edited[index], 0)
        name = request.names[index] if request.names else f"Channel {index}"
        reports.append(f"{name}: {report}" if len(values) > 1 else report)
    reports += [f'Read as background: "{edit.text}".' for edit in edits if not edit.action]
    if strength != 1:
        reports = [*reports, f"Applied at strength {strength:g}."] if strength else ["Changed nothing, at strength 0."]
    return EditResult(edited, ("\n" if len(values) > 1 else " ").join(reports) or "Changed nothing.")


def _edit_channel(channel: Channel) -> str:
    edits = [expanded for edit in channel.edits for expanded in _expand(channel, edit)]
    reports = []
    # Removals go first, so that "add a dip and remove the old ones" keeps the new one.
    for edit in sorted(edits, key=lambda edit: edit.action != "remove"):
        if edit.action == "keep":
            place = channel.where(edit.place.mask) if edit.place else ""
            periods = " and ".join(map(channel.timeline.describe_period, edit.periods or ()))
            noun = (
                f"the cycle of {periods}"
                if periods
                else "the values"
                if place and edit.part == "all"
                else _NOUNS[edit.part]
            )
            reports.append(f"Kept {noun}{place}")
        elif edit.action == "nonnegative":
            reports.append("Kept the values from going below zero")
        else:
            plain = not edit.details().keys() - {"channels"}
            if plain and edit.action == "remove" and any(not kept.details() for kept in channel.kept(edit.part)):
                raise edit.refusal(f"the instruction also says to keep {_NOUNS[edit.part]}")
            reports.append(_EDITORS[edit.part](channel, edit))
    if channel.kept("level") and not any(edit.part in ("level", "shift") for edit in edits):
        free = channel.allowed(channel.kept("level")[0]) & channel.observed & (channel.change != 0)
        channel.change -= free * channel.change[channel.observed].sum() / max(free.sum(), 1)
    return ". ".join(reports) + "."


def _expand(channel: Channel, edit: Edit) -> list[Edit]:
    """Spell "only the trend" out as the removal of everything else that no other clause speaks of."""
    if edit.action != "only":
        return [edit]
    spoken = {other.part for other in channel.edits}
    parts = [part for part in ("trend", "season", "shift", "spike", "dip") if part not in spoken]
    if "noise" not in spoken and edit is next(other for other in channel.edits if other.action == "only"):
        channel.scale(channel.parts.wander.copy(), 0, channel.region(edit))
    if edit.periods:
        channel.edits = [*channel.edits, replace(edit, action="keep", place=None)]
        parts.append("season")
    removals = [Edit(part, "remove", edit.text, place=edit.place) for part in parts]
    return [*removals, Edit(edit.part, "keep", edit.text, periods=edit.periods)]
