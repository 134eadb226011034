"""The error for input and requests that cannot be used, as opposed to a fault in the code."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_OPTION_NAMES: ContextVar[Mapping[str, str] | None] = ContextVar("option_names", default=None)


class Refusal(ValueError):
    """Input or a request that cannot be used. Any other `ValueError` is a fault of the code.

    Args:
        reason: The cause, in words for the user.
        position: Which series of a batch is at fault, counted from 0; `None` if no single one is.
        suggestions: The requests that `reason` offers instead.
    """

    def __init__(self, reason: str, position: int | None = None, suggestions: Iterable[str] = ()) -> None:
        super().__init__(reason, position)
        self.reason, self.position, self.suggestions = reason, position, tuple(suggestions)

    def __str__(self) -> str:
        return self.reason if self.position is None else f"Series {self.position}: {self.reason}"


def option(name: str, usual: str | None = None) -> str:
    """What a message calls the option of this flag or name: `usual`, or that itself, but for `calling_options`."""
    return (_OPTION_NAMES.get() or {}).get(name, usual or name)


@contextmanager
def calling_options(names: Mapping[str, str]) -> Iterator[None]:
    """Within the block and its thread, messages call options by these names, such as those of a page's controls."""
    token = _OPTION_NAMES.set(names)
    try:
        yield
    finally:
        _OPTION_NAMES.reset(token)
