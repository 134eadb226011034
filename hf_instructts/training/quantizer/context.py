"""Fit the parts of the readout that weigh the context."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch

from ...data.labelled import LabelledSeries
from ...models.quantizer.context import MOST_DIRECTIONS, ContextReadout, context_inputs
from ...models.quantizer.summary import Summary
from ...models.quantizer.words import count_runs
from ..calibration import log_loss, minimise
from .context_columns import directions, fit_jointly

OPEN_SCORES, PRODUCT_SCORES = 4, 6  # the context scores, for the two sets of `context_targets`
FOLDS = 3
# Precisions of the prior on the weights of single terms, and on those of products.
SINGLE_PRECISIONS, PRODUCT_PRECISIONS = (0.03, 0.3, 3, 30, 300), (0.01, 1, 1000)
WORD_SLOPE = 2  # about what a change of probability is in logits, until the regression knows better


def fit_context(readout: ContextReadout, scores: torch.Tensor, rows: LabelledSeries) -> None:
    """Fit the regression on numbers and categories, given the held-out `(rows, scores)` of the series."""
    logits, left_open, of_products = scores.split([readout.num_labels, OPEN_SCORES, PRODUCT_SCORES], 1)
    readout.means.copy_(context_inputs(readout.columns, rows.contexts).nanmean(0).nan_to_num())
    inputs = readout.centred(rows.contexts)
    readout.factors.copy_(_directions(inputs, readout.factors.shape[1]))
    counts = (min(readout.num_labels, MOST_DIRECTIONS), OPEN_SCORES, PRODUCT_SCORES)
    found = torch.block_diag(*map(_directions, (logits, left_open, of_products), counts))
    readout.directions.copy_(torch.cat([found, -scores.mean(0, keepdim=True) @ found]))
    singles, products = readout.terms(scores, inputs)
    weight, bias = _regress(logits, singles, products, rows)
    readout.weight.copy_(weight)
    readout.bias.copy_(bias)


def fit_words(summary: Summary, scores: torch.Tensor, rows: LabelledSeries) -> None:
    """Fit the regression on free text, given the `(rows, scores)` of `in_context`.

    A ridge regression takes the text together with the series and the other context, so that each is learned without
    the others' noise. Its held-out predictions are then weighed with the logits so far.
    """
    readout, labels = summary.words, summary.num_labels
    assert readout is not None and summary.context is not None
    runs = count_runs(readout.columns, rows.contexts)
    if len(worded := np.flatnonzero(runs.any(1))) < 2 * FOLDS:
        return
    rows = rows.select(worded)
    logits, left_open, others = scores[worded].split([labels, OPEN_SCORES, PRODUCT_SCORES], 1)
    fit = fit_jointly([left_open, summary.context.centred(rows.contexts), runs[worded]], rows.targets)
    count = min(labels, MOST_DIRECTIONS)
    of_logits, of_fit = (_directions(part, count) for part in (logits, fit.held_out))
    terms = torch.cat([(logits - logits.mean(0)) @ of_logits, fit.held_out @ of_fit], 1)
    weight, bias = _regress(logits + WORD_SLOPE * fit.held_out, terms, terms[:, :0], rows)
    mixing, spread = of_logits @ weight[:count], of_fit @ weight[count:] + WORD_SLOPE * torch.eye(labels)
    on_series, on_context = (fit.weight @ spread).tensor_split([OPEN_SCORES])
    readout.weight.copy_(torch.cat([mixing, on_series, torch.zeros(others.shape[1], labels), on_context]))
    readout.bias.copy_(bias - logits.mean(0) @ mixing + fit.bias @ spread)


def _regress(
    offsets: torch.Tensor, singles: torch.Tensor, products: torch.Tensor, rows: LabelledSeries
) -> tuple[torch.Tensor, torch.Tensor]:
    """Logistic regression on two kinds of `(rows, terms)`, on top of `(rows, labels)` logits.

    Returns:
        The `(terms, labels)` weights and the `(labels,)` bias, under the priors that cross-validate best.
    """
    terms, labels = torch.cat([singles, products, torch.ones(len(rows), 1)], 1), len(rows.labels)
    is_product, targets = torch.arange(terms.shape[1]) >= singles.shape[1], torch.from_numpy(rows.targets).double()

    def loss(weight: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
        logits = (offsets + terms @ weight)[chosen]
        return log_loss(logits, targets[chosen], rows.multi_label, doubt=1 / (len(rows) + 2)).sum()

    def fit(precisions: Sequence[float], chosen: torch.Tensor) -> torch.Tensor:
        """The `(terms, labels)` weights. They are sought in units of their prior, which takes far fewer steps."""
        units = torch.where(is_product, precisions[1], precisions[0]).double().rsqrt()[:, None]
        units[-1] = 1  # the bias
        start = torch.zeros(terms.shape[1] * labels)
        best = minimise(lambda flat: loss(units * flat.view(-1, labels), chosen) + flat.square().sum() / 2, start)
        return units * best.view(-1, labels)

    folds = torch.from_numpy(np.random.default_rng(0).permutation(len(rows))) % FOLDS

    @cache
    def held_out_loss(*precisions: float) -> float:
        return sum(loss(fit(precisions, folds != fold), folds == fold).item() for fold in range(FOLDS))

    choices = PRODUCT_PRECISIONS if products.numel() else PRODUCT_PRECISIONS[:1]
    second = min(choices, key=lambda precision: held_out_loss(SINGLE_PRECISIONS[1], precision))
    first = min(SINGLE_PRECISIONS, key=lambda precision: held_out_loss(precision, second))
    weight = fit((first, second), folds >= 0)
    return weight[:-1], weight[-1]


def _directions(values: torch.Tensor, count: int) -> torch.Tensor:
    return torch.from_numpy(directions(values.numpy(), count))
