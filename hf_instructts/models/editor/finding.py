"""From instructions to clauses, by the trained condition finder."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import AutoModel

from ...core.caches import Memo
from ...core.errors import Refusal
from ...core.pretrained import load_model, load_tokenizer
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
_TOKENS_AT_ONCE = 1024
_CLOSE_CALL = 2e-3  # a hundred times what the size of a batch can do to a score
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
        tokens, by_count, found = self.tokenizer(list(texts), verbose=False), defaultdict(list), {}
        for index, ids in enumerate(tokens["input_ids"]):
            if len(ids) > MAX_POSITIONS:
                raise Refusal(f"The instruction has {len(ids)} tokens, and the limit is {MAX_POSITIONS}.")
            by_count[len(ids)].append(index)
        for index in by_count.pop(2, []):
            found[texts[index]] = [Clause("other", 0, len(texts[index]))]
        for count, indices in by_count.items():
            batches = torch.tensor([tokens["input_ids"][i] for i in indices]).split(max(_TOKENS_AT_ONCE // count, 1))
            logits = torch.cat([torch.cat(self.network(ids, statements), -1) for ids in batches])[:, 1:-1].numpy()
            for index, own in zip(indices, logits, strict=True):
                words, firsts, pieces = np.unique(tokens.word_ids(index)[1:-1], return_index=True, return_counts=True)
                scores = np.add.reduceat(own, firsts) / pieces[:, None]
                scores[:, -2] = own[firsts, -2]
                spans = np.array([tokens.word_to_chars(index, word) for word in words.tolist()])
                found[texts[index]], margin = decode_clauses(scores, spans, labels, ROLES)
                if margin < _CLOSE_CALL and len(indices) > 1:  # companions change the last bits of the scores
                    found |= self([texts[index]], attributes)
        return found

    def _encode(self, wanted: list[Attributes]) -> dict[Attributes, Statements]:
        tokens = torch.from_numpy(tokenise_statements(self.tokenizer, wanted[0]))
        return {wanted[0]: self.network.encode_statements(tokens[None])}
