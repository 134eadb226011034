"""A visitor's file: its limits, and the choices for one that can be read in two ways."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ..core.errors import Refusal
from ..tables.file import unpacked_bytes

MAX_UPLOAD_MB = 200
MAX_UNPACKED_MB = 1_000


class Reading(BaseModel, str_strip_whitespace=True):
    """The controls under "How to read". An empty one leaves the choice to the file."""

    decimal: Literal["", ".", ","] = ""
    order: Literal["", "day", "month"] = ""
    time_column: str = ""
    id_columns: str = ""
    sheet: str = ""
    encoding: str = ""
    one_series: bool = False

    def for_file(self) -> dict[str, Any]:
        """The arguments of `TableFile`."""
        texts = {"decimal": self.decimal, "sheet": self.sheet, "encoding": self.encoding}
        return {name: text or None for name, text in texts.items()} | {
            "day_first": self.order == "day" if self.order else None
        }

    def for_roles(self) -> dict[str, Any]:
        """The arguments of `Roles`."""
        ids = [] if self.one_series else self.id_columns.split(",") if self.id_columns else None
        return {"time_column": self.time_column or None, "id_columns": ids}


@dataclass
class Upload:
    """A file in a visit's folder, with how it was last asked to be read."""

    path: Path
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def keep(cls, file: Path, folder: Path) -> "Upload":
        """Copy a file out of Gradio's cache, which is cleaned on a clock of its own."""
        return cls(Path(shutil.copy(file, folder)))

    def check_size(self) -> None:
        """Refuse a small file that would unpack to more than a server should hold."""
        if (size := unpacked_bytes(self.path) / 2**20) > MAX_UNPACKED_MB:
            raise Refusal(
                f"The file unpacks to {size:,.0f} MB, and the app's limit is {MAX_UNPACKED_MB:,} MB. "
                "The instructts command takes tables of any size."
            )

    def delete(self) -> None:
        """Delete the copy."""
        shutil.rmtree(self.path.parent, ignore_errors=True)

    def view(self) -> dict[str, Any]:
        """For the controls under "How to read"."""
        return {"name": self.path.name, "reading": self.reading.model_dump()}
