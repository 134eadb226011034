"""From a request to the windows that a trained editor's networks take, and from their changes back to a series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .configuration_editor import MIN_LENGTH, InstructTSEditorConfig
from .editing import EditRequest
from .editor_units import Units
from .editor_windows import cut, join, prepare, span_weights, window_starts
from .timeline import SPARSEST_GRID, grid_places, spread


@dataclass
class Job:
    """One request, cut into windows of shape `(windows, channels, length)` in the network's units."""

    request: EditRequest
    scaled: np.ndarray  # (channels, time), gapless; zeros when generating
    starts: np.ndarray
    windows: np.ndarray
    factors: np.ndarray
    noise: np.ndarray
    held: np.ndarray  # (windows, 1, length): outside the span


def with_gaps(request: EditRequest, longest_gap: int) -> tuple[EditRequest, np.ndarray | slice]:
    """The request with NaN for its skipped timestamps, as training has them, and where its own points now are."""
    if request.times is None or request.values is None:
        return request, slice(None)
    places = grid_places(request.times, longest_gap)
    if places[-1] >= SPARSEST_GRID * len(places):
        return request, slice(None)
    span = request.span and (int(places[request.span[0]]), int(places[request.span[1] - 1]) + 1)
    return replace(request, values=spread(request.values, places), span=span, times=None), places


def plan(request: EditRequest, config: InstructTSEditorConfig) -> Job:
    """Scale the request's series, cut it into windows, and draw its noise."""
    length, values = config.length, request.values
    if values is None:
        scaled = np.zeros((config.num_channels, request.length or length))
        starts = window_starts(scaled.shape[1], length)
        windows = np.zeros((len(starts), len(scaled), length))
        factors = np.ones(1)
    elif values.shape[1] < MIN_LENGTH:
        raise ValueError(f"The series has {values.shape[1]} points, and this editor needs at least {MIN_LENGTH}.")
    else:
        windows, starts, factors, scaled = prepare(values, config, request.span)
    # Drawn for the whole stretch, so that overlapping windows agree.
    noise = np.random.default_rng(request.seed).standard_normal((len(scaled), starts[-1] - starts[0] + length))
    first, stop = request.span or (0, np.inf)
    positions = starts[:, None, None] + np.arange(length)
    held = (positions < first) | (positions >= stop)
    return Job(request, scaled, starts, windows, factors, cut(noise, starts - starts[0], length), held)


def assemble(job: Job, changes: Tensor, units: Units) -> np.ndarray:
    """Add each window's change to the series. Values with no change come back exactly."""
    total, values = job.scaled.shape[1], job.request.values
    change = join(changes.double().numpy() * job.factors, job.starts, total, units.is_level_free)
    change *= span_weights(total, job.request.span)
    with np.errstate(over="ignore"):  # the pipeline reports it
        edited = units.floored(units.decode(job.scaled + change), values)
    return edited if values is None else np.where(change == 0, values, edited)


def gather(jobs: list[Job], name: str, device: torch.device) -> Tensor:
    """One field of all the jobs, with a row per window."""
    return torch.as_tensor(np.concatenate([getattr(job, name) for job in jobs]), dtype=torch.float32, device=device)


def per_window(jobs: list[Job], values: Sequence[Any], device: torch.device) -> Tensor:
    """A value for each job, repeated for each of its windows."""
    return torch.as_tensor(np.repeat(np.array(values), [len(job.starts) for job in jobs], 0), device=device)
