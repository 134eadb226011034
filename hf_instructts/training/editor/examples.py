"""The windows and text features that train an editor. They lie on the disk, and are read a batch at a time."""

import hashlib
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from datasets.utils import tqdm
from torch import Tensor

from ...data.conditions import Description, distinct
from ...models.editor.modeling_editor import InstructTSEditor
from ...models.editor.text import sentence_key
from ...models.editor.windows import cut, prepare
from .data import MAX_PHRASINGS, UNRELATED

PARAPHRASED_DESCRIPTIONS = 2_000  # each costs a pass of the text encoder
TEXTS_PER_BLOCK = 1024


@dataclass
class Examples(torch.utils.data.Dataset):
    """Windows in the network's units. An item is only its number, and `batch` reads many at once.

    Args:
        windows: A record for each window: its `row`, its gapless `series` of shape `(channels, length)`, and which
            of those values are `observed`.
        levels: Shape `(rows, attributes)`: the statements that hold, -1 where unsaid.
        text_index: For the paper's decoder, `(rows,)`: the row of `text` that describes each.
        text: Text features, `(texts, features)`: of sentences for the flow, and of descriptions for the paper's.
        text_levels: For the flow, `(texts, attributes)`: what each sentence says.
    """

    windows: np.ndarray
    levels: np.ndarray
    text_index: np.ndarray
    text: Tensor
    text_levels: Tensor

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> int:
        return index

    def batch(self, indices: Sequence[int]) -> dict[str, Tensor]:
        """The `series`, `observed`, `levels` and `text_index` of these windows."""
        windows = self.windows[list(indices)]
        return {
            "series": torch.from_numpy(windows["series"].copy()),
            "observed": torch.from_numpy(windows["observed"].astype(np.float32)),
            "levels": torch.from_numpy(self.levels[windows["row"]]).long(),
            "text_index": torch.from_numpy(self.text_index[windows["row"]]).long(),
        }

    def fingerprint(self) -> str:
        """A hash that changes with any window or level."""
        digest = hashlib.sha256()
        for array in (self.windows, self.levels, self.text_index, self.text_levels.numpy()):
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return digest.hexdigest()


def make_examples(
    model: InstructTSEditor,
    series: Iterable[np.ndarray],
    descriptions: Sequence[Description],
    levels: np.ndarray,
    phrasings: Sequence[Sequence[str]],
    paraphrases: Mapping[str, Sequence[str]],
    folder: str,
) -> Examples:
    """Cut `series` into the model's windows, kept in `folder`, and encode the text that its decoder trains on."""
    config = model.config
    text_levels, text_index = np.zeros((0, config.num_attributes), int), np.zeros(len(levels), int)
    if config.decoder == "flow":
        text, text_levels = sentence_examples(model, phrasings)
    elif config.text_encoder:
        text_index, texts = pd.factorize(np.array(_paraphrased(descriptions, paraphrases), object))
        starts = tqdm(range(0, len(texts), TEXTS_PER_BLOCK), "Encoding descriptions", delay=2, leave=False)
        blocks = (model.text_features(list(texts[at : at + TEXTS_PER_BLOCK])).numpy() for at in starts)
        text = torch.from_numpy(_on_disk(blocks, folder))
    else:
        kinds, text_index = np.unique(levels, axis=0, return_inverse=True)
        text = model.condition(torch.from_numpy(kinds))
    rows = tqdm(series, "Preparing windows", len(levels), unit=" series", delay=2, leave=False)
    windows = _on_disk(_records(rows, model), folder)
    return Examples(windows, levels, text_index.ravel(), text, torch.from_numpy(text_levels).long())


def _records(series: Iterable[np.ndarray], model: InstructTSEditor) -> Iterator[np.ndarray]:
    config = model.config
    shape = (config.num_channels, config.length)
    record = np.dtype([("row", np.int64), ("series", np.float32, shape), ("observed", bool, shape)])
    for row, values in enumerate(series):
        windows, starts, *_ = prepare(values, config)
        present = np.zeros((len(values), max(config.length, values.shape[1])), bool)
        present[:, : values.shape[1]] = ~np.isnan(values)
        records = np.empty(len(windows), record)
        records["row"], records["series"], records["observed"] = row, windows, cut(present, starts, config.length)
        yield records


def _on_disk(blocks: Iterable[np.ndarray], folder: str) -> np.ndarray:
    """Join arrays in a memory-mapped file with no name, which is gone when the array or the process is."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        for block in blocks:
            file.write(block.tobytes())
        file.flush()
        return np.asarray(np.memmap(file, block.dtype, "r+")).reshape(-1, *block.shape[1:])


def sentence_examples(model: InstructTSEditor, phrasings: Sequence[Sequence[str]]) -> tuple[Tensor, np.ndarray]:
    """The features of every phrasing and of sentences that say nothing, and the levels that each gives."""
    config = model.config
    said = [(text, index) for index, texts in enumerate(phrasings) for text in texts[:MAX_PHRASINGS]]
    if config.text_encoder:
        stems = {word[:5] for text, _ in said for word in re.findall(r"\w{5,}", text.casefold())}
        said += [(text, -1) for text in UNRELATED if not any(stem in text.casefold() for stem in stems)]
    levels = np.full((len(said), config.num_attributes), -1)
    for row, (_, index) in zip(levels, said, strict=True):
        row[config.statement_attributes[index]] = index
    if not config.text_encoder:
        return model.condition(torch.from_numpy(levels)), levels
    return model.text_features([text for text, _ in said]), levels


def _paraphrased(descriptions: Sequence[Description], paraphrases: Mapping[str, Sequence[str]]) -> list[str]:
    """Each description as one text, with sentences swapped for paraphrases in a bounded number of variants."""
    others = {sentence_key(sentence): texts for sentence, texts in paraphrases.items()}
    kinds, kind_of_row = distinct(descriptions)
    count, random = max(1, PARAPHRASED_DESCRIPTIONS // len(kinds)), np.random.default_rng(0)
    variants = []
    for kind in (description.values() for description in kinds):
        choices = [random.choice([text, *others.get(sentence_key(text), [])], count) for text in kind]
        variants.append([" ".join(kind), *map(" ".join, zip(*choices, strict=True))][:count])
    return [variants[kind][random.integers(count)] for kind in kind_of_row]
