"""Carrying out plans on many series. Series that share a plan and a time axis go through each step together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ..core.errors import Refusal
from ..core.timeline import Timeline, Timelines
from .block import Block, estimate_parts
from .constraints import Constraint
from .operation import Operation, Outcome, Step
from .ops.conditions import Condition, ConditionEditor, ConditionTask, local_marks
from .requests import EditRequest, EditResult
from .run import Run

DEFAULT_LENGTH = 200  # of a series that is generated


def apply_plans(
    requests: Sequence[EditRequest], timelines: Timelines | None = None, editor: ConditionEditor | None = None
) -> list[EditResult]:
    """Carry out each request's plan, with `editor` for its conditions. No result depends on the other requests."""
    timelines = timelines or Timelines()
    groups: dict[tuple, list] = defaultdict(list)
    for position, request in enumerate(requests):
        values = start_values(request)
        timeline = timelines.get(values.shape[1], request.times, request.first_rows)
        settings = request.strength, request.span, request.seed, len(values), *(request.names or ())
        groups[id(request.plan), timeline, *settings].append((position, values))
    jobs = [_Job(requests[group[0][0]], [values for _, values in group], key[1]) for key, group in groups.items()]
    results: dict[int, EditResult] = {}
    with np.errstate(all="ignore"):  # a result that is not finite is refused
        for index in range(max((len(job.plan) for job in jobs), default=0)):
            estimate_parts(block for job in jobs for block in job.blocks_that_need_parts(index))
            tasks = [job.condition_tasks(index, editor.channels) if editor else [] for job in jobs]
            edits = iter(editor.edit([task for own in tasks for task in own]) if editor and any(tasks) else ())
            for job, own in zip(jobs, tasks, strict=True):
                job.take_step(index, [next(edits) for _ in own])
        for job, group in zip(jobs, groups.values(), strict=True):
            results.update(zip((position for position, _ in group), job.finish(), strict=True))
    return [results[position] for position in range(len(requests))]


def start_values(request: EditRequest) -> np.ndarray:
    """The request's `(channels, time)` values, or the zeros that a generated series starts from."""
    return np.zeros((1, request.length or DEFAULT_LENGTH)) if request.values is None else request.values


class _Job:
    """One plan with its settings, for series of one shape and time axis."""

    def __init__(self, request: EditRequest, series: list[np.ndarray], timeline: Timeline) -> None:
        assert request.plan is not None
        self.request, self.plan = request, request.plan
        self.strength = 1.0 if request.strength is None else request.strength
        stacked = series[0][:, None] if len(series) == 1 else np.stack(series, 1)  # (channels, series, time)
        self.blocks: list[Block] = []
        for values, name in zip(stacked, request.names or [""] * len(stacked), strict=True):
            Block(values, timeline, name, self.blocks, request.seed)
        self.runs = [Run(block, self.strength, request.span) for block in self.blocks]
        for index, step in enumerate(self.plan):
            with self._naming(index):
                for run in self._runs_of(step):
                    run.prepare(step)

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            quotes = self.request.quotes
            step = f'"{quotes[index]}"' if quotes else f"step {index} of the plan ({self.plan[index].tag})"
            raise Refusal(f"Cannot do {step}: {refusal.reason}.") from None

    def _runs_of(self, step: Step) -> list[Run]:
        chosen = sorted({self.blocks[0].sibling(column).index for column in step.columns})
        return [self.runs[index] for index in chosen] if chosen else self.runs

    def _operation(self, index: int) -> Operation | None:
        step = self.plan[index] if index < len(self.plan) and self.strength else None
        return step if isinstance(step, Operation) else None

    def blocks_that_need_parts(self, index: int) -> list[Block]:
        step = self._operation(index)
        return [run.block for run in self._runs_of(step) if run.is_free] if step and step.needs_parts else []

    def _start(self, step: Operation, index: int) -> list[Run]:
        """The runs that a step works in, ready for it."""
        if not (runs := [run for run in self._runs_of(step) if run.is_free]):
            raise Refusal("its columns were to be left alone")
        for block in self.blocks:
            block.start_step(index)
        return runs

    def _seen(self, runs: list[Run], channels: int) -> list[Block]:
        """The channels that a trained editor is shown: those to edit, or else all."""
        for blocks in ([run.block for run in runs], self.blocks):
            if len(blocks) == channels:
                return blocks
        advice = " Name the column to edit" * (channels == 1 and bool(self.blocks[0].name))
        raise Refusal(
            f"the editor is for {channels} channel(s), and the series has {len(self.blocks)}.{advice}".strip(".")
        )

    def condition_tasks(self, index: int, channels: int) -> list[ConditionTask]:
        """A task for each series, if the step is a condition. Those of all jobs go through the networks together."""
        if not isinstance(step := self._operation(index), Condition):
            return []
        with self._naming(index):
            runs = self._start(step, index)
            blocks, (place, _) = self._seen(runs, channels), runs[0].locate(step)
        values, original = (np.stack([getattr(block, name) for block in blocks], 1) for name in ("values", "original"))
        masks = blocks[0].per_row(place.mask) if place else [None] * len(values)
        settings = blocks[0].timeline, self.request.seed, self.strength
        return [ConditionTask(step, *own, *settings) for own in zip(values, original, masks, strict=True)]

    def take_step(self, index: int, edits: Sequence[tuple[np.ndarray, str]]) -> None:
        """Carry out a step. `edits` answer its `condition_tasks`."""
        if step := self._operation(index):
            with self._naming(index):
                runs, outcomes = self._start(step, index), {}
                for channel, block in enumerate(self._seen(runs, len(edits[0][0])) if edits else ()):
                    values = np.stack([edited[channel] for edited, _ in edits])
                    marks = None if step.where or self.request.span else local_marks(values - block.values)
                    outcomes[block] = Outcome(values, [said for _, said in edits], marks)
                # A place may depend on another column, which must be as this step finds it.
                for run, place in [(run, run.locate(step)) for run in runs]:
                    run.carry_out(step, *place, outcomes.get(run.block))

    def finish(self) -> list[EditResult]:
        for run in self.runs:
            run.hold_at_zero()
        constraints = [(index, step) for index, step in enumerate(self.plan) if isinstance(step, Constraint)]
        for index, step in sorted(constraints, key=lambda pair: pair[1].turn) if self.strength else ():
            with self._naming(index):
                for run in self._runs_of(step):
                    run.enforce(step)
        count, is_several = self.blocks[0].count, len(self.blocks) > 1
        events: list[list[dict]] = [[] for _ in range(count)]
        reports, touched = [], []
        for run in self.runs:
            name = run.block.name or f"Channel {run.block.index}"
            if said := run.finish(events):
                touched.append(run.block.index)
                reports.append([f"{name}: {text}" for text in said] if is_several else said)
        nothing = "Changed nothing." if self.strength else "Changed nothing, at strength 0."
        applied = ["\n".join(lines) for lines in zip(*reports, strict=True)] or [nothing] * count
        values = (
            np.stack([block.values for block in self.blocks], 1) if is_several else self.runs[0].own_values()[:, None]
        )
        return [
            EditResult(one, said, self.plan, found, touched)
            for one, said, found in zip(values, applied, events, strict=True)
        ]
