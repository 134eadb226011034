"""The operation that a trained editor carries out: making its own statements hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from ...core.errors import Refusal
from ...core.masks import row_runs
from ...core.timeline import Timeline
from ..block import Block
from ..nodes import Several
from ..operation import Mark, Operation, Outcome
from ..places.base import Located

_EDGE = 0.25  # of the largest change: where an event starts and stops
_LOCAL_SHARE, _LOCAL_ENERGY = 1 / 3, 0.8  # events cover at most so much of a series, and hold so much of the change
_STEP_SHARE, _SUDDEN_ENERGY = 0.04, 0.6  # steps are events if they are so rare, and hold so much of the movement
_APART = 0.02  # of the series: stretches that are closer are one event


class Condition(Operation):
    """Makes `statements` that an editor was trained on hold, such as "The valve is leaking.".

    `keep` names attributes, each by any of its statements, that must be at the level which they had before the plan.
    """

    event: ClassVar[str] = "condition"

    statements: Several[str] = ()
    degree: Literal["small", "large"] | None = None
    keep: Several[str] = ()

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not (self.statements or self.keep):
            raise Refusal("give `statements`, or `keep`")
        return self

    def apply(self, block: Block, place: Located | None) -> Outcome:
        raise Refusal('a condition needs the editor that learned it: `pipeline("time-series-editing", model=...)`')


@dataclass
class ConditionTask:
    """One series that a `Condition` is to be carried out on.

    Args:
        values: Of shape `(channels, time)`, as the steps so far have left them.
        original: The same before the plan.
        mask: The `(time,)` points that may change; `None` for all.
        strength: What the change will be multiplied by.
    """

    step: Condition
    values: np.ndarray
    original: np.ndarray
    mask: np.ndarray | None
    timeline: Timeline
    seed: int
    strength: float


@dataclass
class ConditionEditor:
    """What carries out conditions. `edit` gives each task's new values, and what was done in words."""

    channels: int
    edit: Callable[[list[ConditionTask]], Sequence[tuple[np.ndarray, str]]]


def local_marks(changes: np.ndarray) -> dict[int, list[Mark]]:
    """The events in `(series, time)` changes: a few brief stretches, or sudden steps. Other changes have none."""
    changes, length = np.nan_to_num(changes), changes.shape[1]
    sizes, moves = np.abs(changes - np.median(changes, 1, keepdims=True)), np.diff(changes) ** 2
    inside = sizes > _EDGE * sizes.max(1, keepdims=True)
    is_local = (inside.mean(1) <= _LOCAL_SHARE) & ((sizes**2 * inside).sum(1) > _LOCAL_ENERGY * (sizes**2).sum(1))
    is_step = moves > _EDGE * moves.max(1, keepdims=True)
    is_sudden = (is_step.mean(1) <= _STEP_SHARE) & ((moves * is_step).sum(1) > _SUDDEN_ENERGY * moves.sum(1))
    marks: dict[int, list[Mark]] = {}
    for row, before in np.argwhere(is_step & (is_sudden & ~is_local)[:, None]).tolist():
        at, size = before + 1, float(changes[row, before + 1] - changes[row, before])
        marks.setdefault(row, []).append(Mark(Condition.event, at, length, at, size))
    for row, start, stop in zip(*map(list, row_runs(inside & is_local[:, None])), strict=True):
        own = marks.setdefault(int(row), [])
        start = own.pop().start if own and start - own[-1].stop <= _APART * length else start
        own.append(Mark(Condition.event, int(start), int(stop), int(start + sizes[row, start:stop].argmax())))
    return marks
