"""Fit the linear readout: a ridge regression on each block of features, and then the blocks' weights."""

import math
from itertools import groupby

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F
from transformers.utils.logging import tqdm

from ...data.labelled import LabelledSeries
from ...models.quantizer.features import POOLINGS, Part
from ...models.quantizer.modeling_quantizer import InstructTSQuantizer
from ..calibration import log_loss, minimise
from ..sampling import chunks_by_length
from .context import OPEN_SCORES, PRODUCT_SCORES
from .context_columns import context_targets
from .ridge import RidgeFit, fit_ridge

NUM_FOLDS = 20
# Filters take most of the time. Their blocks are dropped while a row's held-out loss surely rises by less than this.
TOLERATED_LOSS = 0.005
AGREEMENT_POWER = 8  # few noisy rows bear this better than weights by least squares
ROWS_PER_MIXING_WEIGHT, MIXING_PRIOR = 5, 0.1  # the second is a standard deviation


def fit_readout(quantizer: InstructTSQuantizer, rows: LabelledSeries) -> RidgeFit:
    """The map from features to scores, and each row's scores by a readout that was fitted without it.

    Those held-out scores are as uncertain as those of new series. What is fitted to them learns how far to trust
    them, where the nearly perfect scores of fitted rows would teach it to ignore everything else.
    """
    features, config = quantizer.summary.features, quantizer.config
    beside, labels = context_targets(rows, config) if config.num_context_scores else [], rows.targets
    shares = labels.mean(0)
    # Each of several labels is put on the scale of its own logit, so that they can share the blocks' weights.
    label_scale = 1 / np.maximum(shares * (1 - shares), 0.02) / 4 if rows.multi_label else 1
    target_sets = [(labels - shares) * label_scale, *beside]
    targets = [torch.tensor(values, dtype=torch.float32) for values in target_sets]
    folds = torch.from_numpy(assign_folds(rows))

    values = torch.empty(len(rows), sum(features.sizes))
    for places, part in chunks_by_length(rows.series, "Measuring series"):
        values[places] = features(quantizer.scale(part), features.parts).cpu()
    grouped = groupby(zip(features.parts, features.sizes, strict=True), lambda pair: _block_of(pair[0]))
    kinds, sizes = zip(*((kind, sum(size for _, size in pairs)) for (kind, _), pairs in grouped), strict=True)
    blocks = values.split(sizes, 1)
    fits = [fit_ridge(block, targets, folds) for block in tqdm(blocks, "Fitting the readout", delay=3, leave=False)]

    # With context the series' part in the label may not show here, so no block is dropped. Nor did format 2 drop any.
    truth, may_drop = torch.from_numpy(labels).double(), bool(config.features) and not config.num_context_scores
    costly = [place for place, kind in enumerate(kinds) if kind == "filters"]
    parts = [_weigh_for_labels([fit[0] for fit in fits], truth, rows.multi_label, costly if may_drop else [])]
    for index, (wanted, count) in enumerate(zip(beside, (OPEN_SCORES, PRODUCT_SCORES), strict=False), 1):
        parts.append(_weigh_for_context([fit[index] for fit in fits], wanted, count))
    weight, bias = torch.cat([part.weight for part in parts], 1), torch.cat([part.bias for part in parts])
    return RidgeFit(weight, bias, torch.cat([part.held_out for part in parts], 1))


def assign_folds(rows: LabelledSeries) -> np.ndarray:
    """A fold for each row, such that leaving it out resembles meeting new data. -1 is never left out.

    Groups stay together. Without groups each label's rows are cut into consecutive runs, since neighbouring rows so
    often come from one recording.
    """
    if rows.groups is not None:
        folds = pd.factorize(pd.Series(rows.groups), use_na_sentinel=False)[0] % NUM_FOLDS
    else:
        folds = np.arange(len(rows)) * NUM_FOLDS // len(rows)
    for has_label in rows.targets.T:
        count = has_label.sum()
        # A label that lies in one fold could never be predicted without it, so it is cut up all the same.
        if (rows.groups is None and not rows.multi_label) or len(np.unique(folds[has_label])) == 1:
            folds[has_label] = np.arange(count) * NUM_FOLDS // count if count > 1 else -1
    return folds


def _block_of(part: Part) -> Part:
    """The poolings of one view's filters are computed together, and so are kept or dropped together."""
    return ("filters", part[1]) if part[0] in POOLINGS else part


def _weigh_for_labels(fits: list[RidgeFit], labels: torch.Tensor, multi_label: bool, costly: list[int]) -> RidgeFit:
    """Logistic regression on the blocks' held-out predictions, with weights that are positive and a priori equal.

    Those of the `costly` blocks that add next to nothing get no weight.
    """
    guesses = torch.stack([fit.held_out for fit in fits], -1)
    shares, doubt = (labels.sum(0) + 1) / (len(labels) + 2), 1 / (len(labels) + 2)  # few rows prove no certainty
    prior = shares.logit() if multi_label else shares.log()

    def weigh(kept: list[int]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The weights of all blocks, the labels' biases, and each row's loss."""
        count, chosen = len(kept), guesses[..., kept]

        def losses(point: torch.Tensor) -> torch.Tensor:
            logits = chosen @ point[:count].clamp_max(10).exp() + prior + point[count:]
            return log_loss(logits, labels, multi_label, doubt)

        def penalised(point: torch.Tensor) -> torch.Tensor:
            return losses(point).sum() + point[:count].var(correction=0) * count / 2 + point[count:].square().sum()

        best = minimise(penalised, torch.cat([torch.full([count], math.log(5 / count)), torch.zeros(len(prior))]))
        weights = torch.zeros(len(fits)).double().index_copy(0, torch.tensor(kept), best[:count].exp())
        return weights, prior + best[count:], losses(best)

    kept = list(range(len(fits)))
    weights, bias, full_losses = weigh(kept)
    if doubt < TOLERATED_LOSS:
        for block in sorted(costly, key=weights.tolist().__getitem__):
            *trial, losses = weigh(fewer := [other for other in kept if other != block])
            rises = losses - full_losses
            if rises.mean() + rises.std() / len(rises) ** 0.5 + doubt < TOLERATED_LOSS:
                kept, (weights, bias) = fewer, trial
    fit = _combine(fits, weights, bias)
    has_rows_to_mix = labels.shape[1] > 2 and len(labels) >= ROWS_PER_MIXING_WEIGHT * labels.shape[1] ** 2
    return _mix_labels(fit, labels, doubt) if has_rows_to_mix and not multi_label else fit


def _mix_labels(fit: RidgeFit, labels: torch.Tensor, doubt: float) -> RidgeFit:
    """Let each label's logit draw on the others'. Least squares alone hides a label that lies between others."""
    identity = torch.eye(labels.shape[1]).double()

    def mixing(point: torch.Tensor) -> torch.Tensor:
        return identity + MIXING_PRIOR * point.view_as(identity)

    def loss(point: torch.Tensor) -> torch.Tensor:
        return log_loss(fit.held_out @ mixing(point), labels, False, doubt).sum() + point.square().sum() / 2

    best = mixing(minimise(loss, torch.zeros(identity.numel())))
    return RidgeFit(fit.weight @ best, fit.bias @ best, fit.held_out @ best)


def _weigh_for_context(fits: list[RidgeFit], targets: np.ndarray, count: int) -> RidgeFit:
    """A mean of the blocks that predict `(rows, targets)` best, reduced to its `count` best directions."""
    truth = torch.from_numpy(targets).double()
    guesses = torch.stack([fit.held_out.flatten() for fit in fits])
    weights = F.cosine_similarity(guesses, truth.flatten()[None]).clamp_min(1e-3) ** AGREEMENT_POWER
    fit = _combine(fits, weights / weights.sum(), torch.zeros(1))
    agreement = fit.held_out.T @ truth
    directions = torch.linalg.eigh(agreement + agreement.T).eigenvectors.flip(1)[:, :count]
    directions = directions * (directions.T @ torch.linspace(1, 2, len(directions)).double()).sign()
    directions = F.pad(directions, (0, count - directions.shape[1]))
    return RidgeFit(fit.weight @ directions, fit.bias @ directions, fit.held_out @ directions)


def _combine(fits: list[RidgeFit], weights: torch.Tensor, bias: torch.Tensor) -> RidgeFit:
    return RidgeFit(
        torch.cat([fit.weight * weight for fit, weight in zip(fits, weights, strict=True)]),
        torch.stack([fit.bias for fit in fits], -1) @ weights + bias,
        torch.stack([fit.held_out for fit in fits], -1) @ weights + bias,
    )
