"""Edits that add a trend, a cycle, events or noise."""

from dataclasses import replace
from typing import Any

from ....core.errors import Refusal
from ....edits import AddCycle, AddNoise, AddShifts, AddSpikes, AddTrend, Change, Lasting, Ramp, Values
from ....edits.operation import Step
from ..configuration_component_editor import EVENTS
from ..grammars.counts import Choice
from ..reading import Reading
from .levels import change_level, course_fields, grow
from .parts import DIRECTIONS, curve_of
from .registry import builds
from .sizes import as_size, sized, vague_size

_WAVES = {"square": "square", "saw": "sawtooth", "triangle": "triangular"}
_SOME_EVENTS = 4
_LONGEST_EVENT = 0.25  # of the series: a longer stretch is where an event lies, and not how long it lasts


@builds(
    {
        "trend.add trend.add_up trend.have_up": "Add an upward trend of 0.5 per step.",
        "trend.add_down trend.have_down": "Add a downward drift of 20 from step 100 on.",
    }
)
def add_trend(reading: Reading) -> Step | list[Step]:
    sign, curve = -1 if reading.action.endswith("down") else 1, curve_of(reading)
    if any(amount.unit in ("%", "x") and amount.per for amount in reading.amounts) and curve != "linear":
        return grow(reading)
    amount, course = sized(reading, "slope", "total", "max", "last"), reading.course()
    reading.says(r"gradual\w*|ramp\w*|cumulative\w*")
    if course and course.kinds - {"ramp", "hold", "exponential"}:
        raise Refusal("a trend does not go away again; ask for a rise or a fall with a recovery")
    if course and course.length:
        reading.durations.append(course.length)
    if (
        amount
        and amount.unit == "%"
        and not amount.per
        and curve in (None, "linear")
        and not reading.action.startswith("have")
    ):
        where = reading.onward()
        last = amount.high if amount.high is not None and not amount.value else amount.value or 0
        return Change(
            by=as_size(replace(amount, value=last, high=None), -1 if last < 0 else sign),
            where=where,
            shape=Ramp(hold=bool(course and "hold" in course.kinds)),
        )
    fields: dict[str, Any] = {
        "curve": curve,
        "instead": reading.action.startswith("have"),
        "hold": bool(course and "hold" in course.kinds),
    }
    if reading.durations and not reading.places:
        fields["where"] = Lasting(start=0, length=reading.length())
    else:
        fields["where"] = reading.onward()
    if amount is None:
        return AddTrend(
            rise=None if reading.action == "add" and not reading.degree else vague_size(reading, sign), **fields
        )
    if amount.high is not None and (amount.relation == "from" or not amount.value):
        rise = amount.high - (amount.value or 0)
        amount, sign = replace(amount, value=rise, high=None, relation="by"), -1 if rise < 0 else sign
    per = amount.per.length if amount.per else 1 if reading.says("slope|gradient") else None
    is_added = amount.is_signed or reading.says(r"drift\w*|offset|bias|extra|error")
    if (amount.relation == "to" or amount.name in ("max", "last")) and not amount.unit and not per and not is_added:
        return AddTrend(to=amount.value, **fields)
    return AddTrend(rise=as_size(amount, -1 if (amount.value or 0) < 0 else sign), per=per, **fields)


@builds({"season.add season.have": "Add a cycle with period 24 and amplitude 5."})
def add_cycle(reading: Reading) -> list[Step]:
    amount, choice = sized(reading, "amplitude", "swing", "max"), reading.take(reading.choices)
    if amount and amount.name == "swing":
        amount = replace(amount, value=(amount.value or 0) / 2)
    periods = [period.length for period in reading.periods] or [None]
    reading.periods.clear()
    is_count = choice and isinstance(choice.count, int) and (choice.count > 1 or reading.says("cycle"))
    fields = {
        "amplitude": as_size(amount) if amount else vague_size(reading),
        "wave": next((_WAVES[shape] for shape in reading.shapes if shape in _WAVES), "sine"),
        "repeats": choice.count if choice and is_count and periods == [None] else None,
        "proportional": "prop" in reading.shapes,
        "unless_present": reading.action == "have" and not (amount or reading.shapes),
    } | course_fields(reading, reading.course())
    return [AddCycle(period=period, **fields) for period in periods]


@builds(
    {f"{part}.add {part}.add_many {part}.have": f"Add 3 {part}s of 50, at least 20 steps apart." for part in EVENTS}
    | {
        "shift.add shift.add_up shift.have_up": "Add a level shift of 5 at step 80.",
        "shift.add_down shift.have_down": "Add a downward level shift of 5 at step 80.",
    }
)
def add_events(reading: Reading) -> Step | list[Step]:
    is_shift, phrase = reading.part == "shift", reading.places[0] if reading.places else None
    if is_shift:
        reading.take(reading.courses, lambda course: course.kinds <= {"hold"} and not course.length)
        reading.says(r"permanent\w*|(no|never) recover\w*")
    elif not reading.says("gradual\\w*|slow\\w*"):  # a spike comes back by itself
        reading.take(
            reading.courses,
            lambda course: (
                course.kinds == {"recover"} and not (course.until or (course.length and course.length.count > 1))
            ),
        )
    is_share = any(amount.unit in ("%", "x") for amount in reading.amounts)
    if reading.courses or (not is_shift and reading.says(r"permanent\w*")):
        return change_level(reading)
    if is_shift and is_share and phrase and phrase.place and not phrase.is_random and not reading.choices:
        if not (phrase.covers or phrase.start or reading.durations):
            reading.places[0] = replace(phrase, is_moment=True, axis="date")
        reading.text += ", permanently" * (not reading.durations)
        return change_level(reading)
    amount, choice = sized(reading, "amplitude", "max", "min"), reading.take(reading.choices) or Choice()
    if amount and amount.per:
        raise Refusal("only a trend has a rate")
    direction = "down" if reading.action.endswith("down") else "up" if is_shift else DIRECTIONS[reading.part]
    if (amount and amount.relation == "both") or reading.says(
        "either (direction|way|sign)|both directions|up (and|or) down|random "
        "(sign|direction)s?|positive (and|or) negative"
    ):
        direction = "both"
    elif amount and amount.is_signed:
        direction = "down" if (amount.value or 0) < 0 else "up"
    elif reading.part == "outlier":
        direction = reading.option(up="positive|upward", down="negative|downward") or "both"
    reading.says(r"randomly|temporar\w+|uniform")
    spacing = reading.take(reading.durations, lambda length: length.name == "spacing")
    every = reading.take(reading.periods) or reading.take(reading.durations, lambda length: length.name == "every")
    width, phrase = reading.take(reading.durations, lambda length: not length.name), reading.take(reading.places)
    where = phrase and (
        phrase.start if phrase.start and width and not choice.count and not phrase.covers else phrase.place
    )
    is_many = reading.action == "add_many" or (reading.action == "have" and not is_shift)
    has_own_spots = (
        phrase is not None
        and phrase.place is not None
        and not phrase.is_random
        and (phrase.is_moment or phrase.axis in ("weekday", "other"))
    )
    count = (
        choice.count
        if choice.count is not None
        else _SOME_EVENTS
        if is_many and not every and not has_own_spots
        else None
    )
    if phrase and phrase.is_random:
        count = count or 1
    fills = bool(
        phrase
        and where
        and not isinstance(where, Values)
        and (
            phrase.covers
            or (phrase.axis == "weekday" and not phrase.is_moment)
            or (is_share and phrase.axis == "date" and not is_shift)
        )
        and count in (None, 1)
        and not (width or every or phrase.is_random)
    )
    fills = (
        fills
        and where is not None
        and (is_shift or reading.longest_stretch(where) <= _LONGEST_EVENT * reading.timeline.length)
    )
    is_target = (
        amount is not None
        and not amount.unit
        and amount.high is None
        and not amount.is_signed
        and (amount.relation == "to" or amount.name in ("max", "min"))
    )
    fields: dict[str, Any] = {
        "size": as_size(amount) if amount and not is_target else vague_size(reading),
        "to": amount.value if amount and is_target else None,
        "direction": direction,
        "count": None if fills or (count == 1 and has_own_spots and phrase and phrase.axis == "weekday") else count,
        "per": choice.per and choice.per.length,
        "spacing": spacing and spacing.length,
        "every": every and every.length,
        "width": width and width.length_or_range,
        "fill": fills,
        "where": where,
        "unless_present": reading.action.startswith("have") and not (amount or choice.count or every or width),
    }
    if is_shift:
        return AddShifts(**fields)
    is_rounded = reading.says(r"smooth|gaussian|bell\w*|hump|rounded|\w*celerations?") or amount is None
    return AddSpikes(rounded=is_rounded and bool(width or fills), **fields)


@builds({"noise.add noise.have": "Add noise with standard deviation 2."})
def add_noise(reading: Reading) -> Step:
    kind = reading.option(
        uniform=r"uniform\w*|rectangular|up to .* either way|u(?=\()",
        heavy=r"(heavy|fat).?tail\w*|student\S*|t.distribut\w+",
        laplace=r"laplac\w+",
        pink="pink|1/f|flicker",
        random_walk=r"random.walk|brown\w*",
    )
    kind = "heavy-tailed" if kind == "heavy" else kind or ("autocorrelated" if "red" in reading.shapes else "gaussian")
    reading.says("correlated" if "red" in reading.shapes else "randomly")
    mean = reading.take(reading.amounts, lambda amount: amount.name == "mean")
    amount, offset = (
        sized(reading, "std", "variance", "amplitude", "rms", "snr", "max"),
        mean.value or 0.0 if mean else 0.0,
    )
    size: Any = vague_size(reading)
    if amount and amount.per:
        raise Refusal("only a trend has a rate")
    if amount and amount.high is not None and reading.courses and not amount.value:  # "from 0 up to 2"
        amount = replace(amount, value=amount.high, high=None)
    if amount and amount.high is not None and not amount.name and (kind == "uniform" or (amount.value or 0) < 0):
        if kind != "gaussian" or not reading.says("gaussian|normal|white"):
            kind = "uniform"
        low, high = amount.value or 0, amount.high
        size = as_size(replace(amount, value=(high - low) / (12**0.5 if kind == "uniform" else 2), high=None))
        offset += (low + high) / 2 * (not amount.unit)
    elif amount:
        value = abs(amount.value or 0) ** 0.5 if amount.name == "variance" else amount.value or 0
        value /= 3**0.5 if kind == "uniform" and amount.name in ("", "amplitude", "max") and amount.unit != "dB" else 1
        size = (
            f"{value:g} dB" if amount.name == "snr" or amount.unit == "dB" else as_size(replace(amount, value=value))
        )
    course = reading.course()
    is_growing = reading.says(r"(grow\w*|increas\w+|ris\w+|worse|louder|bigger|larger) .*(time|end)|heteroscedastic")
    if course or is_growing:
        fields = course_fields(reading, course) if course else {"where": reading.onward(), "shape": Ramp()}
    else:
        fields = {"where": reading.where(anywhere=True)}
    is_proportional = ("prop" in reading.shapes and not is_growing) or reading.says(
        r"multiplicative|proportion\w*|either way"
    )
    return AddNoise(
        size=size,
        kind=kind,
        mean=offset,
        proportional=is_proportional,
        unless_present=reading.action == "have" and not amount,
        **fields,
    )
