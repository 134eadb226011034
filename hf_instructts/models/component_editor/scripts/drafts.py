"""From the writer's outputs to scripts, each with the numbers of the request that it fails to use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ....core.errors import Refusal
from .prompts import NOT_COPIED, Prompt
from .symbols import Symbol, to_script


@dataclass(frozen=True)
class Candidate:
    """A script, its probability, and the words of the request that it should have used and does not."""

    script: str
    probability: float
    unused: tuple[str, ...] = ()


@dataclass(frozen=True)
class Draft:
    """The likeliest scripts for a request, best first, and the words that a refusal would be due to."""

    candidates: tuple[Candidate, ...] = ()
    at_fault: str = ""


def read_draft(
    request: str,
    prompt: Prompt,
    vocabulary: Sequence[Symbol],
    written: list[tuple[list[int], float]],
    marks: np.ndarray,
) -> Draft:
    """Spell out what was written. `marks` has `(tokens, 2)` logits: of being copied, and of being at fault."""
    symbols, is_inside, candidates = [*vocabulary, *prompt.extra], prompt.spans[:, 1] > 0, []
    marked = prompt.copy_ids[is_inside & (prompt.copy_ids != NOT_COPIED) & (marks[:, 0] > 0)].tolist()
    needed = [one for one in dict.fromkeys(marked) if symbols[one] != 1]  # a 1 is often a default, or the word "first"
    for ids, probability in written:
        unused = tuple(_words(request, prompt.spans[prompt.copy_ids == one]) for one in needed if one not in ids)
        with suppress(Refusal):
            candidates.append(Candidate(to_script([symbols[one] for one in ids]), probability, unused))
    sums = np.r_[0, marks[is_inside, 1].cumsum()]
    gains = np.triu(sums[None] - sums[:, None], 1)  # of each run of tokens
    first, stop = np.unravel_index(gains.argmax(), gains.shape)
    return Draft(tuple(candidates), _words(request, prompt.spans[is_inside][first:stop]) if stop else request)


def _words(request: str, spans: np.ndarray) -> str:
    """The whole words that the first unbroken run of these `(tokens, 2)` spans touches."""
    start, stop = spans[0]
    for next_start, next_stop in spans[1:]:
        if not next_stop or request[stop:next_start].strip():
            break
        stop = next_stop
    while start and request[start - 1].isalnum():
        start -= 1
    while request[stop : stop + 1].isalnum():
        stop += 1
    return request[start:stop].strip(" ,.;")
