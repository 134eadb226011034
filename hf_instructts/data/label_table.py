"""The table of a classifier's answers."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ..core.errors import Refusal
from ..models.classifier.configuration_classifier import Domain
from .unlabelled import Item


def place_fields(item: Item) -> list[pa.Field]:
    """The columns that say where a window lies in such a series."""
    fields = [pa.field(name, pa.int64()) for name in ("window_start", "window_stop")]
    if item.dated is not None:
        fields += [
            pa.field(name, pa.array(item.dated.index[:1]).type) for name in ("window_start_time", "window_end_time")
        ]
    return fields


def label_schema(others: list[pa.Field], places: list[pa.Field], domain: Domain) -> pa.Schema:
    """The input's other columns, any window's place, `prediction`, and each label's probability."""
    label = pa.array(domain.labels).type
    added = [*places, pa.field("prediction", pa.list_(label) if domain.multi_label else label)]
    added += [pa.field(f"p({label})", pa.float64()) for label in domain.labels]
    if taken := {field.name for field in added} & {field.name for field in others}:
        raise Refusal(f"The table already has a column {min(taken)!r}, which the result needs. Rename it.")
    return pa.schema([*others, *added])


def label_rows(item: Item, result: list[dict], places: list[pa.Field], domain: Domain) -> Iterator[list[Any]]:
    """The cells for the pipeline's result for one series: a row or, with `places`, one for each window."""
    for part in result if places else [{"labels": result}]:
        place = [part[field.name.removeprefix("window_")] for field in places]
        yield [*item.others, *place, *_answer(part["labels"], domain)]


def _answer(result: list[dict], domain: Domain) -> list[Any]:
    scores = {entry["label"]: entry["score"] for entry in result}
    chosen = [label for label in domain.labels if scores[label] > 0.5] if domain.multi_label else result[0]["label"]
    return [chosen, *(scores[label] for label in domain.labels)]
