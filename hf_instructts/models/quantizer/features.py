"""Fixed features of a whole series, which the readout weighs: random filters, intervals and simple statistics."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from ...core.arrays import stack_by_length
from .configuration_quantizer import InstructTSQuantizerConfig
from .statistics import OUTLINE, changes, count_intervals, intervals, outline, statistics

# These constants and the order of the features are part of the checkpoint format.
TAPS = 9
THRESHOLDS = 3
RIVALS = 8
RAMPS = 4
WAVE_INPUTS = 8
POOLINGS = {"shares": THRESHOLDS + 1, "sizes": 3, "wins": 2}  # and the features of each for one filter
MAX_POSITIONS = 1024
# Inputs are rounded to this grid and the filters are small integers, so every response is an exact integer in
# float32. Counts of responses above a threshold then do not depend on the batch, the device or the order of sums.
GRID, LIMIT = 1024, 64
CACHED_RESPONSES = 2**19  # about what fits a CPU's cache; it changes no result
Part = tuple[str, str]


class SeriesFeatures(nn.Module):
    """Features in the manner of MiniRocket, Hydra and QUANT. Nothing here is trained by gradient.

    They come in parts, each a kind and a view of the series. The kinds are the `POOLINGS` of random filters'
    responses; `intervals`; `waves`, the cosines of random sums of those; random `steps` on many statistics; and
    `ramps` between the quantiles of a few.
    """

    filters: torch.Tensor
    thresholds: torch.Tensor
    change_scale: torch.Tensor
    step_inputs: torch.Tensor
    step_starts: torch.Tensor
    step_widths: torch.Tensor
    interval_scaling: torch.Tensor
    ramp_knots: torch.Tensor
    wave_inputs: torch.Tensor
    wave_weights: torch.Tensor

    def __init__(self, config: InstructTSQuantizerConfig) -> None:
        super().__init__()
        self.dilations, self.stride, self.num_cells = config.dilations or [1], config.filter_stride, config.num_cells
        self.parts: list[Part] = [(kind, view) for kind, view in config.feature_parts]
        self.filter_views = list(dict.fromkeys(view for kind, view in self.parts if kind in POOLINGS))
        self.interval_views = [view for kind, view in self.parts if kind == "intervals"]
        bank = (len(self.filter_views), len(self.dilations), config.num_filters)
        sizes = {kind: count * bank[1] * bank[2] for kind, count in POOLINGS.items()}
        sizes |= {"steps": 2 * config.num_steps, "intervals": config.num_channels * count_intervals(self.num_cells)}
        sizes |= {"ramps": RAMPS * OUTLINE * config.num_channels, "waves": config.num_waves}
        self.sizes = [sizes[kind] for kind, _ in self.parts]
        self.register_buffer("filters", torch.zeros(*bank, TAPS * config.num_channels, dtype=torch.int8))
        self.register_buffer("thresholds", torch.zeros(THRESHOLDS, *bank))
        self.register_buffer("change_scale", torch.ones(config.num_channels))
        self.register_buffer("step_inputs", torch.zeros(3, config.num_steps, dtype=torch.long))
        self.register_buffer("step_starts", torch.zeros(3, config.num_steps))
        self.register_buffer("step_widths", torch.ones(3, config.num_steps))
        scaling = torch.ones(len(self.interval_views), 2, sizes["intervals"])  # each feature's centre and width
        self.register_buffer("interval_scaling", scaling if self.interval_views else None)
        knots = torch.zeros(RAMPS + 1, OUTLINE * config.num_channels, 1)
        self.register_buffer("ramp_knots", knots if ("ramps", "outline") in self.parts else None)
        if config.num_waves:
            self.register_buffer("wave_inputs", torch.zeros(config.num_waves, WAVE_INPUTS, dtype=torch.long))
            self.register_buffer("wave_weights", torch.zeros(config.num_waves, WAVE_INPUTS + 1))  # and a phase

    def forward(self, series: Sequence[np.ndarray], parts: Sequence[Part]) -> torch.Tensor:
        """Map scaled `(channels, time)` arrays, NaN where missing, to the `(batch, features)` of these parts."""
        sizes = [self.sizes[self.parts.index(part)] for part in parts]
        features = self.thresholds.new_empty(sum(sizes), len(series))  # each feature's row is contiguous
        order: list[int] = []
        for rows, values, gaps in self.by_length(series):
            outputs = dict(zip(parts, features[:, len(order) : len(order) + len(rows)].split(sizes), strict=True))
            order += rows
            self._fill(outputs, values, gaps)
        return features.T if order == sorted(order) else features.T[np.argsort(order)]

    def by_length(self, series: Sequence[np.ndarray]) -> Iterator[tuple[list[int], torch.Tensor, torch.Tensor]]:
        """Yield the rows of one length, their `(rows, channels, time)` values with gaps bridged, and the gaps."""
        for rows, stacked in stack_by_length(series):
            gaps = np.isnan(stacked)
            for row, channel in np.argwhere(gaps.any(-1)):
                line, gap = stacked[row, channel], gaps[row, channel]
                line[gap] = 0 if gap.all() else np.interp(np.flatnonzero(gap), np.flatnonzero(~gap), line[~gap])
            device = self.filters.device
            yield rows, torch.from_numpy(stacked).to(device), torch.from_numpy(gaps).to(device)

    def responses(self, values: torch.Tensor, view: str) -> Iterator[torch.Tensor]:
        """Filter a view of `(batch, channels, time)` values into `(dilations, filters, some rows, positions)`."""
        _, channels, time = values.shape
        if view == "change":
            values = changes(values) / self.change_scale[:, None]
        elif view == "standardised":
            centred = values - values.mean(-1, keepdim=True)
            values = centred / (centred.square().mean(-1, keepdim=True) + 1e-12).sqrt()
        filters, reach = self.filters[self.filter_views.index(view)].float(), TAPS // 2 * max(self.dilations)
        padded = F.pad((values.clamp(-LIMIT, LIMIT) * GRID).round().float(), (reach, reach)).contiguous()
        stride = max(math.ceil(time / MAX_POSITIONS), self.stride)
        positions, (row_step, channel_step, _) = math.ceil(time / stride), padded.stride()
        room = 2**25 if padded.is_cuda else CACHED_RESPONSES
        for rows in padded.split(max(1, room // (len(filters) * max(filters.shape[1:]) * positions))):
            taps = [
                rows.as_strided(
                    (TAPS, channels, len(rows), positions),
                    (dilation, channel_step, row_step, stride),
                    rows.storage_offset() + reach - TAPS // 2 * dilation,
                )
                for dilation in self.dilations
            ]
            yield (filters @ torch.stack(taps).flatten(1, 2).flatten(2)).unflatten(-1, (len(rows), -1))

    def _bounded_intervals(self, values: torch.Tensor, gaps: torch.Tensor, view: str) -> torch.Tensor:
        """The `(features, batch)` of `intervals`, each from -1 to 1, so that a wild value cannot take over."""
        centre, width = self.interval_scaling[self.interval_views.index(view), ..., None]
        distances = intervals(values, gaps, view, self.num_cells).sub_(centre).div_(width)
        return distances.div_(distances.square().add_(1).sqrt_())

    def _fill(self, outputs: dict[Part, torch.Tensor], values: torch.Tensor, gaps: torch.Tensor) -> None:
        """Fill each part's `(features, batch)` output, for `(batch, channels, time)` values and their gaps."""
        for view in self.filter_views:
            if wanted := {kind: outputs[kind, view] for kind in POOLINGS if (kind, view) in outputs}:
                self._pool(values, view, wanted)
        bounded = cache(partial(self._bounded_intervals, values, gaps))
        for (kind, view), output in outputs.items():
            if kind == "steps":
                output.copy_(self._steps(statistics(values, gaps)))
            elif kind == "ramps":
                ramps = (outline(values, gaps) - self.ramp_knots[:-1]) / self.ramp_knots.diff(dim=0).clamp_min(1e-3)
                output.copy_(ramps.clamp_(0, 1).flatten(0, 1))
            elif kind == "intervals":
                output.copy_(bounded(view))
            elif kind == "waves":
                table, (weights, phases) = (
                    torch.cat(list(map(bounded, self.interval_views))),
                    self.wave_weights.split(WAVE_INPUTS, 1),
                )
                sums = F.embedding_bag(self.wave_inputs, table, mode="sum", per_sample_weights=weights)
                output.copy_(sums.add_(phases).cos_())

    def _pool(self, values: torch.Tensor, view: str, outputs: dict[str, torch.Tensor]) -> None:
        """Fill the `(features, batch)` output of each kind of pooling."""
        thresholds = self.thresholds[:, self.filter_views.index(view), ..., None, None]
        found: dict[str, list[torch.Tensor]] = {kind: [] for kind in outputs}
        for responses in self.responses(values, view):
            positions = responses.shape[-1]
            work = torch.empty_like(responses)  # comparisons into floats are several times faster than into booleans
            if "shares" in found:
                shares = [torch.gt(responses, level, out=work).sum(-1) for level in thresholds]
                early, late = work[..., : positions // 2], work[..., positions - positions // 2 :]
                found["shares"].append(torch.cat([*shares, early.sum(-1) - late.sum(-1)]) / positions)
            if "sizes" in found:
                sizes = [torch.abs(responses, out=work).mean(-1), responses.amax(-1), responses.amin(-1)]
                found["sizes"].append((torch.cat(sizes) * (32 / GRID)).asinh())
            if "wins" in found:
                rivals, work = responses.unflatten(1, (-1, RIVALS)), work.unflatten(1, (-1, RIVALS))
                highest = torch.eq(rivals, rivals.amax(2, keepdim=True), out=work).mul_(rivals).sum(-1)
                lowest = torch.eq(rivals, rivals.amin(2, keepdim=True), out=work).sum(-1)
                found["wins"].append((torch.cat([highest.clamp_min(0) / GRID, lowest]) / positions).sqrt())
        for kind, output in outputs.items():
            output.copy_(torch.cat(found[kind], -1).flatten(0, -2))

    def _steps(self, values: torch.Tensor) -> torch.Tensor:
        """Soft thresholds on single statistics, and products of two. A negative width is a step down."""
        chosen = values.T.contiguous().index_select(0, self.step_inputs.flatten()).unflatten(0, (3, -1))
        steps = chosen.sub_(self.step_starts[..., None]).float().div_(self.step_widths[..., None]).clamp_(0, 1)
        return torch.cat([steps[0], steps[1] * steps[2]])
