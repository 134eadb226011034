"""Edits of seasonality."""

import numpy as np

from ...decomposition.waves import FEWEST_REPEATS
from ..channel import Channel, number, scaled
from ..edit import Edit

_WAVES = {
    "sine": lambda phase: np.sin(2 * np.pi * phase),
    "square": lambda phase: np.where(phase % 1 < 0.5, 1.0, -1.0),
    "saw": lambda phase: 2 * (phase % 1) - 1,
    "triangle": lambda phase: 1 - 4 * np.abs((phase + 0.25) % 1 - 0.5),
}
_WAVE_NAMES = {"sine": "sine", "square": "square", "saw": "sawtooth", "triangle": "triangular"}


def edit_season(channel: Channel, edit: Edit) -> str:
    """Add cycles, or scale those that are there."""
    region = channel.region(edit)
    for period in edit.periods or ():
        if period < 2:
            raise edit.refusal(f"a cycle needs two or more points, and that period has {number(period)}")
    if edit.action == "have" and not (edit.amount or edit.shapes) and (present := named_cycles(channel, edit)):
        return f"Already has {_describe(channel, present)}"
    if edit.adds:
        return "; ".join(
            _add(channel, edit, period, region) for period in edit.periods or _new_periods(channel, edit, region)
        )
    if not (cycles := named_cycles(channel, edit)):
        if not edit.periods:
            return "Found no other seasonality" if channel.cycles else "Found no seasonality"
        if max(edit.periods) > channel.clock[-1] / FEWEST_REPEATS + 1:
            raise edit.refusal("the series must hold two repeats of a cycle to tell it from a trend")
        found = f" (it has {_describe(channel, channel.cycles)})" if channel.cycles else ""
        return f"Found no cycle of {' or '.join(map(channel.timeline.describe_period, edit.periods))}{found}"
    total = np.sum([signal for _, signal in cycles], axis=0)
    gain, report = channel.gain(edit, float(np.ptp(total)) / 2), _describe(channel, cycles)
    for _, signal in cycles:
        if "prop" in (edit.shapes or ()) and edit.action == "more":
            channel.scale(signal, 2.0, region * (channel.relative_level() - 1))
        else:
            channel.scale(signal, gain, region)
    if "prop" in (edit.shapes or ()) and edit.action == "more":
        return f"Made {report} grow with the level{channel.where(region)}"
    return scaled(report, gain) + channel.where(region)


def named_cycles(channel: Channel, edit: Edit) -> list[tuple[float, np.ndarray]]:
    """The cycles that an edit means: those with its periods, or all, less those that were to be kept."""
    kept = [period for keep in channel.kept("season") for period in keep.periods or ()]

    def misfit(period: float, wanted: list[float] | tuple[float, ...]) -> float:
        """How far a period is from a wanted one. A low harmonic of it is a poorer fit; a high one is none."""
        slack = max(0.025, 0.3 * period / channel.length)
        fits = [h for target in wanted for h in (1, 2, 3) if abs(h * period / target - 1) < slack]
        return min(fits, default=np.inf)

    cycles = [(period, signal) for period, signal in channel.cycles if signal.any()]
    if edit.periods:
        chosen = [c for c in cycles if misfit(c[0], edit.periods) < misfit(c[0], kept)]
        return chosen if any(misfit(period, edit.periods) == 1 for period, _ in chosen) else []
    cycles = [cycle for cycle in cycles if misfit(cycle[0], kept) == np.inf]
    if edit.choice and edit.choice.order and not edit.adds:
        if edit.choice.order not in ("largest", "smallest"):
            raise edit.refusal("name a cycle by its period, or a stretch of time by its steps or dates")
        return cycles[:: 1 if edit.choice.order == "largest" else -1][edit.choice.skip :][: edit.choice.count]
    return cycles


def _describe(channel: Channel, cycles: list[tuple[float, np.ndarray]]) -> str:
    periods = [channel.timeline.describe_period(period) for period, _ in cycles]
    return f"the {'cycles' if len(cycles) > 1 else 'cycle'} of {' and '.join(periods)}"


def _new_periods(channel: Channel, edit: Edit, region: np.ndarray) -> list[float]:
    """A period when the text names none: the longest of the calendar's that fits three times, or a seeded one."""
    steps = int(region.sum())
    if edit.count and (edit.count > 1 or "cycle" in edit.text.lower()):
        if steps < 2 * edit.count:
            raise edit.refusal(f"{steps} points cannot hold {edit.count} cycles")
        return [steps / edit.count]
    fitting = [period for period in channel.calendar_periods if 4 <= period <= steps / 3]
    return fitting[-1:] or [max(round(steps / channel.rng.uniform(5, 10)), min(4, max(steps, 2)))]


def _add(channel: Channel, edit: Edit, period: float, region: np.ndarray) -> str:
    shapes = edit.shapes or ()
    wave, amplitude = next((s for s in shapes if s in _WAVES), "sine"), channel.size(edit, 0.9 * channel.unit)
    # The wave starts at zero where its region does. The nudge keeps whole periods off the edges of a square wave.
    signal = amplitude * _WAVES[wave]((channel.clock - channel.clock[region.argmax()] + 1e-9) / period) * region
    if period == 2 and wave == "sine":
        signal = amplitude * (1 - 2 * (channel.clock % 2)) * region  # sampled twice a cycle, a sine is all zeros
    if "prop" in shapes:
        signal *= channel.relative_level()
    channel.change += signal
    if channel.is_revisited("season"):
        channel.cycles.append((period, signal))
    report = f"Added a {_WAVE_NAMES[wave]} cycle of {channel.timeline.describe_period(period)}"
    growing = " that grows with the level" if "prop" in shapes else ""
    return f"{report} and amplitude {number(amplitude)}{growing}{channel.where(region)}"
