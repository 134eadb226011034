"""Operations that add noise, or change how much a series moves from step to step."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import fft

from ...core.errors import Refusal
from ...core.masks import runs_of
from ...core.words import number
from ..amounts import Amount, SizeOrRange, draw_size
from ..operation import Mark, SeriesOperation, Work
from ..parts.base import Gain
from ..parts.movement import Noise, size_within
from ..words import where_words
from .parts import PartsOperation

_HIGH_VARIABILITY = 0.06  # noise above this share of the standard deviation is high variability
_LOW_VARIABILITY_GAIN = 0.1
_NO_NOISE = 0.01  # of the standard deviation
_USUAL_NOISE, _USUAL_JITTER = 0.3, 0.8  # "medium" noise: of the standard deviation, or of the median step if more
_RED_MEMORY = 0.9  # the coefficient of the AR(1) process
_TAIL_FREEDOM = 3  # of Student's t: the fewest degrees of freedom that leave it a variance
_WALK_CORRELATION = -0.2  # successive steps of a price are unrelated, while noise on a curve gives -0.5


class AddNoise(SeriesOperation):
    """Add noise whose standard deviation is `size`: in units, "5%" of the values' root mean square, or at an SNR such
    as "20 dB". For a "random walk" it is that of each step. With `proportional` it grows with the level, and a
    percentage is of each value. With `unless_present` nothing is added to a series that is noisy already.

    For noise that grows in time, give it a `Ramp`; for a burst, a `RandomStretch`.
    """

    event: ClassVar[str] = "noise"
    size: SizeOrRange = "medium"
    kind: Literal["gaussian", "uniform", "heavy-tailed", "laplace", "autocorrelated", "pink", "random walk"] = (
        "gaussian"
    )
    mean: float = 0.0
    proportional: bool = False
    unless_present: bool = False

    @property
    def touches(self) -> str:
        return Noise.tag

    @property
    def needs_parts(self) -> bool:
        return self.unless_present

    @property
    def stops_at_zero(self) -> bool:
        return True

    def edit(self, work: Work) -> str:
        channel = work.channel
        if self.unless_present and size_within(work, channel.noise) > _HIGH_VARIABILITY * channel.unit:
            return "The variability is already high"
        amount, noise = draw_size(self.size, work.rng), self._draw(work)
        if self.proportional and amount.unit == "%":
            np.multiply(noise, work.current * (amount.value / 100), out=work.change)
            said = f"{amount.value:g}% of each value"
        else:
            size = _deviation(amount, work)
            np.multiply(noise, size * channel.relative_level() if self.proportional else size, out=work.change)
            said = number(size) + ", growing with the level" * self.proportional
        if self.mean:
            work.change += self.mean
        kind = "" if self.kind == "gaussian" else f"{self.kind} "
        return f"Added {kind}noise ({f'mean {number(self.mean)}, ' * bool(self.mean)}standard deviation {said})"

    def _draw(self, work: Work) -> np.ndarray:
        """Noise of standard deviation 1. All but bounded noise and walks have exactly that in the place."""
        rng, length = work.rng(shared=False), work.channel.length
        if self.kind == "uniform":
            return rng.uniform(-(3**0.5), 3**0.5, length)
        if self.kind == "heavy-tailed":
            noise = rng.standard_t(_TAIL_FREEDOM, length)
        else:
            noise = rng.laplace(size=length) if self.kind == "laplace" else rng.standard_normal(length)
        if self.kind == "random walk":
            return (noise * work.region).cumsum()
        if self.kind in ("autocorrelated", "pink"):
            frequency = fft.rfftfreq(length)
            red = np.abs(1 - _RED_MEMORY * np.exp(-2j * np.pi * frequency))
            noise = fft.irfft(
                fft.rfft(noise) / (np.sqrt(frequency.clip(1 / length)) if self.kind == "pink" else red), length
            )
        counted = work.region & work.channel.observed
        if len(inside := noise if counted.all() else noise[counted]) > 2:
            mean = inside.sum() / len(inside)
            deviation = np.sqrt(inside @ inside / len(inside) - mean**2)
            noise -= mean
            noise /= deviation
        return noise


def _deviation(amount: Amount, work: Work) -> float:
    channel, usual = work.channel, 0.0
    if amount.unit == "dB":
        return channel.unit * 10 ** (-np.clip(amount.value, -600, 600) / 20)
    if amount.unit == "vague":
        steps = np.abs(np.diff(channel.values[channel.observed]) / channel.unit)
        usual = max(_USUAL_NOISE, _USUAL_JITTER * float(np.median(steps)) if len(steps) else 0)
    return abs(channel.size(amount, usual))


class LowerVariability(PartsOperation):
    """Take out nine tenths of the noise, unless there is little already."""

    @property
    def touches(self) -> str:
        return Noise.tag

    def edit(self, work: Work) -> str:
        if size_within(work, work.channel.noise) <= _HIGH_VARIABILITY * work.channel.unit:
            return "The variability is already low"
        return Noise().scale(work, Gain(by=_LOW_VARIABILITY_GAIN))


class Volatility(SeriesOperation):
    """Multiply a price's volatility `by` a factor, through its returns.

    Each stretch's log returns are scaled around their mean, so it ends at the price at which it did. With `drift` the
    simple returns are scaled whole, and later prices carry on from the new level. With `or_noise`, a series that does
    not move like a price has its noise scaled instead, or gets some if it has none.
    """

    event: ClassVar[str] = "volatility"
    by: float = Field(ge=0)
    drift: bool = False
    or_noise: bool = False

    @property
    def spills(self) -> bool:
        return self.drift

    @property
    def stops_at_zero(self) -> bool:
        return True

    def edit(self, work: Work) -> str:
        seen = np.flatnonzero(work.channel.observed)
        prices = work.current[seen]
        if self.or_noise and not _moves_like_a_price(prices):
            return scale_or_add_noise(work, self.by)
        if prices.min() <= 0:
            raise Refusal("returns need prices above zero")
        logs, region = np.log(prices), work.region[seen]
        if self.drift:
            returns = np.diff(logs, prepend=logs[0])
            if ((factors := 1 + self.by * np.expm1(returns)) <= 0)[region].any():
                raise Refusal("a return would then lose more than the whole price")
            extra = np.where(region, np.log(factors) - returns, 0).cumsum()
        else:
            extra = np.zeros(len(logs))
            for start, stop in runs_of(region):
                start = max(start - 1, 0)  # the first return is from the price before the stretch
                extra[start:stop] = (self.by - 1) * (
                    logs[start:stop] - np.linspace(logs[start], logs[stop - 1], stop - start)
                )
        work.change[seen] = prices * np.expm1(extra)
        if self.drift and work.has_place and region.any():  # the new level lasts to the end
            start = int(seen[region][0])
            work.marks.append(Mark(self.event, start, len(work.change), int(np.abs(work.change).argmax())))
        where = where_words(work.region, work.channel.timeline) * self.drift
        return f"Scaled the returns{' around their mean' * (not self.drift)} by {number(self.by)}{where}"


class Roughen(SeriesOperation):
    """Multiply the noise `by` a factor above 1, or add some to a series that has none."""

    event: ClassVar[str] = "noise"
    by: float = Field(default=1.6, gt=1)

    @property
    def touches(self) -> str:
        return Noise.tag

    @property
    def needs_parts(self) -> bool:
        return True

    @property
    def stops_at_zero(self) -> bool:
        return True

    def edit(self, work: Work) -> str:
        return scale_or_add_noise(work, self.by)


def scale_or_add_noise(work: Work, factor: float) -> str:
    """Scale the noise. Where there is none to make stronger, add as much as the factor suggests."""
    if factor > 1 and size_within(work, work.channel.noise) < _NO_NOISE * work.channel.unit:
        return AddNoise(size="small" if factor < 1.5 else "medium" if factor < 2.5 else "large").edit(work)
    return Noise().scale(work, Gain(by=factor))


def _moves_like_a_price(values: np.ndarray) -> bool:
    """Whether the values are positive and their steps hardly predict one another, at any of a few lags."""
    if len(values) < 20 or values.min() <= 0:
        return False
    returns = np.diff(np.log(values))
    returns -= returns.mean()
    least = _WALK_CORRELATION * (returns @ returns)
    return all(least < returns[lag:] @ returns[:-lag] < -2 * least for lag in (1, 2, 3))
