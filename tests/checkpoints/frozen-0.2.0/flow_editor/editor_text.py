"""Sentences: how text is cut into them, and their frozen vectors."""

import os
import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from huggingface_hub import snapshot_download

from .base import fetching

BUNDLED = "./text_encoder"  # an encoder from a local folder travels inside the checkpoint, under this name
SPELLING_SIZE = 2048
CACHE_SIZE = 50_000

_BOUNDARY = re.compile(r"(?<=[.!?])(?<!\bvs\.)(?<!\b\w\.\w\.)\s+|[;\n。]+")
_ASSIGNMENTS = re.compile(r",\s*(?=[\w ]+=)")


def split_sentences(text: str) -> list[str]:
    """Cut `text` into sentences. `"city=London, season=winter"` is two, as `attribute_sentence` words them."""
    sentences = []
    for part in _BOUNDARY.split(text):
        if re.match(r"\s*[\w ]+=", part):
            sentences += [attribute_sentence(*pair.split("=", 1)) for pair in _ASSIGNMENTS.split(part)]
        elif re.search(r"\w", part):
            sentences.append(part.strip())
    return sentences


def attribute_sentence(name: str, value: Any) -> str:
    """The sentence that stands for a value in an attribute column."""
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return f"The {name.strip().replace('_', ' ')} is {str(value).strip().rstrip('.')}."


def sentence_key(sentence: str) -> str:
    """What two sentences share when they differ only in case, spacing and the final stop."""
    return " ".join(sentence.casefold().split()).rstrip(".!")


def spelling_vectors(texts: Sequence[str]) -> np.ndarray:
    """Hash the runs of 3 to 5 letters in each word to unit vectors of shape `(texts, SPELLING_SIZE)`."""
    vectors = np.zeros((len(texts), SPELLING_SIZE), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        words = [f" {word} " for word in re.findall(r"\w+", text.casefold())]
        runs = {word[at : at + size] for word in words for size in (3, 4, 5) for at in range(len(word) - size + 1)}
        vector[[zlib.crc32(run.encode()) % SPELLING_SIZE for run in runs]] = max(1, len(runs)) ** -0.5
    return vectors


class SentenceVectors:
    """A frozen sentence-transformers model that is loaded on first use and never asked about a text twice.

    Args:
        name: A Hub id, a folder, or `BUNDLED`.
        revision: The Hub commit to use.
        checkpoint: The folder or Hub id in which to find a `BUNDLED` model.
    """

    def __init__(self, name: str, revision: str | None = None, checkpoint: str = "") -> None:
        self.name, self.revision, self.checkpoint = name, revision, checkpoint
        self._model: Any = None
        self._cache: dict[str, np.ndarray] = {}

    @property
    def model(self) -> Any:
        if self._model is None:
            from sentence_transformers import SentenceTransformer  # slow to import

            with fetching(self.name):
                path = self.name
                if self.name == BUNDLED:
                    folder = self.checkpoint
                    path = os.path.join(folder if os.path.isdir(folder) else snapshot_download(folder), BUNDLED)
                self._model = SentenceTransformer(path, revision=self.revision, device="cpu")
        return self._model

    def __call__(self, texts: Sequence[str], device: Any = "cpu") -> np.ndarray:
        """Unit vectors of shape `(texts, text_size)`."""
        if len(self._cache) > CACHE_SIZE:
            self._cache.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._cache]:
            vectors = self.model.encode(new, normalize_embeddings=True, device=str(device), show_progress_bar=False)
            self._cache.update(zip(new, np.asarray(vectors, np.float32), strict=True))
        return np.stack([self._cache[text] for text in texts])
