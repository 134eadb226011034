"""Tagging many instructions at once, with the result that each would have alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from transformers import BatchEncoding

from ...core.errors import Refusal
from .clauses import Clause

_TOKENS_AT_ONCE = 1024
_CLOSE_CALL = 2e-3  # a hundred times what the size of a batch can do to a score


def tag_together(
    texts: Sequence[str],
    tokens: BatchEncoding,
    limit: int,
    score: Callable[[torch.Tensor], torch.Tensor],
    decode: Callable[[int, np.ndarray, list[int]], tuple[list[Clause], float]],
) -> dict[str, list[Clause]]:
    """Each text's clauses. Texts with the same number of tokens go through the network together.

    Args:
        texts: The instructions.
        tokens: Their tokens.
        limit: The most tokens that the network takes.
        score: From `(batch, tokens)` ids to `(batch, tokens, outputs)` logits.
        decode: From a text's index, its `(words, outputs)` scores and those words' numbers, to its clauses and the
            margin of the closest decision.
    """

    def tag(indices: list[int]) -> None:
        ids = torch.tensor([tokens["input_ids"][index] for index in indices])
        logits = torch.cat([score(some) for some in ids.split(max(_TOKENS_AT_ONCE // ids.shape[1], 1))])
        for index, own in zip(indices, logits[:, 1:-1].cpu().numpy(), strict=True):
            words, firsts, pieces = np.unique(tokens.word_ids(index)[1:-1], return_index=True, return_counts=True)
            scores = np.add.reduceat(own, firsts) / pieces[:, None]
            scores[:, -2] = own[firsts, -2]
            found[texts[index]], margin = decode(index, scores, words.tolist())
            # Companions change the last bits of the scores, so a close call is decided again without them.
            if margin < _CLOSE_CALL and len(indices) > 1:
                tag([index])

    by_count = defaultdict(list)
    for index, ids in enumerate(tokens["input_ids"]):
        if len(ids) > limit:
            raise Refusal(f"The instruction has {len(ids)} tokens, and the limit is {limit}.")
        by_count[len(ids)].append(index)
    found = {texts[index]: [Clause("other", 0, len(texts[index]))] for index in by_count.pop(2, [])}
    for indices in by_count.values():
        tag(indices)
    return found
