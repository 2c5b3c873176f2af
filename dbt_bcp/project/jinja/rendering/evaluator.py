"""Works out Jinja's expressions on values that may be unknown.

Jinja itself cannot: it has to know each condition. Here both arms of an unknown condition are run,
and what they print or set becomes a `Choice`.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from jinja2 import Undefined, nodes
from msgspec import Struct

from dbt_bcp.project.jinja.rendering import operations
from dbt_bcp.project.jinja.rendering.operations import Arguments, Keywords
from dbt_bcp.project.jinja.rendering.pieces import (
    NotRenderedError,
    Table,
    Unknown,
    environment,
)
from dbt_bcp.project.jinja.rendering.values import CHARACTERS_PER_STEP, Values

Scope = ChainMap[str, Any]
_Condition = bool | tuple[Unknown, bool]  # an unknown, and the truth of it that makes this true


class Function(Struct, frozen=True):
    """A macro or a function of dbt's, which takes values as they are, known or not."""

    name: str
    call: Callable[..., Any]

    def __repr__(self) -> str:
        return self.name


class Namespace(Struct, frozen=True):
    """An object of dbt's, such as `target` or a package."""

    name: str
    member: Callable[[str], Any]

    def __repr__(self) -> str:
        return self.name


class Jump(Exception):
    """A `return`, a `break` or a `continue`; or a `raise`, after which nothing is built."""

    def __init__(self, kind: str, value: object = None) -> None:
        self.kind, self.value = kind, value


class _Doubt(NamedTuple):
    """Why a statement may not run: it is in a `block`, or it follows a jump of this kind."""

    kind: str
    cause: Unknown


class Evaluator:
    """`lookup` gives the value of a name that the template does not set."""

    def __init__(self, values: Values, lookup: Callable[[str], Any]) -> None:
        self._values, self._lookup = values, lookup
        self._doubts: list[_Doubt] = []

    def _settled(self, since: int, *kinds: str) -> list[Unknown]:
        """Takes away the recent doubts of some kinds."""
        recent = self._doubts[since:]
        self._doubts[since:] = [doubt for doubt in recent if doubt.kind not in kinds]
        return [doubt.cause for doubt in recent if doubt.kind in kinds]

    @contextmanager
    def _perhaps(self, cause: Unknown) -> Iterator[None]:
        before = len(self._doubts)
        self._doubts.append(_Doubt("block", cause))
        try:
            yield
        finally:
            del self._doubts[before]

    def _both(
        self, condition: tuple[Unknown, bool], arm: Callable[[bool, Scope], Any], scope: Scope
    ) -> Any:
        """Runs an arm for each outcome of a condition, and joins their results and their names."""
        (cause, sense), values = condition, self._values
        ended: list[tuple[Any, Scope]] = []
        jumps: list[Jump] = []
        for holds in (sense, not sense):
            inner = scope.new_child()
            with self._perhaps(values.unknown(cause, holds == sense)):
                try:
                    ended.append((arm(holds, inner), inner))
                except Jump as jump:
                    if jump.kind != "raise":
                        taken = values.chosen([cause], holds == sense, jump.value, inner.maps[0])
                        self._doubts.append(_Doubt(jump.kind, taken))
                    jumps.append(jump)
        if not ended:
            raise min(jumps, key=lambda j: ("continue", "break", "return", "raise").index(j.kind))
        (yes, yes_scope), (no, no_scope) = ended[0], ended[-1]
        for name in {**yes_scope.maps[0], **no_scope.maps[0]}:
            options = (each.get(name, Undefined()) for each in (yes_scope, no_scope))
            scope[name] = values.either(cause, *options)
        return values.either(cause, yes, no)

    def _condition(self, node: nodes.Node, scope: Scope) -> _Condition:
        """`a != b` is the opposite of `a == b`, and `unknown and false` is false."""
        if isinstance(node, nodes.Not):
            return _negated(self._condition(node.node, scope))
        if isinstance(node, (nodes.And, nodes.Or)):
            decisive = isinstance(node, nodes.Or)
            left = self._condition(node.left, scope)
            if isinstance(left, bool):
                return left if left == decisive else self._condition(node.right, scope)
            with self._perhaps(left[0]):
                right = self._condition(node.right, scope)
            if isinstance(right, bool):
                return right if right == decisive else left
            return self._values.unknown(decisive, left, right), True
        if isinstance(node, nodes.Compare) and len(node.ops) == 1:
            name, operands = node.ops[0].op, (node.expr, node.ops[0].expr)
            positive = {"ne": "eq", "notin": "in"}.get(name, name)
            result = operations.binary(
                self._values, positive, *(self._value(o, scope) for o in operands)
            )
            return self._truth(result) if positive == name else _negated(self._truth(result))
        return self._truth(self._value(node, scope))

    def _truth(self, value: object) -> _Condition:
        if not isinstance(value, (Table, list, tuple, dict)):
            value = self._values.known(value)
        return (value, True) if isinstance(value, Unknown) else bool(value)

    def _value(self, node: nodes.Node | None, scope: Scope) -> Any:
        values = self._values
        values.spend()
        match node:
            case None:
                return None
            case nodes.TemplateData():
                values.spend(len(node.data) // CHARACTERS_PER_STEP)
                return node.data
            case nodes.Const():
                return node.value
            case nodes.Name():
                return values.current(
                    scope[node.name] if node.name in scope else self._lookup(node.name)
                )
            case nodes.Call():
                return self._call(node, scope)
            case nodes.Getattr():
                return self._member(self._value(node.node, scope), node.attr, is_item=False)
            case nodes.Getitem():
                return self._member(
                    self._value(node.node, scope), self._value(node.arg, scope), is_item=True
                )
            case nodes.Slice():
                return values.apply(
                    "slice",
                    slice,
                    *(self._value(n, scope) for n in (node.start, node.stop, node.step)),
                )
            case nodes.List() | nodes.Tuple():
                items = [self._value(item, scope) for item in node.items]
                return items if isinstance(node, nodes.List) else tuple(items)
            case nodes.Dict():
                pairs = [
                    (values.known(self._value(p.key, scope)), self._value(p.value, scope))
                    for p in node.items
                ]
                is_known = not any(isinstance(key, Unknown) for key, _ in pairs)
                return values.attempt("dict", dict, pairs) if is_known else values.unknown(pairs)
            case nodes.Concat():
                return values.string(
                    p for item in node.nodes for p in values.print(self._value(item, scope))
                )
            case nodes.Filter():
                return self._filtered(node, None, scope)
            case nodes.Test():
                return operations.tested(
                    values,
                    node.name,
                    self._value(node.node, scope),
                    self._arguments(node, scope)[0],
                )
            case _:
                return self._operator(node, scope)

    def _operator(self, node: nodes.Node, scope: Scope) -> Any:
        values = self._values
        match node:
            case nodes.CondExpr():
                yes, no = node.expr1, node.expr2 or nodes.Const(Undefined())
                return self._pick(
                    self._condition(node.test, scope),
                    lambda holds, _: self._value(yes if holds else no, scope),
                    scope,
                )
            case nodes.And() | nodes.Or():
                left, right, stops = (
                    self._value(node.left, scope),
                    node.right,
                    isinstance(node, nodes.Or),
                )
                return self._pick(
                    self._truth(left),
                    lambda holds, _: left if holds == stops else self._value(right, scope),
                    scope,
                )
            case nodes.Compare() if len(node.ops) > 1:
                first = nodes.Compare(node.expr, node.ops[:1])
                return self._value(
                    nodes.And(first, nodes.Compare(node.ops[0].expr, node.ops[1:])), scope
                )
            case nodes.Not() | nodes.Compare():
                condition = self._condition(node, scope)
                if isinstance(condition, bool):
                    return condition
                return values.unknown("bool", condition)
            case nodes.BinExpr():
                return operations.binary(
                    values,
                    node.operator,
                    self._value(node.left, scope),
                    self._value(node.right, scope),
                )
            case nodes.UnaryExpr():
                return operations.binary(values, node.operator, 0, self._value(node.node, scope))
        raise unsupported(node)

    def _pick(self, condition: _Condition, arm: Callable[[bool, Scope], Any], scope: Scope) -> Any:
        return (
            arm(condition, scope)
            if isinstance(condition, bool)
            else self._both(condition, arm, scope)
        )

    def _filtered(self, node: nodes.Node | None, block: object, scope: Scope) -> Any:
        """The value of a chain of filters. One that starts with nothing filters a block."""
        if not isinstance(node, nodes.Filter):
            return block if node is None else self._value(node, scope)
        value = self._filtered(node.node, block, scope)
        return operations.filtered(self._values, node.name, value, *self._arguments(node, scope))

    def _member(self, owner: Any, name: Any, *, is_item: bool) -> Any:
        if isinstance(owner, Namespace):
            name = self._values.known(name)
            if isinstance(name, str):
                return self._values.current(owner.member(name))
            return self._values.unknown(owner, name, adding=environment(owner.name))
        return operations.member(self._values, owner, name, is_item=is_item)

    def _arguments(
        self, node: nodes.Call | nodes.Filter | nodes.Test, scope: Scope
    ) -> tuple[Arguments, Keywords]:
        args = [self._value(argument, scope) for argument in node.args]
        kwargs = {str(keyword.key): self._value(keyword.value, scope) for keyword in node.kwargs}
        more = self._value(node.dyn_args, scope) if node.dyn_args else ()
        named = self._value(node.dyn_kwargs, scope) if node.dyn_kwargs else {}
        if not isinstance(more, (list, tuple)) or not isinstance(named, dict):
            raise NotRenderedError("its Jinja passes arguments that are not known")
        return [*args, *more], {**kwargs, **named}

    def _call(self, node: nodes.Call, scope: Scope, **extra: Any) -> Any:
        if isinstance(node.node, nodes.Name) and node.node.name == "config":
            return ""  # what its arguments read is no part of the SQL
        target = node.node
        owner = self._value(target.node if isinstance(target, nodes.Getattr) else target, scope)
        args, kwargs = self._arguments(node, scope)
        if isinstance(target, nodes.Getattr):
            if not isinstance(owner, Namespace):
                return self._method(owner, target.attr, args, kwargs)
            owner = owner.member(target.attr)
        if isinstance(owner, Function):
            try:
                return owner.call(*args, **kwargs, **extra)
            except TypeError as error:
                raise NotRenderedError(f"its call of {owner.name}() is not understood") from error
        if extra or (not isinstance(target, nodes.Getattr) and not isinstance(owner, Undefined)):
            raise NotRenderedError("its Jinja calls a macro that is chosen as it runs")
        missing = (
            environment(getattr(target, "name", "a macro"))
            if isinstance(owner, Undefined)
            else frozenset()
        )
        return self._values.unknown(owner, repr(target), args, kwargs, adding=missing)

    def _method(self, owner: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
        is_in_doubt = isinstance(owner, Unknown) or (
            self._doubts and isinstance(owner, (list, dict))
        )
        if name not in operations.CHANGING or not is_in_doubt:
            return operations.method(self._values, owner, name, args, kwargs)
        causes = [doubt.cause for doubt in self._doubts]
        self._values.change(owner, self._values.chosen(causes, name, args, kwargs))
        return self._values.unknown(name, owner)


def _negated(condition: _Condition) -> _Condition:
    return not condition if isinstance(condition, bool) else (condition[0], not condition[1])


def unsupported(node: nodes.Node) -> NotRenderedError:
    return NotRenderedError(
        f"its Jinja has a kind of tag that is not followed ({type(node).__name__})"
    )
