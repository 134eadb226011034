"""A judge of which statements hold for a series. It shares no weights, and no architecture, with any editor."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from ..data.features import BLOCK_VALUES, signal_features
from ..data.series_column import SeriesColumn, sample_rows
from ..models.editor.windows import fill_gaps

JUDGED_ROWS = 20_000


class Judge:
    """Gradient boosting on signal statistics, a classifier for each attribute.

    Args:
        series: Real `(channels, time)` series to learn from. Of more than `JUDGED_ROWS`, a sample is taken.
        levels: Shape `(series, attributes)`: a statement's index, or -1 for unsaid.
    """

    def __init__(self, series: Sequence[np.ndarray], levels: np.ndarray) -> None:
        sample = sample_rows(len(series), JUDGED_ROWS)
        series, levels = SeriesColumn.of(series).select(sample), levels[sample]
        self.length = int(np.median(series.lengths))
        features = self._features(series)
        self.classifiers = [
            HistGradientBoostingClassifier(
                max_iter=60,
                max_leaf_nodes=15,
                min_samples_leaf=min(20, 1 + len(series) // 20),
                learning_rate=0.15,
                l2_regularization=1,
                max_features=0.3,
                early_stopping=False,
                random_state=0,
            ).fit(features, column)
            for column in levels.T
        ]

    def __call__(self, series: Sequence[np.ndarray], num_statements: int) -> np.ndarray:
        """Probabilities of shape `(series, attributes, num_statements + 1)`, in which index -1 is unsaid."""
        features = self._features(series)
        probabilities = np.zeros((len(series), len(self.classifiers), num_statements + 1))
        for attribute, classifier in enumerate(self.classifiers):
            classes = classifier.classes_
            probabilities[:, attribute, classes] = classifier.predict_proba(features) if len(classes) > 1 else 1
        return probabilities

    def _features(self, series: Sequence[np.ndarray]) -> np.ndarray:
        resampled, features = (self._resampled(fill_gaps(values)) for values in series), []
        while block := list(islice(resampled, max(1, BLOCK_VALUES // self.length))):
            features.append(signal_features(np.stack(block)))
        return np.concatenate(features)

    def _resampled(self, values: np.ndarray) -> np.ndarray:
        # Nearest values, since interpolating would smooth away the noise that may be what is judged.
        return values[:, np.linspace(0, values.shape[1] - 1, self.length).round().astype(int)]
