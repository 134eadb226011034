"""`TimeSeriesClassifier`: the classifier as a scikit-learn estimator."""

import io
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .core.errors import Refusal, calling_options
from .data.in_memory import read_contexts, read_rows, read_targets, split_table, step_names
from .data.labelled import LabelledSeries
from .data.series_column import SeriesColumn
from .evaluation.classification import predictions
from .models.classifier.familiarity import check_rows
from .models.classifier.modeling_classifier import InstructTSClassifier, PromptMemo
from .pipelines.classification import KEPT_ANSWERS
from .pipelines.loading import load_checkpoint
from .training.readout import fit_readout_classifier
from .training.runs.files import holds_model, staged
from .training.runs.flags import as_flags
from .training.runs.output import bars_on_terminals_only
from .training.sampling import chunks_by_length

DOMAIN = "series"
AUTO = "auto"
OPTION_NAMES = {
    "--window": "the pipeline and a `window` of",
    "--allow-unfamiliar": "set allow_unfamiliar=True",
    "--context_columns": "`context`",
}
OWN_FLAGS = ("output_dir", "label_column", "context_columns", "group_column", "push_to_hub")


class TimeSeriesClassifier(ClassifierMixin, BaseEstimator):
    """Classifies series, with or without context such as an age or a note.

    Without context it fits the quantizer's readout alone, in seconds and with no download. With context, or when a
    language model is named, it goes on to train that, exactly as `instructts train classifier` does.

    Args:
        language_model: A causal language model's Hub id or folder. `"auto"` is GPT-2 where there is context, and none
            otherwise. `None` is the readout alone, which knows free text only by the words that training had.
        context_columns: The columns of `X` that are context, where `X` is a table with a `series` column. Context
            that lies in `X` goes through cross-validation by itself. A `context` argument takes its place.
        num_filters: The readout's filters for each view and dilation, a multiple of 8: 64, or 32 for one channel.
        training_args: Flags of `instructts train classifier` for the language model, such as `{"num_layers": 6}`.
        allow_unfamiliar: Whether to take series whose length or units are far from training's.
        verbose: Whether training a language model prints its phases and losses.
        random_state: Draws the filters, the validation rows and the order of training.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        model_: The fitted `InstructTSClassifier`, which a pipeline takes as its `model`.
        feature_names_in_: The columns of `X`, if it was a table with a named column for each time step.
        report_: Figures on held-out training rows, for the whole model and without each of its inputs and parts.

    Example:
        >>> model = TimeSeriesClassifier().fit(windows, activities)  # (rows, channels, time), (rows,)
        >>> model.predict(new_windows)
        >>> model.save_pretrained("out/har")
    """

    def __init__(
        self,
        language_model: str | os.PathLike | None = AUTO,
        *,
        context_columns: Sequence[str] | None = None,
        num_filters: int | None = None,
        training_args: Mapping[str, Any] | None = None,
        allow_unfamiliar: bool = False,
        verbose: bool = True,
        random_state: int | np.random.RandomState | None = 42,
    ) -> None:
        self.language_model = language_model
        self.context_columns = context_columns
        self.num_filters = num_filters
        self.training_args = training_args
        self.allow_unfamiliar = allow_unfamiliar
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, context: Any = None, groups: Any = None) -> Self:
        """Learn from labelled series.

        Args:
            X: Of shape `(rows, time)` or `(rows, channels, time)`; a list or column of series of any lengths; or a
                table with a `series` column. NaN is a gap.
            y: A label for each row; or, where a row can have several, a 0 or 1 for each of `(rows, labels)`.
            context: A `DataFrame`, a dict of columns, or a list with a dict or a text for each row.
            groups: What rows have in common, such as a patient. They are held out together, as new data will be.
        """
        series, contexts = self._read(X, context)
        classes, targets, multi_label = read_targets(y, len(series))
        if groups is not None and len(groups := np.asarray(groups, object).tolist()) != len(series):
            raise Refusal(f"There are {len(series):,} series and {len(groups):,} groups.")
        rows = LabelledSeries(series, classes.tolist(), targets, multi_label, contexts, groups)
        seed = self.random_state
        seed = int(seed) if isinstance(seed, int | np.integer) else int(check_random_state(seed).randint(2**31))
        with bars_on_terminals_only():
            if self.language_model is None or (self.language_model == AUTO and not contexts[0]):
                if self.training_args:
                    raise Refusal("`training_args` are for a language model. Name one as `language_model`.")
                self.model_, self.report_ = fit_readout_classifier(rows, DOMAIN, self.num_filters, seed)
            else:
                with redirect_stdout(sys.stdout if self.verbose else io.StringIO()):
                    self.model_, self.report_ = self._train_language_model(rows, seed)
        self.classes_, self.n_features_in_ = classes, int(series.lengths.max())
        if names := step_names(X):
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def predict(self, X: Any, context: Any = None) -> np.ndarray:
        """Each row's label; or, where a row can have several, a 0 or 1 for each of `(rows, labels)`."""
        probabilities = self.predict_proba(X, context)
        if self.model_.config.domain().multi_label:
            return predictions(probabilities, multi_label=True).astype(int)
        return self.classes_[probabilities.argmax(1)]

    def predict_proba(self, X: Any, context: Any = None) -> np.ndarray:
        """The pipeline's scores, of shape `(rows, labels)`: calibrated, and less sure for unfamiliar series."""
        check_is_fitted(self)
        model, domain, memo = self.model_, self.model_.settings(), PromptMemo(KEPT_ANSWERS)
        if (names := step_names(X)) and names != list(known := getattr(self, "feature_names_in_", names)):
            raise Refusal(
                f"The columns of X are not those that were fitted, {known[0]!r} to {known[-1]!r}, in that order. If "
                "they are the time steps all the same, pass X.to_numpy()."
            )
        series, contexts = self._read(X, context, domain.context_columns)
        model.quantizer().check_channels(series[0])
        probabilities = np.empty((len(series), len(domain.labels)))
        with calling_options(OPTION_NAMES), torch.inference_mode(), bars_on_terminals_only():
            if not self.allow_unfamiliar:
                check_rows(domain, series)
            for rows, part in chunks_by_length(series, "Classifying"):
                logits = model.label_logits(part, [contexts[row] for row in rows], memo=memo)
                probabilities[rows] = model.temper(model.probabilities(logits), part).numpy()
        return probabilities

    def score(self, X: Any, y: Any, sample_weight: Any = None, context: Any = None) -> float:
        """The accuracy."""
        return accuracy_score(y, self.predict(X, context), sample_weight=sample_weight)

    def save_pretrained(self, save_directory: str | os.PathLike, overwrite: bool = False) -> None:
        """Write a checkpoint for the pipeline, `AutoModel`, the commands and `from_pretrained`."""
        check_is_fitted(self)
        if holds_model(folder := Path(save_directory)) and not overwrite:
            raise Refusal(f"{folder} already holds a model. Choose another folder, or pass overwrite=True.")
        with bars_on_terminals_only(), staged(folder) as staging:
            self.model_.save_pretrained(staging)

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike, **parameters: Any) -> Self:
        """A fitted estimator from a classifier's folder or Hub id. `parameters` are those of the constructor."""
        model = load_checkpoint(os.fspath(name), "from_pretrained", InstructTSClassifier)
        domain, config = model.settings(), model.config
        own = {  # so that a clone is fitted to the same inputs, and with the same parts
            "language_model": (config.backbone or AUTO) if config.has_language_model else None,
            "context_columns": domain.context_columns or None,
            "num_filters": domain.quantizer["num_filters"],
        }
        estimator = cls(**own | parameters)
        estimator.model_, estimator.classes_ = model, np.array(domain.labels)
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = tags.classifier_tags.multi_label = True
        return tags

    def _read(self, X: Any, context: Any, known: Sequence[str] = ()) -> tuple[SeriesColumn, list[dict[str, Any]]]:
        """The series and their contexts. `known` are the columns of a fitted model."""
        named = [self.context_columns] if isinstance(self.context_columns, str) else self.context_columns
        cells, table = split_table(X, columns := list(known or named or []))
        series = read_rows(cells)
        contexts = read_contexts(table if context is None else context, len(series), columns)
        if absent := [name for name in columns if name not in contexts[0]]:
            raise Refusal(
                f"The context {absent} is not given. Put it in X, beside a `series` column, as cross-validation "
                "needs; or pass `context`. None stands for what is unknown."
            )
        return series, contexts

    def _train_language_model(self, rows: LabelledSeries, seed: int) -> tuple[InstructTSClassifier, pd.DataFrame]:
        from .training import classifier as recipe  # only now, as importing TRL takes seconds

        flags: dict[str, Any] = {"seed": seed, "num_filters": self.num_filters, "dataset_name": DOMAIN}
        flags["model_name_or_path"] = None if self.language_model == AUTO else self.language_model
        if taken := sorted({*flags, *OWN_FLAGS} & set(self.training_args or {})):
            raise Refusal(f"`training_args` cannot set {taken}, which the estimator's own arguments give.")
        with tempfile.TemporaryDirectory() as folder:
            argv = as_flags({**flags, **(self.training_args or {}), "output_dir": folder})
            run = recipe.start_run(argv, "training_args", recipe.default_steps, answers=True, loaded={DOMAIN: rows})
            [report] = recipe.train_classifier(run).parts.values()
        return run.model, report
