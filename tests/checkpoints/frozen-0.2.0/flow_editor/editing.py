"""The contract between the editing pipeline and an editor."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass
class EditRequest:
    """One checked request. An editor's `edit(requests)` answers a list of these with a list of `EditResult`.

    Args:
        values: Float64 of shape `(channels, time)`, NaN where missing; `None` to generate from the text alone.
        instruction: What to do.
        strength: 0 is no edit and 1 the whole edit; `None` is the editor's default.
        span: Positions `(start, stop)`, stop excluded, outside which nothing may change.
        seed: Picks the variant.
        length: The length to generate; `None` is the editor's default.
        times: The timestamp of each position, for dated input.
        names: The channel names, if any.
    """

    values: np.ndarray | None
    instruction: str
    strength: float | None = None
    span: tuple[int, int] | None = None
    seed: int = 0
    length: int | None = None
    times: pd.DatetimeIndex | None = None
    names: list[str] | None = None


@dataclass
class EditResult:
    """Edited float64 values of shape `(channels, time)`, and what was done, in words."""

    values: np.ndarray
    applied: str
