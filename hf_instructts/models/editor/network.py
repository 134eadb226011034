"""The network of a trained editor's flows: blocks over patches, beside fixed filters and global outputs."""

import math
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_editor import InstructTSEditorConfig

DETAIL_WIDTHS = (1, 3)  # of smoothers whose residuals the network sees, and may pass through
EDGE_WIDTHS = (3, 12)  # of step detectors that it sees
OUTLINE_SIZE = 12  # slow cosines that it reads and writes as a whole
SOURCE_DETAIL = 0.1  # the size, in standard deviations, at which a source's details are seen
SNAP_REACH = 6  # an event that is mostly within so many points of one can be snapped to that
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
def fixed_filters(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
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


def _snapped(places: Tensor) -> Tensor:
    """Of distributions over `(..., length)` positions, put those that are nearly settled on a single one."""
    distances = (torch.arange(places.shape[-1], device=places.device) - places.argmax(-1, keepdim=True)).abs()
    is_settled = (places * (distances <= SNAP_REACH)).sum(-1, keepdim=True) > 0.5
    return torch.where(is_settled, (distances == 0).to(places.dtype), places)


class FlowNetwork(nn.Module):
    """Maps a noisy state to a series of its shape.

    Besides values for each patch, it has outputs for what patches make badly: slow cosines, a filter, gates on its
    inputs' details, and *events*, which are steps that a softmax over time puts in one place.

    Args:
        config: The editor's.
        conditions: The size of a condition.
        has_source: Whether it also sees a series to edit, and where it may. It then predicts a change, and otherwise
            a velocity.
    """

    def __init__(self, config: InstructTSEditorConfig, conditions: int, has_source: bool) -> None:
        super().__init__()
        self.config, self.inputs = config, 1 + has_source
        self.events = 0 if config.has_jumps else self.inputs  # one to take a step out, and one to put one in
        size, channels, patch, inputs = config.hidden_size, config.num_channels, config.patch_size, self.inputs
        self.statements = nn.Parameter(torch.randn(conditions, size) / 2)
        self.times = nn.Linear(4 * TIME_FREQUENCIES, size)
        self.outline = nn.Linear(inputs * channels * OUTLINE_SIZE, size)
        self.mixer = nn.Linear(size, size)
        self.modulation = _zero_linear(size, size * (4 * config.num_layers + 2))
        views = inputs * channels * (1 + len(DETAIL_WIDTHS) + len(EDGE_WIDTHS)) + has_source
        self.patches = nn.Linear(2 * patch * views, size)
        tokens = math.ceil(config.length / patch)
        angles = math.pi * torch.arange(tokens)[:, None] / tokens * (0.5 + 12 * torch.arange(size) / size)
        self.positions = nn.Parameter(0.3 * torch.cos(angles + 2 * math.pi * torch.rand(size)))
        self.blocks = nn.ModuleList(FlowBlock(size, attends=layer % 2 == 1) for layer in range(config.num_layers))
        # Values, their increments, gates on details, gates on the inputs' own increments, and the events' logits.
        self.outputs = [1, 1, inputs * len(DETAIL_WIDTHS), self.events, self.events]
        self.head = _zero_linear(size, patch * channels * sum(self.outputs))
        self.outline_head = _zero_linear(size, channels * (OUTLINE_SIZE + self.events))
        self.spectral_gain = _zero_linear(size, (inputs + self.events) * channels * (config.length // 2 + 1))
        self.edge_gain = nn.Linear(size, self.events * inputs * len(EDGE_WIDTHS)) if self.events else None

    def forward(
        self,
        state: Tensor,
        start: Tensor,
        end: Tensor,
        condition: Tensor,
        source: Tensor | None = None,
        held: Tensor | None = None,
        snap: bool = False,
    ) -> Tensor:
        """The output for `state`, of shape `(batch, channels, length)`.

        Args:
            state: The same shape.
            start: Shape `(batch,)`: the state's time, from the data (0) to noise (1).
            end: The same, except for a jump.
            condition: Shape `(batch, conditions)`.
            source: Shaped like `state`.
            held: With a source, `(batch, 1, length)`: true where it must not change.
            snap: Make sharp each event whose place is nearly settled.
        """
        (channels, length), patch = state.shape[1:], self.config.patch_size
        dtype, time = self.positions.dtype, start[:, None, None, None]
        filters, cosines = fixed_filters(length, state.device)
        unit = ((1 - time) ** 2 + time**2).rsqrt()
        signals, sizes = state[:, None] * unit, time + 0.01  # (batch, inputs, channels, length)
        if source is not None:
            signals = torch.cat([signals, source[:, None]], 1)
            sizes = torch.cat([sizes, torch.full_like(sizes, SOURCE_DETAIL)], 1)
        with torch.autocast(state.device.type, enabled=False):
            filtered = (signals @ filters).unflatten(-1, (-1, length)).movedim(3, 1)  # (batch, filters, inputs, ...)
        details, edges = filtered.split([len(DETAIL_WIDTHS), len(EDGE_WIDTHS)], 1)
        # Fine detail in units of the noise, squashed so that a sharp edge does not swamp it.
        details = details / sizes[:, None]
        details = details * (1 + details**2 / 9).rsqrt()

        rates = torch.logspace(-0.7, 0.6, TIME_FREQUENCIES, device=state.device)
        angles = torch.cat([torch.logit(0.98 * start + 0.005)[:, None] * rates, 6 * (end - start)[:, None] * rates], 1)
        context = self.times(torch.cat([angles.sin(), angles.cos()], 1).to(dtype))
        context = context + condition.to(dtype) @ self.statements
        context = F.silu(self.mixer(F.silu(context + self.outline((signals @ cosines / 2).flatten(1).to(dtype)))))
        *modulations, last = self.modulation(context)[:, None].split(4 * self.config.hidden_size, -1)

        seen = [part.flatten(1, -2) for part in (signals, details, edges, held) if part is not None]
        margins = (patch // 2, patch - patch // 2 + -length % patch)
        views = F.pad(torch.cat(seen, 1), margins, "replicate").unfold(-1, 2 * patch, patch)
        tokens = self.patches(views.transpose(1, 2).flatten(2).to(dtype)) + self.positions
        for block, modulation in zip(self.blocks, modulations, strict=True):
            tokens = block(tokens, modulation)

        outputs = self.head(_modulated(tokens, last)).float().unflatten(-1, (-1, channels, patch))
        values, increments, gates, copied, logits = (
            outputs.movedim(1, 3).flatten(3)[..., :length].split(self.outputs, 1)
        )
        pooled = self.outline_head(F.layer_norm(tokens.mean(1), tokens.shape[-1:])).float()
        outline, heights = pooled.unflatten(-1, (channels, -1)).split([OUTLINE_SIZE, self.events], -1)
        if source is not None:
            values, details = values / 5, details * sizes[:, None]
        increments, result = increments[:, 0] / 10, values[:, 0] + (gates * details.flatten(1, 2)).sum(1)
        if self.edge_gain is not None:
            increments = increments + (copied * signals.diff(prepend=signals[..., :1])).sum(1) / 4
            gains = self.edge_gain(context).float().unflatten(-1, (self.events, -1))
            places = (3 * (logits + (gains[..., None, None] * edges.flatten(1, 2)[:, None]).sum(2))).softmax(-1)
            events = _centred((_snapped(places) if snap else places).cumsum(-1)) * heights.mT[..., None]
            total = events.sum(1, keepdim=True)
            # The filter gets the state without the events, which it would blur.
            signals = torch.cat([signals[:, :1] - (1 - time) * unit * total, signals[:, 1:], events], 1)
            result = result - total[:, 0] if source is None else result + total[:, 0]
        gain = self.spectral_gain(context).float().unflatten(-1, (signals.shape[1], channels, -1))
        result = result + _centred(increments.cumsum(-1)) + outline @ cosines.T
        return result + torch.fft.irfft((torch.fft.rfft(signals) * gain).sum(1), length)


def _centred(values: Tensor) -> Tensor:
    return values - values.mean(-1, keepdim=True)
