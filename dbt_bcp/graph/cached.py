"""A cached property for hot paths: before Python 3.12, the standard one takes a lock."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached(Generic[T]):
    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: object, _: object = None) -> T:
        value = instance.__dict__[self._name] = self._compute(instance)
        return value
