"""The one operation that changes nothing: it says what a series is made of, and gives figures of it."""

from typing import ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import model_validator

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...core.words import counted
from ...decomposition.description import Description
from ..amounts import statistic
from ..nodes import Several
from ..operation import Mark, Work
from ..words import where_words
from .parts import PartsOperation

Finding = Literal["trend", "seasonality", "level shifts", "spikes", "dips", "flat stretches", "gaps", "noise"]
Figure = Literal["count", "missing", "total", "mean", "median", "std", "max", "min", "first", "last", "growth"]
Topic = Literal[Finding, Figure]
FIGURES = get_args(Figure)
_OF_THE_WHOLE = ("trend", "seasonality", "noise")
_KINDS = {
    "trend": ("trend change",),
    "level shifts": ("level shift",),
    "spikes": ("spike", "surge"),
    "dips": ("dip", "slump"),
    "flat stretches": ("flat stretch",),
    "gaps": ("gap",),
}
_NOUNS = dict(std="standard deviation", max="maximum", min="minimum", first="first value", last="last value")
_DIGITS = 6  # and more where that would round the whole part or the cents


class Describe(PartsOperation):
    """Say what the series is like, or only `about` some topics, and list those events. Nothing changes.

    "growth" is from the first value to the last. A place limits events and figures to itself.
    """

    blends: ClassVar[bool] = False
    about: Several[Topic] = ()

    @model_validator(mode="after")
    def _can_take_its_place(self) -> Self:
        if self.where and (not self.about or set(self.about) & set(_OF_THE_WHOLE)):
            raise Refusal("trend, seasonality and noise are described for the whole series; take the part out first")
        return self

    @property
    def spills(self) -> bool:
        return True

    @property
    def needs_parts(self) -> bool:
        return not self.about or not set(self.about) <= set(FIGURES)

    @property
    def sums_values(self) -> bool:
        return bool(set(self.about) & set(FIGURES))

    def edit(self, work: Work) -> str:
        sentences: dict[str, str] = {topic: _figure(topic, work) for topic in self.about if topic in FIGURES}
        if self.needs_parts:
            description = Description(work.channel.parts, within=work.region if self.where else None)
            kinds = {kind for topic in self.about or _KINDS for kind in _KINDS.get(topic, ())}
            found = sorted((event, kind) for kind in kinds for event in description.found[kind])
            work.marks += [Mark(kind, *event[:3], np.nan if kind == "gap" else event.size) for event, kind in found]
            if not self.about:
                return description.text.removesuffix(".")
            sentences |= description.sentences
        where = where_words(work.region, work.channel.timeline)
        return f"Looked{where}. " * bool(where) + " ".join(sentences[topic] for topic in self.about).removesuffix(".")


def _figure(topic: str, work: Work) -> str:
    """A sentence with a figure of the values in the place. Gaps are passed over."""
    timeline, known = work.channel.timeline, np.flatnonzero(work.region & ~np.isnan(work.current))
    values, points = work.current[known], np.count_nonzero(work.region)
    if topic == "count":
        return f"It has {counted(len(known), 'value')}."
    if topic == "missing":
        return f"It lacks {points - len(known):,} of {counted(int(points), 'value')}{_skipped(timeline, work.region)}."
    if not len(known):
        raise Refusal("there are no values there")
    if topic == "growth":
        first, last = values[[0, -1]]
        share = f" ({last / first - 1:+,.1%})" if first > 0 and last >= 0 else ""
        ends = [f"{_exact(work.current[end])} at {timeline.name(end)}" for end in known[[0, -1]]]
        return f"From {ends[0]} to {ends[1]}, it changes by {'+' * bool(last > first)}{_exact(last - first)}{share}."
    value, noun = statistic(topic, values[None]).item(), _NOUNS.get(topic, topic)
    if topic not in ("max", "min", "first", "last"):
        return f"The {noun} is {_exact(value)}."
    ties = known[values == value]
    position = int(ties[-1] if topic == "last" else ties[0])
    work.marks.append(Mark(noun, position, position + 1, position, value))
    again = f" and {counted(len(ties) - 1, 'more time')}" * (topic in ("max", "min") and len(ties) > 1)
    return f"The {noun} is {_exact(value)}, at {timeline.name(position)}{again}."


def _skipped(timeline: Timeline, region: np.ndarray) -> str:
    """The times that have no row at all. In working-day data, weekends are none of them."""
    if timeline.slots is None:
        return ""
    steps = np.diff(timeline.slots)
    if timeline.has_workdays_only:
        days = timeline.clock.to_numpy().astype("datetime64[D]")
        steps = np.busday_count(days[:-1], days[1:])
    count = int((steps[region[1:] & region[:-1]] - 1).clip(0).sum())
    return f", and skips {counted(count, 'time')}" * bool(count)


def _exact(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if 1e3 <= abs(value) < 1e15 else f"{value:.{_DIGITS}g}"
