"""Edits that scale or shift the values to a target."""

from typing import Any

from ....core.errors import Refusal
from ....edits import (
    Change,
    MinMax,
    Rescale,
    Standardise,
)
from ....edits.lengths import rows
from ....edits.operation import Step
from ..grammars.phrases import Phrase
from ..reading import Reading
from .registry import builds


def _basis(reading: Reading) -> dict[str, Any]:
    """Use up what the statistics of a rescaling are taken over."""
    source, period = (
        reading.take(reading.sources, lambda source: isinstance(source, Phrase)),
        reading.take(reading.periods, lambda period: period.count == 1),
    )
    return {"reference": source and source.place, "per": period and period.unit, "where": reading.where()}


@builds({"rescale.target": "Scale 2025 so that it totals 6000."})
def rescale(reading: Reading) -> list[Step]:
    steps: list[Step] = []
    is_index = reading.says(r"rebas\w+|re-?index\w*|index\w*|base")
    if is_index and reading.places and reading.places[0].is_moment and not reading.sources:
        reading.sources.append(reading.places.pop(0))
    fields = _basis(reading)
    while amount := reading.amount(
        "total", "mean", "median", "max", "min", "first", "last", "std", "rms", "amplitude", "swing", ""
    ):
        name: str | None = {"amplitude": "peak", "swing": "range"}.get(amount.name, amount.name)
        name = name or reading.option(
            total=r"totals?|sums?|adds? up",
            mean=r"mean|averages?|avg|baseline",
            median="median",
            max=r"max\w*|peaks?|high(est)?",
            min=r"min\w*|lowest",
            first=r"start\w*|begin\w*|first|opens?",
            last=r"end\w*|last|final",
            std="std|standard deviation",
        )
        name = name or ("first" if is_index else "mean" if fields["reference"] else None)
        if amount.unit or amount.high is not None or amount.per or not name:
            raise Refusal(
                "give the total, mean, maximum, minimum or first value that it should have, in the series' units"
            )
        is_shift = (
            name not in ("std", "range", "rms", "peak")
            and (
                reading.says(r"shift\w*|offset\w*|(re.?)?cent(er|re)\w*|baseline|move|slide|add\w*|subtract\w*")
                or not amount.value
                or bool(steps)
            )
            and not reading.says(r"scal\w+|adds? up")
        )
        reading.says(r"proportion\w*|pro.rata|median")
        steps.append(Rescale(statistic=name, to=amount.value, by="shifting" if is_shift else "scaling", **fields))
    if len(steps) > 1:
        steps = [
            step.replace(by="shifting") if isinstance(step, Rescale) and step.statistic == "mean" else step
            for step in steps
        ]
        if {step.statistic for step in steps if isinstance(step, Rescale)} != {"mean", "std"}:
            raise Refusal(
                'it meets one target, or a mean and a standard deviation; for a range, say "normalise to 0 to 1"'
            )
    if not steps:
        raise Refusal("give the number that it should come to")
    return steps


@builds({"rescale.center": "Subtract the mean."})
def centre(reading: Reading) -> Step:
    reading.amounts[:] = [amount for amount in reading.amounts if amount.value]
    name = (
        reading.option(
            median="median",
            first=r"first (value|reading|point|sample|observation)|start\w*|initial",
            min=r"min|minimum",
        )
        or "mean"
    )
    return Rescale(statistic=name, to=0, by="shifting", **_basis(reading))


@builds({"rescale.standardise": "Standardise it."})
def standardise(reading: Reading) -> Step:
    reading.amounts[:] = [
        amount
        for amount in reading.amounts
        if (amount.name, amount.value or 0)
        not in (("mean", 0), ("std", 1), ("variance", 1), ("std", 0), ("variance", 0))
    ]
    if reading.says("robust"):
        raise Refusal("it standardises by the mean and the standard deviation")
    return Standardise(**_basis(reading))


@builds({"rescale.minmax": "Normalise it to between 0 and 1."})
def stretch(reading: Reading) -> Step:
    ends = [
        end for amount in reading.amounts if not amount.unit for end in (amount.value, amount.high) if end is not None
    ]
    if len(ends) == 2:
        reading.amounts.clear()
    return MinMax(**dict(zip(("lower", "upper"), ends, strict=False)) if len(ends) == 2 else {}, **_basis(reading))


@builds({"rescale.share": "Express it as a percentage of the maximum."})
def share(reading: Reading) -> Step:
    whole = 100 if reading.says(r"percent\w*|%\w*|pct") else 1
    if (amount := reading.take(reading.amounts, lambda amount: amount.value and not amount.unit)) is not None:
        reading.amounts[:] = [other for other in reading.amounts if other.value is not None]
        return Change(by=f"{whole / (amount.value or 1):.15g}x", where=reading.where())
    reading.amounts[:] = [amount for amount in reading.amounts if amount.value is not None]
    name = reading.option(
        max=r"max\w*|peak|highest",
        total="total|sum",
        mean="mean|average",
        median="median",
        first=r"first|start\w*|initial",
    )
    if name is None and not reading.sources:
        raise Refusal("say what it is a share of")
    fields = _basis(reading)
    per = reading.option(day="daily|day", week="weekly|week", month="monthly|month", year="yearly|annual|year")
    fields["per"] = fields["per"] or (None if fields["reference"] or fields["where"] else per)
    if fields["per"] and rows(f"1 {fields['per']}", reading.timeline) < 1.5:
        raise Refusal(f"a {fields['per']} holds one value, and shares across columns are not made")
    return Rescale(statistic=name or "mean", to=whole, **fields)
