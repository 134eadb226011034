"""The language of edits. A plan is a list of steps; nothing here uses torch or reads English.

```python
[Scale(Season(period="1W"), by=0.5), Change(by="-40%", at="2022-03", shape=Recover(over="12 months"))]
```
"""

from .block import Block
from .constraints import AllowNegative, Keep, KeepMean, KeepTotal, KeepWithin
from .operation import Operation, Outcome
from .ops.conditions import Condition
from .ops.cycles import AddCycle, MakeProportional, RetimeCycle
from .ops.events import AddShifts, AddSpikes
from .ops.frequencies import BandPass, BandStop, HighPass, LowPass, Notch
from .ops.gaps import FillGaps, Repair, SetMissing
from .ops.noise import AddNoise, LowerVariability, Roughen, Volatility
from .ops.parts import Isolate, Remove, Scale, Smooth
from .ops.questions import Describe
from .ops.references import Combine, Formula, Profile
from .ops.rescale import MinMax, Rescale, Standardise
from .ops.timing import Advance, Copy, Delay, Move, Reverse, Shuffle, Stuck, Warp
from .ops.transforms import Absolute, Cumulative, Difference, Drawdown, Exp, Flag, Invert, Log, PercentChange, Power
from .ops.trend import AddTrend, BendTrend, Grow
from .ops.values import Change, Clip, Quantise, Round, Set
from .ops.windows import ExponentialSmoothing, Hampel, Rolling, SavitzkyGolay
from .parts.events import Found, Shifts, Spikes
from .parts.movement import Noise, Swings, Wander
from .parts.season import Season
from .parts.trend import Baseline, Trend
from .places.base import AllOf, AnyOf, Not
from .places.calendar import Calendar, Holiday, Hours
from .places.conditions import Extreme, Flat, Missing, Outage, RandomPoints, RandomStretch, Values, When
from .places.positions import After, Around, At, Before, Between, Every, Lasting, Near, Portion
from .plans import load_plan, plan_schema, plan_to_list, read_plan, save_plan
from .shapes import Fade, Ramp, Recover, V

__all__ = [
    "Absolute",
    "AddCycle",
    "AddNoise",
    "AddShifts",
    "AddSpikes",
    "AddTrend",
    "Advance",
    "After",
    "AllOf",
    "AllowNegative",
    "AnyOf",
    "Around",
    "At",
    "BandPass",
    "BandStop",
    "Baseline",
    "Before",
    "BendTrend",
    "Between",
    "Block",
    "Calendar",
    "Change",
    "Clip",
    "Combine",
    "Condition",
    "Copy",
    "Cumulative",
    "Delay",
    "Describe",
    "Difference",
    "Drawdown",
    "Every",
    "Exp",
    "ExponentialSmoothing",
    "Extreme",
    "Fade",
    "FillGaps",
    "Flag",
    "Flat",
    "Formula",
    "Found",
    "Grow",
    "Hampel",
    "HighPass",
    "Holiday",
    "Hours",
    "Invert",
    "Isolate",
    "Keep",
    "KeepMean",
    "KeepTotal",
    "KeepWithin",
    "Lasting",
    "Log",
    "LowPass",
    "LowerVariability",
    "MakeProportional",
    "MinMax",
    "Missing",
    "Move",
    "Near",
    "Noise",
    "Not",
    "Notch",
    "Operation",
    "Outage",
    "Outcome",
    "PercentChange",
    "Portion",
    "Power",
    "Profile",
    "Quantise",
    "Ramp",
    "RandomPoints",
    "RandomStretch",
    "Recover",
    "Remove",
    "Repair",
    "Rescale",
    "RetimeCycle",
    "Reverse",
    "Rolling",
    "Roughen",
    "Round",
    "SavitzkyGolay",
    "Scale",
    "Season",
    "Set",
    "SetMissing",
    "Shifts",
    "Shuffle",
    "Smooth",
    "Spikes",
    "Standardise",
    "Stuck",
    "Swings",
    "Trend",
    "V",
    "Values",
    "Volatility",
    "Wander",
    "Warp",
    "When",
    "load_plan",
    "plan_schema",
    "plan_to_list",
    "read_plan",
    "save_plan",
]
