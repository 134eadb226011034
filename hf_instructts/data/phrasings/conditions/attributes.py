"""An imagined editor's attribute: its statements, and the ways to ask for each."""

import random
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .subjects import Topic

Slots = dict[str, list[str]]  # what may stand for each `$name` of a wording
_ARTICLE = re.compile(r"^(an?|the) ")
_COMPARATIVES = {"low": ["lower", "smaller", "less"], "high": ["higher", "greater", "larger"]}


@dataclass
class Level:
    """A statement, and the headings of the wordings that ask for it, each with its slots."""

    statement: str
    requests: list[tuple[str, Slots]]


@dataclass
class Attribute:
    """`levels` exclude each other. `names` are what "keep the ..." calls it, and `absent` are levels that it lacks."""

    levels: list[Level]
    names: list[str]
    absent: list[Level] = field(default_factory=list)


def fits(wording: str, slots: Mapping[str, list[str]]) -> bool:
    """Whether there are words for all of a wording's slots."""
    return all(slots.get(name) for name in re.findall(r"\$([a-z]+)", wording))


def make_attribute(topic: Topic, common: Slots, rng: random.Random) -> Attribute:
    """Word a topic's statements in one of many ways. `common` has the wordings and the field's own slots."""
    return {"thing": _thing, "scale": _scale, "choice": _choice, "ways": _ways}[topic.kind](topic, common, rng)


def _nouns(nouns: list[str]) -> Slots:
    bare = [_ARTICLE.sub("", noun) for noun in nouns]
    many = [one if one == noun or " of " in one else f"{one}s" for one, noun in zip(bare, nouns, strict=True)]
    return {"a": nouns, "n": bare, "s": many}


def _verbs(verbs: list[str]) -> Slots:
    return {"verb": verbs, "verbs": [re.sub(r"^\w+", r"\g<0>s", verb) for verb in verbs]}


def _frames(kind: str, slots: Slots, rng: random.Random) -> list[str]:
    return rng.choice([frame for frame in slots[f"statement {kind}"] if fits(frame, slots)]).split(" / ")


def _stated(frame: str, slots: Slots, place: int) -> str:
    """A statement, in the words that stand at `place` in their lists."""
    text = re.sub(r"\$([a-z]+)", lambda name: slots[name[1]][min(place, len(slots[name[1]]) - 1)], frame)
    return text[0].upper() + text[1:]


def _place(rng: random.Random) -> int:
    return rng.choice([0, 0, 0, 1, 1, 2])


def _thing(topic: Topic, common: Slots, rng: random.Random) -> Attribute:
    nouns, adjectives, verbs, opposites, cures, part = topic.words
    slots = _nouns(nouns) | _verbs(verbs) | {"adj": adjectives, "opp": opposites, "cure": cures}
    if part:
        slots |= {"subj": part, "it": [f"the {part[0]}"], "cure": [*cures, "fix", "repair"] if cures else []}
    frames, place = _frames("thing", common | slots, rng), _place(rng)
    levels = [
        Level(_stated(frame, common | slots, place), [(heading, slots)])
        for frame, heading in zip(frames, ("on", "off"), strict=False)
    ]
    return Attribute(levels, slots["n"] + (part if "$subj" in frames[0] else []) * 3)


def _scale(topic: Topic, common: Slots, rng: random.Random) -> Attribute:
    nouns, lows, highs, low_states, high_states, _ = topic.words
    is_own = bool(lows) and rng.random() < 0.5
    words = {"low": lows * 3 + common["low"], "high": highs * 3 + common["high"], "medium": common["medium"]}
    stated = {
        "low": lows if is_own else ["low"],
        "high": highs if is_own else ["high"],
        "medium": common["medium"][1:],
    }
    states = {"low": low_states, "high": high_states, "medium": []}
    names = ["low", "high", "medium"][: rng.choice([2, 2, 3])]
    (frame,), place, levels = _frames("scale", common | {"n": nouns, "lv": ["low"]}, rng), _place(rng), []
    for name in names:
        other = rng.choice([one for one in names if one != name])
        slots = {"n": nouns, "lv": words[name], "old": words[other], "state": states[name]}
        slots |= {"oldstate": states[other], "low": stated["low"], "high": stated["high"]}
        own = [_comparative(word) for word in {"low": lows, "high": highs}.get(name, [])]
        slots["cmp"] = own * 2 + _COMPARATIVES.get(name, [])
        direction = {"low": ["down"] * 3, "high": ["up"] * 3, "medium": ["middle"]}[name]
        headings = ["level"] * 4 + direction + ["other level"] * (len(names) == 2)
        statement = _stated(frame, common | slots | {"lv": stated[name]}, place)
        levels.append(Level(statement, [(heading, slots) for heading in headings]))
    return Attribute(levels, nouns)


def _comparative(word: str) -> str:
    if irregular := {"good": "better", "bad": "worse", "little": "less", "much": "more", "big": "bigger"}.get(word):
        return irregular
    return f"more {word}" if len(word) > 6 else re.sub("y$", "i", word).removesuffix("e") + "er"


def _choice(topic: Topic, common: Slots, rng: random.Random) -> Attribute:
    nouns, prepositions = topic.words[:2]
    values = [names for names, *_ in topic.values]
    count = min(len(values), rng.choice([2, 2, 3, 4, 4, 6]))
    values = values if count > 3 and rng.random() < 0.6 else rng.sample(values, len(values))

    def placed(names: list[str]) -> list[str]:
        return [" ".join([*prepositions, name]) for name in names]

    (frame,), levels = _frames("choice", common | {"n": nouns, "v": nouns, "in": nouns}, rng), []
    for index, names in enumerate(values):
        old = values[rng.choice([other for other in range(count) if other != index])]
        stated = names[1:2] if names[1:] and " " not in names[1] and rng.random() < 0.3 else names[:1]
        said = stated * (len(names) // 2) + names
        slots = {"n": nouns, "v": said, "in": placed(said), "old": old[:1], "inold": placed(old[:1])}
        statement = _stated(frame, common | slots | {"v": stated, "in": placed(stated)}, 0)
        levels.append(Level(statement, [("is", slots)] * 9 + [("is not", slots)] * (count == 2 and index < 2)))
    return Attribute(levels[:count], nouns, levels[count:])


def _ways(topic: Topic, common: Slots, rng: random.Random) -> Attribute:
    nouns, opposites = topic.words[:2]
    none = _nouns([f"a {noun}" for noun in nouns]) | {"opp": opposites}
    ways = [_nouns(names) | _verbs(verbs) for names, verbs in topic.values]
    frame, plain = _frames("ways", common | none | ways[0], rng)
    levels = [Level(_stated(frame, common | slots, 0), [("on", slots)]) for slots in ways]
    return Attribute([*levels, Level(_stated(plain, common | none, rng.choice([0, 0, 3])), [("off", none)])], nouns)
