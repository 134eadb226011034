"""The flags that settle how a table is read, as those of `instructts edit` do."""

from dataclasses import dataclass
from typing import Any

from transformers.hf_argparser import HfArg


@dataclass(kw_only=True)
class ReadingArguments:
    """Each is found from the file, or a message asks for it."""

    decimal: str | None = HfArg(default=None, help="A table's decimal mark.", metadata={"choices": [".", ","]})
    day_first: bool = HfArg(default=False, help="Read 01/02/2024 as 1 February.")
    no_day_first: bool = HfArg(default=False, help="Read 01/02/2024 as 2 January.")
    encoding: str | None = HfArg(default=None, help="Such as gbk, for text that is not UTF-8, UTF-16 or Windows-1252.")
    sheet: str | None = HfArg(default=None, help="The sheet of a workbook with several tables.")

    @property
    def reading(self) -> dict[str, Any]:
        """The options for `load_series_dataset`."""
        day_first = None if self.day_first == self.no_day_first else self.day_first
        return {"decimal": self.decimal, "day_first": day_first, "encoding": self.encoding, "sheet": self.sheet}
