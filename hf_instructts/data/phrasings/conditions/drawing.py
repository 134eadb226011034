"""Draws an imagined editor's statements, and a labelled instruction to it."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....models.component_editor.clauses import Clause
from ....models.editor.finder import KEEP, READY, WANT
from .. import DETAIL, LABEL, parse_markup
from ..mixing import LEXICON, Mixer, _typo
from .attributes import Attribute, Level, Slots, fits, make_attribute
from .subjects import Field, Topic, read_fields, read_wordings

Piece = tuple[str, str]  # a clause's label, and its marked-up words
_NAMING = ("a", "n", "s", "v", "in", "old", "inold", "adj", "opp", "verb", "verbs", "state", "oldstate", "lv")
_JOINS = [
    ", ",
    ", ",
    " and ",
    " and ",
    " and ",
    ". ",
    ". ",
    ", and ",
    "; ",
    " but ",
    ", but ",
    ", then ",
    " and also ",
]
_JOINS += [" with ", " plus ", " + ", " together with ", ", just ", " "]
# Topics that the ready editor knows too, by their names, and the labels of its edits of them.
_SHARED_TOPICS = {
    "trend": "trend|growth",
    "seasonality|amplitude|frequency|^peak": "season|swing|peak|trough",
    "step change": "shift",
    "spike": "spike|outlier|dip|peak",
    "varia|volatil|turbul": "noise|swing",
}
_DICTIONARY_SHARE = 0.3
_SYLLABLES = [start + vowel for start in "b c d f g l m n p r s t v br st tr ph".split() for vowel in "aeiou"]
_ENDINGS = [("ation", "ating", "ate"), ("osis", "otic", ""), ("ia", "ic", ""), ("age", "ing", ""), ("ism", "ed", "")]


@dataclass
class Episode:
    """The statements of each attribute, and instructions with their clauses."""

    attributes: list[list[str]]
    instructions: list[tuple[str, list[Clause]]]


class Episodes:
    """Draws episodes.

    Args:
        lines: The ready editor's phrasings, which are mixed in.
        words: Ordinary words of the language, from which more topics are made.
        dictionary: More fields, from `read_dictionary`.
    """

    def __init__(self, lines: list[str], words: list[str], dictionary: Sequence[Field] = ()) -> None:
        self.dictionary = dictionary
        self.fields, self.words, self.mixer = read_fields(), words, Mixer(lines, words)
        self.common: Slots = read_wordings() | {name: LEXICON["verbs"][name] for name in ("add", "remove")}
        self.common |= {"small": LEXICON["degrees"]["s"], "large": LEXICON["degrees"]["l"]}
        self.common |= {"quantity": LEXICON["quantities"][:25], "preserve": LEXICON["verbs"]["keep"]}
        for name in ("add", "remove"):
            self.common[name] = self.common[name] + self.common[name][:3] * 6
        edits = [line for line in lines if "<other" not in line and len(line) < 160]
        self.short = [line for line in edits if len(line) < 60 and re.match("<(level|values|rescale|transform)", line)]
        self.edits = edits

    def draw(self, rng: random.Random, count: int = 1) -> Episode:
        """One editor, and `count` instructions to it."""
        field = rng.choice(self.fields + [one for one in self.fields if "time series" in one.subjects] * 3)
        if self.dictionary and rng.random() < _DICTIONARY_SHARE:
            field = rng.choice(self.dictionary)
        subject, record = rng.choice(field.subjects), rng.choice(field.records)
        common = self.common | {"subj": [subject], "rec": [record], "it": ["it", "it", f"the {subject}"]}
        common["this"] = ["this", "it", "this one", f"this {record}", f"the {record}", "the data"]
        own, foreign = self._topics(field, rng)
        attributes = [make_attribute(topic, common, rng) for topic in own]
        for attribute in attributes:
            rng.shuffle(attribute.levels)
        foreign = [topic for topic in foreign if not _ready_labels(topic.words[0])]
        foreign = foreign or [self._invented(rng, "tor", _ENDINGS[0], "thing")]
        strangers = [level for topic in foreign for level in make_attribute(topic, common, rng).levels[:2]]
        strangers += [level for attribute in attributes for level in attribute.absent[:3] * 2]
        said = [_parsed(self._instruction(attributes, strangers, common, rng), rng) for _ in range(count)]
        return Episode([[level.statement for level in attribute.levels] for attribute in attributes], said)

    def _topics(self, field: Field, rng: random.Random) -> tuple[list[Topic], list[Topic]]:
        """The topics that the editor knows, and some that it does not."""
        topics = rng.sample(field.topics, len(field.topics))
        topics.insert(rng.randrange(8), rng.choice(rng.choice(self.fields).topics))
        topics = list({topic.words[0][0]: topic for topic in topics}.values())
        count = min(rng.choice([1, 2, 2, 2, 3, 3, 4, 5]), max(2, len(topics) - 1))
        if rng.random() < 0.3:  # words that it has never met, and two that differ only in how they start
            ending = rng.choice(_SYLLABLES) + rng.choice("rdtlnm"), rng.choice(_ENDINGS)
            topics.insert(0, self._invented(rng, *ending))
            topics.insert(count, self._invented(rng, *ending, kind="thing"))
        return topics[:count], topics[count : count + 3]

    def _invented(self, rng: random.Random, tail: str, endings: tuple[str, ...], kind: str = "") -> Topic:
        kind = kind or rng.choice(["thing", "thing", "scale", "choice"])
        words = rng.sample(self.words, 9)
        if kind == "choice":
            return Topic(kind, [words[:1], ["in"]], [[[word]] for word in words[1:]])
        if kind == "scale":
            initials = "".join(word[0] for word in words[:3]).upper()
            return Topic(kind, [rng.choice([words[:1], [" ".join(words[:3])] * 3 + [initials]]), *[[]] * 5], [])
        if rng.random() < 0.4:
            return Topic(kind, [[rng.choice(["", "a "]) + " ".join(words[: rng.choice([1, 1, 2])])], *[[]] * 5], [])
        short = rng.choice([words[0], "".join(rng.choices(_SYLLABLES, k=2))])
        noun, adjective, verb = (short + tail + ending for ending in endings)
        return Topic(kind, [[noun] * 3 + [f"a {short}"], [adjective], [verb] * bool(endings[2]), [], [], []], [])

    def _instruction(
        self, attributes: list[Attribute], strangers: list[Level], common: Slots, rng: random.Random
    ) -> list[Piece]:
        firsts = [sum(len(one.levels) for one in attributes[:index]) for index in range(len(attributes))]
        free, requests = rng.sample(range(len(attributes)), len(attributes)), []
        is_description = rng.random() < 0.07
        for turn in range(len(free) if is_description else rng.choices([1, 2, 3, 4], [52, 37, 9, 2])[0]):
            kind = (
                "want"
                if is_description
                else rng.choices(["want", "keep", "ready", "other"], [50, 20, 22, 5] if turn else [68, 4, 12, 17])[0]
            )
            if kind == "other":
                requests.append(self._request(rng.choice(strangers), "other", common, rng))
            elif kind == "ready" or not free:
                requests.append(self._ready(attributes, rng))
            elif kind == "keep":
                index = free.pop()
                wording = _filled(rng.choice(common["keep"]), common | {"n": attributes[index].names}, rng)
                requests.append([(f"{KEEP}{index}", wording)])
            else:
                levels = attributes[index := free.pop()].levels
                place = rng.randrange(len(levels))
                label = f"{WANT}{firsts[index] + place}"
                is_stated = rng.random() < (0.3 if is_description else 0.03)
                stated = [(label, levels[place].statement.rstrip("."))]
                requests.append(stated if is_stated else self._request(levels[place], label, common, rng))
        rng.shuffle(requests) if rng.random() < 0.3 else None
        return self._joined(requests, [". "] if is_description else _JOINS, common, rng)

    def _request(self, level: Level, label: str, common: Slots, rng: random.Random) -> list[Piece]:
        heading, own = rng.choice(level.requests)
        slots = common | own | {"place": [self._place(common, rng)]}
        if label == "other" and heading == "on" and rng.random() < 0.2:
            heading = "unknown"
        elif heading in ("on", "is", "level") and rng.random() < 0.03:
            heading = "placed"
        wordings = [rng.choice(common[heading]) for _ in range(40)]
        wordings = [wording for wording in wordings if fits(wording, slots)] or [level.statement]
        wording = min(wordings[: rng.choice([1, 1, 1, 2, 4])], key=len)
        parts = re.split(r"<(context|it)> ", wording if wording.startswith("<") else f"<it> {wording}")
        pieces = [
            (label if kind == "it" else kind, _filled(text, slots, rng))
            for kind, text in zip(parts[1::2], parts[2::2], strict=True)
        ]
        last, text = pieces[-1]
        if last == label and "{w" not in wording and rng.random() < 0.16:
            place = f"{{w:{slots['place'][0]}}}"
            is_first = len(pieces) == 1 and rng.random() < 0.2
            text = f"{place}, {text}" if is_first else f"{text.rstrip('.')}{rng.choice([' ', ' ', ' ', ', '])}{place}"
        elif last == label and rng.random() < 0.025:
            text += f" {{x:{rng.choice(self.mixer.qualifiers)}}}"
        elif last == label and rng.random() < 0.015:
            text += rng.choice(
                [" {c:in channel 1}", " {c:in the second column}", " in sensor_a", " in the flow column"]
            )
        return [*pieces[:-1], (last, text)]

    def _place(self, common: Slots, rng: random.Random) -> str:
        return _filled(rng.choice(common["place"]), common, rng) if rng.random() < 0.5 else self.mixer._place(rng)

    def _ready(self, attributes: list[Attribute], rng: random.Random) -> list[Piece]:
        """A ready edit. If it is about something that the editor has a condition for, it gives a figure."""
        taken = _ready_labels([name for attribute in attributes for name in attribute.names])
        line = rng.choice(self.short if rng.random() < 0.5 else self.edits)
        while taken and re.search(rf"<({taken})\.", line) and not re.search(r"\{[ap]\*?:", line):
            line = rng.choice(self.edits)
        parts = LABEL.split(line)
        return [
            ("context" if label == "context" else READY, DETAIL.sub(r"\3", text))
            for label, text in zip(parts[1::2], parts[2::2], strict=True)
        ]

    def _joined(self, requests: list[list[Piece]], joins: list[str], common: Slots, rng: random.Random) -> list[Piece]:
        if rng.random() < 0.15:
            requests.insert(rng.choice([0, len(requests)]), [("context", rng.choice(common["why"]))])
        pieces: list[Piece] = []
        for (label, text), *rest in requests:
            if pieces:
                is_plain = label == "context" or pieces[-1][0] == "context"
                join = rng.choice([", ", ". ", " ", ": "] if is_plain else joins)
                if label.startswith(WANT) and re.match(r"(\{name:)?(in|at|on|with|under|during) ", text):
                    join = rng.choice([" ", " ", join])
                mark, _, word = join.partition(" ")
                pieces[-1], text = (pieces[-1][0], f"{pieces[-1][1].rstrip('.,;!? ')}{mark} "), word + text
            elif label != "context" and rng.random() < 0.2:
                text = rng.choice(LEXICON["openers"]) + text
            pieces += [(label, text), *rest]
        wanted = [index for index, (label, _) in enumerate(pieces) if label.startswith(WANT)]
        if (
            wanted[1:]
            and sum(text.count("{w") for _, text in pieces) == 1
            and ". " not in "".join(t for _, t in pieces)
        ):
            for index, is_at_end in ((wanted[0], str.startswith), (wanted[-1], lambda text, _: text.endswith("}"))):
                if is_at_end(pieces[index][1], "{w:"):  # a place before or after all of them holds for all
                    pieces[index] = pieces[index][0], pieces[index][1].replace("{w:", "{w*:")
        if rng.random() < 0.04:
            pieces[-1] = pieces[-1][0], pieces[-1][1].rstrip(".") + " "
            pieces.append(("context", rng.choice(common["rest"])))
        ending = rng.choice(LEXICON["closers"]) if rng.random() < 0.08 else rng.choice(["", "", "", ".", ".", "?"])
        return [*pieces[:-1], (pieces[-1][0], pieces[-1][1].rstrip(".") + ending)]


def _ready_labels(names: list[str]) -> str:
    """A pattern for the ready editor's parts that a topic of these names speaks of; empty if there are none."""
    return "|".join(parts for words, parts in _SHARED_TOPICS.items() if any(re.search(words, name) for name in names))


def _filled(wording: str, slots: Slots, rng: random.Random) -> str:
    def word(match: re.Match) -> str:
        text = rng.choice(slots[match[1]])
        return f"{{name:{text}}}" if match[1] in _NAMING else _filled(text, slots, rng)

    numbered = re.sub("#", lambda _: str(rng.randint(1, rng.choice([9, 120]))), wording)
    return re.sub(r"\$([a-z]+)", word, numbered)


def _parsed(pieces: list[Piece], rng: random.Random) -> tuple[str, list[Clause]]:
    """The instruction, now and then with typos, and its clauses."""
    rate = rng.choice([0.1, 0.25]) if rng.random() < 0.12 else 0
    typed = [re.sub(r"(?<![{a-z])[a-z]{3,}", lambda word: _typo(word[0], rng, rate), text) for _, text in pieces]
    text, clauses = parse_markup("".join(f"<other> {text}" for text in typed))
    return text, [replace(clause, label=label) for clause, (label, _) in zip(clauses, pieces, strict=True)]
