"""The series of an upload, and a classifier's answers for them, found a batch at a time."""

import gc
import time
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, PositiveInt

from ..core.errors import Refusal
from ..data.label_table import label_rows, label_schema, place_fields
from ..data.unlabelled import Item, Unlabelled
from ..pipelines.classification import TimeSeriesClassificationPipeline
from ..tables.writing import write_chunks

MAX_ROWS = 100_000
_BATCH_SERIES = 32
_TURN_SECONDS = 1.0  # after which the page gets the answers so far


class Settings(BaseModel, str_strip_whitespace=True):
    """The controls of the classifying page. Typed `context` replaces the file's."""

    domain: str
    window: PositiveInt | None = None
    stride: PositiveInt | None = None
    allow_unfamiliar: bool = False
    context: dict[str, str] = {}


def read_items(path: Path, context_columns: list[str], **options: Any) -> tuple[list[Item], list[pa.Field]]:
    """A file's series, and the fields of their other columns. `options` go to `Unlabelled`."""
    source = Unlabelled(path, context_columns, as_typed=True, **options)
    copies = source.cache_files
    try:
        return [item for batch in source.batches() for item in batch], source.fields
    except Refusal as refusal:
        reason = refusal.reason  # its traceback would keep the copy mapped
    finally:  # an upload must not outlast the visit, and Windows deletes no file while it is mapped
        del source
        for copy in copies:
            gc.collect()
            Path(copy).unlink(missing_ok=True)
    raise Refusal(reason)


class Labelling:
    """Series with the settings to classify them by.

    Attributes:
        rows: The answers so far, as the position of a series and the cells of `schema`. A series has a row for each
            window; one that was refused has a row without an answer.
        refused: The reason for each such series, by position.
        done: How many series have had their turn.
    """

    def __init__(
        self, classify: TimeSeriesClassificationPipeline, items: list[Item], fields: list[pa.Field], settings: Settings
    ) -> None:
        if not items:
            raise Refusal("The file has no series.")
        if settings.stride and not settings.window:
            raise Refusal("“Stride” is the distance between windows, and needs a “Window”.")
        stride = settings.stride or settings.window
        if (count := sum(max(item.values.shape[1] // stride, 1) if stride else 1 for item in items)) > MAX_ROWS:
            remedy = "Choose a larger “Stride”, or use" if stride else "Use"
            raise Refusal(
                f"That would be about {count:,} answers, and the app's limit is {MAX_ROWS:,}. "
                f"{remedy} the instructts command, which takes any number."
            )
        self._classify, self.items, self.fields, self.settings = classify, items, fields, settings
        self._domain = classify.model.config.domain(settings.domain)
        self.places = place_fields(items[0]) if settings.window else []
        self.schema = label_schema(fields, self.places, self._domain)
        self.rows: list[tuple[int, list[Any]]] = []
        self.refused: dict[int, str] = {}
        self.done = 0

    def advance(self) -> None:
        """Classify the next series, for about a second."""
        deadline, size = time.monotonic() + _TURN_SECONDS, 1 if self.places else _BATCH_SERIES
        while self.done < len(self.items) and time.monotonic() < deadline:
            batch = range(self.done, min(self.done + size, len(self.items)))
            self.rows += self._answers(batch)
            self.done = batch.stop

    def write(self, path: Path) -> None:
        """Save the table that `instructts classify` would."""
        cells = pd.DataFrame([cells for _, cells in self.rows], columns=self.schema.names, dtype=object)
        write_chunks([cells], path, self.schema)

    def _answers(self, batch: range) -> list[tuple[int, list[Any]]]:
        items, names = self.items[batch.start : batch.stop], self._domain.context_columns
        typed = {name: text for name, text in self.settings.context.items() if text and name in names}
        try:
            results = self._classify(
                [item.values if item.dated is None else item.dated for item in items],
                [dict.fromkeys(names) | item.context | typed for item in items],
                **self.settings.model_dump(exclude={"context"}),
            )
        except Refusal as refusal:
            if len(batch) > 1:
                return [row for position in batch for row in self._answers(range(position, position + 1))]
            self.refused[batch.start] = refusal.reason
            return [(batch.start, [*items[0].others, *[None] * (len(self.schema) - len(self.fields))])]
        answers = zip(batch, items, results, strict=True)
        return [
            (position, cells)
            for position, item, result in answers
            for cells in label_rows(item, result, self.places, self._domain)
        ]
