"""`instructts edit`: edit columns of a table, and write it back with a picture."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm
from transformers import pipeline
from transformers.utils import logging

from .. import READY_EDITOR
from ..core.errors import Refusal
from ..evaluation.edit_plot import MAX_PANELS, check_picture, outline, plot_edit
from ..tables.file import TableFile
from ..tables.order import Block, Panel
from ..tables.roles import Roles
from ..tables.rows import plain_name
from ..tables.stream import SeriesStream, sample_table
from ..tables.table import Table
from ..tables.times import read_span
from ..tables.writing import check_format
from .common import naming, nearest_folder, refuse_to_overwrite

_BATCH_SERIES = 512
_REPORTED_SERIES = 20


def run(
    input: str,
    instruction: str,
    columns: list[str] | None,
    output: str | None,
    plot: str | None,
    no_plot: bool,
    time_column: str | None,
    id_columns: list[str] | None,
    model: str | None,
    device: str | None,
    decimal: str | None,
    day_first: bool | None,
    encoding: str | None,
    sheet: str | None,
    span: list[str] | None,
    **options: object,
) -> None:
    """Run the command. The arguments are its flags; `options` go to the pipeline."""
    source = Path(input)
    file = TableFile(source, decimal, day_first, encoding, sheet, columns or ())
    target = Path(output) if output else source.with_stem(f"{source.stem}_edited")
    picture = None if no_plot else Path(plot) if plot else target.with_suffix(".png")
    _check_outputs(source, target, picture)
    names = list(dict.fromkeys(file.first.find(name) for name in columns or ()))
    sample, rows = sample_table(file, names, time_column)
    roles = Roles(sample, names, time_column, id_columns)
    names = names or _default_columns(sample, roles, instruction)
    del sample

    logging.disable_progress_bar()
    editor = pipeline("time-series-editing", model=model or READY_EDITOR, device=device)
    edit = partial(editor, instruction=instruction, span=span and read_span(*span), **options)
    panels: dict[str, tuple[pd.Series, pd.Series]] = {}
    report: list[str] = []
    count = 0
    with SeriesStream(file, roles, names, rows, nearest_folder(target)) as stream:
        with tqdm(desc="Editing", total=rows, unit=" rows", unit_scale=True, delay=3, leave=False) as bar:
            for keys, values in stream.groups():
                edited = values.to_numpy(copy=True)
                for key, series, before, results in _edit_group(edit, keys, values):
                    after = [result["series"].to_numpy() for result in results]
                    series.put(edited, [file.rounded(*pair) for pair in zip(before, after, strict=True)])
                    if (count := count + 1) <= _REPORTED_SERIES:
                        report.append(f"{key}: " * bool(key) + results[0]["applied"])
                    for name in names[: MAX_PANELS - len(panels)] if picture else ():
                        panels[f"{key} {name}".strip()] = (
                            outline(before[0][name]),
                            outline(results[0]["series"][name]),
                        )
                    bar.update(series.readings.shape[1])
                stream.change(values, edited)
        if not count:
            raise Refusal(f"All values of {', '.join(map(repr, names))} are missing.")
        stream.write(target)
    print(*report, *["…"] * (count > len(report)), sep="\n")
    if roles.ids:
        print(f"Edited {count:,} series, told apart by {' and '.join(map(repr, roles.ids))}.")
    if picture:
        plot_edit(panels, instruction, picture, count * len(names))
    print(f"Wrote {target} and {picture}" if picture else f"Wrote {target}")


def _edit_group(
    edit: Callable, keys: pd.DataFrame, values: pd.DataFrame
) -> Iterator[tuple[str, Block, list[pd.DataFrame], list[dict]]]:
    """Each series that has a value, with its readings and the pipeline's results for them."""
    has_value = np.r_[values.notna().any(axis=1), False]
    found = ((key, series) for key, series in Panel(keys, values).items() if has_value[series.readings[0]].any())
    while batch := [(key, series, series.take(values)) for key, series in islice(found, _BATCH_SERIES)]:
        with naming([key for key, _, frames in batch for _ in frames]):
            results = iter(edit([frame for *_, frames in batch for frame in frames]))
        for key, series, frames in batch:
            yield key, series, frames, list(islice(results, len(frames)))


def _check_outputs(source: Path, target: Path, picture: Path | None) -> None:
    for path in filter(None, (target, picture)):
        refuse_to_overwrite(source, path)
    if target.suffix.lower() != source.suffix.lower():
        check_format(target)
    if picture:
        check_picture(picture)
        if picture.resolve() == target.resolve():
            raise Refusal(f"The table and the plot cannot both be {target}.")


def _default_columns(table: Table, roles: Roles, instruction: str) -> list[str]:
    numeric, words = roles.value_columns(table), plain_name(instruction)
    named = [c for c in numeric if len(c) > 1 and re.search(rf"(?<!\w){re.escape(plain_name(c))}(?!\w)", words)]
    # A lone column that is not numeric is chosen too, so that the error names its bad cell.
    if chosen := numeric if len(numeric) == 1 else roles.others if len(roles.others) == 1 else named:
        return chosen
    choices = numeric or roles.others or table.cells.columns
    raise Refusal(f"Say which column to edit with --column: {', '.join(map(repr, choices))}.")
