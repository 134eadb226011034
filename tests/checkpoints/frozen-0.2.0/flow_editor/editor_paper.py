"""The editing paper's decoder and losses."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_editor import InstructTSEditorConfig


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
