"""Numbers and lists in sentences."""

from collections.abc import Sequence


def number(value: float) -> str:
    """A value for a message."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    """A count with its noun."""
    return f"{count} {noun}" if count == 1 else f"{count:,} {noun}s"


def joined(items: Sequence[str], word: str = "and") -> str:
    """Items as "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def listed(names: Sequence[str], most: int = 10) -> str:
    """The first few names, for a message."""
    return ", ".join(names[:most]) + ", …" * (len(names) > most)
