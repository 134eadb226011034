"""One channel while it is being edited: its parts as they now stand, and the change so far."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np

from ..core.timeline import SECONDS, Timeline
from ..decomposition.parts import Parts, split
from ..decomposition.spikes import Event
from ..decomposition.trend import fill_gaps, polynomials_over
from .edit import Edit
from .places import runs_of

_GAINS = {"more": {"s": 1.2, None: 1.6, "l": 2.5}, "less": {"s": 0.8, None: 0.5, "l": 0.2}}
_SIZES = {"s": 0.4, None: 1.0, "l": 2.0}
_EVEN_PEAKS = 0.05  # of the range: sampling alone makes the peaks of a pure wave differ


def fingerprint(values: np.ndarray) -> int:
    """A number that differs between series but not between units, so that each series draws its own randomness."""
    probes = values[_probes(len(values))]
    probes = probes[~np.isnan(probes)]
    if not len(probes) or not (reach := np.ptp(probes)):
        return 0
    return zlib.crc32(np.floor((probes - probes.min()) / reach * 31.41592 + 0.2718).astype(np.int8).tobytes())


@lru_cache
def _probes(length: int) -> np.ndarray:
    return np.linspace(0, length - 1, 16).astype(int)


class Channel:
    """The state that the edits of one channel share. Parts are estimated once, and only if an edit needs them.

    Args:
        series: The input, of shape `(channels, time)`, NaN where missing.
        index: Which of its channels this is.
        timeline: Its time axis.
        span: Where anything may change, of shape `(time,)`.
        edits: The edits for this channel.
        seed: Picks the variant.
    """

    def __init__(
        self, series: np.ndarray, index: int, timeline: Timeline, span: np.ndarray, edits: list[Edit], seed: int
    ) -> None:
        self.values, self.index, self.timeline, self.span, self.edits = series[index], index, timeline, span, edits
        self.length, self._first, self._seed = len(self.values), series[0], seed
        self.change = np.zeros(self.length)

    @cached_property
    def rng(self) -> np.random.Generator:
        """For what all channels of a series draw alike, such as a position."""
        return np.random.default_rng([self._seed, fingerprint(self._first)])

    @cached_property
    def own_rng(self) -> np.random.Generator:
        """For what each channel draws alone."""
        return np.random.default_rng([self._seed, fingerprint(self._first), self.index, fingerprint(self.values)])

    @cached_property
    def calendar_periods(self) -> list[float]:
        """A day, a week and a year in steps, where the series is dated."""
        if self.timeline.times is None or self.timeline.times[0] == self.timeline.times[-1]:
            return []
        return [SECONDS[unit] / self.timeline.step for unit in ("day", "week", "year")]

    @cached_property
    def expected_periods(self) -> tuple[float, ...]:
        """The periods that the edits name."""
        named = [period for edit in self.edits if edit.part == "season" for period in edit.periods or ()]
        return tuple(dict.fromkeys(named))

    @cached_property
    def parts(self) -> Parts:
        return split([self.values], self.expected_periods, [self.timeline])[0]

    @cached_property
    def trend(self) -> np.ndarray:
        return self.parts.trend

    @cached_property
    def cycles(self) -> list[tuple[float, np.ndarray]]:
        return self.parts.cycles

    @cached_property
    def shifts(self) -> list[Event]:
        return self.parts.shifts

    @cached_property
    def spikes(self) -> np.ndarray:
        return self.parts.spike_signal

    @cached_property
    def noise(self) -> np.ndarray:
        return self.parts.noise

    @cached_property
    def wander(self) -> np.ndarray:
        return self.parts.remainder - self.parts.noise

    @cached_property
    def clock(self) -> np.ndarray:
        """The time of each position in steps, which counts skipped timestamps too."""
        return np.arange(self.length) if self.timeline.slots is None else self.timeline.slots

    @cached_property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def unit(self) -> float:
        """The yardstick of what is added: the standard deviation. A constant has a tenth of its value, and zero 1."""
        values = self.values[self.observed]
        values = values - values[0]
        if reach := float(np.abs(values).max()):
            return float(np.std(values / reach)) * reach
        return abs(float(self.values[self.observed][0])) / 10 or 1.0

    @property
    def current(self) -> np.ndarray:
        """The values with the edits so far."""
        return self.values + self.change

    def ends_at_zero(self) -> bool:
        """Whether the values show themselves to be counts or amounts, for which a negative one would be nonsense.

        Lying above zero does not show it: a ramp, a step or a pure wave would only be cut off there.
        """
        values = self.values[self.observed]
        steps = values[np.r_[True, values[1:] != values[:-1]]]
        peaks = steps[1:-1][(steps[1:-1] > steps[:-2]) & (steps[1:-1] > steps[2:])]
        if values.min() < 0 or len(peaks) < 3 or np.ptp(peaks) <= _EVEN_PEAKS * np.ptp(values):
            return False
        return bool((values % 1 == 0).all() or (values == 0).sum() > 1 or np.median(values) < values.max() / 3)

    def relative_level(self) -> np.ndarray:
        """The smooth level over its mean, for what grows with the level. A level that is not positive throughout is
        first moved up until its lowest point is a third of its highest."""
        seen = np.flatnonzero(self.observed)
        level = fill_gaps(polynomials_over(seen).fit(self.current[seen], 3), seen, self.length)
        if level.min() <= 0:
            level = level - level.min() + (np.ptp(level) / 2 or 1)
        return level / level.mean()

    def is_revisited(self, part: str) -> bool:
        """Whether several edits change this part, so that each has to see what the one before it did."""
        return sum(edit.part == part and edit.action != "keep" for edit in self.edits) > 1

    def kept(self, *parts: str) -> list[Edit]:
        """The clauses that ask to leave these parts alone."""
        return [edit for edit in self.edits if edit.action == "keep" and edit.part in parts]

    def allowed(self, edit: Edit) -> np.ndarray:
        """Where the edit may change values: the span, less the places that were to be left alone."""
        mask = self.span
        for kept in self.kept("all", edit.part):
            if kept.place and not (kept.periods or (kept.place.points and kept.part != "all")):
                mask = mask & ~kept.place.mask
        return mask

    def region(self, edit: Edit) -> np.ndarray:
        """Where the edit applies."""
        mask = self.allowed(edit) & edit.place.mask if edit.place else self.allowed(edit)
        if not mask.any():
            raise edit.refusal("its place lies outside the span, or was to be left alone")
        return mask

    def where(self, mask: np.ndarray) -> str:
        """A region in words, with a leading space; nothing for the whole series."""
        runs = runs_of(mask)
        if runs == [(0, self.length)]:
            return ""
        if len(runs) > 3:
            return f" in {len(runs)} stretches, the first {self.timeline.describe(*runs[0])}"
        return " " + " and ".join(self.timeline.describe(*run) for run in runs)

    def gain(self, edit: Edit, measure: float) -> float:
        """What a part is multiplied by. `measure` is its present size, for amounts that are in the series' units."""
        amount, action = edit.amount, edit.action
        if amount is None:
            gains = _GAINS.get(action) or (_GAINS["less"] if edit.degree == "s" and action != "reverse" else {})
            return gains.get(edit.degree, -1.0 if action == "reverse" else 0.0)
        grows = action in ("more", "reverse", "up")
        if amount.kind == "times":
            gain = amount.value if grows or amount.value <= 1 else 1 / amount.value
        elif amount.kind == "decibels":
            gain = 10 ** ((amount.value if grows else -amount.value) / 20)
        elif amount.kind == "share":
            gain = 1 + amount.value if grows else 1 - amount.value
        else:
            size = abs(amount.value) * (self.unit if amount.kind == "sigmas" else 1) / measure
            gain = size if amount.kind == "target" else 1 + size if grows else 1 - size
        if gain < 0 and amount.kind != "times":
            raise edit.refusal(
                f"that is more than there is, which is {'100%' if amount.kind == 'share' else number(measure)}"
            )
        return -gain if action == "reverse" and gain > 0 else gain

    def size(self, edit: Edit, usual: float, level: float | None = None, sign: int = 1) -> float:
        """The size of something to add, in the series' units.

        Args:
            edit: The edit.
            usual: The size when no amount is given.
            level: The value that it is added to, for amounts such as "up to 200" or "20%". Without one, a share is
                of the root mean square of the values.
            sign: Whether it goes up or down from `level`.
        """
        amount = edit.amount
        if amount is None:
            return usual * _SIZES[edit.degree]
        if amount.kind == "sigmas":
            return amount.value * self.unit
        if amount.kind == "decibels":
            if edit.part != "noise":
                raise edit.refusal("decibels apply to noise, or to scaling a part")
            return self.unit / 10 ** (amount.value / 20)
        if amount.kind == "units" or (amount.kind == "target" and level is None):
            return abs(amount.value)
        if amount.kind == "target" and level is not None:
            if sign * (amount.value - level) < 0:
                raise edit.refusal(
                    f"the series is at {number(level)} there, which is already past {number(amount.value)}"
                )
            return abs(amount.value - level)
        base = float(np.sqrt(np.nanmean(self.values**2))) if level is None else abs(level)
        if not base:
            raise edit.refusal("the series is zero there, so give the size in its units")
        if amount.kind == "times" and level is not None:
            return base * abs((1 / amount.value if sign < 0 and amount.value > 1 else amount.value) - 1)
        return base * abs(amount.value)

    def scale(self, signal: np.ndarray, gain: float, region: np.ndarray) -> None:
        """Multiply one of the parts by `gain` within a region."""
        self.take(signal, signal * ((1 - gain) * region))

    def take(self, signal: np.ndarray, piece: np.ndarray) -> None:
        """Take a piece out of one of the parts, and so out of the values."""
        signal -= piece
        self.change -= piece


def split_together(channels: Iterable[Channel]) -> None:
    """Estimate parts ahead of need, at once for channels that have the same expected periods."""
    alike = defaultdict(list)
    for channel in channels:
        alike[channel.expected_periods].append(channel)
    for group in alike.values():
        found = split([channel.values for channel in group], group[0].expected_periods, [c.timeline for c in group])
        for channel, parts in zip(group, found, strict=True):
            channel.parts = parts


def number(value: float) -> str:
    """A value for a message."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    """A count with its noun."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def scaled(thing: str, gain: float) -> str:
    """What multiplying by `gain` did to a thing, in words."""
    if gain in (0, -1):
        return f"{'Reversed' if gain else 'Removed'} {thing}"
    return f"Scaled {thing} by {number(gain)}"
