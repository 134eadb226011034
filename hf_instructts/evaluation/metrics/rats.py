"""For `evaluate.load(metric_path("rats"))`."""

import evaluate
from datasets import Features, List, Value

from hf_instructts.evaluation.edit_scores import rats


class Rats(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=rats.__doc__,
            citation="",
            features=Features(
                predictions=List(Value("float64")), sources=List(Value("float64")), edited=List(Value("bool"))
            ),
            inputs_description="predictions and sources: target probabilities after and before; edited: a mask",
        )

    def _compute(self, predictions: list, sources: list, edited: list) -> dict[str, float]:
        return rats(predictions, sources, edited)
