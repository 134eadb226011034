"""Operations that add a trend, bend one, or let the values grow at a compound rate."""

from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from ...core.errors import Refusal
from ...core.timeline import SECONDS
from ...core.words import number
from ..amounts import Size, SizeOrRange, draw_size, parse_size
from ..block import Block
from ..lengths import Length, grid_steps, in_words, parse_length
from ..nodes import one_of
from ..operation import Mark, Operation, Outcome, SeriesOperation, Work
from ..parts.trend import Curve, Stretch, Trend, trend_stretches
from ..places.base import Located
from .parts import PartsOperation

_CURVES = {"linear": lambda t: t, "accelerating": lambda t: t**2, "levelling": lambda t: np.log10(1 + 9 * t)}
_CURVE_NAMES = {"linear": "a linear", "accelerating": "an accelerating", "levelling": "a levelling-off"}
# In standard deviations of the series: the rise of a "medium" trend, and the least of a trend and of a steep one.
_USUAL_RISE, _SOME_RISE, _STEEP_RISE = 2.5, 0.3, 2.0
_LEVEL_SHARE = 20  # the level at a stretch's start is the median of this part of it


class AddTrend(SeriesOperation):
    """Add a trend or drift that starts at nothing and reaches `rise`, or rises so much `per` a length, or leads `to` a
    value. With no amount it follows the present trend. A vague amount outweighs a trend that goes the other way.

    With `instead` it takes the present trend's place, unless that already fits. With `hold` what it has reached at the
    end of its place stays.
    """

    rise: SizeOrRange | None = None
    per: Length | None = None
    to: float | None = None
    curve: Curve | None = None
    instead: bool = False
    hold: bool = False

    @model_validator(mode="after")
    def _has_one_amount(self) -> Self:
        one_of(self, "rise", "to", required=False)
        return self

    @property
    def _is_vague(self) -> bool:
        return (
            self.to is None
            and not isinstance(self.rise, tuple)
            and parse_size(self.rise if self.rise is not None else "medium").unit == "vague"
        )

    @property
    def spills(self) -> bool:
        return True

    @property
    def touches(self) -> str:
        return Trend.tag

    @property
    def needs_parts(self) -> bool:
        return self._is_vague or self.instead

    @property
    def stops_at_zero(self) -> bool:
        return self._is_vague or isinstance(self.rise, str)

    @property
    def is_same_for_all(self) -> bool:
        return isinstance(self.rise, int | float) and not self.instead

    def edit(self, work: Work) -> str:
        stretches, where = trend_stretches(work)
        said = [self._add(stretch) for stretch in stretches]
        return said[0] + where + ", and held it" * self.hold

    def _add(self, stretch: Stretch) -> str:
        work, channel = stretch.work, stretch.channel
        present = stretch.rise if self.needs_parts else 0.0
        amount = draw_size(self.rise if self.rise is not None else "-medium" if present < 0 else "medium", work.rng)
        sigmas = present / channel.unit if present else 0.0
        is_steep = np.sign(amount.value) * sigmas > (_STEEP_RISE if abs(amount.value) > 1 else _SOME_RISE)
        is_wanted_state = self.instead and self._is_vague and abs(amount.value) >= 1
        if is_wanted_state and is_steep and self.curve in (None, stretch.curve):
            return f"The trend is already {'upward' if present > 0 else 'downward'}"
        if self.to is None:
            level = _starting_level(stretch) if amount.unit in ("%", "x") else None
            size = channel.size(amount, max(_USUAL_RISE, abs(sigmas)), level)
            size *= stretch.steps / grid_steps(self.per, channel.timeline) if self.per else 1
        else:
            size = self.to - _starting_level(stretch)
        change = size * _CURVES[self.curve or "linear"](stretch.time)
        if self._is_vague and not self.instead and size * present < 0 and abs(amount.value) >= 1:
            change -= present * stretch.time  # the result has to go the way that was asked
        start, stop = stretch.positions.start, stretch.positions.stop
        if self.instead:
            stretch.change_trend(change - stretch.trend, from_start=not self._is_vague)
        else:
            work.change[start:stop] += change
        if self.hold:
            work.change[stop:] += work.change[stop - 1]
        if not stretch.is_whole:
            work.marks.append(Mark("drift", start, stretch.channel.length if self.hold else stop, stop - 1))
        verb = "Replaced the trend by" if self.instead and present else "Added"
        direction = "downward" if size < 0 else "upward"
        return f"{verb} {_CURVE_NAMES[self.curve or 'linear']} {direction} trend of {number(abs(change[-1]))} in all"


def _starting_level(stretch: Stretch) -> float:
    seen = stretch.work.current[stretch.positions][stretch.channel.observed[stretch.positions]]
    return float(np.median(seen[: max(len(seen) // _LEVEL_SHARE, 1)])) if len(seen) else 0.0


class BendTrend(PartsOperation):
    """Give the present trend another `curve` and the same rise. If it has that curve already, it bends further."""

    curve: Curve

    @property
    def spills(self) -> bool:
        return True

    @property
    def touches(self) -> str:
        return Trend.tag

    def edit(self, work: Work) -> str:
        stretches, where = trend_stretches(work)
        bend, said = _CURVES[self.curve], "Found no trend"
        for stretch in stretches:
            if stretch.trend.any() or self.curve != "linear":
                curve = bend(bend(stretch.time)) if stretch.curve == self.curve else bend(stretch.time)
                rise = stretch.rise if stretch.trend.any() else _USUAL_RISE * work.channel.unit
                stretch.change_trend(rise * curve - stretch.trend, from_start=not stretch.trend.any())
                said = f"Made it {_CURVE_NAMES[self.curve]} trend"
        return said + where


class Grow(Operation):
    """Multiply by a factor that starts at 1 and compounds by `rate`, such as "5%" or "-2%", `per` a length."""

    event: ClassVar[str] = "growth"
    rate: Size
    per: Length = "1 year"

    @model_validator(mode="after")
    def _is_a_share(self) -> Self:
        if (rate := parse_size(self.rate)).unit != "%" or rate.value <= -100:
            raise Refusal(f'`rate` is a percentage above -100, such as "5%", not {self.rate!r}')
        return self

    @property
    def keeps_sign(self) -> bool:
        return True

    def apply(self, block: Block, place: Located | None) -> Outcome:
        timeline = block.timeline
        is_workdays = parse_length(self.per).unit == "day" and timeline.has_workdays_only
        if not parse_length(self.per).is_time or is_workdays:
            elapsed = np.arange(block.length) / grid_steps(self.per, timeline)
        elif timeline.is_even or timeline.step >= SECONDS["month"]:
            elapsed = timeline.grid / grid_steps(self.per, timeline)
        else:
            elapsed = timeline.elapsed / timeline.step / grid_steps(self.per, timeline)
        if place:
            elapsed = (elapsed - elapsed[place.mask.argmax(-1)][..., None]).clip(0)
        rate = parse_size(self.rate).value
        factors = np.exp(np.multiply(elapsed, np.log1p(rate / 100), out=elapsed), out=elapsed)
        verb = "Grew" if rate > 0 else "Shrank"
        return Outcome(
            block.values * factors, f"{verb} the values by a compound {abs(rate):g}% per {in_words(self.per)}"
        )
