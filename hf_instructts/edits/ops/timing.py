"""Operations that move values in time, or from one stretch to another."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.errors import Refusal
from ...core.masks import edges_of, latest_true, positions_in, row_runs, runs_of
from ...core.words import number
from ..amounts import Size, parse_size
from ..block import Block
from ..lengths import Length, counts_rows, earlier_positions, in_words, whole_rows
from ..nodes import one_of
from ..operation import Mark, Operation, Outcome, SeriesOperation, Work
from ..places.base import Located, nowhere
from ..places.positions import PlaceOrMoment
from ..words import where_words

_WARP_DETAIL = 256  # a warp's speed is drawn at so many points, and interpolated between them


def lagged(block: Block, lag: float | str, sign: int = 1) -> np.ndarray:
    """The `(series, time)` values from `lag` earlier, or with `sign` -1 later, and NaN where there are none."""
    if not counts_rows(lag, block.timeline):
        source = earlier_positions(lag, block.timeline, sign)
        return np.where(source >= 0, block.values[:, source], np.nan)
    count, values = min(whole_rows(lag, block.timeline), block.length), np.empty(block.values.shape)
    target, source = values[:, ::sign], block.values[:, ::sign]
    target[:, :count], target[:, count:] = np.nan, source[:, : block.length - count]
    return values


class Lag(Operation):
    """Moves the values `by` a length. The `edge` that is left over is "missing", "hold"s the nearest value, is "zero",
    or "wrap"s round from the other end."""

    blends: ClassVar[bool] = False
    reads_strength: ClassVar[bool] = True
    moves_values: ClassVar[bool] = True
    event: ClassVar[str] = "moved"
    by: Length
    edge: Literal["missing", "hold", "zero", "wrap"] = "missing"

    @property
    @abstractmethod
    def sign(self) -> int:
        """1 for later, and -1 for earlier."""

    def apply(self, block: Block, place: Located | None) -> Outcome:
        lag: float | str = self.by
        if block.strength != 1:
            lag = round(whole_rows(self.by, block.timeline) * block.strength)
            if not lag:
                return Outcome(block.values, "Moved nothing")
        if (count := whole_rows(lag, block.timeline)) >= block.length:
            raise Refusal(f"the series has only {block.length} points")
        values = np.roll(block.values, self.sign * count, 1) if self.edge == "wrap" else lagged(block, lag, self.sign)
        if self.edge in ("hold", "zero"):
            end = block.values[:, :: self.sign][:, :1] if self.edge == "hold" else 0.0
            left_over = int((earlier_positions(lag, block.timeline, self.sign)[:: self.sign] >= 0).argmax())
            values[:, :: self.sign][:, :left_over] = end
        return Outcome(values, f"{'Delayed' if self.sign > 0 else 'Advanced'} the values by {in_words(lag)}")


class Delay(Lag):
    """Move the values later `by` a length. The start is "missing", "hold"s the first value, is "zero" or "wrap"s."""

    @property
    def sign(self) -> int:
        return 1


class Advance(Lag):
    """Move the values earlier `by` a length. The end is "missing", "hold"s the last value, is "zero" or "wrap"s."""

    @property
    def sign(self) -> int:
        return -1


class Reorder(Operation):
    """Gives each position of a stretch the value from another position of it."""

    moves_values: ClassVar[bool] = True
    blends: ClassVar[bool] = False

    @abstractmethod
    def reordered(self, values: np.ndarray, block: Block, row: int) -> np.ndarray:
        """The new `(time,)` values of one stretch."""

    @abstractmethod
    def words(self) -> str:
        """What is done."""

    def apply(self, block: Block, place: Located | None) -> Outcome:
        values = block.values.copy()
        for row in range(block.count):
            for start, stop in runs_of(place.row(row).mask) if place else [(0, block.length)]:
                values[row, start:stop] = self.reordered(block.values[row, start:stop], block, row)
        return Outcome(values, self.words())


class Reverse(Reorder):
    """Put the values of each stretch in the opposite order."""

    event: ClassVar[str] = "reversed"

    def reordered(self, values: np.ndarray, block: Block, row: int) -> np.ndarray:
        return values[::-1]

    def words(self) -> str:
        return "Reversed the values in time"


class Shuffle(Reorder):
    """Put the values of each stretch, or its `pieces` of a length, in a random order, the same for all channels."""

    event: ClassVar[str] = "shuffled"
    pieces: Length = 1

    def reordered(self, values: np.ndarray, block: Block, row: int) -> np.ndarray:
        size = whole_rows(self.pieces, block.timeline)
        starts = block.rng(row, shared=True).permutation(-(-len(values) // size)) * size
        return values[positions_in(starts, np.minimum(starts + size, len(values)))]

    def words(self) -> str:
        return "Shuffled the values" + f" in pieces of {in_words(self.pieces)}" * (self.pieces != 1)


class Warp(Reorder):
    """Let time run faster and slower at random, with each stretch's ends in place.

    The logarithm of the speed has the standard deviation `amount`, and is drawn anew at so many `knots`.
    """

    reads_strength: ClassVar[bool] = True
    event: ClassVar[str] = "warped"
    amount: float = Field(default=0.2, gt=0, le=3)
    knots: int = Field(default=4, ge=1, le=_WARP_DETAIL // 4)

    def reordered(self, values: np.ndarray, block: Block, row: int) -> np.ndarray:
        drawn = block.rng(row, shared=True).normal(0, self.amount * block.strength, self.knots + 2)
        speed = np.exp(np.interp(np.linspace(0, self.knots + 1, _WARP_DETAIL), np.arange(self.knots + 2), drawn))
        steps, last = np.arange(len(values)), len(values) - 1
        source = np.interp(
            steps, np.linspace(0, last, _WARP_DETAIL + 1), np.r_[0, speed.cumsum()] / speed.sum() * last
        )
        return np.interp(source, steps, values)

    def words(self) -> str:
        return f"Warped time at random by about {self.amount:.0%}"


class Stuck(Operation):
    """Hold the first value of each stretch, as a stuck sensor does."""

    event: ClassVar[str] = "stuck"

    def apply(self, block: Block, place: Located | None) -> Outcome:
        rows, starts, stops = row_runs(block.per_row(place.mask if place else None))
        held, values = block.values[rows, starts], block.values.copy()
        if np.isnan(held).any():  # a stretch that starts in a gap holds the last value before it
            held = block.values[rows, latest_true(~np.isnan(block.values))[rows, starts].clip(0)]
        values[rows.repeat(stops - starts), positions_in(starts, stops)] = held.repeat(stops - starts)
        return Outcome(values, "Held the first value")


class Copy(Operation):
    """Overwrite each stretch with the stretch `source`, or with the values from a length `earlier` or `later`.

    A source that is too short is repeated, and one that is too long is cut. As many sources as stretches go in pairs.
    """

    event: ClassVar[str] = "copied"
    source: PlaceOrMoment | None = None
    earlier: Length | None = None
    later: Length | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        one_of(self, "source", "earlier", "later")
        if not self.where:
            raise Refusal("give `where`, the place to overwrite")
        return self

    def apply(self, block: Block, place: Located | None) -> Outcome:
        assert place is not None
        if not self.source:
            lag, way = (self.earlier, "earlier") if self.earlier else (self.later or 1, "later")
            source = earlier_positions(lag, block.timeline, 1 if self.earlier else -1)
            if (place.mask & (source < 0)).any():
                raise Refusal(f"the series has no value from {in_words(lag)} {way} for all of that place")
            return Outcome(block.values[:, source], f"Copied the values of {in_words(lag)} {way} over those")
        values, found, said = block.values.copy(), self.source.locate(block), []
        for row in range(block.count):
            sources, targets = runs_of(found.row(row).mask), runs_of(place.row(row).mask)
            if not sources:
                raise nowhere(block)
            if len(sources) not in (1, len(targets)):
                raise Refusal(f"the source has {len(sources)} stretches, and the place {len(targets)}")
            for (first, end), (start, stop) in zip(sources * (len(targets) // len(sources)), targets, strict=True):
                values[row, start:stop] = np.resize(block.values[row, first:end], stop - start)
            said.append(f"Copied the values{where_words(found.row(row).mask, block.timeline)} over those")
        return Outcome(values, said)


class Move(SeriesOperation):
    """Move an `amount` (a share such as "20%", or a total in units) out of the place `source` and into the place.

    Each stretch of the source gives to the nearest stretch of the place, which gets it evenly. The total stays.
    """

    source: PlaceOrMoment
    amount: Size = "100%"

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        value, unit = parse_size(self.amount)
        if not self.where or unit not in ("", "%") or value <= 0 or (unit and value > 100):
            raise Refusal("give `where`, and an `amount` above 0 in units or up to 100%")
        return self

    @property
    def spills(self) -> bool:
        return True

    def edit(self, work: Work) -> str:
        timeline, (value, unit) = work.channel.timeline, parse_size(self.amount)
        source = (
            self.source.locate(work.block).row(work.row).mask & work.channel.observed & work.allowed & ~work.region
        )
        starts, stops = edges_of(work.region & work.channel.observed)
        if not source.any() or not len(starts):
            raise Refusal("it needs values in the source and in the place, and the two must differ")
        received, moved = np.zeros(len(starts)), 0.0
        for start, stop in runs_of(source):
            there = work.current[start:stop].sum()
            if not unit and value > there:
                raise Refusal(f"that is more than there is, which is {number(there)}")
            share = value / 100 if unit else value / there
            work.change[start:stop] -= share * work.current[start:stop]
            received[np.maximum(starts - stop, start - stops).argmin()] += share * there
            moved += share * there
            work.marks.append(Mark("moved out", start, stop, start))
        for start, stop, amount in zip(starts.tolist(), stops.tolist(), received, strict=True):
            work.change[start:stop] += amount / (stop - start)
            work.marks += [Mark("moved in", start, stop, start)] * bool(amount)
        return (
            f"Moved {number(moved)} in all, out of the "
            f"values{where_words(source, timeline)} and into those{where_words(work.region, timeline)}"
        )
