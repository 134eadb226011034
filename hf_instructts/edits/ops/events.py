"""Edits of spikes, dips and level shifts."""

from functools import cache

import numpy as np

from ...decomposition.shifts import staircase
from ...decomposition.spikes import Event, list_spikes
from ..channel import Channel, counted, number, scaled
from ..edit import Edit
from ..places import runs_of

_SIGNS = {"spike": (1,), "dip": (-1,), "outlier": (1, -1)}
_MAX_SHIFTS = 1_000  # added by one edit
_LISTED = 5  # events named in a report


def edit_spikes(channel: Channel, edit: Edit) -> str:
    """Add brief events, or scale those that are there."""
    if edit.action.startswith("add"):
        return _add_spikes(channel, edit)
    found = [event for event in list_spikes(channel.spikes) if np.sign(event.size) in _SIGNS[edit.part]]
    events = _choose(channel, edit, found, reach=max(2, channel.length // 100))
    if edit.action == "have":
        exact = edit.amount or edit.choice or edit.periods or edit.width
        return (
            f"Already has {_list(channel, events, edit.part)}" if events and not exact else _add_spikes(channel, edit)
        )
    if not events:
        return f"Found no {edit.part}s{channel.where(channel.region(edit))}"
    if edit.action == "fewer":
        left = edit.count or channel.gain(_as(edit, "less"), len(events)) * len(events)
        events = sorted(sorted(events, key=lambda event: abs(event.size))[: max(len(events) - int(left), 0)])
    allowed, gains = channel.allowed(edit), []
    for event in events:
        here, height = slice(event.start, event.stop), abs(event.size)
        if edit.action != "fewer" and edit.amount and edit.amount.kind == "target":
            gains.append(max(1 + (edit.amount.value - channel.current[event.position]) / event.size, 0))
        else:
            gains.append(0.0 if edit.action == "fewer" else channel.gain(edit, height))
        change = (gains[-1] - 1) * channel.spikes[here] * allowed[here]
        channel.spikes[here] += change
        channel.change[here] += change
    return _report(_list(channel, events, edit.part), gains)


def edit_shifts(channel: Channel, edit: Edit) -> str:
    """Add a lasting step, or scale those that are there. The level before the first one stays where it is."""
    sign = -1 if edit.is_downward else 1
    if edit.action.startswith("add"):
        return _add_shifts(channel, edit, sign)
    events = _choose(channel, edit, channel.shifts, reach=max(3, channel.length // 25))
    if edit.adds:
        if edit.amount or not events:
            return _add_shifts(channel, edit, sign)
        if right := [event for event in events if event.size * sign > 0]:
            return f"Already has {_list(channel, right, 'level shift')}"
        edit = _as(edit, "reverse")
    if not events:
        return f"Found no level shifts{channel.where(channel.region(edit))}"
    gains = [channel.gain(edit, abs(event.size)) for event in events]
    starts, sizes = np.array([event.start for event in events]), np.array([event.size for event in events])
    channel.change += staircase(starts, (np.array(gains) - 1) * sizes, channel.length) * channel.allowed(edit)
    changed = [event._replace(size=event.size * gain) for event, gain in zip(events, gains, strict=True) if gain]
    channel.shifts = sorted([event for event in channel.shifts if event not in events] + changed)
    return _report(_list(channel, events, "level shift"), gains)


def _as(edit: Edit, action: str) -> Edit:
    return Edit(edit.part, action, edit.text, edit.amount, edit.degree if action == "less" else None, edit.place)


def _choose(channel: Channel, edit: Edit, events: list[Event], reach: int) -> list[Event]:
    """The events that an edit means, in time order, less those that were to be kept."""
    chosen = _matching(edit, events, channel.allowed(edit), reach)
    for kept in channel.kept(*(("shift",) if edit.part == "shift" else _SIGNS)):
        if kept.choice or kept.place or (kept.part != edit.part and kept.part != "outlier"):
            alike = [event for event in events if np.sign(event.size) in _SIGNS.get(kept.part, (1, -1))]
            spared = set(_matching(kept, alike, channel.span, reach))
            chosen = [event for event in chosen if event not in spared]
    return sorted(chosen)


def _matching(edit: Edit, events: list[Event], allowed: np.ndarray, reach: int) -> list[Event]:
    events = [event for event in events if allowed[event.position]]
    if edit.place:
        inside = [event for event in events if edit.place.mask[event.position]]
        # A position read off a plot is seldom exact, so the nearest event within reach is taken.
        for point in edit.place.points if events else ():
            nearest = min(events, key=lambda event: abs(event.position - point))
            inside += [nearest] * (abs(nearest.position - point) <= reach and nearest not in inside)
        events = inside
    if edit.choice and edit.action != "fewer":
        order = edit.choice.order or "largest"
        events = sorted(events, key=lambda event: abs(event.size) if order in ("largest", "smallest") else event.start)
        events = events[:: -1 if order in ("largest", "last") else 1][edit.choice.skip :][: edit.choice.count]
    return events


def _list(channel: Channel, events: list[Event], noun: str) -> str:
    named = [
        f"{'+' if event.size > 0 else ''}{number(event.size)} at {channel.timeline.name(event.position)}"
        for event in events[:_LISTED]
    ]
    return f"{counted(len(events), noun)} ({', '.join(named)}{', …' if len(events) > _LISTED else ''})"


def _report(things: str, gains: list[float]) -> str:
    return scaled(things, gains[0]) if len(set(gains)) == 1 else f"Resized {things}"


def _positions(channel: Channel, edit: Edit, count: int | None, default: int) -> list[int]:
    """Where to add events: at the named points, at every period, once in each stretch, or spread out at random."""
    region = channel.region(edit)
    points = list(edit.place.points) if edit.place else []
    if points and edit.periods:
        region = channel.allowed(edit) & (np.arange(channel.length) >= points[0])
    elif points and (len(points) == (count or default) or (count is None and region.sum() == len(points))):
        if not region[points].all():
            raise edit.refusal("its place lies outside the span, or was to be left alone")
        if not channel.observed[points].all() and edit.part != "shift":
            raise edit.refusal("the value there is missing, and gaps stay gaps")
        return points
    free = np.flatnonzero(region & channel.observed)
    if edit.periods and len(free):
        period = edit.periods[0]
        if period < 2 or len(edit.periods) > 1:
            raise edit.refusal("it needs one period of two or more points")
        start = channel.clock[free[0]] + (0 if edit.place else period)
        wanted = np.round(np.arange(start, channel.clock[free[-1]] + 0.5, period))
        free = free[np.isin(channel.clock[free], wanted)]
        return free[:count].tolist() if len(free) else _too_few(edit, 0)
    if (
        count is None
        and len(runs := runs_of(region & channel.observed)) > 1
        and len(runs_of(region)) > 1
        and edit.place
    ):
        return [(start + stop) // 2 for start, stop in runs]
    count = min(default, max(len(free), 1)) if count is None else count
    if not 0 < count <= len(free):
        return _too_few(edit, len(free))
    return free[((np.arange(count) + channel.rng.uniform(0.2, 0.8, count)) * len(free) / count).astype(int)].tolist()


def _too_few(edit: Edit, room: int) -> list[int]:
    raise edit.refusal(f"there is room for {room}")


def _add_spikes(channel: Channel, edit: Edit) -> str:
    count, place, allowed = edit.count, edit.place, channel.allowed(edit)
    width = max(round(edit.width or 1), 1)
    if width > channel.length:
        raise edit.refusal(f"the series has only {channel.length} points")
    lasts = place and place.covers and edit.action == "add" and not (count or edit.width or edit.periods)
    if lasts and max(stop - start for start, stop in runs_of(channel.region(edit))) <= channel.length / 4:
        stretches = runs_of(channel.region(edit))
    else:
        # "From 100 on, for 5 steps" starts at 100.
        if place and edit.width and not place.points and not count and place.mask[-1] and len(place.runs) == 1:
            starts = [place.runs[0][0]]
        else:
            starts = _positions(channel, edit, count, 1 if edit.action == "add" else 4)
        stretches = [(start, min(start + width, channel.length)) for start in starts]
    if sum(stop - start for start, stop in stretches) > 10 * channel.length:
        raise edit.refusal("so many events of that width would lie on top of each other")
    current, added, median = channel.current, [], cache(lambda: np.nanmedian(current))
    usual = max(3.5 * channel.unit, 0.6 * (np.nanmax(channel.values) - np.nanmin(channel.values)))
    for index, (start, stop) in enumerate(stretches):
        signs = (-1,) if edit.is_downward else _SIGNS[edit.part]
        sign, peak = signs[index % len(signs)], (start + stop - 1) // 2
        level = float(current[peak] if channel.observed[peak] else median())
        size = sign * channel.size(edit, usual, level, sign)
        # Wider events keep their full size in the middle, and ease in and out over a quarter of their width.
        edge = np.minimum(np.arange(1, stop - start + 1), np.arange(stop - start, 0, -1)) / ((stop - start) // 4 + 1)
        signal = size * np.sin(np.pi / 2 * np.minimum(edge, 1)) * allowed[start:stop]
        channel.change[start:stop] += signal
        if channel.is_revisited(edit.part):
            channel.spikes[start:stop] += signal
        added.append(Event(start, stop, start, size))
    width = added[0].stop - added[0].start
    return f"Added {_list(channel, added, edit.part)}" + (f" lasting {width} steps" if width > 1 else "")


def _add_shifts(channel: Channel, edit: Edit, sign: int) -> str:
    region, count, place = channel.region(edit), edit.count, edit.place
    first = int(region.argmax())
    if first and (count or 1) == 1 and not (place and place.points):
        stretches = runs_of(region) if place and place.covers else [(first, channel.length)]
    else:
        stretches = [(start, channel.length) for start in _positions(channel, edit, count, 1)]
    if len(stretches) > _MAX_SHIFTS:
        raise edit.refusal(f"the limit is {_MAX_SHIFTS:,} level shifts")
    current, allowed, added = channel.current, channel.allowed(edit), []
    for start, stop in stretches:
        stop = min(start + max(round(edit.width), 1), channel.length) if edit.width else stop
        before = current[: start + 1][channel.observed[: start + 1]][-max(channel.length // 20, 1) :]
        level = float(np.median(before)) if len(before) else float(np.nanmedian(current))
        size = sign * channel.size(edit, 2.5 * channel.unit, level, sign)
        channel.change[start:stop] += size * allowed[start:stop]
        added.append(Event(start, stop, start, size))
    if channel.is_revisited("shift"):
        channel.shifts = sorted(channel.shifts + added)
    until = f" until {channel.timeline.name(added[0].stop - 1)}" if added[0].stop < channel.length else ""
    return f"Added {_list(channel, added, 'level shift')}{until}"
