"""Series, labels and context as a scikit-learn estimator is given them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from datasets import Dataset
from scipy.sparse import issparse
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ..core.cells import is_missing
from ..core.errors import Refusal
from ..core.series import read_series
from ..pipelines.classification_inputs import unnested
from .labelled import MAX_LABELS
from .series_column import SeriesColumn

UNNAMED = "context"  # the column of context that comes without a name


def split_table(given: Any, columns: Sequence[str]) -> tuple[Any, pd.DataFrame | None]:
    """The series of a table with a `series` column, and those of `columns` that it has. Other input is all series."""
    table = given.to_pandas() if isinstance(given, Dataset) else given
    if not (isinstance(table, pd.DataFrame) and "series" in table):
        return given, None
    present = [name for name in columns if name in table]
    return table["series"], table[present] if present else None


def step_names(given: Any) -> list[str] | None:
    """The names of a table's columns, if they are its time steps and are named in text."""
    is_wide = isinstance(given, pd.DataFrame) and "series" not in given
    return list(given) if is_wide and all(isinstance(name, str) for name in given) else None


def read_rows(given: Any) -> SeriesColumn:
    """The series of a `(rows, time)` or `(rows, channels, time)` array or table, or of a list or column of series."""
    if issparse(given):
        raise Refusal("X is sparse. Pass a dense array, with NaN for gaps.")
    if isinstance(given, pd.DataFrame):
        if other := [name for name, dtype in given.dtypes.items() if dtype.kind not in "biuf"]:
            raise Refusal(
                f"The columns of X are time steps, and {other[:5]} are not numeric. Pass those as `context`."
            )
        given = given.to_numpy(float, na_value=np.nan)
    elif not isinstance(given, Sequence | np.ndarray | pd.Series | torch.Tensor):
        given = np.asarray(given) if hasattr(given, "__array__") else given
    if not np.iterable(given) or isinstance(given, str | Mapping):
        raise Refusal(f"X must be an array, a list or a table of series, not {type(given).__name__}.")
    arrays: list[np.ndarray] = []
    for row, cell in enumerate(given):
        if np.isscalar(cell):
            raise Refusal("X has a single value where a series should be. Reshape your data, or pass [series].")
        try:
            arrays.append(read_series(unnested(cell), copy=False).values)
        except Refusal as refusal:
            raise Refusal(refusal.reason, row) from None
        if len(arrays[-1]) != len(arrays[0]):
            raise Refusal(f"It has {len(arrays[-1])} channels and the first has {len(arrays[0])}.", row)
    if not arrays:
        raise Refusal("X has no series.")
    return SeriesColumn.of(arrays)


def read_targets(given: Any, count: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """The sorted labels of `count` rows, `(rows, labels)` booleans, and whether a row can have several labels."""
    if given is None:
        raise Refusal("Fitting requires y to be passed, but the target y is None.")
    if issparse(given := list(given) if isinstance(given, Dataset) else given):
        given = given.toarray()
    try:
        labels = np.asarray(given)
    except ValueError as error:
        raise Refusal("For several labels, y has a 0 or 1 for each. MultiLabelBinarizer makes that.") from error
    if not labels.ndim or len(labels) != count:
        raise Refusal(f"There are {count:,} series, and y has the shape {labels.shape}.")
    if (empty := np.argwhere(pd.isna(given if isinstance(given, pd.Series) else np.asarray(given, object)))).size:
        raise Refusal("It has no label: y contains NaN or None.", int(empty[0, 0]))
    try:
        kind = type_of_target(labels, "y", raise_unknown=True)
    except (TypeError, ValueError) as error:
        raise Refusal(str(error)) from error
    if kind == "multilabel-indicator":
        classes, targets = np.arange(labels.shape[1]), labels > 0
    elif kind in ("binary", "multiclass"):
        classes, places = np.unique(column_or_1d(labels, warn=True), return_inverse=True)
        targets = places[:, None] == np.arange(min(len(classes), MAX_LABELS + 1))
    else:
        raise Refusal(f"Unknown label type: {kind}. A row has one label, or a 0 or 1 for each of several.")
    if not 2 <= len(classes) <= MAX_LABELS:
        raise Refusal(f"y has {len(classes):,} class{'es' * (len(classes) > 1)}, and needs 2 to {MAX_LABELS:,}.")
    return classes, targets, kind == "multilabel-indicator"


def read_contexts(given: Any, count: int, known: Sequence[str] = ()) -> list[dict[str, Any]]:
    """A dict for each of `count` rows, from a table, a dict of columns, or a dict or one value for each row.

    A value without a name is of the only one of the `known` columns, if there is only one.
    """
    if given is None:
        return [{}] * count
    if isinstance(given, Mapping) and len(
        {len(cells) if pd.api.types.is_list_like(cells) else -1 for cells in given.values()} - {count}
    ):
        raise Refusal(f"A dict of context has a list of {count:,} values for each column.")
    if not pd.api.types.is_list_like(given):
        raise Refusal(f"`context` needs an entry for each series, and is one {type(given).__name__}.")
    if isinstance(given, Mapping):
        table = pd.DataFrame({name: list(cells) for name, cells in given.items()}, range(count))
    elif isinstance(given, pd.DataFrame) or getattr(given, "ndim", 1) == 2:
        table = pd.DataFrame(given, columns=getattr(given, "columns", None))
    elif any(isinstance(cell, Mapping) for cell in given) or (known and all(map(is_missing, given))):
        table = pd.DataFrame([cell if isinstance(cell, Mapping) else _unnamed(cell) for cell in given])
    else:
        name = known[0] if len(known) == 1 else getattr(given, "name", None) or UNNAMED
        table = pd.DataFrame({name: list(given)})
    if len(table) != count:
        raise Refusal(f"There are {count:,} series and {len(table):,} contexts.")
    return table.rename(columns=str).to_dict("records") if len(table.columns) else [dict.fromkeys(known)] * count


def _unnamed(cell: Any) -> dict[str, Any]:
    if not is_missing(cell):
        raise Refusal(f"Some contexts are dicts, and one is {type(cell).__name__}. Give each as a dict, or None.")
    return {}
