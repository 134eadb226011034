"""From the stretches of words that the network marked in a clause to values, with no number or date left over."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ...core.errors import Refusal
from ...core.timeline import Timeline
from .clauses import Clause
from .columns import numbered_columns
from .grammars.amounts import FACTOR_WORDS, STATISTICS, read_amounts
from .grammars.counts import read_choice
from .grammars.courses import read_course
from .grammars.dates import DAYS, MONTHS
from .grammars.lengths import read_lengths
from .grammars.place_words import HOLIDAYS
from .grammars.places import read_place
from .grammars.sources import read_source
from .grammars.tokens import Token

_PARSED = ("amount", "place", "period", "duration", "count", "channel", "course", "source")
_OTHER_WORDS = {"may", "mar", "sat", "sun", "wed", "mon", "black", "cyber", "labor", "labour", "dec", "satu", "wedn"}
DATED = ({*MONTHS, *DAYS, *HOLIDAYS} - _OTHER_WORDS) | {"ISO", "SLASHED", "CLOCK", "holidays", "overnight", "midnight"}
_QUANTIFYING = {
    "N",
    "ORD",
    "half",
    "weekly",
    "monthly",
    "yearly",
    "quarterly",
    "daily",
    "hourly",
    "annual",
    *FACTOR_WORDS,
}
# The words that turn a moment into a stretch, or a place into its opposite. They must not be lost at a detail's edge.
_LEADS = {
    "after",
    "before",
    "until",
    "till",
    "since",
    "except",
    "outside",
    "excluding",
    "from",
    "starting",
    "every",
    "each",
    "last",
    "above",
    "below",
    "not",
}
_TAILS = {"onward", "onwards", "forward", "%", "apart"}
_REACH = 3  # tokens by which a detail may be stretched
_FILLERS = {
    "the",
    "a",
    "an",
    "to",
    "by",
    "of",
    "with",
    "in",
    "at",
    "for",
    "on",
    "and",
    "then",
    "so",
    "it",
    "out",
    "all",
    ",",
    ".",
}
_OTHER_ROLES = {
    "place": ("duration",),
    "duration": ("period", "place"),
    "period": ("duration",),
    "amount": ("count", "duration", "period"),
    "count": ("amount", "place"),
    "course": ("duration",),
    "source": ("place",),
}


@dataclass
class Marked:
    """The tokens `first:last` of a clause, with their role and their values."""

    role: str
    first: int
    last: int
    shared: bool = False
    values: Sequence[Any] = ()


class DetailReader:
    """Reads the details of one clause.

    The network is seldom wrong about what a detail is, and more often about where it ends. So neighbours are joined,
    and a detail is stretched over a number or a date beside it, wherever the grammar then accepts the whole.
    """

    def __init__(
        self, text: str, tokens: list[Token], clause: Clause, timeline: Timeline, names: Sequence[str]
    ) -> None:
        self.text, self.timeline, self.names, self.label = text, timeline, names, clause.label
        self.tokens = [token for token in tokens if clause.start <= token.start < clause.stop]
        self.marked: list[Marked] = []
        for detail in clause.details:
            inside = [
                i for i, token in enumerate(self.tokens) if token.start < detail.stop and detail.start < token.stop
            ]
            if inside and (first := max(inside[0], self.marked[-1].last if self.marked else 0)) <= inside[-1]:
                self.marked.append(Marked(detail.role, first, inside[-1] + 1, detail.shared))

    def quote(self, marked: Marked) -> str:
        """A detail's words."""
        return self.text[self.tokens[marked.first].start : self.tokens[marked.last - 1].stop].strip(" ,.;")

    @property
    def loose(self) -> list[int]:
        """The tokens that are in no parsed detail."""
        used = (marked for marked in self.marked if marked.role in (*_PARSED, "name"))  # that of a learned condition
        taken = {index for marked in used for index in range(marked.first, marked.last)}
        return [index for index in range(len(self.tokens)) if index not in taken]

    def read(self) -> None:
        """Give each detail its values, or refuse it."""
        self._join_neighbours()
        for marked in self.marked:
            if marked.role == "place" and self.label.startswith("rescale.") and self._follows_a_statistic(marked):
                marked.role, marked.values = "source", ()
            if marked.role in _PARSED:
                self._stretch_over_edges(marked)
        for marked in [marked for marked in self.marked if marked.role in _PARSED and not marked.values]:
            if marked in self.marked:
                self._read_or_mend(marked)
        while strays := [index for index in self.loose if self._is_stray(index)]:
            if not any(
                self._absorb(stray) for stray in strays if self.label != "context" or self.tokens[stray].kind in DATED
            ):
                break

    def strays(self) -> list[Token]:
        """The numbers and dates that no detail accounts for."""
        return [self.tokens[index] for index in self.loose if self._is_stray(index)]

    def _follows_a_statistic(self, marked: Marked) -> bool:
        """ "The median of the first hour" says where a statistic is taken, and not where to edit."""
        kinds = [token.kind for token in self.tokens[max(marked.first - 3, 0) : marked.first + 1]]
        is_reference = self.label != "rescale.target"  # "bring the mean of 2024 to 50" edits 2024
        return is_reference and any(one in STATISTICS and other == "of" for one, other in pairwise(kinds))

    def _parse(self, role: str, first: int, last: int) -> Sequence[Any]:
        tokens = self.tokens[first:last]
        while tokens[1:] and tokens[-1].kind in (".", ",", "!", "?", ";", ":"):
            tokens = tokens[:-1]
        if role == "amount":
            return read_amounts(tokens)
        if role in ("period", "duration"):
            return read_lengths(tokens)
        if role == "place":
            return [read_place(tokens, self.timeline, self.names)]
        if role == "source":
            return [read_source(tokens, self.timeline, self.names)]
        if role == "channel":
            return [numbered_columns(tokens, len(self.names))]
        return [read_choice(tokens) if role == "count" else read_course(tokens, self.timeline)]

    def _try(self, marked: Marked, first: int, last: int, role: str | None = None) -> bool:
        """Make a detail cover these tokens, if the grammar accepts them. Details that lie within them go."""
        others = [other for other in self.marked if other is not marked and other.first < last and first < other.last]
        if first < 0 or last > len(self.tokens) or any(other.first < first or other.last > last for other in others):
            return False
        with suppress(Refusal):
            marked.values = self._parse(role or marked.role, first, last)
            marked.first, marked.last, marked.role = first, last, role or marked.role
            self.marked = [other for other in self.marked if all(other is not gone for gone in others)]
            return True
        return False

    def _join_neighbours(self) -> None:
        index = 0
        while index + 1 < len(self.marked):
            one, other = self.marked[index : index + 2]
            is_alike = (
                one.role == other.role
                and one.role in _PARSED
                and other.first - one.last <= (2 if one.role != "amount" else 1)
            )
            index += not (is_alike and self._try(one, one.first, other.last))

    def _stretch_over_edges(self, marked: Marked) -> None:
        loose = self.loose
        if marked.role == "place":
            for first in (marked.first - 1, marked.first - 2):
                if first in loose and marked.first - 1 in loose and self.tokens[first].kind in _LEADS:
                    is_object = self.tokens[first].kind == "from" and self.label.endswith((".remove", ".down"))
                    if not is_object and self._try(marked, first, marked.last):
                        break
            if marked.first - 1 in loose and self.tokens[marked.first - 1].kind in ("just", "shortly"):
                marked.first, marked.values = marked.first - 1, ()
        if marked.last in loose and self.tokens[marked.last].kind in _TAILS:
            self._try(marked, marked.first, marked.last + 1)

    def _read_or_mend(self, marked: Marked) -> None:
        try:
            marked.values = self._parse(marked.role, marked.first, marked.last)
        except Refusal as refusal:
            widths = sorted(((left, right) for left in range(_REACH + 1) for right in range(_REACH + 1)), key=sum)[1:]
            index = self.marked.index(marked)
            wider = [(marked.first - left, marked.last + right) for left, right in widths]
            wider += [
                (min(other.first, marked.first), max(other.last, marked.last))
                for other in self.marked[max(index - 1, 0) : index + 2]
                if other is not marked
            ]
            if any(self._try(marked, *ends) for ends in wider):
                return
            if any(self._try(marked, marked.first, marked.last, role) for role in _OTHER_ROLES.get(marked.role, ())):
                return
            if self._try_narrower(marked) or self._try_split(marked):
                return
            if self.label == "context" or (
                marked.last - marked.first == 1 and self.tokens[marked.first].kind in _FILLERS
            ):
                self.marked.remove(marked)  # what it holds is then checked as a stray
                return
            raise Refusal(f'Cannot use the {marked.role} "{self.quote(marked)}": {refusal.reason}.') from None

    def _try_narrower(self, marked: Marked) -> bool:
        """Leave out idle words at a detail's start, or an amount's object, as in "44 kW of charging"."""
        kinds = [token.kind for token in self.tokens[marked.first : marked.last]]
        if kinds[1:] and kinds[0] in _FILLERS and self._try(marked, marked.first + 1, marked.last):
            return True
        has_object = marked.role == "amount" and "of" in kinds[1:] and "%" not in kinds
        return has_object and self._try(marked, marked.first, marked.first + kinds.index("of", 1))

    def _try_split(self, marked: Marked) -> bool:
        """Take a duration off the end of another detail, as in "random blocks of 20 points"."""
        for cut in range(marked.first + 1, marked.last - 1) if marked.role in ("place", "amount") else ():
            if self.tokens[cut].kind not in ("of", "for", "lasting"):
                continue
            with suppress(Refusal):
                values = self._parse(marked.role, marked.first, cut)
                tail = Marked("duration", cut, marked.last, marked.shared, self._parse("duration", cut, marked.last))
                marked.last, marked.values = cut, values
                self.marked.insert(self.marked.index(marked) + 1, tail)
                return True
        return False

    def _absorb(self, stray: int) -> bool:
        for marked in sorted(self.marked, key=lambda marked: max(marked.first - stray, stray - marked.last + 1)):
            if marked.role in _PARSED and max(marked.first - stray, stray - marked.last + 1) <= _REACH:
                first, last = min(marked.first, stray), max(marked.last, stray + 1)
                if any(self._try(marked, first, last + more) for more in ((1, 0) if stray >= marked.last else (0,))):
                    return True
        # A word such as "weekly" or "double" is a whole detail by itself.
        kind = self.tokens[stray].kind
        role = (
            "amount" if kind in FACTOR_WORDS else "place" if kind in DATED else "period" if kind.endswith("ly") else ""
        )
        if role == "place" and any(marked.role == "place" for marked in self.marked):
            return False
        # A date that the network passed over takes in all around it that the grammar accepts.
        windows = [
            (first, last)
            for first in range(stray - _REACH - 1, stray + 1)
            for last in range(stray + 1, stray + 2 * _REACH + 2)
        ]
        windows = sorted(windows, key=lambda ends: ends[0] - ends[1]) if role == "place" else [(stray, stray + 1)]
        loose, marked = set(self.loose), Marked(role, stray, stray + 1)
        if role and any(
            loose.issuperset(range(*ends)) and self.tokens[ends[0]].kind.isalnum() and self._try(marked, *ends)
            for ends in windows
        ):
            self.marked = sorted([*self.marked, marked], key=lambda marked: marked.first)
            return True
        return False

    def _is_stray(self, index: int) -> bool:
        """Whether a loose token is a date or a quantity, unlike "monthly sales", "pm2.5", "1)" or "the two levels"."""
        token, tokens = self.tokens[index], self.tokens
        if any(
            (token.kind, token.value) == (other.kind, other.value)
            for marked in self.marked
            for other in tokens[marked.first : marked.last]
        ):
            return False  # said twice
        if token.kind in DATED:
            return not self.label.startswith("season.")
        if token.kind not in _QUANTIFYING:
            return False
        before, after = (
            tokens[index - 1] if index else Token("", ""),
            tokens[index + 1] if tokens[index + 1 :] else Token("", ""),
        )
        if token.kind == "N":
            is_in_name = (
                before.stop == token.start
                and (before.kind.isalpha() or before.kind == "_")
                and before.kind != "x"
                and before.kind.islower()
            )
            is_number_of_list = (
                token.value < 10
                and after.kind in (")", ".")
                and before.kind in ("", "(", ".", ",", ";", ":")
                and (index + 2 < len(tokens) or after.kind == ")")
            )
            is_idiom = (
                token.text.lower() == "one"
                or (token.text.lower() == "two" and before.kind in ("the", "into", "or", "those", "these", "its"))
                or (token.text.lower() == "three" and before.kind in ("all", "those", "these"))
            )
            kinds = [other.kind for other in tokens[max(index - 4, 0) : index + 4]]
            is_idiom |= "split" in (other.kind for other in tokens) and ("for" in kinds or ":" in kinds)  # "2-for-1"
            is_no_change = not token.value and (
                after.kind in ("offset", "drift", "phase", "lag")
                or (after.kind == "-" and "phase" in kinds)
                or self.label.endswith(
                    (".remove", "negative", ".center", ".standardise", ".invert", ".abs", ".only", ".straighten")
                )
            )
            is_in_formula = token.value in (0, 1) and self.label.startswith(("transform.", "rescale.standardise"))
            return not (is_in_name or is_number_of_list or is_idiom or is_no_change or is_in_formula)
        if token.kind == "ORD":
            return token.value > 1
        if token.kind.endswith("ly") or token.kind == "annual":
            return self.label.startswith(
                ("season.", "total.", "growth.", "rescale.", "filter.", "transform.cumulate")
            ) and after.kind not in ("data", "series", "COLUMN", "values", "readings", "sales", "figures")
        return (token.kind, after.kind) not in (("double", "down"), ("half", "life"), ("half", "-"))
