"""Edits that set, blank, repair, fill, bound or round the values."""

from typing import Any

from ....core.errors import Refusal
from ....edits import (
    At,
    Clip,
    Copy,
    FillGaps,
    Missing,
    Quantise,
    RandomPoints,
    RandomStretch,
    Repair,
    Round,
    Set,
    SetMissing,
    Stuck,
    Values,
)
from ....edits.operation import Step
from ..grammars.lengths import Measure
from ..grammars.phrases import Phrase
from ..reading import Reading
from .levels import course_fields
from .registry import builds
from .sizes import level_of

_LEVELS = ("mean", "median", "max", "min", "first", "last")
_SOME_GAPS = "5%"
_USUAL_TAIL = 5.0  # percent, at each end, when winsorising


def _method(reading: Reading) -> Any:
    return reading.option(
        backward=r"bfill|back.?fill\w*|backwards?|next (valid|good|known|available)? ?\w+",
        forward=(
            r"ffill\w*|forward.?fill\w*|forwards?|pad|locf|carry\w*|hold\w*|(last|previous|prior|"
            r"preceding) (\w+ )?(value|reading|price|close|observation|sample|point|one)"
        ),
        spline=r"spline\w*|cubic",
        nearest="nearest",
        linear=(
            r"linear\w*|line|lines|(time.weighted )?interp\w*|average of (the |its )?(two "
            r")?(neighbo\w+|points|values|days)|mean of (the |its )?neighbo\w+"
        ),
    )


def _level(reading: Reading) -> Any:
    """Use up a number or a statistic to put in."""
    if named := reading.take(reading.amounts, lambda amount: amount.value is None and amount.name in _LEVELS):
        if reading.says(
            r"local|rolling|moving|neighbo\w+|surrounding|around|same|that|nearby|adjacent|hourly|monthly|weekly|daily|each|window"
        ):
            raise Refusal(
                f"it can put in the {named.name} of the whole series, or repair values from their surroundings"
            )
        return named.name
    amount = reading.amount("", "mean")
    if amount and amount.high is not None:
        raise Refusal("it takes one value, and not a range")
    return amount and level_of(amount)


def faulty_place(reading: Reading) -> Any:
    """Use up the place of an edit that would wipe out the whole series if it had none."""
    if (
        not reading.places
        and not reading.durations
        and (amount := reading.take(reading.amounts, lambda amount: amount.value is not None))
    ):
        if amount.unit == "%":
            reading.says("randomly")
            return RandomPoints(count=f"{amount.value:g}%")
        return Values(**{amount.relation if amount.relation in ("above", "below") else "equal": level_of(amount)})
    phrase = reading.places[0] if reading.places else None
    if phrase and isinstance(phrase.place, At) and phrase.axis == "position" and reading.timeline.times is not None:
        numbers = [moment for moment in phrase.place.moments if isinstance(moment, int)]
        if numbers and not reading.says(r"(steps?|index|indices|idx|rows?|samples?|positions?|points?|t) ?=? ?#?\d+"):
            reading.places[0] = Phrase(Values(equal=numbers), "value")  # in a dated series, "the 210" is a value
    return reading.where(anywhere=True)


@builds({"values.set": "Set Sundays to 0."})
def set_values(reading: Reading) -> Step:
    if len(reading.amounts) > 1 and not reading.places:  # "replace -999 with 0"
        reading.places.append(Phrase(faulty_place(reading), "value"))
    level, source = _level(reading), reading.take(reading.sources, lambda source: isinstance(source, Phrase))
    if level is None and not reading.says(r"zero\w*|clos\w+|shut\w*|stock.?outs?|outage"):
        raise Refusal("say to what")
    fields = course_fields(reading, reading.course()) if reading.courses else {"where": reading.where(anywhere=True)}
    if isinstance(fields["where"], Missing):
        return FillGaps(value=level or 0)
    if (
        fields["where"] is None
        and not reading.has_columns
        and not reading.says("all|every\\w*|whole|entire|constant|throughout")
    ):
        raise Refusal("say which values")
    is_own = isinstance(level, str) and reading.says("its|their|own")
    return Set(to=level or 0, of=source.place if source else fields["where"] if is_own else None, **fields)


@builds({"values.blank": "Set the values above 100 to missing."})
def blank_values(reading: Reading) -> Step:
    is_vague = (
        reading.says("some|random\\w*|few|add|sprinkle|inject")
        and not reading.durations
        and not reading.choices
        and not reading.amounts
        and all(not phrase.place for phrase in reading.places)
    )
    reading.places[:] = [] if is_vague else reading.places
    where = RandomPoints(count=_SOME_GAPS) if is_vague else faulty_place(reading)
    if where is None:
        raise Refusal("say which values")
    if isinstance(where, Missing):
        raise Refusal("an edit keeps every row; fill the gaps, or drop them with pandas: `series.dropna()`")
    return SetMissing(where=where)


@builds({"values.repair": "Replace March 3 to 5 by interpolation."})
def repair_values(reading: Reading) -> Step:
    method, where = _method(reading) or "cycles", faulty_place(reading)
    if where is None or isinstance(where, RandomStretch):
        raise Refusal("say which values")
    return FillGaps(method=method) if isinstance(where, Missing) else Repair(method=method, where=where)


@builds({"gaps.fill": "Fill gaps of up to 6 hours by linear interpolation."})
def fill_gaps(reading: Reading) -> Step:
    if source := reading.take(
        reading.sources, lambda source: isinstance(source, Measure) and source.unit != "weekday"
    ):
        where = reading.where()
        return Copy(
            where=where & Missing() if where and where != Missing() else Missing(), **{source.name: source.length}
        )
    limit = reading.take(reading.amounts, lambda amount: amount.name == "limit")
    method, value = _method(reading), _level(reading)
    if value is None and reading.says(r"zeros?|zeroes"):
        value = 0
    if value is None and method is None and (name := reading.option(median="median", mean="mean|average")):
        if reading.says(r"same|that|hour|weekday|local|rolling|neighbo\w+|surrounding"):
            raise Refusal('it can fill with the mean of the whole series, or follow the cycles: "fill the gaps"')
        value = name
    fields: dict[str, Any] = {"limit": limit and limit.value}
    if length := reading.take(reading.durations, lambda length: length.name != "longer"):
        is_limit = length.name == "limit" or (
            not reading.says(
                r"(gaps?|holes?|dropouts?|ones|runs?) (of|up|that|shorter|under|no|less|<)|short\w*|small|only"
            )
            and method in ("forward", "backward")
        )
        fields["limit" if is_limit else "longest"] = length.length
    reading.take(reading.places, lambda phrase: isinstance(phrase.place, Missing))
    return FillGaps(method=method or "cycles", value=value, where=reading.where(), **fields)


@builds(
    {
        "values.cap": "Cap the values at 500.",
        "values.floor": "Floor the values at 0.",
        "values.clip": "Clip the values between 0 and 100.",
    }
)
def clip_values(reading: Reading) -> Step:
    action = reading.action
    bounds: list[Any] = []
    while amount := reading.take(reading.amounts, lambda amount: amount.value is None) or reading.amount(
        "", "max", "min", "limit", "threshold"
    ):
        is_tail = (
            amount.unit == "%" and not amount.reference and reading.says(r"winsori\w+|percentiles?|tails?|top|bottom")
        )
        ends = [value for value in (amount.value, amount.high) if value is not None]
        if is_tail and len(ends) == 1:
            tail = min(ends[0], 100 - ends[0])
            bounds += [f"p{tail:g}"] * (action != "cap") + [f"p{100 - tail:g}"] * (action != "floor")
        elif is_tail:
            bounds += [f"p{end:g}" for end in ends]
        elif amount.unit == "sigma" and len(ends) == 1:
            bounds += [level_of(amount, -abs(ends[0]))] * (action != "cap") + [level_of(amount, abs(ends[0]))] * (
                action != "floor"
            )
        else:
            bounds += [level_of(amount, end) for end in ends] or [level_of(amount)]
    reading.says("percentile|quantile")
    bounds = [bound for bound in bounds if bound != "mean" or len(bounds) < 3]  # "either side of the mean"
    if not bounds and reading.says(r"winsori\w+"):
        bounds = [f"p{_USUAL_TAIL:g}", f"p{100 - _USUAL_TAIL:g}"]
    if (
        condition := reading.take(
            reading.places,
            lambda phrase: isinstance(phrase.place, Values) and phrase.place.column in (None, *reading.names),
        )
    ) and isinstance(condition.place, Values):
        low, high = (
            next((bound for bound in pair if bound is not None), None)
            for pair in (
                (condition.place.below, condition.place.at_most),
                (condition.place.above, condition.place.at_least),
            )
        )
        if (bound := low if low is not None else high) is None or bounds not in ([], [bound]):
            reading.places.append(condition)
        else:
            action, bounds = "floor" if low is not None else "cap", [bound]
    if len(bounds) == 2:
        low, high = sorted(bounds) if not any(isinstance(bound, str) for bound in bounds) else bounds
        return Clip(lower=low, upper=high, where=reading.where())
    if len(bounds) != 1:
        raise Refusal("give the bound" if not bounds else "it takes a lower and an upper bound")
    is_floor = action == "floor" or (
        action == "clip" and (bounds[0] == 0 or reading.says("floor|lower|least|min|minimum"))
    )
    return Clip(**{"lower" if is_floor else "upper": bounds[0]}, where=reading.where())


@builds({"values.round": "Round to the nearest 10."})
def round_values(reading: Reading) -> Step:
    if reading.says("significant|sig"):
        raise Refusal("it rounds to decimals or to multiples")
    if count := reading.take(reading.amounts, lambda amount: amount.name in ("bits", "levels") and amount.value):
        levels = int(count.value or 0)
        return Quantise(levels=2 ** min(levels, 53) if count.name == "bits" else levels, where=reading.where())
    direction = reading.option(up=r"up|upwards?|ceil\w*", down=r"down|downwards?|floor\w*|trunc\w*") or "nearest"
    reading.take(reading.amounts, lambda amount: amount.value is None and amount.name == "step")
    amount = reading.amount("step", "")
    if (
        amount is None
        or amount.unit == "decimals"
        or (not amount.name and not amount.relation and reading.says(r"round ?\("))
    ):
        return Round(decimals=int(amount.value or 0) if amount else None, direction=direction, where=reading.where())
    if amount.unit not in ("", "%") or (amount.unit and not reading.says("half|quarter|tenth")):
        raise Refusal("it rounds to decimals or to multiples")
    return Round(step=(amount.value or 0) / (100 if amount.unit else 1), direction=direction, where=reading.where())


@builds({"fault.stuck": "Hold the value from step 100 to 150."})
def hold_value(reading: Reading) -> Step:
    reading.take(reading.courses, lambda course: course.kinds <= {"hold"} and not course.length)
    reading.take(reading.amounts, lambda amount: amount.value is None and amount.name in ("first", "last"))
    level = reading.number()
    is_start = (
        bool(reading.places)
        and not reading.durations
        and (reading.places[0].is_random or reading.places[0].axis == "position")
    )
    if (where := reading.onward() if is_start else reading.where(anywhere=True)) is None:
        raise Refusal("say where, or for how long")
    return Stuck(where=where) if level is None else Set(to=level, where=where)
