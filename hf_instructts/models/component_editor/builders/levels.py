"""Raising and lowering the values: at once, along a course, or at a compound rate."""

from dataclasses import replace
from typing import Any

from ....core.errors import Refusal
from ....core.timeline import SECONDS
from ....edits import AddTrend, Between, Change, Fade, Grow, Lasting, Ramp, RandomStretch, Recover, Rescale, Set, V
from ....edits.lengths import grid_steps
from ....edits.operation import Step
from ..grammars.amounts import Quantity
from ..grammars.courses import Course
from ..reading import Reading
from .registry import builds
from .sizes import as_size, factor_of, sized, vague_size

_HALF_LIVES_IN_A_DECAY = 4  # "decays over 8 weeks" leaves a sixteenth by then


def course_fields(reading: Reading, course: Course | None) -> dict[str, Any]:
    """Use up the place and the course, as the `where` and `shape` of an operation."""
    if course is None and reading.says(r"gradual\w*|ramp\w*|steadily|progressively"):
        course = Course(frozenset({"ramp"}))
    if course is None:
        return {"where": reading.onward() if reading.says(r"permanent\w*") else reading.where()}
    reading.says(r"gradual\w*|ramp\w*|recover\w*|exponential\w*|temporar\w+")
    kinds = course.kinds | ({"hold"} if reading.says(r"permanent\w*") else set())
    phrase = reading.places[0] if reading.places else None
    if not kinds and course.length and not course.until and not reading.says("over|across|linear\\w*|evenly"):
        reading.durations.append(course.length)
        return {"where": reading.where()}
    if kinds <= {"hold"} and not course.length and not course.until:
        return {"where": reading.onward() if kinds else reading.where()}
    is_open = phrase is not None and phrase.start is not None and not phrase.covers
    start = phrase and (phrase.start or phrase.place)
    if "v" in kinds:
        if phrase and course.length:
            reading.places.pop()
            return {"where": Lasting(start=start, length=course.length.length), "shape": V()}
        return {"where": _until(reading, start, course) if course.until else reading.where(), "shape": V()}
    if kinds & {"recover", "half", "constant"}:
        return _recovery(reading, course, start if is_open else None)
    if "exponential" in kinds:
        raise Refusal('for compound growth, give a rate, as in "grow by 2% a month"')
    if course.until:
        return {"where": _until(reading, start, course), "shape": Ramp(hold=True)}
    duration = reading.take(reading.durations, lambda length: not length.name)
    length = course.length or duration
    if course.length and duration:
        reading.durations.append(duration)
    is_start = phrase is None or is_open or phrase.is_moment or phrase.is_random
    if length:
        where = reading.onward()
        return {
            "where": where,
            "shape": Ramp(
                over=length.length, hold="hold" in kinds or (not phrase or (not is_start and not phrase.covers))
            ),
        }
    return {"where": reading.onward(), "shape": Ramp(hold="hold" in kinds)}


def _until(reading: Reading, start: Any, course: Course) -> Between:
    reading.places.clear()
    return Between(start=start, end=course.until and course.until.place)


def _recovery(reading: Reading, course: Course, start: Any) -> dict[str, Any]:
    """A shock starts at its place. One that is only said to start there is over at once."""
    kinds, length = course.kinds, course.length
    if not (length or course.until) and reading.places and not reading.places[0].covers:
        length = reading.take(reading.durations)
    if start and not reading.durations:
        reading.places.clear()
        where = start
    elif reading.places and reading.places[0].is_random and not reading.durations:
        where = RandomStretch(length=1, of=reading.places.pop().place)
    elif (where := reading.where()) is None and (length or course.until):
        raise Refusal("say when the shock comes")
    if course.until:
        return {"where": where, "shape": Recover(until=course.until.place)}
    if length is None:
        if where is not None and (start or reading.longest_stretch(where) <= reading.rows_in_a_day):
            raise Refusal('say how long the recovery takes, as in "recovering over 6 months"')
        return {"where": where, "shape": Fade()}
    if kinds & {"half", "constant", "exponential"}:
        share = 1 if "half" in kinds else 0.693147 if "constant" in kinds else 1 / _HALF_LIVES_IN_A_DECAY
        return {"where": where, "shape": Recover(half_life=replace(length, count=length.count * share).length)}
    return {"where": where, "shape": Recover(over=length.length)}


@builds({"level.up": "Raise March 2024 by 20%.", "level.down": "Drop 40% in March 2022 and recover over 12 months."})
def change_level(reading: Reading) -> Step | list[Step]:
    sign = -1 if reading.action.endswith("down") or reading.part == "dip" else 1
    timeline = reading.timeline
    if reading.is_waveform and reading.says("heart ?rate|pulse|bpm|frequency|tempo|pace"):
        raise Refusal(
            'this is a waveform, so its values are no rate; to change the pace, say "make the cycle 20% faster"'
        )
    amount = sized(reading, "total", "mean", "max", "min", "amplitude", "first", "last")
    fields = course_fields(reading, reading.course())
    if amount is None:
        return Change(by=vague_size(reading, sign), **fields)
    value = amount.value or 0
    if amount.is_signed and amount.unit != "x":
        if (amount.high or value) > 0 and sign < 0:
            raise Refusal("its sign and its words point different ways")
        sign = -1 if (amount.high or value) < 0 else sign
    if (
        amount.per
        and amount.unit in ("%", "x")
        and abs(amount.per.count * SECONDS.get(amount.per.unit or "", 0))
        and reading.says("compound\\w*|grow\\w*|cumulative\\w*|further|another|additional")
    ):
        return _grow(amount, sign, fields["where"])
    if (
        amount.per
        and not (amount.unit == "" and abs(grid_steps(amount.per.length, timeline) - 1) < 0.01)
        and not (
            amount.unit == "%"
            and amount.per.count == 1
            and fields["where"]
            and not isinstance(fields["where"], Between)
        )
    ):
        raise Refusal(
            'that could be one lasting change or a growing one; say "raise it by 5%" or "grow it by 5% a year"'
        )
    if amount.high is not None and (amount.relation == "from" or isinstance(fields.get("shape"), Ramp)):
        return _from_to(amount, sign, fields)
    if (
        amount.unit == ""
        and (amount.relation == "to" or amount.name in ("total", "mean", "max", "min"))
        and amount.relation != "by"
    ):
        return _to_target(reading, amount, fields)
    if amount.name == "total":
        raise Refusal('give the new total, as in "so that it totals 6000"')
    if amount.unit == "x" and amount.high is None:
        return Change(by=f"{factor_of(amount, sign > 0):.15g}x", **fields)
    return Change(by=as_size(amount, sign), **fields)


def _from_to(amount: Quantity, sign: int, fields: dict[str, Any]) -> list[Step]:
    """ "From 5% to 20%" is 5% at once, and the rest along a ramp."""
    first, last = (
        (value if amount.is_signed or amount.unit == "x" else sign * value)
        for value in (amount.value or 0, amount.high or 0)
    )
    if not isinstance(fields.get("shape"), Ramp):
        if amount.unit:
            raise Refusal('say "gradually" for a ramp, or give one amount')
        return [Change(by=(amount.high or 0) - (amount.value or 0), **fields)]
    if amount.unit == "%":
        first, last = 1 + first / 100, 1 + last / 100
    if amount.unit not in ("", "%", "x") or (amount.unit and first <= 0):
        raise Refusal("give the ramp in the series' units or in percent")
    base = Change(by=f"{first:.15g}x" if amount.unit else first, where=fields["where"])
    ramp = Change(by=f"{last / first:.15g}x" if amount.unit else last - first, **fields)
    return [ramp] if first == (1 if amount.unit else 0) else [base, ramp]


def _to_target(reading: Reading, amount: Quantity, fields: dict[str, Any]) -> Step:
    where = fields["where"]
    if isinstance(fields.get("shape"), Ramp) and amount.name != "total":
        if amount.is_signed:
            return Change(by=amount.value or 0, **fields)
        return (
            AddTrend(to=amount.value, where=where, hold=fields["shape"].hold)
            if amount.value
            else Change(by="0x", **fields)
        )
    if not amount.name and (amount.value == 0 or (where and reading.longest_stretch(where) <= 1)):
        return Set(to=amount.value or 0, **fields)
    name: Any = amount.name if amount.name in ("total", "max", "min", "first", "last") else "mean"
    return Rescale(
        statistic=name,
        to=amount.value,
        by="shifting" if name == "mean" and not reading.says(r"scal\w+") else "scaling",
        **fields,
    )


def _grow(amount: Quantity, sign: int, where: Any) -> Grow:
    value = amount.value or 0
    rate = (value - 1) * 100 if amount.unit == "x" else value if amount.is_signed else sign * value
    return Grow(rate=f"{rate:.12g}%", per=amount.per.length if amount.per else "1 year", where=where)


@builds({"growth.up": "Grow it by 5% a year from 2024 on.", "growth.down": "Shrink it by 2% a month."})
def grow(reading: Reading) -> Step:
    sign, amount = -1 if reading.action.endswith("down") else 1, sized(reading)
    reading.says(r"exponential\w*|cumulative\w*|gradually")
    if amount and not amount.per:
        per = reading.take(reading.periods) or reading.take(reading.durations, lambda length: length.name == "every")
        amount = replace(amount, per=per)
    if amount is None or not amount.per or amount.high is not None:
        raise Refusal("give one rate, and the time that it is for")
    reading.take(reading.courses, lambda course: course.kinds <= {"ramp", "exponential"} and not course.length)
    if amount.unit == "":
        return AddTrend(rise=as_size(amount, sign), per=amount.per.length, where=reading.onward())
    return _grow(amount, sign, reading.onward())
