"""Fit a quantizer's summary to labels: its features, its readout and its codebooks."""

from typing import Any

import numpy as np
import torch

from ...data.labelled import LabelledSeries
from ...models.quantizer.modeling_quantizer import InstructTSQuantizer
from ..sampling import sample
from .codebooks import code_slices, fit_codebooks
from .context import OPEN_SCORES, PRODUCT_SCORES, fit_context, fit_words
from .context_columns import describe_columns
from .held_out import remember_scores
from .readout import fit_readout
from .summary_features import choose_features, fit_features

MAX_FITTED_ROWS = 20_000  # their features take 1.4 GB
SAMPLED_ROWS = 1024
# Of its length: more than rounding on another computer moves a readout, and than fitting it as format 2 did.
SAME_READOUT, SAME_EARLIER_READOUT = 0.02, 0.7


def summary_settings(rows: LabelledSeries, num_filters: int | None) -> dict[str, Any]:
    """The entries of the quantizer's config that follow from the series, the labels and the context."""
    fitted, num_labels = rows.select(fitted_rows(rows)), len(rows.labels)
    columns = describe_columns(fitted.contexts)
    num_context_scores = (OPEN_SCORES + PRODUCT_SCORES) * bool(rows.contexts[0])
    texts = [name for name in rows.contexts[0] if all(name != column["name"] for column in columns)]
    return {
        "num_labels_seen": num_labels,
        "num_rows_seen": len(fitted),
        "multi_label": rows.multi_label,
        "context": columns or None,
        "text_columns": texts or None,
        "num_context_scores": num_context_scores,
        # Only beside text has the language model a use for the context scores.
        "num_summary_codes": len(code_slices(num_labels, rows.multi_label, num_context_scores * bool(texts))),
        "summary_codebook_size": 128 if rows.multi_label else max(256, 4 * num_labels),
        **choose_features(fitted.series, num_filters),
    }


def fit_summary(quantizer: InstructTSQuantizer, rows: LabelledSeries, is_held: np.ndarray, seed: int) -> torch.Tensor:
    """Fit the summary, and return the held-out `(rows, scores)` of the `fitted_rows`' series.

    The context is not fitted to rows where `is_held`, so that these can validate the whole model.
    """
    summary, random, chosen = quantizer.summary, np.random.default_rng(seed), fitted_rows(rows)
    fit_features(summary.features, quantizer.scale(sample(rows.series, SAMPLED_ROWS, random)), random)
    readout = fit_readout(quantizer, fitted := rows.select(chosen))
    summary.readout.copy_(readout.weight)
    summary.readout_bias.copy_(readout.bias)
    seen = np.flatnonzero(~is_held[chosen])
    if summary.context is not None:
        fit_context(summary.context, readout.held_out[seen], fitted.select(seen))
    scores = summary.in_context(readout.held_out, fitted.contexts)
    if summary.words is not None:
        fit_words(summary, scores[seen], fitted.select(seen))
    fit_codebooks(summary, scores, random)
    return readout.held_out


def recover_scores(quantizer: InstructTSQuantizer, rows: LabelledSeries) -> None:
    """Find the held-out scores again, if these are the rows that the summary was fitted to: they give its readout."""
    config, fitted, stored = quantizer.config, rows.select(fitted_rows(rows)), quantizer.summary.readout.cpu()
    is_earlier = config.features is None  # its context scores cannot be found again
    if is_earlier and config.num_context_scores:
        return
    if config.num_rows_seen in (0, len(fitted)) and len(rows.labels) == config.num_labels_seen:
        readout, near = fit_readout(quantizer, fitted), SAME_EARLIER_READOUT if is_earlier else SAME_READOUT
        if readout.weight.shape == stored.shape and (readout.weight - stored).norm() < near * stored.norm():
            remember_scores(quantizer, fitted.series, readout.held_out)


def fitted_rows(rows: LabelledSeries) -> np.ndarray:
    """The positions of the rows that the summary is fitted to. The limit bounds the memory."""
    return np.sort(np.random.default_rng(0).permutation(len(rows))[:MAX_FITTED_ROWS])
