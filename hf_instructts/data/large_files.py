"""Copy a large table, a block at a time, into an Arrow file in the `datasets` cache, and map that into memory."""

import hashlib
import io
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from datasets import Dataset, config
from datasets.utils import tqdm
from filelock import FileLock

from ..core.errors import Refusal
from ..tables.file import read_chunks, unpacked_bytes
from ..tables.parquet import ParquetFile
from ..tables.writing import PARQUET

LARGE_BYTES = 2**25  # a smaller table is read into memory, and leaves nothing in the cache
BLOCK_BYTES = 2**22
STREAMED = (*PARQUET, ".jsonl", ".csv", ".tsv")


def is_large(path: Path) -> bool:
    """Whether the file is of a kind that can be read in blocks, and too large to read at once."""
    return path.suffix.lower() in STREAMED and unpacked_bytes(path) > LARGE_BYTES


def map_file(path: Path, **options: Any) -> Dataset:
    """The file's rows, memory-mapped. `options` go to `TableFile`.

    The cache holds one copy for each path, which a changed file or other options replace.
    """
    stat = path.stat()
    folder = Path(config.HF_DATASETS_CACHE, "instructts", hashlib.sha256(bytes(path.resolve())).hexdigest()[:32])
    # Unlike the time of modification, ctime also moves when a tool such as `cp -p` rewrites the file.
    state = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, sorted(options.items())
    copy = folder / f"{hashlib.sha256(repr(state).encode()).hexdigest()[:32]}.arrow"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not copy.is_file():
            shutil.rmtree(folder, ignore_errors=True)
            work = folder / "partial"
            work.mkdir(parents=True)
            try:
                _write(_blocks(path, work, options), work / "rows").replace(copy)
            finally:
                shutil.rmtree(work)
        return Dataset.from_file(str(copy))


def read_json(source: Path | io.BytesIO, lines: bool) -> pd.DataFrame:
    """JSON's values with the types that they are written in."""
    try:
        return pd.read_json(source, lines=lines, dtype=False, precise_float=True)
    except ValueError as error:
        raise Refusal(f"It is not a table in JSON: {error}") from error


def _blocks(path: Path, work: Path, options: dict[str, Any]) -> Iterator[pa.Table]:
    if path.suffix.lower() in PARQUET:
        return _parquet(path)
    frames = _json_lines(path) if path.suffix.lower() == ".jsonl" else read_chunks(path, **options)
    return _with_one_schema(frames, work)


def _write(tables: Iterable[pa.Table], target: Path) -> Path:
    """Write tables of one schema, of which there is at least one."""
    tables = iter(tables)
    first = next(tables)
    with pa.ipc.new_stream(str(target), first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return target


def _progress(path: Path, total: int, unit: str = "B") -> tqdm:
    return tqdm(desc=f"Reading {path.name}", total=total, unit=unit, unit_scale=True, delay=2, leave=False)


def _parquet(path: Path) -> Iterator[pa.Table]:
    file = ParquetFile(path)
    with _progress(path, file.rows, " rows") as bar:
        for _, batch in file.batches():
            yield pa.Table.from_batches([batch])
            bar.update(len(batch))


def _json_lines(path: Path) -> Iterator[pd.DataFrame]:
    with path.open("rb") as file, _progress(path, path.stat().st_size) as bar:
        while block := b"".join(file.readlines(BLOCK_BYTES)):
            yield read_json(io.BytesIO(block), lines=True)
            bar.update(len(block))


def _with_one_schema(frames: Iterable[pd.DataFrame], work: Path) -> Iterator[pa.Table]:
    """The frames, kept in `work` until it is known which types suit them all."""
    schemas = []
    for number, frame in enumerate(frames):
        table = pa.Table.from_pandas(frame, preserve_index=False)
        # pandas makes floats of a column that is empty throughout a block.
        columns = [pa.nulls(len(cells)) if cells.null_count == len(cells) else cells for cells in table.columns]
        table = pa.table(columns, table.column_names)
        _write([table], work / str(number))
        schemas.append(table.schema)
    empty = pa.unify_schemas(schemas, promote_options="permissive").empty_table()
    for piece in (work / str(number) for number in range(len(schemas))):
        table = pa.ipc.open_stream(piece.read_bytes()).read_all()
        piece.unlink()
        yield pa.concat_tables([empty, table], promote_options="permissive")
