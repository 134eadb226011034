"""Carrying out a list of edits on every channel of a series."""

import numpy as np

from .channel import Channel, fingerprint
from .configuration_component_editor import EVENTS
from .edit import Edit
from .edit_cycles import edit_season, named_cycles
from .edit_events import edit_shifts, edit_spikes
from .edit_noise import edit_noise
from .edit_swings import edit_swings
from .edit_trend import edit_level, edit_trend
from .editing import EditRequest, EditResult
from .timeline import Timeline

_EDITORS = {
    "trend": edit_trend,
    "level": edit_level,
    "season": edit_season,
    "shift": edit_shifts,
    "noise": edit_noise,
    **dict.fromkeys(EVENTS, edit_spikes),
    **dict.fromkeys(("peak", "trough", "swing"), edit_swings),
}
_NOUNS = {
    "season": "the seasonality",
    "shift": "the level shifts",
    "level": "the mean",
    "all": "the rest",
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
    # Removals go first, so that "add a dip and remove the old ones" keeps the new one.
    edits = sorted(channel.edits, key=lambda edit: edit.action not in ("remove", "only"))
    reports = [_carry_out(channel, edit) for edit in edits]
    if channel.kept("level") and not any(edit.part == "level" and edit.action != "keep" for edit in edits):
        free = channel.allowed(channel.kept("level")[0]) & channel.observed & (channel.change != 0)
        if not any(edit.part == "shift" and edit.adds for edit in edits):  # that would undo part of the shift
            channel.change -= free * channel.change[channel.observed].sum() / max(free.sum(), 1)
    return ". ".join(reports) + "."


def _carry_out(channel: Channel, edit: Edit) -> str:
    if edit.action == "nonnegative":
        return "Kept the values from going below zero"
    if edit.action == "keep":
        return f"Kept {_name(channel, edit)}"
    if edit.action == "only":
        _remove_the_rest(channel, edit)
        return f"Removed everything but {_name(channel, edit)}"
    is_whole_removal = edit.action == "remove" and edit.details().keys() <= {"channels"}
    if is_whole_removal and any(not kept.details() for kept in channel.kept(edit.part)):
        raise edit.refusal(f"the instruction also says to keep {_NOUNS[edit.part]}")
    return _EDITORS[edit.part](channel, edit)


def _name(channel: Channel, edit: Edit) -> str:
    place = channel.where(edit.place.mask) if edit.place else ""
    if edit.periods:
        return f"the cycle of {' and '.join(map(channel.timeline.describe_period, edit.periods))}{place}"
    return ("the values" if place and edit.part == "all" else _NOUNS[edit.part]) + place


def _remove_the_rest(channel: Channel, edit: Edit) -> None:
    """For "only the trend": remove every part that no clause speaks of."""
    spoken, region = {other.part for other in channel.edits}, channel.region(edit)
    if "outlier" in spoken:
        spoken |= {"spike", "dip"}
    for part in sorted({"trend", "season", "shift", "spike", "dip", "noise"} - spoken):
        _EDITORS[part](channel, Edit(part, "remove", edit.text, place=edit.place))
    channel.scale(channel.wander, 0, region)
    wanted = [period for other in channel.edits if other.part == "season" for period in other.periods or ()]
    if edit.periods:
        spared = [period for period, _ in named_cycles(channel, Edit("season", "only", periods=tuple(wanted)))]
        for period, signal in channel.cycles:
            channel.scale(signal, period in spared, region)
