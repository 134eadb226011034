"""Writing files, so that a run that fails or is killed leaves the earlier file whole."""

import io
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import Refusal

PARQUET, EXCEL = (".parquet", ".pq"), (".xlsx", ".xlsm")
_SHEET_ROWS = 2**20 - 1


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


def write_chunks(frames: Iterable[pd.DataFrame], path: str | Path, schema: pa.Schema | None = None) -> None:
    """Write the rows of one frame or more, in the format of the path's suffix.

    `schema` gives a Parquet file's types, where the first frame does not show them.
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
                        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
                        file.writelines(f"{_as_json(record)}\n" for record in records)
                    else:
                        separator = "\t" if suffix == ".tsv" else ","
                        _flat(frame).to_csv(file, sep=separator, header=not count, index=False, lineterminator="\n")


def _write_sheet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    kept, rows = [], 0
    for frame in frames:
        if (rows := rows + len(frame)) > _SHEET_ROWS:
            raise Refusal(f"A worksheet holds {_SHEET_ROWS:,} rows at most. Write a .csv or .parquet file.")
        kept.append(_flat(frame))
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    book = io.BytesIO()  # xlsxwriter reports a full disk with an error of its own kind
    pd.concat(kept).to_excel(book, index=False, engine="xlsxwriter", engine_kwargs={"options": options})
    path.write_bytes(book.getvalue())


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With lists and dicts as JSON text."""
    frame = frame.copy()
    for position in np.flatnonzero(frame.dtypes.map(pd.api.types.is_object_dtype)).tolist():
        cells = [_as_json(c) if isinstance(c, list | dict | np.ndarray) else c for c in frame.iloc[:, position]]
        frame.isetitem(position, pd.Series(cells, frame.index, dtype=object))
    return frame


def _as_json(value: object) -> str:
    def plain(item: object) -> object:
        return item.tolist() if isinstance(item, np.ndarray | np.generic) else str(item)

    return json.dumps(value, ensure_ascii=False, default=plain)
