"""Which rows of a text file or a worksheet are the table: not its title, its units, its totals or its footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from ..core.errors import Refusal
from .cells import MISSING

HEAD_ROWS = 200  # how far down the header is looked for
VALUE = re.compile(r"[\s(\[+−$€£¥-]*[.,]?\d")  # a cell that starts like a number, a numeric date or a list of numbers
COUNTER_NAME = re.compile(  # of a column whose numbers count time or rows
    r"(date|date[ _]?time|time([ _]?(stamp|step|point|idx|index))?|ds|t|step|period|year|quarter|month|week|day|hour|"
    r"minute|epoch|index|sample|no|)([ _]?\(?m?s\)?)?"
)
DATE = re.compile(r"\d{4}[-/]\d\d?\b|\d{4}[- ]?Q[1-4]|\d\d?[-/.]\d\d?[-/.]\d\d")  # how one in digits starts
YEAR_HEADING = r"((?:1[6-9]|2[01])\d\d)(?:\.0| \[YR\d{4}\])?"
TOTAL_WORDS = (
    "(?:grand |sub[- ]?|sous-)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt|insgesamt|(?:sub)?totale|(?:sub)?totaal|"
    "average|mean"
)
_TOTAL = re.compile(rf"(?:{TOTAL_WORDS}):?", re.IGNORECASE)
_NOTE = re.compile(r"[:*`]|\w\s+\w")

Row = tuple[int, Sequence[Any]]  # a row's number in the file, and its cells


def distinct_names(names: Iterable[object]) -> pd.Index:
    """Column names as text. Those that are written alike are numbered, as in "y (1)", but for the first empty one."""
    texts = list(map(str, names))
    counts, seen, distinct = Counter(texts), Counter[str](), []
    for name in texts:
        seen[name] += 1
        distinct.append(name if (counts if name else seen)[name] == 1 else f"{name} ({seen[name]})".strip())
    if len(set(distinct)) < len(distinct):
        return distinct_names(distinct)
    return pd.Index(distinct, dtype=object)


def plain_name(column: object) -> str:
    """A column's name without letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(column)).casefold().split())


def find_name(names: Iterable[str], name: str, kind: str = "column") -> str:
    """The one of `names` that is `name`, whatever its letter case and stray spaces."""
    names = list(names)
    found = [n for n in names if str(n) == name] or [n for n in names if plain_name(n) == plain_name(name)]
    if len(found) != 1:
        problem = f"are several {kind}s" if found else f"is no {kind}"
        raise Refusal(f"There {problem} named {name!r}. The {kind}s are {names}.")
    return found[0]


def find_header(rows: list[list[str]]) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the first row of data.

    The header is the fullest row above the first row of values.
    """
    filled = {i: [cell.strip() for cell in row] for i, row in enumerate(rows) if any(cell.strip() for cell in row)}
    if not filled:
        return None, 0
    first = min(filled)
    width = Counter(map(len, reversed(filled.values()))).most_common(1)[0][0]
    body = [row for row in filled.values() if len(row) == width]
    valued = [j for j in range(width) if 2 * sum(bool(VALUE.match(row[j])) for row in body) >= len(body)]

    def values(i: int) -> list[bool]:
        """For each cell of a row where values stand in most rows, whether it is one."""
        cells = [filled[i][j] for j in valued if j < len(filled[i])]
        return [bool(VALUE.match(cell)) for cell in cells if cell.lower() not in MISSING]

    start = next((i for i, row in filled.items() if len(row) == width and values(i) and all(values(i))), None)
    above = [i for i in filled if start is not None and i < start and (len(filled[i]) > 1 or width == 1)]
    # pandas writes ",0" above an unnamed series.
    if start is None or (start == first and not filled[first][0] and any(row[0] for row in body)):
        return first, first + 1
    fullest = max((sum(map(bool, filled[i])) for i in above), default=0)
    below = next((row for i, row in filled.items() if i > start), [])
    if _heads_times(filled[start], below) and fullest < sum(map(bool, filled[start])) - 1:
        return start, start + 1
    if not above:
        return None, start
    # Full, with words where the values are below it, and near them. A row with one bad cell is still data.
    header = max(above, key=lambda i: (sum(map(bool, filled[i])), -sum(values(i)), i))
    has_units = header + 1 in filled and len(valued) > 1 and values(header + 1) and not any(values(header + 1))
    return header, header + 1 + bool(has_units)


def _heads_times(row: list[str], below: list[str]) -> bool:
    """Whether a row's values are years in order or dates, unlike those below it, as in the header of a wide table."""
    cells, others = ([cell for cell in each if VALUE.match(cell)] for each in (row, below))
    if len(cells) < 2 + (len(cells) == len(row)):
        return False
    if all(map(DATE.match, cells)):
        return not any(map(DATE.match, others))
    is_year = re.compile(YEAR_HEADING).fullmatch
    is_ordered = cells in (sorted(set(cells)), sorted(set(cells), reverse=True))
    is_counted = is_ordered and all(map(is_year, cells)) and abs(int(cells[-1][:4]) - int(cells[0][:4])) < len(cells)
    return is_counted or (is_ordered and all(map(is_year, cells)) and not any(map(is_year, others)))


def without_footer(rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out the totals and notes that end a table. `rows` are not empty, and their empty cells are ""."""
    held: list[Row] = []
    names: set[str] = set()  # such as "Total", where they turned out to head rows of data
    last: Sequence[Any] = ()
    for row in rows:
        if len(last) > 1 and _is_footer(row[1], last, names) and len(held) < HEAD_ROWS:
            label = row[1][0]
            if not (held and label == held[-1][1][0] and _TOTAL.fullmatch(label)):  # two in a row are a series
                held.append(row)
                continue
        if held:
            names.update(cells[0] for _, cells in held)
            yield from held
            held.clear()
        elif not last:
            names.add(row[1][0])
        last = row[1]
        yield row


def _is_footer(cells: Sequence[Any], above: Sequence[Any], names: set[str]) -> bool:
    column = 0 if cells[0] != "" else next(j for j, cell in enumerate(cells) if cell != "")
    label = cells[column]
    if not isinstance(label, str) or label[0].isdigit() or column >= len(above) or label == above[column]:
        return False
    if _TOTAL.fullmatch(label.strip()):
        return label not in names or bool(VALUE.match(str(above[column]))) or cells.count("") > above.count("")
    return cells.count("") == len(cells) - 1 and bool(_NOTE.search(label)) and not VALUE.match(label)
