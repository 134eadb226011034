"""From a user's data set to a new editor and the tensors that train it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import DatasetDict
from huggingface_hub import try_to_load_from_cache
from torch import Tensor

from ..data.conditions import Conditions, Description, find_conditions, read_descriptions
from ..data.loading import load_series_dataset, read_series_column
from ..data.splits import with_validation
from ..data.templates import load_paraphrases
from ..data.windows import cut_windows
from ..models.configuration_editor import MAX_LENGTH, InstructTSEditorConfig
from ..models.editor_text import SentenceVectors, sentence_key
from ..models.editor_units import fit_units
from ..models.editor_windows import cut, prepare
from ..models.modeling_editor import InstructTSEditor
from .editor_arguments import EditorArguments

MAX_PHRASINGS = 200  # of one statement
PARAPHRASED_DESCRIPTIONS = 2_000  # each costs a pass of the text encoder
UNRELATED = (Path(__file__).parent / "unrelated.txt").read_text(encoding="utf-8").splitlines()


@dataclass
class Rows:
    """Checked rows: `(channels, time)` arrays and their descriptions."""

    series: list[np.ndarray]
    descriptions: list[Description]


@dataclass
class Examples(torch.utils.data.Dataset):
    """Windows in the network's units. Indexing takes a whole batch at once.

    Args:
        series: Gapless, of shape `(windows, channels, length)`.
        observed: The same shape; 0 where a value was filled in.
        levels: Shape `(windows, attributes)`: the statements that hold, -1 where unsaid.
        text_index: For the paper's decoder, `(windows,)`: the row of `text` that describes each window.
        text: Text features, `(texts, features)`: of sentences for the flow, and of descriptions for the paper's.
        text_levels: For the flow, `(texts, attributes)`: what each sentence says.
    """

    series: Tensor
    observed: Tensor
    levels: Tensor
    text_index: Tensor
    text: Tensor
    text_levels: Tensor

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, index: int) -> int:
        return index

    def batch(self, rows: list[int]) -> dict[str, Tensor]:
        return {name: getattr(self, name)[rows] for name in ("series", "observed", "levels", "text_index")}

    def fingerprint(self) -> str:
        tensors = (self.series, self.levels, self.text_index, self.text_levels)
        return hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in tensors)).hexdigest()


def load_splits(args: EditorArguments) -> DatasetDict:
    """Load `args.dataset_name`, cut into windows if it is a long table."""
    splits = load_series_dataset(args.dataset_name or "", args.dataset_config)
    if not args.value_columns:
        return splits
    if not args.window_length:
        raise ValueError("A long table needs --window_length, the number of points in a window.")
    return cut_splits(splits, args, args.window_length, args.window_stride)


def split_off_validation(splits: DatasetDict, args: Any, fraction: float = 0.1) -> DatasetDict:
    """Make a missing validation split by the column flags in `args`, which training and scoring share."""
    strata = args.attribute_columns[0] if args.attribute_columns else None  # free text would be a stratum a row
    columns = {"group_column": args.group_column, "time_column": args.time_column, "stratify_column": strata}
    return with_validation(splits, fraction, seed=args.seed, **columns)


def cut_splits(splits: DatasetDict, args: Any, length: int, stride: int | None = None) -> DatasetDict:
    """Cut long tables into windows by the column flags in `args`, which training and scoring share."""
    keep = [*(args.attribute_columns or [args.text_column]), *filter(None, [args.group_column])]
    windows = DatasetDict()
    for name, split in splits.items():
        windows[name] = cut_windows(
            split.to_pandas(),
            args.value_columns,
            length,
            time_column=args.time_column,
            id_column=args.id_column,
            keep_columns=keep,
            stride=stride,
        )
    return windows


def read_rows(splits: DatasetDict, split: str, args: EditorArguments) -> Rows:
    """Read one split, naming any bad rows."""
    dataset = splits[split]
    column = "series" if args.value_columns else args.series_column
    if column not in dataset.column_names:
        raise ValueError(
            f"The {split} split has no column {column!r}; its columns are {dataset.column_names}. Name it "
            "with --series_column or, for a table with a row per time, pass --value_columns and --window_length."
        )
    descriptions = read_descriptions(dataset, args.text_column, args.attribute_columns, split)
    return Rows(read_series_column(dataset, column, split), descriptions)


def paraphrases_of(args: EditorArguments) -> dict[str, list[str]]:
    return {} if args.paraphrases == "none" else load_paraphrases(args.paraphrases)


def new_editor(train: Rows, validation: Rows, args: EditorArguments) -> tuple[InstructTSEditor, Conditions]:
    """An untrained editor for the data, and the conditions of the training rows followed by the validation rows."""
    length = args.window_length or min(MAX_LENGTH, int(np.median([values.shape[1] for values in train.series])))
    shape = {name: getattr(args, name) for name in ("num_resolutions", "embedding_size", "hidden_size", "num_layers")}
    config = InstructTSEditorConfig(
        decoder=args.decoder,
        length=length,
        num_channels=len(train.series[0]),
        units=fit_units(train.series, args.scaling),
        text_encoder=None if args.text_encoder == "none" else args.text_encoder,
        text_size=0,
        **shape,
    )
    vectors = SentenceVectors(config.text_encoder) if config.text_encoder else None
    conditions = find_conditions(
        train.descriptions + validation.descriptions,
        np.stack([prepare(values, config)[0][0] for values in [*train.series, *validation.series]]),
        by_column=bool(args.attribute_columns),
        paraphrases=paraphrases_of(args) if vectors else None,
        encode=vectors and (lambda texts: vectors(texts, args.device)),
    )
    config.statements, config.statement_attributes = conditions.statements, conditions.attributes
    config.statement_flows = [0] * len(config.statements)
    if vectors is None:
        return InstructTSEditor(config), conditions
    config.text_size = vectors(UNRELATED, args.device).shape[1]
    if not Path(vectors.name).exists() and isinstance(
        cached := try_to_load_from_cache(vectors.name, "config.json"), str
    ):
        config.text_encoder_revision = Path(cached).parent.name
    model = InstructTSEditor(config)
    model.sentence_vectors = vectors
    model.statement_vectors.copy_(mean_vectors(model, conditions.phrasings))
    nearest = (vectors(UNRELATED) @ model.statement_vectors.numpy().T).max(1)
    own = (vectors([texts[0] for texts in conditions.phrasings]) @ model.statement_vectors.numpy().T).max(1)
    # Not the maximum: one or two of the unrelated sentences may happen to be on the data's subject.
    config.refusal_similarity = float(min(np.quantile(nearest, 0.9) + 0.03, own.min() - 0.01))
    return model, conditions


def mean_vectors(model: InstructTSEditor, phrasings: Sequence[Sequence[str]]) -> Tensor:
    """The unit mean sentence vector of each list of texts, of shape `(lists, text_size)`."""
    model.sentence_vectors([text for texts in phrasings for text in texts[:MAX_PHRASINGS]])  # in full batches
    means = np.stack([model.sentence_vectors(texts[:MAX_PHRASINGS]).mean(0) for texts in phrasings])
    return torch.nn.functional.normalize(torch.from_numpy(means), dim=-1)


def make_examples(
    model: InstructTSEditor,
    rows: Rows,
    levels: np.ndarray,
    phrasings: Sequence[Sequence[str]],
    paraphrases: Mapping[str, Sequence[str]],
) -> Examples:
    """Cut `rows` into the model's windows, and encode the text that its decoder trains on."""
    config = model.config
    windows, observed = [], []
    for values in rows.series:
        parts, starts, *_ = prepare(values, config)
        present = np.pad(~np.isnan(values), ((0, 0), (0, max(0, config.length - values.shape[1]))))
        windows.append(parts)
        observed.append(cut(present, starts, config.length))
    owners = np.repeat(np.arange(len(windows)), [len(parts) for parts in windows])
    text_levels, text_index = np.zeros((0, config.num_attributes), int), np.zeros(len(levels), int)
    if config.decoder == "flow":
        text, text_levels = _sentences(model, phrasings)
    elif config.text_encoder:
        texts, text_index = np.unique(_paraphrased(rows.descriptions, paraphrases), return_inverse=True)
        text = model.text_features(texts.tolist())
    else:
        text, text_index = model.condition(torch.from_numpy(levels)), np.arange(len(levels))
    return Examples(
        series=torch.from_numpy(np.concatenate(windows)).float(),
        observed=torch.from_numpy(np.concatenate(observed)).float(),
        levels=torch.from_numpy(levels[owners]).long(),
        text_index=torch.from_numpy(text_index[owners]).long(),
        text=text,
        text_levels=torch.from_numpy(text_levels).long(),
    )


def _sentences(model: InstructTSEditor, phrasings: Sequence[Sequence[str]]) -> tuple[Tensor, np.ndarray]:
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
    kinds = [tuple(description.values()) for description in descriptions]
    count, random = max(1, PARAPHRASED_DESCRIPTIONS // len(set(kinds))), np.random.default_rng(0)
    variants = {}
    for kind in dict.fromkeys(kinds):
        choices = [random.choice([text, *others.get(sentence_key(text), [])], count) for text in kind]
        variants[kind] = [" ".join(kind), *map(" ".join, zip(*choices, strict=True))][:count]
    return [variants[kind][random.integers(count)] for kind in kinds]
