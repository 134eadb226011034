"""The part of the readout that weighs free text, by the runs of letters in its words."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import nn

from ...core.cells import is_missing, spell
from .configuration_quantizer import InstructTSQuantizerConfig
from .context import Context, count_inputs

# These two are part of the checkpoint format.
BUCKETS = 4096
RUN_LENGTHS = (3, 4, 5)


def count_runs(columns: Sequence[str], contexts: Sequence[Context]) -> torch.Tensor:
    """Which runs of letters the texts in `columns` have, hashed into `(batch, BUCKETS)` rows of length 1, or 0."""
    found = torch.zeros(len(contexts), BUCKETS)
    for row, context in zip(found.numpy(), contexts, strict=True):
        for column, name in enumerate(columns):
            words = () if is_missing(context.get(name)) else set(re.findall(r"\w+", spell(context[name]).casefold()))
            row[[bucket for word in words for bucket in _buckets(word, column)]] = 1
    return nn.functional.normalize(found)


@lru_cache(2**14)
def _buckets(word: str, column: int) -> frozenset[int]:
    spaced = f" {word} "
    runs = (spaced[start : start + size] for size in RUN_LENGTHS for start in range(len(spaced) - size + 1))
    return frozenset(zlib.crc32(run.encode(), column) % BUCKETS for run in runs)


class WordsReadout(nn.Module):
    """A linear map from the runs of letters in a text, and all that was weighed before, to a change of the logits."""

    weight: torch.Tensor
    bias: torch.Tensor

    def __init__(self, config: InstructTSQuantizerConfig) -> None:
        super().__init__()
        self.columns, labels = config.text_columns or [], config.num_labels_seen
        known = labels + config.num_context_scores + sum(map(count_inputs, config.context or []))
        self.register_buffer("weight", torch.zeros(known + BUCKETS, labels))
        self.register_buffer("bias", torch.zeros(labels))

    def forward(self, scores: torch.Tensor, inputs: torch.Tensor, contexts: Sequence[Context]) -> torch.Tensor:
        """From `(batch, scores)` and centred `(batch, inputs)` to `(batch, labels)`: 0 for a row without any text."""
        runs = count_runs(self.columns, contexts).double()
        change = torch.cat([scores, inputs, runs], 1) @ self.weight.cpu().double() + self.bias.cpu()
        return change * runs.any(1, keepdim=True)
