"""What the classifying page can do, and what it shows. Its other half is `static/classify.js`."""

import math
import re
from collections import defaultdict
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, NonNegativeInt

from ..core.errors import Refusal
from ..data.unlabelled import Item
from ..pipelines.classification import TimeSeriesClassificationPipeline
from .drawing import Mark, Window, draw, window_between
from .labelling import Labelling, Settings, read_items
from .reasons import place_in_words, ranked_lists, shaded_stretches
from .uploads import Reading, Upload
from .visits import Visit

ROWS_PER_PAGE = 20
_PLOTTED_CHANNELS = 12
_NAMED_REFUSALS = 5
_SHOWN_CHARACTERS = 80  # of a cell


class Order(BaseModel, str_strip_whitespace=True):
    """Which answers are on screen: a `page` of those that hold the text to `find`, sorted by a `column`."""

    find: str = ""
    column: NonNegativeInt | None = None
    descending: bool = False
    page: NonNegativeInt = 0


class ClassifyVisit(Visit):
    """A visitor's file, the answers for its series, and which of them are on screen."""

    actions = ("upload", "read_again", "configure", "advance", "arrange", "show", "zoom")
    queries = ("download",)
    _window: Window
    _shown: int  # the plotted series
    _row: int  # the chosen answer, which is for that series or one of its windows
    _reasons: dict[str, Any] | None  # for the shown row; `None` until they are found
    _bands: dict[str, list[Mark]]

    def __init__(self, classify: TimeSeriesClassificationPipeline) -> None:
        super().__init__()
        config = classify.model.config
        self._classify = classify
        self._domains = {name: config.domain(name).context_columns for name in config.answering}
        self._settings = Settings(domain=next(iter(self._domains)))
        self._upload: Upload | None = None
        self._clear()

    def upload(self, file: Path) -> None:
        """Start on a file. Context that was typed for the last one is dropped."""
        if self._upload:
            self._upload.delete()
        self._upload = Upload.keep(file, self.new_folder())
        self._settings = self._settings.model_copy(update={"context": {}})
        self._start()

    def read_again(self, reading: Reading) -> None:
        """Read the file in another way."""
        if not self._upload:
            raise Refusal("Upload a file first.")
        self._upload.reading = reading
        self._start()

    def configure(self, settings: Settings) -> None:
        """Start again with other settings."""
        if settings.domain not in self._domains:
            raise Refusal(f"The model has no domain {settings.domain!r}.")
        self._settings = settings
        self._start()

    def advance(self) -> None:
        """Explain the shown row, or else classify some more series."""
        if self._work and self._work.rows and self._reasons is None:
            self._explain(self._work)
        elif self._work:
            self._work.advance()

    def arrange(self, order: Order) -> None:
        """Filter the table by a text, sort it by a column, and turn to a page."""
        self._order = order

    def show(self, row: int) -> None:
        """Plot the series of the answer at this position. Another window of the same series keeps the zoom."""
        if not self._work or not 0 <= row < len(self._work.rows):
            raise Refusal(f"The table has no row {row}.")
        if (series := self._work.rows[row][0]) != self._shown:
            self._shown, self._window = series, None
        if row != self._row:
            self._row, self._reasons, self._bands = row, None, {}

    def zoom(self, low: float | str | None = None, high: float | str | None = None) -> None:
        """Show the stretch between two places on the axis, or all."""
        if self._work:
            self._window = window_between(_frame(self._work.items[self._shown]).index, low, high)

    def download(self) -> Path:
        """The table of all answers."""
        with self.lock:
            if not (self._upload and self._work and self._work.done == len(self._work.items)):
                raise Refusal("The table is not complete yet.")
            self._work.write(path := self.new_folder() / f"{self._upload.path.stem}_labels.csv")
            return path

    def size(self) -> int:
        return self._bytes

    def view(self) -> dict[str, Any]:
        view = {
            "domains": list(self._domains),
            "contextColumns": self._domains[self._settings.domain],
            "settings": self._settings.model_dump(),
            "file": self._upload and self._upload.view(),
            "isFileRefused": self._upload is not None and self._work is None,
        }
        if not (work := self._work):
            return view | {"answers": None}
        item = work.items[self._shown]
        frame = _frame(item)
        lines = {str(name): values.to_numpy() for name, values in islice(frame.items(), _PLOTTED_CHANNELS)}
        channels = f" (the first {len(lines)} of {frame.shape[1]:,} channels)" * (len(lines) < frame.shape[1])
        refused, is_several = islice(work.refused.items(), _NAMED_REFUSALS), len(work.items) > 1
        answers = {
            "done": work.done,
            "total": len(work.items),
            "refusedCount": len(work.refused),
            "refused": [f"{work.items[at].name}: " * is_several + reason for at, reason in refused],
            "shown": self._row,
            "reasons": self._reasons,
            "title": item.name + channels,
            "plot": draw(frame.index, lines, self._window, _labelled_stretches(work, self._shown), self._bands),
        }
        return view | {"answers": answers | self._table(work)}

    def _clear(self) -> None:
        self._work: Labelling | None = None
        self._window = None
        self._shown = self._row = self._bytes = 0
        self._reasons, self._bands = None, {}
        self._order = Order()

    def _start(self) -> None:
        self._clear()  # nothing of the last file stays beside a refusal of this one
        if upload := self._upload:
            upload.check_size()
            options = upload.reading.for_file() | upload.reading.for_roles()
            items, fields = read_items(upload.path, self._domains[self._settings.domain], **options)
            self._work = Labelling(self._classify, items, fields, self._settings)
            self._bytes = 2 * sum(item.values.nbytes for item in items)

    def _explain(self, work: Labelling) -> None:
        try:
            place, explanations = work.explain(self._row, list(map(str, _frame(work.items[self._shown]).columns)))
        except Refusal as refusal:
            self._reasons = {"note": refusal.reason, "labels": []}
            return
        where = f" in {place_in_words(place)}" if place else ""
        self._reasons = {
            "note": "" if explanations else f"No label applies{where}, so there is none to explain.",
            "labels": [
                {"title": f"What mattered for “{one['label']}”{where}", "lists": ranked_lists(one)}
                for one in explanations
            ],
        }
        frames = [(place["start"], place["stop"], "")] if place else []
        self._bands = {"framed": frames, "shaded": shaded_stretches(explanations)}

    def _table(self, work: Labelling) -> dict[str, Any]:
        """One page of the answers. Series without columns of their own go by their names."""
        names = ["series"] * (not work.fields) + work.schema.names
        rows = [
            (row, cells if work.fields else [work.items[at].name, *cells]) for row, (at, cells) in enumerate(work.rows)
        ]
        first_score = names.index("prediction") + 1
        if find := self._order.find.casefold():
            searched = [*range(max(len(work.fields), 1)), first_score - 1]
            rows = [row for row in rows if any(find in _text(row[1][column]).casefold() for column in searched)]
        if (column := self._order.column) is not None and column < len(names):
            filled = [row for row in rows if row[1][column] is not None]
            filled.sort(key=lambda row: _rank(row[1][column]), reverse=self._order.descending)
            rows = filled + [row for row in rows if row[1][column] is None]
        pages = max(math.ceil(len(rows) / ROWS_PER_PAGE), 1)
        page = min(self._order.page, pages - 1)
        shown = [
            {"row": at, "cells": [_text(cell)[:_SHOWN_CHARACTERS] for cell in cells[:first_score]]}
            | {"scores": cells[first_score:]}
            for at, cells in rows[page * ROWS_PER_PAGE :][:ROWS_PER_PAGE]
        ]
        return {"header": names, "rows": shown, "pages": pages, "order": self._order.model_dump() | {"page": page}}


def _frame(item: Item) -> pd.DataFrame:
    return pd.DataFrame(item.values.T).add_prefix("channel ") if item.dated is None else item.dated


def _labelled_stretches(work: Labelling, series: int) -> dict[str, list[Mark]]:
    """For each label, the stretches of a recording whose windows have it. A window gives way to the next one."""
    if not work.places or series in work.refused:
        return {}
    start, label = work.schema.names.index("window_start"), work.schema.names.index("prediction")
    windows = [(_text(cells[label]), cells[start], cells[start + 1]) for at, cells in work.rows if at == series]
    stretches: dict[str, list[Mark]] = defaultdict(list)
    last: list[Mark] = []
    for name, alike in groupby(windows, key=lambda window: window[0] or "no label"):
        run = list(alike)
        if last:
            last[-1] = last[-1][0], min(last[-1][1], run[0][1]), last[-1][2]
        last = stretches[name]
        last.append((run[0][1], run[-1][2], name))
    return dict(sorted(stretches.items()))


def _text(cell: object) -> str:
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else ", ".join(map(str, cell)) if isinstance(cell, list) else str(cell)


def _rank(cell: object) -> tuple[float, list[str | int]]:
    """Numbers by size, and then texts, with "unit 9" before "unit 10"."""
    try:
        return float(_text(cell)), []
    except ValueError:
        pieces = re.split(r"(\d{1,18})", _text(cell).casefold())
        return math.inf, [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]
