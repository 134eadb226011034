"""Turn labelled series into the token rows that the language model trains on."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence

from ...models.classifier.prompt import IGNORED, Prompter
from ..encoded import EncodedSeries
from ..quantizer.codebooks import likely_scores

# The share of real rows among the examples: where prompts have words to learn from, and at most where they do not.
WORDED_SHARE, WORDLESS_SHARE = 0.75, 0.15
CONTEXT_DROPOUT = 0.03  # so that the model learns to do without a value
DRILL_POOL = 4  # times as many scores are drawn as there are drills
QUESTIONS_PER_EXAMPLE = 3
ROWS_PER_OPENING = 16
PADDING = {"labels": IGNORED, "branch_ids": -1}
Example = dict[str, list]


def training_examples(encoded: EncodedSeries, prompter: Prompter, size: int, seed: int) -> Dataset:
    """`size` examples of real rows and of drills, or for 0 the rows themselves."""
    random, count = np.random.default_rng(seed), size
    if size and encoded.scores is not None:
        count = min(len(encoded.rows), int(size * WORDLESS_SHARE))
        count = int(size * WORDED_SHARE) if prompter.domain.text_names else count
    real = encoded.repeated(count if size else len(encoded.rows), seed)
    real = real.with_contexts(lambda name: random.random() >= CONTEXT_DROPOUT)
    drills = drill_examples(encoded, prompter, size - count, random) if size > count else []
    return Dataset.from_list([*answer_examples(real, prompter, random), *drills])


def answer_examples(encoded: EncodedSeries, prompter: Prompter, random: np.random.Generator) -> Iterator[Example]:
    """Each row's prompt and answer."""
    for prompt, target in zip(encoded.prompts(prompter), encoded.rows.targets, strict=True):
        yield _example(prompter, prompt, target, None, random)


def drill_examples(
    encoded: EncodedSeries, prompter: Prompter, count: int, random: np.random.Generator
) -> Iterator[Example]:
    """Prompts without words, which teach what summary codes mean: each is trained towards its scores' probabilities.

    Every code comes about as often, since one that the language model never met would be answered at random. Patch
    codes are any row's, so that rows are not learned by heart.
    """
    summary, scores = encoded.quantizer.summary, encoded.scores_in_context()
    assert scores is not None
    pool = likely_scores(summary, scores, DRILL_POOL * count, random)
    codes = torch.cat([encoded.quantizer.summary_codes(part) for part in pool.split(1024)]).numpy()
    weights = 1 / np.bincount(codes[:, 0])[codes[:, 0]]
    chosen = random.choice(len(pool), count, p=weights / weights.sum())
    for row, chances in zip(chosen, summary.probabilities(pool[chosen]).numpy(), strict=True):
        prompt = prompter.prompt([*encoded.patch_codes[random.integers(len(encoded.rows))], *codes[row].tolist()])
        target = random.random(len(chances)) < chances if summary.multi_label else random.multinomial(1, chances)
        yield _example(prompter, prompt, target, chances, random)


def _example(
    prompter: Prompter, prompt: list[int], target: np.ndarray, chances: np.ndarray | None, random: np.random.Generator
) -> Example:
    """The answer of the `(labels,)` target, which may have been drawn with `(labels,)` chances."""
    if not prompter.domain.multi_label:
        return prompter.example(prompt, {0: int(target.argmax())}, None if chances is None else {0: chances.tolist()})
    asked = random.permutation(len(target))[:QUESTIONS_PER_EXAMPLE]
    odds = None if chances is None else {label: [1 - chances[label], chances[label]] for label in asked}
    return prompter.example(prompt, {label: int(target[label]) for label in asked}, odds)


def prompt_examples(encoded: EncodedSeries, prompter: Prompter, learn_opening: bool) -> Dataset:
    """Write prompts without answers, with the loss on every token.

    The opening, which all prompts share, is learned in a few rows or none: in all, it would be most of the loss.
    """
    prompts = encoded.prompts(prompter)
    starts = [prompt[: prompt.index(prompter.markers[0]) + 1] for prompt in prompts]
    opening = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, zip(*starts, strict=False))))
    given = [0 if learn_opening and row % ROWS_PER_OPENING == 0 else opening for row in range(len(prompts))]
    return Dataset.from_dict(
        {
            "input_ids": prompts,
            "labels": [[IGNORED] * count + prompt[count:] for prompt, count in zip(prompts, given, strict=True)],
            "branch_ids": [[0] * len(prompt) for prompt in prompts],
        }
    )


def collate(examples: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """Pad rows of `Prompter.example` on the right. Targets have a row for each labelled token."""
    columns = {name: [example[name] for example in examples] for name in ("input_ids", "labels", "branch_ids")}
    for name in examples[0].keys() & {"target_ids", "target_weights"}:
        columns[name] = [options for example in examples for options in example[name]]
    return {
        name: pad_sequence([torch.tensor(row) for row in rows], True, PADDING.get(name, 0))
        for name, rows in columns.items()
    }
