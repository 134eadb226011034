"""Fixed features of a whole series, from which summary codes are read: random filters and simple statistics."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from .configuration_quantizer import InstructTSQuantizerConfig

# These constants and the order of the features are part of the checkpoint format.
VIEWS = ("shape", "change", "standardised", "level")
TAPS = 9
THRESHOLDS = 3
RIVALS = 8
MAX_POSITIONS = 1024
# Inputs are rounded to this grid and the filters are small integers, so every response is an exact integer in
# float32. Counts of responses above a threshold then do not depend on the batch, the device or the order of sums.
GRID, LIMIT = 1024, 64
CACHED_RESPONSES = 2**20  # about what fits a CPU's cache; it changes no result


class SeriesFeatures(nn.Module):
    """Blocks of features, in the manner of MiniRocket, Hydra and QUANT. Nothing here is trained by gradient."""

    filters: torch.Tensor
    thresholds: torch.Tensor
    change_scale: torch.Tensor
    step_inputs: torch.Tensor
    step_starts: torch.Tensor
    step_widths: torch.Tensor

    def __init__(self, config: InstructTSQuantizerConfig) -> None:
        super().__init__()
        self.dilations = config.dilations or [1]
        bank = (len(VIEWS), len(self.dilations), config.num_filters)
        self.register_buffer("filters", torch.zeros(*bank, TAPS * config.num_channels, dtype=torch.int8))
        self.register_buffer("thresholds", torch.zeros(THRESHOLDS, *bank))
        self.register_buffer("change_scale", torch.ones(config.num_channels))
        self.register_buffer("step_inputs", torch.zeros(3, config.num_steps, dtype=torch.long))
        self.register_buffer("step_starts", torch.zeros(3, config.num_steps))
        self.register_buffer("step_widths", torch.ones(3, config.num_steps))
        per_view = bank[1] * bank[2]
        self.block_sizes = [kinds * per_view for kinds in (THRESHOLDS + 1, 3, 2) for _ in VIEWS]
        self.block_sizes += [config.num_steps] * 2

    def forward(self, series: Sequence[np.ndarray]) -> torch.Tensor:
        """Map scaled `(channels, time)` arrays, NaN where missing, to `(batch, sum(block_sizes))` features."""
        features = self.thresholds.new_empty(len(series), sum(self.block_sizes))
        filters = self.filters.float()
        positions = 65_536 if features.is_cuda else CACHED_RESPONSES // filters.shape[:-1].numel()
        positions = min(positions, 2**21 // filters.shape[-1])
        for rows, values, gaps in self.by_length(series):
            parts = values.split(max(1, positions // min(values.shape[-1], MAX_POSITIONS)))
            pooled = torch.cat([self._pool(self.responses(part, filters)) for part in parts])
            features[rows] = torch.cat([pooled, self._steps(statistics(values, gaps))], 1).to(features.dtype)
        return features

    def by_length(self, series: Sequence[np.ndarray]) -> Iterator[tuple[list[int], torch.Tensor, torch.Tensor]]:
        """Yield the rows of one length, their `(rows, channels, time)` values with gaps bridged, and the gaps."""
        groups = defaultdict(list)
        for row, values in enumerate(series):
            groups[values.shape[1]].append(row)
        for rows in groups.values():
            stacked = np.stack([series[row] for row in rows])
            gaps = np.isnan(stacked)
            for row, channel in np.argwhere(gaps.any(-1)):
                line, gap = stacked[row, channel], gaps[row, channel]
                line[gap] = 0 if gap.all() else np.interp(np.flatnonzero(gap), np.flatnonzero(~gap), line[~gap])
            yield rows, torch.from_numpy(stacked).to(self.filters.device), torch.from_numpy(gaps)

    def responses(self, values: torch.Tensor, filters: torch.Tensor) -> torch.Tensor:
        """Filter `(batch, channels, time)` values into `(views, dilations, filters, batch, positions)`."""
        batch, channels, time = values.shape
        centred = values - values.mean(-1, keepdim=True)
        standardised = centred / (centred.square().mean(-1, keepdim=True) + 1e-12).sqrt()
        views = torch.stack([values, _changes(values) / self.change_scale[:, None], standardised, values])
        reach = TAPS // 2 * max(self.dilations)
        padded = F.pad((views.clamp(-LIMIT, LIMIT) * GRID).round().float(), (reach, reach)).contiguous()
        stride = math.ceil(time / MAX_POSITIONS)
        shape = (len(VIEWS), TAPS, channels, batch, math.ceil(time / stride))
        view_step, row_step, channel_step, _ = padded.stride()
        taps = [
            padded.as_strided(
                shape, (view_step, dilation, channel_step, row_step, stride), reach - TAPS // 2 * dilation
            )
            for dilation in self.dilations
        ]
        return (filters @ torch.stack(taps, 1).flatten(2, 3).flatten(3)).unflatten(-1, (batch, -1))

    def _pool(self, responses: torch.Tensor) -> torch.Tensor:
        positions = responses.shape[-1]
        work = torch.empty_like(responses)  # comparisons into floats are several times faster than into booleans
        shares = [torch.gt(responses, level[..., None, None], out=work).sum(-1) for level in self.thresholds]
        half = positions // 2
        shares.append(work[..., :half].sum(-1) - work[..., positions - half :].sum(-1))  # early against late
        sizes = [torch.abs(responses, out=work).mean(-1), responses.amax(-1), responses.amin(-1)]
        rivals, work = responses.unflatten(2, (-1, RIVALS)), work.unflatten(2, (-1, RIVALS))
        wins = [
            torch.eq(rivals, rivals.amax(3, keepdim=True), out=work).mul_(rivals).sum(-1).clamp_min(0) / GRID,
            torch.eq(rivals, rivals.amin(3, keepdim=True), out=work).sum(-1),
        ]
        blocks = [
            torch.stack(shares, 1) / positions,
            (torch.stack(sizes, 1) * (32 / GRID)).asinh(),
            (torch.stack(wins, 1) / positions).sqrt(),
        ]
        return torch.cat([block.flatten(0, -2) for block in blocks]).T

    def _steps(self, values: torch.Tensor) -> torch.Tensor:
        """Soft thresholds on single statistics, and products of two. A negative width is a step down."""
        chosen = values.index_select(1, self.step_inputs.flatten()).unflatten(1, (3, -1))
        steps = ((chosen - self.step_starts) / self.step_widths).clamp(0, 1)
        return torch.cat([steps[:, 0], steps[:, 1] * steps[:, 2]], 1).float()


def statistics(values: torch.Tensor, gaps: torch.Tensor) -> torch.Tensor:
    """Quantiles, course and spectrum of `(batch, channels, time)` values, as `(batch, statistics)`."""
    time = values.shape[-1]
    mean = values.mean(-1, keepdim=True)
    changes = _changes(values)
    per_channel = [
        _quantiles(values, 9),
        _quantiles(changes, 7),
        _quantiles(_changes(changes), 5),
        mean,
        values.std(-1, correction=0, keepdim=True),
        gaps.double().mean(-1, keepdim=True).to(values.device),
        F.adaptive_avg_pool1d(values, 16),
        F.adaptive_max_pool1d(values, 4),
        -F.adaptive_max_pool1d(-values, 4),
        F.adaptive_avg_pool1d(torch.fft.rfft(values - mean, norm="ortho").abs(), 16),
    ]
    return F.pad(torch.cat(per_channel, -1).flatten(1), (0, 1), value=time)


def _changes(values: torch.Tensor) -> torch.Tensor:
    return values.diff(prepend=values[..., :1])


def _quantiles(values: torch.Tensor, count: int) -> torch.Tensor:
    ordered = np.sort(values.cpu().numpy())  # NumPy's vectorised sort is many times faster than PyTorch's
    return torch.from_numpy(ordered[..., np.linspace(0, values.shape[-1] - 1, count).round().astype(int)]).to(values)
