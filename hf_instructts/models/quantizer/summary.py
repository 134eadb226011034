"""Summary codes: what a whole series says about the labels, as a few codes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from .configuration_quantizer import InstructTSQuantizerConfig
from .context import Context, ContextReadout
from .features import SeriesFeatures
from .layers import nearest
from .words import WordsReadout

SOFTNESS = 3  # part of the checkpoint format


class Summary(nn.Module):
    """The readout, which is linear in fixed features, and one codebook for each slice of its scores.

    The scores are a logit for each label, followed by those that matter only together with the context.
    """

    readout: torch.Tensor
    readout_bias: torch.Tensor
    slices: torch.Tensor
    offsets: torch.Tensor
    vectors: torch.Tensor

    def __init__(self, config: InstructTSQuantizerConfig) -> None:
        super().__init__()
        self.num_labels, self.multi_label = config.num_labels_seen, config.multi_label
        self.features = SeriesFeatures(config)
        self.context = ContextReadout(config) if config.context or config.text_columns else None
        self.words = WordsReadout(config) if config.text_columns else None
        num_scores, positions = config.num_labels_seen + config.num_context_scores, config.num_summary_codes
        self.register_buffer("readout", torch.zeros(sum(self.features.sizes), num_scores))
        self.register_buffer("readout_bias", torch.zeros(num_scores))
        self.register_buffer("slices", torch.zeros(positions, num_scores, config.code_dim))
        self.register_buffer("offsets", torch.zeros(positions, 1, config.code_dim))
        self.register_buffer("vectors", torch.zeros(positions, config.summary_codebook_size, config.code_dim))

    def forward(self, series: Sequence[np.ndarray]) -> torch.Tensor:
        """Map scaled `(channels, time)` arrays to `(batch, scores)`. Features without any weight are not computed."""
        weights = dict(zip(self.features.parts, self.readout.split(self.features.sizes), strict=True))
        used = [part for part, weight in weights.items() if weight.any()] or self.features.parts[:1]
        return (
            self.features(series, used).double() @ torch.cat([weights[part] for part in used]).double()
            + self.readout_bias
        )

    def in_context(self, scores: torch.Tensor, contexts: Sequence[Context] | None) -> torch.Tensor:
        """The `(batch, scores)` of series alone, with the numbers and categories of their contexts weighed in."""
        return scores if self.context is None else self.context(scores, contexts or [{}] * len(scores))

    def label_logits(self, scores: torch.Tensor, contexts: Sequence[Context]) -> torch.Tensor:
        """The readout's answer, `(batch, labels)`: the logits among the scores of `in_context`, and any free text."""
        logits = scores[:, : self.num_labels]
        if self.words is None or self.context is None:
            return logits
        return logits + self.words(scores, self.context.centred(contexts), contexts)

    def probabilities(self, scores: torch.Tensor, temperature: float = 1) -> torch.Tensor:
        """Map `(batch, scores)` to `(batch, labels)`."""
        logits = scores[:, : self.num_labels] / temperature
        return logits.sigmoid() if self.multi_label else logits.softmax(1)

    def squash(self, scores: torch.Tensor) -> torch.Tensor:
        """Bound the logits among `(batch, scores)`, gently enough that "sure" and "very sure" stay apart."""
        return torch.cat([self.probabilities(scores, SOFTNESS), scores[:, self.num_labels :]], 1)

    def latents(self, scores: torch.Tensor) -> torch.Tensor:
        """Map `(batch, scores)` to `(positions, batch, code_dim)`."""
        return self.squash(scores.to(self.slices.device, torch.float64)) @ self.slices.double() + self.offsets

    def codes(self, scores: torch.Tensor) -> torch.Tensor:
        """Map `(batch, scores)` to `(batch, positions)` codes, each position with a range of its own."""
        positions, size, _ = self.vectors.shape
        return nearest(self.latents(scores), self.vectors).T + size * torch.arange(positions).to(self.vectors.device)
