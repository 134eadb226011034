"""How a change comes and goes: "gradually", "recovering over six months", "and stay there"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ....core.errors import Refusal
from ....core.timeline import Timeline
from .lengths import UNIT_WORDS, Measure, read_lengths
from .phrases import Phrase
from .places import read_place
from .tokens import Token

# The starts of the words for each kind of course.
_STEMS = {
    "recover": (
        "recov back return rebound fad decay taper wear die dying dies unwind unwound normal settl subsid "
        "trail tail heal revert dissipat bounc baseline vanish gone clear off away relax shrink eas diminish "
        "catch restor regain peter melt retrac reced cool"
    ),
    "ramp": (
        "gradual ramp slow phas build steadi progressiv grow creep increas ris climb accumulat worse slid bit "
        "incremental erod little stage spread transition swell widen reached bleed approach"
    ),
    "hold": "stay hold held perman remain keep kept forever plateau persist sustain lasting good thereafter",
    "v": "triang",
    "half": "half halv",
    "constant": "tau constant",
    "exponential": "exp geometric",
    "never": "no never don't doesn't without",
}
_KINDS = [(stem, kind) for kind, stems in _STEMS.items() for stem in stems.split()]
_IDLE = set(
    "starts start bring followed lower higher history n leave run wind decline clawing made sell "
    "and then with a an the that it its to over in within of up down out there at let linear linearly evenly "
    "even line straight smooth smoothly steady shaped shape - , ( ) = life time takes take taking next "
    "following fully full completely level levels original previous prior before where was were would have "
    "been again zero nothing on for is be but so as about around roughly approximately first goes go going "
    "get gets getting come comes coming them they high low new afterwards after across through throughout "
    "period path trend usual old pre immediate immediately sudden suddenly instant instantly sharp drop once "
    "which make has until end rest series from gently actual real underlying historical unshocked sessions "
    "snap snaps spring right w / needs drifting crawl grind drift par very again within effect by way all "
    "values value onward onwards flat stronger bigger larger more reaching".split()
)


@dataclass(frozen=True)
class Course:
    """What the words say: the `kinds` of `_STEMS` among them, for how long it takes, and `until` when."""

    kinds: frozenset[str] = frozenset()
    length: Measure | None = None
    until: Phrase | None = None

    def joined(self, other: "Course") -> "Course":
        """Two pieces of one course, such as "gradually" and "then hold"."""
        if (self.length and other.length) or (self.until and other.until):
            raise Refusal("an edit can come gradually or go gradually, but not both; make it two edits")
        return Course(self.kinds | other.kinds, self.length or other.length, self.until or other.until)


def read_course(tokens: Sequence[Token], timeline: Timeline) -> Course:
    """Read a course, in which every word must be known."""
    course, index = Course(), 0
    while index < len(tokens):
        token, following = tokens[index], [token.kind for token in tokens[index + 1 : index + 3]]
        if token.kind in ("by", "until", "till", "through") and (found := _place_ahead(tokens[index + 1 :], timeline)):
            course, index = course.joined(Course(until=found[0])), index + 1 + found[1]
        elif (
            token.kind in ("N", "a", "an")
            and (size := next((n for n, kind in enumerate(following, 2) if kind in UNIT_WORDS), 0))
            and "N" not in following[: size - 1]
        ):
            course, index = course.joined(Course(length=read_lengths(tokens[index : index + size])[0])), index + size
        elif token.kind == "N" and index and tokens[index - 1].kind == "at" and "hold" in course.kinds:
            index += 1  # "and stays at 4"
        elif token.kind == "N" and token.value and not following:
            course, index = course.joined(Course(length=Measure(token.value))), index + 1
        else:
            kind = (
                "v"
                if token.kind == "v"
                else "half"
                if token.kind == "hl"
                else next((kind for stem, kind in _KINDS if token.kind.startswith(stem)), None)
            )
            if (
                token.kind in UNIT_WORDS
                and index
                and tokens[index - 1].kind in ("next", "following", "every", "each", "the")
            ):
                course = course.joined(Course(length=Measure(1, UNIT_WORDS[token.kind][1])))
            elif (
                token.kind not in _IDLE
                and token.kind not in ("every", "each", "trading", "business")
                and (token.kind, token.value) != ("N", 0)
            ):
                if kind is None:
                    raise Refusal(
                        f'"{token.text}" is not understood there; say "gradually" or "recovering over 6 months"'
                    )
                course = replace(course, kinds=course.kinds | {kind})
            index += 1
    if "recover" in course.kinds and any(
        one.kind.startswith(("fad", "eas")) and other.kind == "in" for one, other in pairwise(tokens)
    ):
        course = replace(course, kinds=course.kinds - {"recover"} | {"ramp"})  # "fade in"
    if "never" in course.kinds:
        return Course(frozenset({"hold"}))
    return course


def _place_ahead(tokens: Sequence[Token], timeline: Timeline) -> tuple[Phrase, int] | None:
    """The longest place that the tokens start with, and how many it takes."""
    for size in range(len(tokens), 0, -1):
        words = [token for token in tokens[:size] if token.kind not in ("end", "of") or size < 3]
        try:
            phrase = read_place(words, timeline)
        except Refusal:
            continue
        if phrase.place:
            return phrase, size
    return None
