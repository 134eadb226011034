"""The noise, and the movement around the trend as a whole."""

from typing import Literal

import numpy as np

from ...core.timeline import Timeline
from ...core.words import number
from ..channel import Channel
from ..operation import Work
from ..words import scaled
from .base import Gain, Part, kept
from .events import Spikes
from .season import Season


class Noise(Part):
    """The quick, irregular movement. Its size is its standard deviation."""

    def noun(self, timeline: Timeline) -> str:
        return "the noise"

    def signal(self, channel: Channel) -> np.ndarray:
        return channel.noise

    def scale(self, work: Work, gain: Gain) -> str:
        if not (size := size_within(work, work.channel.noise)):
            return "Found no noise"
        factor = gain.factor(size, work.channel)
        work.scale(work.channel.noise, factor)
        return scaled(f"the noise (standard deviation {number(size)})", factor)


class Wander(Part):
    """The slow, irregular movement around the trend. Its size is its standard deviation."""

    def noun(self, timeline: Timeline) -> str:
        return "the wander"

    def signal(self, channel: Channel) -> np.ndarray:
        return channel.wander

    def scale(self, work: Work, gain: Gain) -> str:
        if (size := size_within(work, work.channel.wander)) <= work.channel.parts.rounding:
            return "Found no wander"
        factor = gain.factor(size, work.channel)
        work.scale(work.channel.wander, factor)
        return scaled(f"the wander (standard deviation {number(size)})", factor)


class Swings(Part):
    """All movement around the trend, or its "peaks" or "troughs" alone; with `season`, only that of those cycles."""

    side: Literal["both", "peaks", "troughs"] = "both"
    season: Season | None = None

    def named_periods(self) -> tuple[float | str, ...]:
        return self.season.period if self.season else ()

    def noun(self, timeline: Timeline) -> str:
        return f"the {'swings' if self.side == 'both' else self.side} around the trend"

    def signal(self, channel: Channel) -> np.ndarray:
        cycles = (self.season or Season()).signal(channel)
        return self._side(cycles if self.season else cycles + channel.parts.remainder + channel.spikes)

    def _side(self, signal: np.ndarray) -> np.ndarray:
        return signal if self.side == "both" else signal.clip(0) if self.side == "peaks" else signal.clip(None, 0)

    def scale(self, work: Work, gain: Gain) -> str:
        channel, block, region = work.channel, work.block, work.region
        swings, spikes = np.zeros(channel.length), np.zeros(channel.length)
        if all(part.period for part, _ in kept(block, Season)):
            for _, signal in (self.season or Season()).free_cycles(work):
                swings += signal
        if not self.season:
            swings += channel.wander + channel.noise * (self.side == "both" and not kept(block, Noise))
            spikes += channel.spikes
            for part, _ in kept(block, Spikes):
                spikes[part.signal(channel) != 0] = 0
        swings, spikes = self._side(swings), self._side(spikes)
        # Where spikes tower over everything else, they are the peaks that one sees.
        if self.side != "both" and np.abs(spikes[region]).max() > np.abs(swings[region]).max():
            return Spikes(direction="up" if self.side == "peaks" else "down").scale(work, gain)
        swings += spikes
        if (height := float(np.abs(swings[region]).max())) < channel.parts.rounding:
            return f"Found no{self.noun(channel.timeline).removeprefix('the')}"
        if self.side != "both" and gain.to is not None:  # the value that the highest peak reaches
            signed = work.current * (1 if self.side == "peaks" else -1)
            top = int(np.nanargmax(np.where(region & (swings != 0), signed, -np.inf)))
            factor = max(1 + (gain.to - work.current[top]) / swings[top], 0)
        else:
            factor = gain.factor(height, channel)
        work.scale(swings, factor)
        return scaled(self.noun(channel.timeline), factor)


def size_within(work: Work, signal: np.ndarray) -> float:
    """The root mean square of a signal in the work's region."""
    inside = signal[work.region & work.channel.observed] / work.channel.unit
    return float(np.sqrt(np.mean(inside**2))) * work.channel.unit if len(inside) else 0.0
