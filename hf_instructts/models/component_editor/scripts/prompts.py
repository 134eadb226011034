"""What the network sees when it writes a script: the request, the step, the columns, and what it can copy."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from transformers import PreTrainedTokenizerBase

from ....core.timeline import SECONDS, Timeline
from ..columns import find_names
from ..grammars.dates import MONTHS
from ..grammars.tokens import tokenise
from .symbols import Column, Symbol

NOT_COPIED = -1
LONGEST_PROMPT = 192  # tokens
_MOST_COLUMNS = 12  # that are listed though the request does not name them
_LONGEST_NAME, _MOST_WORDS = 40, 5
_STEPS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond")
_AFTERNOON = re.compile(r"(:\d\d)?( ?(-|to|and) ?\d\d?(:\d\d)?)? ?p\.?m\b", re.IGNORECASE)
_DIGITS = {"ISO": r"\d+", "SLASHED": r"\d+", "CLOCK": r"\d+(\.\d+)?"}


class Mention(NamedTuple):
    """A number, a month's number or a column, at the characters `start:stop`."""

    symbol: Symbol
    start: int
    stop: int


class Prompt(NamedTuple):
    """The network's input for one request.

    Args:
        input_ids: The `(tokens,)` ids of the request, and then of the series' description.
        copy_ids: For each token, the id of the symbol that copying it gives, or `NOT_COPIED`.
        spans: The `(tokens, 2)` characters that each token covers in the request; empty ones outside it.
        extra: The symbols that the vocabulary lacks, whose ids follow the vocabulary's.
    """

    input_ids: np.ndarray
    copy_ids: np.ndarray
    spans: np.ndarray
    extra: list[Symbol]


def step_word(timeline: Timeline) -> str:
    """The unit of time in which the series' step is counted, or "steps" if it has no dates."""
    if timeline.axis is None or timeline.axis[0] == timeline.axis[-1]:
        return "steps"
    return next((unit for unit in _STEPS if timeline.step > 0.9 * SECONDS[unit]), _STEPS[-1]) + "s"


def mentions(request: str, names: Sequence[str]) -> list[Mention]:
    """All that a script can copy from a request. Signs are left out, and "5pm" is 17."""
    found = []
    for token in tokenise(request, find_names(request, names) if len(names) > 1 else ()):
        if token.kind in _DIGITS:
            parts = re.finditer(_DIGITS[token.kind], token.text)
            found += [Mention(float(part[0]), token.start + part.start(), token.start + part.end()) for part in parts]
        elif token.kind in ("N", "ORD") or token.kind in MONTHS:
            found.append(Mention(float(abs(MONTHS.get(token.kind) or token.value)), token.start, token.stop))
        elif token.kind == "COLUMN":
            found.append(Mention(Column(names[token.value]), token.start, token.stop))
    return [_in_the_afternoon(_and_a_half(one, request), request) for one in found]


def _and_a_half(mention: Mention, request: str) -> Mention:
    if isinstance(mention.symbol, float) and request[mention.stop :].lower().startswith(" and a half"):
        return mention._replace(symbol=mention.symbol + 0.5)
    return mention


def _in_the_afternoon(mention: Mention, request: str) -> Mention:
    hour, is_minute = mention.symbol, request[mention.start - 1 : mention.start] == ":"
    if (
        not isinstance(hour, float)
        or hour >= 12
        or is_minute
        or not (match := _AFTERNOON.match(request, mention.stop))
    ):
        return mention
    starts_in_morning = match[2] and hour > int(re.findall(r"\d+", match[2])[0]) % 12  # "9 to 5pm"
    return mention if starts_in_morning else mention._replace(symbol=hour + 12)


def make_prompt(
    request: str, names: Sequence[str], step: str, tokenizer: PreTrainedTokenizerBase, vocabulary: dict[Symbol, int]
) -> Prompt:
    """The input for a request on a series with these columns, and a `step` from `step_word`."""
    found, text = mentions(request, names), f"{request} {tokenizer.sep_token} {step}"
    named = {mention.symbol for mention in found}
    for index, name in enumerate(names):
        # A name must not read as a request, so it is cut down to an identifier. A lone one must be one already.
        short = "_".join(re.findall(r"[^\W_]+", name)[:_MOST_WORDS])[:_LONGEST_NAME]
        if short and (short == name or len(names) > 1) and (index < _MOST_COLUMNS or Column(name) in named):
            text += f" | {short}"
            found.append(Mention(Column(name), len(text) - len(short), len(text)))
    tokens = tokenizer(text, return_offsets_mapping=True, verbose=False)
    spans = np.array(tokens["offset_mapping"])
    extra = list(dict.fromkeys(mention.symbol for mention in found if mention.symbol not in vocabulary))
    copy_ids = np.full(len(spans), NOT_COPIED)
    for symbol, start, stop in found:
        symbol_id = vocabulary[symbol] if symbol in vocabulary else len(vocabulary) + extra.index(symbol)
        copy_ids[(spans[:, 0] < stop) & (spans[:, 1] > start)] = symbol_id
    return Prompt(np.array(tokens["input_ids"]), copy_ids, spans * (spans[:, 1:] <= len(request)), extra)
