"""The browser app. It needs the `app` extra."""

from typing import Any

import gradio as gr

from .. import READY_EDITOR, TimeSeriesClassificationPipeline
from ..pipelines.loading import load_pipeline
from .classify_page import add_classify_page
from .edit_page import add_edit_page
from .uploads import MAX_UPLOAD_MB

_HOUR = 3600


def build_app(model: str | None = None, device: str | None = None) -> gr.Blocks:
    """The page for a classifier or an editor, by folder or Hub id; by default for the ready editor."""
    pipeline = load_pipeline(model or READY_EDITOR, device)
    with gr.Blocks(title="hf_instructts", analytics_enabled=False, delete_cache=(_HOUR, 24 * _HOUR)) as app:
        if isinstance(pipeline, TimeSeriesClassificationPipeline):
            add_classify_page(pipeline)
        else:
            add_edit_page(app, pipeline)
    return app


def launch(model: str | None = None, device: str | None = None, **options: Any) -> gr.Blocks:
    """Serve the app, with local fonts and a limit on uploads. `options` go to `gradio.Blocks.launch`."""
    app = build_app(model, device)
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"])
    app.launch(theme=theme, max_file_size=f"{MAX_UPLOAD_MB}mb", footer_links=[], ssr_mode=False, **options)
    return app
