"""`instructts classify`: label the series in a table."""

import json
from pathlib import Path

import pandas as pd
from transformers import pipeline
from transformers.utils import logging

from ..data.loading import load_series_dataset, read_column, read_series_column, require_columns
from ..data.tables import write_table


def run(input: str, model: str, output: str | None, context_columns: list[str] | None, device: str | None) -> None:
    """Write the input's other columns, then `prediction`, then each label's probability. The arguments are flags."""
    source = Path(input)
    target = Path(output) if output else source.with_name(f"{source.stem}_labels.csv")
    if not source.is_file():
        raise ValueError(f"There is no file {source}.")
    if target.exists() and target.samefile(source):
        raise ValueError(f"{target} is the input, which is never overwritten. Choose another name.")
    dataset = load_series_dataset(source)["train"]
    series = read_series_column(dataset, split="input")

    logging.disable_progress_bar()
    classify = pipeline("time-series-classification", model=model, device=device)
    logging.enable_progress_bar()
    domain = classify.model.config.domain()
    names = domain.context_columns if context_columns is None else context_columns
    require_columns(dataset, names, "input")
    columns = {name: read_column(dataset, name) for name in dataset.column_names if name != "series"}
    results = classify(series, context=[{name: columns[name][row] for name in names} for row in range(len(series))])

    scores = [{entry["label"]: entry["score"] for entry in result} for result in results]
    if domain.multi_label:
        predictions = [[label for label in domain.labels if row[label] > 0.5] for row in scores]
    else:
        predictions = [result[0]["label"] for result in results]
    added = {"prediction": predictions} | {f"p({label})": [row[label] for row in scores] for label in domain.labels}
    if taken := [name for name in added if name in columns]:
        raise ValueError(f"The table already has a column {taken[0]!r}, which the result needs. Rename it.")
    table = pd.DataFrame(columns | added, dtype=object)  # so that integers with gaps do not turn into floats
    if target.suffix.lower() not in (".parquet", ".pq"):
        table = table.apply(lambda column: pd.Series(map(_as_cell, column), dtype=object))
    write_table(table, target)
    print(f"Wrote {len(table):,} rows to {target}")


def _as_cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else value
