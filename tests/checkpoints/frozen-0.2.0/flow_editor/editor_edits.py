"""How each decoder of a trained editor makes its edits. `model` is an `InstructTSEditor`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.utils.logging import tqdm

from .editing import EditResult
from .editor_jobs import Job, assemble, gather, per_window

PAPER_STRENGTH = 0.9
WINDOWS_PER_PASS = 64
FOLLOW_THROUGH_COST = 0.5  # the log-likelihood that doubling a change must gain
SOLVER_STEPS = 2  # between knots, for a flow that has no jumps


@torch.inference_mode()
def edit_by_flow(model: Any, jobs: list[Job], said: Sequence[np.ndarray]) -> list[EditResult]:
    """Run windows to noise under their own statements, and back under those `said`: `(attributes,)` for each job."""
    config, device = model.config, model.device
    windows, noise, held = (gather(jobs, name, device) for name in ("windows", "noise", "held"))
    fresh = per_window(jobs, [job.request.values is None for job in jobs], device)
    wanted = per_window(jobs, said, device).long()
    source = model.head.likeliest(model.embed_windows(windows))
    if fresh.any():
        source[fresh] = per_window(jobs, [model.draw_levels(job.request.seed) for job in jobs], device).long()[fresh]
    target = torch.where(wanted < 0, source, wanted)

    edited = windows.clone()
    passes = list(_passes(model, torch.cat([source, target], 1), (source != target).any(-1) | fresh))
    for flow, steps, rows in _with_progress(passes):
        path, given = noise[rows].repeat(len(config.knots), 1, 1, 1), rows[~fresh[rows]]
        if len(given):
            path[:, ~fresh[rows]] = flow.to_noise(windows[given], noise[given], model.condition(source[given]), steps)
        path = flow.from_noise(path, model.condition(target[rows]), steps, held[rows].bool())
        edited[rows] = path[0] / (1 - config.knots[0])
        if len(given):
            edited[given] = _follow_through(model, windows[given], edited[given], target[given])

    results = []
    columns = (tensor.cpu().split([len(job.starts) for job in jobs]) for tensor in (edited - windows, source, target))
    for job, levels, change, before, after in zip(jobs, said, *columns, strict=True):
        strength = 1.0 if job.request.strength is None else job.request.strength
        values = assemble(job, strength * change, model.units)
        results.append(EditResult(values, _describe(model.config, job, levels, before, after)))
    return results


def edit_by_paper(model: Any, jobs: list[Job]) -> list[EditResult]:
    """Decode a point between each window's embedding and its instruction's."""
    weights = []
    for request in (job.request for job in jobs):
        weight = PAPER_STRENGTH if request.strength is None else request.strength
        if weight > 1:
            raise ValueError(f"The paper's decoder takes a `strength` from 0 to 1, not {weight:g}.")
        weights.append(1.0 if request.values is None else weight)
    windows, text = gather(jobs, "windows", model.device), model.embed_text([job.request.instruction for job in jobs])
    columns = (windows, per_window(jobs, range(len(jobs)), model.device), per_window(jobs, weights, model.device))
    edited = [
        model.decoder.edit(model.embed_windows(part), text[owners], weight.to(text.dtype))
        for part, owners, weight in _with_progress(list(zip(*(column.split(256) for column in columns), strict=True)))
    ]
    changes = (torch.cat(edited) - windows).cpu().split([len(job.starts) for job in jobs])
    return [
        EditResult(
            assemble(job, change, model.units), f"Decoded at w = {weight:g} towards {job.request.instruction!r}"
        )
        for job, change, weight in zip(jobs, changes, weights, strict=True)
    ]


def _with_progress(batches: list) -> Any:
    return tqdm(batches, "Editing windows", unit="batch", delay=3, leave=False) if len(batches) > 8 else batches


def _follow_through(model: Any, windows: Tensor, edited: Tensor, target: Tensor) -> Tensor:
    """Enlarge each change as far as makes the series encoder clearly surer of `target`.

    The flow carries an extreme series to an extreme one, which may stop just short of a level's threshold.
    """
    best, scores = edited.clone(), torch.full((len(edited),), -torch.inf, device=model.device)
    for factor in model.config.follow_through:
        cost = FOLLOW_THROUGH_COST * (factor - 1)
        rows = (scores < -cost).nonzero()[:, 0]  # the others cannot gain
        if not len(rows):
            break
        candidates = torch.lerp(windows[rows], edited[rows], factor)
        score = model.head.log_likelihood(model.embed_windows(candidates), target[rows]).sum(-1) - cost
        better = score > scores[rows]
        best[rows[better]], scores[rows[better]] = candidates[better], score[better]
    return best


def _passes(model: Any, levels: Tensor, chosen: Tensor) -> Iterator[tuple[Any, int, Tensor]]:
    """The first network that knows some `chosen` windows' `levels`, its solver steps, and those windows' rows."""
    needed = torch.tensor([*model.config.statement_flows, 0], device=model.device)[levels].amax(-1)
    for index, flow in enumerate(model.flows):
        rows = (chosen & (needed == index)).nonzero()[:, 0]
        steps = model.config.solver_steps or (SOLVER_STEPS if index else 0)
        yield from (
            (flow if steps else model.jumps, steps, part) for part in rows.split(WINDOWS_PER_PASS) if len(part)
        )


def _describe(config: Any, job: Job, said: np.ndarray, before: Tensor, after: Tensor) -> str:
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
