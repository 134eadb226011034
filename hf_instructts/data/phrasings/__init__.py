"""The model-written instructions that the ready editor learns from. `README.md` describes their markup."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from ...models.component_editor.clauses import Clause, Detail

if TYPE_CHECKING:
    from datasets import DatasetDict

LABEL = re.compile(r"<([a-z]+\.[a-z_]+|other|context|question)>\s*")
DETAIL = re.compile(r"\{([a-z]+)(\*?):([^{}]*)\}")
# The markup's short names of roles.
_ROLES = dict(a="amount", s="small", l="large", w="place", p="period", d="duration", n="count", c="channel")
_ROLES |= dict(g="course", f="source", x="unknown")


def read_marked_lines(files: str = "*") -> list[str]:
    """The phrasings of the files with that pattern, in their markup, each starting with a `<label>`."""
    lines = []
    for path in sorted(Path(__file__).parent.glob(f"{files}.txt")):
        heading = ""
        for line in filter(None, map(str.strip, path.read_text(encoding="utf-8").splitlines())):
            if line.startswith("## "):
                heading = line[3:]
            else:
                lines.append(line if LABEL.match(line) else f"<{heading}> {line}")
    return list(dict.fromkeys(lines))


def parse_markup(line: str) -> tuple[str, list[Clause]]:
    """The plain instruction and its clauses."""
    text, clauses = "", []
    pieces = LABEL.split(line)
    for label, marked in zip(pieces[1::2], pieces[2::2], strict=True):
        start, details, done = len(text), [], 0
        for match in DETAIL.finditer(marked):
            text += marked[done : match.start()]
            details.append(
                Detail(_ROLES.get(match[1], match[1]), len(text), len(text) + len(match[3]), bool(match[2]))
            )
            text, done = text + match[3], match.end()
        text += marked[done:]
        clauses.append(Clause(label, start, len(text), tuple(details)))
    return text, clauses


def load_phrasings() -> "DatasetDict":
    """The phrasings, with the columns `text`, `labels` (one for each clause) and `markup`."""
    from datasets import Dataset, DatasetDict

    parsed = [(line, *parse_markup(line)) for line in read_marked_lines()]
    rows = [{"text": text, "labels": [c.label for c in clauses], "markup": line} for line, text, clauses in parsed]
    return DatasetDict(train=Dataset.from_list(rows))
