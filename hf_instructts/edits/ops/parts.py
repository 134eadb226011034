"""Operations on the parts that a series already has."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.errors import Refusal
from ...core.words import number
from ...decomposition.trend import high_pass
from ..amounts import Size, parse_size
from ..lengths import Length, grid_steps
from ..nodes import Several, one_of
from ..operation import SeriesOperation, Work
from ..parts.base import AnyPart, Gain, Part, kept
from ..parts.events import Shifts, Spikes
from ..parts.movement import Noise, size_within
from ..parts.season import Season
from ..parts.trend import Trend

_SMOOTHING = {"light": 0.5, "medium": 1.0, "strong": 3.0}  # times the period under which movement goes
_SMOOTHED_PERIODS = (8, 48)  # the least and the most that this period is, in steps; else a 30th of the series
_JAGGED_PERIOD, _JAGGED_SHARE = 4.8, 0.25  # a cycle is a zigzag if so much of it is quicker than so many steps


class PartsOperation(SeriesOperation):
    """An operation that takes its change out of the estimated parts, so that the next one can go on with them."""

    keeps_parts: ClassVar[bool] = True

    @property
    def needs_parts(self) -> bool:
        return True

    @property
    def stops_at_zero(self) -> bool:
        return True


class Resize(PartsOperation):
    """Resizes one part."""

    part: AnyPart

    @abstractmethod
    def gain(self, work: Work) -> Gain:
        """By how much."""

    @model_validator(mode="after")
    def _can_take_its_shape(self) -> Self:
        return self

    @property
    def spills(self) -> bool:
        return self.part.spills and not self.shape

    @property
    def touches(self) -> str:
        return self.part.tag

    def named_periods(self) -> tuple[float | str, ...]:
        return self.part.named_periods()

    def edit(self, work: Work) -> str:
        return self.part.scale(work, self.gain(work))


class Remove(Resize):
    """Take a part out."""

    def gain(self, work: Work) -> Gain:
        if not work.has_place and (self.part, None) in work.block.kept:
            raise Refusal(f"the request also says to keep {self.part.noun(work.channel.timeline)}")
        return Gain(by=0.0)


class Scale(Resize):
    """Multiply a part `by` a factor (-1 turns it over), bring its size `to` a value, or `add` to its size.

    A size is a cycle's amplitude, the noise's standard deviation, an event's height, or a trend's whole rise or its
    rise `per` a length. For spikes and peaks, `to` is the value that they reach.
    """

    by: float | None = None
    to: float | None = None
    add: Size | None = None
    per: Length | None = None

    @model_validator(mode="after")
    def _has_one_amount(self) -> Self:
        one_of(self, "by", "to", "add")
        if self.add is not None and parse_size(self.add).unit not in ("", "sigma"):
            raise Refusal("`add` is in the series' units or in sigmas; give a factor as `by`")
        if self.per is not None and (self.by is not None or not isinstance(self.part, Trend)):
            raise Refusal("only a trend has a rate, and it is in the series' units")
        return self

    @property
    def stops_at_zero(self) -> bool:
        return self.by is not None or isinstance(self.part, Noise)

    def gain(self, work: Work) -> Gain:
        return Gain(self.by, self.to, self.add, grid_steps(self.per, work.channel.timeline) if self.per else None)


class Isolate(PartsOperation):
    """Remove everything but the level, these parts, and those that are protected."""

    parts: Several[AnyPart] = Field(min_length=1)

    def named_periods(self) -> tuple[float | str, ...]:
        return tuple(period for part in self.parts for period in part.named_periods())

    def edit(self, work: Work) -> str:
        channel, wanted = work.channel, [*self.parts, *(part for part, _ in work.block.kept)]
        names = " and ".join(part.noun(channel.timeline) for part in self.parts)
        spared = {period for part in wanted if isinstance(part, Season) for period, _ in part.cycles(channel)}
        for period, signal in channel.cycles:
            work.scale(signal, period in spared)
        others: list[Part] = [Trend(), Shifts(), Noise()]
        others += [Spikes(direction=way) for way in ("up", "down") if Spikes() not in wanted]
        for part in others:
            if part not in wanted:
                part.scale(work, Gain(by=0.0))
        work.scale(channel.wander, 0)
        work.marks.clear()
        return f"Removed everything but {names}"


class Smooth(PartsOperation):
    """Take out noise, quick irregular movement and, with `outliers`, those too. Trend, cycles and shifts stay."""

    degree: Literal["light", "medium", "strong"] = "medium"
    outliers: bool = True

    @property
    def touches(self) -> str:
        return Noise.tag

    def edit(self, work: Work) -> str:
        channel, is_light, said = work.channel, self.degree == "light", []
        weight = work.region * (0.5 if is_light else 1.0)
        if channel.parts.is_noisy and not kept(work.block, Noise):
            quick = high_pass(
                channel.wander, np.clip(channel.length / 30, *_SMOOTHED_PERIODS) * _SMOOTHING[self.degree]
            )
            size = size_within(work, channel.noise + quick)
            work.scale(channel.noise, 0, weight)
            work.take(channel.wander, quick * weight)
            said.append(f"{'Halved' if is_light else 'Smoothed out'} the noise (standard deviation {number(size)})")
        for period, signal in channel.cycles if not kept(work.block, Season) else ():
            jagged = high_pass(signal, min(_JAGGED_PERIOD, period / 1.5), order=12)
            if period > 3 and np.std(jagged) > _JAGGED_SHARE * np.std(signal):
                work.take(signal, jagged * weight)
                said.append(f"Rounded off the cycle of {channel.timeline.describe_period(period)}")
        if self.outliers and channel.spikes[work.region].any() and (Spikes(), None) not in work.block.kept:
            said.append(Spikes().scale(work, Gain(by=0.5 if is_light else 0.0)))
        return ". ".join(said) or "Found nothing to smooth"
