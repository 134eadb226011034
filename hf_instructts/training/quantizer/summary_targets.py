"""What summary codes are fitted to: the labels, and how the labels vary with the context."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import rankdata
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils.extmath import randomized_svd

from ...data.labelled import LabelledSeries
from ...models.classifier.prompt import is_missing, spell
from ...models.quantizer.summary import SOFTNESS, Summary

COMPONENTS_PER_COLUMN = 8
MAX_INTERACTIONS = 512
NUM_FOLDS = 20
LESSONS_PER_CODE = 8


def interactions(rows: LabelledSeries) -> np.ndarray:
    """Products of labels and context, of shape `(rows, products)`, with mean zero.

    A label can depend on the series in a way that shows only within each context: "fast" may be normal for a child
    and abnormal for an adult. The label alone is then unpredictable from the series, but these products are not.
    """
    columns = [_as_numbers([context[name] for context in rows.contexts]) for name in rows.contexts[0]]
    context = np.concatenate([np.zeros((len(rows), 0)), *columns], 1)
    labels = rows.targets - rows.targets.mean(0)
    if context.shape[1] * labels.shape[1] > MAX_INTERACTIONS:
        context = _components(context, max(1, MAX_INTERACTIONS // labels.shape[1]))
    products = (labels[:, :, None] * context[:, None, :]).reshape(len(rows), -1)
    return products - products.mean(0)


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


def resample_scores(
    scores: np.ndarray, rows: LabelledSeries, picks: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw the scores that other series with the same labels and context as rows `picks` might have.

    Args:
        scores: The held-out `(rows, scores)` of `rows`.
        rows: Their labels and contexts.
        picks: Row numbers, with repeats.
        random: The source of noise.

    Returns:
        Of shape `(picks, scores)`: the linear fit to labels and context, plus noise like its residuals.
    """
    design = np.concatenate([rows.targets - rows.targets.mean(0), interactions(rows)], 1)
    if design.shape[1] > len(rows) / 4:  # too few rows to tell each product's effect from noise
        design = np.concatenate([design[:, : len(rows.labels)], _components(design, len(rows) // 8 + 1)], 1)
    effects, _, rank, _ = np.linalg.lstsq(design, scores - scores.mean(0), rcond=1e-6)
    expected = scores.mean(0) + design @ effects
    residuals = scores - expected
    covariance = residuals.T @ residuals / max(1, len(rows) - rank - 1)
    noise = random.multivariate_normal(np.zeros(len(covariance)), covariance, len(picks), check_valid="ignore")
    return expected[picks] + noise


def doubt_weights(summary: Summary, scores: torch.Tensor, share: float = 0.5) -> np.ndarray:
    """A weight for each of `(rows, scores)`. They sum to 1, of which `share` goes by how close a call the row is."""
    chances = summary.probabilities(scores).numpy()
    doubt = (chances * (1 - chances)).sum(1) + 1e-9
    return share * doubt / doubt.sum() + (1 - share) / len(doubt)


def cover_codes(summary: Summary, scores: torch.Tensor, random: np.random.Generator) -> np.ndarray:
    """Overwrite some of `(rows, scores)` with the label scores that rare codes stand for, and return a mask of them.

    On an easy task few rows are close calls, and a language model that never meets their codes answers them at random.
    """
    is_changed, size, labels = np.zeros(len(scores), bool), summary.vectors.shape[1], summary.num_labels
    if summary.multi_label:  # its labels' codes are alike, so each teaches all
        return is_changed
    codes = summary.codes(scores)[:, 0].cpu().numpy()
    counts = np.bincount(codes, minlength=size)
    rare = random.permutation(np.arange(size).repeat((LESSONS_PER_CODE - counts).clip(0)))[: len(scores) // 2]
    rows = random.choice(len(scores), len(rare), replace=False, p=counts[codes] / counts[codes].sum())
    centres = (summary.vectors[0] - summary.offsets[0]).cpu().double() @ summary.slices[0].cpu().double().pinverse()
    scores[rows, :labels] = SOFTNESS * centres[rare, :labels].clamp_min(1e-6).log()
    is_changed[rows] = True
    return is_changed


def _as_numbers(values: Sequence[Any]) -> np.ndarray:
    """One context column as `(rows, components)`, with mean zero."""
    missing = np.array([is_missing(value) for value in values])
    present = [value for value, absent in zip(values, missing, strict=True) if not absent]
    if all(isinstance(value, Real) for value in present) and len(set(present)) > COMPONENTS_PER_COLUMN:
        ranks = np.full(len(values), 0.5)
        ranks[~missing] = (rankdata(present) - 0.5) / len(present)
        waves = np.cos(np.pi * ranks[:, None] * [1, 2]) * [1.4, 0.7]  # low against high, and middle against ends
        return waves - waves.mean(0)
    words = CountVectorizer(analyzer=lambda text: [text, *text.lower().split()], binary=True, max_features=2000)
    return _components(words.fit_transform(map(spell, values)).toarray().astype(float), COMPONENTS_PER_COLUMN)


def _components(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` principal components of `(rows, columns)`, scaled so that the first has unit variance."""
    left, sizes, _ = randomized_svd(values - values.mean(0), min(count, *values.shape), random_state=0)
    kept = sizes > 1e-6
    return left[:, kept] * sizes[kept] / max(sizes[0], 1e-6) * len(values) ** 0.5
