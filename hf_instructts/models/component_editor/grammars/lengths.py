"""Durations, windows, periods and frequencies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....core.errors import Refusal
from .parser import Rule, reduce, renamed
from .tokens import Token, synonyms

_UNITS = synonyms(
    millisecond="ms milliseconds msec",
    second="s sec secs seconds",
    minute="m min mins minutes",
    hour="h hr hrs hours",
    day="d days nights",
    week="w wk wks weeks",
    fortnight="fortnights",
    month="mo mos months mth mths",
    quarter="quarters qtr",
    year="y yr yrs years annum",
    decade="decades",
    step="steps point points pt pts sample samples index indices idx position positions pos row rows observation "
    "observations obs value values reading readings tick ticks periods bar bars entry entries record records "
    "frames timestep timesteps datapoint datapoints epoch epochs bin bins lags beat beats timestamps trials "
    "slots intervals",
)
UNIT_WORDS: dict[str, Any] = {word: ("UNIT", unit) for word, unit in _UNITS.items()}
_RECURRING = {
    "hourly": (1, "hour"),
    "daily diurnal circadian intraday nightly dod": (1, "day"),
    "semidiurnal": (12, "hour"),
    "weekly intraweek weekday weekdays weekend weekends wow wtd dow": (1, "week"),
    "biweekly fortnightly": (2, "week"),
    "monthly mom mtd": (1, "month"),
    "lunar": (29.53, "day"),
    "quarterly qoq qtd": (1, "quarter"),
    "semiannual biannual": (6, "month"),
    "yearly annual annually annualised annualized yoy ytd ly ttm pa cagr summer winter": (1, "year"),
    "biennial": (2, "year"),
}


@dataclass(frozen=True)
class Measure:
    """A `count`, or a range up to `high`, of a `unit`; `None` if the words gave none. `name` says what it measures."""

    count: float
    unit: str | None = None
    high: float | None = None
    name: str = ""

    def _one(self, count: float) -> float | str:
        if self.unit in (None, "step"):
            return count
        return (
            f"{count:.15g}%"
            if self.unit == "%"
            else f"{count:.15g} {self.unit}{'s' * (count != 1 and self.unit != 'Hz')}"
        )

    @property
    def length(self) -> Any:
        """As a plan has it."""
        if self.high is not None:
            raise Refusal("it takes one length, and not a range")
        return self._one(self.count)

    @property
    def length_or_range(self) -> Any:
        return self._one(self.count) if self.high is None else (self._one(self.count), self._one(self.high))


RECURRING_WORDS = {word: ("EVERY", Measure(*length)) for words, length in _RECURRING.items() for word in words.split()}
_WORDS: dict[str, Any] = UNIT_WORDS | RECURRING_WORDS
_WORDS |= dict.fromkeys(("session", "sessions"), ("UNIT", "day"))
_WORDS |= {
    word: ("UNIT", unit) for word, unit in dict(january="year", jan="year", monday="week", midnight="day").items()
}
_WORDS |= {word: ("RATE", scale) for word, scale in dict(hz=1, hertz=1, khz=1e3, mhz=1e-3, bpm=1 / 60).items()}
_WORDS |= {
    word: ("NAME", name)
    for word, name in (
        synonyms(
            span="",
            halflife="hl",
            spacing="apart spaced separated separation gap distance closer",
            limit="consecutive",
        )
        | synonyms(
            shorter="under below less fewer within < <= smaller beneath", longer="above > >= beyond greater more"
        )
        | synonyms(tau="", com="")
    ).items()
}
_WORDS |= synonyms(
    to="- .. through thru", per="/", every="each", a="an", cycle="cycles repeats times oscillations breaths"
)
_WORDS |= {"&": "and", "percent": "%", "maximum": "most", "max": "most", "tops": "most", "minimum": "least"}
_IDLE = frozenset(
    "ago same dma "
    "the with of for by about around roughly approximately exactly lasting lasts last long wide width window "
    "windows length size duration in all on at period lag = : ( ) [ ] ~ just only that is than trading "
    "business working calendar next previous past prior following cutoff cut off fc frequency freq rolling "
    "moving across them straight whole full entire single blocks chunks segments pieces row well total out it "
    "its their lasted repeating repeats recurring once time spanning covering ' \" . resets reset resetting "
    "restarting starting date corner band or slower faster quicker higher lower later earlier ahead back "
    "forward trailing running stretch apiece basis cycle wavelength p tap taps surrounding versus vs horizon "
    "frame none upward pattern tenor kernel k n slow some".split()
)


def _range(low: Measure, high: Measure) -> Measure | None:
    if low.high is None and high.high is None and low.unit in (None, high.unit):
        return Measure(low.count, high.unit, high.count, low.name or high.name)
    return None


def _within(part: str, whole: str) -> Measure:
    """ "Day of week" and "week over week" are a week."""
    return Measure(1, whole)


LENGTH_RULES = [
    Rule("N and a half UNIT", "LEN", lambda count, unit: Measure(count + 0.5, unit)),
    Rule("half -? a? UNIT", "LEN", lambda unit: Measure(0.5, unit)),
    Rule("a? couple of? UNIT", "LEN", lambda unit: Measure(2, unit)),
    Rule(
        "N -? UNIT UNIT?", "LEN", lambda count, unit, again: Measure(count, unit) if again in (None, "step") else None
    ),
]
_RULES = [
    Rule("half to? life|lives", "NAME", lambda: "halflife"),
    Rule("N RATE", "LEN", lambda count, scale: Measure(count * scale, "Hz")),
    Rule("N cycle? per|a UNIT", "FREQUENCY", lambda count, unit: Measure(1 / count, unit) if count else None),
    Rule(
        "N UNIT per|a UNIT",
        "FREQUENCY",
        lambda count, step, unit: Measure(1 / count, unit) if count and step == "step" and unit != "step" else None,
    ),
    Rule("N UNIT per cycle", "LEN", Measure),
    Rule("twice a|per? UNIT|EVERY", "LEN", lambda unit: Measure(0.5, unit if isinstance(unit, str) else unit.unit)),
    Rule(
        "semi|half|bi to? EVERY",
        "LEN",
        lambda one: Measure(
            *{"year": (6, "month"), "week": (2, "week"), "day": (12, "hour")}.get(one.unit, (2, one.unit))
        ),
    ),
    Rule("N to UNIT", "LEN", Measure),
    Rule("N %", "LEN", lambda count: Measure(count, "%")),
    *LENGTH_RULES,
    Rule("every other UNIT", "LEN", lambda unit: Measure(2, unit)),
    Rule("every? ORD UNIT?", "LEN", lambda count, unit: Measure(count, unit)),
    Rule("UNIT to? over|to? to? to? UNIT", "LEN", _within),
    Rule("UNIT to? night", "LEN", lambda unit: Measure(1, unit)),
    Rule("a? intra? to? UNIT", "LEN", lambda unit: Measure(1, unit)),
    Rule("EVERY to|per|vs|versus|and? EVERY", "EVERY", lambda first, second: first if first == second else None),
    Rule("EVERY|FREQUENCY", "LEN", lambda length: length),
    Rule("N", "LEN", Measure),
    Rule("between LEN and LEN", "LEN", _range),
    Rule("from? LEN to LEN", "LEN", _range),
    Rule("no? NAME? up? to? most LEN", "LEN", lambda _, length: replace(length, name="shorter")),
    Rule("LEN most", "LEN", lambda length: replace(length, name="shorter")),
    Rule("up to LEN", "LEN", lambda length: replace(length, name="shorter")),
    Rule("no NAME LEN", "LEN", lambda name, length: replace(length, name="shorter" if name == "longer" else "longer")),
    Rule("NAME a? least? LEN", "LEN", lambda name, length: replace(length, name=_stronger(name, length.name))),
    Rule("LEN least? NAME", "LEN", lambda length, name: replace(length, name=_stronger(name, length.name))),
    Rule("LEN between", "LEN", lambda length: replace(length, name="spacing")),
    Rule("LEN every $", "LEN", lambda length: length),
]
_LOOSE = {"a", "every", "per", "over", "to", "and", ",", "least", "from", "+"}


def _stronger(name: str, other: str) -> str:
    """ "More than an hour apart" is a spacing."""
    return other if other and name in ("shorter", "longer") else name


def read_lengths(tokens: Sequence[Token]) -> list[Measure]:
    """Read words such as "weekly", "every 24 hours", "0.5 to 40 Hz" or "7 and 30 steps"."""
    words = [token for token in tokens if token.kind not in _IDLE or token.kind == "cycle"]
    left = reduce(renamed(words, _WORDS), _RULES)
    lengths = [token.value for token in left if token.kind == "LEN"]
    if not lengths or any(token.kind not in _LOOSE and token.kind not in ("LEN", "cycle") for token in left):
        raise Refusal('give a length such as "5 steps" or "2 weeks"')
    if any(not 1e-12 < abs(count) < 1e12 for length in lengths for count in (length.count, length.high or 1)):
        raise Refusal("it is not a usable length")
    if any(token.kind == "every" for token in left) and tokens[0].kind == "every":
        lengths = [replace(length, name=length.name or "every") for length in lengths]
    return [replace(length, unit=length.unit or lengths[-1].unit) for length in lengths]
