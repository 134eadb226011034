"""Statistics of whole series and of their intervals. All that is here is part of the checkpoint format."""

import math

import numpy as np
import torch
from torch.nn import functional as F

OUTLINE = 7  # statistics of a channel


def statistics(values: torch.Tensor, gaps: torch.Tensor) -> torch.Tensor:
    """Quantiles, course and spectrum of `(batch, channels, time)` values, as `(batch, statistics)`."""
    time = values.shape[-1]
    mean = values.mean(-1, keepdim=True)
    first = changes(values)
    per_channel = [
        _quantiles(values, 9),
        _quantiles(first, 7),
        _quantiles(changes(first), 5),
        mean,
        (values - mean).square().mean(-1, keepdim=True).sqrt(),
        gaps.double().mean(-1, keepdim=True),
        F.adaptive_avg_pool1d(values, 16),
        F.adaptive_max_pool1d(values, 4),
        -F.adaptive_max_pool1d(-values, 4),
        F.adaptive_avg_pool1d(_spectrum(values), 16),
    ]
    return F.pad(torch.cat(per_channel, -1).flatten(1), (0, 1), value=time)


def intervals(values: torch.Tensor, gaps: torch.Tensor, view: str, num_cells: int) -> torch.Tensor:
    """The `(features, batch)` of a view of `(batch, channels, time)` values, cut into a power of two of cells.

    They are each cell's mean and, for intervals of 2, 4, 8 and more cells that overlap by half, the mean and how far
    the highest and the lowest value lie from it.
    """
    line = {
        "values": lambda: values,
        "change": lambda: changes(values),
        "bend": lambda: changes(changes(values)),
        "spectrum": lambda: _spectrum(values),
        "gaps": lambda: gaps,
    }[view]()
    length = line.shape[-1]
    points = num_cells * math.ceil(length / num_cells)  # some values count twice, so that the cells are equal
    places = torch.arange(points, device=line.device) * length // points
    cells = line.float().permute(2, 1, 0).contiguous().index_select(0, places).unflatten(0, (num_cells, -1))
    mean, high, low = cells.mean(1), cells.amax(1), cells.amin(1)
    found = [mean]
    while len(mean) > 1:
        mean, high, low = (mean[1:] + mean[:-1]) / 2, high[1:].maximum(high[:-1]), low[1:].minimum(low[:-1])
        found += [mean, high - mean, low - mean]
        mean, high, low = mean[::2], high[::2], low[::2]
    return torch.cat(found).flatten(0, 1)


def outline(values: torch.Tensor, gaps: torch.Tensor) -> torch.Tensor:
    """Each channel's mean, extremes, spread, last value, rise and share of gaps, as `(OUTLINE * channels, batch)`."""
    mean, last = values.mean(-1), values[..., -1]
    spread = (values - mean[..., None]).square().mean(-1).sqrt()
    found = [mean, values.amin(-1), values.amax(-1), spread, last, last - values[..., 0], gaps.double().mean(-1)]
    return torch.cat(found, 1).T.float()


def count_intervals(num_cells: int) -> int:
    """How many features `intervals` gives for one channel."""
    return num_cells + 3 * sum(2**level - 1 for level in range(num_cells.bit_length()))


def changes(values: torch.Tensor) -> torch.Tensor:
    """Each value less the one before it, and 0 for the first."""
    return values.diff(prepend=values[..., :1])


def _spectrum(values: torch.Tensor) -> torch.Tensor:
    waves = torch.fft.rfft(values - values.mean(-1, keepdim=True), norm="ortho")
    return (waves.real.square() + waves.imag.square()).sqrt()  # several times faster than `abs`


def _quantiles(values: torch.Tensor, count: int) -> torch.Tensor:
    ordered = np.sort(values.cpu().numpy())  # NumPy's vectorised sort is many times faster than PyTorch's
    return torch.from_numpy(ordered[..., np.linspace(0, values.shape[-1] - 1, count).round().astype(int)]).to(values)
