"""Turn labelled series into the token rows that the language model trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
import torch
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence

from ...data.labelled import LabelledSeries
from ...models.classifier.implicit.features import describe_series
from ...models.classifier.prompt import IGNORED, Prompter
from ...models.quantizer.modeling_quantizer import InstructTSQuantizer
from ..quantizer.held_out import fair_scores
from ..quantizer.summary_targets import cover_codes, doubt_weights, resample_scores
from ..sampling import chunks

MAX_REAL_SHARE = 0.15
POOL_FACTOR, POOL_VALUES = 50, 2**24
DOUBT_SHARE = 0.8
VIEWS_PER_SHARER = 4
QUESTIONS_PER_EXAMPLE = 3
ROWS_PER_OPENING = 16
PADDING = {"labels": IGNORED, "branch_ids": -1}


@dataclass
class EncodedSeries:
    """Labelled series with their codes.

    Args:
        rows: The series, labels and contexts. A context also holds the texts of the implicit features, if any.
        quantizer: What encodes them.
        patch_codes: Each row's patch codes.
        scores: What each row's summary codes stand for, of shape `(rows, scores)`, if there are summary codes.
        chances: The `(rows, labels)` probabilities that the labels were drawn with, if they were.
    """

    rows: LabelledSeries
    quantizer: InstructTSQuantizer
    patch_codes: list[list[int]]
    scores: torch.Tensor | None
    chances: np.ndarray | None = None

    @classmethod
    def encode(cls, rows: LabelledSeries, quantizer: InstructTSQuantizer) -> "EncodedSeries":
        """Encode `rows`, as if the quantizer had been fitted to none of them."""
        parts = chunks(rows.series, "Encoding series")
        codes = [row.tolist() for _, part in parts for row in quantizer.patch_codes(quantizer.scale(part))]
        return cls(rows, quantizer, codes, quantizer.summary and fair_scores(quantizer, rows.series))

    def with_features(self, prompter: Prompter, device: torch.device) -> "EncodedSeries":
        """The same rows with the domain's implicit features, computed as the pipeline computes them."""
        domain, rows = prompter.domain, self.rows
        if not domain.features:
            return self
        words = [prompter.describe(context) for context in rows.contexts]
        texts = describe_series(domain.features, rows.series, domain.task, words, device)
        return replace(self, rows=replace(rows, contexts=[a | b for a, b in zip(rows.contexts, texts, strict=True)]))

    def repeated(self, size: int, seed: int) -> "EncodedSeries":
        """`size` rows that show each about as often, or the rows themselves for 0."""
        order = np.random.default_rng(seed).permutation(len(self.rows))
        return self.select(np.resize(order, size)) if size else self

    def select(self, rows: np.ndarray) -> "EncodedSeries":
        """The rows at these positions."""
        scores = None if self.scores is None else self.scores[rows]
        return EncodedSeries(self.rows.select(rows), self.quantizer, [self.patch_codes[row] for row in rows], scores)

    def codes(self) -> list[list[int]]:
        """Each row's patch codes and summary codes."""
        if self.scores is None:
            return self.patch_codes
        summaries = self.quantizer.summary_codes(self.scores).tolist()
        return [patches + summary for patches, summary in zip(self.patch_codes, summaries, strict=True)]

    def prompts(self, prompter: Prompter) -> list[list[int]]:
        """Each row's prompt."""
        return [_prompt(prompter, codes, text) for codes, text in zip(self.codes(), self.rows.contexts, strict=True)]

    def variants(self, count: int, random: np.random.Generator) -> "EncodedSeries":
        """Make `count` new rows, with redrawn summary scores and any row's patch codes.

        Showing a few rows over and over would teach the language model to recognise them by their patch codes.
        Variants teach it only what the summary says, however few rows there are.
        """
        assert self.scores is not None
        pool = max(count, min(POOL_FACTOR * count, POOL_VALUES // self.scores.shape[1]))
        picks = random.integers(len(self.rows), size=pool)
        scores = torch.from_numpy(resample_scores(self.scores.numpy(), self.rows, picks, random))
        targets = self.rows.targets[picks]
        _rehearse(np.flatnonzero(~self.rows.targets.any(0)), scores.numpy(), targets, random)
        # Close calls have most to teach. The choice ignores the labels, so their odds given the codes stay the same.
        kept = random.choice(pool, count, replace=False, p=doubt_weights(self.quantizer.summary, scores, DOUBT_SHARE))
        variants, scores = replace(self.rows.select(picks[kept]), targets=targets[kept]), scores[kept]
        # Where no context is given the scores are all that is known, and give each label's true odds.
        is_bare = _without_context(self.rows.contexts, picks[kept])
        is_drawn = is_bare | cover_codes(self.quantizer.summary, scores, random)
        chances = np.where(is_drawn[:, None], self.quantizer.summary.probabilities(scores).numpy(), variants.targets)
        if variants.multi_label:
            variants.targets = random.random(chances.shape) < chances
        else:
            variants.targets = random.multinomial(1, chances).astype(bool)
        variants.contexts = [{} if bare else context for bare, context in zip(is_bare, variants.contexts, strict=True)]
        patch_codes = [self.patch_codes[row] for row in random.integers(len(self.rows), size=count)]
        return EncodedSeries(variants, self.quantizer, patch_codes, scores, chances)


def _rehearse(absent: np.ndarray, scores: np.ndarray, targets: np.ndarray, random: np.random.Generator) -> None:
    """Give the labels that no row has their share of the variants, in place, or the model would forget them.

    Such a label trades places with one of a variant's own, in its `(variants, scores)` and its `(variants, labels)`.
    """
    if absent.size:
        rows = np.flatnonzero(random.random(len(targets)) < absent.size / targets.shape[1])
        own = (targets[rows] + random.random(targets[rows].shape)).argmax(1)
        other = random.choice(absent, len(rows))
        for table in (scores, targets):
            table[rows, own], table[rows, other] = table[rows, other], table[rows, own]


def _without_context(contexts: list[dict[str, Any]], picks: np.ndarray) -> np.ndarray:
    """Which of `picks` go without context. One that few rows share gives a row away, so it is seldom shown."""
    if not contexts[0]:
        return np.ones(len(picks), bool)
    kinds = pd.factorize(pd.Series(map(repr, contexts)))[0]
    sharers = np.bincount(kinds)[kinds[picks]]
    return pd.Series(picks).groupby(picks).cumcount().to_numpy() >= VIEWS_PER_SHARER * sharers


def mix_with_variants(encoded: EncodedSeries, size: int, seed: int) -> list[EncodedSeries]:
    """The `size` examples of a run: each row once at most, and variants of them for the rest."""
    random = np.random.default_rng(seed)
    count = min(len(encoded.rows), round(size * MAX_REAL_SHARE))
    return [encoded.select(random.permutation(len(encoded.rows))[:count]), encoded.variants(size - count, random)]


def answer_examples(
    parts: Sequence[EncodedSeries], prompter: Prompter, seed: int, context_dropout: float = 0
) -> Dataset:
    """Write prompts and answers. A share of context values is left out, so that the model learns to do without."""
    random, examples = np.random.default_rng(seed), []
    for part in parts:
        for row, (codes, context) in enumerate(zip(part.codes(), part.rows.contexts, strict=True)):
            known = {name: value for name, value in context.items() if random.random() >= context_dropout}
            target, odds = part.rows.targets[row], None if part.chances is None else part.chances[row]
            if part.rows.multi_label:
                asked = random.permutation(len(target))[:QUESTIONS_PER_EXAMPLE]
                answers = {label: int(target[label]) for label in asked}
                chances = None if odds is None else {label: [1 - odds[label], odds[label]] for label in asked}
            else:
                answers, chances = {0: int(target.argmax())}, None if odds is None else {0: odds.tolist()}
            examples.append(prompter.example(_prompt(prompter, codes, known), answers, chances))
    return Dataset.from_list(examples)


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


def _prompt(prompter: Prompter, codes: list[int], text: dict[str, Any]) -> list[int]:
    return prompter.prompt(codes, {name: text[name] for name in prompter.domain.context_columns if name in text}, text)


def collate(examples: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
    """Pad rows of `Prompter.example` on the right. Targets have a row for each labelled token."""
    columns = {name: [example[name] for example in examples] for name in ("input_ids", "labels", "branch_ids")}
    for name in examples[0].keys() & {"target_ids", "target_weights"}:
        columns[name] = [options for example in examples for options in example[name]]
    return {
        name: pad_sequence([torch.tensor(row) for row in rows], True, PADDING.get(name, 0))
        for name, rows in columns.items()
    }
