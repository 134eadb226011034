"""What a model keeps between calls. It is safe under threads, and a pickled or copied model starts without it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Turns:
    """A re-entrant lock that can be pickled."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple:
        return Turns, ()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()


class Once(Generic[Value]):
    """One value that is made on first use. A network kept here stays out of the module tree and of checkpoints."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._value: Value | None = None

    def __reduce__(self) -> tuple:
        return Once, ()

    def get(self, make: Callable[[], Value]) -> Value:
        """The value. One thread makes it, while the others wait."""
        with self._lock:
            if self._value is None:
                self._value = make()
            return self._value


class Memo(Generic[Key, Value]):
    """The values of the `size` latest keys."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._lock = threading.RLock()
        self._values: OrderedDict[Key, Value] = OrderedDict()

    def __reduce__(self) -> tuple:
        return Memo, (self.size,)

    def get(self, keys: Iterable[Key], make: Callable[[list[Key]], Mapping[Key, Value]]) -> dict[Key, Value]:
        """The value of each key. `make` gets the new keys, if there are any, and runs in one thread at a time."""
        wanted = dict.fromkeys(keys)
        with self._lock:
            if new := [key for key in wanted if key not in self._values]:
                self._values.update(make(new))
            found = {key: self._values[key] for key in wanted}
            while len(self._values) > self.size:
                self._values.popitem(last=False)
        return found

    def clear(self) -> None:
        """Forget all values."""
        with self._lock:
            self._values.clear()
