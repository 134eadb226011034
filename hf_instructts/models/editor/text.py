"""Sentences: how text is cut into them, and their frozen vectors."""

import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from huggingface_hub import snapshot_download

from ...core.caches import Memo, Once
from ...core.pretrained import hub_arguments, load_named, release_files

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

BUNDLED = "./text_encoder"  # an encoder from a local folder travels inside the checkpoint, under this name
SPELLING_SIZE = 2048
CACHE_SIZE = 50_000
MODULES_NAME = "modules.json"  # without it, sentence-transformers would guess how to pool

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


def bundled(checkpoint: str, folder: str, options: dict[str, Any]) -> str:
    """The path of a folder inside a checkpoint, fetched with the checkpoint's `from_pretrained` options."""
    inside = PurePosixPath(options.get("subfolder") or "", folder)
    if not os.path.isdir(checkpoint):
        revision, hub = options.get("revision"), hub_arguments(options)
        checkpoint = snapshot_download(checkpoint, revision=revision, allow_patterns=f"{inside}/*", **hub)
    return str(Path(checkpoint, inside).absolute())


class SentenceVectors:
    """A frozen sentence-transformers model that is loaded on first use, and remembers the texts that it has met.

    Args:
        name: A Hub id or a folder.
        revision: The Hub commit to use.
    """

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision
        self._model: Once[SentenceTransformer] = Once()
        self._vectors: Memo[str, np.ndarray] = Memo(CACHE_SIZE)

    @property
    def model(self) -> "SentenceTransformer":
        return self._model.get(self._load)

    @property
    def full_name(self) -> str:
        """The folder or the Hub id. sentence-transformers lets its own models go without their organization."""
        from sentence_transformers.util import ORIGINAL_TRANSFORMER_MODELS

        is_whole = "/" in self.name or os.path.isdir(self.name) or self.name.lower() in ORIGINAL_TRANSFORMER_MODELS
        return self.name if is_whole else f"sentence-transformers/{self.name}"

    def _load(self) -> "SentenceTransformer":
        from sentence_transformers import SentenceTransformer  # slow to import

        options = {"revision": self.revision, "device": "cpu", "model_kwargs": {"use_kernels": False}}
        model = load_named(SentenceTransformer, self.full_name, [MODULES_NAME], **options)
        release_files(model)
        return model

    def __call__(self, texts: Sequence[str], device: torch.device | str = "cpu") -> np.ndarray:
        """Unit vectors of shape `(texts, text_size)`."""

        def encode(new: list[str]) -> dict[str, np.ndarray]:
            vectors = self.model.encode(new, normalize_embeddings=True, device=str(device), show_progress_bar=False)
            return dict(zip(new, np.asarray(vectors, np.float32), strict=True))

        vectors = self._vectors.get(texts, encode)
        return np.stack([vectors[text] for text in texts])
