"""The cycles of a series."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from ...core.errors import Refusal
from ...core.timeline import Timeline
from ...core.words import number
from ...decomposition.waves import FEWEST_REPEATS
from ..channel import Channel
from ..lengths import Length, grid_steps
from ..nodes import Several
from ..operation import Work
from ..words import scaled
from .base import Gain, Part, kept

Cycles = list[tuple[float, np.ndarray]]  # the period of each, in steps, and its signal
_HARMONICS = (1, 2, 3)  # that count as part of a named cycle
_PERIOD_SLACK = 0.025  # of a period; more where the series holds few repeats


class Season(Part):
    """All cycles, or those of some `period`, or the `count` "largest" or "smallest" after passing over `skip`."""

    period: Several[Length] = ()
    order: Literal["largest", "smallest"] | None = None
    count: int | None = Field(default=None, ge=1)
    skip: int = Field(default=0, ge=0)

    def named_periods(self) -> tuple[float | str, ...]:
        return self.period

    def periods(self, timeline: Timeline) -> list[float]:
        """The named periods, in steps."""
        return [period_in_steps(period, timeline) for period in self.period]

    def noun(self, timeline: Timeline) -> str:
        return name_cycles(self.periods(timeline), timeline) if self.period else "the seasonality"

    def cycles(self, channel: Channel, spared: Sequence[float] = ()) -> Cycles:
        """The cycles that are meant, less those with the `spared` periods."""

        def misfit(period: float, wanted: Sequence[float]) -> float:
            """How far a period is from a wanted one. A low harmonic of it is a poorer fit; a high one is none."""
            slack = max(_PERIOD_SLACK, 0.3 * period / channel.length)
            return min(
                (h for target in wanted for h in _HARMONICS if abs(h * period / target - 1) < slack), default=np.inf
            )

        cycles = [(period, signal) for period, signal in channel.cycles if signal.any()]
        if named := self.periods(channel.timeline):
            chosen = [cycle for cycle in cycles if misfit(cycle[0], named) < misfit(cycle[0], spared)]
            return chosen if any(misfit(period, named) == 1 for period, _ in chosen) else []
        cycles = [cycle for cycle in cycles if misfit(cycle[0], spared) == np.inf]
        return cycles[:: -1 if self.order == "smallest" else 1][self.skip :][: self.count]

    def free_cycles(self, work: Work) -> Cycles:
        """The cycles that are meant and not protected."""
        timeline = work.channel.timeline
        return self.cycles(work.channel, [p for part, _ in kept(work.block, Season) for p in part.periods(timeline)])

    def none_found(self, channel: Channel) -> str:
        """What to say if there is no such cycle."""
        timeline = channel.timeline
        if not (named := self.periods(timeline)):
            return "Found no other seasonality" if channel.cycles else "Found no seasonality"
        if max(named) > timeline.grid[-1] / FEWEST_REPEATS + 1:
            raise Refusal("the series must hold two repeats of a cycle to tell it from a trend")
        found = (
            f" (it has {name_cycles([period for period, _ in channel.cycles], timeline)})" if channel.cycles else ""
        )
        return f"Found no cycle of {' or '.join(map(timeline.describe_period, named))}{found}"

    def signal(self, channel: Channel) -> np.ndarray:
        return sum((signal for _, signal in self.cycles(channel)), np.zeros(channel.length))

    def scale(self, work: Work, gain: Gain) -> str:
        channel = work.channel
        if not (cycles := self.free_cycles(work)):
            return self.none_found(channel)
        factor = gain.factor(float(np.ptp(np.sum([signal for _, signal in cycles], axis=0))) / 2, channel)
        for period, signal in cycles:
            work.scale(signal, factor)
            if period in channel.dip_swells:
                _scale_in_dips(work, channel.dip_swells[period], factor)
        if channel.dip_swells:
            channel.reseasoned += work.change
        return scaled(name_cycles([period for period, _ in cycles], channel.timeline), factor)


def _scale_in_dips(work: Work, swell: np.ndarray, factor: float) -> None:
    """A cycle that multiplies the level is smaller in a dip. Taking its usual size from there could pass zero."""
    channel = work.channel
    piece = swell * (1 - factor) * (work.region & np.isclose(work.current, channel.reseasoned, atol=0))
    swell -= piece
    work.take(channel.spikes, in_spikes := piece * (channel.spikes != 0))
    work.take(channel.noise, piece - in_spikes)


def period_in_steps(period: float | str, timeline: Timeline) -> float:
    """A cycle's period, which must be long enough for the series to show it."""
    if (steps := grid_steps(period, timeline)) < 2 - 1e-9:
        raise Refusal(f"a cycle needs two or more points, and that period has {number(steps)}")
    return steps


def name_cycles(periods: Sequence[float], timeline: Timeline) -> str:
    """Cycles in words, by their periods in steps."""
    return f"the {'cycles' if len(periods) > 1 else 'cycle'} of {' and '.join(map(timeline.describe_period, periods))}"
