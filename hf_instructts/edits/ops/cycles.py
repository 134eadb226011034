"""Operations that add a cycle, or change the timing or the kind of one that is there."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.errors import Refusal
from ...core.words import number
from ...decomposition.folds import calendar_periods
from ..amounts import SizeOrRange, draw_size
from ..lengths import Length, grid_steps
from ..nodes import one_of
from ..operation import SeriesOperation, Work
from ..parts.season import Season, name_cycles, period_in_steps
from .parts import PartsOperation

_WAVES = {
    "sine": lambda phase: np.sin(2 * np.pi * phase),
    "square": lambda phase: np.where(phase % 1 < 0.5, 1.0, -1.0),
    "sawtooth": lambda phase: 2 * (phase % 1) - 1,
    "triangular": lambda phase: 1 - 4 * np.abs((phase + 0.25) % 1 - 0.5),
}
_USUAL_AMPLITUDE = 0.9  # standard deviations of the series
_USUAL_REPEATS = (5, 10)
_NUDGE = 1e-9  # keeps whole periods off the edges of a square wave


class AddCycle(SeriesOperation):
    """Add a wave with a `period`, or with so many `repeats`; by default the calendar's longest that fits three times.

    With `proportional` it grows with the level. With `unless_present` a cycle that is already there will do.
    """

    period: Length | None = None
    amplitude: SizeOrRange = "medium"
    wave: Literal["sine", "square", "sawtooth", "triangular"] = "sine"
    repeats: float | None = Field(default=None, gt=0)
    proportional: bool = False
    unless_present: bool = False

    @model_validator(mode="after")
    def _has_one_period(self) -> Self:
        one_of(self, "period", "repeats", required=False)
        return self

    @property
    def touches(self) -> str:
        return Season.tag

    @property
    def needs_parts(self) -> bool:
        return self.unless_present

    @property
    def stops_at_zero(self) -> bool:
        return isinstance(self.amplitude, str)

    @property
    def is_same_for_all(self) -> bool:
        is_given = isinstance(self.amplitude, int | float) and bool(self.period or self.repeats)
        return is_given and not (self.proportional or self.unless_present)

    def named_periods(self) -> tuple[float | str, ...]:
        return (self.period,) if self.period and self.unless_present else ()

    def edit(self, work: Work) -> str:
        channel, timeline = work.channel, work.channel.timeline
        if self.unless_present and (present := Season(period=self.named_periods()).cycles(channel)):
            return f"Already has {name_cycles([period for period, _ in present], timeline)}"
        period = self._period(work)
        amplitude = channel.size(draw_size(self.amplitude, work.rng), _USUAL_AMPLITUDE)
        steps = timeline.grid - timeline.grid[work.region.argmax()]  # the wave starts at zero where its place does
        if abs(period - 2) < _NUDGE and self.wave == "sine":  # sampled twice a cycle, a sine is all zeros
            work.change += amplitude * (1 - 2 * (steps % 2))
        else:
            work.change += amplitude * _WAVES[self.wave]((steps + _NUDGE) / period)
        if self.proportional:
            work.change *= channel.relative_level()
        growing = " that grows with the level" * self.proportional
        return (
            f"Added a {self.wave} cycle of {timeline.describe_period(period)} "
            f"and amplitude {number(amplitude)}{growing}"
        )

    def _period(self, work: Work) -> float:
        steps = int(np.count_nonzero(work.region))
        if self.period:
            return period_in_steps(self.period, work.channel.timeline)
        if self.repeats:
            if steps < 2 * self.repeats:
                raise Refusal(f"{steps} points cannot hold {self.repeats:g} cycles")
            return steps / self.repeats
        fitting = [period for period in calendar_periods(work.channel.timeline) if 4 <= period <= steps / 3]
        return (
            fitting[-1] if fitting else max(round(steps / work.rng().uniform(*_USUAL_REPEATS)), min(4, max(steps, 2)))
        )


class RetimeCycle(PartsOperation):
    """Change when a cycle comes: `delay` or `advance` it, delay it by `degrees` of its period, give it another
    `period`, or multiply its frequency by `speed`. Its shape stays."""

    season: Season = Season()
    delay: Length | None = None
    advance: Length | None = None
    degrees: float | None = None
    period: Length | None = None
    speed: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _has_one_change(self) -> Self:
        one_of(self, "delay", "advance", "degrees", "period", "speed")
        return self

    def named_periods(self) -> tuple[float | str, ...]:
        return self.season.period

    def edit(self, work: Work) -> str:
        timeline, grid = work.channel.timeline, work.channel.timeline.grid
        if not (cycles := self.season.free_cycles(work)):
            return self.season.none_found(work.channel)
        names, said = name_cycles([period for period, _ in cycles], timeline), ""
        if self.period and len(cycles) > 1:
            raise Refusal(f"the series has {names}; say which one gets the new period")
        for period, signal in cycles:
            if self.period or self.speed:
                new = period_in_steps(self.period or period / (self.speed or 1), timeline)
                offset = (grid - grid[work.region.argmax()]) * (period / new - 1)
                said = (
                    f"Changed {names} to {timeline.describe_period(new)}"
                    if self.period
                    else f"Multiplied the frequency of {names} by {self.speed:g}"
                )
            else:
                length = self.delay or self.advance
                steps = (
                    grid_steps(length, timeline) * (1 if self.delay else -1)
                    if length
                    else period * (self.degrees or 0) / 360
                )
                offset = np.full(len(grid), -steps)
                said = f"{'Delayed' if steps > 0 else 'Advanced'} {names} by " + (
                    timeline.describe_period(abs(steps)) if length else f"{abs(self.degrees or 0):g} degrees"
                )
            # Read the same phase from the nearest repeat, so that a cycle whose size drifts keeps that drift.
            source = grid + offset - period * np.rint(offset / period)
            source += period * (source < 0) - period * (source > grid[-1])
            work.take(signal, (signal - np.interp(source, grid, signal)) * work.region)
        return said


class MakeProportional(PartsOperation):
    """Let a cycle grow with the level, as multiplicative seasonality does."""

    season: Season = Season()

    def named_periods(self) -> tuple[float | str, ...]:
        return self.season.period

    def edit(self, work: Work) -> str:
        if not (cycles := self.season.free_cycles(work)):
            return self.season.none_found(work.channel)
        for _, signal in cycles:
            work.scale(signal, 2.0, work.region * (work.channel.relative_level() - 1))
        return f"Made {name_cycles([period for period, _ in cycles], work.channel.timeline)} grow with the level"
