"""Read a data set's columns, and name the columns or rows at fault."""

from collections.abc import Iterable, Iterator
from typing import Any

from datasets import ClassLabel, Dataset, LargeList, List

from ..core.errors import Refusal
from ..tables.rows import plain_name

BLOCK_ROWS = 1024
ROWS_NAMED = 5


def require_columns(dataset: Dataset, columns: Iterable[str | None], split: str = "train") -> None:
    """Raise a `Refusal` that names the columns that `dataset` lacks. `None` entries are skipped."""
    if missing := [column for column in columns if column is not None and column not in dataset.column_names]:
        raise Refusal(
            f"The {split} split has no column {', '.join(map(repr, missing))}; its columns are {dataset.column_names}."
        )


def with_names(dataset: Dataset, names: Iterable[str | None]) -> Dataset:
    """Give each of `names` to the one column that has it but for letter case and stray spaces."""
    names = list(names)
    for name in filter(None, names):
        alike = [column for column in dataset.column_names if plain_name(column) == plain_name(name)]
        if len(alike) == 1 and alike[0] not in names:
            dataset = dataset.rename_column(alike[0], name)
    return dataset


def read_column(dataset: Dataset, column: str) -> list[Any]:
    """The values of one column as Python objects, with a `ClassLabel`'s names in place of its integers."""
    return list(iter_column(dataset, column))


def iter_column(dataset: Dataset, column: str) -> Iterator[Any]:
    """The values of `read_column`, read a block at a time."""
    blocks = dataset.select_columns([column]).with_format("arrow").iter(BLOCK_ROWS)
    values = (value for block in blocks for value in block.column(0).to_pylist())
    if (names := class_names(dataset, column)) is None:
        return values

    def name(value: Any) -> Any:
        if isinstance(value, list):
            return [name(item) for item in value]
        return None if value is None or value < 0 else names[value]

    return map(name, values)


def class_names(dataset: Dataset, column: str) -> list[str] | None:
    """The names behind a column of `ClassLabel`s or of lists of them; `None` for any other column."""
    feature = dataset.features[column]
    feature = feature.feature if isinstance(feature, List | LargeList) else feature
    return feature.names if isinstance(feature, ClassLabel) else None


def refuse_rows(faults: dict[int, str], where: str, count: int | None = None) -> None:
    """Raise a `Refusal` that lists the first of `faults`, a cause for each row number, if there are any.

    `count` is the number of bad rows, where `faults` holds only the first.
    """
    if faults:
        count = count or len(faults)
        named = "".join(f"\n  row {row}: {faults[row]}" for row in sorted(faults)[:ROWS_NAMED])
        raise Refusal(f"{count:,} bad row{'s' * (count > 1)} in {where}:{named}")
