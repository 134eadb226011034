"""The two encoders of the editing paper, which put series and text on one unit sphere, and a head that reads it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_editor import InstructTSEditorConfig
from .text import SPELLING_SIZE

KERNEL_DIVISORS = (1, 1.5, 2, 3, 4, 6, 8, 10)  # a kernel is the series' length over one of these
FILTERS = 16
BINS = 8
QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
STRETCHES = (3, 8, 24)  # points, within which a spread is taken


class Resolution(nn.Module):
    """One CNN: convolution, ReLU, batch norm, pooling and a projection.

    The paper pools pairs of points. The flow's variant strides, and pools over the whole series, so that an event is
    recognised wherever it falls after training on a few hundred series.
    """

    def __init__(self, config: InstructTSEditorConfig, kernel: int) -> None:
        super().__init__()
        self.is_paper = config.decoder == "paper"
        stride = 1 if self.is_paper else max(1, kernel // 12)
        self.convolution = nn.Conv1d(config.num_channels, FILTERS, kernel, stride, padding=kernel // 2)
        self.norm = nn.BatchNorm1d(FILTERS)
        positions = (config.length + 1 - kernel % 2) // 2 if self.is_paper else BINS + 2
        self.projection = nn.Linear(FILTERS * positions, config.embedding_size // config.num_resolutions)

    def forward(self, series: Tensor) -> Tensor:
        maps = self.norm(self.convolution(series).relu())  # (batch, filters, positions)
        if self.is_paper:
            return self.projection(F.max_pool1d(maps, 2).flatten(1))
        pooled = [F.adaptive_avg_pool1d(maps, BINS), maps.amax(-1, keepdim=True), maps.mean(-1, keepdim=True)]
        return self.projection(torch.cat(pooled, -1).flatten(1))


class Profile(nn.Module):
    """Quantiles of the values and of their local spread, which convolutions learn badly from little data."""

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__()
        self.stretches = [points for points in STRETCHES if points <= config.length]
        count = config.num_channels * len(QUANTILES) * (1 + len(self.stretches))
        self.norm = nn.BatchNorm1d(count)
        self.projection = nn.Linear(count, config.embedding_size)

    def forward(self, series: Tensor) -> Tensor:
        spreads = [(series.float().unfold(-1, n, n // 2 + 1).std(-1) + 1e-3).log() for n in self.stretches]
        ordered = [values.sort().values for values in (series.float(), *spreads)]
        parts = [values[..., [round(share * (values.shape[-1] - 1)) for share in QUANTILES]] for values in ordered]
        features = torch.cat(parts, -1).flatten(1).to(self.projection.weight.dtype)
        return self.projection(self.norm(features))


class SeriesEncoder(nn.Module):
    """k CNNs whose kernels run from the whole series down to a small part of it."""

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__()
        size, count = config.embedding_size, config.num_resolutions
        if config.decoder == "paper":
            kernels = config.length / np.interp(np.linspace(0, 7, count), range(8), KERNEL_DIVISORS)
            self.mixer = None
        else:
            kernels = np.geomspace(config.length, 3, count)
            self.mixer = nn.Sequential(nn.Linear(size, size), nn.GELU(), nn.Dropout(0.1), nn.Linear(size, size))
        self.resolutions = nn.ModuleList(Resolution(config, max(2, int(kernel + 1e-6))) for kernel in kernels)
        self.profile = None if config.decoder == "paper" or config.has_jumps else Profile(config)
        self.norm = nn.LayerNorm(size)

    def forward(self, series: Tensor) -> Tensor:
        """Map `(batch, channels, length)` to unit vectors `(batch, embedding_size)`."""
        hidden = torch.cat([resolution(series) for resolution in self.resolutions], -1)
        hidden = self.norm(hidden if self.profile is None else hidden + self.profile(series))
        return F.normalize(hidden if self.mixer is None else hidden + self.mixer(hidden), dim=-1)


class InstructionEncoder(nn.Module):
    """k MLPs over a frozen sentence vector, or over an attribute vector.

    The flow's variant also sees spelling, because frozen vectors hardly tell "upward" from "downward".
    """

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__()
        is_paper = config.decoder == "paper"
        self.size = config.text_size if config.text_encoder else len(config.statements)
        hidden, part = config.embedding_size if is_paper else 32, config.embedding_size // config.num_resolutions
        self.resolutions = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(self.size), nn.Linear(self.size, hidden), nn.GELU(), nn.Linear(hidden, part))
            for _ in range(config.num_resolutions)
        )
        self.spelling = (
            None if is_paper or not config.text_encoder else nn.Linear(SPELLING_SIZE, config.embedding_size)
        )

    def forward(self, features: Tensor) -> Tensor:
        """Map `(batch, features)`, as `InstructTSEditor.text_features` makes them, to `(batch, embedding_size)`."""
        if self.spelling is not None:
            features = F.dropout(features, 0.3, self.training)
        hidden = torch.cat([resolution(features[:, : self.size]) for resolution in self.resolutions], -1)
        if self.spelling is not None:
            hidden = hidden + 4 * self.spelling(features[:, self.size :])
        return F.normalize(hidden, dim=-1)


class StatementHead(nn.Module):
    """A point on the sphere for each statement, and for each attribute's being left unsaid."""

    temperature = 0.07

    def __init__(self, config: InstructTSEditorConfig) -> None:
        super().__init__()
        self.attributes = config.statement_attributes
        self.statements = nn.Parameter(torch.randn(len(config.statements), config.embedding_size) / 8)
        self.unsaid = nn.Parameter(torch.randn(config.num_attributes, config.embedding_size) / 8)

    def forward(self, embeddings: Tensor) -> Tensor:
        """Give each attribute's log probabilities.

        Returns:
            Shape `(batch, attributes, statements + 1)`. Index -1 is "unsaid"; other attributes' statements are -inf.
        """
        points = F.normalize(torch.cat([self.statements, self.unsaid]), dim=-1)
        logits = (embeddings @ points.T).float() / self.temperature
        said, unsaid = logits.split([len(self.statements), len(self.unsaid)], -1)
        foreign = F.one_hot(torch.tensor(self.attributes, device=logits.device)).T == 0  # (attributes, statements)
        return torch.cat([said[:, None].masked_fill(foreign, -torch.inf), unsaid[..., None]], -1).log_softmax(-1)

    def likeliest(self, embeddings: Tensor) -> Tensor:
        """The likeliest `(batch, attributes)` levels: a statement's index, or -1 for unsaid."""
        best = self(embeddings).argmax(-1)
        return best.masked_fill(best == len(self.statements), -1)

    def log_likelihood(self, embeddings: Tensor, levels: Tensor) -> Tensor:
        """The log probability of each of `(batch, attributes)` levels: a statement's index, or -1 for unsaid."""
        return self(embeddings).gather(-1, levels[..., None] % (len(self.statements) + 1))[..., 0]
