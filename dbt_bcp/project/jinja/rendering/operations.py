"""Jinja's operators, filters and methods.

Jinja's sandbox works them out from plain data. Those that only move values about are done here, so
that a `var()` or `this` is still one when it is printed.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, ItemsView, KeysView, ValuesView
from functools import cache, partial
from typing import Any

from jinja2 import Undefined
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from msgspec import structs

from dbt_bcp.project.jinja.rendering.pieces import (
    Choice,
    NotRenderedError,
    Output,
    Piece,
    Table,
    Unknown,
    Variable,
    environment,
)
from dbt_bcp.project.jinja.rendering.values import CHARACTERS_PER_STEP, Values
from dbt_bcp.project.jinja.taint import MUTATORS, NONE

Arguments = list[Any]
Keywords = dict[str, Any]

CHANGING = frozenset((*MUTATORS, "sort", "reverse", "popitem"))

_MAX_BITS = 10_000
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **SandboxedEnvironment.default_binop_table,
    "eq": operator.eq,
    "gt": operator.gt,
    "gteq": operator.ge,
    "lt": operator.lt,
    "lteq": operator.le,
    "in": lambda item, container: item in container,
}
_MARKED = (Output, Variable, Table, Choice)
_KEEP_TEXT = ("as_text", "as_bool", "as_number", "as_native", "safe")
_MOVING_FILTERS = ("list", "first", "last", "length", "count", "reverse")
_MOVING_METHODS = ("append", "extend", "update", "items", "keys", "values", "copy")
_KEYED_METHODS = ("get", "pop", "insert", "setdefault")  # only their first argument is looked into
_CLOCKS = ("now", "utcnow", "today")


@cache
def sandbox() -> SandboxedEnvironment:
    return SandboxedEnvironment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


@cache
def _context() -> Context:
    return sandbox().from_string("").new_context()


def binary(values: Values, name: str, left: Any, right: Any) -> Any:
    if name == "+" and isinstance(left, list) and isinstance(right, list):
        return values.attempt(name, operator.add, left, right)
    if name == "+" and _is_text(left) and _is_text(right):
        return values.string((*values.print(left), *values.print(right)))
    if name in ("*", "**"):
        _pay_for_product(values, name, values.known(left), values.known(right))
    return values.apply(name, _OPERATORS[name], left, right)


def member(values: Values, owner: Any, name: Any, *, is_item: bool) -> Any:
    """`owner.name`, or `owner[name]`."""
    name = values.known(name)
    if isinstance(owner, Table) and not owner.is_this and name in ("identifier", "name", "table"):
        return owner.node.identifier
    if not isinstance(owner, (Table, list, tuple, dict)):
        owner = values.known(owner)
    if isinstance(owner, (Unknown, Table)) or isinstance(name, Unknown):
        place = environment(name) if name in ("database", "schema") else NONE
        found = values.unknown("member", owner, name, adding=place)
        return structs.replace(found, owner=owner if isinstance(owner, Unknown) else None)
    find = sandbox().getitem if is_item else sandbox().getattr
    return values.current(values.attempt(str(name), find, owner, name))


def method(values: Values, owner: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
    if isinstance(owner, Table) and name == "render" and not args:
        return owner
    if isinstance(owner, str) and name == "join" and len(args) == 1:
        return filtered(values, "join", args[0], [owner], {})
    if isinstance(owner, (list, dict)) and (
        name in CHANGING or name in _MOVING_METHODS + _KEYED_METHODS
    ):
        return _container_method(values, owner, name, args, kwargs)
    if name in _CLOCKS or isinstance(owner, Table):
        clock = environment(name) if name in _CLOCKS else NONE
        return values.unknown(name, owner, args, kwargs, adding=clock)
    return values.apply(name, partial(_call_method, name), owner, *args, **kwargs)


def filtered(values: Values, name: str, value: Any, args: Arguments, kwargs: Keywords) -> Any:
    if name in _KEEP_TEXT:
        return value
    if name == "random":
        return values.unknown(name, value, adding=environment(name))
    if (
        name in ("default", "d")
        and len(args) == 1
        and not kwargs
        and not isinstance(value, (Unknown, Choice))
    ):
        return args[0] if isinstance(value, Undefined) else value
    if isinstance(value, (Output, Table)) and name in ("string", "indent"):
        return value
    if isinstance(value, (Output, Table)) and name == "trim" and not args and not kwargs:
        return values.string(_trimmed(list(values.print(value))))
    if isinstance(value, (list, tuple)) and not kwargs:
        if name == "join" and len(args) <= 1:
            separator = values.print(args[0]) if args else ()
            pieces = [piece for item in value for piece in (*separator, *values.print(item))]
            return values.string(pieces[len(separator) :])
        if name in _MOVING_FILTERS:
            return values.current(values.attempt(name, partial(_call_filter, name), value))
    return values.apply(name, partial(_call_filter, name), value, *args, **kwargs)


def tested(values: Values, name: str, value: Any, args: Arguments) -> Any:
    """`value is name`. The kind of a value is often known where its contents are not."""
    if name in ("defined", "undefined", "none", "string", "mapping"):
        if isinstance(value, (Table, list, dict)) or (
            isinstance(value, Variable) and "defined" in name
        ):
            return sandbox().call_test(name, value)
        if isinstance(value, Output):
            return sandbox().call_test(name, "")
    return values.apply(name, lambda v, *rest: sandbox().call_test(name, v, rest), value, *args)


def _container_method(
    values: Values, owner: Any, name: str, args: Arguments, kwargs: Keywords
) -> Any:
    if args and name not in _MOVING_METHODS:
        args = [values.known(args[0]), *args[1:]]
    is_opaque = name != "append" and args and isinstance(args[0], (Unknown, *_MARKED))
    if not is_opaque and (name != "sort" or not isinstance(values.known(owner), Unknown)):
        result = values.attempt(name, partial(_call_method, name), owner, *args, **kwargs)
        values.spend(len(owner) // CHARACTERS_PER_STEP)
        return values.current(result)
    if name in CHANGING:
        values.change(owner, name, args, kwargs)
    return values.unknown(name, owner, args, kwargs)


def _call_method(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = sandbox().call(_context(), sandbox().getattr(owner, name), *args, **kwargs)
    return list(result) if isinstance(result, (ItemsView, KeysView, ValuesView)) else result


def _call_filter(name: str, value: Any, /, *args: Any, **kwargs: Any) -> Any:
    return sandbox().call_filter(name, value, args, kwargs, _context())


def _is_text(value: object) -> bool:
    return isinstance(value.value if isinstance(value, Variable) else value, (str, Output))


def _trimmed(pieces: list[Piece]) -> list[Piece]:
    if isinstance(pieces[0], str):
        pieces[0] = pieces[0].lstrip()
    if isinstance(pieces[-1], str):
        pieces[-1] = pieces[-1].rstrip()
    return pieces


def _pay_for_product(values: Values, name: str, left: Any, right: Any) -> None:
    """One `*` or `**` can fill the memory, so its cost is counted before it is worked out."""
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() * right if name == "**" else left.bit_length() + right.bit_length()
        if bits > _MAX_BITS:
            raise NotRenderedError("its Jinja works with too large a number")
    for sequence, times in ((left, right), (right, left)):
        if isinstance(sequence, (str, list, tuple)) and isinstance(times, int):
            values.spend(max(len(sequence) * times, 0) // CHARACTERS_PER_STEP)
