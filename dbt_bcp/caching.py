"""Values that are worked out once, and live as long as the object that they come from."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, TypeVar, cast

Argument = TypeVar("Argument")
T = TypeVar("T")


class cached(Generic[T]):
    """A cached property for hot paths: before Python 3.12, the standard one takes a lock."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: object, _: object = None) -> T:
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


def cached_on_argument(derive: Callable[[Argument], T]) -> Callable[[Argument], T]:
    """Keep a function's result on its argument, such as a `Project` or a `Graph`.

    It is a cached property that a higher layer can add. Unlike `functools.cache`, it lets a
    server that reloads its project free the old one.
    """
    name = f"{derive.__module__}.{derive.__qualname__}"

    @wraps(derive)
    def get(argument: Argument) -> T:
        if name not in argument.__dict__:
            argument.__dict__[name] = derive(argument)
        return cast(T, argument.__dict__[name])

    return get
