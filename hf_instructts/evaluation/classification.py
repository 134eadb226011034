"""Metrics of a classifier, and its predictions for labelled rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from ..data.labelled import LabelledSeries
from ..pipelines.classification import TimeSeriesClassificationPipeline

CALIBRATION_BINS = 15
BRIEF_METRICS = ["accuracy", "macro_auc", "log_loss"]


def predict_probabilities(
    classify: TimeSeriesClassificationPipeline, rows: LabelledSeries, **kwargs: Any
) -> np.ndarray:
    """Run a classification pipeline on `rows`, and return `(rows, labels)` in the order of `rows.labels`."""
    results = classify(rows.series, context=rows.contexts, **kwargs)
    by_label = [{entry["label"]: entry["score"] for entry in result} for result in results]
    return np.array([[scores[label] for label in rows.labels] for scores in by_label])


def classification_metrics(probabilities: np.ndarray, targets: np.ndarray, multi_label: bool) -> dict[str, float]:
    """Score `(rows, labels)` probabilities against booleans of the same shape.

    Returns:
        `accuracy` (for several labels, of the whole set), `macro_f1`, `macro_auc` (of each label against the rest),
        `log_loss`, `calibration_error`, and `commonest_accuracy`, which always giving these rows' commonest answer
        would reach.
    """
    predicted, (confidence, is_right) = (
        predictions(probabilities, multi_label),
        confidences(probabilities, targets, multi_label),
    )
    chances = np.where(targets, probabilities, 1 - probabilities) if multi_label else (probabilities * targets).sum(1)
    scores = label_scores(probabilities, targets, multi_label)
    f1, areas = scores["f1"][(targets | predicted).any(0)].tolist(), scores["auc"].dropna().tolist()
    metrics = {
        "accuracy": (predicted == targets).all(1).mean(),
        "macro_f1": np.mean(f1) if f1 else np.nan,
        "macro_auc": np.mean(areas) if areas else np.nan,
        "log_loss": -np.log(chances.clip(1e-12)).mean(),
        "calibration_error": calibration_error(confidence, is_right),
        "commonest_accuracy": np.unique(targets, axis=0, return_counts=True)[1].max() / len(targets),
    }
    return {name: float(value) for name, value in metrics.items()}


def label_scores(probabilities: np.ndarray, targets: np.ndarray, multi_label: bool) -> pd.DataFrame:
    """For each label against the rest: `precision`, `recall`, `f1`, `auc`, and its `rows`. NaN where undefined."""
    predicted, rows = predictions(probabilities, multi_label), targets.sum(0)
    hits, claims = pd.Series((predicted & targets).sum(0)), predicted.sum(0)
    # The AUC is the share of pairs of a row with the label and one without that are in the right order.
    in_order = pd.Series((rankdata(probabilities, axis=0) * targets).sum(0) - rows * (rows + 1) / 2)
    scores = {"precision": hits / claims, "recall": hits / rows, "f1": 2 * hits / (claims + rows)}
    return pd.DataFrame(scores | {"auc": in_order / (rows * (len(targets) - rows)), "rows": rows})


def confusion_matrix(
    probabilities: np.ndarray, targets: np.ndarray, multi_label: bool, names: list[str]
) -> pd.DataFrame:
    """Counts of each true label's predictions or, where a series can have several, of each label's four outcomes."""
    predicted = predictions(probabilities, multi_label)
    if multi_label:
        outcomes = {"found": targets & predicted, "missed": targets & ~predicted}
        outcomes |= {"false alarm": ~targets & predicted, "rightly absent": ~targets & ~predicted}
        counts = {name: cases.sum(0) for name, cases in outcomes.items()}
        return pd.DataFrame(counts, names).rename_axis(index="label", columns="outcome")
    if (is_other := ~targets.any(1)).any():
        targets = np.c_[targets, is_other]
    rows = [*names, "(unknown to the model)"][: targets.shape[1]]
    table = pd.DataFrame([predicted[has_label].sum(0) for has_label in targets.T], rows, names)
    return table.rename_axis(index="true", columns="predicted")


def predictions(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """Booleans of shape `(rows, labels)`: the best label or, where a series can have several, those above 0.5."""
    return probabilities > 0.5 if multi_label else np.eye(probabilities.shape[1], dtype=bool)[probabilities.argmax(1)]


def confidences(probabilities: np.ndarray, targets: np.ndarray, multi_label: bool) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each answer, and whether it is right. For several labels, each yes or no is an answer."""
    predicted = predictions(probabilities, multi_label)
    if multi_label:
        return np.maximum(probabilities, 1 - probabilities).ravel(), (predicted == targets).ravel()
    return probabilities.max(1), targets[predicted]


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over equally wide bins of confidence."""
    return float(np.abs(np.bincount(confidence_bins(confidence), confidence - is_right)).sum() / len(confidence))


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    """Which of the equally wide bins each probability falls into."""
    return np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
