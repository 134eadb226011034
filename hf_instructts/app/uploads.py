"""The upload box of both pages: its limits, and the command's flags for a file that can be read in two ways."""

from pathlib import Path
from typing import Any

import gradio as gr

from ..core.errors import Refusal
from ..tables.file import unpacked_bytes

MAX_UPLOAD_MB = 200
MAX_UNPACKED_MB = 1_000


class Upload:
    """Lays out a file box, and under it the choices that a message may ask for.

    Attributes:
        controls: What `options` reads.
        triggers: The events after which the file has to be read again.
    """

    def __init__(self, label: str) -> None:
        self.file = gr.File(label=f"{label}, up to {MAX_UPLOAD_MB} MB", height=170)
        with gr.Accordion("How to read the file", open=False):
            self._decimal = gr.Radio([("auto", ""), ".", ","], value="", label="--decimal")
            self._day_first = gr.Radio([("auto", ""), "yes", "no"], value="", label="--day-first")
            flags = ("--time-column", "--id-column", "--sheet", "--encoding")
            self._boxes = [gr.Textbox(label=flag, placeholder="auto") for flag in flags]
            self._one_series = gr.Checkbox(label="--one-series")
            again = gr.Button("Read the file again", size="sm")
        choices: list[Any] = [self._one_series, self._decimal, self._day_first, *self._boxes]
        # What was chosen for one file must not misread the next.
        self.file.clear(lambda: [False, *[""] * (len(choices) - 1)], None, choices, api_visibility="private")
        self.controls = {self.file, *choices}
        self.triggers = [self.file.upload, again.click]

    def options(self, page: dict) -> tuple[str, dict[str, Any], dict[str, Any]]:
        """The uploaded file, and the arguments for `TableFile` and for `Roles`.

        Raises:
            Refusal: If there is no file, or a small one would unpack to more than a server should hold.
        """
        if not (path := page[self.file]):
            raise Refusal("Upload a file first.")
        time, ids, sheet, encoding = ((page[box] or "").strip() or None for box in self._boxes)
        if (size := unpacked_bytes(Path(path)) / 2**20) > MAX_UNPACKED_MB:
            raise Refusal(
                f"The file unpacks to {size:,.0f} MB, and the app's limit is {MAX_UNPACKED_MB:,} MB. "
                "The `instructts` command takes tables of any size."
            )
        day_first = {"yes": True, "no": False}.get(page[self._day_first])
        reading = {
            "decimal": page[self._decimal] or None,
            "day_first": day_first,
            "sheet": sheet,
            "encoding": encoding,
        }
        id_columns = [] if page[self._one_series] else ids and ids.split(",")
        return path, reading, {"time_column": time, "id_columns": id_columns}
