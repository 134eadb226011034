"""Writing a number as the other cells of its column are written."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .cells import MISSING, present

_PARTS = re.compile(r"(\D*?)([.,]?\d(?:.*\d)?)(\D*)")  # around the digits
_SIGNS = re.compile(r"[()+−.,-]")
_GROUPING = ".,'’ \xa0\u202f"


@dataclass
class Look:
    """How a column spells its numbers.

    Args:
        mark: The decimal mark.
        decimals: The fewest decimals that a cell has.
        grouping: What stands between thousands, if anything does.
        has_lakhs: Whether the digits above the thousands go in twos, as in 12,34,567.
        minus: The text of a negative number, with `{}` for the rest of it.
        plus: What stands before a positive number.
        usual: A cell, whose currency or percent sign a filled gap gets.
        gap: The text of a missing value.
    """

    mark: str
    decimals: int
    grouping: str
    has_lakhs: bool
    minus: str
    plus: str
    usual: str
    gap: str

    @classmethod
    def of(cls, cells: pd.Series, mark: str) -> "Look":
        """The look of a column of text, whose decimal mark is known."""
        text = present(cells.drop_duplicates())
        fractions = text.str.replace(rf"^[^{mark}]*[{mark}]?(\d*).*$", r"\1", regex=True).str.len()
        grouped = text[text.str.contains(rf"^[^{mark}]*\d[{_GROUPING.replace(mark, '')}]\d{{3}}")]
        grouping = re.search(r"\d(\D)\d", grouped.iloc[0]) if len(grouped) else None
        signs = {"({})": r"^\(", "{}-": "-$", "−{}": "−"}
        has_no_minus = not text.str.contains(r"^\D*-").any()
        return cls(
            mark,
            decimals=int(fractions[~text.str.fullmatch("0")].min()) if (text != "0").any() else 0,
            grouping=grouping[1] if grouping else "",
            has_lakhs=bool(grouped.str.contains(r"\d,\d\d,\d{3}").any()),
            minus=next(
                (form for form, sign in signs.items() if has_no_minus and text.str.contains(sign).any()), "-{}"
            ),
            plus="+" * bool(text.str.startswith("+").any() and not text.str.match(r"[0.,]*[1-9]").any()),
            usual=text.iloc[0] if len(text) else "0",
            gap=usual_gap(cells),
        )

    def spell(self, value: float, old: str) -> str:
        """The text for a cell that held `old`, whose currency or percent sign it keeps."""
        if value != value:
            return self.gap
        if old[:1].isdigit() and old[-1].isdigit():
            text = self._digits(abs(value), old)
        else:
            parts = _PARTS.fullmatch(old.strip()) or _PARTS.fullmatch(self.usual)
            assert parts is not None
            text = _SIGNS.sub("", parts[1]) + self._digits(abs(value), parts[2]) + _SIGNS.sub("", parts[3])
        return self.minus.format(text) if value < 0 else self.plus + text

    def _digits(self, size: float, old: str) -> str:
        decimals, had = self.decimals, old.partition(self.mark)[2]
        if "e" in old or "E" in old:
            text = np.format_float_scientific(size, min_digits=len(re.split("[eE]", had)[0]))
            return text.replace(".e", "e").replace(".", self.mark).replace("e", "E" if "E" in old else "e")
        if had.endswith("0"):  # it was padded
            decimals = max(decimals, len(had))
        text = repr(size)
        if "e" in text and 1e-12 < size < 1e21:
            text = np.format_float_positional(size)
        whole, _, fraction = text.partition(".")
        if "e" in text:
            return text.replace(".", self.mark)
        if self.grouping:
            groups = r"(?<=\d)(?=(\d\d)*\d{3}$)" if self.has_lakhs else r"(?<=\d)(?=(\d{3})+$)"
            whole = re.sub(groups, self.grouping, whole)
        fraction = fraction.rstrip("0").ljust(decimals, "0")
        return f"{whole}{self.mark}{fraction}" if fraction else whole


def usual_gap(cells: pd.Series) -> str:
    """The commonest spelling of a missing value in a column; "" if it has none."""
    text = cells.astype("string[pyarrow]").fillna("").str.strip()
    gaps = text[text.str.lower().isin(MISSING)]
    return str(gaps.mode().iloc[-1]) if len(gaps) else ""
