"""The trend, and all slow movement."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from ...core.errors import Refusal
from ...core.masks import runs_of
from ...core.timeline import Timeline
from ...core.words import number
from ...decomposition.separation import FLOOR
from ...decomposition.trend import high_pass, polynomials_over
from ..channel import Channel
from ..operation import Work
from ..words import scaled, where_words
from .base import Gain, Part

Curve = Literal["linear", "accelerating", "levelling"]
_MAX_STRETCHES = 100
_MAX_SAID = 3
_STRAIGHT = 0.025  # of its rise: a trend that strays less from its line is linear
_BASELINE_REPEATS, _QUICKEST_BASELINE = 6, 8  # a baseline turns at most so often, and in no fewer steps


class Stretch:
    """An unbroken stretch of a series, with its present trend."""

    def __init__(self, work: Work, start: int, stop: int) -> None:
        self.work, self.channel = work, work.channel
        self.positions, self.is_whole = slice(start, stop), stop - start == work.channel.length
        self.grid = work.channel.timeline.grid[start:stop]
        self.steps = float(self.grid[-1] - self.grid[0])
        self.time = (self.grid - self.grid[0]) / self.steps  # from 0 to 1

    @cached_property
    def trend(self) -> np.ndarray:
        """The stretch's own trend if it has one, and else its piece of the whole series' trend."""
        channel = self.channel
        if not self.is_whole:
            values, polynomials = (
                (channel.trend + channel.parts.remainder)[self.positions],
                polynomials_over(self.grid),
            )
            if degree := int(polynomials.degree(values / channel.parts.scale, FLOOR)):
                return polynomials.fit(values, degree)
        return channel.trend[self.positions].copy()

    @cached_property
    def line(self) -> np.ndarray:
        return polynomials_over(self.grid).fit(self.trend, 1)

    @property
    def rise(self) -> float:
        return float(self.line[-1] - self.line[0])

    @property
    def curve(self) -> Curve:
        """Whether the trend is linear, or lags behind or runs ahead of its line."""
        bend = (self.trend - self.line) / (self.rise or 1)
        return "linear" if bend.std() < _STRAIGHT else "accelerating" if bend[len(bend) // 2] < 0 else "levelling"

    def change_trend(self, change: np.ndarray, from_start: bool) -> None:
        """Change the trend, keeping the first value or the mean. Part of a series joins on to its surroundings."""
        if self.is_whole and not from_start:
            change = change - change[self.channel.observed].mean()
        else:
            change = change - change[-1 if self.positions.start == 0 and not self.is_whole else 0]
        self.work.change[self.positions] += change
        self.channel.trend[self.positions] += change


def trend_stretches(work: Work) -> tuple[list[Stretch], str]:
    """The stretches of the work's region, and where they are, in words. A single moment is where one starts."""
    region = work.region
    if work.points and np.count_nonzero(region) == 1:
        region = work.allowed & (np.arange(len(region)) >= work.points[0])
    runs = [(start, stop) for start, stop in runs_of(region) if stop - start > 1]
    if not 0 < len(runs) <= _MAX_STRETCHES:
        raise Refusal(f"a trend needs 1 to {_MAX_STRETCHES} unbroken stretches of two or more points")
    return [Stretch(work, *run) for run in runs], where_words(region, work.channel.timeline)


class Trend(Part):
    """The long-run rise or fall, or with `linear` only its straight line."""

    spills: ClassVar[bool] = True
    linear: bool = False

    def noun(self, timeline: Timeline) -> str:
        return "the trend"

    def signal(self, channel: Channel) -> np.ndarray:
        return channel.trend

    def scale(self, work: Work, gain: Gain) -> str:
        stretches, where = trend_stretches(work)
        said = [self._scale(stretch, gain) for stretch in stretches]
        return "; ".join(said[:_MAX_SAID]) + "; …" * (len(said) > _MAX_SAID) + where

    def _scale(self, stretch: Stretch, gain: Gain) -> str:
        if not stretch.trend.any():
            return "Found no trend"
        rise, channel = stretch.rise, stretch.channel
        factor = gain.factor(abs(rise) * (gain.per or stretch.steps) / stretch.steps or channel.unit, channel)
        stretch.change_trend((factor - 1) * (stretch.line if self.linear else stretch.trend), from_start=factor > 1)
        return scaled(f"the {'rising' if rise > 0 else 'falling'} trend ({number(abs(rise))} in all)", factor)


class Baseline(Part):
    """All slow movement, whether or not it has a direction, as in the baseline wander of an ECG."""

    def noun(self, timeline: Timeline) -> str:
        return "the trend and the slow wander"

    def signal(self, channel: Channel) -> np.ndarray:
        return _slow(channel.trend + channel.wander)

    def scale(self, work: Work, gain: Gain) -> str:
        channel, factor = work.channel, 1.0
        for stretch in trend_stretches(work)[0]:
            baseline = _slow((channel.trend + channel.wander)[stretch.positions])
            factor = gain.factor(float(np.ptp(baseline)) or channel.unit, channel)
            stretch.change_trend((factor - 1) * baseline, from_start=False)
        return scaled(self.noun(channel.timeline), factor)


def _slow(values: np.ndarray) -> np.ndarray:
    return values - high_pass(values, max(len(values) / _BASELINE_REPEATS, _QUICKEST_BASELINE))
