"""A small parser that joins neighbouring tokens by rules, the most binding first, until none applies."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .tokens import Token

MOST_TOKENS = 400  # of one detail


class _Slot(NamedTuple):
    kinds: frozenset[str]
    is_optional: bool
    is_passed: bool


class Rule:
    """Replaces the tokens that match `pattern` by one of the kind `result`, whose value `make` gives.

    A pattern is a list of slots. `a|b` takes either kind, and `a?` may be absent. `make` gets the value of each slot
    that is in capitals or starts with `@`, or `None` for an absent one. If it returns `None`, the rule does not apply.
    `^` and `$` are the ends, and a last slot `!a|b` forbids those kinds next. With no `result` the tokens are dropped.
    """

    def __init__(self, pattern: str, result: str = "", make: Callable[..., Any] = lambda *values: True) -> None:
        words = pattern.split()
        self.at_start, self.at_end = words[0] == "^", words[-1] == "$"
        self.not_before = frozenset(words.pop()[1:].split("|")) if words[-1].startswith("!") else frozenset()
        self.slots = [
            _Slot(
                frozenset(word.lstrip("@").rstrip("?").split("|")),
                word.endswith("?"),
                word[0] == "@" or word[0].isupper(),
            )
            for word in words[self.at_start : len(words) - self.at_end]
        ]
        self.needed = [slot.kinds for slot in self.slots if not slot.is_optional]
        self.result, self.make = result, make

    def matches(self, tokens: Sequence[Token], at: int, slot: int = 0) -> Iterator[tuple[int, list]]:
        """Where each match from `at` on ends, with the values to pass; the longest first."""
        following = tokens[at].kind if at < len(tokens) else None
        if slot == len(self.slots):
            if following is None or not (self.at_end or following in self.not_before):
                yield at, []
            return
        kinds, is_optional, is_passed = self.slots[slot]
        if following in kinds:
            for stop, values in self.matches(tokens, at + 1, slot + 1):
                yield stop, [tokens[at].value] * is_passed + values
        if is_optional:
            for stop, values in self.matches(tokens, at, slot + 1):
                yield stop, [None] * is_passed + values

    def apply(self, tokens: list[Token]) -> bool:
        """Replace the first match, if there is one."""
        for start in range(1 if self.at_start else len(tokens)):
            if tokens[start].kind not in self.slots[0].kinds and not self.slots[0].is_optional:
                continue
            for stop, values in self.matches(tokens, start):
                if (value := self.make(*values)) is not None:
                    tokens[start:stop] = [Token(self.result, value)] if self.result else []
                    return True
        return False


def reduce(tokens: Sequence[Token], rules: Sequence[Rule]) -> list[Token]:
    """What is left when no rule applies any more. After each replacement the earliest rule gets the first turn."""
    left = list(tokens)
    while left and len(left) <= MOST_TOKENS:
        kinds = {token.kind for token in left}
        if not any(not any(map(kinds.isdisjoint, rule.needed)) and rule.apply(left) for rule in rules):
            break
    return left


def renamed(
    tokens: Sequence[Token], words: dict[str, Any], idle: frozenset[str] | set[str] = frozenset()
) -> list[Token]:
    """Tokens with a grammar's own words: each is another word, or a `(kind, value)`. The `idle` ones are dropped."""
    result = []
    for token in tokens:
        new = words.get(token.kind, token.kind)
        kind, value = new if isinstance(new, tuple) else (new, token.value if token.kind.isupper() else new)
        if kind not in idle:
            result.append(token._replace(kind=kind, value=value))
    return result
