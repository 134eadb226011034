"""Where copied or moved values come from: a place, or a length earlier or later."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ....core.errors import Refusal
from ....core.timeline import Timeline
from ....edits.places.calendar import WEEKDAYS
from .dates import DAYS
from .lengths import UNIT_WORDS, Measure, read_lengths
from .phrases import Phrase
from .places import read_place
from .tokens import Token

_EARLIER = {"before", "earlier", "previous", "prior", "preceding", "ago", "last"}
_LATER = {"after", "later", "following", "next"}
_LEADS = {"with", "from", "of", "by", "as", "like", "using", "to", "off", "out", "against", "the", "a", "at", "on"}
_IDLE = {
    "values",
    "numbers",
    "data",
    "readings",
    "figures",
    "profile",
    "copy",
    "it",
    "actuals",
    "those",
    "corresponding",
    "matching",
    "equivalent",
}


def read_source(tokens: Sequence[Token], timeline: Timeline, names: Sequence[str]) -> Phrase | Measure | str:
    """A place, a column's name, or a length named "earlier" or "later". "The Sunday before" is "weekday" 6,
    earlier."""
    if (
        len(own := [token for token in tokens if token.kind not in _LEADS | _IDLE | {"column"}]) == 1
        and own[0].kind == "COLUMN"
    ):
        return names[own[0].value]
    words = [token for token in tokens if token.kind not in _IDLE and token.kind != "COLUMN"]
    kinds = [token.kind for token in words]
    if "same" in kinds:  # "the same days" adds nothing to what follows it
        at = kinds.index("same")
        is_noun = kinds[at + 1 :] and (
            kinds[at + 1] in UNIT_WORDS
            or kinds[at + 1] in ("period", "dates", "window", "time", "stretch", "weekday", "weekdays")
        )
        del words[at : at + 1 + bool(is_noun)]
    while words and words[0].kind in _LEADS | {"in"} and not (words[0].kind == "from" and {"to", "-"} & set(kinds)):
        words.pop(0)
    kinds = [token.kind for token in words]
    if kinds in (["yesterday"], ["ly"]):
        return Measure(1, "day" if kinds == ["yesterday"] else "year", name="earlier")
    if kinds and {kinds[0], kinds[-1]} & (_EARLIER | _LATER) and not (kinds[0] == "last" and "N" in kinds):
        way, rest = (
            "earlier" if set(kinds) & _EARLIER else "later",
            [token for token in words if token.kind not in _EARLIER | _LATER],
        )
        if len(rest) == 1 and rest[0].kind in DAYS:
            return (
                Measure(WEEKDAYS.index(DAYS[rest[0].kind][0]), "weekday", name=way)
                if len(DAYS[rest[0].kind]) == 1
                else Measure(1, "week", name=way)
            )
        with suppress(Refusal):
            return replace(read_lengths(rest)[0], name=way)
    phrase = read_place(words, timeline, names)
    if phrase.place is None:
        raise Refusal('name a stretch, such as "March 2023" or "the week before"')
    return phrase
