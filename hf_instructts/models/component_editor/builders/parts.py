"""Edits of the parts that a series has, and what is to be kept."""

import re
from dataclasses import replace
from typing import Any

from ....core.errors import Refusal
from ....edits import (
    AllowNegative,
    Baseline,
    BendTrend,
    HighPass,
    Isolate,
    Keep,
    KeepMean,
    KeepTotal,
    KeepWithin,
    LowerVariability,
    MakeProportional,
    Noise,
    Remove,
    RetimeCycle,
    Rolling,
    Roughen,
    Scale,
    Season,
    Shifts,
    Smooth,
    Spikes,
    Swings,
    Trend,
    Volatility,
    Wander,
)
from ....edits.lengths import grid_steps
from ....edits.operation import Step
from ....edits.parts.base import Part
from ..configuration_component_editor import EVENTS
from ..grammars.counts import Choice
from ..reading import Reading
from .levels import course_fields
from .registry import builds
from .sizes import VAGUE_FACTORS, as_size, factor_of, sized

DIRECTIONS: dict[str, Any] = {
    "spike": "up",
    "dip": "down",
    "outlier": "both",
    "peak": "up",
    "trough": "down",
    "shift": "both",
}
_CURVES: dict[str, Any] = {"linear": "linear", "curved": "accelerating", "easing": "levelling"}
_NOUNS = dict(
    trend="trend",
    season="weekly cycle",
    shift="level shifts",
    spike="spikes",
    dip="dips",
    outlier="outliers",
    noise="noise",
    peak="peaks",
    trough="troughs",
    swing="swings",
)
_WIDE = r"slumps?|surges?|decelerations?|humps?|downturns?"
_ONE_EVENT = r"(?:the|that|this)(?: \w+){0,3} (?:spike|dip|drop|outlier|slump|surge|peak|trough|bump|glitch|anomaly)"
_ECG = re.compile(r"(?<![a-z])(ecg|ekg|qrs|lead|mv)(?![a-z])")
_ECG_CUTOFF = "0.5 Hz"  # the usual one. It would take the breaths out of a respiration trace.


def curve_of(reading: Reading) -> Any:
    """The curve that the clause gives a trend, or `None`."""
    if reading.says(r"parabol\w+|quadratic\w*|exponential\w*"):
        return "accelerating"
    return next((_CURVES[shape] for shape in reading.shapes if shape in _CURVES), None)


def season_of(reading: Reading) -> Season:
    """Use up the periods and the choice, as the cycles that are meant."""
    periods, choice = (
        [period.length for period in reading.periods],
        reading.take(reading.choices, lambda choice: choice.order),
    )
    reading.periods.clear()
    if choice and choice.order not in ("largest", "smallest"):
        raise Refusal("name a cycle by its period, or a stretch of time by its steps or dates")
    return Season(
        period=tuple(periods),
        **({"order": choice.order, "count": choice.count, "skip": choice.skip} if choice else {}),
    )


def part_of(reading: Reading) -> Part:
    """Use up what says which part is meant."""
    name = reading.part
    if name in ("trend", "noise") and reading.says(r"the wander") and not reading.says(r"baseline|trend|drift|noise"):
        return Wander()
    if name == "trend":
        return (
            Baseline()
            if reading.says(r"wander\w*")
            else Trend(linear=curve_of(reading) == "linear" and reading.action == "remove")
        )
    if name in ("season", "noise"):
        return season_of(reading) if name == "season" else Noise()
    if name == "swing" or (name in ("peak", "trough") and not reading.choices):
        is_seasonal = reading.periods or reading.says(r"season\w*|cycl\w+|wave\w*|oscillat\w+")
        side: Any = "both" if name == "swing" else f"{name}s"
        return Swings(side=side, season=season_of(reading) if is_seasonal else None)
    reading.says(r"permanent\w*|temporar\w+|recovers?")
    choice = (reading.take(reading.choices) if reading.action != "fewer" else None) or Choice()
    least = reading.take(reading.amounts, lambda amount: amount.relation == "above" and amount.unit in ("", "sigma"))
    if threshold := reading.take(
        reading.amounts,
        lambda amount: (
            reading.action == "remove" and (amount.unit == "sigma" or amount.name == "threshold") and amount.value
        ),
    ):
        least = replace(threshold, unit="sigma")
    if (
        least
        and least.unit == ""
        and (reading.says("above|over|exceed\\w*") and not reading.says("larger|bigger|taller|than"))
        and name != "shift"
    ):
        raise Refusal('that could be their height or their value; say "spikes larger than 35" or "values above 35"')
    fields: dict[str, Any] = {
        "count": choice.count,
        "order": choice.order or "largest",
        "skip": choice.skip or None,
        "larger_than": least and as_size(least),
    }
    if name == "shift":
        keeps_end = reading.says(
            r"(earlier|older|old|first|previous|pre\w*|before) \w* ?(data|part|values|readings|"
            r"segment|section|half)|match the (later|new|current|recent|level after)"
        )
        return Shifts(
            anchor="end" if keeps_end and reading.says("up to|match\\w*|align\\w*|in line") else "start", **fields
        )
    if reading.says(_WIDE):
        fields["width"] = "wide"
    return Spikes(direction=DIRECTIONS[name], assumed=bool(reading.places) and reading.says(_ONE_EVENT), **fields)


def _labels(actions: str, example: str) -> dict[str, str]:
    return {
        " ".join(f"{part}.{action}" for action in actions.split()): example.format(noun)
        for part, noun in _NOUNS.items()
    }


@builds(
    _labels("remove", "Remove the {}.")
    | _labels("more", "Make the {} 50% stronger.")
    | _labels("less", "Halve the {}.")
    | _labels("reverse", "Reverse the {}.")
)
def resize_part(reading: Reading) -> Step:
    action = (
        "remove"
        if reading.action == "less"
        and reading.degree == "large"
        and reading.says(r"completely|entirely|totally|fully")
        else reading.action
    )
    if reading.part == "noise" and action != "more" and reading.durations and not reading.places:
        return smooth(reading)
    if reading.part == "season" and action == "more" and "prop" in reading.shapes:
        return MakeProportional(season=season_of(reading), where=reading.where())
    if reading.label == "trend.remove" and reading.is_waveform and reading.says(r"wander\w*|baseline"):
        is_ecg = _ECG.search(" ".join([reading.text, *reading.names]).lower())
        if cutoff := reading.length() or (is_ecg and _ECG_CUTOFF):
            return HighPass(cutoff=cutoff, where=reading.where())
    part, grows = part_of(reading), action in ("more", "reverse")
    amount = sized(reading, "std", "variance", "amplitude", "slope", "swing", "max", "rms")
    if isinstance(part, Trend) and not reading.courses:
        reading.says("gradually|ramp")
        fields = {"where": reading.onward() if reading.says(r"start\w*|begin\w*|since|from") else reading.where()}
    else:
        fields = (
            {"where": reading.where()}
            if isinstance(part, Spikes | Shifts)
            else course_fields(reading, reading.course())
        )
    if amount is None or (
        action == "remove" and isinstance(part, Spikes | Shifts) and amount.unit == "" and amount.relation != "by"
    ):
        if action == "remove" and reading.degree != "small":
            return Remove(part=part, **fields)
        factor = (
            -1.0 if action == "reverse" else VAGUE_FACTORS["more" if grows else "less"][reading.degree or "medium"]
        )
    elif (relative := factor_of(amount, grows)) is not None:
        if amount.per:
            raise Refusal("give the change as a share of the present trend, or as a rate in the series' units")
        factor = (
            -abs(relative)
            if action == "reverse"
            else abs(relative) ** 0.5
            if isinstance(part, Noise) and reading.says("variance")
            else relative
        )
    else:
        value = (
            abs(amount.value or 0) ** 0.5
            if amount.name == "variance"
            else (amount.value or 0) / (2 if amount.name == "swing" else 1)
        )
        per = (
            amount.per.length
            if amount.per
            else 1
            if isinstance(part, Trend) and reading.says("slope|gradient")
            else None
        )
        if amount.relation == "to" or (amount.name and amount.relation != "by" and reading.says("to")):
            return Scale(part=part, to=value, per=per, **fields)
        change = abs(value) * (1 if grows else -1)
        return Scale(part=part, add=f"{change:g} sigma" if amount.unit else change, per=per, **fields)
    if isinstance(part, Noise) and reading.says(r"volatil\w+|vol|returns|moves"):
        is_whole = not reading.says(r"volatil\w+|vol")
        return Volatility(by=abs(factor), drift=is_whole, or_noise=not is_whole, **fields)
    if isinstance(part, Noise) and grows and amount is None:
        return Roughen(by=factor, **fields)
    return Scale(part=part, by=factor, **fields)


@builds({" ".join(f"{part}.fewer" for part in EVENTS): "Keep only the two biggest spikes."})
def thin_events(reading: Reading) -> Step:
    part, choice, amount = part_of(reading), reading.take(reading.choices), sized(reading)
    share = (factor_of(amount, False) if amount else None) or VAGUE_FACTORS["less"][reading.degree or "medium"]
    left = (
        choice.count
        if choice and choice.count
        else int(amount.value or 0)
        if amount and not amount.unit
        else f"{100 * share:g}%"
    )
    return Remove(part=part.replace(skip=left), where=reading.where())


@builds({"noise.smooth": "Smooth it."})
def smooth(reading: Reading) -> Step:
    if window := reading.length():
        return Rolling(window=window, centred=not reading.says("trailing|causal"), where=reading.where())
    if amount := sized(reading):
        return Scale(part=Noise(), by=factor_of(amount, False), where=reading.where())
    degree: Any = {"small": "light", None: "medium", "large": "strong"}[reading.degree]
    return Smooth(degree=degree, where=reading.where())


@builds({"noise.low": "Make the variability low."})
def lower_variability(reading: Reading) -> Step:
    if reading.amounts or reading.durations:
        reading.label = "noise.less"
        return resize_part(reading)
    return LowerVariability(where=reading.where())


@builds({"trend.bend": "Make the trend accelerate.", "trend.straighten": "Make the trend a straight line."})
def bend_trend(reading: Reading) -> Step:
    curve = curve_of(reading)
    reading.says("gradually")
    return BendTrend(
        curve="linear" if reading.action == "straighten" else curve or "accelerating", where=reading.where()
    )


@builds(
    {
        "season.delay season.advance": "Delay the yearly cycle by 1 month.",
        "season.faster season.slower": "Make the cycle 20% faster.",
        "season.retime": "Change the cycle's period to 30 steps.",
    }
)
def retime_cycle(reading: Reading) -> Step:
    action, change = reading.action, {}
    if action == "retime" and (new := reading.take(reading.periods[::-1]) or reading.take(reading.durations)):
        reading.periods[:] = [period for period in reading.periods if period is not new]
        if new.high is not None:  # "from 50 to 25"
            reading.periods.append(type(new)(new.count, new.unit))
        change = {"period": type(new)(new.high or new.count, new.unit).length}
    elif action in ("delay", "advance") and (lag := reading.take(reading.durations)):
        change = {action: lag.length}
    elif (
        action in ("delay", "advance")
        and (amount := reading.amount())
        and amount.unit in ("", "%")
        and (amount.unit or reading.says("°|deg|degrees?"))
    ):
        change = {"degrees": (amount.value or 0) * (3.6 if amount.unit else 1) * (1 if action == "delay" else -1)}
    elif (
        action in ("faster", "slower")
        and (amount := sized(reading))
        and (factor := factor_of(amount, (action == "faster") != reading.says("period|length")))
    ):
        change = {"speed": 1 / factor if reading.says("period|length") else factor}
    elif action in ("faster", "slower") and not reading.amounts:
        change = {"speed": VAGUE_FACTORS["more"][reading.degree or "medium"] ** (1 if action == "faster" else -1)}
    if not change:
        raise Refusal("say by how much")
    return RetimeCycle(season=season_of(reading), where=reading.onward(), **change)


@builds({"trend.only season.only noise.only": "Keep only the trend."})
def isolate(reading: Reading) -> Step:
    return Isolate(parts=(part_of(reading),), where=reading.where())


@builds(_labels("keep", "Smooth it, but keep the {}.") | {"all.keep": "Add 10, but leave March alone."})
def keep(reading: Reading) -> list[Step]:
    reading.says("except")
    if reading.part == "season":  # "the monthly shape" of monthly data names no cycle
        reading.periods[:] = [
            period for period in reading.periods if grid_steps(period.length, reading.timeline) > 1.5
        ]
    if reading.part != "all":
        return [Keep(part=part_of(reading), where=reading.where())]
    where = reading.where()
    return [Keep(where=where)] if where or reading.has_columns else []


@builds(
    {
        "level.keep": "Remove the trend, but keep the mean.",
        "total.keep": "Raise July by 20%, but keep the yearly total.",
    }
)
def keep_sum(reading: Reading) -> Step:
    if reading.part == "level" and not reading.says("total|sum"):
        if reading.says(r"start\w*|first|later|last|end\w*|initial|original level"):
            raise Refusal("it can keep the mean or the total, but not the level at one end")
        return KeepMean()
    period = reading.take(reading.periods)
    if period and period.count != 1:
        raise Refusal("it keeps the total of each day, week, month, quarter or year")
    unit = (
        period.unit
        if period
        else reading.option(
            year="year|years|annual|yearly",
            month="month|months|monthly",
            week="week|weeks|weekly",
            day="day|days|daily",
            quarter="quarter|quarterly",
        )
    )
    if (
        phrase := reading.take(reading.places, lambda phrase: phrase.axis == "date" and not phrase.covers)
    ) and not unit:
        rows = reading.longest_stretch(phrase.place) * reading.timeline.step / 86_400
        unit = "year" if rows > 300 else "quarter" if rows > 80 else "month" if rows > 20 else "day"
    return KeepTotal(per=unit)


@builds(
    {"all.nonnegative": "Add noise, but keep it above zero.", "all.negative": "Add noise, and allow negative values."}
)
def bound_at_zero(reading: Reading) -> Step:
    reading.take(reading.amounts, lambda amount: amount.value == 0)
    reading.take(reading.places, lambda phrase: phrase.axis == "value")
    return KeepWithin(lower=0) if reading.action == "nonnegative" else AllowNegative()
