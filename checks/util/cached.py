"""A `cached_property` with no lock. Before Python 3.12, the lock of `functools` costs more than most values."""

from typing import TYPE_CHECKING

__all__ = ["Caching", "cached_property"]


class Caching:
    """A base class that gives a dataclass with slots a `__dict__`, in which `cached_property` keeps its values."""


if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        def __init__(self, compute):
            self._compute = compute
            self._name = compute.__name__
            self.__doc__ = compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self._name] = self._compute(instance)
            return value
