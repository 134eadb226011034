"""Which statements an instruction makes to a trained editor, or why it is refused."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...core.errors import Refusal
from .configuration_editor import InstructTSEditorConfig
from .text import sentence_key, split_sentences

PLAUSIBLE = 0.02  # a reading with a lower probability is no reading
EXAMPLES_SHOWN = 6
# What the networks make of sentences: their `(sentences, statements)` cosines with the statements and, for the flow,
# the `(sentences, attributes, statements)` probabilities that they make each.
Likeness = tuple[np.ndarray, np.ndarray | None]


def read_instructions(
    config: InstructTSEditorConfig, compare: Callable[[list[str]], Likeness], instructions: Sequence[str]
) -> dict[str, np.ndarray]:
    """What `InstructTSEditor.read` gives for each instruction. Their new sentences are encoded together."""
    sentences = {text: split_sentences(text) or [text] for text in dict.fromkeys(instructions)}
    readings = _read_sentences(
        config, compare, list(dict.fromkeys(part for parts in sentences.values() for part in parts))
    )
    said = {}
    for text, parts in sentences.items():
        if parts := [part for part in parts if part in readings]:
            said[text] = resolve_readings(parts, np.stack([readings[part] for part in parts]))
        else:
            said[text] = np.full(config.num_attributes, -1)
    return said


def _read_sentences(
    config: InstructTSEditorConfig, compare: Callable[[list[str]], Likeness], sentences: list[str]
) -> dict[str, np.ndarray]:
    """The `(attributes, statements)` probabilities of each sentence; for the paper's decoder, of the known ones."""
    known = {sentence_key(statement): index for index, statement in enumerate(config.statements)}
    readings = {}
    for sentence in sentences:
        if (index := known.get(sentence_key(sentence))) is not None:
            readings[sentence] = np.zeros((config.num_attributes, len(config.statements)))
            readings[sentence][config.statement_attributes[index], index] = 1
    if not (new := [sentence for sentence in sentences if sentence not in readings]):
        return readings
    if not config.text_encoder:
        raise _refusal(config, new[0])
    similarities, probabilities = compare(new)
    is_refused = similarities.max(1) < config.refusal_similarity
    if probabilities is not None:
        is_refused |= probabilities.max((1, 2)) < PLAUSIBLE
        readings.update(zip(new, probabilities, strict=True))
    if is_refused.any():
        raise _refusal(config, new[is_refused.argmax()])
    return readings


def resolve_readings(sentences: Sequence[str], probabilities: np.ndarray) -> np.ndarray:
    """Settle what an instruction says about each attribute.

    Sentences usually speak of different attributes, so an unsure one yields to a sure one and takes its next reading.

    Args:
        sentences: The instruction's sentences.
        probabilities: Shape `(sentences, attributes, statements)`: that the sentence makes the statement.

    Returns:
        Shape `(attributes,)`: a statement's index, or -1 where nothing is said.

    Raises:
        Refusal: If two sentences can only be read as contradicting each other.
    """
    best, sureness = probabilities.argmax(-1), probabilities.max(-1)  # (sentences, attributes)
    speaker = np.where(sureness.max(0) > 0.5, sureness.argmax(0), -1)
    for sentence, attribute in zip(*linear_sum_assignment(-np.log(sureness + 1e-9)), strict=True):
        if sureness[sentence, attribute] >= PLAUSIBLE:
            speaker[attribute] = sentence
    for sentence in sorted(set(range(len(sentences))) - set(speaker)):
        attribute = sureness[sentence].argmax()
        if speaker[attribute] < 0:
            speaker[attribute] = sentence
        elif best[sentence, attribute] != best[speaker[attribute], attribute]:
            raise Refusal(
                f"{sentences[speaker[attribute]]!r} and {sentences[sentence]!r} were read as contradicting each other."
            )
    return np.where(speaker < 0, -1, best[speaker, np.arange(len(speaker))])


def _refusal(config: InstructTSEditorConfig, sentence: str) -> Refusal:
    statements, attributes = config.statements, config.statement_attributes
    # Take the attributes in turn, so that each is shown.
    order = sorted(range(len(statements)), key=lambda index: attributes[:index].count(attributes[index]))
    examples = ", ".join(repr(statements[index]) for index in order[:EXAMPLES_SHOWN])
    return Refusal(
        f"{sentence!r} is far from everything that this editor was trained on. It knows {len(statements)} "
        f"statements (`model.config.statements`), such as {examples}"
    )
