"""The words that the network marked as an amount, a period, a duration, a count or a channel, as values.

Each reader raises a `Refusal` with the reason when it cannot account for every number in its words.
"""

import re

from ....core.errors import Refusal
from ....core.timeline import Timeline
from ....edits.edit import Amount, Choice
from .numbers import FRACTION, FRACTIONS, NUMBER, UNIT, normalise, unit_of_time

_MULTIPLES = {"halv": 0.5, "doubl": 2, "twice": 2, "tripl": 3, "trebl": 3, "thrice": 3, "quadrupl": 4, "quintupl": 5}
_RECURRENCES = {
    r"semi-? ?annual|half-? ?year|bi-?annual|twice a year": (6, "month"),
    r"bi-?weekly|fortnight": (2, "week"),
    r"semi-? ?diurnal|twice a day|twice daily": (12, "hour"),
    r"lunar": (29.53, "day"),
    r"biennial": (2, "year"),
    r"(day|hour).of.(the.)?week|weekly|intra-?week|weekday|weekend|monday": (1, "week"),
    r"day.of.(the.)?month|monthly": (1, "month"),
    r"of.(the.)?year|yearly|annual|summer|winter": (1, "year"),
    r"of.(the.)?day|daily|diurnal|circadian|intra-?day|night": (1, "day"),
    r"quarterly": (1, "quarter"),
    r"hourly": (1, "hour"),
}
_WORDS = set(
    "halve halved halving half double doubled doubling twice triple tripled treble thrice quadruple quintuple times "
    "fold factor gain sigma standard deviation deviations variance amplitude height size depth reaching plus minus "
    "again from about around with per the and lasting every each once weekly monthly yearly annual annually daily "
    "hourly quarterly diurnal circadian intraday fortnightly biweekly semiannual weekday weekend window width wide "
    "long for over apart length frequency cycle cycles biggest largest tallest highest deepest lowest worst smallest "
    "shallowest last final couple few several some handful many lots both all single another most extreme channel "
    "column only more than less least that their its tons main".split()
)
_SCALING_VERB = re.compile(
    r"multipl|(?<!the )(?<!our )(?<!my )\b(re)?scal(e|ing)\b|amplif|magnif|attenuat|steepen|damp"
)


def read_amount(words: str, before: str, after: str, timeline: Timeline) -> Amount:
    """Read an amount such as "by 20%", given the text of its clause before and after it."""
    amount = _read_amount(words, before, after, timeline)
    if not abs(amount.value) <= 1e300 or not (amount.per is None or 0 < amount.per < 1e300):
        raise Refusal("it is not a usable number")
    # "It is half what it should be" asks for the inverse.
    is_complaint = re.search(r"\b(what|as|than) (it|they|I|we)\b.*\b(should|ought|need|want|expect)", words + after)
    if is_complaint and amount.kind in ("times", "share") and amount.value and not re.search("%.*than", words + after):
        return Amount("times", 1 / amount.value)
    return amount


def _read_amount(words: str, before: str, after: str, timeline: Timeline) -> Amount:
    text, before, after = normalise(words, _WORDS), before.lower(), after.lower()
    text, per = re.sub(r"half-? ?way", "half", text), None
    if rate := re.search(rf"(?:\b(?:per|an?|each|every) |/ ?)({NUMBER} )?({UNIT})\b(?! as| of)", text):
        if re.search(r"\d|half", text[: rate.start()]) and not re.search(r"half $", text[: rate.start()]):
            per, text = timeline.steps(float(rate[1] or 1), unit_of_time(rate[2])), text[: rate.start()]
    elif recurrence := _recurrence(text):
        per = timeline.steps(*recurrence)
    if re.search(r"\b(least|most|than|between|above|below|over|under) -?\d|[<>]", text):
        raise Refusal("it is a bound, and an edit needs one amount")
    to = bool(re.search(r"\b(to|reach\w*|hit\w*|peak\w* at)\b", text) or re.search(r"\b(to|reach\w*|hits?) $", before))
    for stem, factor in _MULTIPLES.items():
        if stem in text and not re.search(r"\d", text):
            return Amount("times", factor, per)
    if re.search(r"half again|1 and a half", text):
        return Amount("times", 1.5, per)
    fraction = re.search(rf"(?:(\d+)[ -])?\b({FRACTION})\b(?! an? (?:unit|point|degree))|(\d+) ?/ ?([1-9]\d*)", text)
    if fraction:
        value = (
            float(fraction[3]) / float(fraction[4])
            if fraction[3]
            else float(fraction[1] or 1) / FRACTIONS[fraction[2]]
        )
        text = f"{text[: fraction.start()]}{100 * value!r} %{text[fraction.end() :]}"
    numbers = [
        float(n.replace(" ", "")) for n in re.findall(rf"(?:(?<![\w/])-)?{NUMBER}", text.replace("half", "0.5"))
    ]
    if len(numbers) == 2 and "from" in f"{before[-6:]}{text}" and to and "%" not in text:
        return Amount("units", abs(numbers[1] - numbers[0]), per)
    if len(numbers) != 1:
        raise Refusal("it does not give one number")
    (value,) = numbers
    if "%" in text:
        remains = re.search(r"\bas\b|\bat\b(?!.*per)", text) or re.match(r"\s*as\b", after)
        remains = remains or re.search(
            r"\bof (its|their|what|(the )?(current|original|present|usual))", f"{text} {after}"
        )
        remains = remains or (None if "by" in text else re.search(r"\b(keep|leave|retain|only)\b", before))
        remains = remains or re.search(r"multipl|\btimes\b", before + text)
        return Amount("times" if (to or remains) and per is None else "share", abs(value) / 100, per)
    if re.search(r"divid|/=?\s*\d", before + text):
        if value == 0:
            raise Refusal("it divides by zero")
        return Amount("times", 1 / value)
    if "db" in text:
        return Amount("decibels", min(abs(value), 600.0))
    if re.search(r"\d[ -]?(sigma|σ|sds?\b|stds?\b|standard dev)", text) or re.match(r"\s*(sigma|standard dev)", after):
        return Amount("sigmas", abs(value), per)
    if re.search(r"\bx ?-?\.?\d|\d x\b|times|fold|factor|gain (of )?[\d.]+$|\*", text) or re.search(
        r"factor (of )?$", before
    ):
        return Amount("times", value, per)
    is_bare = re.fullmatch(rf"by -?{NUMBER}", f"by {text}" if before.endswith("by ") else text)
    if (is_bare and _SCALING_VERB.search(before) and per is None) or re.search(r"(\*|\btimes) ?$", before):
        return Amount("times", value)
    if re.search(r"\bvar(iance)?\b", text) or re.search(r"\bvariance (of |to )?$", before):
        value = abs(value) ** 0.5
    if re.search(r"peak.to.(peak|trough)", before + text + after):
        return Amount("units", abs(value) / 2)
    return Amount("target" if to and "+" not in text else "units", value, per)


def _recurrence(text: str) -> tuple[float, str] | None:
    return next((length for pattern, length in _RECURRENCES.items() if re.search(pattern, text)), None)


def read_lengths(words: str, timeline: Timeline) -> list[float]:
    """Read periods or durations, such as "weekly", "every 24 hours" or "7 and 30 steps", in steps."""
    text = normalise(words, _WORDS)
    pieces = [text] if re.search(r"day.{1,5}night|weekday.*weekend", text) else re.split(r", | and (?=\w)|&", text)
    last_unit = re.findall(rf"\b({UNIT})\b", text)[-1:]
    return [_read_length(piece, last_unit, timeline) for piece in pieces if piece.strip()]


def _read_length(text: str, last_unit: list[str], timeline: Timeline) -> float:
    numbers = re.findall(NUMBER, text)
    if re.search(r"\bhz\b|frequency", text) and len(numbers) == 1 and float(numbers[0]):
        return timeline.steps(1 / float(numbers[0]), "second" if "hz" in text else None)
    if not numbers and (recurrence := _recurrence(text)):
        return timeline.steps(*recurrence)
    units = re.findall(rf"\b({UNIT})\b", text.replace("period", "")) or last_unit
    if len(numbers) > 1 or not (numbers or units) or re.search(r"\b(few|several|some|twice|times)\b", text):
        raise Refusal("it does not give one length")
    count = float(numbers[0]) if numbers else 2.0 if re.search(r"couple|other", text) else 1.0
    steps = timeline.steps(count / (2 if "half" in text else 1), unit_of_time(units[-1]) if units else None)
    if not 0 < steps < 1e15:
        raise Refusal("it is not a usable length")
    return steps


def read_choice(words: str) -> Choice:
    """Read words such as "three", "a few", "the two biggest" or "the second"."""
    text = normalise(words, _WORDS)
    orders = {
        "smallest": r"small|shallow|least|minor|little|tini|weak",
        "largest": r"big|larg|tall|high|deep|low|worst|extreme|top|main|major|sharp|strong|great|severe",
        "last": r"last|final|latest|recent|later",
        "first": r"\dth|earl|initial",
    }
    order = next((name for name, pattern in orders.items() if re.search(pattern, text)), None)
    ordinal, numbers = re.findall(r"(\d+)th", text), re.findall(rf"(?<![\d.])({NUMBER})(?![\d.]|th)", text)
    vague = {r"couple|pair|twice": 2, r"many|lots|bunch|loads|tons": 10, r"^an?(other)?$|single|once|lone": 1}
    count = next((count for pattern, count in vague.items() if re.search(pattern, text)), None)
    if len(numbers) > 1 or len(ordinal) > 1 or "%" in text or (numbers and not numbers[0].isdigit()):
        raise Refusal("it does not give one whole number")
    if not (
        numbers
        or count
        or order
        or re.search(r"\b(all|every|each|any|both|few|some|several|handful|multiple)\b", text)
    ):
        raise Refusal("it does not say how many or which")
    count = int(numbers[0]) if numbers else count or ((3 if re.search("few|several", text) else 1) if order else None)
    return Choice(count, order, max(int(ordinal[0]) - 1, 0) if ordinal else 0)


def read_channels(words: str, count: int) -> list[int]:
    """Read "channel 2", which counts from 0 as positions do, or "the second column"."""
    text = normalise(words, _WORDS)
    channels = [int(number) - bool(th) for number, th in re.findall(r"(\d+)(th)?", text)] + [count - 1] * (
        "last" in text
    )
    if not channels and (count == 1 or re.search(r"\b(all|every|each|both)\b", text)):
        return list(range(count))
    if not channels or not all(0 <= channel < count for channel in channels):
        raise Refusal(f"the series has channels 0 to {count - 1}" if count > 1 else "the series has one channel")
    if len(channels) == 2 and re.search(r"\d ?(-|to|through) ?\d", text):
        return list(range(min(channels), max(channels) + 1))
    return channels
