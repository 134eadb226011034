"""A conditional rectified flow between series (time 0) and noise (time 1).

The network gives the mean velocity between two times. One copy learns from data the flow's own velocity, for equal
times. Another learns from that copy to jump between neighbouring knots, so that one pass does the work of four.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_editor import InstructTSEditorConfig

DETAIL_WIDTHS = (1, 3)  # of smoothers whose residuals the network sees, and may pass through
EDGE_WIDTHS = (3, 12)  # of step detectors that it sees
OUTLINE_SIZE = 12  # slow cosines that it reads and writes as a whole
TIME_FREQUENCIES = 8
HEAD_SIZE = 32
KERNEL = 7


def as_condition(levels: Tensor, num_statements: int) -> Tensor:
    """The 0/1 vectors `(batch, statements)` of `(batch, attributes)` statement indices, -1 for unsaid."""
    return (levels[..., None] == torch.arange(num_statements, device=levels.device)).any(1).float()


def _zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


@lru_cache(maxsize=8)
def _fixed_filters(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The detail and edge filters as one `(length, filters * length)` matrix, and `(length, OUTLINE_SIZE)` cosines."""
    with torch.inference_mode(False):  # training may use what an edit has cached
        time = torch.arange(length, dtype=torch.float32, device=device)
        lag = time[:, None] - time

        def average(weights: Tensor) -> Tensor:
            return weights / (weights.sum(0) + 1e-9)

        filters = [(lag == 0) * 1.0 - average(torch.exp(-0.5 * (lag / width) ** 2)) for width in DETAIL_WIDTHS]
        for width in EDGE_WIDTHS:
            decay = torch.exp(-(lag + 0.5).abs() / width)
            filters.append((average(decay * (lag >= 0)) - average(decay * (lag < 0))) * (time > 0) * width**0.5)
        matrix = torch.cat(filters, 1)
        cosines = torch.cos(math.pi * (time[:, None] + 0.5) / length * torch.arange(OUTLINE_SIZE, device=device))
        return matrix * (matrix.abs() > 1e-8), cosines * (2 / length) ** 0.5  # denormal numbers are slow


def _modulated(tokens: Tensor, modulation: Tensor) -> Tensor:
    gain, shift = modulation.chunk(2, -1)
    return torch.addcmul(shift, F.layer_norm(tokens, tokens.shape[-1:]), 1 + gain)


class FlowBlock(nn.Module):
    """Optional attention, then a depthwise convolution and an MLP, each on tokens modulated by the condition."""

    def __init__(self, size: int, attends: bool) -> None:
        super().__init__()
        self.heads = math.gcd(size, max(1, size // HEAD_SIZE))
        self.qkv = nn.Linear(size, 3 * size) if attends else None
        self.attended = _zero_linear(size, size) if attends else None
        # 2-D for channels-last speed
        self.convolution = nn.Conv2d(size, size, (1, KERNEL), padding=(0, KERNEL // 2), groups=size)
        self.up = nn.Linear(size, 2 * size)
        self.down = _zero_linear(2 * size, size)

    def forward(self, tokens: Tensor, modulation: Tensor) -> Tensor:
        """Update `(batch, tokens, size)` under a `modulation` of shape `(batch, 1, 4 * size)`."""
        first, second = modulation.chunk(2, -1)
        if self.qkv is not None and self.attended is not None:
            mixed = self.qkv(_modulated(tokens, first)).view(*tokens.shape[:2], 3, self.heads, -1)
            query, key, value = mixed.permute(2, 0, 3, 1, 4).unbind()  # each (batch, heads, tokens, head size)
            attended = F.scaled_dot_product_attention(query, key, value)
            tokens = tokens + self.attended(attended.transpose(1, 2).flatten(2))
        hidden = _modulated(tokens, second)
        return tokens + self.down(F.silu(self.up(hidden + self._convolved(hidden))))

    def _convolved(self, tokens: Tensor) -> Tensor:
        convolution: Any = self.convolution
        if len(tokens) > 1:
            return convolution(tokens[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        # For one series, setting up a convolution takes longer than these products.
        neighbours = F.pad(tokens, (0, 0, KERNEL // 2, KERNEL // 2)).unfold(1, KERNEL, 1).mT
        return (neighbours * convolution.weight.view(-1, KERNEL).T.contiguous()).sum(2) + convolution.bias


class Flow(nn.Module):
    """The network, its loss, and its runs to and from noise. A `condition` is a `(batch, statements)` 0/1 vector."""

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__()
        self.config = config
        size, channels, patch = config.hidden_size, config.num_channels, config.patch_size
        self.statements = nn.Parameter(torch.randn(len(config.statements), size) / 2)
        self.times = nn.Linear(4 * TIME_FREQUENCIES, size)
        self.outline = nn.Linear(channels * OUTLINE_SIZE, size)
        self.mixer = nn.Linear(size, size)
        self.modulation = _zero_linear(size, size * (4 * config.num_layers + 2))
        self.patches = nn.Linear(2 * patch * channels * (1 + len(DETAIL_WIDTHS) + len(EDGE_WIDTHS)), size)
        tokens = math.ceil(config.length / patch)
        angles = math.pi * torch.arange(tokens)[:, None] / tokens * (0.5 + 12 * torch.arange(size) / size)
        self.positions = nn.Parameter(0.3 * torch.cos(angles + 2 * math.pi * torch.rand(size)))
        self.blocks = nn.ModuleList(FlowBlock(size, attends=layer % 2 == 1) for layer in range(config.num_layers))
        self.head = _zero_linear(size, patch * channels * (2 + len(DETAIL_WIDTHS)))
        self.outline_head = _zero_linear(size, channels * OUTLINE_SIZE)
        self.spectral_gain = _zero_linear(size, channels * (config.length // 2 + 1))

    def forward(self, state: Tensor, start: Tensor, end: Tensor, condition: Tensor) -> Tensor:
        """The mean velocity of `state`, `(batch, channels, length)`, from times `start` to `end`, both `(batch,)`."""
        channels, length = state.shape[1:]
        patch, dtype, time = self.config.patch_size, self.positions.dtype, start[:, None, None]
        filters, cosines = _fixed_filters(length, state.device)
        state = state * ((1 - time) ** 2 + time**2).rsqrt()
        with torch.autocast(state.device.type, enabled=False):
            filtered = (
                (state @ filters).unflatten(-1, (-1, length)).movedim(2, 0)
            )  # (filters, batch, channels, length)
        details, edges = filtered.split([len(DETAIL_WIDTHS), len(EDGE_WIDTHS)])
        # Fine detail in units of the noise, squashed so that a sharp edge does not swamp it.
        details = details / (time + 0.01)
        details = details * (1 + details**2 / 9).rsqrt()

        rates = torch.logspace(-0.7, 0.6, TIME_FREQUENCIES, device=state.device)
        angles = torch.cat([torch.logit(0.98 * start + 0.005)[:, None] * rates, 6 * (end - start)[:, None] * rates], 1)
        context = self.times(torch.cat([angles.sin(), angles.cos()], 1).to(dtype))
        context = (
            context + condition.to(dtype) @ self.statements + self.outline((state @ cosines / 2).flatten(1).to(dtype))
        )
        context = F.silu(self.mixer(F.silu(context)))
        *modulations, last = self.modulation(context)[:, None].split(4 * self.config.hidden_size, -1)

        margins = (patch // 2, patch - patch // 2 + -length % patch)
        views = F.pad(torch.cat([state, *details, *edges], 1), margins, "replicate").unfold(-1, 2 * patch, patch)
        tokens = self.patches(views.transpose(1, 2).flatten(2).to(dtype)) + self.positions
        for block, modulation in zip(self.blocks, modulations, strict=True):
            tokens = block(tokens, modulation)

        outputs = self.head(_modulated(tokens, last)).float().unflatten(-1, (-1, channels, patch))
        values, increments, *gates = outputs.permute(2, 0, 3, 1, 4).flatten(3)[..., :length]
        summed = increments.cumsum(-1) / 10  # lets one token make a lasting step
        outline = (
            self.outline_head(F.layer_norm(tokens.mean(1), tokens.shape[-1:])).float().unflatten(-1, (channels, -1))
        )
        gain = self.spectral_gain(context).float().unflatten(-1, (channels, -1))
        local = values + summed - summed.mean(-1, keepdim=True) + (torch.stack(gates) * details).sum(0)
        return local + outline @ cosines.T + torch.fft.irfft(torch.fft.rfft(state) * gain, length)

    def move(self, state: Tensor, start: Tensor, end: Tensor, condition: Tensor, steps: int) -> Tensor:
        """Carry `state` from `start` to `end`: by one jump if `steps` is 0, and otherwise by midpoint steps."""
        if not steps:
            return state + (end - start)[:, None, None] * self(state, start, end, condition)
        # Even in the root of time, so finer near the data.
        times = [torch.lerp(start.sqrt(), end.sqrt(), half / (2 * steps)) ** 2 for half in range(2 * steps + 1)]
        for now, middle, then in zip(times[::2], times[1::2], times[2::2], strict=False):
            halfway = state + (middle - now)[:, None, None] * self(state, now, now, condition)
            state = state + (then - now)[:, None, None] * self(halfway, middle, middle, condition)
        return state

    def to_noise(self, series: Tensor, noise: Tensor, condition: Tensor, steps: int) -> Tensor:
        """The path `(knots, batch, channels, length)` from `series` to noise. A little `noise` picks the variant."""
        path = [torch.lerp(series, noise, self.config.knots[0])]
        for start, end in pairwise(self._knots(series)):
            path.append(self.move(path[-1], start, end, condition, steps))
        return torch.stack(path)

    def from_noise(self, path: Tensor, condition: Tensor, steps: int, held: Tensor | None = None) -> Tensor:
        """The path that ends where `path` does under `condition`. It retraces `path` where `held` is true."""
        path, knots = path.clone(), self._knots(path[0])
        for knot in reversed(range(len(knots) - 1)):
            state = self.move(path[knot + 1], knots[knot + 1], knots[knot], condition, steps)
            path[knot] = state if held is None else torch.where(held, path[knot], state)
        return path

    def matching_loss(self, series: Tensor, observed: Tensor, condition: Tensor, share: slice) -> Tensor:
        """Flow matching on a `share` of gapless `(batch, channels, length)` series, over the `observed` values."""
        velocity, first = torch.randn_like(series) - series, 0.7 * self.config.knots[0]
        time = first + (1 - first) * torch.rand(len(series), 1, 1, device=series.device) ** 1.2
        state, time = (series + time * velocity)[share], time[share]
        errors = self(state, time.flatten(), time.flatten(), condition[share]) - velocity[share]
        # Slow shapes are settled near the noise end, where their share of the error is small.
        return (errors**2 * observed[share] * (1 + 3 * time)).mean()

    def jump_loss(self, paths: Tensor, condition: Tensor, share: slice) -> Tensor:
        """The error of a random jump, either way, along a `share` of `(knots, batch, channels, length)` paths."""
        knots, rows = self._knots(paths[0])[:, 0], torch.arange(len(condition), device=paths.device)
        interval, back = torch.randint_like(rows, len(knots) - 1), torch.randint_like(rows, 2)
        start, end, rows = (interval + back)[share], (interval + 1 - back)[share], rows[share]
        velocity = (paths[end, rows] - paths[start, rows]) / (knots[end] - knots[start])[:, None, None]
        return F.mse_loss(self(paths[start, rows], knots[start], knots[end], condition[share]), velocity)

    def _knots(self, batch: Tensor) -> Tensor:
        return torch.tensor(self.config.knots, device=batch.device)[:, None].expand(-1, len(batch))
