"""Telling a visitor what went wrong."""

from pathlib import Path
from typing import Any

import gradio as gr

from ..core.errors import Refusal

PROBLEMS = (Refusal, OSError, ImportError)  # the last for an extra that is not installed


def show_problem(error: Exception, upload: str | None) -> Any:
    """The update that shows an error in a text box, without the server's folder of the uploaded file."""
    message = str(error).replace(upload, Path(upload).name) if upload else str(error)
    return gr.update(value=message, visible=True)
