"""The card of a user's own data set, written from what the data holds."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow.compute as pc
from datasets import Dataset, DatasetDict, LargeList, List

from .columns import read_column

LABELS_SHOWN = 30


@dataclass
class OwnCard:
    """What only the owner knows about a data set. The rest of its card is read from the rows.

    Args:
        title: Its name.
        credit: Who recorded and labelled it, and what to cite, in Markdown.
        license: The Hub's id of its licence, such as `cc-by-4.0`.
        description: What it is, in Markdown.
        label_column: The column whose values are counted, if the data set has it.
    """

    title: str
    credit: str
    license: str = "other"
    description: str = ""
    label_column: str = "label"

    def text(self, dataset: DatasetDict) -> str:
        """The card's Markdown. It shows the columns' names and the labels, and no other value."""
        rows = dataset["train"] if "train" in dataset else next(iter(dataset.values()))
        columns = [(name, field.type) for name, field in zip(rows.column_names, rows.data.schema, strict=True)]
        parts = [f"# {as_text(self.title)}", self.description, _shape(dataset), _table(("Column", "Type"), columns)]
        if self.label_column in rows.column_names:
            labels = read_column(rows, self.label_column)
            counts = Counter(label for cell in labels for label in (cell if isinstance(cell, list) else [cell]))
            parts += ["## Labels", _table(("Label", "Training rows"), counts.most_common(LABELS_SHOWN))]
            if len(counts) > LABELS_SHOWN:
                parts.append(f"There are {len(counts):,} labels in all.")
            others = [name for name in rows.column_names if name not in ("series", self.label_column)]
            if telling := [as_text(name) for name in others if _gives_away(rows, name, labels)]:
                parts.append(f"These columns give the label away, and are no fair context: {', '.join(telling)}.")
        return "\n\n".join(filter(None, [*parts, "## Source", self.credit])) + "\n"


def as_text(value: object) -> str:
    """A value on one line, which Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(str(value).split()))


def _table(header: tuple[str, str], rows: list[tuple[Any, Any]]) -> str:
    lines = (f"| {as_text(left)} | {as_text(right)} |" for left, right in rows)
    return "\n".join([f"| {header[0]} | {header[1]} |", "|---|---|", *lines])


def _shape(dataset: DatasetDict) -> str:
    channels, lengths = 1, set()
    for rows in dataset.values():
        if not isinstance(feature := rows.features.get("series"), List | LargeList):
            return ""
        for block in rows.select_columns(["series"]).with_format("arrow").iter(64):
            series = block["series"].drop_null()
            if len(series) and isinstance(feature.feature, List | LargeList):
                channels, series = len(series[0]), pc.list_flatten(series)
            lengths.update(pc.list_value_length(series).to_pylist())
    span = " to ".join(f"{length:,}" for length in sorted({min(lengths), max(lengths)}))
    return f"Each series has {channels} channel{'s' * (channels > 1)} of {span} values."


def _gives_away(rows: Dataset, column: str, labels: list[Any]) -> bool:
    """Whether the column's values repeat, and each goes with one label."""
    pairs = pd.DataFrame({"value": list(map(repr, read_column(rows, column))), "label": list(map(repr, labels))})
    values = pairs["value"].nunique()
    return 1 < values <= len(pairs) / 2 and len(pairs.drop_duplicates()) == values
