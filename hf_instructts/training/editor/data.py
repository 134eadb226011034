"""Make an untrained editor that suits a user's data: its window, its units and its statements."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...core.pretrained import cached_commit
from ...data.conditions import Conditions, find_conditions, window_reader
from ...data.templates import load_paraphrases
from ...models.editor.configuration_editor import MAX_LENGTH, InstructTSEditorConfig
from ...models.editor.modeling_editor import InstructTSEditor
from ...models.editor.text import SentenceVectors, sentence_key
from ...models.editor.units import fit_units
from ..editor_arguments import EditorArguments
from .rows import Rows

MAX_PHRASINGS = 200  # of one statement
UNRELATED = (Path(__file__).parent / "unrelated.txt").read_text(encoding="utf-8").splitlines()


def paraphrases_of(args: EditorArguments) -> dict[str, list[str]]:
    return {} if args.paraphrases == "none" else load_paraphrases(args.paraphrases)


def remember_paraphrases(config: InstructTSEditorConfig, args: EditorArguments) -> None:
    """Add the run's paraphrases of the editor's statements to those that the config has."""
    given = {sentence_key(sentence): texts for sentence, texts in paraphrases_of(args).items()}
    for statement in config.statements:
        if texts := [*config.paraphrases.get(statement, []), *given.get(sentence_key(statement), [])]:
            config.paraphrases[statement] = list(dict.fromkeys(texts))[:MAX_PHRASINGS]


def new_editor(train: Rows, validation: Rows, args: EditorArguments) -> tuple[InstructTSEditor, Conditions]:
    """An untrained editor for the data, and the conditions of the training rows followed by the validation rows."""
    length = args.window_length or min(MAX_LENGTH, int(np.median(train.series.lengths)))
    shape = {name: getattr(args, name) for name in ("num_resolutions", "embedding_size", "hidden_size", "num_layers")}
    config = InstructTSEditorConfig(
        decoder=args.decoder,
        length=length,
        num_channels=train.series.num_channels,
        text_encoder=None if args.text_encoder == "none" else args.text_encoder,
        **shape,
    )
    config.units = fit_units(train.series, args.scaling)
    vectors = SentenceVectors(config.text_encoder) if config.text_encoder else None
    conditions = find_conditions(
        train.descriptions + validation.descriptions,
        window_reader(train.series, validation.series, config),
        by_column=bool(args.attribute_columns),
        paraphrases=paraphrases_of(args) if vectors else None,
        encode=vectors and (lambda texts: vectors(texts, args.device)),
    )
    config.statements, config.statement_attributes = conditions.statements, conditions.attributes
    config.statement_flows = [0] * len(config.statements)
    if vectors is None:
        return InstructTSEditor(config).to(args.device), conditions
    remember_paraphrases(config, args)
    config.text_size = vectors(UNRELATED, args.device).shape[1]
    config.text_encoder_revision = vectors.revision = cached_commit(vectors.full_name)
    model = InstructTSEditor(config).to(args.device)
    model.sentence_vectors = vectors
    means = mean_vectors(model, conditions.phrasings)
    model.statement_vectors.copy_(means)
    firsts = [texts[0] for texts in conditions.phrasings]
    nearest, own = ((vectors(texts, args.device) @ means.numpy().T).max(1) for texts in (UNRELATED, firsts))
    # Not the maximum: one or two of the unrelated sentences may happen to be on the data's subject.
    config.refusal_similarity = float(min(np.quantile(nearest, 0.9) + 0.03, own.min() - 0.01))
    return model, conditions


def mean_vectors(model: InstructTSEditor, phrasings: Sequence[Sequence[str]]) -> Tensor:
    """The unit mean sentence vector of each list of texts, of shape `(lists, text_size)`."""
    vectors, device = model.sentence_vectors, model.device
    vectors([text for texts in phrasings for text in texts[:MAX_PHRASINGS]], device)  # in full batches
    means = np.stack([vectors(texts[:MAX_PHRASINGS], device).mean(0) for texts in phrasings])
    return torch.nn.functional.normalize(torch.from_numpy(means), dim=-1)
