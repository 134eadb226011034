"""The contract between the editing pipeline and an editor."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.elapsed import Times
from .plans import Plan


@dataclass
class EditRequest:
    """One checked request. An editor's `edit(requests)` answers a list of these with a list of `EditResult`.

    Args:
        values: Float64 of shape `(channels, time)`, NaN where missing, and not to be written to; `None` to generate.
        instruction: What to do, if there is no plan.
        strength: 0 is no edit and 1 the whole edit; `None` is the editor's default.
        span: Positions `(start, stop)`, stop excluded, outside which nothing may change.
        seed: Picks what is left to chance.
        length: The length to generate; `None` is the editor's default.
        times: The timestamp or the elapsed time of each position, if there are any.
        names: The channel names, if any.
        plan: What to do, as steps.
        quotes: For each step, the words of the instruction that it came from.
        first_rows: As `Timeline` takes them, where points and rows differ.
    """

    values: np.ndarray | None
    instruction: str = ""
    strength: float | None = None
    span: tuple[int, int] | None = None
    seed: int = 0
    length: int | None = None
    times: Times | None = None
    names: list[str] | None = None
    plan: Plan | None = None
    quotes: tuple[str, ...] = ()
    first_rows: np.ndarray | None = None

    def for_series(self, values: np.ndarray, times: Times | None, names: list[str] | None) -> "EditRequest":
        """The same request for another series. `dataclasses.replace` is several times slower."""
        return EditRequest(
            values, self.instruction, self.strength, self.span, self.seed, None, times, names, self.plan
        )


@dataclass
class EditResult:
    """Edited float64 `values` of shape `(channels, time)`, what was done in words, the plan, and the events.

    `touched` lists the channels that any step worked on; `None` is all.
    """

    values: np.ndarray
    applied: str
    plan: Plan | None = None
    events: list[dict[str, Any]] = field(default_factory=list)
    touched: list[int] | None = None
