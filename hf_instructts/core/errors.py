"""The error for input and requests that cannot be used, as opposed to a fault in the code."""


class Refusal(ValueError):
    """Input or a request that cannot be used. Any other `ValueError` is a fault of the code.

    Args:
        reason: The cause, in words for the user.
        position: Which series of a batch is at fault, counted from 0; `None` if no single one is.
    """

    def __init__(self, reason: str, position: int | None = None) -> None:
        super().__init__(reason, position)
        self.reason, self.position = reason, position

    def __str__(self) -> str:
        return self.reason if self.position is None else f"Series {self.position}: {self.reason}"
