"""Numbers and units of time in an instruction, however they are spelled."""

import re
from string import ascii_lowercase

from ....core.errors import Refusal
from ....core.timeline import SECONDS

NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,3})?"
STEPS = (
    "step point sample index position row observation value reading tick period bar term entry record frame".split()
)
STEPS += "epoch bin trial lap batch timestamp offset".split()
UNIT = "|".join([*SECONDS, *STEPS])
FRACTIONS = {"half": 2, "3th": 3, "quarter": 4, **{f"{n}th": n for n in (4, 5, 6, 7, 8, 9, 10, 20, 100)}}
FRACTION = "|".join(FRACTIONS)

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_CARDINALS = {word: n for n, word in enumerate(_ONES)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SCALES = {"dozen": 12.0, "hundred": 100.0, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()
_ANY = "|".join([*_CARDINALS, *_SCALES])
_SPELLED = re.compile(
    rf"\b(?:(?:an?|{NUMBER}) (?=(?:{'|'.join(_SCALES)})\b))?(?:{_ANY})(?:(?:[ -]|(?<=hundred) and )(?:{_ANY}))*\b"
)
_SYNONYMS = {
    "millisecond": "ms milliseconds",
    "second": "sec secs seconds",
    "minute": "min mins minutes",
    "hour": "h hr hrs hours",
    "day": "d days",
    "week": "wk wks weeks",
    "month": "mo mos months",
    "year": "yr yrs years annum",
    "quarter": "quarters",
    "decade": "decades",
    "half": "halves",
    "step": "timestep timesteps time idx pos pt pts obs datapoint datapoints indices entries",
    "%": "percent pct",
    **{unit: f"{unit}s" for unit in STEPS[1:]},
}
_SPELLINGS = {word: plain for plain, words in _SYNONYMS.items() for word in words.split()} | {"steps": "step"}
_SPELLINGS |= {word + s: f"{n}th" for n, word in enumerate(_ORDINALS, 1) for s in ("", "s") if word + s != "seconds"}
_SPELLINGS |= {"twentieth": "20th", "hundredth": "100th"}
_KNOWN = {*_SPELLINGS, *_SPELLINGS.values(), *_CARDINALS, *_SCALES, *SECONDS, *STEPS}
# Where one of these is left over, the instruction holds a quantity that nothing accounts for.
QUANTITY = re.compile(
    rf"(?<![a-z\d_.])\d[\d.,:/-]*|(?<=\bx)\d[\d.]*|\b(?:{'|'.join([*_ONES[2:], *_TENS, *_SCALES])}"
    r"|halved?|half|twice|doubled?|tripled?|quadrupled?|[a-z]+fold|weekly|monthly|yearly|quarterly|weekends?"
    r"|january|february|april|june|july|august|september|october|november|december)\b",
    re.IGNORECASE,
)


def normalise(text: str, vocabulary: set[str]) -> str:
    """Lower case, digits for number words, "3th" for ordinals, singular units, and typos mended from `vocabulary`."""
    text = text.lower().translate(str.maketrans("−–—×’", "---x'")).replace("per cent", "%")
    text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    if re.search(r"\d{41}", text):
        raise Refusal("a number has more than 40 digits")
    text = re.sub(r"(?<=\d)(st|nd|rd)\b", "th", text)
    text = re.sub(rf"({NUMBER})k\b", lambda match: f"{float(match[1]) * 1000:.15g}", text)
    text = re.sub(r"(?<=[a-z]{3})fold\b", " fold", text)
    text = re.sub(r"(?<=\d)(?!th\b|e[+-]?\d|t\d)(?=[a-z%])", " ", text)

    def mend(match: re.Match) -> str:
        word = match[0]
        if not 2 < len(word) < 20 or word in vocabulary or word in _KNOWN:
            return word
        # Short words are near too many others for a guess at a number.
        return min(slips(word) & (vocabulary | _KNOWN if len(word) > 4 else vocabulary), default=word)

    text = _SPELLED.sub(lambda match: _value(match[0]), re.sub(r"\b[a-z]+\b", mend, text))
    text = re.sub(r"(?<=\d[ -])(s|second)\b|(?<=per )second\b|(?<=every )second$", "sec", text)
    text = re.sub(r"\b[a-z]+\b", lambda match: _SPELLINGS.get(match[0], match[0]), text)
    return " ".join(re.sub(r"\b(time|data) (?=step|point)|\bstep (?=step)", "", text).split())


def slips(word: str) -> set[str]:
    """The words that are one slip of the hand away: a letter dropped, added, changed, or swapped with the next."""
    splits = [(word[:i], word[i:]) for i in range(1, len(word) + 1)]
    shorter_or_swapped = {head + tail[1:] for head, tail in splits} | {
        head + tail[1::-1] + tail[2:] for head, tail in splits
    }
    cuts = (0, 1) if len(word) > 4 else (0,)  # with one letter changed, a short word is mostly another word
    return shorter_or_swapped | {
        head + letter + tail[cut:] for head, tail in splits for letter in ascii_lowercase for cut in cuts
    }


def _value(words: str) -> str:
    total = current = 0.0
    for word in re.findall(rf"[a-z]+|{NUMBER}", words):
        if word in _SCALES:
            current = (current or 1) * _SCALES[word]
            if _SCALES[word] >= 1000:
                total, current = total + current, 0
        elif word not in ("a", "an", "and"):
            current += _CARDINALS[word] if word in _CARDINALS else float(word)
    if total + current > 1e300:
        raise Refusal("the number is too large")
    return f"{total + current:.15g}"


def unit_of_time(word: str | None) -> str | None:
    """The word if it is a unit of time, and `None` if it counts steps."""
    return word if word in SECONDS else None
