"""What an operation works on: one channel of several series that share a time axis."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import Refusal
from ..core.timeline import Timeline
from ..core.words import listed
from ..decomposition.splitting import split
from .chance import fingerprints
from .channel import Channel


class Block:
    """One channel of one or more series, while a plan is carried out. No row's result depends on the other rows.

    Attributes:
        values: Of shape `(series, time)`, NaN where missing, as the steps so far have left them. Never write to it.
        original: The values before the plan.
        at_step_start: The values before this step, which is how another channel's block must be read.
        timeline: The time axis.
        index: Which channel this is.
        name: The channel's name, or "".
        siblings: The blocks of all channels, this one included.
        strength: The call's strength, for an operation with a rule of its own.
        allowed: The `(time,)` or `(series, time)` mask of what may change; `None` for everything.
        held: The mask of the points of this step's place that are protected; `None` if there are none.
        kept: The parts that are protected, each with the mask of where, or `None` for everywhere.
    """

    def __init__(
        self, values: np.ndarray, timeline: Timeline, name: str, siblings: list["Block"], seed: int = 0
    ) -> None:
        values = values.view()
        values.flags.writeable = False
        self.values, self.original, self.timeline, self.name = values, values, timeline, name
        self.at_step_start = values
        self.index, self.siblings, self._seed = len(siblings), siblings, seed
        siblings.append(self)
        self.count, self.length = values.shape
        self.strength, self.step = 1.0, 0
        self.allowed: np.ndarray | None = None
        self.held: np.ndarray | None = None
        self.kept: list[tuple[Any, Any]] = []
        self.periods: tuple[float, ...] = ()  # that the plan names, in steps
        self._generators: dict[tuple[int, bool], np.random.Generator] = {}

    def start_step(self, step: int) -> None:
        """Give the step its own random numbers, so that what it draws does not depend on the steps before it."""
        self.step, self._generators, self.at_step_start = step, {}, self.values

    def rng(self, row: int, shared: bool = False) -> np.random.Generator:
        """A series' random numbers. With `shared`, all its channels draw the same ones, as for a position."""
        if (row, shared) not in self._generators:
            own = [] if shared else [self.index + 1, self._fingerprints[row]]
            key = [self._seed, self.step, self.siblings[0]._fingerprints[row], *own]
            self._generators[row, shared] = np.random.default_rng(key)
        return self._generators[row, shared]

    @cached_property
    def _fingerprints(self) -> list[int]:
        return fingerprints(self.original)

    @cached_property
    def channels(self) -> list[Channel]:
        """Each series by itself, with its parts, which are estimated when they are first needed."""
        return [Channel(row, self.timeline, self.periods) for row in self.values]

    def forget_parts(self) -> None:
        """Have the parts estimated again, from the values as they now stand."""
        vars(self).pop("channels", None)

    def inside(self, mask: np.ndarray | None) -> np.ndarray:
        """The values in a mask, of shape `(series, any)`, for taking statistics. NaN stands for what is outside."""
        if mask is None:
            return self.values
        return self.values[:, mask] if mask.ndim == 1 else np.where(mask, self.values, np.nan)

    def per_row(self, mask: np.ndarray | None) -> np.ndarray:
        """A mask as a read-only `(series, time)` array. `None` is true everywhere."""
        return np.broadcast_to(True if mask is None else mask, self.values.shape)

    def sibling(self, column: str | int) -> "Block":
        """The block of a channel, by its name or its number from 0."""
        blocks = self.siblings
        if isinstance(column, int):
            if not -len(blocks) <= column < len(blocks):
                raise Refusal(
                    f"the series has channels 0 to {len(blocks) - 1}" if blocks[1:] else "there is one channel"
                )
            return blocks[column]
        found = [block for block in blocks if block.name == column]
        found = found or [block for block in blocks if block.name.strip().casefold() == column.strip().casefold()]
        if len(found) != 1:
            raise Refusal(
                f'there is {"more than one" if found else "no"} column "{column}"; {self.describe_columns()}'
            )
        return found[0]

    def describe_columns(self) -> str:
        """The channels' names, for a message."""
        names = [block.name for block in self.siblings if block.name]
        return f"the columns are {listed(names)}" if names else "the series has no named columns"


def estimate_parts(blocks: Iterable[Block]) -> None:
    """Estimate the parts of many series ahead of need, which is far quicker than one by one."""
    alike = defaultdict(list)
    for channel in (channel for block in blocks for channel in block.channels):
        if "parts" not in vars(channel) and channel.observed.any():
            alike[channel.periods].append(channel)
    for periods, group in alike.items():
        found = split([channel.values for channel in group], periods, [channel.timeline for channel in group])
        for channel, parts in zip(group, found, strict=True):
            channel.parts = parts
