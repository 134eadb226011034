"""Find the structure in descriptions: which statements they make, and which of those exclude each other."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from datasets import Dataset
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.linear_model import Ridge
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize, quantile_transform

from ..models.editor_text import attribute_sentence, sentence_key, spelling_vectors, split_sentences
from .features import signal_features
from .loading import read_column, refuse_rows, require_columns

logger = logging.getLogger(__name__)

MAX_STATEMENTS = 64
MIN_ROWS = 3  # rarer wording cannot be learned, and would put a single row's text into the checkpoint
MAX_CLUSTERED = 2_000
LEVELS_AT_LEAST = 4  # clusters of free text, for each sentence of an average description
Description = dict[int, str]  # a sentence at each place: its attribute column, or its position in the text


@dataclass
class Conditions:
    """What a data set's descriptions say.

    Args:
        statements: A sentence for each level of each attribute.
        attributes: The attribute of each statement, from 0.
        phrasings: The ways of saying each statement, the commonest first.
        levels: Shape `(rows, attributes)`: the statement that holds for each row, or -1 where it says nothing.
    """

    statements: list[str]
    attributes: list[int]
    phrasings: list[list[str]]
    levels: np.ndarray


def read_descriptions(
    dataset: Dataset, text_column: str = "text", attribute_columns: Sequence[str] | None = None, split: str = "train"
) -> list[Description]:
    """Each row's sentences: one for each of `attribute_columns` that has a value, or else those of `text_column`."""
    columns = attribute_columns or [text_column]
    try:
        require_columns(dataset, columns, split)
    except ValueError as error:
        raise ValueError(f"{error} Name the descriptions with --text_column or --attribute_columns.") from None
    descriptions = []
    for cells in zip(*(read_column(dataset, column) for column in columns), strict=True):
        if attribute_columns:
            said = [(place, cell) for place, cell in enumerate(cells) if pd.isna(cell) is not True and cell != ""]
            descriptions.append({place: attribute_sentence(columns[place], cell) for place, cell in said})
        else:
            descriptions.append(dict(enumerate(split_sentences(cells[0]))) if isinstance(cells[0], str) else {})
    faults = {row: "It has no description." for row, description in enumerate(descriptions) if not description}
    refuse_rows(faults, f"{', '.join(map(repr, columns))} of the {split} split")
    return descriptions


def find_conditions(
    descriptions: Sequence[Description],
    windows: np.ndarray,
    *,
    by_column: bool = False,
    paraphrases: Mapping[str, Sequence[str]] | None = None,
    encode: Callable[[list[str]], np.ndarray] | None = None,
) -> Conditions:
    """Make each recurring sentence a statement, and statements that never occur together an attribute.

    Freely written sentences, which seldom recur, are first clustered by their meaning and by the series they describe.

    Args:
        descriptions: From `read_descriptions`.
        windows: A gapless window of each row, of shape `(rows, channels, length)`.
        by_column: Whether the descriptions come from attribute columns, which then are the attributes.
        paraphrases: More ways of saying some of the sentences.
        encode: Gives the unit vectors of sentences. Needed only for free text.
    """
    others = {sentence_key(sentence): list(texts) for sentence, texts in (paraphrases or {}).items()}
    said = pd.DataFrame(
        [(row, place, text) for row, description in enumerate(descriptions) for place, text in description.items()],
        columns=["row", "place", "text"],
    )
    said["statement"] = pd.factorize(said["text"].map({text: sentence_key(text) for text in said["text"].unique()}))[0]
    counts = said["statement"].value_counts()
    is_free = (counts >= MIN_ROWS).sum() > MAX_STATEMENTS or counts[counts < MIN_ROWS].sum() > len(said) / 10
    if is_free and (by_column or encode is None):
        raise ValueError(
            f"The descriptions have {len(counts):,} different values in {len(descriptions):,} rows. Attributes take "
            f"up to {MAX_STATEMENTS} in all, each in at least {MIN_ROWS} rows: bin them, or train on a text column."
        )
    if is_free and encode is not None:
        said["statement"] = _cluster(said, windows, encode)
    rare = said.groupby("statement")["row"].transform("nunique") < MIN_ROWS
    if rare.any():
        logger.warning(f"Ignoring wording that is in under {MIN_ROWS} rows, such as {said['text'][rare].iloc[0]!r}.")
    said = said[~rare].assign(statement=lambda frame: pd.factorize(frame["statement"])[0])
    if said["statement"].nunique() < 2:
        raise ValueError("The descriptions all say the same, so there is nothing to edit towards.")

    groups = said.groupby("statement")
    places = groups["place"].mean().to_numpy()
    attributes = pd.factorize(places)[0] if by_column else _exclusive_groups(said, places, 0.5 if is_free else 0)
    levels = np.full((len(descriptions), attributes.max() + 1), -1)
    levels[said["row"], attributes[said["statement"]]] = said["statement"]
    wordings = [texts.value_counts() for _, texts in groups["text"]]
    statements = _names(wordings) if is_free else [wording.index[0] for wording in wordings]
    phrasings = [[*wording.index, *others.get(sentence_key(wording.index[0]), [])] for wording in wordings]
    return Conditions(statements, attributes.tolist(), phrasings, levels)


def _exclusive_groups(said: pd.DataFrame, places: np.ndarray, tolerance: float) -> np.ndarray:
    """Group statements that share at most `tolerance` times the rows that chance would give them."""
    holds = np.zeros((said["row"].max() + 1, len(places)))
    holds[said["row"], said["statement"]] = 1
    counts = holds.sum(0)
    shared, chance = holds.T @ holds, np.outer(counts, counts) / len(holds)
    groups: list[list[int]] = []
    for statement in np.argsort(-counts, kind="stable"):
        overlaps = [shared[statement, group].sum() / chance[statement, group].sum() for group in groups]
        if min(overlaps, default=np.inf) <= tolerance:
            distances = [abs(places[group].mean() - places[statement]) for group in groups]
            groups[np.lexsort([distances, overlaps])[0]].append(statement)
        else:
            groups.append([statement])
    attributes = np.zeros(len(places), int)
    for attribute, group in enumerate(sorted(groups, key=min)):
        attributes[group] = attribute
    return attributes


def _cluster(said: pd.DataFrame, windows: np.ndarray, encode: Callable[[list[str]], np.ndarray]) -> np.ndarray:
    """Cluster sentences by what they predict of their series, which separates opposites that sound alike."""
    codes, texts = pd.factorize(said["text"])
    vectors = np.hstack([encode(list(texts)), spelling_vectors(list(texts))])
    features = signal_features(windows)
    features = quantile_transform(features, n_quantiles=min(100, len(features)), subsample=None) - 0.5
    seen = pd.DataFrame(features[said["row"]]).groupby(codes).mean().to_numpy()
    effects = Ridge(2.0).fit(vectors, seen, sample_weight=np.bincount(codes)).predict(vectors)
    points = np.hstack([normalize(effects - features.mean(0)), normalize(vectors - vectors.mean(0)) / 2])
    if len(points) < 3:
        return codes
    sample = np.random.default_rng(0).permutation(len(points))[:MAX_CLUSTERED]
    tree = linkage(points[sample], "ward")
    most = max(2, min(MAX_STATEMENTS // 2, len(sample) - 1, len(said) // (2 * MIN_ROWS)))
    fewest = min(most, round(LEVELS_AT_LEAST * len(said) / len(windows)))
    cuts = [cut for count in range(fewest, most + 1) if (cut := fcluster(tree, count, "maxclust")).max() > 1]
    if not cuts:
        return codes * 0
    scores = np.array([silhouette_score(points[sample], cut) for cut in cuts])
    # Splitting a statement in two does little harm and merging two does much, so lean towards more.
    best = cuts[np.flatnonzero(scores >= scores.max() - 0.1 * abs(scores.max()))[-1]]
    centres = pd.DataFrame(points[sample]).groupby(best).mean().to_numpy()
    return (points @ centres.T - (centres**2).sum(1) / 2).argmax(1)[codes]


def _names(wordings: list[pd.Series]) -> list[str]:
    """Name each cluster by its commonest sentence if that recurs, and otherwise by its most telling common words."""
    words: list[Counter[str]] = [Counter() for _ in wordings]
    for counter, wording in zip(words, wordings, strict=True):
        for text, rows in wording.items():
            counter.update(dict.fromkeys(re.findall(r"[^\W\d]+", str(text).casefold()), rows))
    overall = sum(words, Counter())
    names: list[str] = []
    for counter, wording in zip(words, wordings, strict=True):
        common = [word for word, rows in counter.items() if rows >= MIN_ROWS]
        telling = sorted(common, key=lambda word: -(counter[word] ** 2) / overall[word])[:4]
        name = wording.index[0] if wording.iloc[0] >= MIN_ROWS else " ".join(telling)
        names.append(name if name and name not in names else f"{name} (kind {len(names)})".strip())
    return names
