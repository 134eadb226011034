"""The `time-series-classification` pipeline."""

from numbers import Integral
from typing import Any

import pandas as pd
from transformers.utils.logging import tqdm

from ..core.errors import Refusal
from ..core.series import read_series
from ..models.classifier.configuration_classifier import Domain
from ..models.classifier.familiarity import check_length, check_sizes
from ..models.classifier.implicit.features import check_features
from ..models.classifier.modeling_classifier import InstructTSClassifier, PromptMemo
from .base import VALUES_PER_BATCH, SeriesPipeline
from .classification_explaining import Occlusion
from .classification_inputs import as_one_or_many, as_window, class_names, cut_windows, unnested

KEPT_ANSWERS = 4096  # of the language model, by prompt
# The arguments of `preprocess`, `_forward` and `postprocess`.
_STAGES = (
    ("domain", "window", "stride", "allow_unfamiliar"),
    ("domain", "return_sentence", "explain"),
    ("domain", "top_k"),
)


class TimeSeriesClassificationPipeline(SeriesPipeline):
    """Gives each label's probability for a series.

    Example:
        >>> classify = pipeline("time-series-classification", model="out/har")
        >>> classify(window, context={"age": 63})
        [{'label': 'walking', 'score': 0.97}, {'label': 'walking upstairs', 'score': 0.02}, ...]
    """

    def __init__(self, model: InstructTSClassifier, **kwargs: Any) -> None:
        if model.config.model_type != "instructts_classifier":
            raise Refusal(f"This pipeline needs a classifier, and the model is of type {model.config.model_type!r}.")
        super().__init__(model, **kwargs)
        self._memo = PromptMemo(KEPT_ANSWERS)

    def __call__(self, inputs: Any, context: Any = None, **kwargs: Any) -> Any:
        """Classify one series or many.

        Args:
            inputs: One series; or many, as a `(rows, channels, time)` array, a column, or a list, `Dataset`,
                `DataFrame` or generator of series or of rows with a `series` column.
            context: Named values or free text, or a list with one of these for each series. A row supplies the
                model's context columns itself. What is not given counts as unknown.
            **kwargs: `top_k` keeps the best labels only. `return_sentence=True` also gives the answer in words.
                `window` labels each stretch of that many steps, one every `stride`. `allow_unfamiliar=True` takes a
                length or values far from training's. `explain=True` also says what mattered for the prediction.
                `domain` chooses among a model's domains. `batch_size` is how many series run together.

        Returns:
            For each series, every label as `{"label": ..., "score": ...}`, best first. The scores sum to 1, unless a
            series can have several labels: it then has those that score above 0.5. With `return_sentence` or
            `explain`, a dict of that list as `"labels"`, and the `"sentence"` or the `"explanation"`. With `window`, a
            list of such dicts, each also with its window's `"start"` and `"stop"`, any `"start_time"` and
            `"end_time"`, and its `"label"` and `"score"`.

            An explanation has the predicted `"label"`, and ranks the `"channels"`, `"stretches"` and `"context"` by
            `"importance"`: how far the label's log-odds fall when that is hidden. Where a series can have several
            labels, there is a list with an explanation for each that it has.
        """
        domain = kwargs.get("domain", self._forward_params.get("domain"))
        check_features(self.model.settings(domain).features)  # faults of the call, and of no one series
        given = self._preprocess_params | kwargs
        if given.get("stride") and not given.get("window"):
            raise Refusal("`stride` is the distance between windows, and needs `window`.")
        if isinstance(context, pd.DataFrame):  # with a row for each series
            context = context.to_dict("records")
        names = class_names(inputs)
        inputs = as_one_or_many(inputs, self.model.quantizer(domain).config.num_channels)
        return self.run_examples(inputs, {"context": context, "class_names": names}, **kwargs)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        if unknown := sorted(set(kwargs).difference(*_STAGES)):
            known = ", ".join(sorted({"batch_size", "context"}.union(*_STAGES)))
            raise Refusal(f"Unknown arguments {unknown}. There are {known}.")
        for name in ("top_k", "window", "stride"):
            if (count := kwargs.get(name)) is not None and not (isinstance(count, Integral) and int(count) >= 1):
                raise Refusal(f"`{name}` must be a whole number, at least 1, not {count!r}.")
        before, during, after = ({name: kwargs[name] for name in names if name in kwargs} for names in _STAGES)
        return before, during, after

    def preprocess(
        self,
        example: dict,
        domain: str | None = None,
        window: int | None = None,
        stride: int | None = None,
        allow_unfamiliar: bool = False,
    ) -> dict:
        settings, series = self.model.settings(domain), read_series(unnested(example["series"]))
        windows = cut_windows(series, window, stride or window) if window else [as_window(series)]
        self.model.quantizer(domain).check_channels(series.values)
        if not allow_unfamiliar:
            if windows and (length := windows[0].values.shape[1]) != window:
                check_length(settings, length)
            check_sizes(settings, series.values, series.names)
        context = _context(example, settings)
        return {"windows": windows, "names": series.names, "context": context, "is_cut": bool(window)}

    def _forward(
        self, examples: list[dict], domain: str | None = None, return_sentence: bool = False, explain: bool = False
    ) -> list[dict]:
        items = [(window.values, example["context"]) for example in examples for window in example["windows"]]
        size = len(examples)
        if len(items) > size:  # a recording's windows go a batch at a time
            size = max(1, min(self.model.series_per_batch, VALUES_PER_BATCH // items[0][0].size))
        answers: list[dict[str, Any]] = []
        settings, starts = self.model.settings(domain), range(0, len(items), size)
        for start in tqdm(starts, "Windows", unit="batch", delay=3, leave=False) if len(starts) > 1 else starts:
            series, contexts = zip(*items[start : start + size], strict=True)
            logits = self.model.label_logits(series, contexts, domain, self._memo)
            scores = self.model.temper(self.model.probabilities(logits, domain), series, domain).tolist()
            batch: list[dict[str, Any]] = [{"labels": _ranked(row, settings)} for row in scores]
            if return_sentence:
                for answer, sentence in zip(batch, self._sentences(batch, series, contexts, settings), strict=True):
                    answer["sentence"] = sentence
            answers += batch
        if explain:
            places = [(window, example) for example in examples for window in example["windows"]]
            shown = tqdm(places, "Explanations", delay=3, leave=False)
            for (window, example), answer in zip(shown, answers, strict=True):
                occlusion = Occlusion(self.model, domain, window, example["context"], example["names"])
                label = _prediction(answer["labels"], settings)["label"]
                answer["explanation"] = (
                    list(map(occlusion.explain, label)) if settings.multi_label else occlusion.explain(label)
                )
        remaining = iter(answers)
        return [example | {"answers": [next(remaining) for _ in example["windows"]]} for example in examples]

    def _sentences(self, answers: list[dict], series: tuple, contexts: tuple, domain: Domain) -> list[str]:
        """A language model that decides alone generates them. Otherwise it might contradict the prediction."""
        if not domain.readout_share:
            return self.model.sentences(self.model.prompts(series, contexts, domain.name), domain.name)
        predicted = (_prediction(answer["labels"], domain)["label"] for answer in answers)
        return [domain.sentence(labels if domain.multi_label else [labels]) for labels in predicted]

    def postprocess(self, output: dict, domain: str | None = None, top_k: int | None = None) -> Any:
        settings, results = self.model.settings(domain), []
        for window, answer in zip(output["windows"], output["answers"], strict=True):
            result = answer | {"labels": answer["labels"][:top_k]}
            if not output["is_cut"]:
                return result["labels"] if len(result) == 1 else result
            results.append(window.place | _prediction(answer["labels"], settings) | result)
        return results


def _context(example: dict, domain: Domain) -> Any:
    """The context that was given, or else that of the series' row."""
    row, columns = example["row"], domain.context_columns
    if example["context"] is not None or not row:
        return example["context"]
    if absent := [column for column in columns if column not in row]:
        raise Refusal(
            f"The model reads the context columns {columns}, and the row lacks {absent}. Add them, with None "
            "where a value is unknown, or pass `context`."
        )
    context = {column: row[column] for column in columns}
    for column in context.keys() & example["class_names"].keys():
        context[column] = dict(enumerate(example["class_names"][column])).get(context[column])
    return context


def _ranked(scores: list[float], domain: Domain) -> list[dict]:
    pairs = sorted(zip(domain.labels, scores, strict=True), key=lambda pair: -pair[1])
    return [{"label": label, "score": score} for label, score in pairs]


def _prediction(ranked: list[dict], domain: Domain) -> dict[str, Any]:
    """The best label and its score or, where a series can have several, lists of those above 0.5."""
    if not domain.multi_label:
        return ranked[0]
    return {key: [entry[key] for entry in ranked if entry["score"] > 0.5] for key in ("label", "score")}
