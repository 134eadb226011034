"""An instruction as numbers, dates, times and words."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ....core.errors import Refusal

_MOST_DIGITS = 40
_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
CARDINALS = {word: n for n, word in enumerate(_ONES)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
SCALES = {"dozen": 12.0, "hundred": 100.0, "thousand": 1e3, "million": 1e6, "billion": 1e9}
_SUFFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "mil": 1e6, "bn": 1e9, "B": 1e9}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()
_ORDINAL_VALUES = {word: n for n, word in enumerate(_ORDINALS, 1)} | {
    "fifteenth": 15,
    "twentieth": 20,
    "hundredth": 100,
}
_ABBREVIATIONS = dict(btwn="between", btw="between", frm="from", excl="excluding", wknd="weekend", wknds="weekends")
_ABBREVIATIONS |= dict(neg="negative", prev="previous", upto="to", hol="holiday", hols="holidays", mult="multiple")
_ABBREVIATIONS |= {
    "w/": "with",
    "dbl": "double",
    "@": "at",
    "div": "divide",
    "val": "value",
    "vals": "values",
    "ea": "each",
    "teh": "the",
    "wen": "when",
}
_SYMBOLS = str.maketrans("−–—×’μ‑", "---x'µ-")
_TOKEN = re.compile(
    r"(?P<ISO>\d{4}[-/](?:0[1-9]|1[0-2]|[1-9](?=[-/]\d))(?:[-/]\d\d?)?(?![\d%]))T?"
    r"|(?P<SLASHED>\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?/\d\d?/\d\d(?!\d))"
    r"|(?P<CLOCK>(?<![\d:])(?:[01]?\d|2[0-4]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?!\d))"
    r"|(?P<N>(?:(?<![\w%)\]])(?<![\d%] )[+-][$€£]?)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|"
    r"(?<![\w.])(?=\.\d))(?:\.\d+)?(?:[eE][+-]?\d{1,3})?)"
    r"(?P<suffix>(?:k|K|M|mn|mil|bn|B|st|nd|rd|th)\b)?"
    r"|(?P<word>[ap]\.m\.?|w/(?= )|[^\W\d_]+(?:'[a-z]+)?|\.\.+|[<>!=]=|->|\+/?-|\S)"
)


class Token(NamedTuple):
    """A word, whose `kind` is itself in lower case, or a value, whose `kind` is in capitals.

    "N" is a number, "ORD" an ordinal, "ISO" and "SLASHED" are dates, "CLOCK" a time and "COLUMN" a column's number.
    """

    kind: str
    value: Any
    start: int = 0
    stop: int = 0
    text: str = ""


def tokenise(text: str, names: Sequence[tuple[int, int, int]] = ()) -> list[Token]:
    """The tokens of a text. `names` has the start, stop and number of each column that it names."""
    tokens: list[Token] = []
    done, plain = 0, text.translate(_SYMBOLS)
    for start, stop, column in [*sorted(names), (len(text), len(text), -1)]:
        tokens += map(_token, _TOKEN.finditer(plain, done, start))
        tokens += [Token("COLUMN", column, start, stop, text[start:stop])] * (column >= 0)
        done = stop
    return _with_spelled_numbers(tokens)


def _token(match: re.Match) -> Token:
    place = match.start(), match.end(), match[0]
    if match["word"]:
        word = match[0].lower().replace(".", "") if match[0][0].isalpha() else match[0]
        word = word.removesuffix("'s")
        word = _ABBREVIATIONS.get(word, word)
        return Token(word, word, *place)
    if not match["N"]:
        return Token(match.lastgroup or "", match[match.lastgroup or 0], *place)
    if len(match["N"]) > _MOST_DIGITS or abs(value := float(re.sub("[,$€£]", "", match["N"]))) > 1e300:
        raise Refusal(f'Cannot use "{match[0][:20]}…": a number has more than {_MOST_DIGITS} digits.')
    if match["suffix"] in ("st", "nd", "rd", "th"):
        return Token("ORD", value, *place)
    return Token("N", value * _SUFFIXES.get(match["suffix"], 1), *place)


def _with_spelled_numbers(tokens: list[Token]) -> list[Token]:
    joined: list[Token] = []
    for token in tokens:
        last = joined[-1] if joined else Token("", 0)
        # "Twenty-five" and "a hundred and five" have a word between their parts.
        is_linked = (
            len(joined) > 1
            and _is_spelled(joined[-2])
            and (last.kind == "-" or (last.kind == "and" and joined[-2].value >= 100))
        )
        before = joined[-2] if is_linked else last
        if token.kind in SCALES and (last.kind in ("N", "a")):
            total, group = (
                divmod(last.value, 1000) if _is_spelled(last) and token.kind == "hundred" else (0, last.value)
            )
            value, count = total * 1000 + (1 if last.kind == "a" else group) * SCALES[token.kind], 1
            if value > 1e300:
                raise Refusal("Cannot use a number that is too large.")
        elif (
            token.kind in CARDINALS
            and _is_spelled(before)
            and before.value >= 20
            and not before.value % (10 if CARDINALS[token.kind] < 10 else 100)
        ):
            value, count = before.value + CARDINALS[token.kind], 1 + is_linked
        elif token.kind in CARDINALS or token.kind in SCALES:
            value, count = CARDINALS.get(token.kind, SCALES.get(token.kind)), 0
        else:
            is_ordinal = token.kind in _ORDINAL_VALUES and token.kind != "second"  # which is a unit of time too
            joined.append(token._replace(kind="ORD", value=_ORDINAL_VALUES[token.kind]) if is_ordinal else token)
            continue
        start = joined[-count].start if count else token.start
        joined[len(joined) - count :] = [Token("N", float(value), start, token.stop, token.text.lower())]
    return joined


def _is_spelled(token: Token) -> bool:
    return token.kind == "N" and token.text.isalpha()


def synonyms(**groups: str) -> dict[str, str]:
    """A table from each word of each group to the group's name, which is a word of the group too."""
    return {word: name for name, words in groups.items() for word in (name, *words.split())}
