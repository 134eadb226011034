"""The names of columns in an instruction."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise

from ...core.errors import Refusal
from ...core.words import listed
from .grammars.tokens import Token
from .grammars.units import UNITS

# Names that are everyday words of instructions too. They mean a column only where the words beside them say so.
_EVERYDAY = set(
    "a i x y t trend noise season level step spike value values data series high low open close total mean "
    "min max time day week month year hour peak signal average index rate change".split()
)
_NOT_AFTER = set("too very as is are so it keep a an reads looks way that".split())
# Things that are measured. They are known words, yet beside several columns they can only mean one of those.
QUANTITIES = set(
    "sales revenue temperature temp price demand load pressure humidity traffic voltage cpu memory latency "
    "visits orders rainfall rain wind cost costs profit glucose power usage volume income inventory "
    "consumption generation".split()
)
_WHOLE = set("dataframe dataset datasets frame table timeseries sheet spreadsheet file csv array".split())
_COLUMN_WORDS = ("column", "columns", "col", "cols", "channel", "channels")
_ALL = ("all", "every", "each", "both", "everything")
_EXCEPT = ("except", "excluding", "but", "besides", "not", "than", "apart", "without", "exclude", "skip")
LONGEST_COMMAND = 12  # words; what is longer is a story
ALL_COLUMNS = re.compile(r"\b(all|every|each|both) (of )?(the )?columns?\b", re.IGNORECASE)


def find_names(text: str, names: Sequence[str]) -> list[tuple[int, int, int]]:
    """The start, stop and column of each name in a text. A word of only one name will do, as "solar" of "solar_kw"."""
    words = [set(re.findall(r"[^\W\d_]{3,}", name.lower())) - UNITS.keys() - _EVERYDAY for name in names]
    counts, lower = Counter(word for own in words for word in own), text.lower()
    spellings = [(name, column) for column, name in enumerate(names) if name.strip() and not name.isdigit()]
    spellings.sort(key=lambda pair: -len(pair[0]))
    if len(names) > 1:
        spellings += [(word, column) for column, own in enumerate(words) for word in sorted(own) if counts[word] == 1]
    found: list[tuple[int, int, int]] = []
    for spelling, column in spellings:
        if re.split(r"[_\s]", spelling.strip().lower())[0].removesuffix("s") not in lower:
            continue
        pattern = re.sub(r"(_|\\ )+", "[_ ]", re.escape(spelling.strip())) + "s?" * (len(spelling) > 3)
        for match in re.finditer(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE):
            is_free = all(match.end() <= start or stop <= match.start() for start, stop, _ in found)
            if is_free and (spelling.lower() not in _EVERYDAY or _is_called_so(text, match, len(names))):
                found.append((*match.span(), column))
    return found


def is_a_guess(chosen: Sequence[str], names: Sequence[str], text: str) -> bool:
    """Whether nothing in a text points to the `chosen` columns rather than to the others.

    A word's start or initials will do, as "heart rate" for hr_bpm. A story may imply a column, unless it has a word
    that others share, as "sales" of sales_north.
    """
    if set(chosen) >= set(names) or find_names(text, names):
        return False
    ours, theirs = (
        set(re.findall(r"[^\W\d_]+|\d+", " ".join(name for name in names if (name in chosen) == is_chosen).lower()))
        for is_chosen in (True, False)
    )
    words = re.findall(r"[^\W\d_]+|\d+", text.lower())
    hints = {word[:3] for word in words} | {one[0] + other[0] for one, other in pairwise(words)}
    if hints & {part[:3] for part in ours - theirs} or set(words) & set(_COLUMN_WORDS):
        return False
    return len(words) <= LONGEST_COMMAND or any(len(word) > 2 for word in ours & theirs & set(words) - UNITS.keys())


def _is_called_so(text: str, match: re.Match, count: int) -> bool:
    before, after = text[: match.start()].lower().split()[-1:] or [""], text[match.end() :].lower()
    if before[0] in _COLUMN_WORDS or after.lstrip().startswith(_COLUMN_WORDS) or before[0][-1:] in ("'", '"', "`"):
        return True
    if len(match[0]) == 1:
        return count > 1 and bool(re.match(r"\W*$| and | only| by ", after)) and not before[0][-1:].isdigit()
    is_price = match[0].lower() in ("high", "low", "open", "close")
    return (
        count > 1
        and is_price
        and before[0] not in _NOT_AFTER
        and not re.match(r"[- ]?pass|-| to \D| the | freq| var| vol", after)
    )


def named_columns(tokens: Sequence[Token], count: int) -> tuple[int, ...] | None:
    """The columns that a clause's tokens choose, as in "sales and price", "V1 to V3" or "all but price"."""
    chosen: list[int] = []
    excepted: list[int] = []
    target, wants_all = chosen, False
    for index, token in enumerate(tokens):
        kinds = [other.kind for other in tokens[max(index - 2, 0) : index]]
        ahead = [other.kind for other in tokens[index + 1 : index + 4]]
        if token.kind == "COLUMN":
            is_range = kinds in (["COLUMN", "to"], ["COLUMN", "through"]) and target and token.text[-1].isdigit()
            target += range(target[-1] + 1, token.value + 1) if is_range else [token.value]
        elif token.kind in _EXCEPT and "COLUMN" in ahead:
            target = excepted
        elif token.kind in _ALL and (
            token.kind == "everything" or set(ahead) & {*_COLUMN_WORDS, "stocks", "tickers", "series"}
        ):
            wants_all = True
    if excepted:
        return tuple(column for column in sorted(set(chosen)) or range(count) if column not in excepted)
    return tuple(sorted(set(chosen))) or (tuple(range(count)) if wants_all else None)


def numbered_columns(tokens: Sequence[Token], count: int) -> tuple[int, ...] | None:
    """Read "channel 2", which counts from 0 as positions do, or "the second column"."""
    kinds = [token.kind for token in tokens]
    columns = [int(token.value) - (token.kind == "ORD") for token in tokens if token.kind in ("N", "ORD")]
    columns += [1] * ("second" in kinds) + [count - 1] * ("last" in kinds)
    if kinds[:3].count("ORD") == 1 and "N" in kinds and len(columns) == 2 and not columns[0]:  # "the first two"
        columns = list(range(columns[1]))
    elif len(columns) == 2 and {"-", "to", "through"} & set(kinds[kinds.index("N") :] if "N" in kinds else ()):
        columns = (
            [min(columns), max(columns)] if max(columns) >= count else list(range(min(columns), max(columns) + 1))
        )
    if not columns:
        return named_columns(tokens, count) or (tuple(range(count)) if count == 1 or set(kinds) & set(_ALL) else None)
    if not all(0 <= column < count for column in columns):
        raise Refusal(f"the series has channels 0 to {count - 1}" if count > 1 else "the series has one channel")
    return tuple(columns)


def check_unknown_names(
    tokens: Sequence[Token], text: str, names: Sequence[str], known_words: Container[str], has_own: bool
) -> None:
    """Refuse a word that stands where a column's name would. A lone column may be called anything."""
    if not any(names):
        return
    shared = set.intersection(*(set(re.findall(r"[^\W_]+", name.lower())) for name in names)) | _WHOLE
    for index, token in enumerate(tokens):
        before, after = (
            (tokens[index - 1].kind if index else ""),
            (tokens[index + 1].kind if tokens[index + 1 :] else ""),
        )
        if not token.kind.isalpha() or token.kind.isupper() or token.kind in shared:
            continue
        is_rare = (
            len(token.kind) > 3
            and token.kind not in known_words
            and token.kind.removesuffix("s") not in known_words
            and not re.search("(ly|ing|[^e]ed)$", token.kind)
        ) or (token.text.isupper() and len(token.text) > 3)
        is_name = is_rare or token.kind in QUANTITIES or after == "_"
        is_called = before in ("column", "col") or after in ("column", "col")
        is_listed = before == "and" and index > 1 and tokens[index - 2].kind == "COLUMN"
        is_object = (
            not has_own
            and (
                token.kind in QUANTITIES
                or after == "_"
                or token.text[0].isupper()
                or after in ("", ".", ",", "only", "by")
            )
            and index > 0
            and before != "for"
        )
        if is_name and (is_called or (len(names) > 1 and (is_listed or is_object))):
            word = re.match(r"\w+", text[token.start :])
            raise Refusal(f'there is no column "{word[0] if word else token.text}"; the columns are {listed(names)}')
