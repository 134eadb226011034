"""The part of the readout that weighs a series' scores together with the numbers and categories of its context."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from ...core.cells import as_number, is_missing, spell
from ...core.errors import Refusal
from .configuration_quantizer import InstructTSQuantizerConfig

# The first two are part of the checkpoint format.
MOST_DIRECTIONS = 16  # of the label logits that count anew
MOST_FACTORS = 8  # directions of the context that count in products with the context scores
NAMED_LEVELS = 10
Context = Mapping[str, Any]


def level_of(value: Any) -> str | None:
    """The name that a category is known by, or `None` for an empty cell."""
    return None if is_missing(value) else spell(value).casefold()


def count_inputs(column: Mapping[str, Any]) -> int:
    """How many columns `context_inputs` gives for one of the config's `context`."""
    return len(column["knots"]) if "knots" in column else len(column["levels"]) + 1


def context_inputs(columns: Sequence[Mapping[str, Any]], contexts: Sequence[Context]) -> torch.Tensor:
    """Each context as a row of numbers from 0 to 1: for each column its value, NaN if unknown, and whether it is.

    A number is a ramp from each knot to the next, so one beyond all knots counts as the outermost. A category is a 1
    for its level. One that training never met is unknown.
    """
    parts = [np.zeros((len(contexts), 0))]
    for column in columns:
        cells = [context.get(column["name"]) for context in contexts]
        if "knots" in column:
            numbers, knots = np.array([_number(cell, column["name"]) for cell in cells]), np.array(column["knots"])
            values = ((numbers[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
            is_unknown = np.isnan(numbers)
        else:
            places = {level: place for place, level in enumerate(column["levels"])}
            found = np.array([places.get(level_of(cell), -1) for cell in cells])
            values, is_unknown = found[:, None] == np.arange(len(places)), found < 0
            if places and is_unknown.all() and not all(map(is_missing, cells)):
                name, known = column["name"], column["levels"][:NAMED_LEVELS]
                warnings.warn(
                    f"The context {name!r} counts as unknown. Training had values like {known}.", stacklevel=2
                )
        parts += [np.where(is_unknown[:, None], np.nan, values), is_unknown[:, None]]
    return torch.from_numpy(np.concatenate(parts, 1))


def _number(cell: Any, name: str) -> float:
    if (number := as_number(cell)) is None:
        raise Refusal(f"The context {name!r} was a number in training, and is {spell(cell)[:40]!r}.")
    return number


class ContextReadout(nn.Module):
    """A logistic regression on a series' scores, on its context, and on products of the two."""

    means: torch.Tensor
    directions: torch.Tensor
    factors: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor

    def __init__(self, config: InstructTSQuantizerConfig) -> None:
        super().__init__()
        self.columns, self.num_labels = config.context or [], config.num_labels_seen
        inputs, directions = sum(map(count_inputs, self.columns)), min(self.num_labels, MOST_DIRECTIONS)
        self.num_factors = config.num_context_scores
        self.register_buffer("means", torch.zeros(inputs))
        scores = self.num_labels + config.num_context_scores
        self.register_buffer("directions", torch.zeros(scores + 1, directions + self.num_factors))
        self.register_buffer("factors", torch.zeros(inputs, min(inputs, MOST_FACTORS)))
        terms = directions + inputs + self.num_factors * (1 + self.factors.shape[1])
        self.register_buffer("weight", torch.zeros(terms, self.num_labels))
        self.register_buffer("bias", torch.zeros(self.num_labels))

    def centred(self, contexts: Sequence[Context]) -> torch.Tensor:
        """The `(batch, inputs)` of contexts, less their means in training. What is unknown counts as the mean."""
        return (context_inputs(self.columns, contexts) - self.means.cpu()).nan_to_num()

    def terms(self, scores: torch.Tensor, inputs: torch.Tensor) -> list[torch.Tensor]:
        """From `(batch, scores)` and `centred` contexts, the terms of either alone, and their products."""
        directions = self.directions.cpu().double()
        series = scores @ directions[:-1] + directions[-1]
        products = series[:, -self.num_factors :, None] * (inputs @ self.factors.cpu().double())[:, None]
        return [torch.cat([series, inputs], 1), products.flatten(1)]

    def forward(self, scores: torch.Tensor, contexts: Sequence[Context]) -> torch.Tensor:
        """The `(batch, scores)` with what the contexts add to their label logits."""
        terms = torch.cat(self.terms(scores, self.centred(contexts)), 1)
        logits = scores[:, : self.num_labels] + terms @ self.weight.cpu().double() + self.bias.cpu()
        return torch.cat([logits, scores[:, self.num_labels :]], 1)
