"""A property that is computed once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached(Generic[Value]):
    """Python 3.11's `cached_property` has one lock for all instances, so threads would take turns to compute."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        # Where two threads compute it at once, both get the first one's, as other values may hold it by identity.
        value: Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value
