"""Labelled series as a quantizer reads them, so that they are encoded once however often a run uses them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..data.labelled import LabelledSeries
from ..models.classifier.implicit.features import describe_series
from ..models.classifier.prompt import Prompter
from ..models.quantizer.modeling_quantizer import InstructTSQuantizer
from .quantizer.held_out import fair_scores
from .sampling import chunks


@dataclass
class EncodedSeries:
    """Labelled series with their codes.

    Args:
        rows: The series, labels and contexts. A context also holds the texts of the implicit features, if any.
        quantizer: What encodes them.
        patch_codes: Each row's patch codes.
        scores: The readout's `(rows, scores)` for the series alone, if there is a readout.
    """

    rows: LabelledSeries
    quantizer: InstructTSQuantizer
    patch_codes: list[list[int]]
    scores: torch.Tensor | None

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

    def with_contexts(self, is_kept: Callable[[str], bool]) -> "EncodedSeries":
        """The same rows, with those values of context and features unknown whose names `is_kept` turns down."""
        contexts = [{name: value for name, value in row.items() if is_kept(name)} for row in self.rows.contexts]
        return replace(self, rows=replace(self.rows, contexts=contexts))

    def repeated(self, size: int, seed: int) -> "EncodedSeries":
        """`size` rows that show each about as often."""
        return self.select(np.resize(np.random.default_rng(seed).permutation(len(self.rows)), size))

    def select(self, rows: np.ndarray) -> "EncodedSeries":
        """The rows at these positions."""
        scores = None if self.scores is None else self.scores[rows]
        return EncodedSeries(self.rows.select(rows), self.quantizer, [self.patch_codes[row] for row in rows], scores)

    def scores_in_context(self) -> torch.Tensor | None:
        """The `(rows, scores)` that the summary codes stand for."""
        return None if self.scores is None else self.quantizer.summary.in_context(self.scores, self.rows.contexts)

    def prompts(self, prompter: Prompter) -> list[list[int]]:
        """Each row's prompt."""
        codes, columns = self.patch_codes, prompter.domain.context_columns
        if codes and (scores := self.scores_in_context()) is not None:
            summaries = self.quantizer.summary_codes(scores).tolist()
            codes = [patches + summary for patches, summary in zip(codes, summaries, strict=True)]
        return [
            prompter.prompt(row, {name: text[name] for name in columns if name in text}, text)
            for row, text in zip(codes, self.rows.contexts, strict=True)
        ]
