"""From a series to the windows that a trained editor's networks take, and from their changes back to a series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.elapsed import Times
from ...core.errors import Refusal
from ...core.grid import grid_places, spread
from ...edits.chance import fingerprints
from .configuration_editor import MIN_LENGTH, InstructTSEditorConfig
from .units import Units
from .windows import cut, join, place_weights, prepare, window_starts


@dataclass
class Job:
    """One series, cut into windows of shape `(windows, channels, length)` in the network's units."""

    values: np.ndarray | None  # (channels, time), with NaN for skipped timestamps too; `None` when generating
    places: np.ndarray | slice  # where the series' own points are
    mask: np.ndarray | None  # (time,): what may change
    scaled: np.ndarray  # (channels, time), gapless; zeros when generating
    starts: np.ndarray
    windows: np.ndarray
    factors: np.ndarray
    noise: np.ndarray
    held: np.ndarray  # (windows, 1, length): outside the mask


def job_to_edit(
    values: np.ndarray, mask: np.ndarray | None, times: Times | None, seed: int, config: InstructTSEditorConfig
) -> Job:
    """Scale `(channels, time)` values, cut those in the `(time,)` mask into windows, and draw their noise."""
    if values.shape[1] < MIN_LENGTH:
        raise Refusal(f"The series has {values.shape[1]} points, and this editor needs at least {MIN_LENGTH}.")
    places: np.ndarray | slice = slice(None)
    if times is not None:  # a skipped timestamp is a gap, as in training
        places = grid_places(times, config.length)
        values = spread(values, places)
        mask = None if mask is None else mask[places.searchsorted(np.arange(values.shape[1]), "right") - 1]
    # Each series draws for itself, or all would get an event in one place. With jumps, the series itself decides that.
    key = seed if config.has_jumps else [seed, fingerprints(values[:1])[0]]
    span = None if mask is None else (int(mask.argmax()), len(mask) - int(mask[::-1].argmax()))
    windows, starts, factors, scaled = prepare(values, config, span)
    held = np.zeros((len(starts), 1, config.length), bool)
    if mask is not None:
        held = cut(np.pad(~mask, (0, config.length), constant_values=True)[None], starts, config.length)
    return Job(values, places, mask, scaled, starts, windows, factors, _noise(key, starts, config), held)


def job_to_generate(length: int | None, seed: int, config: InstructTSEditorConfig) -> Job:
    """The windows of a new series, by default of the editor's own length."""
    scaled = np.zeros((config.num_channels, length or config.length))
    starts = window_starts(scaled.shape[1], config.length)
    noise = _noise(seed, starts, config)
    return Job(
        None, slice(None), None, scaled, starts, 0 * noise, np.ones(1), noise, np.zeros(noise[:, :1].shape, bool)
    )


def _noise(key: int | list[int], starts: np.ndarray, config: InstructTSEditorConfig) -> np.ndarray:
    """Drawn for the whole stretch, so that overlapping windows agree."""
    noise = np.random.default_rng(key).standard_normal((config.num_channels, starts[-1] - starts[0] + config.length))
    return cut(noise, starts - starts[0], config.length)


def assemble(job: Job, changes: np.ndarray, units: Units) -> np.ndarray:
    """Add each window's change to the series. Values with no change come back exactly."""
    change = join(changes * job.factors, job.starts, job.scaled.shape[1], units.is_level_free)
    change *= 1 if job.mask is None else place_weights(job.mask)
    with np.errstate(over="ignore"):  # the caller reports it
        edited = units.floored(units.decode(job.scaled + change), job.values)
    if job.values is not None:
        edited = np.where((change == 0) | np.isnan(job.values), job.values, edited)
    return edited[:, job.places]


def gather(jobs: list[Job], name: str, device: torch.device) -> Tensor:
    """One field of all the jobs, with a row per window."""
    return torch.as_tensor(np.concatenate([getattr(job, name) for job in jobs]), dtype=torch.float32, device=device)


def per_window(jobs: list[Job], values: Sequence[Any], device: torch.device) -> Tensor:
    """A value for each job, repeated for each of its windows."""
    return torch.as_tensor(np.repeat(np.array(values), [len(job.starts) for job in jobs], 0), device=device)


def per_job(jobs: list[Job], rows: Tensor) -> list[np.ndarray]:
    """Undo `gather`."""
    return np.split(rows.cpu().numpy(), np.cumsum([len(job.starts) for job in jobs[:-1]], dtype=int))
