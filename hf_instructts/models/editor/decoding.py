"""How each decoder of a trained editor makes its edits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers.utils.logging import tqdm

from ...core.errors import Refusal
from ...edits.requests import EditResult
from .configuration_editor import InstructTSEditorConfig
from .encoders import StatementHead
from .flow import Flow, as_condition
from .jobs import Job, assemble, gather, per_window
from .paper import TwoTokenDecoder
from .units import Units

PAPER_STRENGTH = 0.9
WINDOWS_PER_PASS = 64
PAPER_WINDOWS_PER_PASS = 256
QUIET_BATCHES = 8  # so few need no progress bar
FOLLOW_THROUGH_COST = 0.5  # the log-likelihood that doubling a change must gain
SOLVER_STEPS = 2  # between knots, for a flow that has no jumps


@dataclass
class FlowEditing:
    """The parts of an editor with which the flow edits.

    Args:
        config: The editor's.
        flows: The network of each round of training.
        jumps: The network that jumps along the paths of the first.
        head: Reads statements from points on the shared sphere.
        embed: Gives the points of `(windows, channels, length)`.
        units: The scaling of values.
        device: Where the networks are.
    """

    config: InstructTSEditorConfig
    flows: Sequence[Flow]
    jumps: Flow
    head: StatementHead
    embed: Callable[[Tensor], Tensor]
    units: Units
    device: torch.device

    @torch.inference_mode()
    def edit(self, jobs: list[Job], said: Sequence[np.ndarray]) -> list[EditResult]:
        """Run windows to noise under their own statements, and back under each job's `(attributes,)` `said`."""
        config, device = self.config, self.device
        windows, noise, held = (gather(jobs, name, device) for name in ("windows", "noise", "held"))
        fresh = per_window(jobs, [job.request.values is None for job in jobs], device)
        wanted = per_window(jobs, said, device).long()
        source = self.head.likeliest(self.embed(windows))
        if fresh.any():
            source[fresh] = per_window(jobs, [draw_levels(config, job.request.seed) for job in jobs], device).long()[
                fresh
            ]
        target = torch.where(wanted < 0, source, wanted)

        edited = windows.clone()
        passes = list(self._passes(torch.cat([source, target], 1), (source != target).any(-1) | fresh))
        for flow, steps, rows in _with_progress(passes):
            path, given = noise[rows].repeat(len(config.knots), 1, 1, 1), rows[~fresh[rows]]
            if len(given):
                path[:, ~fresh[rows]] = flow.to_noise(
                    windows[given], noise[given], self._condition(source[given]), steps
                )
            path = flow.from_noise(path, self._condition(target[rows]), steps, held[rows].bool())
            edited[rows] = path[0] / (1 - config.knots[0])
            if len(given):
                edited[given] = self._follow_through(windows[given], edited[given], target[given])

        results = []
        columns = (
            tensor.cpu().split([len(job.starts) for job in jobs]) for tensor in (edited - windows, source, target)
        )
        for job, levels, change, before, after in zip(jobs, said, *columns, strict=True):
            strength = 1.0 if job.request.strength is None else job.request.strength
            values = assemble(job, strength * change, self.units)
            results.append(EditResult(values, _describe(self.config, job, levels, before, after)))
        return results

    def _follow_through(self, windows: Tensor, edited: Tensor, target: Tensor) -> Tensor:
        """Enlarge each change as far as makes the series encoder clearly surer of `target`.

        The flow carries an extreme series to an extreme one, which may stop just short of a level's threshold.
        """
        best, scores = edited.clone(), torch.full((len(edited),), -torch.inf, device=self.device)
        for factor in self.config.follow_through:
            cost = FOLLOW_THROUGH_COST * (factor - 1)
            rows = (scores < -cost).nonzero()[:, 0]  # the others cannot gain
            if not len(rows):
                break
            candidates = torch.lerp(windows[rows], edited[rows], factor)
            score = self.head.log_likelihood(self.embed(candidates), target[rows]).sum(-1) - cost
            better = score > scores[rows]
            best[rows[better]], scores[rows[better]] = candidates[better], score[better]
        return best

    def _passes(self, levels: Tensor, chosen: Tensor) -> Iterator[tuple[Flow, int, Tensor]]:
        """The first network that knows some `chosen` windows' `levels`, its solver steps, and those windows' rows."""
        needed = torch.tensor([*self.config.statement_flows, 0], device=self.device)[levels].amax(-1)
        for index, flow in enumerate(self.flows):
            rows = (chosen & (needed == index)).nonzero()[:, 0]
            steps = self.config.solver_steps or (SOLVER_STEPS if index else 0)
            yield from (
                (flow if steps else self.jumps, steps, part) for part in rows.split(WINDOWS_PER_PASS) if len(part)
            )

    def _condition(self, levels: Tensor) -> Tensor:
        return as_condition(levels, len(self.config.statements))


def draw_levels(config: InstructTSEditorConfig, seed: int) -> np.ndarray:
    """A statement for each attribute, for what an instruction to generate leaves open."""
    random, attributes = np.random.default_rng(seed), np.array(config.statement_attributes)
    return np.array([random.choice(np.flatnonzero(attributes == index)) for index in range(config.num_attributes)])


def edit_by_paper(
    decoder: TwoTokenDecoder, embed: Callable[[Tensor], Tensor], text: Tensor, units: Units, jobs: list[Job]
) -> list[EditResult]:
    """Decode a point between each window's embedding and its job's row of `text`, the instructions' embeddings."""
    weights = []
    for request in (job.request for job in jobs):
        weight = PAPER_STRENGTH if request.strength is None else request.strength
        if weight > 1:
            raise Refusal(f"The paper's decoder takes a `strength` from 0 to 1, not {weight:g}.")
        weights.append(1.0 if request.values is None else weight)
    windows = gather(jobs, "windows", text.device)
    columns = (windows, per_window(jobs, range(len(jobs)), text.device), per_window(jobs, weights, text.device))
    edited = [
        decoder.edit(embed(part), text[owners], weight.to(text.dtype))
        for part, owners, weight in _with_progress(
            list(zip(*(column.split(PAPER_WINDOWS_PER_PASS) for column in columns), strict=True))
        )
    ]
    changes = (torch.cat(edited) - windows).cpu().split([len(job.starts) for job in jobs])
    return [
        EditResult(assemble(job, change, units), f"Decoded at w = {weight:g} towards {job.request.instruction!r}")
        for job, change, weight in zip(jobs, changes, weights, strict=True)
    ]


def _with_progress(batches: list) -> Iterable:
    return (
        tqdm(batches, "Editing windows", unit="batch", delay=3, leave=False)
        if len(batches) > QUIET_BATCHES
        else batches
    )


def _describe(config: InstructTSEditorConfig, job: Job, said: np.ndarray, before: Tensor, after: Tensor) -> str:
    statements = config.statements
    if job.request.values is None:
        return "Generated: " + " ".join(statements[index] for index in after[0].tolist())
    if job.request.strength == 0:
        return "Nothing, at strength 0."
    notes = []
    for old, new in zip(before.T, said.tolist(), strict=True):
        if new >= 0 and len(replaced := old[old != new]):
            was = int(replaced.mode().values)
            notes.append(f"Changed {statements[was]!r} to" if was >= 0 else "Applied")
            notes.append(repr(statements[new]))
    if not notes:
        return "Nothing, as the series already fits: " + " ".join(statements[i] for i in said if i >= 0)
    if len(job.starts) > 1:
        notes.append(f"(in each of {len(job.starts)} windows of {config.length} points that needed it)")
    return " ".join(notes)
