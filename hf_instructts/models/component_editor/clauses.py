"""From the network's scores for each word to the clauses of an instruction."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.special import log_expit, log_softmax

from .configuration_component_editor import EVENTS

# Readings that change a series in the same direction. Doubt among them is no reason to refuse.
_ALIKE = [
    {"noise.smooth", "noise.remove", "noise.less", "noise.low"},
    {"noise.add", "noise.more", "noise.have"},
    {"trend.add", "trend.add_up", "trend.have_up"},
    {"trend.add_down", "trend.have_down"},
    {"season.add", "season.have"},
    {"values.cap", "values.floor", "values.clip"},
    {"other", "other.resample", "other.forecast", "other.crop"},
    {"shift.add", "shift.add_up", "shift.have_up", "level.up"},
    {"shift.add_down", "shift.have_down", "level.down"},
    *({f"{part}.add", f"{part}.add_many", f"{part}.have"} for part in EVENTS),
    *(
        {f"{a}.{action}", f"{b}.{action}"}
        for a, b in (("spike", "peak"), ("dip", "trough"))
        for action in ("more", "less")
    ),
]
_BACKGROUND = {"context", "all.keep"}


@dataclass(frozen=True)
class Detail:
    """Words with a role, such as an amount or a place, at characters `start:stop` of the instruction."""

    role: str
    start: int
    stop: int
    shared: bool = False


@dataclass(frozen=True)
class Clause:
    """One request, at characters `start:stop` of the instruction."""

    label: str
    start: int
    stop: int
    details: tuple[Detail, ...] = ()
    confidence: float = 1.0
    rival: str = "other"  # the likeliest label that would do something else


def decode_clauses(
    scores: np.ndarray, words: np.ndarray, labels: list[str], roles: list[str]
) -> tuple[list[Clause], float]:
    """The most probable division into labelled clauses, and the narrowest margin by which anything was decided.

    Args:
        scores: Logits of shape `(words, labels + roles + 2)`; the last two say "starts a clause" and "is shared".
        words: The characters that each word covers, of shape `(words, 2)`.
        labels: The names of the label outputs.
        roles: The names of the role outputs.
    """
    label_scores = log_softmax(scores[:, : len(labels)], axis=1)
    role_ids, shared = scores[:, len(labels) : -2].argmax(1), scores[:, -1]
    segments, margin = _segments(label_scores, scores[:, -2])
    probabilities = np.array([np.exp(label_scores[a:b]).mean(0) for a, b in segments])
    chosen = [labels[best] for best in probabilities.argmax(1)]
    margin = min(margin, _lead(probabilities), _lead(scores[:, len(labels) : -2]))
    clauses = []
    for index, ((first, last), label) in enumerate(zip(segments, chosen, strict=True)):
        details = []
        for role, run in groupby(range(first, last), key=lambda word: roles[role_ids[word]]):
            if role:
                run_words = list(run)
                start, stop = int(words[run_words[0], 0]), int(words[run_words[-1], 1])
                sharing = float(shared[run_words].mean())
                details.append(Detail(role, start, stop, sharing > 0))
                margin = min(margin, abs(sharing))
        harmless = _same_effect(label, chosen[max(index - 1, 0) : index] + chosen[index + 1 : index + 2])
        if label == "trend.remove" and not any(detail.role in ("period", "duration") for detail in details):
            harmless = harmless | {"filter.highpass"}  # with no cut-off, that too only means the slow movement
        confidence = float(probabilities[index, [name in harmless for name in labels]].sum())
        rival = next(labels[best] for best in np.argsort(-probabilities[index]) if labels[best] not in harmless)
        start, stop = int(words[first, 0]), int(words[last - 1, 1])
        clauses.append(Clause(label, start, stop, tuple(details), confidence, rival))
    return clauses, margin


def _lead(scores: np.ndarray) -> float:
    """The least by which the best of a row beats the second best."""
    ordered = np.sort(scores)
    return float((ordered[:, -1] - ordered[:, -2]).min())


def _same_effect(label: str, neighbours: list[str]) -> set[str]:
    """The readings of a clause that would change the series as `label` does."""
    alike = next((group for group in _ALIKE if label in group), {label})
    if label in _BACKGROUND:
        return _BACKGROUND | set(neighbours) - {"other"}  # at most, it repeats what is said beside it
    return alike | _BACKGROUND if label.endswith(".keep") or alike & set(neighbours) else alike


def _segments(label_scores: np.ndarray, start_logits: np.ndarray) -> tuple[list[tuple[int, int]], float]:
    """Viterbi search, in which the label may change only where a clause starts. Returns the margin too."""
    opens, continues = log_expit(start_logits), log_expit(-start_logits)
    best, gains = label_scores.copy(), np.full(label_scores.shape, np.inf)  # of starting a clause, by word and label
    for word in range(1, len(best)):
        fresh, same = best[word - 1].max() + opens[word], best[word - 1] + continues[word]
        gains[word] = fresh - same
        best[word] += np.maximum(fresh, same)
    cuts, margin = [len(best)], np.inf
    while stop := cuts[-1]:
        path = gains[:stop, best[stop - 1].argmax()]
        cuts.append(int(np.flatnonzero(path > 0)[-1]))
        margin = min(margin, _lead(best[stop - 1 : stop]), float(np.abs(path[cuts[-1] :]).min()))
    return list(zip(cuts[:0:-1], cuts[-2::-1], strict=True)), margin
