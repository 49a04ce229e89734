"""Work on what many endpoints send alike is done once."""

from typing import Generic, TypeVar

_HASHES = 2**15  # of keys that came once
_OVERHEAD = 200  # an entry counts for so many bytes beyond its key, so that tiny keys are bounded too

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """Values by the bytes that they were made from, which must be all that they depend on.

    Most keys come once, so a value is kept only when its key comes again. A full memo starts afresh.
    """

    def __init__(self, key_bytes: int) -> None:
        self._capacity = self._room = key_bytes
        self._values: dict[bytes, Value] = {}
        self._came: set[int] = set()
        self.get = self._values.get

    def offer(self, key: bytes, value: Value) -> Value:
        if hash(key) not in self._came:
            if len(self._came) >= _HASHES:
                self._came.clear()
            self._came.add(hash(key))
        elif (size := len(key) + _OVERHEAD) <= self._capacity // 2:
            if size > self._room:
                self._values.clear()
                self._room = self._capacity
            self._values[key] = value
            self._room -= size
        return value
