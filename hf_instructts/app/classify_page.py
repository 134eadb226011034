"""The classifying page."""

from typing import Any

import gradio as gr
import numpy as np
import pandas as pd

from ..data.table_series import SeriesTable
from ..data.tables import Table
from ..evaluation.edit_plot import outline
from ..models.series import read_series
from .problems import PROBLEMS, show_problem

_PLOTTED_CHANNELS = 12


def add_classify_page(classify: Any) -> None:
    """Lay the page out, and wire its controls to the pipeline `classify`."""
    rows = gr.State()
    gr.Markdown("## Classify a time series")
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            upload = gr.File(label="Parquet with a `series` column, or a table with a column for each channel")
            row = gr.Number(0, label="Series", precision=0, minimum=0, info="Counted from 0")
            context_columns = classify.model.config.domain().context_columns
            context = [gr.Textbox(label=name, placeholder="as in the file, or unknown") for name in context_columns]
            button = gr.Button("Classify", variant="primary")
        with gr.Column(scale=3):
            problem = gr.Textbox(label="Not done", interactive=False, visible=False, lines=2)
            plot = gr.LinePlot(x="step", y="value", color="channel", height=300, elem_id="plot", show_label=False)
            labels = gr.Label(label="Probabilities", elem_id="labels")

    def answer(page: dict, is_new: bool) -> dict:
        try:
            if not page[upload]:
                raise ValueError("Upload a file first.")
            found = _read_rows(page[upload], context_columns) if is_new or not page[rows] else page[rows]
            if (index := 0 if is_new else page[row] or 0) >= len(found):
                raise ValueError(f"The file has series 0 to {len(found) - 1}.")
            typed = {name: page[box] for name, box in zip(context_columns, context, strict=True) if page[box]}
            values = read_series(found[index]["series"]).values
            scores = classify(
                values, context={name: found[index].get(name) for name in context_columns} | typed or None
            )
        except PROBLEMS as error:
            return {rows: None, labels: None, problem: show_problem(error, page[upload])}
        lines = [outline(pd.Series(channel), 1_000) for channel in values[:_PLOTTED_CHANNELS]]
        frames = [pd.DataFrame({"step": x.index, "value": x, "channel": str(i)}) for i, x in enumerate(lines)]
        return {
            rows: found,
            row: index,
            plot: pd.concat(frames),
            labels: {str(entry["label"]): entry["score"] for entry in scores},
            problem: gr.update(value="", visible=False),
        }

    wiring = {"inputs": {rows, upload, row, *context}, "outputs": [rows, row, plot, labels, problem]}
    options: dict[str, Any] = {**wiring, "api_visibility": "private", "concurrency_id": "classifier"}
    upload.upload(lambda page: answer(page, is_new=True), **options)
    gr.on([button.click, row.submit], lambda page: answer(page, is_new=False), **options)


def _read_rows(path: str, context_columns: list[str]) -> list[dict]:
    """The file's series, each with its context."""
    table = Table.read(path)
    typed = table.typed()
    if "series" in table.cells and isinstance(table.cells["series"].iloc[0], np.ndarray):
        records = typed.astype(object).where(typed.notna(), None).to_dict("records")
        return [record | {"series": list(record["series"])} for record in records]
    found = SeriesTable(table)
    channels = [name for name in found.other_columns if table.is_numeric(name) and name not in context_columns]
    values = pd.DataFrame({name: table.numbers(name) for name in channels}, table.cells.index)
    return [typed.iloc[rows[0]].to_dict() | {"series": found.series(values, key)} for key, rows in found.rows.items()]
