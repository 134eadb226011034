"""What a trained editor knows: its statements by their words, and the refusal of anything else."""

import re
from collections import Counter
from collections.abc import Sequence

from ...core.errors import Refusal
from .configuration_editor import InstructTSEditorConfig
from .text import sentence_key

EXAMPLES_SHOWN = 6
_WORD = re.compile(r"[^\W_]{3,}")
_FIGURE = re.compile(r"\d+")
_LONG_WORD = re.compile(r"\w{9,}")
_STEM_LETTERS, _ENDING_LETTERS = 5, 6
_IDLE = frozenset(
    "the this that there are was were has have had not with without and for from show shows exhib runs run "
    "trace time serie data signa recor event happe prese absen true false yes".split()
)


def stems(text: str, start: int = 0, stop: int | None = None) -> list[tuple[str, int, int]]:
    """The stem, start and stop of each word that may name something."""
    words = _WORD.finditer(text, start, len(text) if stop is None else stop)
    found = [(re.sub(r"(?<=\w{4})(ing|ed|y)$", "", word[0].lower())[:_STEM_LETTERS], *word.span()) for word in words]
    return [word for word in found if word[0] not in _IDLE]


def _stems_of(text: str) -> set[str]:
    return {stem for stem, *_ in stems(text)}


class KnownStatements:
    """Looks up the statements of a config.

    Attributes:
        members: The numbers of each attribute's statements.
        attributes: Their texts.
        order: The numbers of all statements, attribute by attribute.
        words: The longer words of the statements and of their paraphrases.
        owners: The attribute of each stem that only one attribute's statements have.
        telling: Those stems that need no context to name their attribute: long, or different among its statements.
    """

    def __init__(self, config: InstructTSEditorConfig) -> None:
        self.statements, self.attribute_of = config.statements, config.statement_attributes
        self.members = [
            [index for index, own in enumerate(self.attribute_of) if own == attribute]
            for attribute in range(config.num_attributes)
        ]
        self.attributes = tuple(tuple(self.statements[index] for index in own) for own in self.members)
        self.order = [index for own in self.members for index in own]
        self.phrasings = [[text, *config.paraphrases.get(text, [])] for text in self.statements]
        self.has_paraphrases = bool(config.paraphrases)
        self._numbers = {sentence_key(text): index for index, texts in enumerate(self.phrasings) for text in texts}
        self._numbers |= {sentence_key(text): index for index, text in enumerate(self.statements)}
        self._frames = {_FIGURE.sub("0", sentence_key(text)) for text in self.statements}
        self.words = list(dict.fromkeys(re.findall("[a-z]{4,}", " ".join([*self.statements, *self._numbers]).lower())))
        said = [[_stems_of(text) for text in texts] for texts in self.attributes]
        counts = Counter(stem for own in said for stem in set().union(*own))
        self.owners = {
            stem: index for index, own in enumerate(said) for stem in set().union(*own) if counts[stem] == 1
        }
        self.telling = {stem for own in said for stem in set().union(*own) - set.intersection(*own)}
        self.telling |= _stems_of(" ".join(_LONG_WORD.findall(" ".join(self.statements))))

    def nearest_phrasings(self, text: str) -> tuple[tuple[str, ...], ...]:
        """`attributes`, with each statement in that one of its phrasings which shares most stems with a text."""
        own = _stems_of(text)
        nearest = [max(texts, key=lambda other: len(own & _stems_of(other))) for texts in self.phrasings]
        return tuple(tuple(nearest[index] for index in members) for members in self.members)

    def is_told_by(self, number: int, text: str) -> bool:
        """Whether a text has a word that sets a statement apart from its siblings."""
        siblings = [self.statements[other] for other in self.members[self.attribute_of[number]] if other != number]
        return bool(_stems_of(text) & _stems_of(self.statements[number]) - _stems_of(" ".join(siblings)))

    def has_look_alike(self, text: str) -> bool:
        """Whether a word ends as a statement's does and starts otherwise, as "hypotension" for "hypertension"."""
        own = _LONG_WORD.findall(" ".join(self.statements).lower())
        others = [word for word in _LONG_WORD.findall(text) if word not in self.words]
        return any(word[-_ENDING_LETTERS:] == known[-_ENDING_LETTERS:] for word in others for known in own)

    def has_other_figure(self, sentence: str) -> bool:
        """Whether a sentence is a statement but for a number, as "The tier is 3." is among tiers 1 and 2."""
        return self.find(sentence) is None and _FIGURE.sub("0", sentence_key(sentence)) in self._frames

    def find(self, sentence: str) -> int | None:
        """The number of the statement that a sentence is, or is a known paraphrase of."""
        return self._numbers.get(sentence_key(sentence))

    def number(self, sentence: str) -> int:
        """The same, or a refusal."""
        if (index := self.find(sentence)) is None:
            raise self.unknown(sentence)
        return index

    def levels(self, statements: Sequence[str], kept: Sequence[str] = ()) -> list[int]:
        """The number of each attribute's statement among `statements`; -1 for none. Those `kept` may have none."""
        levels = [-1] * len(self.members)
        for index in map(self.number, statements):
            if (other := levels[self.attribute_of[index]]) not in (-1, index):
                pair = f"{self.statements[other]!r} and {self.statements[index]!r}"
                raise Refusal(f"{pair} were read as contradicting each other.")
            levels[self.attribute_of[index]] = index
        for index in (levels[self.attribute_of[self.number(text)]] for text in kept):
            if index >= 0:
                raise Refusal(f"{self.statements[index]!r} is asked for, and its attribute is also to be kept.")
        return levels

    def unknown(self, words: str) -> Refusal:
        """The refusal of words that name nothing that the editor knows. It shows some of each attribute."""
        shown = sorted(self.order, key=lambda index: self.members[self.attribute_of[index]].index(index))
        examples = [self.statements[index] for index in sorted(shown[:EXAMPLES_SHOWN], key=self.order.index)]
        listed = ", ".join(map(repr, examples))
        if len(examples) < len(self.statements):
            listed = f"{len(self.statements)} statements (`model.config.statements`), such as {listed}"
        return Refusal(
            f"{words!r} is far from everything that this editor was trained on. It knows {listed}",
            suggestions=examples,
        )
