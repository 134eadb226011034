"""NumPy arrays, in memory or in `.npy` and `.npz` files. Nothing is unpickled."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset, DatasetDict
from torch import Tensor

from ...core.errors import Refusal
from .files import SPLIT_NAMES, list_files, reading
from .rows import SPLITS, collect

ROLES = dict.fromkeys(("series", "x", "data", "samples", "signals"), "series") | dict.fromkeys(
    ("label", "labels", "y", "target", "targets"), "label"
)
FEW_CHANNELS = 32
Array = np.ndarray | Tensor | pd.Series | pd.Index | pd.api.extensions.ExtensionArray


def build_arrays(series: Any, label: Any = None, *, channels_last: bool | None = None, **columns: Any) -> Dataset:
    """Make a row of each series.

    Args:
        series: An array of shape `(rows, time)` or `(rows, channels, time)`, or a list of arrays of unequal lengths.
        label: A label or a list of labels for each row, or a 0/1 matrix with a column for each label.
        channels_last: Whether the shape is `(rows, time, channels)`. By default, a last axis of at most 32 that is at
            most a quarter of the middle one holds the channels, and any other that is the shorter one is refused.
        columns: Further columns, with a value for each row.
    """
    cells = {name: _cells(values) for name, values in columns.items()}
    if label is not None:
        cells = {"label": _labels([label])[0], **cells}
    return _build(series, cells, channels_last)


def build_numpy(path: str | Path, *, channels_last: bool | None = None) -> DatasetDict:
    """Read arrays by their names, which are those in a `.npz` file or those of `.npy` files.

    `X` or `series` is the series, and `y` or `label` the label, as in `build_arrays`. A name such as `X_train` or a
    file such as `test.npz` gives the split. Other arrays with a value for each row become columns.

    Args:
        path: A folder, a `.npz` file, or a `.npy` file. `X.npy` brings the `y.npy` beside it.
        channels_last: As in `build_arrays`.
    """
    path = Path(path).expanduser()
    files = [file for file in list_files(path, ".npy", ".npz") if path in (file, file.parent)]
    if path.suffix.lower() == ".npy" and (name := _parse_name(path.stem))[1] == "series":
        files += [file for file in path.parent.glob("*.npy") if _parse_name(file.stem) == (name[0], "label")]
    found: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for file in files:
        for split, role, array in _read(file):
            if role in found[split]:
                raise Refusal(f"{path} has several arrays for the {role} of one split. Keep one each.")
            found[split][role] = array
    if len(found) == 1 and "series" not in (arrays := next(iter(found.values()))):
        if set(arrays) == {"arr_0", "arr_1"}:  # np.savez(file, X, y)
            arrays["label"] = arrays.pop("arr_1")
        if len(others := [role for role in arrays if role != "label"]) == 1:
            arrays["series"] = arrays.pop(others[0])
    splits = {split: arrays for split, arrays in found.items() if "series" in arrays}
    if not splits or ("" in splits and len(splits) > 1):
        names = [f"{role} {split}".strip() for split, arrays in found.items() for role in arrays]
        raise Refusal(f"Name the series in {path} X, or X_train and X_test, and the labels y. It has {names}.")
    if len(splits) == 1:
        splits = {"train": next(iter(splits.values()))}
    labelled = [split for split in splits if "label" in splits[split]]
    labels = dict(zip(labelled, _labels([splits[split].pop("label") for split in labelled]), strict=True))
    built = DatasetDict()
    for split in filter(splits.__contains__, SPLITS):
        series = np.atleast_2d(splits[split].pop("series"))
        cells = {name: _cells(array) for name, array in splits[split].items() if array.shape == series.shape[:1]}
        built[split] = _build(series, ({"label": labels[split]} if split in labels else {}) | cells, channels_last)
    return built


def holds_arrays(files: Sequence[Path]) -> bool:
    """Whether a folder with these files is a data set of arrays, and not one that merely has an array in it."""
    arrays = [file for file in files if file.suffix.lower() in (".npy", ".npz")]
    if any(file.suffix.lower() in (".parquet", ".csv", ".tsv", ".jsonl") for file in files):
        return {"series", "label"} <= {_parse_name(file.stem)[1] for file in arrays}
    return bool(arrays)


def _parse_name(name: str) -> tuple[str, str]:
    """The split or "", and the role or else the rest of the name."""
    words = re.split(r"[-_ .]", name)
    split = next((SPLIT_NAMES[word.lower()] for word in words if word.lower() in SPLIT_NAMES), "")
    rest = "_".join(word for word in words if word.lower() not in SPLIT_NAMES)
    return split, ROLES.get(rest.lower(), rest) or "series"


def _read(path: Path) -> Iterator[tuple[str, str, np.ndarray]]:
    with reading(path):
        try:
            stored = np.load(path, mmap_mode="r", allow_pickle=False)
            if isinstance(stored, np.ndarray):
                yield *_parse_name(path.stem), stored
                return
            with stored:
                for name in stored:
                    split, role = _parse_name(name)
                    yield split or _parse_name(path.stem)[0], role, stored[name]
        except ValueError as error:
            if not re.search("pickle|Python objects", str(error)):
                raise
            raise Refusal(
                "It is damaged or holds Python objects, which are never unpickled. Save text with astype(str), and "
                "pass series of unequal lengths to build_arrays as a list."
            ) from None


def _cells(values: Any) -> list[Any]:
    cells = values.tolist() if isinstance(values, Array) else list(values)
    return [cell.decode() if isinstance(cell, bytes) else cell for cell in cells]


def _labels(splits: list[Any]) -> list[list[Any]]:
    """Each split's labels. A 0/1 matrix gives column numbers: one a row if all splits are one-hot, else lists."""
    if not splits or not all(isinstance(labels, Array | pd.DataFrame) and labels.ndim > 1 for labels in splits):
        return list(map(_cells, splits))
    matrices = list(map(np.asarray, splits))
    if all(matrix.shape[1:] == (1,) for matrix in matrices):
        return [_cells(matrix[:, 0]) for matrix in matrices]
    if not all(matrix.ndim == 2 and np.isin(matrix, (0, 1)).all() for matrix in matrices):
        raise Refusal(f"Labels of shape {matrices[0].shape} must be 0 or 1, with a column for each label.")
    if all((matrix.sum(1) == 1).all() for matrix in matrices):
        return [matrix.argmax(1).tolist() for matrix in matrices]
    return [[np.flatnonzero(row).tolist() for row in matrix] for matrix in matrices]


def _build(series: Any, cells: dict[str, list[Any]], channels_last: bool | None) -> Dataset:
    arrays = np.asanyarray(series) if isinstance(series, Array | pd.DataFrame) else list(map(np.asanyarray, series))
    for name, values in cells.items():
        if len(values) != len(arrays):
            raise Refusal(f"There are {len(arrays):,} series, and {len(values):,} values of {name!r}.")
    shapes, types = {array.shape for array in arrays}, {array.dtype for array in arrays}
    if odd := [dtype for dtype in types if dtype.kind not in "biuf"]:
        raise Refusal(f"Series are real numbers, not {odd[0]}.")
    if {len(shape) for shape in shapes} not in ({1}, {2}) or any(0 in shape for shape in shapes):
        raise Refusal(f"Each series has the shape (time,) or (channels, time), not {sorted(shapes)[:3]}.")
    if channels_last is None:
        channels_last = _has_channels_last(shapes)
    if len({shape[1:] if channels_last else shape[:-1] for shape in shapes}) > 1:
        raise Refusal(f"The series differ in their number of channels: {sorted(shapes)[:3]}.")
    dtype = np.result_type(np.float32, *types)
    filled = (np.ma.filled(array.astype(dtype), np.nan) for array in arrays)
    return collect(({"series": values.T if channels_last else values} for values in filled), whole=cells)


def _has_channels_last(shapes: set[tuple[int, ...]]) -> bool:
    shape = max(shapes)
    if len(shapes) > 1 or len(shape) == 1:
        return len({shape[:-1] for shape in shapes}) > 1  # the axis that varies is time
    if shape[0] > shape[1] > min(FEW_CHANNELS, max(1, shape[0] / 4)):
        raise Refusal(
            f"Each series has the shape {shape}, and either axis could be time. Call build_numpy or build_arrays of "
            "hf_instructts.data.formats.arrays with channels_last=True or False."
        )
    return shape[0] > shape[1]
