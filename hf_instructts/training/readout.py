"""A classifier that is a readout alone: fitted in closed form, with no language model."""

import numpy as np
import pandas as pd

from ..data.labelled import LabelledSeries
from ..data.splits import hold_out_labelled
from ..models.classifier.configuration_classifier import Domain
from ..models.classifier.modeling_classifier import InstructTSClassifier
from .encoded import EncodedSeries
from .familiarity import record_training_series
from .labelled_arguments import ColumnArguments, QuantizerArguments
from .quantizer import new_quantizer
from .quantizer.summary import fit_summary, fitted_rows
from .scoring import Scorer


def fit_readout_classifier(
    rows: LabelledSeries, name: str, num_filters: int | None, seed: int
) -> tuple[InstructTSClassifier, pd.DataFrame]:
    """The classifier, whose domain is called `name`, and its figures on held-out rows as `Scorer.parts` gives them."""
    columns = ColumnArguments(context_columns=list(rows.contexts[0]))
    quantizer = new_quantizer(rows.series, rows, QuantizerArguments(num_patches=0, num_filters=num_filters), columns)
    model = InstructTSClassifier.without_language_model()
    model.add_domain(Domain(name, rows.labels, rows.multi_label, columns.context_columns, readout_share=1), quantizer)
    is_held = np.ones(len(rows), bool)  # every series has held-out scores, but the context's weights need rows apart
    if columns.context_columns:
        is_held = hold_out_labelled(rows.targets, columns.validation_fraction, groups=rows.groups, seed=seed)
    scores, fitted = fit_summary(quantizer, rows, is_held, seed), fitted_rows(rows)
    record_training_series(model, name, rows, seed)
    encoded = EncodedSeries(rows.select(fitted), quantizer, [[]] * len(fitted), scores)
    return model, Scorer(model, name).parts(encoded.select(np.flatnonzero(is_held[fitted])))
