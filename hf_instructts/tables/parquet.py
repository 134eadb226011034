"""Parquet: read a chunk at a time, and copied with the types and metadata that it has."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import Refusal
from .rows import distinct_names

CHUNK_BYTES = 2**23


class ParquetFile:
    """A Parquet file, whose rows are numbered from 0. An index that pandas stored is a column like any other."""

    def __init__(self, path: Path) -> None:
        pd.io.parquet.get_engine("pyarrow")  # registers pandas' own types, such as periods
        size = parquet_bytes(path)
        self.path, self.schema = path, pq.read_schema(path)
        self._chunk_rows = max(1, pq.read_metadata(path).num_rows * CHUNK_BYTES // max(size, 1))
        self.names = distinct_names("" if name.startswith("__index_level_") else name for name in self.schema.names)

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The typed cells, by row number."""
        for rows, batch in self.batches():
            # Without the mapping, integers would be floats in just those chunks that have a gap.
            cells = batch.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_integers)
            yield cells.set_axis(self.names, axis=1).set_axis(rows)

    def copy(self, target: Path, changes: Iterable[pd.DataFrame], columns: list[str]) -> None:
        """Copy the file with new numbers in `columns`. `changes` has all their values, for each chunk."""
        schema = self._schema_with_floats(columns)
        with pq.ParquetWriter(target, schema) as writer:
            for (_, batch), frame in zip(self.batches(), changes, strict=True):
                arrays = batch.columns
                for column in columns:
                    index = self.names.get_loc(column)
                    arrays[index] = pa.array(frame[column].to_numpy(np.float64), from_pandas=True)
                writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))

    def batches(self) -> Iterator[tuple[pd.RangeIndex, pa.RecordBatch]]:
        """Each chunk's row numbers, and its cells as Arrow has them."""
        start = 0
        with pq.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(self._chunk_rows, use_threads=False):
                yield pd.RangeIndex(start, start := start + len(batch)), batch

    def _schema_with_floats(self, columns: list[str]) -> pa.Schema:
        schema, described = self.schema, self.schema.pandas_metadata
        for index in map(self.names.get_loc, columns):
            if not pa.types.is_floating((field := schema.field(index)).type):
                schema = schema.set(index, field.with_type(pa.float64()))
                for entry in described["columns"] if described else ():
                    if entry.get("field_name") == field.name:
                        entry.update(pandas_type="float64", numpy_type="float64", metadata=None)
        return schema.with_metadata(schema.metadata | {b"pandas": json.dumps(described)}) if described else schema


def parquet_bytes(path: Path) -> int:
    """About how many bytes the file's table takes in memory, told from its metadata."""
    try:
        meta = pq.read_metadata(path)
    except pa.ArrowInvalid:
        raise Refusal(f"{path} is not a Parquet file, or is damaged.") from None
    groups = map(meta.row_group, range(meta.num_row_groups))
    columns = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(max(column.total_uncompressed_size, 8 * column.num_values) for column in columns)


def _integers(kind: pa.DataType) -> pd.ArrowDtype | None:
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None
