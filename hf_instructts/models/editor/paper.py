"""The editing paper's decoder, its losses and its edits."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.errors import Refusal
from ...core.masks import mask_of
from ...edits.requests import EditRequest, EditResult
from .configuration_editor import InstructTSEditorConfig
from .decoding import with_progress
from .jobs import assemble, gather, job_to_edit, job_to_generate, per_job, per_window
from .units import Units

STRENGTH = 0.9
WINDOWS_PER_PASS = 256


class TwoTokenDecoder(nn.Module):
    """A transformer over the tokens [series, text], whose first output is projected to a whole series."""

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__()
        size = config.embedding_size
        self.shape = (config.num_channels, config.length)
        self.dropout = nn.Dropout(0.1)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(size, math.gcd(size, 8), size, 0.0, "gelu", batch_first=True, norm_first=True)
            for _ in range(config.num_layers)
        )
        self.norm = nn.LayerNorm(size)
        self.head = nn.Linear(size, math.prod(self.shape))

    def forward(self, series: Tensor, text: Tensor, share: slice = slice(None)) -> Tensor:
        """Decode a `share` of two embeddings of shape `(batch, embedding_size)` to `(batch, channels, length)`."""
        index = torch.arange(series.shape[1], device=series.device)
        angles = torch.arange(2, device=series.device)[:, None] / 10_000 ** ((index - index % 2) / len(index))
        positions = torch.where(index % 2 == 0, angles.sin(), angles.cos()).to(series.dtype)
        tokens = self.dropout(torch.stack([series, text], 1) + positions)[share]
        for block in self.blocks:
            tokens = block(tokens)
        return self.head(self.norm(tokens[:, 0])).unflatten(-1, self.shape)

    def edit(self, series: Tensor, text: Tensor, weight: Tensor) -> Tensor:
        """Interpolated editing. A `weight`, of shape `(batch,)`, of 0 reconstructs and 1 generates from the text."""
        return self(F.normalize(torch.lerp(series, text, weight[:, None]), dim=-1), text)


def contrastive_loss(series: Tensor, text: Tensor) -> Tensor:
    """Symmetric InfoNCE on raw cosines, with no temperature, between paired `(batch, embedding_size)` unit vectors."""
    cosines, diagonal = (series @ text.T).float(), torch.arange(len(series), device=series.device)
    return (F.cross_entropy(cosines, diagonal) + F.cross_entropy(cosines.T, diagonal)) / 2


def balancing_weight(contrastive: float, reconstruction: float, gamma: float) -> float:
    """The gamma rule: the weight that puts the reconstruction loss `gamma` orders of magnitude below the other."""
    contrastive_order, reconstruction_order = (int(math.log10(max(x, 1e-12))) for x in (contrastive, reconstruction))
    return min(1.0, 10.0 ** (contrastive_order - reconstruction_order - gamma))


def edit_by_paper(
    decoder: TwoTokenDecoder,
    embed: Callable[[Tensor], Tensor],
    text: Tensor,
    units: Units,
    requests: list[EditRequest],
    config: InstructTSEditorConfig,
) -> list[EditResult]:
    """Decode a point between each window's embedding and its request's row of `text`, the instructions' embeddings."""
    weights, jobs = [], []
    for request in requests:
        weight = STRENGTH if request.strength is None else request.strength
        if weight > 1:
            raise Refusal(f"The paper's decoder takes a `strength` from 0 to 1, not {weight:g}.")
        weights.append(1.0 if request.values is None else weight)
        if request.values is None:
            jobs.append(job_to_generate(request.length, request.seed, config))
        else:
            mask = request.span and mask_of([request.span[0]], [request.span[1]], request.values.shape[1])
            jobs.append(job_to_edit(request.values, mask, request.times, request.seed, config))
    windows = gather(jobs, "windows", text.device)
    columns = (windows, per_window(jobs, range(len(jobs)), text.device), per_window(jobs, weights, text.device))
    batches = with_progress(list(zip(*(column.split(WINDOWS_PER_PASS) for column in columns), strict=True)))
    edited = [decoder.edit(embed(part), text[owners], weight.to(text.dtype)) for part, owners, weight in batches]
    changes = per_job(jobs, (torch.cat(edited) - windows).double())
    return [
        EditResult(assemble(job, change, units), f"Decoded at w = {weight:g} towards {request.instruction!r}")
        for request, job, change, weight in zip(requests, jobs, changes, weights, strict=True)
    ]
