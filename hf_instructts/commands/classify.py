"""`instructts classify`: label the series of a table or a data set."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from ..core.errors import Refusal
from ..data.label_table import label_rows, label_schema, place_fields
from ..data.unlabelled import Unlabelled
from ..models.classifier.configuration_classifier import Domain, InstructTSClassifierConfig
from ..models.classifier.implicit.features import load_function
from ..pipelines.loading import load_pipeline
from ..tables.writing import EXCEL, PARQUET, check_format, write_chunks
from .common import naming, nearest_folder, refuse_to_overwrite


def run(
    input: str,
    model: str,
    output: str | None,
    context_columns: list[str] | None,
    device: str | None,
    domain: str | None = None,
    features: Sequence[str] | None = None,
    window: int | None = None,
    stride: int | None = None,
    allow_unfamiliar: bool = False,
    **options: Any,
) -> None:
    """Write the input's other columns, any window's place, `prediction`, and each label's probability.

    The arguments are the command's flags; `options` say how to read the input.
    """
    source = Path(input).expanduser()
    beside = source.resolve() if source.is_dir() else source if source.exists() else Path(source.name)
    target = Path(output) if output else beside.with_name(f"{beside.stem}_labels.csv")
    refuse_to_overwrite(source, target)
    check_format(target)
    for function in features or ():
        load_function(function)
    classify = load_pipeline(model, device, "time-series-classification")
    settings = choose_domain(classify.model.config, model, domain)
    names = settings.context_columns if context_columns is None else context_columns
    rows = Unlabelled(input, names, as_typed=target.suffix.lower() not in (*PARQUET, *EXCEL, ".jsonl"), **options)
    if absent := [name for name in names if name not in rows.context_columns]:
        raise Refusal(
            f"The input has no column {', '.join(map(repr, absent))} for the model's context. "
            "Add it, or name the ones to use with --context-columns."
        )
    total, batches = rows.check(), rows.batches(nearest_folder(target))
    if (first := next(batches, None)) is None:
        raise Refusal(f"{input} has no series.")
    places = place_fields(first[0]) if window else []
    schema, count = label_schema(rows.fields, places, settings), 0
    asked = {"domain": settings.name, "window": window, "stride": stride, "allow_unfamiliar": allow_unfamiliar}

    def frames() -> Iterator[pd.DataFrame]:
        nonlocal count
        with tqdm(desc="Classifying", total=total, unit=" series", delay=3, leave=False) as bar:
            for batch in chain([first], batches):
                cells: list[list[Any]] = []
                series = (item.values if item.dated is None else item.dated for item in batch)
                with naming([item.name for item in batch]):
                    results = classify(series, [item.context for item in batch], **asked)
                    for item, result in zip(batch, results, strict=True):
                        cells += label_rows(item, result, places, settings)
                        bar.update()
                count += len(cells)
                yield pd.DataFrame(cells, columns=schema.names, dtype=object)  # integers with gaps stay integers

    write_chunks(frames(), target, schema)
    print(f"Wrote {count:,} row{'s' * (count > 1)} to {target}")


def choose_domain(config: InstructTSClassifierConfig, model: str, name: str | None) -> Domain:
    """The domain that `--domain` names, or the only one that `model` answers for."""
    offered = config.answering
    if name not in offered and (name is not None or len(offered) != 1):
        raise Refusal(
            f"Name one of the model's domains with --domain: {', '.join(offered)}."
            if offered
            else f"{model} answers for no domain yet. Train a classifier from it first."
        )
    return config.domain(name or offered[0])
