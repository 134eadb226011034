"""The editing page. Whatever a visitor typed or uploaded is shown in text boxes, never as Markdown or HTML."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
import pandas as pd

from ..evaluation.edit_plot import outline
from ..tables.file import TableFile, write_table
from ..tables.spans import read_span
from .problems import PROBLEMS, show_problem
from .uploads import Upload
from .workspace import EXAMPLES, Workspace

_PLOTTED_POINTS = 2_000
_FETCH = "f => f && Object.assign(document.createElement('a'), {href: f.url, download: f.orig_name}).click()"
_COLOURS = {"before": "#9aa5b1", "after": "#d9480f"}


def add_edit_page(app: gr.Blocks, editor: Any) -> None:
    """Lay the page out inside `app`, and wire its controls to the pipeline `editor`."""
    workspace, window = gr.State(), gr.State()
    gr.Markdown("## Edit a time series in plain language")
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            example = gr.Dropdown(list(EXAMPLES), label="Example")
            upload = Upload("Or CSV, Parquet or .xlsx")
            column = gr.Dropdown([], label="Column", interactive=True)
            key = gr.Dropdown([], label="Series", interactive=True, visible=False)
            strength = gr.Slider(0, 2, 1, step=0.05, label="Strength", info="Also changes the last edit")
            with gr.Row():
                start = gr.Textbox(label="Span start", placeholder="step or date", min_width=100)
                stop = gr.Textbox(label="Span stop", placeholder="step or date", min_width=100)
            use_window = gr.Button("Use the zoomed stretch as span", size="sm")
        with gr.Column(scale=3):
            with gr.Row(equal_height=True):
                instruction = gr.Textbox(label="Instruction", placeholder="Remove the weekly cycle", scale=5)
                apply = gr.Button("Apply", variant="primary", min_width=90)
                undo = gr.Button("Undo", min_width=90)
            problem = gr.Textbox(label="Not done", interactive=False, visible=False, lines=2)
            plot = gr.LinePlot(
                x="time", y="value", color="version", color_map=_COLOURS, height=380, elem_id="plot",
                label="Before in grey, after in orange. Drag to zoom, double-click to zoom out",
            )  # fmt: skip
            applied = gr.Textbox(label="Applied", interactive=False, lines=2)
            download = gr.Button("Download the table")
            saved = gr.File(visible="hidden", interactive=False)
    controls: set[Any] = {workspace, window, example, column, key, strength, start, stop, instruction}
    controls |= upload.controls
    examples = tempfile.TemporaryDirectory()  # lasts as long as the page
    for number, make in enumerate(EXAMPLES.values()):
        write_table(make(), Path(examples.name, str(number), "example.csv"))

    def view(page: dict) -> dict:
        space: Workspace = page[workspace]
        return {
            workspace: space,
            window: page[window],
            column: gr.update(choices=list(space.values.columns), value=page[column]),
            key: gr.update(choices=list(space.found), value=page[key], visible=len(space.found) > 1),
            plot: _plot(space, page[column], page[key], page[window]),
            applied: "\n".join(f"{number}. {step.applied}" for number, step in enumerate(space.steps, 1)),
            problem: gr.update(value="", visible=False),
        }

    def save(space: Workspace) -> dict:
        # Gradio serves a copy from its cache, under a name that only this visitor is told.
        try:
            with tempfile.TemporaryDirectory() as folder:
                return {saved: saved.move_resource_to_block_cache(space.write(Path(folder)))}
        except PROBLEMS as error:
            return {saved: None, problem: show_problem(error, None)}

    def on(triggers: list, action: Callable[[dict, gr.EventData], Any]) -> None:
        """Run an action on the visitor's page values, then redraw; or show why it could not be done."""

        def handle(page: dict, event: gr.EventData) -> dict:
            try:
                action(page, event)
                return view(page)
            except PROBLEMS as error:
                return {problem: show_problem(error, page[upload.file])}

        outputs = [workspace, window, column, key, plot, applied, problem]
        gr.on(triggers, handle, controls, outputs, api_visibility="private", concurrency_id="editor")

    def open_table(page: dict, space: Workspace) -> None:
        page |= {workspace: space, window: None, column: space.values.columns[0], key: next(iter(space.found))}

    def open_example(page: dict, _: gr.EventData) -> None:
        open_table(
            page, Workspace(TableFile(Path(examples.name, str(list(EXAMPLES).index(page[example])), "example.csv")))
        )

    def open_upload(page: dict, _: gr.EventData) -> None:
        path, reading, roles = upload.options(page)
        open_table(page, Workspace(TableFile(path, **reading), **roles))

    def edit(page: dict, _: gr.EventData) -> None:
        span = read_span(page[start] or "", page[stop] or "", page[workspace].file.first.spelling)
        page[workspace].edit(editor, page[column], page[key], page[instruction], span, page[strength])

    def span_of_window(page: dict) -> tuple[str, str]:
        series = page[workspace].series(page[column], page[key])
        first, last = _window_positions(series, page[window])
        return (str(first), str(last)) if page[window] else ("", "")

    on([app.load, example.input], open_example)
    on(upload.triggers, open_upload)
    on([apply.click, instruction.submit], edit)
    on([strength.change], lambda page, _: page[workspace].set_strength(editor, page[strength]))
    on([undo.click], lambda page, _: page[workspace].undo())
    on([plot.select], lambda page, event: page.update({window: event.index}))
    on([plot.double_click, column.input, key.input], lambda page, _: page.update({window: None}))
    saving = download.click(save, workspace, [saved, problem], api_visibility="private", concurrency_id="editor")
    saving.success(None, saved, js=_FETCH)
    use_window.click(span_of_window, controls, [start, stop], api_visibility="private")


def _axis(series: pd.Series) -> pd.Index:
    """The plot's axis: timestamps as the local clock shows them, or else positions, which is what spans count."""
    is_dated = isinstance(series.index, pd.DatetimeIndex)
    return series.index.tz_localize(None) if is_dated else pd.RangeIndex(len(series))


def _window_positions(series: pd.Series, window: list[float] | None) -> tuple[int, int]:
    axis = _axis(series)
    if window is None:
        return 0, len(series)
    low, high = pd.to_datetime(window, unit="s") if isinstance(axis, pd.DatetimeIndex) else window
    first = min(int((axis < low).sum()), len(series) - 1)
    return first, max(int((axis <= high).sum()), first + 1)


def _plot(space: Workspace, column: str, key: str, window: list[float] | None) -> Any:
    """Both versions within the zoomed window, thinned to what a screen can show."""
    versions = {"before": space.series(column, key, original=True), "after": space.series(column, key)}
    shown, lines = slice(*_window_positions(versions["after"], window)), []
    for version, series in versions.items():
        line = outline(series.set_axis(_axis(series)).iloc[shown], _PLOTTED_POINTS)
        lines.append(pd.DataFrame({"time": line.index, "value": line.to_numpy(), "version": version}))
    frame = pd.concat(lines)
    low, high = frame.value.min(), frame.value.max()
    margin = 0.03 * (high - low) or 1
    return gr.update(value=frame, y_lim=[low - margin, high + margin] if frame.value.notna().any() else None)
