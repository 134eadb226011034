"""Writing files, so that a run that fails or is killed leaves the earlier file whole."""

import io
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import Refusal

PARQUET, EXCEL = (".parquet", ".pq"), (".xlsx", ".xlsm")
_SHEET_ROWS, _CELL_CHARACTERS, _CELL_DIGITS = 2**20 - 1, 2**15 - 1, 15
_FIRST_SHEET_DAY = date(1900, 3, 1)  # Excel counts none before 1900, and a 29 February in it
_FORMULA = re.compile(r"\s*[=+@-]")
_HARMLESS = re.compile(
    r"\s*(-+|[+-][$€£¥]?[\d.,' \xa0\u202f]+([eE][+-]?\d+)?[ \xa0]?[$€£¥%]?)\s*"
)  # a gap or a number


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` once it is complete and on the disk."""
    path = Path(path).resolve()
    if path.exists() and not path.is_file():
        raise Refusal(f"{path} is not a file. Name one to write to.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        partial.touch()
        if path.exists():
            shutil.copymode(path, partial)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_format(path: str | Path) -> None:
    """Raise a `Refusal` if the path's suffix promises a format that is not written. Most others get CSV."""
    if (suffix := Path(path).suffix.lower()) in (".xls", ".xlsm", ".ods", ".json", ".gz", ".zip"):
        raise Refusal(f"A new {suffix} file cannot be written. Name a .csv, .tsv, .jsonl, .parquet or .xlsx file.")


def write_chunks(
    frames: Iterable[pd.DataFrame], path: str | Path, schema: pa.Schema | None = None, as_typed: bool = False
) -> None:
    """Write the rows of one frame or more, in the format of the path's suffix.

    `schema` gives a Parquet file's types, where the first frame does not show them. In delimited text, a cell
    that a spreadsheet would run as a formula gets a `'` before it, unless all cells are to stay `as_typed`.
    """
    suffix, frames = Path(path).suffix.lower(), iter(frames)
    check_format(path)
    with replacing(path) as partial:
        if (first := next(frames, None)) is None:
            raise Refusal("There are no rows to write.")
        frames = chain([first], frames)
        if suffix in PARQUET:
            schema = schema or pa.Schema.from_pandas(first, preserve_index=False)
            with pq.ParquetWriter(partial, schema) as writer:
                for frame in frames:
                    writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))
        elif suffix in EXCEL:
            _write_sheet(frames, partial)
        else:
            with partial.open("w", encoding="utf-8", newline="") as file:
                for count, frame in enumerate(frames):
                    if suffix == ".jsonl":
                        frame = (
                            frame.replace([np.inf, -np.inf], ["Infinity", "-Infinity"])
                            if _has_infinity(frame)
                            else frame
                        )
                        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
                        file.writelines(f"{_as_json(record)}\n" for record in records)
                    else:
                        separator = "\t" if suffix == ".tsv" else ","
                        frame = frame if as_typed else _with_cells(frame, _for_text).rename(columns=_for_text)
                        frame.to_csv(file, sep=separator, header=not count, index=False, lineterminator="\n")


def _write_sheet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    kept, rows = [], 0
    for frame in frames:
        if (rows := rows + len(frame)) > _SHEET_ROWS:
            raise Refusal(f"A worksheet holds {_SHEET_ROWS:,} rows at most. Write a .csv or .parquet file.")
        kept.append(_with_cells(frame, _for_sheet, kinds="OMmiu"))
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    book = io.BytesIO()  # xlsxwriter reports a full disk with an error of its own kind
    pd.concat(kept).to_excel(book, index=False, engine="xlsxwriter", engine_kwargs={"options": options})
    path.write_bytes(book.getvalue())


def _with_cells(frame: pd.DataFrame, convert: Callable[[object], object], kinds: str = "OU") -> pd.DataFrame:
    """With each cell converted in the columns of these kinds of type."""
    frame = frame.copy()
    for position in (position for position, dtype in enumerate(frame.dtypes) if dtype.kind in kinds):
        frame.isetitem(position, pd.Series(list(map(convert, frame.iloc[:, position].tolist())), frame.index, object))
    return frame


def _flat(cell: object) -> object:
    return _as_json(cell) if isinstance(cell, list | dict | np.ndarray) else cell


def _for_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell)
    return f"'{cell}" if is_formula else _flat(cell)


def _for_sheet(cell: object) -> object:
    """What a worksheet's numbers and dates cannot hold becomes text."""
    if pd.isna(cell := _flat(cell)) is True:
        return None
    if isinstance(cell, datetime):
        is_held = not cell.tzinfo and cell.date() >= _FIRST_SHEET_DAY and pd.Timestamp(cell).floor("ms") == cell
        return cell if is_held else cell.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell, date):
        return cell if cell >= _FIRST_SHEET_DAY else cell.isoformat()
    if isinstance(cell, int | Decimal) and not isinstance(cell, bool):
        return float(cell) if len(Decimal(cell).as_tuple().digits) <= _CELL_DIGITS else str(cell)
    if isinstance(cell, str) and len(cell) > _CELL_CHARACTERS:
        raise Refusal(f"A worksheet's cell holds {_CELL_CHARACTERS:,} characters at most. Write .csv or .parquet.")
    return str(cell) if isinstance(cell, timedelta) else cell


def _has_infinity(frame: pd.DataFrame) -> bool:
    """JSON has no number for it."""
    return bool(np.isinf(frame.select_dtypes("floating").to_numpy(float, na_value=np.nan)).any())


def _as_json(value: object) -> str:
    def plain(item: object) -> object:
        return item.tolist() if isinstance(item, np.ndarray | np.generic) else str(item)

    return json.dumps(value, ensure_ascii=False, default=plain)
