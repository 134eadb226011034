"""Gather rows into a memory-mapped data set, and split it by group."""

import mmap
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
from datasets import Dataset, DatasetDict, DatasetInfo, config
from datasets.utils import tqdm

from ...core.errors import Refusal
from ..splits import hold_out

BLOCK_BYTES = 2**23
SPLITS = ("train", "validation", "test")


def collect(rows: Iterable[dict[str, Any]], description: str = "", whole: dict[str, Any] | None = None) -> Dataset:
    """Write the rows' series to the disk as they come, so that a collection may be larger than memory.

    The file lies in the `datasets` cache, has no name, and goes when the data set does.

    Args:
        rows: Dicts with the same keys. `series` is a float array of shape `(time,)` or `(channels, time)`.
        description: What the series hold, for `dataset.description` and the card.
        whole: Further columns, each a list or an Arrow array with a value for every row.
    """
    columns: dict[str, list[Any]] = defaultdict(list)

    def blocks() -> Iterator[list[np.ndarray]]:
        block, size = [], 0
        for row in tqdm(rows, "Building", unit=" rows", delay=2, leave=False):
            for name in row:
                if name != "series":
                    columns[name].append(row[name])
            block.append(np.atleast_2d(row["series"]))
            if (size := size + block[-1].nbytes) >= BLOCK_BYTES:
                yield block
                block, size = [], 0
        if block:
            yield block

    Path(config.HF_DATASETS_CACHE).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=config.HF_DATASETS_CACHE) as file:
        writer = None
        for batch in map(_series_batch, blocks()):
            writer = writer or pa.ipc.new_stream(file, batch.schema)
            writer.write_batch(batch)
        if writer is None:
            raise Refusal("There are no series to build a data set from.")
        writer.close()
        file.flush()
        table = pa.ipc.open_stream(pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))).read_all()
    for name, values in (columns | (whole or {})).items():
        table = table.append_column(name, pa.array(values, from_pandas=True) if isinstance(values, list) else values)
    # Without a fingerprint, `datasets` would copy the whole table into memory to hash it.
    return Dataset(table, DatasetInfo(description=description), fingerprint=uuid4().hex)


def _series_batch(block: list[np.ndarray]) -> pa.RecordBatch:
    """Arrays of shape `(channels, time)` as `[channels][time]`, or as `[time]` for one channel."""
    channels = len(block[0])
    ends = np.repeat([values.shape[1] for values in block], channels).cumsum()
    series = pa.ListArray.from_arrays(np.r_[0, ends], np.concatenate([values.ravel() for values in block]))
    if channels > 1:
        series = pa.ListArray.from_arrays(np.arange(len(block) + 1) * channels, series)
    return pa.record_batch({"series": series})


def split_by_group(
    dataset: Dataset,
    groups: Sequence[Any],
    splits: Sequence[str] | None = None,
    *,
    test_fraction: float = 0.0,
    strata: Sequence[Any] | None = None,
    seed: int = 0,
) -> DatasetDict:
    """Split rows so that no group is on two sides. `validation` is a tenth of the training groups.

    Args:
        dataset: All rows.
        groups: Each row's group, such as its patient.
        splits: Each row's split, where the publisher gives one.
        test_fraction: Otherwise, the share of groups for `test`, which is left out if that is less than one group.
        strata: Each row's kind, the same throughout a group. Every split gets its share of each.
        seed: Picks the groups.
    """
    if not 0 <= test_fraction < 1:
        raise Refusal(f"test_fraction must be at least 0 and less than 1, not {test_fraction}.")
    rows = pd.DataFrame({"group": groups, "stratum": strata, "split": "train" if splits is None else splits})
    for split, fraction in (("test", test_fraction if splits is None else 0), ("validation", 0.1)):
        train = rows[rows["split"] == "train"]
        firsts = train.drop_duplicates("group")
        wanted = len(firsts) * fraction >= 1 or split == "validation"
        if wanted and len(firsts) > 1 and split not in rows["split"].to_numpy():
            held = hold_out(len(firsts), fraction, strata=firsts["stratum"].tolist(), seed=seed)
            rows.loc[train.index[train["group"].isin(firsts["group"][held])], "split"] = split
    return select_splits(dataset, rows["split"].tolist())


def select_splits(dataset: Dataset, splits: Sequence[str]) -> DatasetDict:
    """Each row in the split that `splits` names for it. A row with any other name is left out."""
    rows = {split: np.flatnonzero(np.asarray(splits) == split) for split in SPLITS}
    return DatasetDict({split: dataset.select(chosen) for split, chosen in rows.items() if len(chosen)})
