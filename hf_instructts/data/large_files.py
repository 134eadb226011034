"""Copy a large table, a block at a time, into an Arrow file in the `datasets` cache, and map that into memory."""

import csv
import hashlib
import io
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset, config
from datasets.utils import tqdm
from filelock import FileLock

from .tables import Table

LARGE_BYTES = 2**25  # a smaller table is read into memory, and leaves nothing in the cache
BLOCK_BYTES = 2**22
PARQUET = (".parquet", ".pq")
STREAMED = (*PARQUET, ".jsonl", ".csv", ".tsv")


def is_large(path: Path) -> bool:
    """Whether the file is of a kind that can be read in blocks, and too large to read at once."""
    suffix = path.suffix.lower()
    return suffix in STREAMED and (_unpacked_bytes(path) if suffix in PARQUET else path.stat().st_size) > LARGE_BYTES


def map_file(path: Path) -> Dataset:
    """The file's rows, memory-mapped. The cache holds one copy for each path, and a changed file replaces it."""
    stat = path.stat()
    folder = Path(config.HF_DATASETS_CACHE, "instructts", hashlib.sha256(bytes(path.resolve())).hexdigest()[:32])
    # Unlike the time of modification, ctime also moves when a tool such as `cp -p` rewrites the file.
    copy = folder / f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}.arrow"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not copy.is_file():
            shutil.rmtree(folder, ignore_errors=True)
            work = folder / "partial"
            work.mkdir(parents=True)
            try:
                suffix = path.suffix.lower()
                read = _parquet if suffix in PARQUET else _json_lines if suffix == ".jsonl" else _delimited
                _write(read(path, work), work / "rows").replace(copy)
            finally:
                shutil.rmtree(work)
        return Dataset.from_file(str(copy))


def _unpacked_bytes(path: Path) -> int:
    meta = pq.read_metadata(path)
    groups = (meta.row_group(index) for index in range(meta.num_row_groups))
    columns = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(max(column.total_uncompressed_size, 8 * column.num_values) for column in columns)


def _write(tables: Iterable[pa.Table], target: Path) -> Path:
    """Write tables of one schema, of which there is at least one."""
    tables = iter(tables)
    first = next(tables)
    with pa.ipc.new_stream(str(target), first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return target


def _spill(tables: Iterable[pa.Table], target: Path) -> pa.Table:
    """The tables as one that lies on the disk."""
    return pa.ipc.open_stream(pa.memory_map(str(_write(tables, target)))).read_all()


def _progress(path: Path, total: int, unit: str = "B") -> tqdm:
    return tqdm(desc=f"Reading {path.name}", total=total, unit=unit, unit_scale=True, delay=2, leave=False)


def _parquet(path: Path, work: Path) -> Iterator[pa.Table]:
    with pq.ParquetFile(path, buffer_size=BLOCK_BYTES, pre_buffer=False) as file:
        rows = file.metadata.num_rows
        with _progress(path, rows, " rows") as bar:
            for batch in file.iter_batches(max(1, rows * BLOCK_BYTES // _unpacked_bytes(path))):
                yield pa.Table.from_batches([batch])
                bar.update(len(batch))


def _json_lines(path: Path, work: Path) -> Iterator[pa.Table]:
    """Blocks are typed one by one, and then given the types that suit them all."""
    pieces: list[Path] = []
    schemas = []
    with path.open("rb") as file, _progress(path, path.stat().st_size) as bar:
        while block := b"".join(file.readlines(BLOCK_BYTES)):
            table = pa.Table.from_pandas(read_json(io.BytesIO(block), lines=True), preserve_index=False)
            # pandas makes floats of a column that is empty throughout the block.
            columns = [pa.nulls(len(cells)) if cells.null_count == len(cells) else cells for cells in table.columns]
            table = pa.table(columns, table.column_names)
            pieces.append(_write([table], work / str(len(pieces))))
            schemas.append(table.schema)
            bar.update(len(block))
    empty = pa.unify_schemas(schemas, promote_options="permissive").empty_table()
    for piece in pieces:
        table = pa.ipc.open_stream(piece.read_bytes()).read_all()
        piece.unlink()
        yield pa.concat_tables([empty, table], promote_options="permissive")


def read_json(source: Path | io.BytesIO, lines: bool) -> pd.DataFrame:
    """JSON's values as they are written, so that no type is guessed from a block of rows."""
    return pd.read_json(source, lines=lines, dtype=False, precise_float=True)


def _delimited(path: Path, work: Path) -> Iterator[pa.Table]:
    """The first lines give the layout. Each column is then typed as a whole, as in a small file."""
    head = Table.read(_copy_head(path, work / f"head{path.suffix}"))
    try:
        text = _spill(_text_blocks(path, head), work / "text")
    except UnicodeDecodeError:  # the first lines were plain ASCII
        assert head.layout is not None
        head.layout.encoding = "cp1252"
        text = _spill(_text_blocks(path, head), work / "text")
    typed = {}
    for index, (name, cells) in enumerate(zip(head.cells.columns, text.columns, strict=True)):
        if not head.cells[name].str.match(r"\s*\[").any():  # series stay text until they are read
            frame = replace(head, cells=pd.DataFrame({name: cells.to_pandas()})).typed()
            cells = _spill([pa.Table.from_pandas(frame, preserve_index=False)], work / str(index)).column(0)
        typed[str(name).strip()] = cells
    yield pa.table(typed)


def _copy_head(path: Path, target: Path) -> Path:
    with path.open("rb") as file:
        lines = file.readlines(BLOCK_BYTES // 4) + [file.readline() for _ in range(10)]
    head = b"".join(lines)
    while head.count(b'"') % 2 and len(lines) > 2:  # cut inside a quoted cell
        head = head[: len(head) - len(lines.pop())]
    target.write_bytes(head + b"\0" if head.startswith(b"\xff\xfe") and len(head) % 2 else head)  # UTF-16
    return target


def _text_blocks(path: Path, head: Table) -> Iterator[pa.Table]:
    layout, width = head.layout, head.cells.shape[1]
    assert layout is not None
    encoding = "utf-8" if layout.encoding == "ascii" else layout.encoding
    row_bytes = head.cells.head(100).map(len).sum(axis=1).mean() + 8 * width
    schema = pa.schema([(str(index), pa.large_string()) for index in range(width)])
    with path.open(encoding=encoding, newline="") as file, _progress(path, path.stat().st_size) as bar:
        file.read(len(layout.title))
        if layout.has_header:
            next(csv.reader(file, delimiter=layout.separator))
        options = {"sep": layout.separator, "names": schema.names, "dtype": str, "na_filter": False}
        for cells in pd.read_csv(file, chunksize=max(1, int(BLOCK_BYTES / row_bytes)), **options):
            if not isinstance(cells.index, pd.RangeIndex):  # pandas takes surplus cells for an index
                raise ValueError(
                    f"Its rows have more cells than the header. Quote cells that hold {layout.separator!r}."
                )
            filled = cells.apply(lambda column: column.str.strip() != "").any(axis=1)
            yield pa.Table.from_pandas(cells[filled], schema, preserve_index=False)
            bar.update(file.buffer.tell() - bar.n)
