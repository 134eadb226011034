"""The fields of `subjects.txt`: what series of many kinds may be described by, and in which words."""

from dataclasses import dataclass
from pathlib import Path


@dataclass
class Topic:
    """Something that descriptions may speak of. `words` holds a list of synonyms for each field of its line."""

    kind: str
    words: list[list[str]]
    values: list[list[list[str]]]  # of a choice or of ways: the names of each, and then its verbs


@dataclass
class Field:
    """One kind of series: what is measured, what a series of it is called, and its topics."""

    subjects: list[str]
    records: list[str]
    topics: list[Topic]


def read_fields() -> list[Field]:
    """The fields, in the file's order."""
    fields: list[Field] = []
    for line in (Path(__file__).parent / "subjects.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("## "):
            subjects, records = map(_listed, line[3:].split("|"))
            fields.append(Field(subjects, records, []))
            continue
        kind, _, rest = line.partition(": ")
        parts = rest.split("|")
        values = parts.pop().split(";") if kind in ("choice", "ways") else []
        words = [_listed(part) for part in [*parts, *[""] * 6][:6]]
        fields[-1].topics.append(Topic(kind, words, [list(map(_listed, value.split("="))) for value in values]))
    return fields


def read_wordings() -> dict[str, list[str]]:
    """The lines under each heading of `wordings.txt`."""
    sections = (Path(__file__).parent / "wordings.txt").read_text(encoding="utf-8").split("## ")[1:]
    return {heading: lines for heading, *lines in map(str.splitlines, sections)}


def _listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
