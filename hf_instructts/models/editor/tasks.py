"""Carrying out the conditions of plans with a trained editor's flows, and saying what was done."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...core.errors import Refusal
from ...edits.ops.conditions import ConditionTask
from .decoding import Decoding, Windows, draw_levels
from .jobs import Job, assemble, gather, job_to_edit, job_to_generate, per_job, per_window
from .statements import KnownStatements
from .units import Units
from .windows import extend

DEGREES = {"small": 0.5, None: 1.0, "large": 1.5}
FEWEST_POINTS = 4  # of a place


@dataclass
class ConditionRunner:
    """Edits and generates whole series, in their own units."""

    decoding: Decoding
    known: KnownStatements
    units: Units
    device: torch.device

    @torch.inference_mode()
    def edit(self, tasks: list[ConditionTask]) -> list[tuple[np.ndarray, str]]:
        """Each task's new values, and what was done."""
        asked = {step: self.known.levels(step.statements, step.keep) for step in {task.step for task in tasks}}
        jobs = [self._job(task, task.values) for task in tasks]
        series, noise, held = (gather(jobs, name, self.device) for name in ("windows", "noise", "held"))
        source, wanted = self.decoding.levels(series), per_window(jobs, [asked[t.step] for t in tasks], self.device)
        windows = Windows(series, noise, held.bool(), source, torch.where(wanted < 0, source, wanted))
        self._judge_places(windows, wanted)
        self._restore_kept(windows, tasks, jobs)
        edited = self.decoding.edit(windows)
        self._check_places(windows, edited, tasks, jobs)
        changes = edited - series
        columns = (per_job(jobs, rows) for rows in (changes.double(), windows.source, windows.target))
        return [
            (self._finished(task, job, change), self._described(task, asked[task.step], before, after))
            for task, job, change, before, after in zip(tasks, jobs, *columns, strict=True)
        ]

    @torch.inference_mode()
    def generate(self, wishes: Sequence[tuple[Sequence[str], int | None, int]]) -> list[tuple[np.ndarray, str]]:
        """A new series, and its description, for each of some statements, lengths and seeds."""
        config, jobs, levels = self.decoding.config, [], []
        for statements, length, seed in wishes:
            jobs.append(job_to_generate(length, seed, config))
            wanted = np.array(self.known.levels(statements))
            levels.append(np.where(wanted < 0, draw_levels(config, seed), wanted))
        series = self.decoding.generate(gather(jobs, "noise", self.device), per_window(jobs, levels, self.device))
        return [
            (assemble(job, windows, self.units), "Generated: " + " ".join(config.statements[i] for i in own))
            for job, windows, own in zip(jobs, per_job(jobs, series.double()), levels, strict=True)
        ]

    def _job(self, task: ConditionTask, values: np.ndarray) -> Job:
        if task.mask is not None and 0 < (count := int(task.mask.sum())) < FEWEST_POINTS:
            raise Refusal(
                f"A learned condition needs a place of at least {FEWEST_POINTS} points, and this has {count}. "
                "Name a stretch, or ask for a ready edit with a figure."
            )
        return job_to_edit(values, task.mask, task.timeline.axis, task.seed, self.decoding.config)

    def _judge_places(self, windows: Windows, wanted: Tensor) -> None:
        """A window may fit by what lies outside its place, as with an event elsewhere. Then the place alone counts."""
        fits, free = windows.source == wanted, ~windows.held[:, 0]
        rows = (fits.any(1) & ~free.all(1) & (free.sum(1) >= FEWEST_POINTS)).nonzero()[:, 0]
        if len(rows):
            found = self._levels_in(windows.series[rows], free[rows])
            windows.source[rows] = torch.where(fits[rows], found, windows.source[rows])

    def _levels_in(self, series: Tensor, free: Tensor) -> Tensor:
        """The levels of the `(windows, length)` free points of each window, taken by themselves."""
        parts = (values[:, mask].cpu().numpy() for values, mask in zip(series, free, strict=True))
        alone = np.stack([extend(part, free.shape[1], self.units.is_level_free) for part in parts])
        return self.decoding.levels(torch.as_tensor(alone).to(series))

    def _check_places(self, windows: Windows, edited: Tensor, tasks: list[ConditionTask], jobs: list[Job]) -> None:
        """Refuse a condition that does not show in its place. It was learned on whole windows, and may need one."""
        is_placed = per_window(jobs, [task.step.where is not None for task in tasks], self.device)
        free, is_asked = ~windows.held[:, 0], windows.source != windows.target
        rows = (is_placed & is_asked.any(1) & ~free.all(1) & (free.sum(1) >= FEWEST_POINTS)).nonzero()[:, 0]
        if not len(rows):
            return
        is_made = ~is_asked
        is_made[rows] |= self._levels_in(edited[rows], free[rows]) == windows.target[rows]
        owners = per_window(jobs, range(len(jobs)), self.device)
        for owner in owners[rows].unique():
            own = (owners == owner).nonzero()[:, 0]
            main = own[free[own].sum(1).argmax()]  # the window with most of the place
            if main in rows and len(missed := [i for i in windows.target[main][~is_made[main]].tolist() if i >= 0]):
                raise Refusal(
                    f"The editor could not make {self.known.statements[missed[0]]!r} hold in that place. Give a "
                    "longer place or none, try another `seed`, or ask for a ready edit with a figure."
                )

    def _restore_kept(self, windows: Windows, tasks: list[ConditionTask], jobs: list[Job]) -> None:
        """Aim each attribute that is to be kept at the level that it had before the plan."""
        first = 0
        for task, job in zip(tasks, jobs, strict=True):
            if task.step.keep:
                kept = [self.known.attribute_of[self.known.number(text)] for text in task.step.keep]
                levels = self.decoding.levels(gather([self._job(task, task.original)], "windows", self.device))
                windows.target[first : first + len(levels), kept] = levels[:, kept]
            first += len(job.starts)

    def _finished(self, task: ConditionTask, job: Job, changes: np.ndarray) -> np.ndarray:
        factor = DEGREES[task.step.degree]
        if factor > 1 and (job.windows + changes).std() < job.windows.std():
            factor = 1  # what has been taken out cannot be taken out further
        edited = assemble(job, factor * changes, self.units)
        if task.strength > 1:  # the plan will go so much further, and must not pass the floor either
            further = self.units.floored(task.values + task.strength * (edited - task.values), task.values)
            edited = task.values + (further - task.values) / task.strength
        return edited

    def _described(self, task: ConditionTask, asked: list[int], before: np.ndarray, after: np.ndarray) -> str:
        statements, notes = self.known.statements, []
        for attribute in np.flatnonzero((before != after).any(0)):
            pairs = np.column_stack([before[:, attribute], after[:, attribute]]).tolist()
            old, new = next(pair for pair in pairs if pair[0] != pair[1])
            if asked[attribute] < 0:
                notes.append(f"Restored {statements[new]!r}" if new >= 0 else f"Undid {statements[old]!r}")
            else:
                notes.append(f"Changed {statements[old]!r} to" if old >= 0 else "Applied")
                notes.append(repr(statements[new]))
        fitting = [statements[i] for i, old in zip(asked, before.T, strict=True) if i >= 0 and (old == i).all()]
        if not notes:
            if not fitting:
                return "What was to be kept is as it was"
            return "Nothing, as the series already fits " + " ".join(map(repr, fitting))
        if len(before) > 1:
            notes.append(f"(in each of {len(before)} windows of {self.decoding.config.length} points that needed it)")
        said = " ".join(notes) + {"small": ", slightly", None: "", "large": ", strongly"}[task.step.degree]
        return said + "".join(f". Left as it was, as the series already fits {text!r}" for text in fitting)
