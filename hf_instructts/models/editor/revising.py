"""The condition finder's clauses, checked against the words themselves, and read again where they are in doubt."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from ..component_editor.clauses import Clause
from .finder import KEEP, READY, WANT
from .finding import Attributes, Finding
from .statements import KnownStatements, stems

MIN_CONFIDENCE = 0.6
MIN_UNNAMED_CONFIDENCE = 0.8  # of a clause that has no word of the statements
_NEGATIVE = re.compile(r"\b(no|not|without|free|absent|never)\b", re.IGNORECASE)
_DENIAL = re.compile(r"(?:\b(?:not|neither|nor|no longer)|n't)(?: (?:be|so|too|very))? (\w+)|(.*)\bthe opposite\b")
_LINK = re.compile(r"[,;]|\b(and|but|with|without|under|during|in|at|on|plus)\b", re.IGNORECASE)
_JOINING = re.compile(r"(\W|\b(and|but|then|plus|also)\b)*\b", re.IGNORECASE)
_READY_WORD = re.compile(r"\b(noise|trend|seasonality|spikes?|outliers?|gaps|smooth)\b", re.IGNORECASE)
_FIGURE = re.compile(r"\d")


def moved(clause: Clause, by: int) -> Clause:
    """A clause of a stretch of text, as one of the whole text."""
    details = tuple(replace(detail, start=detail.start + by, stop=detail.stop + by) for detail in clause.details)
    return replace(clause, start=clause.start + by, stop=clause.stop + by, details=details)


def after_joining(text: str, start: int, stop: int) -> int:
    """Where a stretch of text begins, without its "and" or "then"."""
    return joining.end() if (joining := _JOINING.match(text, start, stop - 1)) else start


def is_sure(clause: Clause) -> bool:
    return clause.label != "other" and clause.confidence >= MIN_CONFIDENCE


@dataclass
class Reviser:
    """Revises the clauses of one text."""

    finder: Finding
    known: KnownStatements
    text: str

    def __call__(self, clauses: list[Clause]) -> list[Clause]:
        divided = [part for clause in clauses for settled in self._settled(clause) for part in self._divided(settled)]
        return list(map(self.checked, divided))

    def checked(self, clause: Clause) -> Clause:
        """However sure the network is, a look-alike is not the word, and a denied level is not wanted."""
        words = self.text[clause.start : clause.stop].lower()
        if not clause.label.startswith(WANT) or self.known.find(words) is not None:
            return clause
        if not self.mentions(clause):
            if self.known.has_look_alike(words):
                return replace(clause, label="other")
            return clause if clause.confidence >= MIN_UNNAMED_CONFIDENCE else replace(clause, confidence=0.0)
        number = self.known.order[int(clause.label.removeprefix(WANT))]
        if self.known.attribute_of[number] not in {attribute for *_, attribute in self.mentions(clause)}:
            return replace(clause, confidence=0.0)  # what it names would be dropped
        denied = " ".join(match[match.lastindex or 0] for match in _DENIAL.finditer(words))
        if _NEGATIVE.search(self.known.statements[number]) or not self.known.is_told_by(number, denied):
            return clause
        others = [other for other in self.known.members[self.known.attribute_of[number]] if other != number]
        if len(others) == 1:
            return replace(clause, label=f"{WANT}{self.known.order.index(others[0])}")
        return replace(clause, confidence=0.0)

    def read(self, start: int, stop: int, attributes: Attributes | None = None) -> list[Clause]:
        """The finder's clauses of a stretch of the text by itself."""
        start = after_joining(self.text, start, stop)
        words = self.text[start:stop]
        return [moved(clause, start) for clause in self.finder([words], attributes or self.known.attributes)[words]]

    def _settled(self, clause: Clause) -> list[Clause]:
        """A doubtful clause is read by itself, and then beside the paraphrases that share most words with it."""
        words = self.text[clause.start : clause.stop]
        number = self.known.find(self.text[after_joining(self.text, clause.start, clause.stop) : clause.stop])
        if number is not None and clause.label != "context":
            return [Clause(f"{WANT}{self.known.order.index(number)}", clause.start, clause.stop)]
        if _JOINING.fullmatch(words.rstrip(" ,;.")):
            return [Clause("context", clause.start, clause.stop)]
        is_named = bool(self.mentions(clause))
        if is_sure(clause) and (
            is_named or not clause.label.startswith(WANT) or clause.confidence >= MIN_UNNAMED_CONFIDENCE
        ):
            return [clause]
        is_placed = any(detail.role in ("place", "duration") for detail in clause.details)
        if not is_named and (_READY_WORD.search(words) or (_FIGURE.search(words) and not is_placed)):
            return [replace(clause, label=READY, confidence=1.0)]  # as "add 3 bpm"; the ready editor may refuse it
        nearest = self.known.nearest_phrasings(words)
        tries = [self.known.attributes] * (words != self.text) + [nearest] * (nearest != self.known.attributes)
        for attributes in tries:
            again = self.read(clause.start, clause.stop, attributes)
            if all(map(is_sure, again)) and any(one.label != "context" for one in again):
                return again
        return [clause]

    def mentions(self, clause: Clause) -> list[tuple[int, int, int]]:
        """The start, stop and attribute of each word of a clause that only one attribute's statements have."""
        found = []
        for stem, start, stop in stems(self.text, clause.start, clause.stop):
            roles = {detail.role for detail in clause.details if detail.start <= start < detail.stop}
            if stem in self.known.owners and ("name" in roles or stem in self.known.telling):
                found.append((start, stop, self.known.owners[stem]))
        return found

    def _divided(self, clause: Clause) -> list[Clause]:
        """A clause asks for one thing. One that names two attributes, as "Oslo in winter" does, is two."""
        if not (clause.label.startswith((WANT, KEEP)) and is_sure(clause)):
            return [clause]
        mentions = self.mentions(clause)
        for (_, stop, one), (start, _, other) in pairwise(mentions):
            if one != other:
                link = _LINK.search(self.text, stop, start)
                cut = link.start() if link else stop
                parts = [part for ends in ((clause.start, cut), (cut, clause.stop)) for part in self.read(*ends)]
                return [_sharing_places(part) for part in self(parts)]
        return [clause]


def _sharing_places(clause: Clause) -> Clause:
    return replace(clause, details=tuple(replace(one, shared=one.role == "place") for one in clause.details))
