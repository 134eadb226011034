"""Edits that turn the values into something else: logarithms, returns, other units, or other columns' worth."""

from ....core.errors import Refusal
from ....edits import (
    Absolute,
    Change,
    Combine,
    Cumulative,
    Difference,
    Drawdown,
    Exp,
    Flag,
    Invert,
    Log,
    Missing,
    PercentChange,
    Power,
    Profile,
)
from ....edits.operation import Step
from ..grammars.tokens import tokenise
from ..grammars.units import UNITS, conversion, unit_in_name
from ..reading import Reading
from .registry import builds
from .values import faulty_place

_LARGE_UNITS = dict(hundreds=1e2, thousands=1e3, millions=1e6, billions=1e9)


@builds(
    {
        "transform.log": "Take the logarithm.",
        "transform.exp transform.sqrt transform.abs": "Take the absolute values.",
        "transform.invert": "Flip the sign.",
    }
)
def transform(reading: Reading) -> Step:
    action, text = reading.action, reading.text.lower().replace(" ", "")
    if action == "log":
        reading.amounts[:] = [amount for amount in reading.amounts if amount.value not in (1, 2, 10)]
        base = (
            10
            if "log10" in text or "base10" in text or "base-10" in text
            else 2
            if "log2" in text or "base2" in text
            else None
        )
        return Log(
            base=base,
            offset=1 if any(word in text for word in ("1p", "+1", "1+", "plus1", "plusone")) else 0,
            where=reading.where(),
        )
    if action == "invert":
        if reading.says(r"reciprocal|one over|1 ?/ ?\w+"):
            return Power(exponent=-1, where=reading.where())
        reading.take(
            reading.amounts, lambda amount: amount.value in (0, -1) or (amount.value is None and amount.name == "mean")
        )
        return Invert(around="mean" if reading.says("mean|average") else "zero", where=reading.where())
    reading.says(r"exponential\w*")
    if action == "exp" and (reading.says(r"log1p|log10|log2") or "expm1" in text):
        raise Refusal("it takes e to the power of each value")
    if action != "sqrt":
        return (Exp if action == "exp" else Absolute)(where=reading.where())
    exponent = reading.option(**{"0.5": "sqrt|square.?roots?", "2": "squared?"})
    if exponent is None:
        raise Refusal("it takes the square root or the square")
    return Power(exponent=exponent, where=reading.where())


@builds({"transform.difference": "Take first differences.", "transform.returns": "Convert to percentage changes."})
def difference(reading: Reading) -> Step | list[Step]:
    lag = (
        reading.length()
        or reading.option(
            **{"1_year": "yoy|year.o\\w+.year", "1_week": "wow|week.o\\w+.week", "1_month": "mom|month.o\\w+.month"}
        )
        or 1
    )
    if lag == 1 and reading.places and reading.says("vs|versus|against|compared|than|since|from the"):
        raise Refusal('give the lag as a length, as in "the difference over 7 days"')
    reading.durations[:] = [length for length in reading.durations if length.length != lag]  # "week over week"
    if reading.action == "difference":
        return [Difference(lag=lag, where=reading.where())] * (2 if reading.says("second|twice") else 1)
    unit = reading.option(log=r"log\w*|continuously", percent=r"percent\w*|%") or "fraction"
    return PercentChange(lag=lag, unit=unit, where=reading.where())


@builds({"transform.cumulate": "Take the running total."})
def cumulate(reading: Reading) -> Step:
    period = reading.take(reading.periods, lambda period: period.count == 1)
    reading.says("cumulative")
    if reading.says(r"cumulative returns?|product|compound\w*|median|std"):
        raise Refusal("it can take the running total, maximum, minimum or mean")
    reading.amounts[:] = [amount for amount in reading.amounts if amount.value is not None]
    name = (
        reading.option(max=r"(cum)?max\w*|peak|high\w*", min=r"(cum)?min(imum)?|low\w*", mean="mean|average")
        or "total"
    )
    per = period.unit if period else reading.option(year="ytd|year.to.date", month="mtd|month.to.date")
    return Cumulative(statistic=name, per=per, where=reading.where())


@builds(
    {"transform.drawdown": "Take the drawdown from the running peak.", "transform.flag": "Give 1 if above 26, else 0."}
)
def derive(reading: Reading) -> Step:
    reading.amounts[:] = [
        amount
        for amount in reading.amounts
        if amount.value not in (None, 0, 1) or amount.relation in ("above", "below")
    ]
    if reading.action == "drawdown":
        return Drawdown(unit="percent" if reading.says(r"percent\w*|%|pct") else "fraction", where=reading.where())
    if (place := faulty_place(reading)) is None:
        raise Refusal("say which points get a 1")
    return Flag(when=place)


@builds({"values.profile": "Fill the gaps with the median for that hour of the day."})
def profile(reading: Reading) -> Step:
    reading.periods.clear()
    reading.amounts[:] = [amount for amount in reading.amounts if amount.value is not None]
    has_hour, has_day = (
        reading.says(r"hours?|hourly|time of (the )?day|daily (profile|shape|curve)"),
        reading.says(r"dow|weekdays?|day.of.(the.)?week|weekly"),
    )
    by = (
        "time of week"
        if has_hour and has_day
        else "time of day"
        if has_hour
        else "day of week"
        if has_day
        else reading.option(month="months?|monthly")
    )
    if by is None:
        raise Refusal("say whether by hour of the day, day of the week or month")
    where, subtracts = (
        reading.where(),
        reading.says(r"subtract\w*|minus|deviations?|anomal(y|ies) (from|against|vs)|remove|take (off|out|away)"),
    )
    if where is None and reading.says(r"fill\w*|impute|gaps?|missing|nans?"):
        where = Missing()
    return Profile(by=by, statistic="median" if reading.says("median") else "mean", subtract=subtracts, where=where)


@builds({"columns.add columns.subtract columns.multiply columns.divide columns.set": "Subtract solar from load."})
def combine(reading: Reading) -> Step:
    other, amount = reading.take(reading.sources, lambda source: isinstance(source, str)), reading.amount()
    if other is None or not reading.has_columns or other in reading.names:
        raise Refusal("name the column to edit, and the other one")
    if amount and (amount.unit not in ("", "%", "x") or amount.high is not None or amount.per):
        raise Refusal("give the factor as a number or a percentage")
    factor = (amount.value or 0) / (100 if amount.unit == "%" else 1) if amount else 1.0
    return Combine(how=reading.action, other=other, factor=factor, where=reading.where())


@builds({"transform.convert": "Convert from Celsius to Fahrenheit."})
def convert(reading: Reading) -> list[Change]:
    where, size = reading.where(), reading.option(**{name: f"{name}|{name[:-1]}" for name in _LARGE_UNITS})
    reading.amounts[:] = [amount for amount in reading.amounts if amount.value is None]
    if size:
        return [Change(by=f"{1 / _LARGE_UNITS[size]:g}x", where=where)]
    words = ["kelvin" if token.kind == "k" else token.kind for token in tokenise(reading.text)]
    units = list(dict.fromkeys(UNITS[word] for word in words if word in UNITS))
    spelling = {UNITS[word]: word for word in words if word in UNITS}
    named = [spelling[unit] for unit in units]
    if len(named) == 2 and (
        reading.says("instead of|rather than|not") or ("from" in words and words.index("from") > words.index(named[0]))
    ):
        named.reverse()
    if len(named) == 1 and len(own := {unit_in_name(name) for name in reading.names} - {None}) == 1:
        named.insert(0, own.pop() or "")
    elif named and len(named) == 1 and named[0] in UNITS and UNITS[named[0]][0] == "temperature":
        named.insert(0, "f" if UNITS[named[0]] == UNITS["c"] else "c")
    if len(named) != 2 or not (found := conversion(*named)) or found == (1, 0):
        raise Refusal('name both units, or give the factor, as in "divide by 1000"')
    return [Change(by=f"{found[0]:.13g}x", where=where)] * (found[0] != 1) + [Change(by=found[1], where=where)] * bool(
        found[1]
    )
