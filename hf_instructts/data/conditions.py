"""Find the structure in descriptions: which statements they make, and which of those exclude each other."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset
from datasets.utils import tqdm
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.linear_model import Ridge
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import normalize, quantile_transform

from ..core.errors import Refusal
from ..models.editor.text import attribute_sentence, sentence_key, spelling_vectors, split_sentences
from ..models.editor.windows import first_windows
from .columns import iter_column, refuse_rows, require_columns
from .features import signal_features
from .series_column import BLOCK_ROWS, SeriesColumn, sample_rows

logger = logging.getLogger(__name__)

MAX_STATEMENTS = 64
MIN_ROWS = 3  # rarer wording cannot be learned, and would put a single row's text into the checkpoint
MAX_SENTENCES = 64  # of one description
CLUSTERED_ROWS, MAX_CLUSTERED = 5_000, 2_000  # rows that free text's clusters are fitted to; sentences in the tree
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
    except Refusal as refusal:
        raise Refusal(f"{refusal.reason} Name the descriptions with --text_column or --attribute_columns.") from None

    @lru_cache(2**14, typed=True)  # rows with the same description share one object
    def describe(*cells: Any) -> Description:
        if attribute_columns:
            said = [(place, cell) for place, cell in enumerate(cells) if pd.isna(cell) is not True and cell != ""]
            return {place: attribute_sentence(columns[place], cell) for place, cell in said}
        return dict(enumerate(split_sentences(cells[0]))) if isinstance(cells[0], str) else {}

    where = f"{', '.join(map(repr, columns))} of the {split} split"
    if any(dataset.features.arrow_schema.field(column).type.num_fields for column in columns):
        raise Refusal(f"The descriptions in {where} must be texts or single values, not lists or records.")
    descriptions = [describe(*cells) for cells in zip(*(iter_column(dataset, name) for name in columns), strict=True)]
    too_long = f"It has over {MAX_SENTENCES} sentences or attributes, which is the limit."
    faults = {
        row: too_long if description else "It has no description."
        for row, description in enumerate(descriptions)
        if not 0 < len(description) <= MAX_SENTENCES
    }
    refuse_rows(faults, where)
    return descriptions


def distinct(descriptions: Sequence[Description]) -> tuple[list[Description], np.ndarray]:
    """The different descriptions, in the order that they first occur, and which of them each row has."""
    index: dict[tuple, int] = {}
    kinds = np.fromiter((index.setdefault(tuple(row.items()), len(index)) for row in descriptions), int)
    return [dict(items) for items in index], kinds


def window_reader(first: SeriesColumn, second: SeriesColumn, config: Any) -> Callable[[np.ndarray], np.ndarray]:
    """The `windows` of `find_conditions`, for the rows of `first` followed by those of `second`."""
    count = len(first)
    return lambda rows: first_windows(chain(first[rows[rows < count]], second[rows[rows >= count] - count]), config)


def find_conditions(
    descriptions: Sequence[Description],
    windows: Callable[[np.ndarray], np.ndarray],
    *,
    by_column: bool = False,
    paraphrases: Mapping[str, Sequence[str]] | None = None,
    encode: Callable[[list[str]], np.ndarray] | None = None,
) -> Conditions:
    """Make each recurring sentence a statement, and statements that never occur together an attribute.

    Freely written sentences, which seldom recur, are first clustered by their meaning and by the series they describe.

    Args:
        descriptions: From `read_descriptions`.
        windows: Gives a gapless window, `(rows, channels, length)`, of each of some rising row numbers. Asked only
            about free text.
        by_column: Whether the descriptions come from attribute columns, which then are the attributes.
        paraphrases: More ways of saying some of the sentences.
        encode: Gives the unit vectors of sentences. Needed only for free text.
    """
    others = {sentence_key(sentence): list(texts) for sentence, texts in (paraphrases or {}).items()}
    kinds, kind_of_row = distinct(descriptions)
    said = _sentences(kinds)
    said["rows"] = np.bincount(kind_of_row)[said["description"]]
    said["statement"] = pd.factorize(said["text"].map({text: sentence_key(text) for text in said["text"].unique()}))[0]
    counts = said.groupby("statement")["rows"].sum()
    is_free = (counts >= MIN_ROWS).sum() > MAX_STATEMENTS or counts[counts < MIN_ROWS].sum() > counts.sum() / 10
    if is_free and (by_column or encode is None):
        raise Refusal(
            f"The descriptions have {len(counts):,} different values in {len(descriptions):,} rows. Attributes take "
            f"up to {MAX_STATEMENTS} in all, each in at least {MIN_ROWS} rows: bin them, or train on a text column."
        )
    if is_free and encode is not None:
        sample = sample_rows(len(descriptions), CLUSTERED_ROWS)
        assign = _fit_clusters(_sentences([descriptions[row] for row in sample]), windows(sample), encode)
        codes, texts = pd.factorize(said["text"])
        blocks = tqdm(range(0, len(texts), BLOCK_ROWS), "Grouping sentences", delay=2, leave=False)
        said["statement"] = np.concatenate([assign(list(texts[at : at + BLOCK_ROWS])) for at in blocks])[codes]
    rows_of = said.drop_duplicates(["description", "statement"]).groupby("statement")["rows"].sum()
    rare = said["statement"].map(rows_of) < MIN_ROWS
    if rare.any():
        logger.warning(f"Ignoring wording that is in under {MIN_ROWS} rows, such as {said['text'][rare].iloc[0]!r}.")
    said = said[~rare].assign(statement=lambda frame: pd.factorize(frame["statement"])[0])
    if said["statement"].nunique() < 2:
        raise Refusal("The descriptions all say the same, so there is nothing to edit towards.")

    groups = said.groupby("statement")
    places = np.bincount(said["statement"], said["place"] * said["rows"]) / groups["rows"].sum().to_numpy()
    attributes = pd.factorize(places)[0] if by_column else _exclusive_groups(said, places, 0.5 if is_free else 0)
    levels = np.full((len(kinds), attributes.max() + 1), -1)
    levels[said["description"], attributes[said["statement"]]] = said["statement"]
    wordings = [
        part.groupby("text", sort=False)["rows"].sum().sort_values(ascending=False, kind="stable")
        for _, part in groups
    ]
    statements = _names(wordings) if is_free else [wording.index[0] for wording in wordings]
    phrasings = [[*wording.index, *others.get(sentence_key(wording.index[0]), [])] for wording in wordings]
    return Conditions(statements, attributes.tolist(), phrasings, levels[kind_of_row])


def _sentences(descriptions: Sequence[Description]) -> pd.DataFrame:
    cells = [(index, *said) for index, description in enumerate(descriptions) for said in description.items()]
    return pd.DataFrame(cells, columns=["description", "place", "text"])


def _exclusive_groups(said: pd.DataFrame, places: np.ndarray, tolerance: float) -> np.ndarray:
    """Group statements that share at most `tolerance` times the rows that chance would give them."""
    holds = np.zeros((said["description"].max() + 1, len(places)))
    holds[said["description"], said["statement"]] = 1
    rows = np.zeros(len(holds))
    rows[said["description"]] = said["rows"]
    counts = rows @ holds
    shared, chance = (holds.T * rows) @ holds, np.outer(counts, counts) / rows.sum()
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


def _fit_clusters(
    said: pd.DataFrame, windows: np.ndarray, encode: Callable[[list[str]], np.ndarray]
) -> Callable[[list[str]], np.ndarray]:
    """Cluster sentences by what they predict of their series, which separates opposites that sound alike.

    Returns:
        A function that gives the cluster of any sentences.
    """

    def vectors_of(texts: list[str]) -> np.ndarray:
        return np.hstack([encode(texts), spelling_vectors(texts)])

    def points_of(vectors: np.ndarray) -> np.ndarray:
        return np.hstack([normalize(effects.predict(vectors) - features.mean(0)), normalize(vectors - mean) / 2])

    codes, texts = pd.factorize(said["text"])
    if len(texts) < 3:
        return lambda others: texts.get_indexer(others)
    vectors = vectors_of(list(texts))
    features = signal_features(windows)
    features = quantile_transform(features, n_quantiles=min(100, len(features)), subsample=None) - 0.5
    seen = pd.DataFrame(features[said["description"]]).groupby(codes).mean().to_numpy()
    effects, mean = Ridge(2.0).fit(vectors, seen, sample_weight=np.bincount(codes)), vectors.mean(0)
    points = points_of(vectors[np.random.default_rng(0).permutation(len(vectors))[:MAX_CLUSTERED]])
    tree = linkage(points, "ward")
    most = max(2, min(MAX_STATEMENTS // 2, len(points) - 1, len(said) // (2 * MIN_ROWS)))
    fewest = min(most, round(LEVELS_AT_LEAST * len(said) / len(windows)))
    cuts = [cut for count in range(fewest, most + 1) if (cut := fcluster(tree, count, "maxclust")).max() > 1]
    if not cuts:
        return lambda others: np.zeros(len(others), int)
    scores = np.array([silhouette_score(points, cut) for cut in cuts])
    # Splitting a statement in two does little harm and merging two does much, so lean towards more.
    best = cuts[np.flatnonzero(scores >= scores.max() - 0.1 * abs(scores.max()))[-1]]
    centres = pd.DataFrame(points).groupby(best).mean().to_numpy()
    return lambda others: (points_of(vectors_of(others)) @ centres.T - (centres**2).sum(1) / 2).argmax(1)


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
