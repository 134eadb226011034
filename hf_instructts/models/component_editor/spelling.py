"""Mending typos, once, before the network and the grammars read an instruction."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from transformers import PreTrainedTokenizerBase

_WORD = re.compile(r"(?<![\w'])[A-Za-z]{4,19}(?![\w'])")


@dataclass(frozen=True)
class Speller:
    """Mends typos to the common words, which `ranks` orders. Words of the tokenizer and of columns' names are none."""

    ranks: Mapping[str, int]
    tokenizer: PreTrainedTokenizerBase

    def __call__(self, text: str, names: Sequence[str]) -> str:
        own, vocabulary = " ".join(names).lower(), self.tokenizer.backend_tokenizer
        return mend(text, self.ranks, lambda word: word in own or vocabulary.token_to_id(word) is not None)


def mend(text: str, ranks: Mapping[str, int], is_word: Callable[[str], bool]) -> str:
    """Replace each unknown word by a common one that is one slip away, best by a doubled letter or of its length.

    Args:
        text: The instruction.
        ranks: The common words, each with its place among them.
        is_word: Whether another word is right as it is, as a rare word or a column's name is.
    """

    def mended(match: re.Match) -> str:
        word = match[0].lower()
        if word in ranks or match[0].isupper() or any(map(is_word, _stems(word))):
            return match[0]
        return min(
            _slips(word) & ranks.keys(),
            key=lambda known: (_undoubled(known) != _undoubled(word), len(known) != len(word), ranks[known]),
            default=match[0],
        )

    return _WORD.sub(mended, text)


def _undoubled(word: str) -> str:
    return re.sub(r"(.)\1", r"\1", word)


def _stems(word: str) -> list[str]:
    """The word, and what it may be a form of: "sparing" of "spare", and "fatter" of "fat"."""
    stem = re.sub("(ing|ed|er|est)$", "", word)
    return [word] if stem == word else [word, f"{stem}e", stem[:-1] if stem[-1:] == stem[-2:-1] else word]


def _slips(word: str) -> set[str]:
    """The words that are one slip of the hand away: a letter dropped, added, changed, or swapped with the next."""
    splits = [(word[:i], word[i:]) for i in range(1, len(word) + 1)]
    shorter_or_swapped = {head + rest for head, tail in splits for rest in (tail[1:], tail[1::-1] + tail[2:])}
    cuts = (0, 1) if len(word) > 4 else (0,)  # with one letter changed, a short word is mostly another word
    return shorter_or_swapped | {
        head + letter + tail[cut:] for head, tail in splits for letter in ascii_lowercase for cut in cuts
    }
