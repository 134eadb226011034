"""Fit a quantizer's summary codes to labels, in closed form."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from scipy.optimize import nnls
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from transformers.utils.logging import tqdm

from ...data.labelled import LabelledSeries
from ...models.quantizer.modeling_quantizer import InstructTSQuantizer
from ...models.quantizer.summary import Summary
from ..calibration import log_loss, minimise
from ..sampling import chunks, sample
from .held_out import remember_scores
from .ridge import RidgeFit, fit_ridge
from .summary_features import choose_dilations, fit_features
from .summary_targets import assign_folds, doubt_weights, interactions, resample_scores

MAX_FITTED_ROWS = 20_000  # their features take 1.8 GB
MAX_CONTEXT_SCORES = 16
MAX_LABEL_CODES = 64
CLUSTERED_ROWS = 6000
LABEL_SPREAD = 0.15
SAMPLED_ROWS = 2048
SAME_READOUT = 0.02  # of its length: more than rounding on another computer moves it


def summary_settings(rows: LabelledSeries) -> dict[str, Any]:
    """The entries of the quantizer's config that follow from the labels and the context."""
    fitted = _fitted_rows(rows)
    num_labels, num_context_scores = len(rows.labels), min(interactions(fitted).shape[1], MAX_CONTEXT_SCORES)
    return {
        "num_labels_seen": num_labels,
        "num_rows_seen": len(fitted),
        "multi_label": rows.multi_label,
        "num_context_scores": num_context_scores,
        "num_summary_codes": len(_slices(num_labels, rows.multi_label, num_context_scores)),
        "summary_codebook_size": 128 if rows.multi_label else max(256, 4 * num_labels),
        "dilations": choose_dilations(rows.series.lengths),
    }


def fit_summary(quantizer: InstructTSQuantizer, rows: LabelledSeries, seed: int) -> None:
    """Fit the features, the readout and the codebooks."""
    summary, random = quantizer.summary, np.random.default_rng(seed)
    fit_features(summary.features, quantizer.scale(sample(rows.series, SAMPLED_ROWS, random)), random)
    fitted = _fitted_rows(rows)
    readout = _fit_readout(quantizer, fitted)
    summary.readout.copy_(readout.weight)
    summary.readout_bias.copy_(readout.bias)
    remember_scores(quantizer, fitted.series, readout.held_out)
    _fit_codebooks(summary, readout.held_out, fitted, random)


def recover_scores(quantizer: InstructTSQuantizer, rows: LabelledSeries) -> None:
    """Find the held-out scores again, if these are the rows that the summary was fitted to: they give its readout."""
    config, fitted, stored = quantizer.config, _fitted_rows(rows), quantizer.summary.readout.cpu()
    if config.num_rows_seen in (0, len(fitted)) and len(rows.labels) == config.num_labels_seen:
        readout = _fit_readout(quantizer, fitted)
        if readout.weight.shape == stored.shape and (readout.weight - stored).norm() < SAME_READOUT * stored.norm():
            remember_scores(quantizer, fitted.series, readout.held_out)


def _fit_readout(quantizer: InstructTSQuantizer, rows: LabelledSeries) -> RidgeFit:
    """Fit a ridge regression on each block of features, and weigh the blocks by their held-out predictions.

    The held-out scores are as uncertain as those of new series. A language model trained on their codes learns how
    far to trust them, where the nearly perfect scores of fitted rows would teach it to ignore everything else.
    """
    summary = quantizer.summary
    products, labels = interactions(rows), rows.targets
    shares = labels.mean(0)
    # Each of several labels is put on the scale of its own logit, so that they can share the blocks' weights.
    label_scale = 1 / np.maximum(shares * (1 - shares), 0.02) / 4 if rows.multi_label else 1
    target_sets = [(labels - shares) * label_scale, products - products.mean(0)][: 1 + bool(products.size)]
    targets = [torch.tensor(values, dtype=torch.float32, device=quantizer.device) for values in target_sets]
    folds = torch.from_numpy(assign_folds(rows)).to(quantizer.device)

    features = summary.readout.new_empty(len(rows), len(summary.readout))
    for place, part in chunks(rows.series, "Measuring series"):
        features[place] = summary.features(quantizer.scale(part))
    blocks = tqdm(features.split(summary.features.block_sizes, 1), desc="Fitting the summary", delay=3, leave=False)
    fits = [[_on_cpu(fit) for fit in fit_ridge(block, targets, folds)] for block in blocks]

    parts = [_weigh_for_labels([fit[0] for fit in fits], torch.from_numpy(labels).double(), rows.multi_label)]
    if products.size:
        parts.append(_weigh_for_context([fit[1] for fit in fits], target_sets[1], quantizer.config.num_context_scores))
    weight, bias = torch.cat([part.weight for part in parts], 1), torch.cat([part.bias for part in parts])
    return RidgeFit(weight, bias, torch.cat([part.held_out for part in parts], 1))


def _fitted_rows(rows: LabelledSeries) -> LabelledSeries:
    """The rows that the summary is fitted to. The limit bounds the memory."""
    return rows.select(np.sort(np.random.default_rng(0).permutation(len(rows))[:MAX_FITTED_ROWS]))


def _weigh_for_labels(fits: list[RidgeFit], labels: torch.Tensor, multi_label: bool) -> RidgeFit:
    """Logistic regression on the blocks' held-out predictions, with weights that are positive and a priori equal."""
    guesses, count = torch.stack([fit.held_out for fit in fits], -1), len(fits)
    shares = (labels.sum(0) + 1) / (len(labels) + 2)
    prior = shares.logit() if multi_label else shares.log()

    def loss(parameters: torch.Tensor) -> torch.Tensor:
        log_weights, shifts = parameters[:count], parameters[count:]
        logits = guesses @ log_weights.clamp_max(10).exp() + prior + shifts
        penalty = (log_weights - log_weights.mean()).square().sum() / 2 + shifts.square().sum()
        return (
            log_loss(logits, labels, multi_label, doubt=1 / (len(labels) + 2)) + penalty
        )  # few rows prove no certainty

    best = minimise(loss, torch.cat([torch.full([count], math.log(5 / count)), torch.zeros(len(prior))]))
    return _combine(fits, best[:count].exp(), prior + best[count:])


def _weigh_for_context(fits: list[RidgeFit], products: np.ndarray, count: int) -> RidgeFit:
    """Least squares on the blocks' held-out predictions, reduced to the `count` directions that they predict best."""
    guesses = torch.stack([fit.held_out.flatten() for fit in fits], 1).numpy()
    weights = nnls(guesses, products.ravel())[0] + 1e-3
    fit = _combine(fits, torch.from_numpy(weights), torch.zeros(1))
    agreement = fit.held_out.T @ torch.from_numpy(products)
    directions = torch.linalg.eigh(agreement + agreement.T).eigenvectors.flip(1)[:, :count]
    directions = directions * (directions.T @ torch.linspace(1, 2, len(directions)).double()).sign()
    return RidgeFit(fit.weight @ directions, fit.bias @ directions, fit.held_out @ directions)


def _combine(fits: list[RidgeFit], weights: torch.Tensor, bias: torch.Tensor) -> RidgeFit:
    return RidgeFit(
        torch.cat([fit.weight * weight for fit, weight in zip(fits, weights, strict=True)]),
        torch.stack([fit.bias for fit in fits], -1) @ weights + bias,
        torch.stack([fit.held_out for fit in fits], -1) @ weights + bias,
    )


def _on_cpu(fit: RidgeFit) -> RidgeFit:
    return RidgeFit(fit.weight.cpu().double(), fit.bias.cpu().double(), fit.held_out.cpu().double())


def question_codes(summary: Summary) -> list[int]:
    """For each of several labels, the summary code that holds its score, counted back from the last as -1."""
    holders = summary.slices[:, : summary.num_labels].abs().sum(-1).argmax(0)
    return (holders - len(summary.slices)).tolist() if summary.multi_label else []


def _slices(num_labels: int, multi_label: bool, num_context_scores: int) -> list[np.ndarray]:
    """The scores that each summary code stands for. Exclusive labels share one; others have one each."""
    label_codes = min(num_labels, MAX_LABEL_CODES) if multi_label else 1
    slices = np.array_split(np.arange(num_labels), label_codes)
    return slices + [num_labels + np.arange(num_context_scores)] * bool(num_context_scores)


def _fit_codebooks(summary: Summary, scores: torch.Tensor, rows: LabelledSeries, random: np.random.Generator) -> None:
    """Cluster each slice of the scores, with resampled scores to fill the space between few rows."""
    picks = random.integers(len(rows), size=CLUSTERED_ROWS)
    drawn = torch.from_numpy(resample_scores(scores.numpy(), rows, picks, random))
    scores = torch.cat([scores[random.permutation(len(rows))[:CLUSTERED_ROWS]], drawn])
    values, weights = summary.squash(scores).numpy(), doubt_weights(summary, scores)
    _, size, dim = summary.vectors.shape
    for position, columns in enumerate(
        _slices(summary.num_labels, summary.multi_label, values.shape[1] - summary.num_labels)
    ):
        # A random rotation into the code space, around a point of the position's own, with values of unit size.
        side = max(len(columns), dim)
        is_alike = summary.multi_label and columns[0] < summary.num_labels  # so one lesson serves for every label
        source = np.random.default_rng(0) if is_alike else random
        rotation = np.linalg.qr(source.normal(size=(side, side)))[0][: len(columns), :dim]
        spread = LABEL_SPREAD if is_alike else max(np.sqrt(values[:, columns].var(0).sum()), 0.1)
        centre = np.full(values.shape[1], 0.4) if is_alike else values.mean(0)
        embedding = np.zeros((values.shape[1], dim))
        embedding[columns] = rotation * side**0.5 / spread
        summary.slices[position] = torch.from_numpy(embedding)
        summary.offsets[position] = torch.from_numpy(random.normal(size=dim) / 2 - centre @ embedding)
    for vectors, latents in zip(summary.vectors, summary.latents(scores), strict=True):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct points than codes
            clusters = KMeans(size, n_init=1, max_iter=30, random_state=0).fit(
                latents.cpu().numpy(), sample_weight=weights
            )
        vectors.copy_(torch.from_numpy(clusters.cluster_centers_))
