"""Metrics of a classifier, and its predictions for labelled rows."""

from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from ..data.labelled import LabelledSeries
from ..pipelines.classification import TimeSeriesClassificationPipeline

CALIBRATION_BINS = 15


def predict_probabilities(
    classify: TimeSeriesClassificationPipeline, rows: LabelledSeries, **kwargs: Any
) -> np.ndarray:
    """Run a classification pipeline on `rows`, and return `(rows, labels)` in the order of `rows.labels`."""
    results = classify(rows.series, context=rows.contexts, allow_unfamiliar=True, **kwargs)
    by_label = [{entry["label"]: entry["score"] for entry in result} for result in results]
    return np.array([[scores[label] for label in rows.labels] for scores in by_label])


def classification_metrics(probabilities: np.ndarray, targets: np.ndarray, multi_label: bool) -> dict[str, float]:
    """Score `(rows, labels)` probabilities against booleans of the same shape.

    Returns:
        `accuracy` (for several labels, of the whole set), `macro_f1`, `calibration_error`, and `commonest_accuracy`,
        which always giving these rows' commonest answer would reach. For several labels, `macro_auc` as well.
    """
    if multi_label:
        predicted = probabilities > 0.5
        confidence, is_right = np.maximum(probabilities, 1 - probabilities).ravel(), (predicted == targets).ravel()
    else:
        predicted = np.eye(targets.shape[1], dtype=bool)[probabilities.argmax(1)]
        confidence, is_right = probabilities.max(1), targets[predicted]
    occurring = np.flatnonzero((targets | predicted).any(0))
    f1 = [f1_score(targets[:, label], predicted[:, label]) for label in occurring]
    metrics = {
        "accuracy": (predicted == targets).all(1).mean(),
        "macro_f1": np.mean(f1) if f1 else np.nan,
        "calibration_error": calibration_error(confidence, is_right),
        "commonest_accuracy": np.unique(targets, axis=0, return_counts=True)[1].max() / len(targets),
    }
    if multi_label and (mixed := np.flatnonzero(targets.any(0) & ~targets.all(0))).size:
        metrics["macro_auc"] = np.mean([roc_auc_score(targets[:, label], probabilities[:, label]) for label in mixed])
    return {name: float(value) for name, value in metrics.items()}


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over equally wide bins of confidence."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(confidence))
