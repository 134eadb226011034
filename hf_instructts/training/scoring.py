"""Calibrate a trained classifier, and measure what each of its parts and inputs is worth."""

from dataclasses import dataclass, field

import pandas as pd
import torch

from ..evaluation.classification import BRIEF_METRICS, classification_metrics
from ..models.classifier.modeling_classifier import InstructTSClassifier, PromptMemo
from .calibration import fit_blend
from .encoded import EncodedSeries
from .sampling import chunks

WORDED_ROWS = 512  # in the table of parts, where each has a prompt of its own for each line
KEPT_ANSWERS = 2**15


@dataclass
class Scorer:
    """Scores encoded rows of the domain `name` as the pipeline would, with each prompt answered once."""

    model: InstructTSClassifier
    name: str
    memo: PromptMemo = field(default_factory=lambda: PromptMemo(KEPT_ANSWERS))

    def calibrate(self, encoded: EncodedSeries) -> None:
        """Set the readout's share and the temperature by these rows."""
        rows = encoded.rows
        share, temperature = fit_blend(self._readout(encoded), self._answers(encoded), rows.targets, rows.multi_label)
        self.model.update_domain(self.name, readout_share=share, temperature=temperature)

    def metrics(self, encoded: EncodedSeries) -> dict[str, float]:
        """The figures of `classification_metrics`."""
        model, rows = self.model, encoded.rows
        plain = model.probabilities(self._logits(encoded), self.name)
        parts = [model.temper(plain[place], part, self.name) for place, part in chunks(rows.series, "Scoring")]
        return classification_metrics(torch.cat(parts).numpy(), rows.targets, rows.multi_label)

    def parts(self, encoded: EncodedSeries) -> pd.DataFrame:
        """A line of figures for the whole model, and one for it without each input and part."""
        domain = self.model.config.domain(self.name)
        if domain.text_names and len(encoded.rows) > WORDED_ROWS:
            encoded = encoded.repeated(WORDED_ROWS, seed=0)
        lines = {"the whole model": self._logits(encoded)}
        for name in domain.inputs:
            lines[f"without {name!r}"] = self._logits(encoded.with_contexts(name.__ne__))
        if (readout := self._readout(encoded)) is not None and encoded.scores is not None:
            if self.model.config.has_language_model:
                lines["the readout alone"] = readout
            if domain.text_names and (answers := self._answers(encoded)) is not None:
                lines["the language model alone"] = answers
            if domain.context_columns:
                lines["the readout on the series alone"] = encoded.scores[:, : len(domain.labels)]
        targets, multi_label = encoded.rows.targets, domain.multi_label
        figures = {
            line: classification_metrics(self.model.probabilities(logits, self.name).numpy(), targets, multi_label)
            for line, logits in lines.items()
        }
        return pd.DataFrame(figures).T[BRIEF_METRICS].assign(rows=len(targets))

    def _logits(self, encoded: EncodedSeries) -> torch.Tensor:
        return self.model.config.domain(self.name).blend(self._readout(encoded), self._answers(encoded))

    def _readout(self, encoded: EncodedSeries) -> torch.Tensor | None:
        scores = encoded.scores_in_context()
        return None if scores is None else encoded.quantizer.summary.label_logits(scores, encoded.rows.contexts)

    def _answers(self, encoded: EncodedSeries) -> torch.Tensor | None:
        if not self.model.config.has_language_model:
            return None
        return self.model.score(encoded.prompts(self.model.prompter(self.name)), self.name, self.memo)
