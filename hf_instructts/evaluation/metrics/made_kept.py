"""For `evaluate.load(metric_path("made_kept"))`."""

import evaluate
from datasets import Features, List, Value

from hf_instructts.evaluation.edit_scores import made_kept


class MadeKept(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=made_kept.__doc__,
            citation="",
            features=Features(
                predictions=List(Value("int64")), references=List(Value("int64")), edited=List(Value("bool"))
            ),
            inputs_description="predictions and references: the levels found and wanted; edited: a mask",
        )

    def _compute(self, predictions: list, references: list, edited: list) -> dict[str, float]:
        return made_kept(predictions, references, edited)
