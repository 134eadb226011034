"""Rows that sum up other rows, and so are no points of a series."""

from contextlib import suppress
from copy import deepcopy

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import Refusal
from .rows import DATE, TOTAL_WORDS, plain_name
from .table import Table, is_dated
from .times import names_a_counter

_LABEL = rf"(?i)^ *(?:{TOTAL_WORDS})(?:[ :(]|$)| (?:{TOTAL_WORDS}):? *$"  # as in "Total for March" and "Q1 subtotal"
_TELLING_CELLS = 3
_TYPED_ERROR, _FLOAT_ERROR = 1e-3, 1e-9  # a total may have been summed before its parts were rounded


def find_totals(table: Table) -> np.ndarray:
    """Whether each row is a total.

    It is if it has a label such as "Subtotal" and no time. With only one of these marks, its numbers must be the sums
    of the rows above it. So a series called "Total", which sums the other series at each time, is no such row.
    """
    cells = table.cells
    dated = [column for column in cells.columns if _holds_dates(cells[column])]
    times = [*dated, *(column for column in cells.columns if column not in dated and _holds_counts(cells[column]))]
    is_labelled, is_timeless = np.zeros((2, len(cells)), bool)
    for column in cells.columns:
        text = cells[column].astype("string[pyarrow]").fillna("") if table.is_text(column) else None
        has_label = text is not None and np.asarray(pc.match_substring_regex(pa.array(text), _LABEL))
        is_labelled |= has_label
        if column in times:
            # Another date, such as that of a contract's end, may be empty in any row.
            is_empty = (cells[column].isna() if text is None else text == "").to_numpy(bool) & (column == times[0])
            if 2 * np.count_nonzero(is_empty | has_label) <= len(cells):
                is_timeless |= is_empty | has_label
    is_total, is_marked = is_labelled & is_timeless, is_labelled | is_timeless
    if (is_marked & ~is_total).any() and not is_marked.all():
        is_total[is_marked] |= _add_up(table, times, is_marked, is_labelled[is_marked])
    return is_total


def _holds_dates(cells: pd.Series) -> bool:
    return is_dated(cells.dtype) or any(DATE.match(str(cell)) for cell in cells.iloc[:_TELLING_CELLS])


def _holds_counts(cells: pd.Series) -> bool:
    """Months and days may have names. Any other counter has digits, unlike an "index" such as "Total Return"."""
    has_digits = any(map(str.isdigit, "".join(map(str, cells.iloc[:_TELLING_CELLS]))))
    return names_a_counter(cells.name) and (has_digits or plain_name(cells.name) in ("month", "day"))


def _add_up(table: Table, times: list[str], is_marked: np.ndarray, is_labelled: np.ndarray) -> np.ndarray:
    """For each marked row, whether half its numbers sum the rows since the last marked one, or all rows above."""
    table, columns = Table(table.cells, deepcopy(table.spelling)), []
    for column in table.cells.columns.difference(times, sort=False):
        if not table.is_nested(column):
            with suppress(Refusal):  # it is text
                columns.append(table.numbers(column).to_numpy())
    if not columns:
        return np.zeros_like(is_labelled)
    numbers, marked = np.column_stack(columns), np.flatnonzero(is_marked)
    parts = np.where(is_marked[:, None], 0, np.nan_to_num(numbers))
    sums, counts = parts.cumsum(axis=0)[marked], (parts != 0).cumsum(axis=0)[marked]
    stated, error = numbers[marked], np.where(is_labelled, _TYPED_ERROR, _FLOAT_ERROR)[:, None]
    fewest = np.where(is_labelled, 2, 3)[:, None]  # parts, so that 1, 2, 3 is no sum by chance
    fits = np.zeros(stated.shape, bool)
    for summed, count in ((sums, counts), (np.diff(sums, axis=0, prepend=0), np.diff(counts, axis=0, prepend=0))):
        fits |= (abs(summed - stated) <= error * abs(stated)) & (count >= fewest)
    adds_up = fits.any(axis=1) & (2 * fits.sum(axis=1) >= (~np.isnan(stated)).sum(axis=1))
    if times:
        moments = table.cells[times].astype(str)
        firsts, own = moments.iloc[np.r_[0, marked[:-1] + 1]].to_numpy(), moments.iloc[marked].to_numpy()
        adds_up &= (firsts != own).any(axis=1) | (np.diff(marked, prepend=-1) == 1)
    return adds_up
