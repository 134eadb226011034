"""One clause with its details as values. Whatever a builder does not take from it is refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...core.errors import Refusal
from ...core.masks import edges_of
from ...core.timeline import DAY, Timeline
from ...edits import Before, Between, Lasting, RandomPoints, RandomStretch
from ...edits.block import Block
from ...edits.lengths import rows
from ...edits.places.base import Place
from .grammars.amounts import Quantity
from .grammars.counts import Choice
from .grammars.courses import Course
from .grammars.lengths import Measure
from .grammars.phrases import Phrase
from .grammars.units import UNITS, conversion, unit_in_name

T = TypeVar("T")
_SLOWEST_WAVEFORM = 0.05  # seconds from sample to sample
# Words that change the meaning wherever they stand. One that no builder takes is a reason to refuse.
_MEANINGFUL = re.compile(
    r"\b(trailing|causal|cent(e?red|red)|median|uniform|laplac\w+|poisson|pink|kalman|loess|lowess|wavelet|garch|weighted"
    r"|except(?! that)|excluding|unless|whenever|depending|proportion|"
    r"proportionally|pro.rata|correlated|(?<=volatility )cluster\w+|alternat\w+"
    r"|fat.?tail\w*|heavy.?tail\w*|akima|pchip|quantile|percentile|iqr|harmonics|inflation.adjust\w*|cumulative"
    r"|thousands|millions|bps|annuali[sz]ed|gradually|ramp\w*|recover\w*|half.?life|permanent\w*|temporar\w+|exponential\w*|randomly)\b"
)


@dataclass
class Reading:
    """A clause, ready to be built into steps.

    Args:
        label: What the network takes it to ask for, such as `trend.more`.
        text: Its words.
        loose: Those of its words, in lower case, that no detail accounts for.
        names: The names of the columns that it is about.
        borrowed: Details of other clauses, which it may use and need not.
    """

    label: str
    text: str
    timeline: Timeline
    loose: str = ""
    names: tuple[str, ...] = ()
    amounts: list[Quantity] = field(default_factory=list)
    durations: list[Measure] = field(default_factory=list)
    periods: list[Measure] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    places: list[Phrase] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    courses: list[Course] = field(default_factory=list)
    degree: str | None = None
    shapes: list[str] = field(default_factory=list)
    quotes: dict[int, str] = field(default_factory=dict)  # the words of each detail, by the value's id
    borrowed: set[int] = field(default_factory=set)
    verbs: str = ""  # the words of the clause that a borrowed amount came from
    has_columns: bool = False
    all_names: Sequence[str] = ()

    @property
    def part(self) -> str:
        return self.label.partition(".")[0]

    @property
    def action(self) -> str:
        return self.label.partition(".")[2]

    @property
    def details(self) -> list[list]:
        return [self.amounts, self.durations, self.periods, self.choices, self.places, self.sources, self.courses]

    def says(self, words: str) -> bool:
        """Whether the clause has one of these words, given as a pattern. They then count as used."""
        pattern = re.compile(rf"(?<![a-z])(?:{words})(?![a-z])")
        self.loose = pattern.sub(" ", self.loose)
        return bool(pattern.search(f"{self.text.lower()} {self.verbs}"))

    def option(self, **choices: str) -> Any:
        """The name of the first choice whose words the clause has, or `None`."""
        return next((name.replace("_", " ") for name, words in choices.items() if self.says(words)), None)

    def take(self, details: list[T], fits: Any = None) -> T | None:
        """Use up the first of these details that `fits`."""
        found = next((index for index, detail in enumerate(details) if fits is None or fits(detail)), None)
        return None if found is None else details.pop(found)

    def amount(self, *names: str) -> Quantity | None:
        """Use up a number that has one of these names, or none, and give it in the columns' unit."""
        found = self.take(self.amounts, lambda amount: amount.name in names and amount.value is not None)
        found = found or self.take(self.amounts, lambda amount: not amount.name and "" in (names or ("",)))
        if found and found.per and self.part in ("values", "rescale") and self._is_one_step(found.per):
            found = replace(found, per=None)  # "800 a week", in weekly data
        if found is None or found.unit not in UNITS:
            return found
        ways = [conversion(found.unit, own) if (own := unit_in_name(name)) else (1, 0) for name in self.names]
        if None in ways:
            raise Refusal(f'the column is not measured in anything like "{found.unit}"; give the number in its unit')
        factors = {way[0] for way in ways if way}
        if len(factors) > 1:
            raise Refusal("its columns have different units; name one")
        factor = factors.pop() if factors else 1
        return replace(found, unit="", value=(found.value or 0) * factor, high=found.high and found.high * factor)

    def _is_one_step(self, length: Measure) -> bool:
        return abs(rows(length.length, self.timeline) - 1) < 0.01

    def number(self, *names: str) -> Any:
        """Use up a plain number."""
        if (found := self.amount(*names)) is None:
            return None
        if found.high is not None or found.per or found.unit not in ("", "sigma", "decimals"):
            raise Refusal("it takes one plain number there")
        return found.value

    def length(self, *names: str) -> Any:
        """Use up a duration, or else a period, with one of these names or none."""
        for details in (self.durations, self.periods):
            if found := self.take(details, lambda length: length.name in (names or ("", "every"))):
                return found.length
        return None

    def course(self) -> Course | None:
        """Use up all that is said of how the change comes and goes."""
        found = self.take(self.courses)
        while found and self.courses:
            found = found.joined(self.courses.pop())
        return found

    def where(self, anywhere: bool = False) -> Place | None:
        """Use up the place, with how long it lasts. With `anywhere`, a duration with no start falls at random."""
        phrase, duration = self.take(self.places), self.take(self.durations, lambda length: not length.name)
        place = phrase.place if phrase else None
        is_random = self.says("random|randomly|somewhere") | bool(phrase and phrase.is_random)
        choice = (
            self.take(self.choices, lambda choice: not choice.order and not choice.per)
            if is_random or anywhere
            else None
        )
        if duration is None:
            if choice and choice.count:
                if self.says(r"blocks?|stretch(es)?|windows?|seconds?|minutes?|hours?") and self.rows_in_a_day > 24:
                    raise Refusal('say for how long, as in "for 2 hours at a random time"')
                return RandomPoints(count=choice.count, of=place)
            if phrase and phrase.is_random and not isinstance(place, RandomPoints):
                raise Refusal('say for how long, or for how many points, as in "for 20 steps at a random time"')
            return place
        is_one = not (choice and choice.count not in (None, 1))
        if phrase and place and is_one and not phrase.is_random and self._gives_start(phrase, place, duration):
            return Lasting(start=phrase.start or place, length=duration.length)
        if not (anywhere or is_random):
            raise Refusal("say where it starts")
        spacing = self.take(self.durations, lambda length: length.name == "spacing")
        count = (choice.count or 3) if choice else 1
        if isinstance(count, str):  # a share of the points, in stretches
            count = max(
                round(float(count[:-1]) / 100 * self.timeline.length / rows(duration.length, self.timeline)), 1
            )
        return RandomStretch(
            length=duration.length_or_range, count=count, spacing=spacing.length if spacing else None, of=place
        )

    def _gives_start(self, phrase: Phrase, place: Place, duration: Measure) -> bool:
        """Whether a place says when something of this duration starts, and not just a longer stretch that holds it."""
        if phrase.start or phrase.is_moment:
            return True
        if isinstance(place, Before) or (isinstance(place, Between) and place.start is None):
            return False
        return self.longest_stretch(place) <= max(1.1 * rows(duration.length, self.timeline), self.rows_in_a_day)

    def onward(self) -> Place | None:
        """Use up the place. A moment, or anywhere at random, is where something starts."""
        if self.places and not self.durations:
            phrase = self.places[0]
            if phrase.is_random:
                return RandomStretch(of=self.places.pop(0).place)
            if phrase.is_moment and not phrase.covers and phrase.axis in ("date", "position", "time"):
                return Between(start=self.places.pop(0).place)
        return self.where()

    @property
    def is_waveform(self) -> bool:
        """Whether the series is sampled so fast that it must be a signal such as an ECG, and not a rate."""
        return self.timeline.axis is not None and self.timeline.length > 1 and self.timeline.step < _SLOWEST_WAVEFORM

    @property
    def rows_in_a_day(self) -> float:
        return 1 if self.timeline.times is None else max(DAY / self.timeline.step, 1)

    def _mask(self, place: Place) -> np.ndarray:
        """A place as far as the time axis alone tells it."""
        blocks: list[Block] = []
        for name in self.all_names or ("",):
            Block(np.broadcast_to(0.0, (1, self.timeline.length)), self.timeline, name, blocks)
        return place.locate(blocks[0]).row(0).mask

    def first_date(self, place: Place) -> pd.Timestamp:
        """When a place starts."""
        return self.timeline.clock[self._mask(place).argmax()]

    def longest_stretch(self, place: Place) -> int:
        """The rows of a place's longest stretch."""
        starts, stops = edges_of(self._mask(place))
        return int((stops - starts).max(initial=0))

    def check_all_used(self) -> None:
        """Refuse a detail or a meaningful word that the builder did not take."""
        for detail in (detail for details in self.details for detail in details if id(detail) not in self.borrowed):
            if (
                not (isinstance(detail, Phrase) and detail.axis == "all" and not detail.is_random)
                and detail != Choice()
            ):
                raise Refusal(f'"{self.quotes.get(id(detail), "one detail")}" does not apply to this edit')
        if stray := _MEANINGFUL.search(self.loose):
            raise Refusal(f'"{stray[0]}" does not apply to this edit')
