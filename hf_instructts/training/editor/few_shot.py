"""Teach a trained editor new conditions from a few examples, without its training data."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
import torch

from ...core.errors import Refusal
from ...data.conditions import Description, distinct
from ...edits.ops.conditions import Condition
from ...edits.requests import EditRequest
from ...models.editor.decoding import SOLVER_STEPS, draw_levels
from ...models.editor.modeling_editor import InstructTSEditor
from ...models.editor.statements import KnownStatements
from ...models.editor.text import sentence_key, spelling_vectors
from ..editor_arguments import EditorArguments
from .data import mean_vectors, remember_paraphrases
from .examples import make_examples
from .rows import Rows
from .trainer import EditorTrainer

MAX_NEW_STATEMENTS = 8
STEPS = {"flow": 300, "paper": 100}
LEARNING_RATES = {"flow": 1e-3, "paper": 1e-4}
REPLAYED = 512
SHIFT, VARIED_SHARE = 0.1, 0.6
PAPER_WEIGHTS, PAPER_RECONSTRUCTION_WEIGHT = (0.5, 0.7, 0.9), 1e-3


def few_shot_trainer(base: InstructTSEditor, examples: Rows, args: EditorArguments) -> EditorTrainer:
    """A trainer whose `editor` is a copy of `base` that also knows the sentences of `examples` that `base` does not.

    The flow tunes a copy of its network, which runs only under the new statements, so that the old ones decode as they
    did. Its encoders rehearse on series that `base` generates. The paper's decoder follows the paper: each example is
    edited towards the known levels, and everything is tuned on the results.
    """
    config = base.config
    kinds, kind_of_row = distinct(examples.descriptions)
    sentences = [list(description.values()) for description in kinds]
    new = _new_statements(base, sentences)
    model = _with_statements(base, new).to(base.device)
    if config.text_encoder:
        remember_paraphrases(model.config, args)
        model.instructions.known = KnownStatements(model.config)
    phrasings = [[text, *model.config.paraphrases.get(text, [])] for text in model.config.statements]
    if config.text_encoder:
        model.statement_vectors[len(config.statements) :] = mean_vectors(model, phrasings[len(config.statements) :])
    levels = np.stack([model.read("\n".join(texts)) for texts in sentences])[kind_of_row]

    if config.decoder == "flow":
        inferred = base.infer_levels(examples.series)
        known = levels[:, : config.num_attributes]
        known[known < 0] = inferred[known < 0]
        replayed, replayed_levels = _replay(base, model.config.num_attributes, args.seed)
        varied, varied_levels = _varied(base, examples, levels, args.seed)
        # About half of all that is seen has a new statement, however few or many examples there are.
        replays = max(1, (len(levels) + len(varied)) // REPLAYED)
        series: Iterator[np.ndarray] = chain(examples.series, varied, *[replayed] * replays)
        descriptions: list[Description] = []
        levels = np.concatenate([levels, varied_levels, np.tile(replayed_levels, (replays, 1))])
    else:
        series, descriptions, levels = _edited_towards_known(base, model, examples, levels)
        model.reconstruction_weight.fill_(PAPER_RECONSTRUCTION_WEIGHT)
    if args.max_steps <= 0 and not args.num_train_epochs:
        args.max_steps = STEPS[config.decoder]
    args.learning_rate = args.learning_rate or LEARNING_RATES[config.decoder]
    train = make_examples(model, series, descriptions, levels, phrasings, {}, args.output_dir)
    return EditorTrainer(model, args, train, shift=SHIFT)


def _new_statements(base: InstructTSEditor, descriptions: Sequence[Sequence[str]]) -> dict[str, int]:
    """Each new sentence, and its attribute: the most similar one that its descriptions do not otherwise speak of."""
    config = base.config
    attribute_of = {sentence_key(s): a for s, a in zip(config.statements, config.statement_attributes, strict=True)}
    fresh = {sentence_key(s): s for texts in descriptions for s in texts if sentence_key(s) not in attribute_of}
    if not 0 < len(fresh) <= MAX_NEW_STATEMENTS:
        raise Refusal(
            f"Few-shot tuning takes 1 to {MAX_NEW_STATEMENTS} new sentences, and the examples have {len(fresh)}. "
            f"Word each new condition one way, and known ones as the editor does: {config.statements}"
        )
    new: dict[str, int] = {}
    for key, sentence in fresh.items():
        beside = [[sentence_key(text) for text in texts] for texts in descriptions]
        taken = {attribute_of.get(other) for keys in beside if key in keys for other in keys}
        candidates = [*config.statements, *new]
        attributes = np.array([*config.statement_attributes, *new.values()])
        texts = [sentence, *candidates]
        vectors = base.sentence_vectors(texts, base.device) if config.text_encoder else spelling_vectors(texts)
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
        for flow in (*model.flows[:-1], model.decoding.shortcut):
            flow.requires_grad_(False)
        table, known = model.flows[-1].statements.data, len(base.config.statements)
        for index, attribute in enumerate(new.values(), known):
            siblings = torch.tensor(base.config.statement_attributes) == attribute
            table[index] = table[:known][siblings].mean(0) if siblings.any() else 0
    return model


def _varied(base: InstructTSEditor, examples: Rows, levels: np.ndarray, seed: int) -> tuple[list, np.ndarray]:
    """The examples with their other attributes edited at random, so that what they share is the new statement."""
    config, random = base.config, np.random.default_rng(seed)
    rows = np.arange(len(levels), REPLAYED) % len(levels)
    requests, varied = [], levels[rows]
    for index, (row, own) in enumerate(zip(rows, varied, strict=True)):
        drawn, known = draw_levels(config, seed + index), own[: config.num_attributes]
        is_edited = (known < len(config.statements)) & (random.random(len(known)) < VARIED_SHARE)
        known[is_edited] = drawn[is_edited]
        statements = tuple(config.statements[index] for index in drawn[is_edited])
        plan = (Condition(statements=statements),) if statements else ()
        requests.append(EditRequest(examples.series[int(row)], seed=index, plan=plan))
    return [result.values for result in base.apply_plans(requests)], varied


def _replay(base: InstructTSEditor, num_attributes: int, seed: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Series that `base` generates under random known statements, and their levels."""
    levels = np.stack([draw_levels(base.config, seed + index) for index in range(REPLAYED)])
    config = base.config
    path = torch.randn(REPLAYED, config.num_channels, config.length).expand(len(config.knots), -1, -1, -1)
    with torch.no_grad():
        condition = base.condition(torch.from_numpy(levels).to(base.device))
        path = base.flows[-1].from_noise(path.to(base.device), condition, SOLVER_STEPS).cpu()
    series = [base.units.decode(values / (1 - config.knots[0])) for values in path[0].double().numpy()]
    padding = ((0, 0), (0, num_attributes - levels.shape[1]))
    return series, np.pad(levels, padding, constant_values=-1)


def _edited_towards_known(
    base: InstructTSEditor, model: InstructTSEditor, examples: Rows, levels: np.ndarray
) -> tuple[Iterator[np.ndarray], list[Description], np.ndarray]:
    """The examples, and each one edited at three strengths towards every known level of its new attribute."""
    known = len(base.config.statements)
    edits, descriptions, all_levels = [], list(examples.descriptions), list(levels)
    for row, said in enumerate(levels):
        for statement, attribute in enumerate(base.config.statement_attributes):
            if said[attribute] >= known:
                target = np.where(said >= known, -1, said)
                target[attribute] = statement
                sentences = [model.config.statements[index] for index in target if index >= 0]
                edits.append((row, " ".join(sentences)))
                descriptions += [dict(enumerate(sentences))] * len(PAPER_WEIGHTS)
                all_levels += [target] * len(PAPER_WEIGHTS)
    requests = ([EditRequest(examples.series[row], text, weight) for weight in PAPER_WEIGHTS] for row, text in edits)
    edited = (result.values for three in requests for result in base.edit(three))
    return chain(examples.series, edited), descriptions, np.stack(all_levels)
