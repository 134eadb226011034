"""For `evaluate.load(metric_path("edit_error"))`."""

import evaluate
from datasets import Features, List, Value

from hf_instructts.evaluation.edit_scores import edit_error

LAYOUTS = (List(Value("float64")), List(List(Value("float64"))))  # [time] and [channels][time]


class EditError(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=edit_error.__doc__,
            citation="",
            features=[Features(predictions=series, references=series) for series in LAYOUTS],
            inputs_description="predictions: the edits; references: their ground truths",
        )

    def _compute(self, predictions: list, references: list) -> dict[str, float]:
        return edit_error(predictions, references)
