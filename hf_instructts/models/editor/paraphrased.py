"""A second opinion on single sentences, from the instruction encoder of an editor that was trained on paraphrases."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass

from ..component_editor.clauses import Clause
from .finder import KEEP, WANT
from .revising import Reviser, is_sure

_SENTENCE = re.compile(r"[^\s.!?;].*?(?:[.!?;]+(?:\s+|$)|$)")
# It knows descriptions. It cannot tell "remove it" from "add it" unless its paraphrases did.
_DESCRIPTION = re.compile(r"(the|it|its|there|an?|no|this|these|any)\b|.*(\b(is|are)\b|:)", re.IGNORECASE)
_FIGURE, _WORD = re.compile(r"\d"), re.compile(r"[a-z]{4,}")
_PLAIN_ROLES = ("name", "small", "large", "unknown")
_ENOUGH, _OVERRULING = 0.7, 0.97  # its probability where the finder is in doubt, and where it is sure


@dataclass
class SecondOpinion:
    """Revises the clauses of one text, sentence by sentence.

    Args:
        reviser: That of the text.
        guess: Gives a sentence's likeliest statement and its probability, which is 0 far from all statements.
        words: Ordinary words, and those of the paraphrases.
    """

    reviser: Reviser
    guess: Callable[[str], tuple[int, float]]
    words: Container[str]

    def __call__(self, clauses: list[Clause]) -> list[Clause]:
        text = self.reviser.text
        sentences = [match.span() for match in _SENTENCE.finditer(text)]
        is_plain = all(_DESCRIPTION.match(text, *ends) for ends in sentences)
        if not is_plain and all(map(is_sure, clauses)):
            return clauses
        if len(sentences) == 1:
            return self._sentence(clauses, *sentences[0])
        revised = [one for ends in sentences for one in self._sentence(self.reviser(self.reviser.read(*ends)), *ends)]
        return revised if all(map(is_sure, revised)) else clauses

    def _sentence(self, clauses: list[Clause], start: int, stop: int) -> list[Clause]:
        known, sentence = self.reviser.known, self.reviser.text[start:stop].strip()
        roles = {detail.role for clause in clauses for detail in clause.details}
        has_more = (
            _FIGURE.search(sentence) or roles - set(_PLAIN_ROLES) or any(c.label.startswith(KEEP) for c in clauses)
        )
        if has_more or known.find(sentence) is not None:
            return clauses
        number, probability = self.guess(sentence)
        label, attribute = f"{WANT}{known.order.index(number)}", known.attribute_of[number]
        if probability < _ENOUGH or len(known.phrasings[number]) == 1:
            return clauses
        if any(owner != attribute for clause in clauses for *_, owner in self.reviser.mentions(clause)):
            return clauses
        wanted = [clause for clause in clauses if clause.label.startswith(WANT)]
        agrees = any(clause.label == label for clause in wanted)
        if agrees and all(map(is_sure, clauses)):
            return clauses
        is_in_words = all(word in self.words for word in _WORD.findall(sentence.lower()))
        is_described = _DESCRIPTION.match(sentence) and (wanted or is_in_words)
        is_overruled = any(map(is_sure, wanted)) and probability < _OVERRULING
        if (agrees and len(clauses) == 1) or (is_described and not is_overruled):
            return [self.reviser.checked(Clause(label, start, stop))]
        return clauses
