"""A bounded cache for work on what many endpoints send alike."""

from typing import Generic, TypeVar

_MAX_SEEN_KEYS = 2**15
_OVERHEAD = 200  # an entry counts for so many bytes beyond its key, so that tiny keys are bounded too

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """Values by the bytes that they were made from, which must be all that they depend on.

    Most keys come once, so a value is kept only when its key comes again. A full memo starts afresh.
    """

    def __init__(self, key_bytes: int) -> None:
        self._capacity = key_bytes
        self._room = key_bytes
        self._values: dict[bytes, Value] = {}
        self._seen: set[int] = set()  # hashes of keys

    def get(self, key: bytes) -> Value | None:
        return self._values.get(key)

    def offer(self, key: bytes, value: Value) -> Value:
        """Keep the value if its key was offered before, and return it."""
        size = len(key) + _OVERHEAD
        if hash(key) not in self._seen:
            if len(self._seen) >= _MAX_SEEN_KEYS:
                self._seen.clear()
            self._seen.add(hash(key))
        elif size <= self._capacity // 2:
            if size > self._room:
                self._values.clear()
                self._room = self._capacity
            self._values[key] = value
            self._room -= size
        return value
