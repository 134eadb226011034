"""Bring recordings from different devices to the same channels, units and sampling rate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import mode

import numpy as np
from scipy.signal import resample_poly

from ...core.errors import Refusal

ECG_LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
_LEADS = {lead.casefold(): lead for lead in ECG_LEADS}
_MICROVOLTS = {"v": 1e6, "mv": 1e3, "uv": 1.0, "μv": 1.0, "nv": 1e-3}  # casefolding makes a Greek μ of the micro sign


@dataclass(frozen=True)
class Channel:
    """A signal as its file describes it. `rate` is in Hz."""

    name: str
    unit: str
    rate: float


class Montage:
    """The channels, units and rate that every row of a data set has. Voltages are in µV.

    Args:
        recordings: Each recording's channels, by its name.
        names: The channels to keep, in order and in any letter case; by default all, ECG leads in the usual order.
        rate: In Hz; by default the commonest.

    Raises:
        Refusal: If a recording lacks a channel, or has it in a unit that cannot be converted.
    """

    def __init__(
        self, recordings: dict[str, list[Channel]], names: Sequence[str] | None = None, rate: float | None = None
    ) -> None:
        if rate is not None and not rate > 0:
            raise Refusal(f"The rate must be above 0 Hz, not {rate}.")
        self._recordings = recordings
        spelling = {key: name for channels in recordings.values() for key, name in _keyed(channels).items()}
        keys = [key for key in _LEADS if key in spelling] + [key for key in spelling if key not in _LEADS]
        self._keys = [name.strip().casefold() for name in names] if names else keys
        self.names = list(names) if names else [_LEADS.get(key, spelling[key]) for key in keys]
        if not self.names:
            raise Refusal("The recordings have no signals.")
        kept = {name: [channels[index] for index in self.positions(name)] for name, channels in recordings.items()}
        self.units = [_unit(channel) for channel in next(iter(kept.values()))]
        for name, channels in kept.items():
            for channel, unit in zip(channels, self.units, strict=True):
                if _unit(channel).casefold() != unit.casefold():
                    raise Refusal(f"{name} has {channel.name} in {channel.unit!r}, where others have {unit!r}.")
        self.rate = rate or mode(max(channel.rate for channel in channels) for channels in kept.values())

    def positions(self, recording: str) -> list[int]:
        """Where the kept channels are among the recording's own."""
        own = _keyed(self._recordings[recording])
        if missing := [name for name, key in zip(self.names, self._keys, strict=True) if key not in own]:
            raise Refusal(
                f"{recording} has no channel {missing[0]!r}; its channels are {list(own.values())}. "
                "Give the builder those that all recordings have, as channels=[...]."
            )
        return [list(own).index(key) for key in self._keys]

    def conform(self, recording: str, signals: Sequence[np.ndarray]) -> np.ndarray:
        """The signals at `positions(recording)`, in their own units and rates, as float32 `(channels, time)`."""
        channels = [self._recordings[recording][index] for index in self.positions(recording)]
        values = [
            resample(signal * _MICROVOLTS.get(channel.unit.casefold(), 1), channel.rate, self.rate)
            for signal, channel in zip(signals, channels, strict=True)
        ]
        length = min(map(len, values))
        return np.array([signal[:length] for signal in values], np.float32)

    def __str__(self) -> str:
        channels = ", ".join(f"{name} ({unit})" for name, unit in zip(self.names, self.units, strict=True))
        return f"Sampled at {self.rate:g} Hz. Channels: {channels}."


def resample(values: np.ndarray, rate: float, target: float) -> np.ndarray:
    """Resample `(time,)` values through an anti-aliasing filter. Gaps stay where they were, and do not spread."""
    ratio = Fraction(target / rate).limit_denominator(100_000)
    if ratio == 1:
        return values
    time, known = np.arange(len(values)), ~np.isnan(values)
    filled = np.interp(time, time[known], values[known]) if known.any() else np.zeros(len(values))
    level = filled.mean()  # the filter's ripple would otherwise grow with the offset
    result = resample_poly(filled - level, ratio.numerator, ratio.denominator, padtype="edge") + level
    result[np.interp(np.arange(len(result)) / float(ratio), time, known) < 1] = np.nan
    return result


def _keyed(channels: Sequence[Channel]) -> dict[str, str]:
    """The channels' names by a key without letter case. A second "ECG" becomes "ECG 2"."""
    seen: Counter[str] = Counter()
    names = []
    for channel in channels:
        name = channel.name.strip() or "signal"
        seen[name.casefold()] += 1
        names.append(name if seen[name.casefold()] == 1 else f"{name} {seen[name.casefold()]}")
    return {name.casefold(): name for name in names}


def _unit(channel: Channel) -> str:
    return "µV" if channel.unit.casefold() in _MICROVOLTS else channel.unit
