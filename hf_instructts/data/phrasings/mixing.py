"""Endless variations of the phrasings: joined, reworded, renumbered and mistyped, with their labels kept right."""

import calendar
import json
import random
import re
import string
from pathlib import Path

from . import DETAIL, LABEL

LEXICON = json.loads((Path(__file__).parent / "lexicon.json").read_text(encoding="utf-8"))
_MARKUP = re.compile(r"(<[a-z._]+>|\{[a-z]+\*?:|\})")
TYPO_RATES = (0.08, 0.15, 0.35)
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {key: row[max(i - 1, 0) : i + 2] for row in _KEY_ROWS for i, key in enumerate(row)}
_PREPOSITION = re.compile(r"(in|at|on|from|after|before|between|during|over|near|around|until) ", re.IGNORECASE)


def _any_of(words: list[str]) -> re.Pattern:
    """Matches one of the words, outside labels and details."""
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.compile(rf"(?<![\w'-])({choices})(?![\w'-])(?![^{{]*\}})", re.IGNORECASE)


# Only the plainest words are replaced: the rarer ones have other senses, which a synonym would not share.
_NOUNS = {part: _any_of(nouns[:1] if part == "trend" else nouns[:2]) for part, nouns in LEXICON["nouns"].items()}
_VERBS = {action: _any_of(verbs[:4]) for action, verbs in LEXICON["verbs"].items()}
_SUBJECTS = _any_of(LEXICON["subjects"])
_COLUMNS = re.compile(r"\b(?:[a-z]+_[a-z\d]+|AAPL|MSFT|sales|revenue|sessions)\b(?![^{<]*[}>])")


class Mixer:
    """Draws marked-up instructions from marked-up lines.

    Args:
        lines: The phrasings.
        words: Ordinary words of the language, from which nonsense and unknown objects are made.
    """

    def __init__(self, lines: list[str], words: list[str]) -> None:
        self.words = words
        self.lines = lines
        self.edits = [line for line in lines if "<other" not in line and "<question>" not in line]
        details = DETAIL.findall("\n".join(lines))
        self.places = ["early on"] + [text for role, _, text in details if role == "w"]
        self.placed = [text for text in self.places if _PREPOSITION.match(text)] or ["in March"]
        self.qualifiers = [text for role, _, text in details if role == "x" and " " in text] or ["on rainy days"]

    def draw(self, rng: random.Random) -> str:
        """One instruction in the phrasings' markup."""
        line = ""
        for index in range(rng.choices([1, 2, 3, 4, 6], [62, 24, 9, 4, 1])[0]):
            piece = self._piece(rng, self.edits if index and rng.random() < 0.4 else self.lines)
            if index and ("*:" in line or "*:" in piece):
                line = f"{line.rstrip('.,; ')}. {piece}"  # a shared detail stops at the end of its sentence
            elif index:
                mark, _, word = rng.choice(LEXICON["joins"]).partition(" ")
                line = f"{line.rstrip('.,;!? ')}{mark} " + LABEL.sub(rf"\g<0>{word}", piece, count=1)
            else:
                line = piece
        if rng.random() < 0.25:
            line = line.rstrip(".") if line.endswith(".") else line + "."
        if rng.random() < 0.05:
            line = re.sub(r"[,;.] ", " ", line)
        if rng.random() < 0.22:
            rate, pieces = rng.choice(TYPO_RATES), _MARKUP.split(line)
            pieces[::2] = [mistyped(text, rng, rate) for text in pieces[::2]]
            line = "".join(pieces)
        return line

    def _piece(self, rng: random.Random, lines: list[str]) -> str:
        kind = rng.random()
        if kind < 0.012:
            return "<other> " + " ".join(self._nonsense(rng) for _ in range(rng.randint(1, 6)))
        if kind < 0.03:
            verb = rng.choice(LEXICON["verbs"][rng.choice(["remove", "add", "add", "more", "less"])])
            return f"<other> {verb} {rng.choice(['the ', 'a ', 'some ', ''])}{rng.choice(self.words)}"
        pieces = LABEL.split(self._command(rng) if kind < 0.1 else rng.choice(lines))
        labels, texts = pieces[1::2], pieces[2::2]
        texts = [self._reword(label, text, rng) for label, text in zip(labels, texts, strict=True)]
        is_one_edit = len(labels) == 1 and "." in labels[0] and not labels[0].startswith("other")
        if is_one_edit and "{w" not in texts[0] and rng.random() < 0.12:
            place = f"{{w:{self._place(rng)}}}"
            texts[0] = f"{place}, {texts[0]}" if rng.random() < 0.25 else f"{texts[0].rstrip('.?! ')} {place}"
        if is_one_edit and rng.random() < 0.015:
            texts[0] = f"{texts[0].rstrip('.?! ')} {{x:{rng.choice(self.qualifiers)}}}"
        if rng.random() < 0.07 and labels[0] != "context":
            texts[0] = rng.choice(LEXICON["openers"]) + texts[0]
        if rng.random() < 0.05:
            texts[-1] = texts[-1].rstrip(".?! ") + rng.choice(LEXICON["closers"])
        return "".join(f"<{label}> {text}" for label, text in zip(labels, texts, strict=True))

    def _column_name(self, rng: random.Random) -> str:
        ticker = "".join(rng.choices(string.ascii_uppercase, k=rng.randint(2, 4)))
        noun = rng.choice(LEXICON["quantities"]).replace(" ", "_")
        return rng.choice([ticker, noun, noun, f"{noun}_{rng.choice(self.words)[:4]}", f"{noun}_{rng.randint(1, 9)}"])

    def _nonsense(self, rng: random.Random) -> str:
        letters = rng.choice([string.ascii_lowercase, *_KEY_ROWS, string.digits + string.punctuation[:12]])
        return rng.choice(self.words) if rng.random() < 0.75 else "".join(rng.choices(letters, k=rng.randint(2, 9)))

    def _command(self, rng: random.Random) -> str:
        """A verb with one to three parts as its objects."""
        action = rng.choice(["remove", "remove", "more", "less", "keep"])
        parts = rng.sample(list(_NOUNS), rng.choice([1, 1, 2, 2, 3]))
        article, clauses = rng.choice(["the ", "the ", ""]), []
        for index, part in enumerate(parts):
            lead = rng.choice(LEXICON["verbs"][action]) + " " if not index else "and " * (index == len(parts) - 1)
            period = f"{{p:{rng.choice(['weekly', 'daily', 'yearly', '12-step', '30-day'])}}} "
            noun = period * (part == "season" and rng.random() < 0.3) + rng.choice(LEXICON["nouns"][part])
            clauses.append(f"<{part}.{action}> {lead}{article}{noun}{',' * (index < len(parts) - 2)}")
        line, star = " ".join(clauses), "*" * (len(parts) > 1)
        if action in ("more", "less") and rng.random() < 0.5:
            role = rng.choice("asl")
            line += f" {{{role}{star}:{'by 25%' if role == 'a' else rng.choice(LEXICON['degrees'][role])}}}"
        return line + f" {{w{star}:{_place(rng)}}}" * (rng.random() < 0.2)

    def _reword(self, label: str, text: str, rng: random.Random) -> str:
        part, _, action = label.partition(".")
        for name in [part] if action else _NOUNS:
            if name in _NOUNS and rng.random() < 0.3:
                text = _NOUNS[name].sub(rng.choice(LEXICON["nouns"][name]), text)
        verb = action.partition("_")[0]
        if verb in _VERBS and rng.random() < 0.3:
            text = _VERBS[verb].sub(rng.choice(LEXICON["verbs"][verb]), text)
        quantity = rng.choice(LEXICON["quantities"]) if rng.random() < 0.7 else self._column_name(rng)
        text = _COLUMNS.sub(lambda old: self._column_name(rng) if rng.random() < 0.35 else old[0], text)
        if rng.random() < 0.4:
            text = _SUBJECTS.sub(
                rng.choice([*LEXICON["subjects"], quantity, f"the {quantity}"] + [quantity] * 4), text
            )
        elif action and rng.random() < 0.04 and text[-1:].isalpha():
            text += rng.choice([" in {}", " from {}", " of {}", " in the {} column", " for {}", " in {} only"]).format(
                quantity
            )
        return DETAIL.sub(lambda match: f"{{{match[1]}{match[2]}:{self._detail(match[1], match[3], rng)}}}", text)

    def _place(self, rng: random.Random) -> str:
        return rng.choice(self.placed) if rng.random() < 0.6 else _place(rng)

    def _detail(self, role: str, text: str, rng: random.Random) -> str:
        if role == "w" and _PREPOSITION.match(text) and rng.random() < 0.4:
            return self._place(rng)
        if role in ("s", "l") and text in LEXICON["degrees"][role] and rng.random() < 0.5:
            return rng.choice(LEXICON["degrees"][role])
        return re.sub(r"\d+(\.\d+)?", lambda match: _similar_number(match[0], rng), text)


def _similar_number(text: str, rng: random.Random) -> str:
    """Another number on the same side of 1 and of 100, since those decide between more and less."""
    value = float(text)
    if rng.random() < 0.5 or value in (0, 1, 100) or (text.isdigit() and (text[0] == "0" or 1900 < value < 2100)):
        return text
    if value < 2:
        return f"{int(value) + rng.randint(1, 99) / 100:g}"
    if value > 100:
        return str(rng.choice([rng.randint(101, 999), rng.randint(11, 900) * 10]))
    return rng.choice([str(rng.randint(2, 12)), str(rng.randint(2, 99)), f"{rng.randint(21, 199) / 10:g}"])


def _place(rng: random.Random) -> str:
    def fill(match: re.Match) -> str:
        year, month, day = rng.randint(1960, 2035), rng.randint(1, 12), rng.randint(1, 28)
        name = rng.choice([calendar.month_name, calendar.month_abbr])[month]
        iso = f"{year}-{month:02}-{day:02}"
        dates = [
            iso,
            iso,
            iso,
            f"{iso} 14:00",
            f"{name} {day}, {year}",
            f"{day} {name} {year}",
            f"{name} {day}th {year}",
        ]
        number = rng.randint(0, rng.choice([30, 200, 800, 20_000]))
        return {"#": str(number), "YEAR": str(year), "MONTH": name, "DATE": rng.choice(dates)}[match[0]]

    return re.sub("#|YEAR|MONTH|DATE", fill, rng.choice(LEXICON["places"]))


def mistyped(text: str, rng: random.Random, rate: float) -> str:
    """The text with a slip in about this share of its words."""
    return re.sub("[A-Za-z]{3,}", lambda match: _typo(match[0], rng, rate), text)


def _typo(word: str, rng: random.Random, rate: float) -> str:
    if rng.random() > rate * min(len(word), 8) / 5:
        return word
    i = rng.randrange(1, len(word))
    head, key, tail = word[:i], word[i], word[i + 1 :]
    near = rng.choice(_NEIGHBOURS.get(key, key))
    swapped = head[:-1] + key + head[-1] + tail
    return rng.choice([head + tail, head + tail, swapped, swapped, head + near + tail, head + key + key + tail])
