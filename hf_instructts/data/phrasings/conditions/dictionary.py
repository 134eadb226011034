"""Thousands more topics from Princeton WordNet, so that the finder learns to compare words and not to recall them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .subjects import Field, Topic

# WordNet's lexicographer files: acts, events, phenomena, processes and states; and kinds of place, time and object.
_HAPPENINGS, _KINDS = {4, 11, 19, 22, 26}, {5, 6, 13, 15, 17, 18, 27, 28}
_SUBJECTS, _RECORDS = ["system", "subject", "unit", "signal", "site"], ["recording", "trace", "sample", "log", "week"]
_LONGEST_GLOSS = 7  # words


@dataclass
class _Synset:
    file: int
    words: list[str]
    pointers: list[tuple[str, str, int]]  # the relation, the other synset, and its word from 1 or else 0
    gloss: str


def read_dictionary(folder: str | Path, is_plain: Callable[[str], bool]) -> list[Field]:
    """A field for each family of nouns. Siblings are alike without being the same, so they make hard refusals.

    Args:
        folder: WordNet 3's `data.*` and `index.noun`, as in Debian's `wordnet-base`.
        is_plain: Whether a word is common enough for the encoder to know it.
    """
    synsets = {key: synset for part in ("noun", "verb", "adj") for key, synset in _read(Path(folder), part)}
    entries = (line.split() for line in _lines(Path(folder, "index.noun")))
    usual = {entry[0].replace("_", " "): "n" + entry[-int(entry[2])] for entry in entries}  # each word's first sense

    def names(key: str) -> list[str]:
        words = [word for word in synsets[key].words if usual.get(word.lower()) == key and is_plain(word)]
        gloss = re.sub(r"\(.*?\) ?", "", synsets[key].gloss).split(";")[0].strip()
        capital = re.match(r"(?:the )?capital (?:and largest city )?of (?:the )?[A-Z]\w+(?: [A-Z]\w+)?", gloss)
        gloss = capital[0] if capital else gloss
        return words + [gloss] * bool(words and len(gloss.split()) <= _LONGEST_GLOSS and " or " not in gloss)

    def derived(key: str, part: str) -> list[str]:
        links = [(other, word) for relation, other, word in synsets[key].pointers if relation == "+" and word]
        words = [synsets[other].words[word - 1] for other, word in links if other[0] == part]
        return [word for word in dict.fromkeys(words) if is_plain(word)]

    fields = []
    for parent in (synset for key, synset in synsets.items() if key[0] == "n"):
        children = {key: found for relation, key, _ in parent.pointers if relation[0] == "~" and (found := names(key))}
        if parent.file in _HAPPENINGS and len(children) >= 3:
            topics = [
                Topic("thing", [words, derived(key, "a"), derived(key, "v"), [], [], []], [])
                for key, words in children.items()
            ]
            fields += [Field(_SUBJECTS, _RECORDS, topics)] * (1 + len(topics) // 6)
        elif parent.file in _KINDS and sum(len(words) > 1 for words in children.values()) >= 4:
            values = [[words + derived(key, "a")] for key, words in children.items()]
            choice = Topic("choice", [parent.words[:2], ["in" if parent.file in (15, 17, 28) else "with"]], values)
            fields += [Field(_SUBJECTS, _RECORDS, [choice])] * (1 + len(values) // 10)
    return fields


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith(" ")]


def _read(folder: Path, part: str) -> list[tuple[str, _Synset]]:
    synsets = []
    for line in _lines(folder / f"data.{part}"):
        head, _, gloss = line.partition(" | ")
        offset, file, _, count, *rest = head.split()
        size = 2 * int(count, 16)
        words = [re.sub(r"\(.*", "", word).replace("_", " ") for word in rest[:size:2]]
        links = [rest[at : at + 4] for at in range(size + 1, size + 1 + 4 * int(rest[size]), 4)]
        pointers = [(kind, other.replace("s", "a") + at, int(ends[2:], 16)) for kind, at, other, ends in links]
        synsets.append((part[0] + offset, _Synset(int(file), words, pointers, re.sub(r"[{}<>$#]", "", gloss))))
    return synsets
