"""What mattered for a label: each channel, stretch and context value is hidden in turn, and the model asked again."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import torch

from ..core.cells import is_missing
from ..models.classifier.context import read_context
from ..models.classifier.modeling_classifier import InstructTSClassifier
from .base import VALUES_PER_BATCH
from .classification_inputs import Window

STRETCHES = 8  # that fit end to end into a series
# One filling gives a coarse answer. Noise is drawn once for each of these, which are its sizes
# in a hidden channel, as shares of that channel's spread in training.
_LOUDNESSES = (0.1, 0.2, 0.3, 0.4)
_REACH = 2  # points on each side, in the median that gives a level. It ignores a spike, and keeps a shift in place
_NOISE_PER_STEP = 1.048  # the deviation of white noise, over the median size of its steps

Case = tuple[np.ndarray, Any]  # `(channels, time)` values and their context


class Occlusion:
    """How far each label's log-odds fall when a part of one series, or of its context, is hidden.

    Args:
        model: The classifier.
        domain: Which of its domains answers.
        window: The series.
        context: As the pipeline takes it.
        names: The channels' names, if they have any.
    """

    def __init__(
        self, model: InstructTSClassifier, domain: str | None, window: Window, context: Any, names: list[str] | None
    ) -> None:
        self._model, self._domain, self._window = model, domain, window
        self._settings, values = model.settings(domain), window.values
        self._names: Iterable[str | int] = names if names else range(len(values))
        self._spans = _spans(values)
        self._contexts = _hidden_contexts(read_context(self._settings, context), self._settings.context_columns)
        centre, scale = model.quantizer(domain).get_scaling()
        fillings = ((filled, context) for filled in _fillings(values, centre, scale, self._spans))
        present = self._log_odds([(values, context), *((values, rest) for _, rest in self._contexts)])
        hidden = self._log_odds(fillings).reshape(len(values) + len(self._spans), len(_LOUDNESSES), -1).mean(1)
        self._falls = present[0] - np.concatenate([hidden, present[1:]])  # (channels + spans + contexts, labels)

    def explain(self, label: Any) -> dict[str, Any]:
        """The channels, stretches and context values, each with its `importance` for a label, largest first."""
        falls = iter(self._falls[:, self._settings.labels.index(label)].tolist())
        channels = [{"channel": name, "importance": next(falls)} for name in self._names]
        spans = [{"span": span, "importance": next(falls)} for span in self._spans]
        context = [{"column": column, "importance": next(falls)} for column, _ in self._contexts]
        stretches, taken = [], np.zeros(self._window.values.shape[1], bool)
        for entry in _ranked(spans):  # of two that overlap, the more important one stays
            start, stop = entry.pop("span")
            if not taken[start:stop].any():
                taken[start:stop] = True
                stretches.append(self._window.locate(start, stop) | entry)
        return {"label": label, "channels": _ranked(channels), "stretches": stretches, "context": _ranked(context)}

    def _log_odds(self, cases: Iterable[Case]) -> np.ndarray:
        """Of shape `(cases, labels)`: calibrated, but not tempered, which would count mere oddness as evidence."""
        model, domain, remaining, batches = self._model, self._domain, iter(cases), []
        size = max(1, min(model.series_per_batch, VALUES_PER_BATCH // self._window.values.size))
        while batch := list(islice(remaining, size)):
            series, contexts = zip(*batch, strict=True)
            batches.append(model.label_logits(series, contexts, domain))
        logits = torch.cat(batches)
        return (logits if self._settings.multi_label else _against_the_rest(logits)).numpy()


def _against_the_rest(logits: torch.Tensor) -> torch.Tensor:
    """The log-odds of `(cases, labels)` logits of exclusive labels, exact even where a probability rounds to 1."""
    nothing = torch.full_like(logits[:, :1], -torch.inf)
    before = torch.cat([nothing, logits[:, :-1]], 1).logcumsumexp(1)
    after = torch.cat([logits[:, 1:], nothing], 1).flip(1).logcumsumexp(1).flip(1)
    return logits - torch.logaddexp(before, after)


def _ranked(entries: list[dict]) -> list[dict]:
    return sorted(entries, key=lambda entry: -entry["importance"])


def _hidden_contexts(context: Mapping[str, Any] | str, columns: list[str]) -> list[tuple[str, Any]]:
    """For each known value, its column and the context in which it is unknown. Free text is one value."""
    if isinstance(context, Mapping):
        known = {name: value for name, value in context.items() if not is_missing(value)}
        return [(str(name), known | {name: None}) for name in known]
    return [(", ".join(columns), None)]


def _spans(values: np.ndarray) -> list[tuple[int, int]]:
    """The starts and stops of the stretches to hide. They overlap by half, and each holds a value."""
    length = values.shape[1]
    width = math.ceil(length / STRETCHES)
    starts = (*range(0, length - width, math.ceil(width / 2)), length - width)
    return [(start, start + width) for start in starts if not np.isnan(values[:, start : start + width]).all()]


def _fillings(
    values: np.ndarray, centre: np.ndarray, scale: np.ndarray, spans: list[tuple[int, int]]
) -> Iterator[np.ndarray]:
    """`(channels, time)` values with each channel hidden, and then each span, once for each draw. Gaps stay gaps.

    A channel becomes noise around its centre in training, which keeps neither its level, its shape nor its roughness.
    A span is bridged, with noise like each channel's own: a smooth piece would be a feature itself. `centre` and
    `scale` are the quantizer's, of shape `(channels, 1)`.
    """
    random = np.random.default_rng(0)  # the same series always gets the same explanation
    draws = np.where(np.isnan(values), np.nan, random.standard_normal((len(_LOUDNESSES), *values.shape)))
    for channel in range(len(values)):
        for loudness, noise in zip(_LOUDNESSES, draws, strict=True):
            filled = values.copy()
            filled[channel] = centre[channel] + loudness * scale[channel] * noise[channel]
            yield filled
    steps = [np.abs(np.diff(line[~np.isnan(line)])) for line in values]
    sizes = np.array([[_NOISE_PER_STEP * np.median(step) if len(step) else 0] for step in steps])
    for start, stop in spans:
        bridged = np.array([_bridged(line, start, stop) for line in values])
        for noise in draws:
            filled = bridged.copy()
            filled[:, start:stop] += sizes * noise[:, start:stop]
            yield filled


def _bridged(line: np.ndarray, start: int, stop: int) -> np.ndarray:
    """A `(time,)` channel in which nothing happens during a span: a straight line joins the levels at its ends.

    That alone would leave a level shift in place, as a ramp. So the two sides are first moved together, by as much
    as both the span's ends and the whole sides differ. The flank of a dip or a wave thus moves next to nothing.
    """
    known, line = np.flatnonzero(~np.isnan(line)), line.copy()
    first, end = known.searchsorted([start, stop])
    if first == end:
        return line
    before, after = known[:first], known[end:]
    early, late = (np.median(line[known[max(at - _REACH, 0) : at + _REACH + 1]]) for at in (first, end - 1))
    if len(before) and len(after):
        # The smaller of the two differences, or none if their signs differ.
        shift = np.median([late - early, np.median(line[after]) - np.median(line[before]), 0])
        line[after] -= shift
        line[start:stop] = np.interp(np.arange(start, stop), known[[first, end - 1]], [early, late - shift])
        return line + shift * len(after) / (len(before) + len(after))  # which keeps the mean
    line[start:stop] = early if len(before) else late
    return line
