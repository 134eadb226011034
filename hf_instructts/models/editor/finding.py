"""From instructions to clauses, by the trained condition finder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import AutoModel

from ...core.caches import Memo
from ...core.pretrained import load_model, load_tokenizer
from ..component_editor.batches import tag_together
from ..component_editor.clauses import Clause, decode_clauses
from .finder import (
    ENCODER,
    KEEP,
    MAX_POSITIONS,
    PLAIN_LABELS,
    REVISION,
    ROLES,
    WANT,
    ConditionFinder,
    Statements,
    tokenise_statements,
)

Attributes = tuple[tuple[str, ...], ...]  # the statements of each attribute
_REMEMBERED_STATEMENTS = 8


class Finding:
    """The finder whose `model.safetensors` lies in `folder`. It runs on the CPU."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer = load_tokenizer(ENCODER, revision=REVISION)
        with torch.random.fork_rng([]):
            self.network = ConditionFinder(load_model(AutoModel, ENCODER, revision=REVISION, dtype=torch.float32))
        self.network.load_state_dict(load_file(folder / "model.safetensors"))
        self.network.merge()
        self._statements: Memo[Attributes, Statements] = Memo(_REMEMBERED_STATEMENTS)

    @torch.no_grad()
    @torch.autocast("cpu", enabled=False)
    def __call__(self, texts: Sequence[str], attributes: Attributes) -> dict[str, list[Clause]]:
        """Each text's clauses. Their labels count the statements in the order of `attributes`."""
        statements = self._statements.get([attributes], self._encode)[attributes]
        labels = [*PLAIN_LABELS, *(f"{WANT}{index}" for index in range(sum(map(len, attributes))))]
        labels += [f"{KEEP}{index}" for index in range(len(attributes))]
        tokens = self.tokenizer(list(texts), verbose=False)

        def decode(index: int, scores: np.ndarray, words: list[int]) -> tuple[list[Clause], float]:
            spans = np.array([tokens.word_to_chars(index, word) for word in words])
            return decode_clauses(scores, spans, labels, ROLES)

        return tag_together(
            texts, tokens, MAX_POSITIONS, lambda ids: torch.cat(self.network(ids, statements), -1), decode
        )

    def _encode(self, wanted: list[Attributes]) -> dict[Attributes, Statements]:
        tokens = torch.from_numpy(tokenise_statements(self.tokenizer, wanted[0]))
        return {wanted[0]: self.network.encode_statements(tokens[None])}
