"""The editing paper's metrics, and the shares of edits made and attributes kept. Scores are medians over edits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import Refusal
from ..models.editor.windows import fill_gaps

METRICS = Path(__file__).parent / "metrics"
EPSILON = 1e-12


def metric_path(name: str) -> str:
    """What to give `evaluate.load` for `"rats"`, `"delta_dtw"`, `"edit_error"` or `"made_kept"`."""
    names = sorted(path.stem for path in METRICS.glob("*.py"))
    if name not in names:
        raise Refusal(f"There is no metric {name!r}; there are {names}.")
    return str(METRICS / f"{name}.py")


def rats(after: Any, before: Any, edited: Any) -> dict[str, float]:
    """RaTS, the log ratio of the target's probability, and |RaTS|, its size on the untouched attributes.

    Args:
        after: Shape `(edits, attributes)`: a judge's probability of each attribute's target level, on the edit.
        before: The same on the source.
        edited: The same shape: true for attributes that were to change.
    """
    after, before, edited = _same_shape(after, before, edited)
    ratios, edited = np.log((after + EPSILON) / (before + EPSILON)), edited.astype(bool)
    untouched = (~edited).sum(1)
    drift = (np.abs(ratios) * ~edited).sum(1)[untouched > 0] / untouched[untouched > 0]
    return {"rats": _summary(np.median, ratios[edited]), "abs_rats": _summary(np.median, drift)}


def made_kept(found: Any, targets: Any, edited: Any) -> dict[str, float]:
    """The shares of edited (`made`) and untouched (`kept`) attributes found at their target level.

    Args:
        found: Shape `(edits, attributes)`: the level that a judge finds.
        targets: The level that each should have.
        edited: True for attributes that were to change.
    """
    found, targets, edited = _same_shape(found, targets, edited)
    right, edited = found == targets, edited.astype(bool)
    return {"made": _summary(np.mean, right[edited]), "kept": _summary(np.mean, right[~edited])}


def edit_error(edits: Sequence[Any], truths: Sequence[Any]) -> dict[str, float]:
    """MSE and MAE against the ground truth, each averaged over an edit's observed values."""
    errors = [np.subtract(*_same_shape(edit, truth)) for edit, truth in zip(edits, truths, strict=True)]
    return {
        "mse": _summary(np.median, [np.nanmean(error**2) for error in errors]),
        "mae": _summary(np.median, [np.nanmean(np.abs(error)) for error in errors]),
    }


def delta_dtw(edits: Sequence[Any], sources: Sequence[Any], references: Sequence[Sequence[Any]]) -> dict[str, float]:
    """How much nearer each edit is than its source to real series of the target's description. Negative is nearer.

    An edit's score is the median over its `references` of DTW(edit, reference) - DTW(source, reference).
    """
    try:
        from dtaidistance import dtw_ndim
    except ImportError as error:
        raise ImportError("ΔDTW needs dtaidistance: pip install 'hf_instructts[dtw]'") from error

    def path(values: Any) -> np.ndarray:
        return np.array(fill_gaps(np.array(values, float, ndmin=2)).T, order="C")  # (time, channels)

    def distances(values: Any, others: Sequence[Any]) -> np.ndarray:
        return np.array([dtw_ndim.distance(path(values), path(other), use_c=True) for other in others])

    changes = [
        np.median(distances(edit, others) - distances(source, others))
        for edit, source, others in zip(edits, sources, map(list, references), strict=True)
        if len(others)
    ]
    return {"delta_dtw": _summary(np.median, changes)}


def _same_shape(*arrays: Any) -> list[np.ndarray]:
    converted = [np.asarray(array, float) for array in arrays]
    if len(shapes := [array.shape for array in converted]) != shapes.count(shapes[0]):
        raise Refusal(f"These must have one shape, and have {shapes}.")
    return converted


def _summary(function: Any, values: Any) -> float:
    return float(function(values)) if len(values) else float("nan")
