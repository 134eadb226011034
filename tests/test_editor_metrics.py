"""The metrics, loaded as users load them, against values worked out on paper."""

from math import log

import evaluate
import pytest

from hf_instructts.evaluation.edit_scores import edit_error, metric_path

EDITED = [[True, False, False]]


@pytest.mark.parametrize(
    "name, inputs, expected",
    [
        (
            "rats",
            {"predictions": [[0.8, 0.25, 0.5]], "sources": [[0.1, 0.5, 0.5]], "edited": EDITED},
            {"rats": log(8), "abs_rats": log(2) / 2},
        ),
        (
            "made_kept",
            {"predictions": [[1, 2, 5]], "references": [[1, 2, 4]], "edited": EDITED},
            {"made": 1, "kept": 0.5},
        ),
        (
            "edit_error",
            {"predictions": [[1.0, 3.0], [0.0, 0.0], [9.0, 9.0]], "references": [[0.0, 0.0]] * 3},
            {"mse": 5, "mae": 2},
        ),
        (
            "delta_dtw",  # warping makes the edit's distance 0; the source's is sqrt(4 + 4 + 4)
            {"predictions": [[0.0, 0.0, 2.0]], "sources": [[2.0, 0.0, 0.0]], "references": [[[0.0, 2.0, 2.0]]]},
            {"delta_dtw": -(12**0.5)},
        ),
        (
            "delta_dtw",
            {"predictions": [[[3.0], [4.0]]], "sources": [[[0.0], [0.0]]], "references": [[[[0.0], [0.0]]]]},
            {"delta_dtw": 5},
        ),
    ],
)
def test_metrics_load_and_compute(name, inputs, expected):
    assert evaluate.load(metric_path(name), keep_in_memory=True).compute(**inputs) == pytest.approx(expected)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="one shape"):
        edit_error([[1, 2]], [[1]])
    with pytest.raises(ValueError, match="delta_dtw"):
        metric_path("dtw")
