"""The names of columns in an instruction."""

import re
from collections.abc import Container, Sequence

from .numbers import slips

_EVERYDAY = ("a", "i", "trend", "noise", "season", "level", "step", "spike")
# Things that are measured. They are known words, yet beside several columns they can only mean one of those.
_QUANTITIES = set(
    "sales revenue temperature temp price prices demand load pressure humidity traffic voltage cpu memory latency "
    "visits orders rainfall rain wind returns cost costs profit glucose power usage volume income inventory".split()
)
_WHOLE = set("dataframe dataset datasets frame table timeseries sheet spreadsheet file csv array".split())
_NAME = r"""["'`]?([^\W\d]\w*)["'`]?"""
_CALLED = re.compile(rf"\bcolumn (?:named |called )?{_NAME}|\bthe {_NAME} column\b", re.IGNORECASE)
_OBJECT = re.compile(
    r"(?:§ and|\b(?:from|of|in|to|on|detrend|denoise|despike|deseasonali[sz]e|smooth|make|raise|lower|increase))"
    rf" (?:the |my |our )?{_NAME}(?=\s*$|\s*[.,;!?]|\s\s| (?:only|and|but|series|data|values|[a-z]+er)\b)",
    re.IGNORECASE,
)
_FOR = re.compile(rf"\bfor (?:the |my |our )?{_NAME}(?=\s*$|\s*[.,;!?]| only\b)", re.IGNORECASE)
_LISTED = 10


def named_channels(text: str, channels: Sequence[str]) -> tuple[int, ...] | None:
    """The channels whose names stand in the text, if there are several to choose from."""
    return tuple(sorted(_take_names(text, channels)[0])) or None if len(channels) > 1 else None


def unknown_name(text: str, channels: Sequence[str], known_words: Container[str]) -> str | None:
    """A word that stands where a column's name would, and is none.

    A lone column may be called anything, as in "smooth the sales", short of "the column sales".
    """
    if not any(channels):
        return None
    text = _take_names(text, channels)[1]
    suspects = [match[1] or match[2] for match in _CALLED.finditer(text)]
    if len(channels) > 1:
        suspects += _OBJECT.findall(text)
        # "For" also gives a purpose, as in "for readability".
        suspects += [word for word in _FOR.findall(text) if word.lower() in _QUANTITIES or not word.isalpha()]
    in_all_names = set.intersection(*(set(re.findall(r"[^\W_]+", name.lower())) for name in channels))
    for word in suspects:
        lower = word.lower()
        if lower not in in_all_names | _WHOLE and (lower in _QUANTITIES or not _is_known(lower, known_words)):
            return word
    return None


def listed(channels: Sequence[str]) -> str:
    """The names, for a message."""
    return ", ".join(channels[:_LISTED]) + (", …" if len(channels) > _LISTED else "")


def _is_known(word: str, known_words: Container[str]) -> bool:
    """Whether it is an ordinary word, or a typo of one. The shortest words are not listed, and count as ordinary."""
    if not word.isalpha():
        return False
    if len(word) < 4 or word in known_words or word.removesuffix("s") in known_words or word.endswith("ly"):
        return True
    return len(word) < 20 and any(near in known_words and near not in _QUANTITIES for near in slips(word))


def _take_names(text: str, channels: Sequence[str]) -> tuple[list[int], str]:
    """The channels named, and the text without them. A name such as "a" needs a word beside it that makes it one."""
    found, plain = [], text.lower().replace("_", " ")
    for index, name in sorted(enumerate(channels), key=lambda item: -len(item[1])):
        if name and not name.isdigit() and name.lower().replace("_", " ") in plain:
            pattern = rf"(?<!\w){re.escape(name).replace('_', '[_ ]')}(?!\w)"
            if name.lower() in _EVERYDAY:
                pattern = rf"(?:(?<=column )|(?<=channel )){pattern}|{pattern}(?= column| channel)"
                pattern += rf"|(?<!\w){name}(?=\W*$| and | only)" if len(name) == 1 else ""
            text, count = re.subn(pattern, "§", text, flags=re.IGNORECASE)
            found += [index] * bool(count)
    return found, text
