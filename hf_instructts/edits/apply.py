"""Carrying out lists of edits on every channel of many series."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.timeline import Timeline
from .channel import Channel, counted, split_together
from .edit import EVENTS, Edit
from .ops.cycles import edit_season, named_cycles
from .ops.events import edit_shifts, edit_spikes
from .ops.noise import edit_noise
from .ops.swings import edit_swings
from .ops.trend import edit_level, edit_trend
from .requests import EditRequest, EditResult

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


class Job(NamedTuple):
    """The `edits` for `(channels, time)` values, to be made with the request's strength, span and seed."""

    values: np.ndarray
    edits: list[Edit]
    timeline: Timeline
    request: EditRequest


def apply_edits(jobs: Sequence[Job]) -> list[EditResult]:
    """Carry out each job. No result depends on the other jobs."""
    channels = [_channels(job) for job in jobs]
    split_together(c for some in channels for c in some if any(edit.looks_at_parts for edit in c.edits))
    channels.reverse()  # each is let go once it is done
    with np.errstate(over="ignore", invalid="ignore"):  # the pipeline refuses a result that is not finite
        return [_result(job, channels.pop()) for job in jobs]


def _channels(job: Job) -> list[Channel]:
    """The channels that have values, and edits that may change them."""
    span, channels = np.zeros(job.timeline.length, bool), []
    span[slice(*job.request.span) if job.request.span else slice(None)] = True
    for index in range(len(job.values)):
        own = [edit for edit in job.edits if edit.action and (edit.channels is None or index in edit.channels)]
        is_kept = any(e.part == "all" and e.action == "keep" and e.channels and not e.place for e in own)
        channel = Channel(job.values, index, job.timeline, span, own, job.request.seed)
        if own and not is_kept and channel.observed.any():
            channels.append(channel)
    return channels


def _result(job: Job, channels: list[Channel]) -> EditResult:
    values, request = job.values, job.request
    strength, edited, reports = 1.0 if request.strength is None else request.strength, values.copy(), []
    for channel in channels:
        report, named_change = _edit_channel(channel)
        row, actions = edited[channel.index], {edit.action for edit in channel.edits}
        np.add(row, change := strength * channel.change, out=row, where=change != 0)
        if "nonnegative" in actions and strength:
            np.maximum(row, 0, out=row)
        elif "negative" not in actions and (row < 0).any() and channel.ends_at_zero():
            floor = np.minimum(channel.values + strength * named_change, 0)
            if count := int((row < floor).sum()):
                np.maximum(row, floor, out=row)
                report += f" Held {counted(count, 'value')} back from going below zero."
        name = request.names[channel.index] if request.names else f"Channel {channel.index}"
        reports.append(f"{name}: {report}" if len(values) > 1 else report)
    reports += [f'Read as background: "{edit.text}".' for edit in job.edits if not edit.action]
    if strength != 1:
        reports = [*reports, f"Applied at strength {strength:g}."] if strength else ["Changed nothing, at strength 0."]
    return EditResult(edited, ("\n" if len(values) > 1 else " ").join(reports) or "Changed nothing.")


def _edit_channel(channel: Channel) -> tuple[str, np.ndarray | float]:
    """Make the channel's change. Returns the report, and the share of the change that was asked for by its values."""
    # Removals go first, so that "add a dip and remove the old ones" keeps the new one.
    edits = sorted(channel.edits, key=lambda edit: edit.action not in ("remove", "only"))
    reports = []
    named_change: np.ndarray | float = 0.0
    for edit in edits:
        before = channel.change.copy() if edit.names_values else None
        reports.append(_carry_out(channel, edit))
        if before is not None:
            named_change = named_change + (channel.change - before)
    if channel.kept("level") and not any(edit.part == "level" and edit.action != "keep" for edit in edits):
        free = channel.allowed(channel.kept("level")[0]) & channel.observed & (channel.change != 0)
        if not any(edit.part == "shift" and edit.adds for edit in edits):  # that would undo part of the shift
            channel.change -= free * channel.change[channel.observed].sum() / max(free.sum(), 1)
    return ". ".join(reports) + ".", named_change


def _carry_out(channel: Channel, edit: Edit) -> str:
    if edit.action == "nonnegative":
        return "Kept the values from going below zero"
    if edit.action == "negative":
        return "Let the values go below zero"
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
