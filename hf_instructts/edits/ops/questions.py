"""The one operation that changes nothing: it says what a series is made of."""

from typing import ClassVar, Literal

import numpy as np

from ...decomposition.description import Description
from ..nodes import Several
from ..operation import Mark, Work
from .parts import PartsOperation

Topic = Literal["trend", "seasonality", "level shifts", "spikes", "dips", "flat stretches", "gaps", "noise"]
_KINDS = {
    "trend": ("trend change",),
    "level shifts": ("level shift",),
    "spikes": ("spike", "surge"),
    "dips": ("dip", "slump"),
    "flat stretches": ("flat stretch",),
    "gaps": ("gap",),
}


class Describe(PartsOperation):
    """Say what the series is like, or only `about` some topics, and list those events. Nothing changes."""

    blends: ClassVar[bool] = False
    about: Several[Topic] = ()
    where: None = None

    @property
    def spills(self) -> bool:
        return True

    def edit(self, work: Work) -> str:
        description = Description(work.channel.parts)
        kinds = {kind for topic in self.about or _KINDS for kind in _KINDS.get(topic, ())}
        found = sorted((event, kind) for kind in kinds for event in description.found[kind])
        work.marks += [Mark(kind, *event[:3], np.nan if kind == "gap" else event.size) for event, kind in found]
        text = " ".join(description.sentences[topic] for topic in self.about) or description.text
        return text.removesuffix(".")
