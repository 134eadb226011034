"""The words for a place, as a place of a plan."""

from collections.abc import Sequence

from ....core.errors import Refusal
from ....core.timeline import YEAR, Timeline
from ....edits import (
    After,
)
from .dates import Date
from .parser import Rule, reduce
from .phrases import Phrase
from .place_rules import place_rules
from .place_words import place_tokens
from .tokens import Token

_MAX_NESTING = 12
_LONGEST_NAME = 3  # words


def read_place(tokens: Sequence[Token], timeline: Timeline, names: Sequence[str] = ()) -> Phrase:
    """Read words such as "at step 120", "on the last day of each month" or "where price is above 10".

    Raises:
        Refusal: With the reason, if any word is not understood.
    """
    if sum(token.kind in ("of", "not", "but", "except", "before", "after", "in") for token in tokens) > _MAX_NESTING:
        raise Refusal("it has too many places within places")
    first, last, step, years = 0, Date(), 0.0, 0.0
    if timeline.times is not None and timeline.times[0] != timeline.times[-1]:
        start, end = timeline.clock[0], timeline.clock[-1]
        first, last, step = start.year, Date(end.year, end.month), timeline.step
        years = (end.timestamp() - start.timestamp()) / YEAR
    elif timeline.is_elapsed and timeline.length > 1:
        step = timeline.step
    rules, words = (
        place_rules(first, last, step, years, timeline.has_workdays_only, tuple(names)),
        place_tokens(tokens),
    )
    if not words or not (left := reduce(words, rules)):
        return Phrase(None, "all")
    if len(left) == 1 and left[0].kind == "P":
        return left[0].value
    if len(left) == 2 and left[0].kind == "P" and left[0].value.axis == "value" and left[1].text.endswith("s"):
        return left[0].value  # "negative yields"
    return _after_a_name(words, rules, len(names))


def _after_a_name(words: list[Token], rules: list[Rule], columns: int) -> Phrase:
    """In "during the storm on 18 February" and "heart rates over 220", the unknown words only name what the rest
    says."""
    known = {kind for rule in rules for slot in rule.slots for kind in slot.kinds}
    unknown = [index for index, token in enumerate(words) if token.kind not in known]
    if (
        unknown
        and unknown[-1] - unknown[0] < _LONGEST_NAME
        and all(token.kind in ("LEAD", "since", "after", "over", "every") for token in words[: unknown[0]])
    ):
        lead, rest = (
            [token for token in words[: unknown[0]] if token.kind in ("since", "after")],
            words[unknown[-1] + 1 :],
        )
        is_plural = bool(rest) and rest[0].kind == "UNIT" and rest[0].text.endswith("s") and rest[0].value != "step"
        while (rest and rest[0].kind in ("stretch", ",", "LEAD", "COLUMN")) or (
            rest[1:] and rest[0].kind == "UNIT" and rest[1].kind in (",", "LEAD", "since", "of", "CMP", "over")
        ):
            rest = rest[1:]
        if len(left := reduce(lead + rest, rules)) == 1 and left[0].kind == "P" and not is_plural:
            phrase = left[0].value
            is_exact = phrase.is_moment or phrase.covers or phrase.start or isinstance(phrase.place, After)
            if (columns < 2 or len(unknown) == 1) if phrase.axis == "value" else is_exact:
                return phrase
    raise Refusal('give a step, a date, a condition such as "above 100", or a share such as "the last third"')
