"""Labelled series, read from a data set's columns and checked."""

import ast
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from ..core.cells import is_missing
from ..core.errors import Refusal
from .columns import read_column, refuse_rows, require_columns
from .formats.table_layout import as_series_table
from .loading import load_series_dataset
from .series_column import SeriesColumn, read_series_column

MAX_LABELS = 1000


@dataclass
class LabelledSeries:
    """Rows to classify.

    Args:
        series: A `(channels, time)` array for each row.
        labels: The distinct labels, in the value and type that the data has.
        targets: Booleans of shape `(rows, labels)`.
        multi_label: Whether the data gives each row a list of labels.
        contexts: Each row's values of the context columns.
        groups: Each row's value of the group column, if there is one.
    """

    series: SeriesColumn
    labels: list[Any]
    targets: np.ndarray
    multi_label: bool
    contexts: list[dict[str, Any]]
    groups: list[Any] | None = None

    def __len__(self) -> int:
        return len(self.series)

    def select(self, rows: Sequence[int] | np.ndarray) -> "LabelledSeries":
        """The rows at these positions."""
        return replace(
            self,
            series=self.series.select(rows),
            targets=self.targets[rows],
            contexts=[self.contexts[row] for row in rows],
            groups=self.groups and [self.groups[row] for row in rows],
        )

    def fingerprint(self) -> str:
        """A hash that changes with any value."""
        digest = hashlib.sha256(repr((self.labels, self.contexts, self.groups)).encode() + self.targets.tobytes())
        for values in self.series:
            digest.update(repr(values.shape).encode() + values.tobytes())
        return digest.hexdigest()


def load_labelled_dataset(
    name: str, time_column: str | None = None, id_columns: Sequence[str] | None = None, **options: Any
) -> DatasetDict:
    """`load_series_dataset` with `options`, and then `as_series_table` of each split."""
    splits = load_series_dataset(name, **options).items()
    return DatasetDict({key: as_series_table(rows, time_column, id_columns) for key, rows in splits})


def read_labelled(
    dataset: Dataset,
    label_column: str | None = "label",
    context_columns: Sequence[str] | None = None,
    group_column: str | None = None,
    *,
    split: str = "train",
    labels: Sequence[Any] | None = None,
    multi_label: bool | None = None,
) -> LabelledSeries:
    """Read one split.

    Args:
        dataset: Rows with a `series` column.
        label_column: Holds a label, or a list of labels, for each row. `None` reads no labels.
        context_columns: Further columns that the model may read.
        group_column: Names rows that belong together, such as a patient's.
        split: The split's name, for messages.
        labels: A model's labels. A row with any other has no true entry in `targets`, so it counts as an error.
        multi_label: Whether that model gives a series several labels. By default, whether any row has a list.

    Raises:
        Refusal: Naming the rows without a label, or the column that is absent or of no use.
    """
    context_columns = list(dict.fromkeys(context_columns or []))
    require_columns(dataset, [label_column, group_column, *context_columns], split)
    if forbidden := [column for column in context_columns if column in ("series", label_column)]:
        raise Refusal(f"The column {forbidden[0]!r} cannot be context: it is the series or the label itself.")
    series = read_series_column(dataset, split=split)
    cells = read_label_cells(dataset, label_column) if label_column else []
    multi_label = any(isinstance(cell, list) for cell in cells) if multi_label is None else multi_label
    sets = list(map(_as_set, cells)) or [[]] * len(series)
    faults = {row: fault for row, given in enumerate(sets) for label in given if (fault := _fault(label))}
    if cells and not multi_label:
        faults |= {
            row: f"It must have one label, and has {given}." for row, given in enumerate(sets) if len(given) != 1
        }
    refuse_rows(faults, f"column {label_column!r} of the {split} split")
    if labels is None:
        labels = sorted({label for given in sets for label in given})
        if len(labels) > MAX_LABELS:
            raise Refusal(
                f"Column {label_column!r} holds {len(labels):,} different labels, and the limit is {MAX_LABELS:,}. "
                "Is it a measurement or an id? Name the labels with --label_column."
            )
        if label_column and len(labels) < 2 - multi_label:
            raise Refusal(f"There is nothing to tell apart: column {label_column!r} holds only {labels}.")
    position = {label: index for index, label in enumerate(labels)}
    targets = np.zeros((len(sets), len(labels)), bool)
    for row, given in enumerate(sets):
        targets[row, [position[label] for label in given if label in position]] = True
    columns = {column: read_column(dataset, column) for column in context_columns}
    contexts = [{column: values[row] for column, values in columns.items()} for row in range(len(sets))]
    groups = read_column(dataset, group_column) if group_column else None
    return LabelledSeries(series, list(labels), targets, multi_label, contexts, groups)


def read_label_cells(dataset: Dataset, column: str) -> list[Any]:
    """Each row's label, or list of labels. Lists may be text, as in a CSV file, or have a 0 or 1 for each label."""
    cells = read_column(dataset, column)
    cells = _written_lists(cells) or cells
    if not all(isinstance(cell, list) and len(cell) == len(cells[0]) > 1 for cell in cells):
        return cells
    if any(flag not in (0, 1) for cell in cells for flag in cell) or all(cell == [0, 1] for cell in cells):
        return cells
    places = [np.flatnonzero(cell).tolist() for cell in cells]
    return [row[0] for row in places] if all(len(row) == 1 for row in places) else places


def labels_in(cells: Sequence[Any]) -> set[Any]:
    """The distinct labels of `read_label_cells`."""
    return {label for cell in cells for label in _as_set(cell) if not _fault(label)}


def _written_lists(cells: list[Any]) -> list[Any] | None:
    """The lists that a column of text spells, if it does. `[0, 10]` and `[10, 20]` alone are names of intervals."""
    lists: dict[Any, Any] = {}
    for cell in cells:
        if not isinstance(cell, str | None):
            return None
        if cell is None or cell in lists or is_missing(cell):
            continue
        try:
            lists[cell] = ast.literal_eval(cell.strip()) if cell.strip().startswith("[") else None
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return None
        if not isinstance(lists[cell], list):
            return None
    kinds = {type(label) for labels in lists.values() for label in labels}
    if kinds <= {int, float} and all(len(ends) == 2 and ends[0] < ends[1] for ends in lists.values()):
        return None
    return [lists.get(cell) for cell in cells] if kinds == {str} or kinds <= {int, float, bool} else None


def _as_set(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [cell]


def _fault(label: Any) -> str | None:
    if is_missing(label):
        return "It has no label."
    return None if isinstance(label, str | int | float) else f"A label is text, a number or a boolean, not {label!r}."
