"""The `time-series-classification` pipeline."""

from typing import Any

import torch

from .implicit_features import check_features
from .pipeline_base import SeriesPipeline
from .series import read_series
from .timeline import on_grid


class TimeSeriesClassificationPipeline(SeriesPipeline):
    """Gives each label's probability for a series.

    Example:
        >>> classify = pipeline("time-series-classification", model="out/har")
        >>> classify(window, context={"age": 63})
        [{'label': 'walking', 'score': 0.97}, {'label': 'walking upstairs', 'score': 0.02}, ...]
    """

    def __init__(self, model: Any, **kwargs: Any) -> None:
        if model.config.model_type != "instructts_classifier":
            raise ValueError(
                f"This pipeline needs a classifier, and the model is of type {model.config.model_type!r}."
            )
        if kwargs.get("device") is None and torch.mps.is_available():
            kwargs["device"] = "cpu"  # Apple's GPUs have no float64, which the quantizer uses
        super().__init__(model, **kwargs)

    def __call__(self, inputs: Any, context: Any = None, **kwargs: Any) -> Any:
        """Classify one series or many.

        Args:
            inputs: One series, or a list, `Dataset` or generator of series or of rows with a `series` column.
            context: Named values or free text, or a list with one of these for each series. A row supplies the
                model's context columns itself. What is not given counts as unknown.
            **kwargs: `top_k` keeps the best labels only. `return_sentence=True` also generates the answer in words.
                `domain` chooses among a model's domains. `batch_size` is how many series run together.

        Returns:
            For each series, every label as `{"label": ..., "score": ...}`, best first. The scores sum to 1, unless a
            series can have several labels: it then has those that score above 0.5. With `return_sentence`, a dict of
            that list as `"labels"` and the `"sentence"`.
        """
        domain = kwargs.get("domain", self._forward_params.get("domain"))
        check_features(self.model.answerer(domain).domain.features)  # faults of the call, and of no one series
        if hasattr(context, "columns"):  # a DataFrame, with a row for each series
            context = context.to_dict("records")
        features = getattr(inputs, "features", None) or {}  # a `ClassLabel` column is context by its names
        names = {column: feature.names for column, feature in features.items() if hasattr(feature, "int2str")}
        return self.run_examples(inputs, {"context": context, "class_names": names}, **kwargs)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        if unknown := sorted(set(kwargs) - {"domain", "return_sentence", "top_k"}):
            raise ValueError(f"Unknown arguments {unknown}. There are context, top_k, return_sentence and domain.")
        if kwargs.get("top_k") is not None and kwargs["top_k"] < 1:
            raise ValueError(f"`top_k` must be at least 1, not {kwargs['top_k']}.")
        stages = (["domain"], ["domain", "return_sentence"], ["domain", "top_k"])
        before, during, after = ({name: kwargs[name] for name in names if name in kwargs} for names in stages)
        return before, during, after

    def preprocess(self, example: dict, domain: str | None = None) -> dict:
        context, row = example["context"], example["row"]
        if context is None and row:
            columns = self.model.prompter(domain).domain.context_columns
            if absent := [column for column in columns if column not in row]:
                raise ValueError(
                    f"The model reads the context columns {columns}, and the row lacks {absent}. Add them, with None "
                    "where a value is unknown, or pass `context`."
                )
            context = {column: row[column] for column in columns}
            for column in context.keys() & example["class_names"].keys():
                context[column] = dict(enumerate(example["class_names"][column])).get(context[column])
        series = read_series(example["series"])
        values = series.values if series.times is None else on_grid(series.times, series.values)
        return {"values": values, "context": context}

    def _forward(self, examples: list[dict], domain: str | None = None, return_sentence: bool = False) -> list[dict]:
        series, contexts = ([example[key] for example in examples] for key in ("values", "context"))
        prompts = self.model.prompts(series, contexts, domain)
        outputs = [{"scores": scores} for scores in self.model.probabilities(prompts, domain).tolist()]
        if return_sentence:
            for output, sentence in zip(outputs, self.model.sentences(prompts, domain), strict=True):
                output["sentence"] = sentence
        return outputs

    def postprocess(self, output: dict, domain: str | None = None, top_k: int | None = None) -> Any:
        pairs = zip(self.model.prompter(domain).domain.labels, output["scores"], strict=True)
        ranked = [{"label": label, "score": score} for label, score in sorted(pairs, key=lambda pair: -pair[1])][
            :top_k
        ]
        return {"labels": ranked, "sentence": output["sentence"]} if "sentence" in output else ranked
