"""Questions. Each word names a topic, a column or a place, or only frames the question; else it is refused."""

import re
from itertools import pairwise

from ....core.errors import Refusal
from ....core.timeline import SECONDS
from ....edits import Describe
from ....edits.operation import Step
from ....edits.ops.questions import FIGURES
from ....edits.places.base import Place
from ..columns import QUANTITIES, find_names
from ..grammars.places import read_place
from ..grammars.tokens import Token, tokenise
from ..reading import Reading
from .registry import builds

# The first that fits a word takes it.
_TOPICS = {
    ("std",): r"standard deviation|std( dev)?|stdev|sd",
    ("count",): r"(how many|number of) (data )?(points|values|rows|samples|observations|readings)\b(?!.* missing)",
    ("first",): r"(first|initial|starting) (value|reading)",
    ("last",): r"(last|latest|final|most recent) (value|reading)",
    ("trend",): r"trend\w*|slope|drift\w*|tilt|(going|heading) (up|down)|rising|falling|increasing|decreasing|growing",
    ("growth",): r"growth|grow[ns]?|grew|changed?(?! ?points?)|(in|de)creased?|declined?|risen?|fallen",
    ("seasonality",): r"season\w*|cycl\w+|period(ic\w*|s)?|(weekly|daily|yearly|annual|repeating) patterns?",
    ("level shifts",): r"(level )?shifts?|step changes?|steps?(?! \d)|jumps?|change.?points?|breaks?|regimes?",
    ("spikes", "dips"): r"outliers?|anomal\w+|glitch\w*|unusual|weird|odd|strange",
    ("spikes",): r"spikes?|surges?|peaks",
    ("dips",): r"dips?|slumps?|drops?|troughs",
    ("flat stretches",): r"stuck|flat(lines?| stretch(es)?)|frozen",
    ("missing", "gaps"): r"gaps?|missing|nans?|nulls?|dropouts?",
    ("noise",): r"nois\w+|jitter\w*",
    ("total",): r"total|sum",
    ("mean",): r"mean|average|avg",
    ("median",): r"median",
    ("max",): r"max(imum)?|highest|largest|biggest|peak(ed)?",
    ("min",): r"min(imum)?|lowest|smallest",
    ("min", "max"): r"range|extremes",
}
_FRAMING = set(
    "! , . : ? a about all also an and any anything are at be been big can check compute could count data dataset "
    "describe detect did do does entire estimate far find for get give happen happened has have here hi how i "
    "identify if in is it its know large let like list locate long look looks many me much my new now number "
    "occur of on or out over overall overview please point points reach reached report say see series show signal "
    "size so strong summarise summarize summary tell thanks that the their then there these this time to us value "
    "values was we were what whats when where whether which whole with would you".split()
)
# These ask for more of the same findings, which their sentences give.
_OF_FINDINGS = set(
    "annual brief calculate clear daily dates deep deepest direction down downward flag hourly level mark monthly "
    "pattern readings real significant sudden tall tallest times up upward way weekly yearly".split()
)
_JOINING = {"and", "or", ",", "&", "/"}
_ADVICE = (
    "ask for the trend, seasonality, outliers, level shifts, gaps or noise, or for the mean, median, total, maximum, "
    "minimum, standard deviation or growth"
)

Named = tuple[int, int, tuple[str, ...]]  # where some words start and stop, and their topics


@builds({"question": "Are there any outliers?"})
def ask(reading: Reading) -> Step:
    reading.loose, text = "", reading.text
    columns = find_names(text, reading.all_names)
    named, tokens = _topics_in(text, columns), tokenise(text, columns)
    _check_apart(named, tokens, text)
    about = tuple(dict.fromkeys(topic for _, _, topics in named for topic in topics))
    others = [token for token in tokens if not any(start <= token.start < stop for start, stop, _ in named)]
    harmless = _FRAMING | {"COLUMN", "column", "columns"} | (QUANTITIES if len(reading.all_names) < 2 else set())
    harmless |= _OF_FINDINGS if about and not _has_figures(about) else set()
    harmless |= _names_of_a_point(reading) if "which" in text.lower() or "what" in text.lower() else set()
    return Describe(about=about, where=_place(others, harmless, reading))


def _has_figures(topics: tuple[str, ...]) -> bool:
    return any(topic in FIGURES and topic != "missing" for topic in topics)


def _topics_in(text: str, columns: list[tuple[int, int, int]]) -> list[Named]:
    found: list[Named] = []
    for topics, pattern in _TOPICS.items():
        lead = "" if _has_figures(topics) else "(?:(?:biggest|largest|highest|longest) )?"  # its sentence names that
        for match in re.finditer(rf"\b{lead}(?:{pattern})\b", text, re.IGNORECASE):
            if all(match.end() <= start or stop <= match.start() for start, stop, _ in [*found, *columns]):
                found.append((*match.span(), topics))
    return sorted(found)


def _check_apart(named: list[Named], tokens: list[Token], text: str) -> None:
    """One topic may qualify another, as in "the average growth". That is a third thing, and not both."""
    for (start, stop, topics), (next_start, end, others) in pairwise(named):
        between = {token.kind for token in tokens if stop <= token.start < next_start}
        if topics != others and not between & _JOINING and _has_figures(topics + others):
            raise Refusal(f'it cannot work out "{text[start:end]}"; {_ADVICE}')


def _names_of_a_point(reading: Reading) -> set[str]:
    """ "Which day was the highest?" asks for a point only if the points are days."""
    timeline = reading.timeline
    if timeline.times is None or timeline.times[0] == timeline.times[-1]:
        return set()
    return {"date"} | {unit for unit, seconds in SECONDS.items() if seconds == timeline.step}


def _place(tokens: list[Token], harmless: set[str], reading: Reading) -> Place | None:
    """The words that are left must be one place."""
    if not (left := [index for index, token in enumerate(tokens) if token.kind not in harmless]):
        return None
    first, last = left[0], left[-1]
    while first and tokens[first - 1].kind in ("the", "in", "on", "at", "for", "of", "over"):
        first -= 1
    while tokens[last + 1 :] and tokens[last + 1].kind in SECONDS.keys() | {"points", "values"}:
        last += 1
    words = tokens[first : last + 1]
    try:
        phrase = read_place(words[words[0].kind == "of" :], reading.timeline, reading.all_names)
    except Refusal:
        phrase = None
    if phrase is None or not phrase.place or phrase.is_random or _recurs(words):
        raise Refusal(
            f'it cannot answer for "{reading.text[tokens[left[0]].start : tokens[left[-1]].stop]}"; {_ADVICE}'
        )
    return phrase.place


def _recurs(words: list[Token]) -> bool:
    """Whether words ask for a figure for each of several places."""
    kinds = {token.kind for token in words}
    return bool(kinds & {"each", "every", "per", "by", "daily", "nightly", "or", "and" * ("between" not in kinds)})
