"""What the server keeps for each visitor, under a secret token that only that visitor's tab holds."""

import secrets
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

KEPT_SECONDS = 24 * 3600
MAX_KEPT_BYTES = 4 * 2**30
_LEAST_BYTES = 2**20  # what a visit counts for before it holds a table


class Visit(ABC):
    """One visitor's page. Its script calls the methods that are named here, with JSON arguments.

    - `actions` may change the visit. They run one at a time, and the page is then redrawn from `view`.
    - `queries` change nothing, and return JSON or the path of a file to download.

    Attributes:
        revision: Counts the actions, so that one from a page that has missed another is not carried out.
        folder: For the visitor's files. It is deleted with the visit.
    """

    actions: ClassVar[tuple[str, ...]]
    queries: ClassVar[tuple[str, ...]]

    def __init__(self) -> None:
        self.token, self.revision, self.last_seen = secrets.token_urlsafe(32), 0, time.monotonic()
        self.lock = threading.Lock()
        self._temporary = tempfile.TemporaryDirectory(prefix="instructts-")
        self.folder = Path(self._temporary.name)

    @abstractmethod
    def view(self) -> dict[str, Any]:
        """All that the page shows, as JSON."""

    @abstractmethod
    def size(self) -> int:
        """About how many bytes it holds."""

    def new_folder(self) -> Path:
        """An empty folder, in which a file can have any name."""
        return Path(tempfile.mkdtemp(dir=self.folder))


class Visits:
    """Keeps a visit for a day after its last use. Past `MAX_KEPT_BYTES`, those unused for longest go first."""

    def __init__(self, make: Callable[[], Visit]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._visits: dict[str, Visit] = {}  # the last used is last

    def get(self, token: str | None) -> Visit:
        """The visit with this token, or else a new one with a token of its own."""
        with self._lock:
            now, room = time.monotonic(), MAX_KEPT_BYTES
            self._visits = {key: one for key, one in self._visits.items() if now - one.last_seen < KEPT_SECONDS}
            visit = self._visits.pop(token or "", None) or self._make()
            visit.last_seen, self._visits[visit.token] = now, visit
            for one in reversed(list(self._visits.values())):
                room -= max(one.size(), _LEAST_BYTES)
                if room < 0 and one is not visit:
                    del self._visits[one.token]
            return visit
