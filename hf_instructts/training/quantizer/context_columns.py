"""Tell the kinds of context apart, and find what the series has to say beside them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd

from ...core.cells import as_number, is_missing
from ...data.labelled import LabelledSeries
from ...models.quantizer.configuration_quantizer import InstructTSQuantizerConfig
from ...models.quantizer.context import context_inputs, level_of
from ...models.quantizer.words import count_runs
from .ridge import RidgeFit, fit_ridge

MOST_KNOTS, ROWS_PER_KNOT = 33, 10
MOST_LEVELS, ROWS_PER_LEVEL = 256, 5
LONGEST_LEVEL = 3  # words, on average. Longer values are sentences, which may come worded otherwise
COMPONENTS_PER_COLUMN = 4
MAX_INTERACTIONS = 64
RIDGE_FOLDS, RIDGE_PENALTIES = 50, (0.3, 2.0)


def describe_columns(contexts: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The numbers and categories among the context, as a quantizer's config lists them. The rest is free text."""
    columns: list[dict[str, Any]] = []
    for name in contexts[0]:
        cells = [context[name] for context in contexts if not is_missing(context[name])]
        numbers, levels = list(map(as_number, cells)), Counter(map(level_of, cells))
        is_short = sum(len(str(level).split()) for level in levels) <= LONGEST_LEVEL * len(levels)
        is_few = len(levels) <= min(MOST_LEVELS, max(2, len(cells) / ROWS_PER_LEVEL))
        is_numeric = None not in numbers and not any(isinstance(cell, bool) for cell in cells)
        # Digits as text, such as a ward's "07", are names unless they are too many for that.
        if cells and is_numeric and not (is_few and isinstance(cells[0], str)):
            columns.append({"name": name, "knots": _knots(np.array(numbers, float))})
        elif is_short and is_few:
            columns.append({"name": name, "levels": sorted(map(str, levels))})
    return columns


def _knots(numbers: np.ndarray) -> list[float]:
    """Evenly spaced quantiles, short of the extremes, which are often faults and would each show one row's value."""
    distinct = np.unique(numbers := numbers[np.isfinite(numbers)])
    count = int(np.clip(len(numbers) // ROWS_PER_KNOT, 3, MOST_KNOTS))
    if len(distinct) <= count:
        return distinct.tolist() or [0.0]
    knots = np.unique(np.quantile(numbers, np.linspace(0, 1, 2 * count + 1)[1::2]))
    return (knots if len(knots) > count / 4 else np.unique([*knots, *_knots(distinct)])).tolist()  # mostly one value


def context_targets(rows: LabelledSeries, config: InstructTSQuantizerConfig) -> list[np.ndarray]:
    """Two sets of `(rows, targets)` for the series to predict, beside the labels. Each has mean zero.

    The first is what the context leaves open of the labels. Without the context's part, which to the series is noise,
    few rows are enough to learn the series' own.

    The second is the products of labels and context. A label can depend on the series in a way that shows only within
    each context: "fast" may be normal for a child and abnormal for an adult. The label alone is then unpredictable
    from the series, but these products are not.
    """
    columns = [context_inputs([column], rows.contexts).float() for column in config.context or []]
    columns = [(inputs - inputs.nanmean(0)).nan_to_num() for inputs in columns]
    columns += [count_runs([name], rows.contexts) for name in config.text_columns or []]
    labels = rows.targets - rows.targets.mean(0)
    left_open = labels - fit_jointly(columns, labels).held_out.numpy()
    context = np.hstack([part.numpy() @ directions(part.numpy(), COMPONENTS_PER_COLUMN) for part in columns])
    if context.shape[1] * labels.shape[1] > MAX_INTERACTIONS:
        context = context @ directions(context, max(1, MAX_INTERACTIONS // labels.shape[1]))
    products = (labels[:, :, None] * (context - context.mean(0))[:, None, :]).reshape(len(rows), -1)
    return [targets - targets.mean(0) for targets in (left_open, products)]


def fit_jointly(groups: Sequence[torch.Tensor], targets: np.ndarray) -> RidgeFit:
    """One ridge regression on groups of `(rows, features)`, which count alike however many features they have."""
    groups = [group.float() for group in groups if group.numel()]
    sizes = torch.cat(
        [group.var(0, correction=0).sum().sqrt().clamp_min(1e-3).expand(group.shape[1]) for group in groups]
    )
    centred, folds = torch.from_numpy(targets - targets.mean(0)).float(), torch.arange(len(targets)) % RIDGE_FOLDS
    [fit] = fit_ridge(torch.cat(groups, 1) / sizes, [centred], folds, RIDGE_PENALTIES, standardise=False)
    return RidgeFit(fit.weight / sizes[:, None], fit.bias, fit.held_out)


def directions(values: np.ndarray, count: int) -> np.ndarray:
    """The `(columns, count)` principal directions of `(rows, columns)`, scaled to give the first unit variance."""
    if not values.size:
        return np.zeros((values.shape[1], count))
    _, sizes, right = randomized_svd(values - values.mean(0), min(count, *values.shape), random_state=0)
    found = right.T * (sizes > 1e-4) * len(values) ** 0.5 / max(sizes[0], 1e-4)
    return np.pad(found, ((0, 0), (0, count - len(sizes))))
