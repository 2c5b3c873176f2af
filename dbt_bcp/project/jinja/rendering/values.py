"""Operations on values that may be unknown, or hold something that is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

from jinja2 import TemplateError, Undefined
from msgspec import structs

from dbt_bcp.project.jinja.rendering.pieces import (
    Choice,
    NotRenderedError,
    Output,
    Piece,
    Pieces,
    Table,
    Unknown,
    Variable,
    environment,
    merged,
    size,
)
from dbt_bcp.project.jinja.taint import CHOICE, NONE, Influences, filters, labels

MAX_STEPS = 300_000
CHARACTERS_PER_STEP = 100

SCALARS = (str, int, float, type(None), Undefined)
_PRINTABLE = (*SCALARS, Output, Variable, Table, Choice)
_FAILURES = (TemplateError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class Values:
    """The state of one rendering: its cost, the vars that shaped it, and the changed containers."""

    def __init__(self) -> None:
        self.frozen: set[str] = set()
        self.changes: dict[int, tuple[object, Unknown]] = {}
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise NotRenderedError("its Jinja takes too many steps to follow")

    def current(self, value: Any) -> Any:
        """A value, or the unknown that took its place when it was changed in an unknown way."""
        while id(value) in self.changes:
            self.spend()
            value = self.changes[id(value)][1]
        return value

    def change(self, container: object, *causes: object) -> None:
        container = self.current(container)
        changed = self.unknown("change", container, *causes)
        self.changes[id(container)] = container, changed
        if isinstance(container, Unknown) and container.owner:
            self.change(container.owner, changed)

    def key(self, value: object) -> int:
        """A number that is the same in two renderings only if the value is."""
        self.spend()
        value = self.current(value)
        if isinstance(value, (Unknown, Variable, Table, Choice)):
            return value.key
        if isinstance(value, (Output, list, tuple, dict)):
            return hash((type(value), *map(self.key, _contents(value))))
        return hash(repr(value))

    def unknown(self, *inputs: object, adding: Influences = NONE) -> Unknown:
        """The result of an operation on `inputs`, among which is its name."""
        leaves = list(self._leaves(inputs))
        unknowns = [leaf for leaf in leaves if isinstance(leaf, Unknown)]
        return Unknown(
            self.key(inputs),
            adding.union(*(unknown.influences for unknown in unknowns)),
            any(unknown.may_be_clause for unknown in unknowns),
        )

    def chosen(self, conditions: Iterable[Unknown], *options: object) -> Unknown:
        """A value that is made of `options` in a way that the conditions decide."""
        conditions = tuple(conditions)
        texts = [leaf for leaf in self._leaves(options) if isinstance(leaf, str)]
        clauses = NONE.union(*map(filters, texts))
        by_run = any(labels(condition.influences, "environment") for condition in conditions)
        found = self.unknown(conditions, options, adding=clauses | {CHOICE} if by_run else NONE)
        return structs.replace(found, may_be_clause=found.may_be_clause or bool(clauses))

    def either(self, condition: Unknown, yes: object, no: object) -> object:
        """`yes if condition else no`."""
        if yes is no or (isinstance(yes, SCALARS) and repr(yes) == repr(no)):
            return yes
        if not isinstance(yes, _PRINTABLE) or not isinstance(no, _PRINTABLE):
            return self.chosen([condition], yes, no)
        arms = self.print(yes), self.print(no)
        return Choice(
            self.key((condition, yes, no)), condition, arms, size((condition, *arms[0], *arms[1]))
        )

    def known(self, value: object) -> Any:
        """A value as plain data, or else an `Unknown`. The vars in it become frozen."""
        self.spend()
        if isinstance(value, str):
            return value
        value = self.current(value)
        if isinstance(value, Variable):
            self.frozen.add(value.name)
            return value.value
        if isinstance(value, Choice):
            return self.unknown(value)
        if isinstance(value, Table):
            return self.unknown(value) if value.is_this else value.text
        if not isinstance(value, (Output, list, tuple, dict)):
            return value
        items = [self.known(item) for item in _contents(value)]
        if any(isinstance(item, Unknown) for item in items):
            return self.unknown(value)
        if isinstance(value, Output):
            return "".join(map(str, items))
        return (
            dict(items)
            if isinstance(value, dict)
            else items
            if isinstance(value, list)
            else (*items,)
        )

    def apply(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls a function that needs to know all of its arguments."""
        plain = self.known((args, kwargs))
        if isinstance(plain, Unknown):
            return self.unknown(name, plain)
        return self.attempt(name, function, *plain[0], **plain[1])

    def attempt(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls a function. It may fail only because dbt is imitated, so that gives an unknown."""
        try:
            result = function(*args, **kwargs)
            if isinstance(result, Iterator):
                result = list(result)
        except _FAILURES:
            return self.unknown(name, args, kwargs, adding=environment(name))
        if isinstance(result, Sized):
            self.spend(len(result) // CHARACTERS_PER_STEP)
        return result

    def print(self, value: object) -> Pieces:
        if isinstance(value, str):
            return (value,)
        value = self.current(value)
        if not isinstance(value, (Output, Variable, Table, Choice)):
            value = self.known(value)
        if isinstance(value, Output):
            return value.pieces
        return (value if isinstance(value, (Unknown, Variable, Table, Choice)) else str(value),)

    def string(self, pieces: Iterable[Piece]) -> str | Output:
        joined = merged(pieces)
        self.spend(size(joined) // CHARACTERS_PER_STEP)
        texts = [piece for piece in joined if isinstance(piece, str)]
        return "".join(texts) if len(texts) == len(joined) else Output(joined)

    def _leaves(self, value: object) -> Iterator[object]:
        self.spend()
        value = self.current(value)
        if isinstance(value, Variable):
            yield self.known(value)
        elif isinstance(value, Table) and value.is_this:
            yield Unknown(value.key, environment("this.name"))
        elif isinstance(value, Choice):
            yield self.chosen([value.condition], value.arms)
        elif isinstance(value, (Output, list, tuple, dict)):
            for item in _contents(value):
                yield from self._leaves(item)
        else:
            yield value


def _contents(value: Output | list[Any] | tuple[Any, ...] | dict[Any, Any]) -> Iterable[Any]:
    if isinstance(value, Output):
        return value.pieces
    return value.items() if isinstance(value, dict) else value
