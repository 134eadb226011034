"""`instructts edit`: edit columns of a table, and write it back with a picture."""

import re
from pathlib import Path

import pandas as pd
from matplotlib.backend_bases import FigureCanvasBase
from transformers import pipeline
from transformers.utils import logging

from .. import READY_EDITOR
from ..data.table_series import SeriesTable, read_span
from ..data.tables import Table, plain_name
from ..evaluation.edit_plot import plot_edit

_REPORTED_SERIES = 20


def run(
    input: str,
    instruction: str,
    columns: list[str] | None,
    output: str | None,
    plot: str | None,
    no_plot: bool,
    time_column: str | None,
    id_column: str | None,
    model: str | None,
    device: str | None,
    decimal: str | None,
    day_first: bool | None,
    span: list[str] | None,
    **options: object,
) -> None:
    """Run the command. The arguments are its flags; `options` go to the pipeline."""
    source = Path(input)
    target = Path(output) if output else source.with_stem(f"{source.stem}_edited")
    picture = None if no_plot else Path(plot) if plot else target.with_suffix(".png")
    table = Table.read(source, decimal, day_first)
    _check_outputs(source, target, picture)
    names = list(dict.fromkeys(table.find(name) for name in columns or ()))
    found = SeriesTable(table, names, time_column, id_column)
    names = names or _default_columns(table, instruction, found.other_columns)
    values = pd.DataFrame({name: table.numbers(name) for name in names})
    # One series with no values is an error, but among many it is left as it is.
    has_values = values.notna().any(axis=1)
    groups = {key: rows for key, rows in found.rows.items() if has_values[rows].any() or not has_values.any()}

    logging.disable_progress_bar()
    editor = pipeline("time-series-editing", model=model or READY_EDITOR, device=device)
    edited = values.copy()
    panels: dict[str, tuple[pd.Series, pd.Series]] = {}
    for count, (key, rows) in enumerate(groups.items()):
        before = found.series(values, key)
        try:
            result = editor(before, instruction, span=span and read_span(*span), **options)
        except ValueError as error:
            raise ValueError(f"{key}: {error}" if key else error) from None
        edited.loc[rows] = result["series"].to_numpy()
        panels |= {f"{key} {name}".strip(): (before[name], result["series"][name]) for name in names}
        if count < _REPORTED_SERIES:
            print(f"{key}: {result['applied']}" if key else result["applied"])
    if len(groups) > _REPORTED_SERIES:
        print(f"… and {len(groups) - _REPORTED_SERIES:,} more series.")

    for name in names:
        table.replace(name, edited[name])
    table.write(target)
    if picture:
        plot_edit(panels, instruction, picture)
    print(f"Wrote {target} and {picture}" if picture else f"Wrote {target}")


def _check_outputs(source: Path, target: Path, picture: Path | None) -> None:
    for path in filter(None, (target, picture)):
        if path.exists() and path.samefile(source):
            raise ValueError(f"{path} is the input, which is never overwritten. Choose another name.")
    if picture and picture.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(
            f"The plot's name must end in a picture format such as .png, .svg or .pdf, not {picture.name}."
        )
    if picture and picture.resolve() == target.resolve():
        raise ValueError(f"The table and the plot cannot both be {target}.")


def _default_columns(table: Table, instruction: str, others: list[str]) -> list[str]:
    numeric = [column for column in others if table.is_numeric(column)]
    named = [
        c
        for c in numeric
        if len(c) > 1 and re.search(rf"(?<!\w){re.escape(plain_name(c))}(?!\w)", instruction.casefold())
    ]
    # A lone column that is not numeric is chosen too, so that the error names its bad cell.
    if chosen := numeric if len(numeric) == 1 else others if len(others) == 1 else named:
        return chosen
    raise ValueError(f"Say which column to edit with --column: {', '.join(map(repr, numeric or others))}.")
