"""A table in memory, whose cells are read as numbers or dates when they are asked for."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .cells import Spelling, present, share_of_dates, share_of_numbers
from .rows import distinct_names, find_name

TELLING_ROWS = 2_000  # enough to show what a column holds
_INTEGER = r"0|-?[1-9]\d{0,17}"
_MORE_THAN_A_NUMBER = (
    r"[$€£¥%]|^\+[\d ]{7}|\d \d\d?(?:\D|$)|\d \d{4}|^-?[1-9](?:[.,]?\d){17,}$"  # units, phones, digits
)


def is_dated(dtype: object) -> bool:
    """Whether a type is one of timestamps or periods."""
    return isinstance(dtype, pd.PeriodDtype) or pd.api.types.pandas_dtype(dtype).kind == "M"


@dataclass
class Table:
    """Rows of a file: text as typed for CSV, typed values for Parquet and Excel.

    Args:
        cells: The rows that are not empty, by their numbers in the file.
        spelling: How the file spells numbers and dates.
    """

    cells: pd.DataFrame
    spelling: Spelling = field(default_factory=Spelling)

    def find(self, name: str) -> str:
        """The column with this name, whatever its letter case and stray spaces."""
        return find_name(self.cells.columns, name)

    def is_text(self, column: str) -> bool:
        """Whether the column's cells have to be read, having no type of their own."""
        cells = self.cells[column]
        return cells.dtype.kind in "OU" and not isinstance(cells.dtype, pd.PeriodDtype) and not self.is_nested(column)

    def is_nested(self, column: str) -> bool:
        """Whether the column holds lists, records or bytes."""
        cells = self.cells[column]
        if cells.dtype != object:
            return False
        first = next((cell for cell in cells.to_numpy() if cell is not None and not isinstance(cell, float)), None)
        return isinstance(first, np.ndarray | list | dict | bytes)

    def share_of_numbers(self, column: str) -> float:
        """The share of numbers among the column's values."""
        cells = self.cells[column]
        return share_of_numbers(cells) if self.is_text(column) else cells.dtype.kind in "iuf" and cells.notna().any()

    def share_of_dates(self, column: str) -> float:
        """1 for a column of dates, and otherwise about the share of dates among its values."""
        cells = self.cells[column]
        if self.is_text(column):
            return share_of_dates(cells) if share_of_numbers(cells.head(TELLING_ROWS)) <= 0.5 else 0
        return is_dated(cells.dtype)

    def is_code(self, column: str) -> bool:
        """Whether the column's digits would not survive as numbers, as in 007, 1E5 or very many of them."""
        if not self.is_text(column):
            return False
        text = present(self.cells[column])
        is_lettered = text.str.contains("E").any() and text.str.fullmatch(r"\d+(E\d+)?").all()
        return bool(is_lettered or text.str.match(r"0\d|-?\d{16,}$").any())

    def numbers(self, column: str) -> pd.Series:
        """The column as floats. A cell that is no number is named in a `Refusal`."""
        cells = self.cells[column]
        if cells.dtype.kind in "iuf":
            return pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index)
        return self.spelling.numbers(cells)

    def dates(self, column: str) -> pd.Series:
        """The column as timestamps. A cell that is no date is named in a `Refusal`."""
        cells = self.cells[column]
        if isinstance(cells.dtype, pd.PeriodDtype):
            return cells.dt.to_timestamp()
        if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.kind == "M":
            return pd.Series(pd.DatetimeIndex(cells), cells.index)
        return cells if cells.dtype.kind == "M" else self.spelling.dates(cells)

    def kinds(self, column: str) -> set[str]:
        """The types that the column's cells fit, besides text."""
        if not self.is_text(column):
            return {"own"}
        text = present(self.cells[column])
        if not len(text):
            return {"number", "date"}
        is_full = len(text) == len(self.cells)
        if self.share_of_numbers(column) == 1:
            is_whole = is_full and text.str.fullmatch(_INTEGER).all()
            return {kind for kind, fits in (("integer", is_whole), ("number", not self.is_code(column))) if fits}
        if is_full and text.str.lower().isin(["true", "false"]).all():
            return {"boolean"}
        return {"date"} if self.share_of_dates(column) == 1 else set()

    def exact_kinds(self, column: str) -> set[str]:
        """Those of `kinds` that lose nothing of what the cells say, for a column that is only passed on."""
        kinds = self.kinds(column)
        if "own" in kinds:
            return kinds
        text = present(self.cells[column])
        if not len(text):  # "NA" throughout is as likely Namibia as a gap
            return {"only gaps", "integer or gap", "number", "date", "zoned date"}
        if text.str.fullmatch(_INTEGER).all():
            return kinds | {"integer or gap"}
        if text.str.contains(_MORE_THAN_A_NUMBER).any():
            kinds -= {"number"}
        if "date" in kinds and column not in self.spelling.years and not text.str.match(r"\d{4}-\d\d-\d\d").all():
            return set()
        if "date" in kinds and text.str.contains(r":\d\d(?:\.\d+)? ?(?:Z|UTC|[+-]\d\d)").any():
            return {"zoned date"}
        return kinds

    def typed(self, kinds: dict[str, set[str]] | None = None) -> pd.DataFrame:
        """The columns of `kinds`, by default all, with a type each. Codes with leading zeros stay text."""
        kinds = {column: self.kinds(column) for column in self.cells} if kinds is None else kinds
        frame = pd.DataFrame(dict(enumerate(self._typed(*item) for item in kinds.items())), self.cells.index)
        return frame.set_axis(list(distinct_names(column.strip() for column in kinds)), axis=1).reset_index(drop=True)

    def _typed(self, column: str, kinds: set[str]) -> pd.Series:
        cells = self.cells[column]
        if "own" in kinds:
            return cells
        if "only gaps" in kinds:
            kinds = set()
        if "integer or gap" in kinds:
            return present(cells).astype("int64[pyarrow]").astype("Int64").reindex(cells.index)
        if "integer" in kinds:
            return present(cells).astype("int64")
        if "number" in kinds:
            return self.numbers(column)
        if "boolean" in kinds:
            return (present(cells).str.lower() == "true").astype(bool)
        if kinds & {"date", "zoned date"}:
            return self.dates(column)
        text = cells.astype(pd.StringDtype(na_value=np.nan)).str.strip()
        return text.mask(text == "")
