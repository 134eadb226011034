"""A user's data set as checked rows of series and descriptions, read alike for training and for scoring."""

from argparse import Namespace
from dataclasses import dataclass

import numpy as np
from datasets import Dataset

from ...core.errors import Refusal
from ...data.columns import read_column, with_names
from ...data.conditions import Description, read_descriptions
from ...data.series_column import SeriesColumn, read_series_column
from ...data.splits import hold_out, hold_out_by_columns
from ...data.windows import cut_windows
from ..editor_arguments import EditorArguments

START = "__start__"  # the column of the positions of a long table's windows
WINDOWS_PER_STRETCH = 4


@dataclass
class Rows:
    """Checked series and their descriptions."""

    series: SeriesColumn
    descriptions: list[Description]

    def select(self, rows: np.ndarray) -> "Rows":
        """The rows at these positions."""
        return Rows(self.series.select(rows), [self.descriptions[row] for row in rows])


def as_windows(dataset: Dataset, args: EditorArguments | Namespace, length: int | None) -> Dataset:
    """A long table cut into windows of `length`, or any other data set, with columns spelled as the flags are."""
    single = [args.series_column, args.text_column, args.time_column, args.id_column, args.group_column]
    dataset = with_names(dataset, [*single, *(args.value_columns or ()), *(args.attribute_columns or ())])
    if not args.value_columns:
        return dataset
    if not length:
        raise Refusal("A long table needs --window_length, the number of points in a window.")
    return cut_windows(
        dataset,
        args.value_columns,
        length,
        time_column=args.time_column,
        id_column=args.id_column,
        keep_columns=[*(args.attribute_columns or [args.text_column]), *filter(None, [args.group_column])],
        stride=args.window_stride,
        start_column=START,
    )


def read_rows(dataset: Dataset, split: str, args: EditorArguments | Namespace) -> Rows:
    """Read one split from `as_windows`, naming any bad rows."""
    column = "series" if args.value_columns else args.series_column
    if column not in dataset.column_names:
        raise Refusal(
            f"The {split} split has no column {column!r}; its columns are {dataset.column_names}. Name it "
            "with --series_column or, for a table with a row per time, pass --value_columns and --window_length."
        )
    descriptions = read_descriptions(dataset, args.text_column, args.attribute_columns, split)
    return Rows(read_series_column(dataset, column, split), descriptions)


def split_rows(
    dataset: Dataset, args: EditorArguments | Namespace, length: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a train split from `as_windows` to learn from, and those to validate on. They share no point."""
    strata = args.attribute_columns[0] if args.attribute_columns else None  # free text would be a stratum a row
    columns = {"groups": args.group_column, "times": args.time_column, "strata": strata}
    held = hold_out_by_columns(dataset, args.validation_fraction, seed=args.seed, **columns)
    if not (args.value_columns and length and (args.window_stride or length) < length):
        return np.flatnonzero(~held), np.flatnonzero(held)
    starts = np.array(read_column(dataset, START))
    stretches = starts // (WINDOWS_PER_STRETCH * length)
    if not (args.group_column or args.time_column) and np.ptp(stretches):  # scattered windows would touch most others
        held = hold_out(len(starts), args.validation_fraction, groups=stretches.tolist(), seed=args.seed)
    ordered = np.sort(starts[held])
    apart = np.searchsorted(ordered, starts + length) == np.searchsorted(ordered, starts - length, "right")
    if not apart.any():
        raise Refusal("Every window overlaps those held out for validation. Choose shorter windows.")
    return np.flatnonzero(apart), np.flatnonzero(held)
