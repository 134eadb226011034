"""What a number means for an edit, given the words around it."""

from dataclasses import replace
from typing import Any

from ....core.errors import Refusal
from ..grammars.amounts import Quantity
from ..reading import Reading

_SCALING_VERB = (
    r"multipl\w*|(?<!the )(?<!our )(?<!my )(re)?scal(e|ed|ing)|amplif\w+|magnif\w+|attenuat\w+|steepen\w*|damp\w*|mul"
)
VAGUE_FACTORS = {
    "more": {"small": 1.2, "medium": 1.6, "large": 2.5},
    "less": {"small": 0.8, "medium": 0.5, "large": 0.2},
}
_RATE_NAMES = ("rate", "yield", "spread", "pct", "percent", "unemp", "%", "margin")


def sized(reading: Reading, *names: str) -> Quantity | None:
    """Use up the clause's amount. "Multiply by 2", "divide by 4" and "to 30%" all come back as factors."""
    amount = reading.amount(*names, "")
    if amount is None or amount.value is None:
        return None
    if amount.relation in ("above", "below") or amount.reference or amount.unit in ("percentile", "decimals"):
        raise Refusal("it needs one amount, and that is a bound or a level")
    if amount.relation == "at" and reading.part == "level" and reading.says(r"rate|per|convert\w*|eur\w*|usd|gbp"):
        raise Refusal('give a rate as a factor, as in "multiply by 0.92"')
    if amount.unit == "bps":
        amount = _basis_points(amount, reading)
    value, is_bare = (
        amount.value or 0,
        amount.unit == "" and amount.relation in ("by", "") and not amount.per and not amount.name,
    )
    if (is_bare or amount.unit == "x") and reading.says(r"divid\w+|/="):
        if not value:
            raise Refusal("it divides by zero")
        return replace(amount, value=1 / value, unit="x", relation="of")
    if is_bare and (
        reading.says(r"times|\*=?|factor" + "|gain" * (reading.part != "trend" and 0 < value < 3 and value % 1 > 0))
        or (reading.says(_SCALING_VERB) and reading.says("by"))
        or reading.says(r"multipl\w+")
    ):
        amount = replace(amount, unit="x", relation="of" if reading.says(r"multipl\w+|\*=?") else "")
    elif amount.unit == "%" and not amount.per and amount.high is None and not amount.is_signed:
        stays = (
            amount.relation in ("to", "of", "at")
            or reading.says(r"multipl\w+")
            or (
                amount.relation != "by"
                and reading.says(
                    "(keep|leave|retain|only)( only| just| about)? ([\\d.]+|half|an? \\w+ of)|of "
                    "(its|their|normal|what|the (current|original|usual))"
                )
            )
        )
        if stays and not (reading.courses and reading.action.endswith("up") and value < 100):
            amount = replace(amount, value=value / 100, unit="x", relation="of")
    if amount.unit == "%" and reading.says(r"(half|third|quarter)( of)? (what|as|the)\b.*\b(should|ought)"):
        amount = replace(amount, value=value / 100, unit="x")
    if (
        amount.unit == "x"
        and amount.value
        and reading.says(r"(what|as|than) (it|they|i|we)\b.*\b(should|ought|need|want|expect)\w*")
    ):
        return replace(amount, value=1 / amount.value, relation="of")  # "it is half what it should be"
    return amount


def _basis_points(amount: Quantity, reading: Reading) -> Quantity:
    """They are added to a rate in percent, and are a share of a price."""
    is_rate = {any(word in name.lower() for word in _RATE_NAMES) for name in reading.names}
    is_price = all(
        name.isupper() or any(word in name.lower() for word in ("price", "close", "open", "nav"))
        for name in reading.names
    )
    value = (amount.value or 0) / 100
    if is_rate != {True} and not is_price and reading.part != "growth":
        raise Refusal(f'that could be "by {value:g}" for a rate in percent, or "by {value:g}%" for a price')
    return replace(
        amount,
        value=value,
        high=amount.high and amount.high / 100,
        unit="" if is_rate == {True} and reading.part != "growth" else "%",
    )


def as_size(amount: Quantity, sign: int = 1) -> Any:
    """An amount as a plan has it: a size or a range of them, with the sign of the edit."""

    def one(value: float) -> Any:
        value = value if amount.unit == "x" else sign * abs(value)
        return (
            f"{value:.15g}{' ' * (len(amount.unit) > 1)}{amount.unit}"
            if amount.unit
            else int(value)
            if value % 1 == 0 and abs(value) < 1e15
            else value
        )

    if amount.high is None or amount.relation == "both":
        return one(amount.value or 0)
    return one(amount.value or 0), one(amount.high)


def vague_size(reading: Reading, sign: int = 1) -> str:
    """The size that "slightly", "a lot" or nothing stands for."""
    return "-" * (sign < 0) + (reading.degree or "medium")


def factor_of(amount: Quantity, grows: bool) -> float | None:
    """What an amount multiplies by, if it is relative."""
    value = amount.value or 0
    if amount.high is not None:
        raise Refusal("it takes one amount, and not a range")
    if amount.unit == "x":
        return value if grows or value <= 1 or amount.relation == "of" else 1 / value
    if amount.unit == "dB":
        return 10 ** (min(abs(value), 600) * (1 if grows else -1) / 20)
    if amount.unit != "%":
        return None
    if not grows and abs(value) > 100:
        raise Refusal("that is more than there is, which is 100%")
    return round(1 + abs(value) / 100 * (1 if grows else -1), 15)


def level_of(amount: Quantity, value: float | None = None) -> Any:
    """An amount as a level of a plan: a number, a statistic, a percentile, or so many sigmas from the mean."""
    value = amount.value if value is None else value
    if value is None:
        return amount.name
    if amount.reference:
        return f"{value / (100 if amount.unit == '%' else 1):.15g}x {amount.reference}"
    if amount.unit in ("percentile", "sigma"):
        return f"p{value:g}" if amount.unit == "percentile" else f"{value:g} sigma"
    if amount.unit or amount.per:
        raise Refusal('give it in the series\' units, or as "the 99th percentile" or "80% of the maximum"')
    return value
