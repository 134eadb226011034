"""`instructts edit`: edit columns of a table, and write it back with a picture."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm
from transformers import Pipeline

from .. import READY_EDITOR
from ..core.elapsed import times_of
from ..core.errors import Refusal
from ..edits import Operation, plans
from ..evaluation.edit_plot import MAX_PANELS, check_picture, outline, plot_edit
from ..models.component_editor.columns import ALL_COLUMNS, find_names
from ..pipelines.editing import checked_instruction
from ..pipelines.halving import BATCH_SERIES, edit_each
from ..pipelines.ids import refuse_named_ids
from ..pipelines.loading import load_chat_model, load_pipeline
from ..pipelines.planner.chats import is_address
from ..pipelines.planner.planner import Planner
from ..pipelines.planner.prompt import Setting
from ..tables.file import TableFile
from ..tables.order import Block, Panel
from ..tables.roles import Roles
from ..tables.spans import read_span
from ..tables.stream import SeriesStream, find_series
from ..tables.table import Table
from ..tables.writing import check_format, replacing
from .common import nearest_folder, refuse_to_overwrite

_REPORTED_SERIES = 20


def run(
    input: str,
    instruction: str | None,
    plan: str | None,
    save_plan: str | None,
    dry_run: bool,
    columns: list[str] | None,
    output: str | None,
    plot: str | None,
    no_plot: bool,
    time_column: str | None,
    id_columns: list[str] | None,
    model: str | None,
    planner: str | None,
    planner_model: str | None,
    planner_timeout: float | None,
    device: str | None,
    decimal: str | None,
    day_first: bool | None,
    encoding: str | None,
    sheet: str | None,
    span: list[str] | None,
    **options: object,
) -> None:
    """Run the command. The arguments are its flags; `options` go to the pipeline."""
    if (instruction is None) == (plan is None):
        raise Refusal("Give an instruction or --plan, and not both.")
    if planner and (plan or model):
        raise Refusal("--planner writes the plan for an instruction, so it goes with neither --plan nor --model.")
    if (planner_model or planner_timeout is not None) and not is_address(planner or ""):
        raise Refusal("--planner-model and --planner-timeout need an address as --planner.")
    source, steps = Path(input), plans.load_plan(plan) if plan else None
    file = TableFile(source, decimal, day_first, encoding, sheet, columns or ())
    target = Path(output) if output else source.with_stem(f"{source.stem}_edited")
    picture = None if no_plot or dry_run else Path(plot) if plot else target.with_suffix(".png")
    _check_outputs(source, target, picture, Path(save_plan) if save_plan else None)
    if steps and not columns and all(step.columns for step in steps if isinstance(step, Operation)):
        columns = plans.columns_of(steps)
    names = list(dict.fromkeys(file.first.find(name) for name in columns or ()))
    table, roles, sample, rows = find_series(file, names, time_column, id_columns)
    if planner:  # it may know a column by its name in another language
        names = names or roles.value_columns(sample)
    names = names or _default_columns(sample, roles, instruction or "", reads_names=model is None)
    if span:
        roles.keys(sample)  # reading the dates shows whether the span has the day first
    del sample

    editor = load_pipeline(model or READY_EDITOR, device, "time-series-editing")
    chat = _load_planner(planner, planner_model, planner_timeout, editor) if planner else None
    edit = partial(
        editor,
        instruction=instruction,
        plan=steps,
        id_column=[],
        columns=names,
        span=span and read_span(span[0], span[1], file.first.spelling),
        **options,
    )
    report = _Report(MAX_PANELS if picture else 0)
    with SeriesStream(table, roles, names, rows, nearest_folder(target)) as stream:
        with tqdm(desc="Editing", total=rows, unit=" rows", unit_scale=True, delay=3, leave=False) as bar:
            for keys, values in stream.groups():
                edited, panel = values.to_numpy(copy=True), Panel(keys, values)
                if instruction and roles.ids and len(panel) + report.edited > 1:
                    refuse_named_ids(instruction, panel.keys, roles.ids)
                if chat and steps is None and len(panel):  # one plan for the whole table
                    steps = chat.plan(checked_instruction(instruction), _setting(names, panel))
                    edit = partial(edit, instruction=None, plan=steps)
                for series, results in _edit_group(edit, panel, values):
                    report.add(series, results)
                    if not isinstance(results, Refusal):
                        series.block.put(edited, [result["series"].to_numpy() for result in results])
                    bar.update(len(series.block.index))
                stream.change(values, edited)
        report.check()
        if not report.edited:
            raise Refusal(f"All values of {', '.join(map(repr, names))} are missing.")
        if save_plan and report.plan is None:
            raise Refusal("The paper's decoder has no plan to save.")
        if not dry_run:
            stream.write(target)
    if save_plan:
        with replacing(Path(save_plan)) as partial_file:
            plans.save_plan(report.plan, partial_file)
    if picture:
        plot_edit(
            report.panels, instruction or f"The plan {plan}", picture, report.edited * len(report.columns or names)
        )
    told_apart = "one in each row" if table is not file else f"told apart by {' and '.join(map(repr, roles.ids))}"
    print(*report.lines(told_apart if roles.ids else None, sorted(file.totals)), sep="\n")
    if dry_run and report.plan:
        print("The plan:", *(json.dumps(step, ensure_ascii=False) for step in report.plan), sep="\n  ")
    written = [str(path) for path in (None if dry_run else target, picture, save_plan) if path]
    print(f"Wrote {' and '.join(written)}" if written else "Wrote nothing, as this is a dry run.")


@dataclass
class _Series:
    """One series of the table: its id, its rows, and a frame for each of its readings."""

    key: str
    block: Block
    readings: list[pd.DataFrame]

    def named(self, text: str) -> str:
        return f"{self.key}: {text}" if self.key else text


@dataclass
class _Report:
    """What was done to the series. One that cannot take the edit is left alone, unless most of the table is so."""

    most_panels: int
    edited: int = 0
    refused: int = 0
    surplus_points: int = 0  # edited less refused
    applied: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    panels: dict[str, tuple[pd.Series, pd.Series]] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)  # that changed in the first series
    plan: list[dict] | None = None

    def add(self, series: _Series, results: list[dict] | Refusal) -> None:
        if isinstance(results, Refusal):
            self.refused, self.surplus_points = self.refused + 1, self.surplus_points - len(series.block.index)
            self.reasons += [series.named(results.reason)] * (self.refused <= _REPORTED_SERIES)
            if self.refused == BATCH_SERIES and not self.edited:  # the request is at fault
                self.check()
            return
        self.edited, self.surplus_points = self.edited + 1, self.surplus_points + len(series.block.index)
        self.applied += [series.named(results[0]["applied"])] * (self.edited <= _REPORTED_SERIES)
        before, after = series.readings[0], results[0]["series"]
        if self.edited == 1:
            self.columns, self.plan = (
                [name for name in before if not before[name].equals(after[name])],
                results[0]["plan"],
            )
        for name in (self.columns or before.columns)[: self.most_panels - len(self.panels)]:
            self.panels[f"{series.key} {name}".strip()] = outline(before[name]), outline(after[name])

    def check(self) -> None:
        """Raise the first refusal, if the refused series have as many points as the rest."""
        if self.refused and self.surplus_points <= 0:
            raise Refusal(self.reasons[0])

    def lines(self, told_apart: str | None, totals: Sequence[int]) -> Iterator[str]:
        yield from [*self.applied, *["…"] * (self.edited > len(self.applied))]
        if told_apart:
            yield f"Edited {self.edited:,} series, {told_apart}."
        if self.refused:
            yield f"Left {self.refused:,} series unedited:"
            yield from (f"  {line}" for line in [*self.reasons, *["…"] * (self.refused > len(self.reasons))])
        if totals:
            rows = [*map(str, totals[:_REPORTED_SERIES]), *["…"] * (len(totals) > _REPORTED_SERIES)]
            yield f"Took row{'s' * (len(rows) > 1)} {', '.join(rows)} for totals, which are not edited."


def _load_planner(name: str, model: str | None, timeout: float | None, editor: Pipeline) -> Planner:
    if is_address(name):
        return Planner(name, api_key=os.environ.get("INSTRUCTTS_PLANNER_KEY"), timeout=timeout, model=model)
    return Planner(load_chat_model(name, editor.device))


def _setting(names: list[str], panel: Panel) -> Setting:
    indexes = [block.index for block in panel.blocks()]
    return Setting.of(names, [(len(index), times_of(index)) for index in indexes])


def _edit_group(edit: Callable, panel: Panel, values: pd.DataFrame) -> Iterator[tuple[_Series, list[dict] | Refusal]]:
    """Each series that has a value, with what `edit_each` gives for it."""
    has_value = np.r_[values.notna().any(axis=1), False]
    found = ((key, block) for key, block in panel.items() if has_value[block.readings[0]].any())
    while batch := [_Series(key, block, block.take(values)) for key, block in islice(found, BATCH_SERIES)]:
        inputs = [[{"series": frame, "block": series.block} for frame in series.readings] for series in batch]
        yield from zip(batch, edit_each(edit, inputs), strict=True)


def _check_outputs(source: Path, target: Path, picture: Path | None, plan: Path | None) -> None:
    for path in filter(None, (target, picture, plan)):
        refuse_to_overwrite(source, path)
    if plan and plan.resolve() in [path.resolve() for path in (target, picture) if path]:
        raise Refusal(f"{plan} cannot hold both the plan and the result.")
    if target.suffix.lower() != source.suffix.lower():
        check_format(target)
    if picture:
        check_picture(picture)
        if picture.resolve() == target.resolve():
            raise Refusal(f"The table and the plot cannot both be {target}.")


def _default_columns(table: Table, roles: Roles, instruction: str, reads_names: bool) -> list[str]:
    """An editor that `reads_names` gets all the columns once any is named, since a name may be that of one to
    spare."""
    numeric = roles.value_columns(table)
    named = {column for _, _, column in find_names(instruction, numeric)}
    if reads_names and (named or ALL_COLUMNS.search(instruction)):
        named = set(range(len(numeric)))
    in_order = [numeric[column] for column in sorted(named)]
    # A lone column that is not numeric is chosen too, so that the error names its bad cell.
    if chosen := numeric if len(numeric) == 1 else roles.others if len(roles.others) == 1 else in_order:
        return chosen
    problem = "Say" if roles.others else "The table has a time or an id, but no column of values. Or say"
    choices = numeric or roles.others or table.cells.columns
    raise Refusal(f"{problem} which column to edit with --column: {', '.join(map(repr, choices))}.")
