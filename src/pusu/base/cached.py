"""Properties that are computed once, and are left out of pickles."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached(Generic[Value]):
    """A cached property that takes no lock.

    Python 3.11's `cached_property` shares one lock among all instances, so threads would have to take turns.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        # If two threads compute it at once, both return the first result, since other code may compare it by identity.
        value: Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


class PicklesFieldsOnly:
    """A base for dataclasses with cached properties, so that what they have cached is not sent to other processes."""

    def __getstate__(self: Any) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
