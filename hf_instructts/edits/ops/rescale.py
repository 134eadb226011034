"""Operations that scale or shift the values so that a statistic comes out at a target."""

from abc import abstractmethod
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from ...core.errors import Refusal
from ...core.words import number
from ..amounts import Statistic, statistic
from ..block import Block
from ..lengths import CalendarUnit, period_starts
from ..nodes import one_of
from ..operation import Operation, Outcome
from ..places.base import Located
from ..places.positions import PlaceOrMoment
from ..words import each_series

_WORDS = {
    "max": "maximum",
    "min": "minimum",
    "first": "first value",
    "last": "last value",
    "std": "standard deviation",
}
_SPREADS = ("std", "range")


class Affine(Operation):
    """Subtracts, multiplies and adds, by statistics of its place or a `reference`, or of each period `per`."""

    keyword_only = (*Operation.keyword_only, "reference", "per")
    reference: PlaceOrMoment | None = None
    per: CalendarUnit | None = None

    @abstractmethod
    def terms(self, known: np.ndarray, held: np.ndarray | None, block: Block) -> tuple:
        """What to subtract, multiply by and add, each a number or `(series, 1)`, from the `known` values.

        `held` are the place's protected values, with NaN for all others.
        """

    @abstractmethod
    def words(self) -> str:
        """What is done."""

    def apply(self, block: Block, place: Located | None) -> Outcome:
        mask = self.reference.locate(block).mask if self.reference else place.mask if place else None
        held = None if self.reference or block.held is None else np.where(block.held, block.values, np.nan)
        values, factor, offset = np.empty(block.values.shape), 1.0, 0.0
        for start, stop in pairwise(period_starts(self.per, block.timeline).tolist()):
            known, here = block.values[:, start:stop], values[:, start:stop]
            if mask is not None:
                known = known[:, mask[start:stop]] if mask.ndim == 1 else np.where(mask[:, start:stop], known, np.nan)
            # A series with nothing to go by stays as it is, where the others may have something.
            is_blank = (
                np.isnan(known).all(1, keepdims=True) if np.isnan(known[:, :1]).any() or not known.size else None
            )
            if is_blank is not None and is_blank.any():
                if self.reference and not np.isnan(block.values[is_blank[:, 0], start:stop]).all():
                    raise Refusal("the reference holds no value")
                known = np.where(is_blank, np.arange(1.0, known.shape[1] + 1), known)
            if known.shape[1]:
                centre, factor, offset = self.terms(known, None if held is None else held[:, start:stop], block)
                np.multiply(
                    block.values[:, start:stop] - centre if np.any(centre) else block.values[:, start:stop],
                    factor,
                    out=here,
                )
                if np.any(offset):
                    here += offset
                offset = offset - centre * factor
            else:
                here[:] = block.values[:, start:stop]
        if self.per:
            return Outcome(values, f"{self.words()} in each {self.per}")
        return Outcome(values, each_series(self.words() + " (times {}, plus {})", factor, offset))


def _divisor(name: str, values: np.ndarray) -> np.ndarray:
    if not values.all():
        raise Refusal(f"the {_WORDS.get(name, name)} is 0, so no factor can change it")
    return values


class Rescale(Affine):
    """Bring a `statistic` `to` a value, or to what it is in the place `like`, `by` "scaling" or "shifting" the values.

    `Rescale("first", 100)` rebases to 100, and `Rescale("mean", 0, by="shifting")` centres. A standard deviation or a
    range is scaled around the mean.
    """

    statistic: Statistic
    to: float | None = None
    by: Literal["scaling", "shifting"] = "scaling"
    like: PlaceOrMoment | None = None

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        one_of(self, "to", "like")
        if self.by == "shifting" and self.statistic in (*_SPREADS, "rms", "peak"):
            raise Refusal(f"a {self.statistic} is changed by scaling")
        return self

    @property
    def keeps_sign(self) -> bool:
        return self.by == "scaling" and self.statistic not in _SPREADS

    @property
    def sums_values(self) -> bool:
        return self.statistic == "total"

    def terms(self, known: np.ndarray, held: np.ndarray | None, block: Block) -> tuple:
        present = statistic(self.statistic, known)
        target = statistic(self.statistic, block.inside(self.like.locate(block).mask)) if self.like else self.to or 0.0
        free = np.count_nonzero(~np.isnan(known), 1)[:, None] if held is not None or self.by == "shifting" else 1
        if held is not None and (fixed := np.count_nonzero(~np.isnan(held), 1)[:, None]).any():
            if self.statistic not in ("total", "mean"):
                raise Refusal("beside values that are kept, only a total or a mean can be met")
            share = np.nansum(held, 1, keepdims=True)
            target = target - share if self.statistic == "total" else (target * (free + fixed) - share) / free
        if self.by == "shifting":
            count = free if self.statistic == "total" else 1
            return present / count, 1.0, target / count
        if ((factor := target / _divisor(self.statistic, present)) < 0).any():
            raise Refusal(
                f"the {_WORDS.get(self.statistic, self.statistic)} has the other sign, "
                "so scaling would turn the series over; shift it"
            )
        centre = statistic("mean", known) if self.statistic in _SPREADS else 0.0
        return centre, factor, centre

    def words(self) -> str:
        target = "that of the other place" if self.to is None else number(self.to)
        return (
            f"{'Scaled' if self.by == 'scaling' else 'Shifted'} the values so that the "
            f"{_WORDS.get(self.statistic, self.statistic)} is {target}"
        )


class Standardise(Affine):
    """Subtract the mean and divide by the standard deviation, as pandas takes it."""

    def terms(self, known: np.ndarray, held: np.ndarray | None, block: Block) -> tuple:
        return statistic("mean", known), 1 / _divisor("std", statistic("std", known)), 0.0

    def words(self) -> str:
        return "Standardised the values"


class MinMax(Affine):
    """Stretch the values to run from `lower` to `upper`."""

    lower: float = 0.0
    upper: float = 1.0

    def terms(self, known: np.ndarray, held: np.ndarray | None, block: Block) -> tuple:
        low = statistic("min", known)
        return low, (self.upper - self.lower) / _divisor("range", statistic("max", known) - low), self.lower

    def words(self) -> str:
        return f"Stretched the values to run from {number(self.lower)} to {number(self.upper)}"
