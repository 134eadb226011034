"""Parquet: read a chunk at a time, and copied with the types and metadata that it has."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import Refusal
from .rows import distinct_names

CHUNK_BYTES = 2**23
_SPARK = b"org.apache.spark.sql.parquet.row.metadata"
_UNKEPT_SCHEMAS = (b"parquet.avro.schema", b"avro.schema", b"iceberg.schema")  # readers do without them


class ParquetFile:
    """A Parquet file, whose rows are numbered from 0. An index that pandas stored is a column like any other."""

    def __init__(self, path: Path) -> None:
        pd.io.parquet.get_engine("pyarrow")  # registers pandas' own types, such as periods
        size = parquet_bytes(path)
        self.path, self._meta = path, pq.read_metadata(path)
        self.rows = self._meta.num_rows
        self._chunk_rows = max(1, self.rows * CHUNK_BYTES // max(size, 1))
        self._leaves = list(map(self._meta.schema.column, range(self._meta.num_columns)))
        self._int96 = [leaf.path for leaf in self._leaves if leaf.physical_type == "INT96"]
        self._int96_unit = "us" if self._int96 and not self._fits_nanoseconds() else "ns"
        with self._open(self._int96_unit) as file:
            self.schema = file.schema_arrow
        self.names = distinct_names("" if name.startswith("__index_level_") else name for name in self.schema.names)

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The typed cells, by row number."""
        for rows, batch in self.batches():
            # Without the mapping, integers would be floats in just those chunks that have a gap.
            with _reading(self.path):
                cells = batch.to_pandas(ignore_metadata=True, date_as_object=False, types_mapper=_integers)
            yield cells.set_axis(self.names, axis=1).set_axis(rows)

    def read(self) -> pa.Table:
        """The whole table as Arrow has it."""
        with self._open(self._int96_unit) as file:
            return file.read()

    def batches(self) -> Iterator[tuple[pd.RangeIndex, pa.RecordBatch]]:
        """Each chunk's row numbers, and its cells as Arrow has them."""
        start = 0
        with self._open(self._int96_unit) as file:
            for batch in file.iter_batches(self._chunk_rows, use_threads=False):
                yield pd.RangeIndex(start, start := start + len(batch)), batch

    def copy(self, target: Path, changes: Iterable[pd.DataFrame], columns: list[str]) -> None:
        """Copy the file with new numbers in `columns`. `changes` has all their values, for each chunk."""
        places = list(map(self.names.get_loc, columns))
        schema = _with_floats(self.schema, places)
        # Arrow writes all timestamps of a file in one way, and only the newer way can say that a clock is local.
        is_int96 = bool(self._int96) and all(leaf.logical_type.type != "TIMESTAMP" for leaf in self._leaves)
        codec = self._meta.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
        with pq.ParquetWriter(target, schema, compression=codec, use_deprecated_int96_timestamps=is_int96) as writer:
            for (_, batch), frame in zip(self.batches(), changes, strict=True):
                arrays = batch.columns
                for column, place in zip(columns, places, strict=True):
                    arrays[place] = _floats(frame[column].to_numpy(np.float64), arrays[place], schema.field(place))
                writer.write_batch(pa.RecordBatch.from_arrays(arrays, schema=schema))

    @contextmanager
    def _open(self, unit: str) -> Iterator[pq.ParquetFile]:
        """`unit` is that in which INT96 timestamps are read."""
        options = {"buffer_size": 2**20, "pre_buffer": False, "coerce_int96_timestamp_unit": unit}
        with _reading(self.path), pq.ParquetFile(self.path, **options) as file:
            yield file

    def _fits_nanoseconds(self) -> bool:
        """Spark's INT96 holds dates such as 9999-12-31, which Arrow's nanoseconds wrap round without a word."""
        with self._open("ns") as fine, self._open("us") as wide:
            readers = (file.iter_batches(self._chunk_rows, columns=self._int96) for file in (fine, wide))
            return all(ours.cast(other.schema, safe=False) == other for ours, other in zip(*readers, strict=True))


def _floats(values: np.ndarray, old: pa.Array, field: pa.Field) -> pa.Array:
    """A gap stays the null or NaN that it was. A new one is a null, unless the column has NaN for its gaps."""
    is_null = np.isnan(values) & field.nullable
    if pa.types.is_floating(old.type):
        was_nan = old.is_nan().fill_null(False).to_numpy(zero_copy_only=False)
        is_null &= ~was_nan & bool(old.null_count or not was_nan.any())
    with np.errstate(over="ignore"):
        narrow = values.astype(field.type.to_pandas_dtype())
    if (np.isinf(narrow) & np.isfinite(values)).any():
        raise Refusal(f"The edit gives values too large for column {field.name!r}, which is of type {field.type}.")
    return pa.array(narrow, field.type, mask=is_null)


def _with_floats(schema: pa.Schema, places: list[int]) -> pa.Schema:
    """The schema with floats at `places`, also where pandas, Spark or `datasets` describe the columns."""
    names = {schema.names[place] for place in places if not pa.types.is_floating(schema.types[place])}
    if not names:
        return schema
    for place in (place for place in places if schema.names[place] in names):
        schema = schema.set(place, schema.field(place).with_type(pa.float64()))
    metadata = {key: text for key, text in (schema.metadata or {}).items() if key not in _UNKEPT_SCHEMAS}
    described = {key: json.loads(metadata[key]) for key in (b"pandas", _SPARK, b"huggingface") if key in metadata}
    for entry in described.get(b"pandas", {}).get("columns", ()):
        if entry.get("field_name") in names:
            entry.update(pandas_type="float64", numpy_type="float64", metadata=None)
    for entry in described.get(_SPARK, {}).get("fields", ()):
        if entry.get("name") in names:
            entry["type"] = "double"
    features = described.get(b"huggingface", {}).get("info", {}).get("features", {})
    features |= {name: {"dtype": "float64", "_type": "Value"} for name in names & set(features)}
    return schema.with_metadata(metadata | {key: json.dumps(value) for key, value in described.items()})


def parquet_bytes(path: Path) -> int:
    """About how many bytes the file's table takes in memory, told from its metadata."""
    with _reading(path):
        meta = pq.read_metadata(path)
    groups = map(meta.row_group, range(meta.num_row_groups))
    columns = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(max(column.total_uncompressed_size, 8 * column.num_values) for column in columns)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise Refusal(f"{path} is not a Parquet file, or is damaged: {str(error).strip()}") from None


def _integers(kind: pa.DataType) -> pd.ArrowDtype | None:
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None
