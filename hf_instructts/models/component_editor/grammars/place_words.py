"""The words of places, each with its kind for the rules."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ....core.errors import Refusal
from .conditions import CONDITION_WORDS
from .dates import DATE_WORDS, SEASONS
from .lengths import UNIT_WORDS
from .parser import renamed
from .tokens import Token, synonyms

_TIMES_OF_DAY = {
    "morning mornings": ("06:00", "12:00"),
    "afternoon afternoons": ("12:00", "18:00"),
    "evening evenings": ("18:00", "22:00"),
    "night nights overnight nighttime nightly": ("22:00", "06:00"),
    "daytime": ("06:00", "18:00"),
}
HOLIDAYS = synonyms(christmas="xmas", easter="", thanksgiving="", halloween="", valentine="valentines", boxing="")
HOLIDAYS |= synonyms(independence="", memorial="", labor="labour", veterans="", juneteenth="", cyber="", black="")
_WORDS: dict[str, Any] = UNIT_WORDS | DATE_WORDS | CONDITION_WORDS
_WORDS |= {word: ("SEASON", months) for word, months in SEASONS.items()}
_WORDS |= {word: ("HOLIDAY", name) for word, name in HOLIDAYS.items()}
_WORDS |= {word: ("HOURS", hours) for words, hours in _TIMES_OF_DAY.items() for word in words.split()}
_WORDS |= {
    word: ("LEAD", word in ("during", "throughout", "across", "for", "over"))
    for word in "in inside on at during for within across throughout onto into @ upon".split()
}
_WORDS |= {word: ("SHARE", parts) for word, parts in dict(half=2, halves=2, thirds=3, fifths=5, tenths=10).items()}
_WORDS |= {
    word: ("SIDE", side)
    for word, side in synonyms(
        first="initial opening left front",
        last="final latter back past remaining closing recent right latest",
        middle="central",
    ).items()
}
_WORDS |= {
    word: ("SPOT", spot)
    for word, spot in synonyms(
        start="beginning outset head early earlier",
        end="ends late later tail finish",
        mid="midpoint midway halfway centre center partway",
    ).items()
}
_WORDS |= synonyms(
    to="- .. -> → till til until thru through",
    since="from starting starts begins effective",
    after="following post",
    before="pre preceding",
    onward="onwards forward forwards thereafter",
    every="each",
    around="near toward towards",
    but="except excluding outside not",
    that="those these same",
    workdays="business working trading",
    holidays="holiday",
    t="x i",
) | {
    "&": "and",
    "or": "and",
    ";": ",",
    "percent": "%",
    "plus": "and",
    "quarter": "quarter",
    "second": "second",
    "h": "h",
    "period": "stretch",
    "sessions": ("UNIT", "day"),
}
_WORDS |= dict.fromkeys(
    "part portion section segment window range interval region span timeframe dates block run chunk".split(), "stretch"
)
_IDLE = frozenset(
    "the a an only just exactly about roughly approximately very everywhere everything all whole entire "
    "number no way mark inclusive included including once we're its my our ( ) [ ] \" # = : ~ calendar full "
    "complete please also single any there then ending itself bit own is are was were whatever placed "
    "remainder rest date alone".split()
)
SERIES_WORDS = "series|data|dataset|signal|record|recording|chart|trace|it|history|file|timeline|curve|graph|plot|log"


def place_tokens(tokens: Sequence[Token]) -> list[Token]:
    """The grammar's own words, where that depends on the word beside them."""
    is_condition = any(token.kind in ("where", "when", "whenever", "if") for token in tokens)
    tokens = list(tokens)
    for index, (token, following) in enumerate(pairwise(tokens)):
        if is_condition and token.kind in ("=", "is", "are") and following.kind == "N":
            tokens[index] = token._replace(kind="==")
        elif token.kind in ("just", "right", "shortly") and following.kind in ("before", "after"):
            raise Refusal("say how long before or after")
    words, in_between = renamed([token for token in tokens if token.kind not in _IDLE], _WORDS), False
    if words[1:] and words[0].text.lower() == "to" and tokens[0].kind == "to":  # "add 5 to March" does not end there
        words[0] = Token("LEAD", False)
    for index, token in enumerate(words):
        before = words[index - 1].kind if index else ""
        after = words[index + 1].kind if words[index + 1 :] else ""
        if token.kind in ("h", "second") and (before in ("N", "every") or (token.kind == "second" and after == "N")):
            words[index] = Token("UNIT", "hour" if token.kind == "h" else "second")
        elif token.text.lower() in ("beginning", "start") and not index and after not in ("of", "to", "", "WHOLE"):
            words[index] = Token("since", "since")
        elif (
            token.text.lower() == "half" and after == "UNIT" and before in ("SIDE", "LEAD", "")
        ):  # "the last half hour"
            words[index] = Token("N", 0.5)
        elif token.text.lower() == "sample" and before == "of":
            words[index] = Token("series", "series")
        elif token.text.lower() == "bar" and before == "N":  # a pressure, where "bar 5" and "5 bars" are steps
            words[index] = Token("measure", "measure")
        elif token.kind == "between":
            in_between = True
        elif in_between and token.kind in ("and", "to"):
            words[index], in_between = Token("to", "to"), False
    return words
