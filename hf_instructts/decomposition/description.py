"""What a channel is made of: in words, as events, and as signals that add up to it."""

from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from ..core.masks import runs_of
from ..core.timeline import Timeline
from ..core.words import counted, joined, number
from .parts import Parts
from .shifts import cancel_out, edges_among, steps_of
from .spikes import Event
from .splitting import split

EventDict = dict[str, str | int | float | None]
_LISTED = 3  # events of one kind that a sentence names
# The calendar's cycles: what each is called, and how a place in it is.
_CALENDAR = {
    "1 day": ("daily cycle", "hour", "around %H:00"),
    "1 week": ("weekly cycle", "day_of_week", "on %A"),
    "1 year": ("yearly cycle", "month", "in %B"),
}
_TOPICS = {"spikes": ("spike", "surge"), "dips": ("dip", "slump"), "level shifts": ("level shift",)}
_TOPICS |= {"flat stretches": ("flat stretch",), "gaps": ("gap",)}
_OUTLYING = 0.3  # of its depth: how far a slump between level shifts must leave the other values, to be named


def describe_channel(values: np.ndarray, timeline: Timeline, channel: str | int = 0) -> "Description":
    """The description of `(time,)` values, of which at least one is not NaN. For many channels, `split` them first."""
    return Description(split([values], timelines=[timeline])[0], channel)


class Description:
    """What the `parts` of one channel show. `channel` is the name or number that its events get.

    With the `(time,)` mask `within`, only events that happen there are found.
    """

    def __init__(self, parts: Parts, channel: str | int = 0, within: np.ndarray | None = None) -> None:
        self._within = within
        self._parts, self._channel, self._values, self._timeline = parts, channel, parts.values, parts.timeline
        self._cycles = parts.cycles

    @property
    def cycles(self) -> list[float]:
        """The period of each cycle in steps, strongest first."""
        return [period for period, _ in self._cycles]

    @cached_property
    def found(self) -> dict[str, list[Event]]:
        """The events of each kind, in time order. A slump or surge and what makes it up are not both listed."""
        parts, wide, is_covered = self._parts, [], np.zeros(len(self._values), bool)
        shifts, absorbed = parts.shifts, set()
        for event in parts.slumps:
            edges = edges_among(shifts, event)
            is_stepped = not cancel_out(edges) and any(shift.size / event.size > 0.5 for shift in edges)
            if not edges or (not is_stepped and self._is_outlying(event)):
                wide.append(event)
                is_covered[event.start : event.stop] = True
                absorbed.update(edges * cancel_out(edges))
        brief, missing = [spike for spike in parts.spikes if not is_covered[spike.position]], np.isnan(self._values)
        found = {
            "level shift": [shift for shift in shifts if shift not in absorbed],
            "trend change": parts.trend_changes,
            "spike": [event for event in brief if event.size > 0],
            "dip": [event for event in brief if event.size < 0],
            "surge": [event for event in wide if event.size > 0],
            "slump": [event for event in wide if event.size < 0],
            "flat stretch": parts.flats,
            "gap": [Event(start, stop, start, np.nan) for start, stop in runs_of(missing)],
        }
        return {kind: [event for event in events if self._is_within(kind, event)] for kind, events in found.items()}

    def _is_within(self, kind: str, event: Event) -> bool:
        stop = event.start + 1 if kind in ("level shift", "trend change") else event.stop
        return self._within is None or bool(self._within[event.start : stop].any())

    @cached_property
    def _acyclic(self) -> np.ndarray:
        return self._parts.without_spikes - sum(signal for _, signal in self._cycles)

    @cached_property
    def _ranked(self) -> np.ndarray:
        return np.sort(self._acyclic[~np.isnan(self._acyclic)])

    def _is_outlying(self, event: Event) -> bool:
        """Whether a slump lies well below all but the lowest 2% of the other values, or a surge above the highest."""
        ranked, inside = self._ranked[:: 1 if event.size < 0 else -1], self._acyclic[event.start : event.stop]
        others = ranked[min(len(inside) + len(ranked) // 50, len(ranked) - 1)]
        return bool((np.nanmedian(inside) - others) / event.size > _OUTLYING)

    @property
    def events(self) -> list[EventDict]:
        """All events in time order, as `{"kind", "channel", "start", "stop", "size"}`."""
        events = sorted((event, kind) for kind, some in self.found.items() for event in some)
        return [
            {
                "kind": kind,
                "channel": self._channel,
                "start": start,
                "stop": stop,
                "size": None if kind == "gap" else size,
            }
            for (start, stop, _, size), kind in events
        ]

    @cached_property
    def signals(self) -> dict[str, np.ndarray]:
        """Each part that is there, by name, of shape `(time,)`. They sum to the values, and have their gaps."""
        parts, found, length = self._parts, self.found, len(self._values)
        shifts, spikes, noise = found["level shift"], parts.spike_signal, parts.noise
        signals = {"level": np.zeros(length), "trend": parts.trend}
        for period, signal in self._cycles:
            signals[self._name(period)] = signals.get(self._name(period), 0) + signal
        signals["level shifts"] = steps_of(shifts, length)
        rest = self._acyclic - signals["trend"] - signals["level shifts"] - noise
        signals |= {name: np.zeros(length) for name in ("spikes", "dips", "surges", "slumps")}
        for kind in ("spike", "dip", "surge", "slump"):
            for start, stop, _, _ in found[kind]:
                signals[f"{kind}s"][start:stop] = spikes[start:stop]
                spikes[start:stop] = 0
        rest += spikes  # the ends of those that a slump holds only in part
        is_wide = np.zeros(length, bool)
        for event in found["surge"] + found["slump"]:
            is_wide[event.start : event.stop] = True
        if len(outside := np.flatnonzero(~is_wide & ~np.isnan(rest))):
            excess = rest - np.interp(np.arange(length), outside, rest[outside])
            for kind in ("surge", "slump"):
                for start, stop, _, _ in found[kind]:
                    signals[f"{kind}s"][start:stop] += excess[start:stop]
            rest -= excess * is_wide
        signals["level"] += (level := np.nanmean(rest))
        signals |= {"wander": rest - level, "noise": noise}
        is_seen = ~np.isnan(self._values)
        there = [name for name, signal in signals.items() if name == "level" or signal[is_seen].any()]
        return {name: np.where(is_seen, signals[name], np.nan) for name in there}

    def _name(self, period: float) -> str:
        length = self._timeline.describe_period(period)
        return _CALENDAR[length][0] if length in _CALENDAR else f"cycle of {length}"

    @cached_property
    def sentences(self) -> dict[str, str]:
        """What there is to say of "summary", "trend", "seasonality", "level shifts", "spikes", "dips",
        "flat stretches", "gaps" and "noise", even if only that there is none."""
        return {topic: text or f"It has no {topic}." for topic, text in self._findings.items()}

    @property
    def text(self) -> str:
        """The sentences on what is there, and one on what is not."""
        absent = [topic for topic in ("trend", "seasonality", "level shifts") if not self._findings[topic]]
        return " ".join(filter(None, [*self._findings.values(), f"It has no {joined(absent, 'or')}." * bool(absent)]))

    @cached_property
    def _findings(self) -> dict[str, str]:
        values, timeline = self._values, self._timeline
        span = f" {timeline.describe(0, len(values))}" * (timeline.axis is not None)
        low, high = number(np.nanmin(values)), number(np.nanmax(values))
        reach = f"always {low}" if np.nanmin(values) == np.nanmax(values) else f"between {low} and {high}"
        findings = {
            "summary": f"The series has {counted(len(values), 'point')}{span}, and is {reach}.",
            "trend": self._trend(),
            "seasonality": " ".join(self._cycle(*cycle) for cycle in self._cycles),
        }
        for topic in ("level shifts", "spikes", "dips", "flat stretches", "gaps"):
            lists = [self._listed(kind) for kind in _TOPICS[topic] if self.found[kind]]
            findings[topic] = f"It has {joined(lists)}." if lists else ""
        sizes = {name: _deviation(self.signals[name]) for name in ("noise", "wander") if name in self.signals}
        said = [
            f"{name} of {number(float(f'{size:.2g}'))}" for name, size in sizes.items() if size > self._parts.rounding
        ]
        measure = "standard deviations" if said[1:] else "a standard deviation"
        return findings | {"noise": f"What is left is {joined(said)}, as {measure}." if said else ""}

    def _trend(self) -> str:
        trend, bends = self._parts.trend, [event.start for event in self.found["trend change"]]
        if not trend.any():
            return ""
        if not bends:  # a curve is told from turn to turn, if it has few
            turns = (np.flatnonzero(np.diff(np.sign(np.diff(trend)))) + 1).tolist()
            heights = np.abs(np.diff(trend[[0, *turns, -1]])) / np.ptp(trend)
            bends = [turn for turn, pair in zip(turns, pairwise(heights), strict=True) if min(pair) > 0.2]
        legs = []
        for start, stop in pairwise([0, *bends, len(trend) - 1]):
            rise = trend[stop] - trend[start]
            move = f"{'rises' if rise > 0 else 'falls'} by {_rounded(abs(rise))}"
            until = f" until {self._timeline.name(stop)}" * (stop in bends)
            legs.append(("is flat" if abs(rise) < np.ptp(trend) / 20 else move) + until)
        return f"The trend {', then '.join(legs)}."

    def _cycle(self, period: float, signal: np.ndarray) -> str:
        is_seen, length = ~np.isnan(self._values), self._timeline.describe_period(period)
        repeats = pd.Series(signal[is_seen]).groupby(self._timeline.grid[is_seen] // period)
        swings = (repeats.max() - repeats.min())[repeats.size() > repeats.size().max() / 2]
        text = f"A {self._name(period)} swings by about {_rounded(swings.median())}"
        if length in _CALENDAR and self._timeline.times is not None:
            (_, field, place), dates = _CALENDAR[length], self._timeline.clock[is_seen]
            usual = pd.Series(signal[is_seen]).groupby(getattr(dates, field).to_numpy()).transform("mean")
            high, low = (dates[at].strftime(place) for at in (usual.argmax(), usual.argmin()))
            text += f", and is highest {high} and lowest {low}" * (high != low)
        if length == "1 year" and (feasts := self._parts.feasts):
            others = [counted(len(feasts) - _LISTED, "more day")] * (len(feasts) > _LISTED)
            text += f"; it includes {joined([*feasts[:_LISTED], *others])}"
        return f"{text}."

    def _listed(self, kind: str) -> str:
        events, timeline = self.found[kind], self._timeline
        is_stretch = kind in ("gap", "flat stretch")
        largest = sorted(events, key=lambda event: event.start - event.stop if is_stretch else -abs(event.size))
        named = []
        for start, stop, position, size in sorted(largest[:_LISTED]):
            is_wide = is_stretch or kind in ("slump", "surge")
            where = timeline.describe(start, stop) if is_wide else f"at {timeline.name(position)}"
            amount = number(size) if is_stretch else f"{'+' * (size > 0)}{_rounded(size)}"
            named.append(where if kind == "gap" else f"{amount} {where}")
        best = f"the {'longest' if is_stretch else 'largest'}: " * (len(events) > _LISTED)
        return f"{counted(len(events), kind).replace('stretchs', 'stretches')} ({best}{', '.join(named)})"


def _rounded(size: float) -> str:
    return number(float(f"{size:.3g}"))


def _deviation(signal: np.ndarray) -> float:
    """The standard deviation, of values whose squares may overflow."""
    largest = float(np.nanmax(np.abs(signal)))
    return float(np.nanstd(signal / largest)) * largest
