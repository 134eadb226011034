"""Filters, and edits that move values in time."""

from dataclasses import replace
from typing import Any

from ....core.errors import Refusal
from ....edits import (
    Advance,
    At,
    BandPass,
    BandStop,
    Copy,
    Delay,
    ExponentialSmoothing,
    Hampel,
    HighPass,
    LowPass,
    Move,
    Notch,
    Reverse,
    Rolling,
    SavitzkyGolay,
    Shuffle,
    Warp,
)
from ....edits.operation import Step
from ..grammars.lengths import Measure
from ..grammars.phrases import Phrase
from ..reading import Reading
from .registry import builds
from .sizes import as_size

_TRAILING = r"trailing|causal\w*|backward.looking|look.?ahead|past|previous|prior|last|future|real.?time|right.aligned"
_WARPS = {"small": 0.1, None: 0.2, "large": 0.4}


def _window(reading: Reading) -> Any:
    """Use up a window, which the network may have taken for a number, or for "the last 7 days"."""
    return reading.length("", "span", "every") or reading.number("window", "span")


def trails(reading: Reading, statistic: str) -> bool:
    """Whether a moving window that is not said to be centred uses only the past.

    "Rolling" is pandas' word, and traders' averages trail too. Smoothing and filtering are centred.
    """
    is_usual = reading.says("rolling|sma") or statistic not in ("mean", "median") or reading.timeline.has_workdays_only
    return reading.says(_TRAILING) or (is_usual and not reading.says(r"smooth\w*|filter"))


@builds({"filter.rolling": "Take a trailing 7-day moving average."})
def roll(reading: Reading) -> Step:
    name = reading.option(
        median=r"median|medfilt",
        std=r"std|stdev|standard deviation|volatility",
        max=r"max|maximum|peak|high",
        min=r"minimum|(?<!\d )(?<!\d)(?<!-)min|low",
        sum="sum|total",
    )
    reading.amounts[:] = [amount for amount in reading.amounts if amount.value is not None]
    if (window := _window(reading) or reading.number()) is None:
        raise Refusal("say how long the window is")
    if reading.says(r"gaussian|triangular|hann\w*|hamming"):
        raise Refusal("its windows weigh all points alike")
    is_centred = reading.says(r"cent(e?red|red|er|re)|symmetric|two.sided|zero.phase") and not reading.says(
        r"(not|non|un).?cent\w+|center ?= ?false"
    )
    is_centred |= not trails(reading, name or "mean")
    return Rolling(window=window, statistic=name or "mean", centred=is_centred, where=reading.where())


@builds({"filter.exponential": "Smooth exponentially with alpha 0.3."})
def smooth_exponentially(reading: Reading) -> Step:
    reading.says(rf"exponential\w*|weighted|{_TRAILING}")
    if reading.says("holt|winters|double|triple"):
        raise Refusal("it does simple exponential smoothing only")
    half_life = reading.length("halflife") or (reading.length() if reading.says("half.?life") else None)
    span, alpha = _window(reading), reading.number("alpha", "")
    if alpha and 0.5 < alpha < 1 and reading.says("lambda|decay"):  # the weight of the past
        alpha = round(1 - alpha, 12)
    if alpha and alpha > 1 and not span:
        span, alpha = alpha, None
    if not (alpha or span or half_life):
        raise Refusal("give alpha, a span or a half-life")
    return ExponentialSmoothing(alpha=alpha, span=span, half_life=half_life, where=reading.where())


@builds(
    {
        "filter.savgol": "Apply a Savitzky-Golay filter with window 11 and order 2.",
        "filter.hampel": "Apply a Hampel filter with window 7 and threshold 3.",
    }
)
def filter_window(reading: Reading) -> Step:
    reading.says("median|cent(e?red|red)")
    if reading.action == "hampel":
        given = {"window": _window(reading), "threshold": reading.number("threshold", "std", "")}
    else:
        order = reading.number("order") if any(amount.name == "order" for amount in reading.amounts) else None
        given = {
            "window": _window(reading) or reading.number(),
            "order": order or reading.number() or reading.option(**{"3": "cubic", "2": "quadratic"}),
        }
    fields = {name: value for name, value in given.items() if value is not None}
    return (Hampel if reading.action == "hampel" else SavitzkyGolay)(**fields, where=reading.where())


@builds(
    {
        "filter.lowpass": "Low-pass filter at 40 Hz.",
        "filter.highpass": "High-pass filter at 0.5 Hz.",
        "filter.bandpass": "Band-pass filter from 0.5 to 40 Hz.",
        "filter.notch": "Notch filter at 50 Hz.",
    }
)
def filter_frequencies(reading: Reading) -> Step | list[Step]:
    lengths = reading.periods or reading.durations
    is_band = any(length.high is not None for length in lengths) or reading.action == "bandpass"
    cutoffs = [
        Measure(count, length.unit or (lengths[-1].unit)).length
        for length in lengths
        for count in (length.count, length.high)
        if count
    ]
    if any(length.unit is None for length in lengths):
        raise Refusal('give the cut-off with its unit, as in "40 Hz" or "12 steps"')
    lengths.clear()
    reading.says(r"wander\w*")
    fields: dict[str, Any] = {
        "trailing": reading.says(r"causal\w*|trailing|one.pass|real.?time") and not reading.says("non.?causal"),
        "where": reading.where(),
    }
    if reading.says(r"cheby\w+|bessel|elliptic|fir"):
        raise Refusal("its filters are Butterworth filters")
    if reading.action == "notch" and not is_band and cutoffs:
        quality = reading.number("quality", "")
        return [Notch(frequency=cutoff, **fields, **{"quality": quality} if quality else {}) for cutoff in cutoffs]
    fields |= {"order": order} if (order := reading.number("order", "")) else {}
    if len(cutoffs) != (2 if is_band else 1) or (is_band and reading.action in ("lowpass", "highpass")):
        raise Refusal("give the two ends of the band" if reading.action == "bandpass" else "give one cut-off")
    if is_band:
        return (BandStop if reading.action == "notch" else BandPass)(low=cutoffs[0], high=cutoffs[1], **fields)
    return (LowPass if reading.action == "lowpass" else HighPass)(cutoff=cutoffs[0], **fields)


@builds({"time.delay": "Delay it by 3 hours.", "time.advance": "Move it 2 steps earlier."})
def lag(reading: Reading) -> Step:
    length = reading.take(reading.durations) or reading.take(reading.periods)
    if length is None and (steps := reading.number()):
        length = Measure(steps)
    if length is None:
        raise Refusal("say by how long")
    edge = (
        reading.option(
            wrap=r"wrap\w*|circular\w*|cyclic\w*|roll", zero=r"zeros?|zeroes", hold=r"first value|edge|pad\w*|hold\w*"
        )
        or "missing"
    )
    reading.take(reading.amounts, lambda amount: edge == "zero" and amount.value == 0)
    is_later = reading.action == "delay" and length.count > 0
    return (Delay if is_later else Advance)(
        by=replace(length, count=abs(length.count)).length, edge=edge, where=reading.where()
    )


@builds(
    {
        "time.reverse": "Reverse it in time.",
        "time.warp": "Warp time slightly.",
        "time.shuffle": "Shuffle it in pieces of 20 steps.",
    }
)
def reorder(reading: Reading) -> Step:
    if reading.action == "reverse":
        return Reverse(where=reading.where())
    reading.says("randomly")
    reading.places[:] = [phrase for phrase in reading.places if phrase.place]
    if reading.action == "shuffle":
        choice = reading.take(reading.choices, lambda choice: isinstance(choice.count, int))
        return Shuffle(
            pieces=reading.length() or (f"{100 / choice.count:.12g}%" if choice else 1), where=reading.where()
        )
    if reading.says(r"faster|slower|speed\w* up|slow\w* down|stretch\w*|compress\w*") and not reading.says(
        r"random\w*"
    ):
        raise Refusal('it warps at random; to change the pace, say "make the cycle 20% faster"')
    knots, amount = reading.take(reading.amounts, lambda amount: amount.name == "knots"), reading.amount("std", "")
    size = (amount.value or 0) / (100 if amount.unit == "%" else 1) if amount else _WARPS[reading.degree]
    return Warp(amount=abs(size), knots=int(knots.value or 1) if knots else 4, where=reading.where())


@builds({"time.copy": "Replace March 2020 with March 2019."})
def copy(reading: Reading) -> Step:
    if (
        reading.places
        and reading.places[0].start
        and not reading.places[0].covers
        and not reading.durations
        and not reading.sources
    ):
        raise Refusal("name the stretch to copy, and the one to overwrite")
    where, source = reading.where(), reading.take(reading.sources)
    if where is None or source is None or reading.says(r"average|mean|swap\w*"):
        raise Refusal("name the stretch to copy, and the one to overwrite")
    if isinstance(source, str):
        raise Refusal(f'to copy a column, say "set it to {source}"')
    if isinstance(source, Measure) and source.unit == "weekday":
        days = (reading.first_date(where).day_of_week - source.count) * (1 if source.name == "earlier" else -1) % 7
        source = Measure(days or 7, "day", name=source.name)
    if isinstance(source, Measure):
        is_weekly = source.unit == "year" and reading.says("weekdays?|day of (the )?week")
        return Copy(where=where, **{source.name: "364 days" if is_weekly else source.length})
    if (
        isinstance(source.place, At)
        and len(year := str(source.place.moments[0])) == 4
        and year.isdigit()
        and isinstance(source.place.moments[0], str)
    ):
        years = reading.first_date(where).year - int(year)  # "the same months of 2019"
        if not years:
            raise Refusal("the source and the place are in the same year")
        return Copy(where=where, **{"earlier" if years > 0 else "later": f"{abs(years)} year{'s' * (abs(years) > 1)}"})
    return Copy(source=source.place, where=where)


@builds({"time.move": "Move 20% of January 2025 into December 2024."})
def move(reading: Reading) -> Step:
    source, amount = reading.take(reading.sources, lambda source: isinstance(source, Phrase)), reading.amount()
    reading.says("uniform")
    if source is None or not reading.places or (amount and amount.per):
        raise Refusal("name the stretch that gives, and the one that gets")
    return Move(source=source.place, amount=as_size(amount) if amount else "100%", where=reading.where())
