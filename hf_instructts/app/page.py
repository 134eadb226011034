"""Serving a page from `static/`, and answering its script.

Gradio serves the files and carries uploads and calls. The controls are plain HTML, and all state is in a `Visit`.
"""

import json
import os
import re
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr
from pydantic import BaseModel, ValidationError, validate_call

from ..core.errors import Refusal, calling_options
from .uploads import MAX_UPLOAD_MB
from .visits import Visit, Visits

_STATIC = Path(__file__).resolve().parent / "static"
_PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js")).resolve()
_PROBLEMS = (Refusal, OSError, ImportError)  # the last for an extra that is not installed
_CONTROLS = {
    "--decimal": "“Decimal mark”",
    "--day-first": "“Order of dates”",
    "--time-column": "“Time column”",
    "--id-column": "“Id columns”",
    "--sheet": "“Sheet”",
    "--encoding": "“Encoding”",
    "span": "The span",
    "window": "a “Window”",
    "--window": "“Window” set to",
    "--allow-unfamiliar": "tick “Allow unfamiliar series”",
}


class _Call(BaseModel):
    """What the script sends. Without a `name` it asks for the view alone; `file` is where Gradio put an upload."""

    token: str | None = None
    revision: int = 0
    name: str | None = None
    arguments: dict[str, Any] = {}
    file: str | None = None


def add_page(app: gr.Blocks, name: str, visits: Visits) -> None:
    """Put the page `static/{name}.html` into `app`, and start its script."""

    def call(sent: dict) -> dict[str, Any]:
        asked = _Call.model_validate(sent)
        visit = visits.get(asked.token)
        with calling_options(_CONTROLS):
            if asked.name in visit.queries and asked.token == visit.token:
                return answer(visit, asked)
            with visit.lock:
                return answer(visit, asked) | {"token": visit.token, "revision": visit.revision, "view": visit.view()}

    def answer(visit: Visit, asked: _Call) -> dict[str, Any]:
        try:
            result = _carry_out(visit, asked, app.upload_file_set)
        except _PROBLEMS as error:
            return {"problem": _problem(error, visit.folder)}
        if isinstance(result, Path):  # Gradio serves a copy, under a name that only this visitor is told
            address = _address(Path(str(page.move_resource_to_block_cache(result))))
            shutil.rmtree(result.parent)
            result = {"address": address, "name": result.name}
        return {"result": result}

    gr.set_static_paths([_STATIC, _PLOTLY])
    html, reading = ((_STATIC / f"{part}.html").read_text(encoding="utf-8") for part in (name, "reading"))
    script = f"new URL({json.dumps(_address(_STATIC / f'{name}.js'))}, document.baseURI)"
    start = f"module.start({{server, upload, maxMegabytes: {MAX_UPLOAD_MB}}})"
    page = gr.HTML(
        html_template=html.replace("<!-- reading.html -->", reading),
        head=f'<script src="{_address(_PLOTLY)}"></script>'
        f'<link rel="stylesheet" href="{_address(_STATIC / "page.css")}">',
        js_on_load=f"import({script}).then(module => {start})",
        server_functions=[call],
        apply_default_css=False,
    )


def _carry_out(visit: Visit, asked: _Call, uploads: set[str]) -> Any:
    if asked.token not in (None, visit.token):
        raise Refusal("The server no longer has your earlier work, so this is a new start.")
    if asked.name is None:
        return None
    if asked.name in visit.actions:
        if asked.revision != visit.revision:
            raise Refusal("The page was behind, so this was not done. It now shows the present state.")
        visit.revision += 1
    elif asked.name not in visit.queries:
        raise Refusal(f"The page cannot do {asked.name!r}.")
    if "file" in asked.arguments or (asked.file is not None and asked.file not in uploads):
        raise Refusal("Upload the file again.")  # a visitor names no file of the server's
    arguments = asked.arguments | ({"file": asked.file} if asked.file else {})
    try:
        return validate_call(getattr(visit, asked.name))(**arguments)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(f"{str(first['loc'][-1]).capitalize()}: {first['msg']}.") from None


def _problem(error: Exception, folder: Path) -> dict[str, Any]:
    """An error for the page, with files under the names that the visitor knows them by."""
    text, suggestions = (error.reason, error.suggestions) if isinstance(error, Refusal) else (str(error), ())
    separator = re.escape(os.sep)
    return {
        "text": re.sub(rf"{re.escape(str(folder))}{separator}\w+{separator}", "", text),
        "suggestions": suggestions,
    }


def _address(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"
