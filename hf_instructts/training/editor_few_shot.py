"""Teach a trained editor new conditions from a few examples, without its training data."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from ..models.editing import EditRequest
from ..models.editor_text import sentence_key, spelling_vectors
from ..models.modeling_editor import SOLVER_STEPS, InstructTSEditor
from .editor_arguments import EditorArguments
from .editor_data import Rows, make_examples, mean_vectors, paraphrases_of
from .editor_trainer import EditorTrainer

MAX_NEW_STATEMENTS = 8
STEPS = {"flow": 300, "paper": 100}
LEARNING_RATES = {"flow": 1e-3, "paper": 1e-4}
REPLAYED = 512
SHIFT = 0.1
PAPER_WEIGHTS, PAPER_RECONSTRUCTION_WEIGHT = (0.5, 0.7, 0.9), 1e-3


def few_shot_trainer(base: InstructTSEditor, examples: Rows, args: EditorArguments) -> EditorTrainer:
    """A trainer whose `editor` is a copy of `base` that also knows the sentences of `examples` that `base` does not.

    The flow tunes a copy of its network, which runs only under the new statements, so that the old ones decode as they
    did. Its encoders rehearse on series that `base` generates. The paper's decoder follows the paper: each example is
    edited towards the known levels, and everything is tuned on the results.
    """
    config, paraphrases = base.config, paraphrases_of(args)
    sentences = [list(description.values()) for description in examples.descriptions]
    new = _new_statements(base, sentences)
    model = _with_statements(base, new)
    others = {sentence_key(sentence): texts for sentence, texts in paraphrases.items()}
    phrasings = [[text, *others.get(sentence_key(text), [])] for text in model.config.statements]
    if config.text_encoder:
        model.statement_vectors[len(config.statements) :] = mean_vectors(model, phrasings[len(config.statements) :])
    levels = np.stack([model.read("\n".join(texts)) for texts in sentences])

    if config.decoder == "flow":
        inferred = base.infer_levels(examples.series)
        known = levels[:, : config.num_attributes]
        known[known < 0] = inferred[known < 0]
        replayed, replayed_levels = _replay(base, model.config.num_attributes, args.seed)
        repeats = max(1, REPLAYED // len(levels))
        rows = Rows(examples.series * repeats + replayed, [])
        levels = np.concatenate([np.tile(levels, (repeats, 1)), replayed_levels])
    else:
        rows, levels = _edited_towards_known(base, model, examples, levels)
        model.reconstruction_weight.fill_(PAPER_RECONSTRUCTION_WEIGHT)
    if args.max_steps <= 0 and not args.num_train_epochs:
        args.max_steps = STEPS[config.decoder]
    args.learning_rate = args.learning_rate or LEARNING_RATES[config.decoder]
    return EditorTrainer(model, args, make_examples(model, rows, levels, phrasings, {}), shift=SHIFT)


def _new_statements(base: InstructTSEditor, descriptions: Sequence[Sequence[str]]) -> dict[str, int]:
    """Each new sentence, and its attribute: the most similar one that its descriptions do not otherwise speak of."""
    config = base.config
    attribute_of = {sentence_key(s): a for s, a in zip(config.statements, config.statement_attributes, strict=True)}
    fresh = {sentence_key(s): s for texts in descriptions for s in texts if sentence_key(s) not in attribute_of}
    if not 0 < len(fresh) <= MAX_NEW_STATEMENTS:
        raise ValueError(
            f"Few-shot tuning takes 1 to {MAX_NEW_STATEMENTS} new sentences, and the examples have {len(fresh)}. "
            f"Word each new condition one way, and known ones as the editor does: {config.statements}"
        )
    new: dict[str, int] = {}
    for key, sentence in fresh.items():
        beside = [[sentence_key(text) for text in texts] for texts in descriptions]
        taken = {attribute_of.get(other) for keys in beside if key in keys for other in keys}
        candidates = [*config.statements, *new]
        attributes = np.array([*config.statement_attributes, *new.values()])
        vectors = (base.sentence_vectors if config.text_encoder else spelling_vectors)([sentence, *candidates])
        similarity = np.where([attribute in taken for attribute in attributes], -np.inf, vectors[1:] @ vectors[0])
        is_related = similarity.max() >= config.refusal_similarity
        attribute_of[key] = new[sentence] = int(
            attributes[similarity.argmax()] if is_related else attributes.max() + 1
        )
    return new


def _with_statements(base: InstructTSEditor, new: Mapping[str, int]) -> InstructTSEditor:
    """Copy `base` into a model with room for `new` statements and, for the flow, one more network."""
    config = copy.deepcopy(base.config)
    config.statements += new
    config.statement_attributes += new.values()
    weights = base.state_dict()
    if config.decoder == "flow":
        last = len(base.flows) - 1
        weights |= {f"flows.{last + 1}.{name}": weight for name, weight in base.flows[last].state_dict().items()}
    config.statement_flows += [max(config.statement_flows) + (config.decoder == "flow")] * len(new)
    model = InstructTSEditor(config)
    if config.text_encoder:
        model.sentence_vectors = base.sentence_vectors
    for name, weight in model.state_dict().items():
        weight[tuple(map(slice, weights[name].shape))] = weights[name].cpu()
    if config.decoder == "flow":
        for flow in (*model.flows[:-1], model.jumps):
            flow.requires_grad_(False)
        table, known = model.flows[-1].statements.data, len(base.config.statements)
        for index, attribute in enumerate(new.values(), known):
            siblings = torch.tensor(base.config.statement_attributes) == attribute
            table[index] = table[:known][siblings].mean(0) if siblings.any() else 0
    return model


def _replay(base: InstructTSEditor, num_attributes: int, seed: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Series that `base` generates under random known statements, and their levels."""
    levels = np.stack([base.draw_levels(seed + index) for index in range(REPLAYED)])
    config = base.config
    path = torch.randn(REPLAYED, config.num_channels, config.length).expand(len(config.knots), -1, -1, -1)
    with torch.no_grad():
        path = base.flows[-1].from_noise(path, base.condition(torch.from_numpy(levels)), SOLVER_STEPS)
    series = [base.units.decode(values / (1 - config.knots[0])) for values in path[0].double().numpy()]
    padding = ((0, 0), (0, num_attributes - levels.shape[1]))
    return series, np.pad(levels, padding, constant_values=-1)


def _edited_towards_known(
    base: InstructTSEditor, model: InstructTSEditor, examples: Rows, levels: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """The examples, and each one edited at three strengths towards every known level of its new attribute."""
    known = len(base.config.statements)
    rows, all_levels = Rows(list(examples.series), list(examples.descriptions)), list(levels)
    for values, row in zip(examples.series, levels, strict=True):
        for statement, attribute in enumerate(base.config.statement_attributes):
            if row[attribute] >= known:
                target = np.where(row >= known, -1, row)
                target[attribute] = statement
                sentences = [model.config.statements[index] for index in target if index >= 0]
                results = base.edit([EditRequest(values, " ".join(sentences), weight) for weight in PAPER_WEIGHTS])
                rows.series += [result.values for result in results]
                rows.descriptions += [dict(enumerate(sentences))] * len(results)
                all_levels += [target] * len(results)
    return rows, np.stack(all_levels)
