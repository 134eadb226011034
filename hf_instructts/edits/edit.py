"""One edit, as the instruction reader hands it to the code that carries it out."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from ..core.errors import Refusal
from .places import Place

EVENTS = ("spike", "dip", "outlier")  # the parts that are brief events


@dataclass(frozen=True)
class Amount:
    """An exact amount.

    Args:
        kind: `times` multiplies; `share` is a change as a part of the whole; `units` is a change in the series' units
            and `target` a value to reach in them; `sigmas` counts the series' standard deviations; `decibels`.
        value: The number.
        per: For a rate, the number of steps that it is for.
    """

    kind: Literal["times", "share", "units", "target", "sigmas", "decibels"]
    value: float
    per: float | None = None


@dataclass(frozen=True)
class Choice:
    """How many events, or which: `count` of them, in the `order` "largest", "smallest", "first" or "last", after
    skipping `skip`. A count of `None` is all of those that are there, or a few new ones."""

    count: int | None = None
    order: str | None = None
    skip: int = 0


@dataclass(frozen=True)
class Edit:
    """One edit: an `action` on a `part`, as in the label `trend.more`, with the details that the text gave.

    `degree` is "s" for a small and "l" for a large vague amount. `periods` and `width` are in steps.
    """

    part: str
    action: str
    text: str = ""
    amount: Amount | None = None
    degree: str | None = None
    place: Place | None = None
    periods: tuple[float, ...] | None = None
    width: float | None = None
    choice: Choice | None = None
    shapes: tuple[str, ...] | None = None
    channels: tuple[int, ...] | None = None

    @property
    def adds(self) -> bool:
        """Whether the edit may bring in something new."""
        return self.action.startswith(("add", "have"))

    @property
    def looks_at_parts(self) -> bool:
        """Whether carrying the edit out is expected to need the series' parts."""
        if self.action.startswith("add"):
            return self.part == "trend" and not self.amount  # which must outweigh the trend that is there
        return self.part not in ("level", "all") and self.action != "keep" and not self.width

    @property
    def names_values(self) -> bool:
        """Whether its amount says where the values go, so that it is carried out even below zero."""
        is_in_units = self.amount is not None and self.amount.kind in ("units", "target")
        return self.amount is not None and (self.part == "level" or (is_in_units and self.part != "noise"))

    @property
    def count(self) -> int | None:
        """How many events or cycles, if that was said."""
        return self.choice.count if self.choice else None

    @property
    def is_downward(self) -> bool:
        """Whether what is added goes down, by its label or by the sign of its size: "a spike of -5"."""
        is_negative = self.amount is not None and self.amount.kind == "units" and self.amount.value < 0
        return self.action.endswith("down") or is_negative

    def details(self) -> dict[str, Any]:
        """The details that were given."""
        return {f.name: value for f in fields(self)[3:] if (value := getattr(self, f.name)) is not None}

    def refusal(self, reason: str) -> Refusal:
        """The error that names this edit's words and the reason."""
        return Refusal(f'Cannot do "{self.text}": {reason}.')
