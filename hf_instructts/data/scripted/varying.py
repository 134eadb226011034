"""Endless variations of the scripted requests: joined, renumbered, renamed and mistyped, with right scripts."""

import calendar
import random
import re
from dataclasses import dataclass, replace

from ...edits.places.calendar import WEEKDAYS
from ...models.component_editor.grammars.dates import MONTHS
from ...models.component_editor.scripts.prompts import mentions
from ...models.component_editor.scripts.symbols import END, Column, Symbol, to_symbols
from ...models.component_editor.scripts.syntax import parse_script
from ..phrasings.mixing import LEXICON, TYPO_RATES, mistyped
from . import Scripted

# A number is replaced by another of its band, so that a quarter, a month, an hour or a day remains one.
_BANDS = [range(2, 5), range(5, 13), range(13, 24), range(25, 29), range(32, 60), range(61, 100), range(1950, 2040)]
_JOINS = (". ", ". Then ", ". Also ", ", then ", ", and ", " and ", "; ", ", ")
_BY_POSITION = re.compile(r"\b(first|second|third|last|other|left|right)\b", re.IGNORECASE)
_REFUSE = "Refuse("


@dataclass(frozen=True)
class Example:
    """A request with its script as symbols and, if that is a refusal, the words at fault."""

    request: str
    symbols: tuple[Symbol, ...]
    names: tuple[str, ...]
    step: str
    at_fault: str = ""

    @classmethod
    def of(cls, scripted: Scripted) -> "Example":
        """The example of a line of the data."""
        steps = parse_script(scripted.script)
        symbols = tuple(to_symbols(steps))
        at_fault = steps[0].args[1].value if symbols[0] == _REFUSE else ""  # type: ignore[attr-defined]
        return cls(scripted.request, symbols, scripted.names, scripted.step, at_fault)

    def swapped(self, changes: dict[Symbol, Symbol], spans: list[tuple[int, int, str]]) -> "Example":
        """With other symbols, and other text at some `(start, stop)` characters."""
        request = self.request
        for start, stop, text in sorted(spans, reverse=True):
            request = request[:start] + text + request[stop:]
        return replace(self, request=request, symbols=tuple(changes.get(symbol, symbol) for symbol in self.symbols))


class Varier:
    """Draws variations of scripted requests.

    Args:
        groups: The requests of each data set.
        stories: Sentences that ask for nothing.
    """

    def __init__(self, groups: list[list[Scripted]], stories: list[str]) -> None:
        self.groups = [[Example.of(scripted) for scripted in group] for group in groups]
        self.examples = [(example, group) for group in self.groups for example in group]
        self.names = sorted({name for example, _ in self.examples for name in example.names})
        self.stories = stories or ["Thanks."]

    def draw(self, rng: random.Random) -> Example:
        """One request with its script."""
        example, group = rng.choice(self.examples)
        if rng.random() < 0.15:
            example = _joined(example, rng.choice(group), rng)
        if not example.at_fault:
            example = _redated(_renumbered(example, rng), rng)
            example = self._renamed(example, rng) if rng.random() < 0.6 else example
        request = example.request
        if rng.random() < 0.06:
            story = rng.choice(self.stories)
            request = f"{story} {request}" if rng.random() < 0.5 else f"{request.rstrip('.')}. {story}"
        elif rng.random() < 0.08:
            request = rng.choice(LEXICON["openers"]) + request
        elif rng.random() < 0.06:
            request = request.rstrip(".?! ") + rng.choice(LEXICON["closers"])
        if rng.random() < 0.3:
            request = request.rstrip(".") if request.endswith(".") else request + "."
        if rng.random() < 0.06:
            request = re.sub(r"[,;.] ", " ", request)
        if rng.random() < 0.2 and not example.at_fault:
            request = _mistyped_around_numbers(request, example.names, rng)
        return replace(example, request=request)

    def _renamed(self, example: Example, rng: random.Random) -> Example:
        """With other names for the columns that are named in full or not at all, and in another order."""
        if "Convert(" in example.symbols or _BY_POSITION.search(example.request):
            return example
        if len(example.names) == 1:
            is_mentioned = any(word in example.request.lower() for word in example.names[0].lower().split("_"))
            return replace(example, names=("" if is_mentioned or rng.random() < 0.5 else rng.choice(self.names),))
        found, names = mentions(example.request, example.names), list(example.names)
        changes: dict[Symbol, Symbol] = {}
        spans = []
        for index, old in enumerate(example.names):
            own = [mention for mention in found if mention.symbol == Column(old)]
            is_exact = all(example.request[start:stop].lower() == old.lower() for _, start, stop in own)
            if own and is_exact and (new := rng.choice(self.names)) not in names and rng.random() < 0.6:
                names[index], changes[Column(old)] = new, Column(new)
                spans += [(start, stop, new) for _, start, stop in own]
        rng.shuffle(names)
        example = replace(example.swapped(changes, spans), names=tuple(names))
        gone = [new for new in changes.values() if new in example.symbols]
        if gone and len(names) > 2 and rng.random() < 0.06:  # a request for a column that is not there
            name = gone[0].name  # type: ignore[union-attr]
            symbols = (_REFUSE, '"name"', ")", END)
            return replace(example, names=tuple(one for one in names if one != name), symbols=symbols, at_fault=name)
        return example


def _joined(first: Example, second: Example, rng: random.Random) -> Example:
    """Two requests as one, where neither leaves it open which columns it is about."""
    is_open = len(first.names) > 1 and not all("on=" in one.symbols or one.at_fault for one in (first, second))
    if is_open or first is second or "Ask(" in (first.symbols[0], second.symbols[0]) or "Rate(" in second.symbols:
        return first
    is_short = max(len(first.request), len(second.request)) < 40
    request = first.request.rstrip(".?! ") + rng.choice(_JOINS if is_short else _JOINS[:3]) + second.request
    if refused := next((one for one in (first, second) if one.at_fault), None):
        return replace(refused, request=request)
    return replace(first, request=request, symbols=first.symbols[:-1] + second.symbols)


def _renumbered(example: Example, rng: random.Random) -> Example:
    """With other numbers and months. A number that the script has more often than the request may be its own."""
    found = [mention for mention in mentions(example.request, example.names) if isinstance(mention.symbol, float)]
    taken = {mention.symbol for mention in found} | set(example.symbols)
    changes: dict[Symbol, Symbol] = {}
    spans = []
    for number in dict.fromkeys(mention.symbol for mention in found):
        own = [mention for mention in found if mention.symbol == number]
        texts = [_digits_at(example.request, start, stop) for _, start, stop in own]
        is_month = all(text.lower() in MONTHS for _, text in texts) and "may" not in (text for _, text in texts)
        is_plain = all(
            re.fullmatch(r"[\d,]*\.?\d+", text) and float(text.replace(",", "")) == number for _, text in texts
        )
        is_own = example.symbols.count(number) > len(own) and number in (2, 3, 7, 12, 1000)
        if rng.random() < 0.35 or is_own or number not in example.symbols or not (is_month or is_plain):
            continue
        new = float(rng.randint(1, 12)) if is_month else _similar(float(str(number)), rng)
        if new not in taken:
            taken.add(new)
            changes[number] = new
            spans += [(start, start + len(text), _spelled_like(text, new)) for start, text in texts]
    return example.swapped(changes, spans)


def _digits_at(request: str, start: int, stop: int) -> tuple[int, str]:
    """A mention without its sign or currency."""
    text = request[start:stop].lstrip("+-$€£")
    return stop - len(text), text


def _similar(number: float, rng: random.Random) -> float:
    if number in (0, 1, 24, 60, 100) or 29 <= number <= 31:
        return number
    if band := next((band for band in _BANDS if number in band), None):
        return float(rng.choice(band))
    if number < 2:  # on the same side of 1, which decides between more and less
        return (
            round(1 + rng.randint(1, 99) / 100, 2)
            if number > 1
            else float(f"{min(number * rng.uniform(0.3, 1.5), 0.99):.2g}")
        )
    new = float(f"{number * rng.uniform(0.7, 1.5):.{rng.choice([2, 3, 4])}g}")
    if number % 1:
        return round(new, 2) if (new < 100) == (number < 100) and new % 1 else number
    return float(round(new)) if new > 100 and round(new) not in _BANDS[-1] else number


def _spelled_like(old: str, number: float) -> str:
    if old.isalpha():
        return (calendar.month_abbr if len(old) <= 4 else calendar.month_name)[int(number)]
    return format(
        number, ",.15g" if "," in old else "02.15g" if old[0] == "0" or (len(old) == 2 and number < 10) else ".15g"
    )


def _redated(example: Example, rng: random.Random) -> Example:
    """With another day of the week, where the script has just one."""
    days = [day for day in WEEKDAYS if f'"{day}"' in example.symbols]
    if len(days) != 1 or not (found := list(re.finditer(days[0], example.request, re.IGNORECASE))):
        return example
    new = rng.choice(WEEKDAYS)
    return example.swapped({f'"{days[0]}"': f'"{new}"'}, [(*match.span(), new) for match in found])


def _mistyped_around_numbers(request: str, names: tuple[str, ...], rng: random.Random) -> str:
    rate, text, done = rng.choice(TYPO_RATES[:2]), "", 0
    for symbol, start, stop in mentions(request, names):
        if isinstance(symbol, float):
            text, done = text + mistyped(request[done:start], rng, rate) + request[start:stop], stop
    return text + mistyped(request[done:], rng, rate)
