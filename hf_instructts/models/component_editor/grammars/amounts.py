"""Amounts and other numbers, each with what it is for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....core.errors import Refusal
from .lengths import RECURRING_WORDS, UNIT_WORDS, Measure
from .parser import Rule, reduce, renamed
from .tokens import Token, synonyms
from .units import COUNTED, UNITS


@dataclass(frozen=True)
class Quantity:
    """A number in an instruction.

    Args:
        value: The number, or the start of a range; `None` for a bare name such as "the median".
        unit: "" for the series' own, or "%", "x", "sigma", "dB", "bps", "percentile" or "decimals", or one of `UNITS`.
        high: The end of a range.
        name: What it is, such as "alpha" or "total".
        relation: "to", "by", "above", "below", "from" (a range that runs from its start) or "of" (a share that stays).
        per: For a rate, the length that it is for.
        is_signed: Whether it was written with a plus or a minus.
        reference: The statistic that a factor is of, as in "twice the median".
    """

    value: float | None
    unit: str = ""
    high: float | None = None
    name: str = ""
    relation: str = ""
    per: Measure | None = None
    is_signed: bool = False
    reference: str = ""


STATISTICS = synonyms(
    total="totals totalling totaling sum sums summing adds",
    mean="average averages averaging avg mu baseline",
    median="",
    max="maximum peak peaks peaking highest top tops biggest largest",
    min="minimum lowest bottom smallest trough",
    std="sd stdev stddev",
)
_NAMES = STATISTICS | synonyms(
    first="start starts starting begin begins beginning base initial",
    last="end ends ending finish finishes final",
    alpha="α smoothing weight lambda",
    order="polyorder poly polynomial pole poles",
    quality="q",
    threshold="thresh thr cutoff k",
    variance="var",
    amplitude="amp",
    slope="gradient",
    step="steps increments increment multiples multiple nearest closest resolution packs lots tick",
    levels="bins",
    bits="bit",
    knots="",
    rms="",
    snr="",
    span="",
    window="",
    limit="",
)
_KINDS = synonyms(
    x="times fold * factor gain multiplier",
    sigma="σ sigmas sds stds stdevs mad mads z",
    dB="db decibels decibel",
    bps="bp",
    percentile="percentiles pctl pctile centile",
    decimals="decimal dp places place digit digits",
) | {"%": "%", "percent": "%", "pct": "%", "pc": "%"}
_FACTORS = {
    0.5: "halve halved halves halving",
    2: "double doubled doubles doubling twice twofold",
    3: "triple tripled triples tripling treble thrice threefold",
    4: "quadruple quadrupled fourfold",
    5: "quintuple fivefold",
    10: "tenfold",
}
FACTOR_WORDS = {word: ("Q", Quantity(factor, "x")) for factor, words in _FACTORS.items() for word in words.split()}
ZERO_WORDS = "zeros zeroes zeroed zeroing offline blackout nil nought nothing stockout stockouts none"
_WORDS: dict[str, Any] = {
    word: unit for word, unit in UNIT_WORDS.items() if word not in COUNTED - {"point", "points"}
} | RECURRING_WORDS
_WORDS |= dict.fromkeys(COUNTED, ("MEASURE", "")) | {word: ("MEASURE", word) for word in UNITS}
_WORDS |= {word: ("NAME", name) for word, name in _NAMES.items()} | {
    word: ("KIND", kind) for word, kind in _KINDS.items()
}
_WORDS |= FACTOR_WORDS | {word: ("Q", Quantity(0.0, relation="to")) for word in ZERO_WORDS.split()}
_WORDS |= {word: ("Q", Quantity(0.0, "decimals")) for word in "whole integer integers int ints".split()}
_WORDS |= {word: ("Q", Quantity(order, name="order")) for word, order in dict(quadratic=2, cubic=3, quartic=4).items()}
_WORDS |= {word: ("PARTS", n) for word, n in dict(thirds=3, quarters=4, fifths=5, tenths=10, eighths=8).items()}
_WORDS |= synonyms(
    to="reach reaches reaching hit hits hitting -> → into onto become becomes equal equals",
    above="over exceeding exceeds exceed > >= ≥ beyond past larger bigger greater higher more taller deeper",
    below="under < <= ≤ lower less smaller beneath",
    per="/ each every",
    a="an",
    both="± +- +/-",
    half="halfway",
    its="their original current present usual normal what actual previous expected",
)
_WORDS |= {
    "..": "-",
    "through": "-",
    "point": "point",
    "points": "point",
    "pts": "point",
    "step": "step",
    "deviations": "deviation",
    "dev": "deviation",
    "devs": "deviation",
}
_IDLE = frozenset(
    "own grand which capacity rated nameplate feature tail u case qty next "
    "the with about around roughly approximately approx exactly ~ so that it is are be comes come out off "
    "high low deep tall big large size sized height depth magnitude uplift lift increase decrease drop rise "
    "extra additional another just only flat constant fixed value values level ( ) [ ] : = ' \" . in on for "
    "all they number numbers series data overall column say like some or else set scale range interval ratio "
    "rate compounded compounding compound growth too much strong steep they're add plus + down boost bump cut "
    "away reading readings something straight full good further cap capped ceiling floor bound now should "
    "would will gets get lands land make makes subtract divide divided multiply multiplied mul fall falls "
    "falling target typical same have has cover until swings pace delta offset worth swinging many removes "
    "norm inside upper strength side symmetric anything jump random either way direction local signal noise "
    "entire apiece there new run runs sits was were".split()
)
_LOOSE = {
    "a",
    "at",
    "by",
    "of",
    "and",
    ",",
    "as",
    "than",
    "up",
    "above",
    "below",
    "per",
    "its",
    "-",
    "to",
    "point",
    "MEASURE",
    "COLUMN",
}


def _joined(low: Quantity, high: Quantity, relation: str = "") -> Quantity | None:
    if (
        None in (low.value, high.value)
        or low.high is not None
        or high.high is not None
        or (low.name and high.name and low.name != high.name)
    ):
        return None
    if low.unit not in ("", high.unit) and high.unit:
        return None
    return replace(
        high,
        value=low.value,
        high=high.value,
        unit=high.unit or low.unit,
        name=low.name or high.name,
        relation=relation or low.relation,
        is_signed=low.is_signed or high.is_signed,
    )


def _with(**changes: Any) -> Any:
    return lambda quantity: None if any(getattr(quantity, name) for name in changes) else replace(quantity, **changes)


def _kind(quantity: Quantity, kind: str) -> Quantity | None:
    return None if quantity.unit or quantity.value is None else replace(quantity, unit=kind)


def _named(name: str, quantity: Quantity) -> Quantity | None:
    return None if quantity.name or quantity.value is None else replace(quantity, name=name)


def _per(quantity: Quantity, length: Measure | str) -> Quantity | None:
    return (
        None if quantity.per else replace(quantity, per=length if isinstance(length, Measure) else Measure(1, length))
    )


def _share(count: float | None, parts: float) -> Quantity | None:
    return Quantity(100 * (count or 1) / parts, "%") if parts > 1 else None


_RULES = [
    Rule("standard deviation", "NAME", lambda: "std"),
    Rule("NAME deviation", "NAME", lambda name: name if name == "std" else None),
    Rule(
        "MEASURE per MEASURE|UNIT",
        "MEASURE",
        lambda unit, other: "" if other == "second" or other not in UNIT_WORDS else None,
    ),
    Rule(
        "UNIT -? NAME", "Q", lambda unit, name: Quantity(2, name=name) if (unit, name) == ("second", "order") else None
    ),
    Rule("no KIND", "Q", lambda kind: Quantity(0, kind) if kind == "decimals" else None),
    Rule("no MEASURE|COLUMN", "Q", lambda _: Quantity(0, relation="to")),
    Rule("-? of? -? stock|sold -?", "Q", lambda: Quantity(0.0, relation="to")),
    Rule("per cent", "KIND", lambda: "%"),
    Rule("basis point", "KIND", lambda: "bps"),
    Rule("percentage point", "KIND", lambda: ""),
    Rule("pp|ppt", "KIND", lambda: ""),
    Rule("NAME KIND", "NAME", lambda name, kind: name if kind == "x" and name in ("alpha", "quality") else None),
    Rule("KIND KIND", "KIND", lambda first, second: first if first == second else None),
    Rule("NAME to NAME|valley", "NAME", lambda first, _: "swing" if first == "max" else None),
    Rule("NAME - to - NAME|valley", "NAME", lambda first, _: "swing" if first == "max" else None),
    Rule(
        "UNIT -? over|above|on? -? UNIT", "EVERY", lambda first, second: Measure(1, first) if first == second else None
    ),
    Rule("minus|negative", "sign", lambda: -1),
    Rule("sign MEASURE? N", "Q", lambda _, number: Quantity(-number, is_signed=True)),
    Rule("half again as?", "Q", lambda: Quantity(1.5, "x")),
    Rule("N and a half", "N", lambda number: number + 0.5),
    Rule("N per N", "Q", lambda count, parts: _share(count, parts) if count else None),
    Rule("p N", "Q", lambda number: Quantity(number, "percentile")),
    Rule("ORD -? NAME", "Q", lambda order, name: Quantity(order, name=name) if name == "order" else None),
    Rule("ORD and|-|to|per ORD KIND", "Q", lambda low, high, kind: Quantity(low, kind, high)),
    Rule("ORD KIND", "Q", Quantity),
    Rule("N -? PARTS|ORD", "Q", _share),
    Rule("N -? UNIT", "Q", lambda count, unit: _share(count, 4) if unit == "quarter" else None),
    Rule("Q from? NAME", "Q", lambda quantity, name: replace(quantity, name=name) if name == "swing" else None),
    Rule("half a", "N", lambda: 0.5),
    Rule("a? ORD", "Q", lambda parts: _share(1, parts) if parts > 2 else None),
    Rule("a? half", "Q", lambda: _share(1, 2)),
    Rule(
        "per LEN|UNIT|step|point",
        "EVERY",
        lambda length: length if isinstance(length, Measure) else Measure(1, length if length != "point" else "step"),
    ),
    Rule("per N step|point", "EVERY", lambda count: Measure(count, "step")),
    Rule("per N -? UNIT", "EVERY", Measure),
    Rule("N", "Q", Quantity),
    Rule("Q -? KIND", "Q", _kind),
    Rule(
        "Q -? MEASURE",
        "Q",
        lambda quantity, unit: replace(quantity, unit=quantity.unit or unit) if quantity.unit != "%" else None,
    ),
    Rule("Q point|COLUMN", "Q", lambda quantity: quantity),
    Rule(
        "Q NAME $",
        "Q",
        lambda quantity, name: replace(quantity, unit="sigma") if (quantity.unit, name) == ("x", "std") else None,
    ),
    Rule("Q -? NAME !Q|N|of|to|at", "Q", lambda quantity, name: _kind(quantity, "sigma") if name == "std" else None),
    Rule(
        "KIND of? Q",
        "Q",
        lambda kind, quantity: (
            _named("std", quantity)
            if kind == "sigma"
            else _kind(quantity, kind)
            if kind in ("x", "decimals")
            else None
        ),
    ),
    Rule(
        "both Q",
        "Q",
        lambda quantity: replace(
            quantity, value=-abs(quantity.value or 0), high=abs(quantity.value or 0), relation="both"
        ),
    ),
    Rule("between|within Q and|-|to|, Q", "Q", _joined),
    Rule("from Q up? to|- Q", "Q", lambda low, high: _joined(low, high, "from")),
    Rule("Q -|to|, Q", "Q", _joined),
    Rule(
        "Q and Q $", "Q", lambda low, high: _joined(low, high) if not (low.name or high.name or low.relation) else None
    ),
    Rule("Q -? a -? UNIT|step", "Q", _per),
    Rule("Q EVERY", "Q", _per),
    Rule("EVERY Q", "Q", lambda length, quantity: _per(quantity, length)),
    Rule("a UNIT", "Q", lambda unit: _share(1, 4) if unit == "quarter" else None),
    Rule("no|not above than? Q", "Q", _with(relation="below")),
    Rule("no|not below than? Q", "Q", _with(relation="above")),
    Rule("at? most Q", "Q", _with(relation="below")),
    Rule("at? least Q", "Q", _with(relation="above")),
    Rule("Q at most", "Q", _with(relation="below")),
    Rule(
        "Q of? its? NAME $",
        "Q",
        lambda quantity, name: (
            replace(quantity, reference=name) if quantity.unit in ("x", "%") and name in STATISTICS else None
        ),
    ),
    Rule("NAME up? a? of|at|to? a? Q", "Q", _named),
    Rule("Q -? a? NAME", "Q", lambda quantity, name: _named(name, quantity)),
    Rule("Q by|at NAME $", "Q", lambda quantity, name: quantity if name == "last" else None),
    Rule(
        "NAME NAME", "NAME", lambda first, second: first if first == second else second if first == "order" else None
    ),
    Rule("NAME Q", "Q", lambda name, quantity: quantity if name == quantity.name else None),
    Rule("Q of its", "Q", lambda quantity: replace(quantity, relation="of")),
    Rule("Q as", "Q", lambda quantity: replace(quantity, relation="of")),
    Rule("above than? Q", "Q", _with(relation="above")),
    Rule("below than? Q", "Q", _with(relation="below")),
    Rule(
        "within Q",
        "Q",
        lambda quantity: quantity if quantity.high is not None else replace(quantity, relation="below"),
    ),
    Rule("to a? Q", "Q", _with(relation="to")),
    Rule("by a? Q", "Q", _with(relation="by")),
    Rule("at Q", "Q", _with(relation="at")),
    Rule("NAME", "Q", lambda name: Quantity(None, name=name)),
]
_KNOWN = {kind for rule in _RULES for slot in rule.slots for kind in slot.kinds} | {
    "lakh",
    "crore",
    "trillion",
    "iqr",
    "iqrs",
    "sig",
    "significant",
    "hz",
    "hertz",
    "outside",
}


def read_amounts(tokens: Sequence[Token]) -> list[Quantity]:
    """Read words such as "by 20%", "alpha 0.3", "between 0 and 100" or "mean 0 and sd 1"."""
    words = [
        token._replace(kind="Q", value=Quantity(token.value, is_signed=True))
        if token.kind == "N" and token.text[0] in "+-"
        else token
        for token in tokens
    ]
    for index in range(2, len(words)):
        if [token.kind for token in words[index - 2 : index + 1]] == ["plus", "or", "minus"]:
            words[index] = words[index]._replace(kind="±")
    words = renamed([token for token in words if token.kind not in _IDLE], _WORDS)
    # One unknown word right after a number is its unit or its direction, as in "2 GB" and "30% cheaper".
    is_idle = [
        index > 0 and words[index - 1].kind in ("N", "Q", "KIND") and token.kind.isalpha() and token.kind not in _KNOWN
        for index, token in enumerate(words)
    ]
    left = reduce([token for token, idle in zip(words, is_idle, strict=True) if not idle], _RULES)
    amounts = [token.value for token in left if token.kind == "Q"]
    if not amounts or any(token.kind != "Q" and token.kind not in _LOOSE for token in left):
        raise Refusal('give a number, such as "by 10", "by 20%" or "to 1.5 times"')
    return amounts
