"""Operations that go by something else than each value: another column, a formula, or what is typical of its time."""

from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from ...core.errors import Refusal
from ...core.words import number
from ..block import Block
from ..formulas import Expression, columns_in, evaluate
from ..operation import Operation, Outcome
from ..places.base import Located

_FUNCTIONS = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}
_WORDS = {
    "add": "Added {} to the values",
    "subtract": "Subtracted {} from the values",
    "multiply": "Multiplied the values by {}",
    "divide": "Divided the values by {}",
    "set": "Set the values to {}",
}


class Combine(Operation):
    """Add, subtract, multiply or divide by the column `other` times a `factor`, or set the values to that.

    The other column is taken as it was before this step. Where it is missing, or a divisor is 0, a gap results.
    """

    how: Literal["add", "subtract", "multiply", "divide", "set"]
    other: str | int
    factor: float = 1.0

    def named_columns(self) -> tuple[Any, ...]:
        return (*self.columns, self.other)

    def apply(self, block: Block, place: Located | None) -> Outcome:
        source = block.sibling(self.other)
        other, name = source.at_step_start * self.factor, source.name or f"channel {source.index}"
        if self.how == "divide":
            other[other == 0] = np.nan
        said = _WORDS[self.how].format(name if self.factor == 1 else f"{number(self.factor)} times {name}")
        return Outcome(other if self.how == "set" else _FUNCTIONS[self.how](block.values, other), said)


class Formula(Operation):
    """Set the values to a `formula`, such as "60000 / x". Where it has no finite value, a gap results.

    A formula has Python's arithmetic and comparisons, `&`, `|` and `~`. Its names are `x` for the values, `t` for the
    row's number, `dt` for the seconds since the row before, `hann`, and `row_total` and `row_mean` across the columns.
    Its functions are `col("name")`; `abs`, `sqrt`, `log`, `log10`, `exp`, `sign`, `cumsum`, `cumprod` and `rank` of
    `(a)`; `minimum` and `maximum` of `(a, b)`; `where(condition, a, b)`; `percentile(a, 75)`; `lag`, `lead` and `diff`
    of `(a, length)`; `rolling` and `centred` of `(a, length, "mean")`; and `mean`, `median`, `std`, `max`, `min`,
    `total`, `first` and `last` of `(a)`, or for each period of `(a, "month")`.
    """

    formula: Expression

    def named_columns(self) -> tuple[Any, ...]:
        return (*self.columns, *columns_in(self.formula))

    def apply(self, block: Block, place: Located | None) -> Outcome:
        return Outcome(evaluate(self.formula, block), f"Set the values to {self.formula}")


class Profile(Operation):
    """Put in, or `subtract`, the mean or median for each time of day, day of the week, time of the week, or month.

    What is put in is taken from the values outside the place. Gaps in the place are filled too.
    """

    event: ClassVar[str] = "typical value"
    by: Literal["time of day", "day of week", "time of week", "month"]
    statistic: Literal["mean", "median"] = "mean"
    subtract: bool = False

    def apply(self, block: Block, place: Located | None) -> Outcome:
        clock = block.timeline.clock
        time = np.asarray((clock - clock.normalize()).total_seconds())
        keys = {"time of day": [time], "day of week": [clock.day_of_week], "month": [clock.month]}
        known = block.values if self.subtract or place is None else block.inside(~block.per_row(place.mask))
        groups = pd.DataFrame(known.T).groupby(keys.get(self.by, [clock.day_of_week, time]))
        if groups.ngroups in (1, block.length):
            raise Refusal(f"the series does not come round by {self.by}")
        typical, name = groups.transform(self.statistic).to_numpy().T, f"the {self.statistic} for each {self.by}"
        if self.subtract:
            return Outcome(block.values - typical, f"Subtracted {name}")
        return Outcome(np.where(np.isnan(typical), block.values, typical), f"Put in {name}")
