"""The browser app. It needs the `app` extra."""

from functools import partial
from typing import Any

import gradio as gr

from .. import READY_EDITOR, TimeSeriesClassificationPipeline
from ..core.errors import Refusal
from ..pipelines.loading import load_pipeline
from .classify_page import ClassifyVisit
from .edit_page import EditVisit
from .page import add_page
from .uploads import MAX_UPLOAD_MB
from .visits import KEPT_SECONDS, Visits

_HOUR = 3600


def build_app(model: str | None = None, device: str | None = None) -> gr.Blocks:
    """The page for a classifier or an editor, by folder or Hub id; by default for the ready editor."""
    pipeline = load_pipeline(model or READY_EDITOR, device)
    classifies = isinstance(pipeline, TimeSeriesClassificationPipeline)
    if classifies and not pipeline.model.config.answering:
        raise Refusal("The model answers for no domain yet. Train a classifier from it first.")
    cleaning = _HOUR, KEPT_SECONDS
    with gr.Blocks(title="hf_instructts", analytics_enabled=False, delete_cache=cleaning, fill_width=True) as app:
        visits = Visits(partial(ClassifyVisit if classifies else EditVisit, pipeline))
        add_page(app, "classify" if classifies else "edit", visits)
    return app


def launch(model: str | None = None, device: str | None = None, **options: Any) -> gr.Blocks:
    """Serve the app, with local fonts and a limit on uploads. `options` go to `gradio.Blocks.launch`."""
    app = build_app(model, device)
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"])
    app.launch(theme=theme, max_file_size=f"{MAX_UPLOAD_MB}mb", footer_links=[], ssr_mode=False, **options)
    return app
