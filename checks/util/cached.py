"""`functools.cached_property` without the lock that it takes before Python 3.12, which costs more than most values."""

from typing import TYPE_CHECKING

__all__ = ["Caching", "cached_property"]


class Caching:
    """As a base, gives a dataclass with slots, whose fields are faster to read, a place for what it caches."""


if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        def __init__(self, compute):
            self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self._name] = self._compute(instance)
            return value
