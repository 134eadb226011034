"""Edits of the trend and of the level."""

import re
from functools import cached_property

import numpy as np

from ...decomposition.parts import FLOOR
from ...decomposition.trend import high_pass, polynomials_over
from ..channel import Channel, number, scaled
from ..edit import Edit
from ..places import runs_of

_CURVES = {"linear": lambda t: t, "curved": lambda t: t**2, "easing": lambda t: np.log1p(9 * t) / np.log(10)}
_CURVE_NAMES = {"linear": "a linear", "curved": "an accelerating", "easing": "a levelling-off"}
_MAX_STRETCHES = 100


class _Stretch:
    """An unbroken stretch of a channel, with its present trend."""

    def __init__(self, channel: Channel, start: int, stop: int) -> None:
        self.channel, self.positions, self.is_whole = channel, slice(start, stop), stop - start == channel.length
        self.clock = channel.clock[start:stop]
        self.steps = float(self.clock[-1] - self.clock[0])
        self.time = (self.clock - self.clock[0]) / self.steps  # from 0 to 1

    @cached_property
    def trend(self) -> np.ndarray:
        """The stretch's own trend if it has one, and else its piece of the whole series' trend."""
        channel = self.channel
        if not self.is_whole:
            values, polynomials = (
                (channel.trend + channel.parts.remainder)[self.positions],
                polynomials_over(self.clock),
            )
            if degree := int(polynomials.degree(values / channel.parts.scale, FLOOR)):
                return polynomials.fit(values, degree)
        return channel.trend[self.positions].copy()

    @cached_property
    def line(self) -> np.ndarray:
        return polynomials_over(self.clock).fit(self.trend, 1)

    @property
    def rise(self) -> float:
        return float(self.line[-1] - self.line[0])

    @property
    def shape(self) -> str:
        """Whether the trend is linear, or lags behind or runs ahead of its line."""
        bend = (self.trend - self.line) / (self.rise or 1)
        return "linear" if bend.std() < 0.025 else "curved" if bend[len(bend) // 2] < 0 else "easing"

    def apply(self, change: np.ndarray, from_start: bool) -> None:
        """Change the trend, keeping the first value or the mean. Part of a series joins on to its surroundings."""
        channel = self.channel
        if self.is_whole and not from_start:
            change = change - change[channel.observed].mean()
        else:
            change = change - change[-1 if self.positions.start == 0 and not self.is_whole else 0]
        channel.change[self.positions] += change
        if channel.is_revisited("trend"):
            channel.trend[self.positions] += change


def edit_trend(channel: Channel, edit: Edit) -> str:
    """Add, scale, reshape or replace the trend of each stretch of the edit's region."""
    region = channel.region(edit)
    if edit.place and edit.place.points and region.sum() == 1:
        region = channel.allowed(edit) & (np.arange(channel.length) >= edit.place.points[0])
    runs = [(start, stop) for start, stop in runs_of(region) if stop - start > 1]
    if not 0 < len(runs) <= _MAX_STRETCHES:
        raise edit.refusal(f"a trend needs 1 to {_MAX_STRETCHES} unbroken stretches of two or more points")
    shape = next((shape for shape in edit.shapes or () if shape in _CURVES), None)
    act = _add if edit.adds else _reshape if edit.action in ("bend", "straighten") else _scale
    reports = [act(_Stretch(channel, *run), edit, shape) for run in runs]
    return reports[0] + channel.where(region)


def _add(stretch: _Stretch, edit: Edit, shape: str | None) -> str:
    """Add a trend or, for a wanted state, put it in place of the present one."""
    unit, amount, replaces = stretch.channel.unit, edit.amount, edit.action.startswith("have")
    rise = 0.0 if amount and not replaces else stretch.rise
    falls = edit.is_downward or (edit.action == "add" and not amount and rise < 0)
    sign, direction = (-1, "downward") if falls else (1, "upward")
    is_steep_enough = sign * rise > (2 if edit.degree == "l" else 0.3) * unit
    if replaces and not amount and is_steep_enough and shape in (None, stretch.shape) and edit.degree != "s":
        return f"The trend is already {direction}"
    change = _new_trend(stretch, edit, _CURVES[shape or "linear"](stretch.time), sign, max(2.5 * unit, abs(rise)))
    if not replaces and sign * rise < 0 and edit.degree != "s":
        change = change - rise * stretch.time  # the result has to go the way that was asked
    stretch.apply(change - stretch.trend if replaces else change, from_start=not replaces or amount is not None)
    verb = "Replaced the trend by" if replaces and rise else "Added"
    return f"{verb} {_CURVE_NAMES[shape or 'linear']} {direction} trend of {number(abs(change[-1]))} in all"


def _new_trend(stretch: _Stretch, edit: Edit, curve: np.ndarray, sign: int, usual: float) -> np.ndarray:
    amount, values = edit.amount, stretch.channel.current[stretch.positions]
    seen = values[~np.isnan(values)]
    level = float(np.median(seen[: max(len(seen) // 20, 1)])) if len(seen) else 0.0
    if amount and amount.per and amount.kind in ("share", "times"):
        growth = max(1 + sign * amount.value, 0) if amount.kind == "share" else abs(amount.value)
        return abs(level) * (growth ** (curve * stretch.steps / amount.per) - 1)
    if amount and amount.kind in ("units", "target") and (per := _steps_of_rate(edit)):
        return sign * abs(amount.value) * stretch.steps / per * curve
    return sign * stretch.channel.size(edit, usual, level, sign) * curve


def _steps_of_rate(edit: Edit) -> float | None:
    """How many steps an amount is for. A slope with no unit is per step; any other bare number is the whole rise."""
    return (edit.amount and edit.amount.per) or (1 if re.search("slope|gradient", edit.text, re.IGNORECASE) else None)


def _reshape(stretch: _Stretch, edit: Edit, shape: str | None) -> str:
    shape = "linear" if edit.action == "straighten" else shape or "curved"
    if not stretch.trend.any():
        return "Found no trend" if shape == "linear" else _add(stretch, edit, shape)
    curve = _CURVES[shape](stretch.time)
    if stretch.shape == shape:  # already bent that way, so bend it further
        curve = _CURVES[shape](curve)
    stretch.apply(stretch.rise * curve - stretch.trend, from_start=False)
    return f"Made it {_CURVE_NAMES[shape]} trend"


def _scale(stretch: _Stretch, edit: Edit, shape: str | None) -> str:
    if "wander" in edit.text.lower():  # baseline wander is all slow movement, whether or not it has a direction
        baseline = (stretch.channel.trend + stretch.channel.wander)[stretch.positions]
        baseline = baseline - high_pass(baseline, max(len(baseline) / 6, 8))
        gain = stretch.channel.gain(edit, float(np.ptp(baseline)) or stretch.channel.unit)
        stretch.apply((gain - 1) * baseline, from_start=False)
        return scaled("the trend and the slow wander", gain)
    if not stretch.trend.any():
        return "Found no trend"
    if edit.amount and edit.amount.per and edit.amount.kind in ("share", "times"):
        raise edit.refusal("give the change as a share of the present trend, or as a rate in the series' units")
    rise, channel = stretch.rise, stretch.channel
    gain = channel.gain(edit, abs(rise) * (_steps_of_rate(edit) or stretch.steps) / stretch.steps or channel.unit)
    signal = stretch.line if shape == "linear" and edit.action == "remove" else stretch.trend
    stretch.apply((gain - 1) * signal, from_start=gain > 1)
    return scaled(f"the {'rising' if rise > 0 else 'falling'} trend ({number(abs(rise))} in all)", gain)


def edit_level(channel: Channel, edit: Edit) -> str:
    """Raise, lower or multiply the values themselves."""
    region, amount, sign = channel.region(edit), edit.amount, -1 if edit.is_downward else 1
    if amount and amount.kind in ("times", "share", "decibels"):
        gain = channel.gain(edit, 1.0)
        channel.change += np.where(region & channel.observed, (gain - 1) * channel.current, 0)
        return f"Multiplied the values by {number(gain)}{channel.where(region)}"
    inside = channel.current[region & channel.observed]
    size = channel.size(edit, channel.unit, float(inside.mean()) if len(inside) else 0.0, sign)
    channel.change += sign * size * region
    return f"{'Raised' if sign > 0 else 'Lowered'} the values by {number(size)}{channel.where(region)}"
