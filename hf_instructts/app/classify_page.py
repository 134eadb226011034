"""The classifying page."""

import gc
from pathlib import Path
from typing import Any

import gradio as gr
import pandas as pd

from ..core.errors import Refusal
from ..data.unlabelled import Item, Unlabelled
from ..evaluation.edit_plot import outline
from ..pipelines.classification import TimeSeriesClassificationPipeline
from .problems import PROBLEMS, show_problem
from .uploads import Upload

_PLOTTED_CHANNELS = 12


def add_classify_page(classify: TimeSeriesClassificationPipeline) -> None:
    """Lay the page out, and wire its controls to the pipeline `classify`."""
    config = classify.model.config
    domains = {name: config.domain(name).context_columns for name in config.answering}
    if not domains:
        raise Refusal("The model answers for no domain yet. Train a classifier from it first.")
    first = next(iter(domains))
    items = gr.State()
    gr.Markdown("## Classify a time series")
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            domain = gr.Dropdown(list(domains), value=first, label="Domain", visible=len(domains) > 1)
            upload = Upload("Series or channels")
            row = gr.Number(0, label="Series", precision=0, minimum=0, info="Counted from 0")
            boxes = {
                name: gr.Textbox(label=name, placeholder="as in the file, or unknown", visible=name in domains[first])
                for name in dict.fromkeys(name for names in domains.values() for name in names)
            }
            button = gr.Button("Classify", variant="primary")
        with gr.Column(scale=3):
            problem = gr.Textbox(label="Not done", interactive=False, visible=False, lines=2)
            plot = gr.LinePlot(x="step", y="value", color="channel", height=300, elem_id="plot", show_label=False)
            labels = gr.Label(label="Probabilities", elem_id="labels")

    def answer(page: dict, is_new: bool) -> dict:
        names, found = domains[page[domain]], None if is_new else page[items]
        try:
            if not found:
                path, reading, roles = upload.options(page)
                found = _read(path, names, **reading, **roles)
            if (index := 0 if is_new else page[row] or 0) >= len(found):
                raise Refusal(f"The file has series 0 to {len(found) - 1}.")
            item, typed = found[index], {name: page[boxes[name]] for name in names if page[boxes[name]]}
            context = dict.fromkeys(names) | item.context | typed
            scores = classify(item.values, context=context or None, domain=page[domain])
        except PROBLEMS as error:
            return {items: found, labels: None, problem: show_problem(error, page[upload.file])}
        lines = [outline(pd.Series(channel), 1_000) for channel in item.values[:_PLOTTED_CHANNELS]]
        frames = [pd.DataFrame({"step": x.index, "value": x, "channel": str(i)}) for i, x in enumerate(lines)]
        return {
            items: found,
            row: gr.update(value=index, info=f"0 to {len(found) - 1:,}"),
            plot: pd.concat(frames),
            labels: {str(entry["label"]): entry["score"] for entry in scores},
            problem: gr.update(value="", visible=False),
        }

    def change_domain(page: dict) -> dict:
        shown = {box: gr.update(visible=name in domains[page[domain]]) for name, box in boxes.items()}
        return shown | (answer(page, is_new=True) if page[upload.file] else {items: None})

    options: dict[str, Any] = {
        "inputs": {items, domain, row, *upload.controls, *boxes.values()},
        "outputs": [items, row, plot, labels, problem],
        "api_visibility": "private",
        "concurrency_id": "classifier",
    }
    gr.on(upload.triggers, lambda page: answer(page, is_new=True), **options)
    gr.on([button.click, row.submit], lambda page: answer(page, is_new=False), **options)
    options["outputs"] = [*options["outputs"], *boxes.values()]
    domain.change(change_domain, **options)


def _read(path: str, context_columns: list[str], **options: Any) -> list[Item]:
    source = Unlabelled(path, context_columns, **options)
    copies = source.cache_files
    try:
        return [item for batch in source.batches() for item in batch]
    except Refusal as refusal:
        reason = str(refusal)  # its traceback would keep the copy mapped
    finally:  # an upload must not outlast the visit, and Windows deletes no file while it is mapped
        del source
        for copy in copies:
            gc.collect()
            Path(copy).unlink(missing_ok=True)
    raise Refusal(reason)
