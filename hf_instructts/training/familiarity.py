"""Record what a domain's training series are like, so that the pipeline can tell when a series is unlike them."""

import math
import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from ..core.arrays import stack_by_length
from ..data.labelled import LabelledSeries
from ..models.classifier.familiarity import NUM_TRAITS, distances, measure_traits, typical_sizes
from ..models.classifier.modeling_classifier import InstructTSClassifier
from .sampling import chunks

SAMPLED_ROWS = 2048
MOST_KINDS, ROWS_PER_KIND = 8, 30
FEWEST_ROWS = 8  # of a kind, whose mean must not give a row away
FOLDS = 4
USUAL_SHARE = 0.95  # of held-out rows lie within a distance of 1
TOLERANCE = 0.05  # in any trait, however alike the rows are: 5% of a size, or of the channel's spread for its level


def record_training_series(model: InstructTSClassifier, name: str, rows: LabelledSeries, seed: int) -> None:
    """Add these rows' lengths, sizes and kinds to those that the domain `name` knows."""
    domain, index = model.config.domain(name), model.config.domain_index(name)
    lengths = [*domain.lengths, *np.unique(rows.series.lengths).tolist()]
    least, most = np.array(domain.sizes or [[None, None]] * rows.series.num_channels, float).T
    peak = np.nan if domain.least_peak is None else domain.least_peak
    for _, part in chunks(rows.series, "Measuring series"):
        sizes = np.concatenate([typical_sizes(values) for _, values in stack_by_length(part)])
        least, most = np.fmin(least, np.fmin.reduce(sizes)), np.fmax(most, np.fmax.reduce(sizes))
        peak = np.fmin(peak, np.fmin.reduce(np.fmax.reduce(sizes, 1)))
    bounds, counts = zip(least, most, strict=True), rows.targets.sum(0) + 1
    model.update_domain(
        name,
        lengths=[min(lengths), round(np.median(rows.series.lengths)), max(lengths)],
        sizes=[list(map(_rounded, ends)) for ends in bounds],
        least_peak=_rounded(peak),
        label_shares=(counts / (len(rows) + 2 if rows.multi_label else counts.sum())).tolist(),
    )
    rows = rows.select(_balanced_sample(rows.targets, seed))
    if len(rows) * (FOLDS - 1) // FOLDS >= FEWEST_ROWS:
        parts = chunks(rows.series, "Measuring series")
        traits = np.concatenate([measure_traits(model.quantizer(name).scale(part)) for _, part in parts])
        centres, whitening = _fit_kinds(traits)
        count = model.familiarities[index].add(centres, whitening / _usual_distance(traits, rows.targets))
        model.update_domain(name, num_kinds=count)


def _rounded(size: float) -> float | None:
    return None if math.isnan(size) else float(f"{size:.2g}")


def _balanced_sample(targets: np.ndarray, seed: int) -> np.ndarray:
    """Rows in random order, with as many of a rare label as of a common one, or all that it has."""
    order = np.random.default_rng(seed).permutation(len(targets))
    members = np.c_[targets, ~targets.any(1)][order]
    share = math.ceil(SAMPLED_ROWS / members.any(0).sum())
    return order[(members & (members.cumsum(0) <= share)).any(1)]


def _fit_kinds(traits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cluster `(rows, channels, traits)`, and return the centres and the whitening that `distances` takes."""
    is_known = ~np.isnan(traits)
    means = np.nansum(traits, 0) / is_known.sum(0).clip(1)
    traits = np.where(is_known, traits, means)
    variances = traits.var(0) + TOLERANCE**2
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct rows than kinds
        clusters = KMeans(min(max(len(traits) // ROWS_PER_KIND, 1), MOST_KINDS), n_init=1, random_state=0)
        kinds = clusters.fit_predict((traits / variances**0.5).reshape(len(traits), -1))
    centres, covariances = [], []
    for kind in np.flatnonzero(np.bincount(kinds) >= FEWEST_ROWS):
        members = traits[kinds == kind]
        centres.append(members.mean(0))
        scatter = np.einsum("rci,rcj->cij", members - centres[-1], members - centres[-1])
        # As if one more row were as varied as all kinds together.
        prior = (variances / len(members) + TOLERANCE**2)[..., None] * np.eye(NUM_TRAITS)
        covariances.append(scatter / len(members) + prior)
    return np.stack(centres), np.linalg.inv(np.linalg.cholesky(covariances))


def _usual_distance(traits: np.ndarray, targets: np.ndarray) -> float:
    """The distance from the others' kinds within which most rows lie, and half of those of even the rarest label."""
    folds, found = np.arange(len(traits)) % FOLDS, np.empty(len(traits))
    for fold in range(FOLDS):
        found[folds == fold] = distances(traits[folds == fold], *_fit_kinds(traits[folds != fold]))
    by_label = [np.median(found[has_label]) for has_label in targets.T if has_label.any()]
    return float(max(1, np.quantile(found, USUAL_SHARE), *by_label))
