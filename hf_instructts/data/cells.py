"""Numbers and dates in a column of text, however the file's author spelled them."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

MISSING = ["", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "<na>", "nat"]
_DECORATION = "[ \xa0\u202f'’$€£¥%]"
_NUMBER = {
    ".": r"[+-]?(([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?",
    ",": r"[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][+-]?\d+)?",
}


def present(cells: pd.Series) -> pd.Series:
    """The cells that hold a value, without surrounding spaces."""
    cells = cells.dropna().astype("string[pyarrow]").str.strip()
    return cells[~cells.str.lower().isin(MISSING)]


def _bare(cells: pd.Series) -> pd.Series:
    cells = present(cells).str.replace(_DECORATION, "", regex=True).str.replace("−", "-")
    return cells.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def decimal_marks(cells: pd.Series) -> set[str]:
    """The decimal marks, of "." and ",", under which every cell is a number. None fits a column of text."""
    bare = _bare(cells)
    return {mark for mark, pattern in _NUMBER.items() if len(bare) and bare.str.fullmatch(pattern).all()}


def parse_numbers(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Read a column as floats, NaN where missing.

    Args:
        cells: The text of the column.
        decimal: The decimal mark to assume where the column would fit either; `None` if it is not known.

    Raises:
        ValueError: Naming a cell that is no number, or one that could be two numbers.
    """
    bare = _bare(cells)
    fits = {mark: bare.str.fullmatch(pattern) for mark, pattern in _NUMBER.items()}
    mark = max(fits, key=lambda mark: (fits[mark].sum(), mark == decimal))
    if not fits[mark].all():
        row = fits[mark].idxmin()
        raise ValueError(f"Column {cells.name!r} holds {cells[row]!r} in data row {row + 1}, which is not a number.")
    if decimal is None and all(fit.all() for fit in fits.values()) and (marked := bare.str.contains("[.,]")).any():
        raise ValueError(
            f"In column {cells.name!r}, {cells[marked.idxmax()]!r} could have a decimal mark or a thousands "
            "separator. Say which mark is the decimal one with --decimal."
        )
    plain = bare.str.replace("," if mark == "." else ".", "", regex=False).str.replace(",", ".", regex=False)
    return plain.astype("float64[pyarrow]").astype(float).reindex(cells.index)


def parse_dates(cells: pd.Series, day_first: bool | None = None) -> pd.Series | None:
    """Read a column as timestamps, NaT where missing; `None` if it is not a column of dates.

    Where both day-first and month-first fit, the clearly more regular reading wins.

    Raises:
        ValueError: If neither reading is more regular and `day_first` is `None`.
    """
    text = present(cells).astype(object)
    if not len(text) or not any(character.isdigit() for character in text.iloc[0]):
        return None
    year_first = text.iloc[0][:4].isdigit()
    orders = [False] if year_first else [False, True] if day_first is None else [day_first]
    readings = [dates for order in orders if (dates := _read_dates(text, order)) is not None]
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        readings.sort(key=_irregularity)
        if 2 * _irregularity(readings[0]) > _irregularity(readings[1]):
            example = text[(readings[0] != readings[1]).idxmax()]
            raise ValueError(
                f"In column {cells.name!r}, {example!r} could have the day or the month first. "
                "Say which with --day-first or --no-day-first."
            )
    return readings[0].reindex(cells.index) if readings else None


def _read_dates(text: pd.Series, day_first: bool) -> pd.Series | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a cell contradicts `dayfirst`
        guessed = guess_datetime_format(text.iloc[0], dayfirst=day_first)
        two_digit_year = [f"%d{s}%m{s}%y" if day_first else f"%m{s}%d{s}%y" for s in "/.-"] + ["%b-%y", "%b %y"]
        for layout in filter(None, ["ISO8601", guessed, *two_digit_year, "mixed"]):
            for utc in (False, True):  # offsets that change with daylight saving need UTC
                with suppress(ValueError, OverflowError):
                    dates = pd.to_datetime(text, format=layout, dayfirst=day_first, utc=utc)
                    if layout != "mixed" or _is_consistent(text, dates, day_first):
                        return dates
    return None


def _is_consistent(text: pd.Series, dates: pd.Series, day_first: bool) -> bool:
    """Cell-by-cell parsing swaps day and month at will, and fills in a missing year or day. Reject either."""
    leading = pd.to_numeric(text.str.extract(r"^(\d{1,2})[/.-]\d{1,2}[/.-]")[0]).dropna()
    in_order = (leading == (dates.dt.day if day_first else dates.dt.month)[leading.index]).all()
    return bool(in_order and text.str.contains(r"\d{4}|\d[/.-]\w+[/.-]\d").all() and (dates.dt.year > 1).all())


def _irregularity(dates: pd.Series) -> float:
    gaps = dates.drop_duplicates().sort_values().diff().dropna()
    return gaps.max() / gaps.min() if len(gaps) else np.inf
