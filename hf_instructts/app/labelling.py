"""The series of an upload, and a classifier's answers for them, found a batch at a time."""

import gc
import time
from bisect import bisect_left
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, PositiveInt

from ..core.errors import Refusal
from ..core.series import read_series
from ..data.label_table import label_rows, label_schema, place_fields
from ..data.unlabelled import Item, Unlabelled
from ..pipelines.classification import TimeSeriesClassificationPipeline
from ..pipelines.classification_explaining import Occlusion
from ..pipelines.classification_inputs import as_window, cut_windows
from ..tables.writing import write_chunks

MAX_ROWS = 100_000
MAX_EXPLAINED_CHANNELS = 100  # each costs several predictions, and the page waits for them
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


def _series(item: Item) -> np.ndarray | pd.DataFrame:
    return item.values if item.dated is None else item.dated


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

    def explain(self, row: int, names: list[str]) -> tuple[dict[str, Any] | None, list[dict]]:
        """The place of a row's window, if it has one, and an explanation of each of its labels.

        Args:
            row: A position in `rows`.
            names: What to call the channels.
        """
        (position, cells), length = self.rows[row], self.settings.window
        if position in self.refused:
            raise Refusal("This series got no label.")
        if len(names) > MAX_EXPLAINED_CHANNELS:
            raise Refusal(
                f"The app explains series of up to {MAX_EXPLAINED_CHANNELS} channels. In Python, pass explain=True."
            )
        series = read_series(_series(item := self.items[position]))
        windows = cut_windows(series, length, self.settings.stride or length) if length else [as_window(series)]
        window = windows[row - bisect_left(self.rows, position, key=lambda one: one[0])]
        occlusion = Occlusion(self._classify.model, self.settings.domain, window, self._context(item), names)
        predicted = cells[self.schema.names.index("prediction")]
        labels = predicted if self._domain.multi_label else [predicted]
        return window.place if length else None, list(map(occlusion.explain, labels))

    def write(self, path: Path) -> None:
        """Save the table that `instructts classify` would."""
        cells = pd.DataFrame([cells for _, cells in self.rows], columns=self.schema.names, dtype=object)
        write_chunks([cells], path, self.schema)

    def _context(self, item: Item) -> dict[str, Any]:
        names = self._domain.context_columns
        typed = {name: text for name, text in self.settings.context.items() if text and name in names}
        return dict.fromkeys(names) | item.context | typed

    def _answers(self, batch: range) -> list[tuple[int, list[Any]]]:
        items = self.items[batch.start : batch.stop]
        try:
            results = self._classify(
                list(map(_series, items)),
                list(map(self._context, items)),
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
