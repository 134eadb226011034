"""An edit applies to every series of a long table, so an instruction that singles one out is refused."""

import re
from collections.abc import Hashable, Iterable, Sequence

from ..core.errors import Refusal
from ..tables.roles import ID_SEPARATOR

_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS = 5  # of an id


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()))


def refuse_named_ids(instruction: str, keys: Iterable[object], id_columns: Sequence[Hashable]) -> None:
    """Refuse an instruction that names an id. A number or a letter counts only after its column's name: "store 12"."""
    words, leads = _words(instruction), {word for column in id_columns for word in _words(str(column))}
    said = {words[start : start + size] for start in range(len(words)) for size in range(1, _MOST_WORDS + 1)}
    led = {phrase[1:] for phrase in said if phrase[0] in leads or phrase[0].removesuffix("s") in leads}
    capitals = {(word.casefold(),) for word in _WORD.findall(instruction) if word.isupper() and len(word) > 1}
    for name in dict.fromkeys(part for key in keys for part in str(key).split(ID_SEPARATOR)):
        if (own := _words(name)) and own in said:
            is_distinct = len(name) > 2 and not "".join(own).isdigit()
            if is_distinct or own in led or own in capitals:
                raise Refusal(
                    f'"{name}" names some of the table\'s series, and an edit applies to all of them. Edit only their '
                    "rows, or pivot the table so that each series is a column."
                )
