"""For `evaluate.load(metric_path("delta_dtw"))`."""

import evaluate
from datasets import Features, List, Value

from hf_instructts.evaluation.edit_scores import delta_dtw

LAYOUTS = (List(Value("float64")), List(List(Value("float64"))))  # [time] and [channels][time]


class DeltaDtw(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=delta_dtw.__doc__,
            citation="",
            features=[Features(predictions=series, sources=series, references=List(series)) for series in LAYOUTS],
            inputs_description="predictions: the edits; sources: their inputs; references: real series for each",
        )

    def _compute(self, predictions: list, sources: list, references: list) -> dict[str, float]:
        return delta_dtw(predictions, sources, references)
