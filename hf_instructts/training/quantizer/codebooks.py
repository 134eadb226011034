"""The codebooks that round a readout's scores to summary codes."""

import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from ...models.quantizer.summary import Summary

MAX_LABEL_CODES = 64
POINTS_PER_CODE = 4  # of real scores, and as many of imagined ones
LABEL_SPREAD = 0.15


def code_slices(num_labels: int, multi_label: bool, num_context_scores: int) -> list[np.ndarray]:
    """The scores that each summary code stands for. Exclusive labels share one; others have one each."""
    label_codes = min(num_labels, MAX_LABEL_CODES) if multi_label else 1
    slices = np.array_split(np.arange(num_labels), label_codes)
    return slices + [num_labels + np.arange(num_context_scores)] * bool(num_context_scores)


def question_codes(summary: Summary) -> list[int]:
    """For each of several labels, the summary code that holds its score, counted back from the last as -1."""
    holders = summary.slices[:, : summary.num_labels].abs().sum(-1).argmax(0)
    return (holders - len(summary.slices)).tolist() if summary.multi_label else []


def likely_scores(summary: Summary, scores: torch.Tensor, count: int, random: np.random.Generator) -> torch.Tensor:
    """`count` of the `(rows, scores)`, and as many that lie between two rows, as the close calls of new series do.

    The second row's labels are shifted or, where a series has several, turned round. So a rare label gets its share.
    """
    real, first, second = scores[torch.from_numpy(random.integers(len(scores), size=(3, count)))]
    logits, labels = second[:, : summary.num_labels], summary.num_labels
    if summary.multi_label:
        logits *= torch.from_numpy(random.choice([-1, 1], logits.shape))
    else:
        shifted = (np.arange(labels) + random.integers(labels, size=(count, 1))) % labels
        logits.copy_(logits.gather(1, torch.from_numpy(shifted)))
    return torch.cat([real, first.lerp(second, torch.from_numpy(random.random((count, 1))))])


def fit_codebooks(summary: Summary, scores: torch.Tensor, random: np.random.Generator) -> None:
    """Cluster each slice of the `(rows, scores)`."""
    (positions, size, dim), labels = summary.vectors.shape, summary.num_labels
    values = summary.squash(likely_scores(summary, scores, POINTS_PER_CODE * size, random)).numpy()
    slices = code_slices(labels, summary.multi_label, values.shape[1] - labels)
    for position, columns in enumerate(slices[:positions]):
        # A random rotation into the code space, around a point of the position's own, with values of unit size.
        side = max(len(columns), dim)
        is_alike = summary.multi_label and columns[0] < labels  # so one lesson serves for every label
        source = np.random.default_rng(0) if is_alike else random
        rotation = np.linalg.qr(source.normal(size=(side, side)))[0][: len(columns), :dim]
        spread = LABEL_SPREAD if is_alike else max(np.sqrt(values[:, columns].var(0).sum()), 0.1)
        centre = np.full(values.shape[1], 0.4) if is_alike else values.mean(0)
        embedding = np.zeros((values.shape[1], dim))
        embedding[columns] = rotation * side**0.5 / spread
        offset = random.normal(size=dim) / 2 - centre @ embedding
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct points than codes
            clusters = KMeans(size, init="random", n_init=1, max_iter=10, random_state=0).fit(values[:, columns])
        summary.slices[position] = torch.from_numpy(embedding)
        summary.offsets[position] = torch.from_numpy(offset)
        summary.vectors[position] = torch.from_numpy(clusters.cluster_centers_ @ embedding[columns] + offset)
