"""Runs the statements of a template: blocks, loops, assignments and macros."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

from jinja2 import TemplateSyntaxError, Undefined, nodes

from dbt_bcp.project.jinja.rendering import operations
from dbt_bcp.project.jinja.rendering.evaluator import Evaluator, Function, Jump, Scope, unsupported
from dbt_bcp.project.jinja.rendering.pieces import (
    Choice,
    NotRenderedError,
    Output,
    Piece,
    Unknown,
)
from dbt_bcp.project.jinja.rendering.values import Values

MAX_CALL_DEPTH = 40


@lru_cache(maxsize=4096)
def parse(source: str) -> nodes.Template:
    try:
        return operations.sandbox().parse(source)
    except TemplateSyntaxError as error:
        raise NotRenderedError("its Jinja does not parse") from error


class Interpreter(Evaluator):
    def __init__(self, values: Values, lookup: Callable[[str], Any]) -> None:
        super().__init__(values, lookup)
        self._depth = 0

    def render(self, source: str) -> Any:
        return self._result(parse(source).body, ChainMap())

    def call(
        self, macro: nodes.Macro | nodes.CallBlock, outer: Scope, /, *args: Any, **kwargs: Any
    ) -> Any:
        names = [argument.name for argument in macro.args]
        scope = outer.new_child(dict(zip(names, args, strict=False)))
        defaults = dict(zip(reversed(names), reversed(macro.defaults), strict=False))
        for name in names[len(args) :]:
            if name in kwargs:
                scope[name] = kwargs.pop(name)
            else:
                scope[name] = (
                    self._value(defaults[name], scope) if name in defaults else Undefined()
                )
        extras = {
            "caller": kwargs.pop("caller", Undefined()),
            "varargs": args[len(names) :],
            "kwargs": kwargs,
        }
        scope.update({name: value for name, value in extras.items() if name not in names})
        return self._result(macro.body, scope)

    def _result(self, body: list[nodes.Node], scope: Scope) -> Any:
        """What a macro returns, or else prints."""
        if self._depth >= MAX_CALL_DEPTH:
            raise NotRenderedError("its macros call each other too deeply to follow")
        self._depth, before = self._depth + 1, len(self._doubts)
        try:
            result: object = self._printed(body, scope)
        except Jump as jump:
            if jump.kind != "return" and len(self._doubts) == before:
                raise
            result = jump.value
        finally:
            self._depth -= 1
            returns = self._settled(before, "return")
        return self._values.chosen(returns, result) if returns else result

    def _printed(self, body: Iterable[nodes.Node], scope: Scope) -> str | Output:
        out: list[Piece] = []
        try:
            self._run(body, scope, out)
        except Jump as jump:
            if jump.kind in ("break", "continue"):
                jump.value = self._values.string(out)
            raise
        return self._values.string(out)

    def _run(self, body: Iterable[nodes.Node], scope: Scope, out: list[Piece]) -> None:
        values = self._values
        for node in body:
            values.spend()
            match node:
                case nodes.Output():
                    for child in node.nodes:
                        out += values.print(self._value(child, scope))
                case nodes.If():
                    self._if(node, scope, out)
                case nodes.For() if not node.recursive:
                    self._for(node, scope, out)
                case nodes.Assign():
                    self._assign(node.target, self._value(node.node, scope), scope)
                case nodes.AssignBlock():
                    text = self._printed(node.body, scope.new_child())
                    self._assign(node.target, self._filtered(node.filter, text, scope), scope)
                case nodes.FilterBlock():
                    text = self._printed(node.body, scope.new_child())
                    out += values.print(self._filtered(node.filter, text, scope))
                case nodes.ExprStmt():
                    self._value(node.node, scope)
                case nodes.With():
                    inner = scope.new_child()
                    for target, value in zip(node.targets, node.values, strict=True):
                        self._assign(target, self._value(value, scope), inner)
                    self._run(node.body, inner, out)
                case nodes.Macro():
                    scope[node.name] = Function(node.name, partial(self.call, node, scope))
                case nodes.CallBlock():
                    caller = Function("caller", partial(self.call, node, scope))
                    out += values.print(self._call(node.call, scope, caller=caller))
                case nodes.Break() | nodes.Continue():
                    raise Jump(type(node).__name__.lower())
                case _:
                    raise unsupported(node)

    def _if(self, node: nodes.If, scope: Scope, out: list[Piece]) -> None:
        def body(holds: bool) -> list[nodes.Node]:
            if holds or not node.elif_:
                return node.body if holds else node.else_
            first, *others = node.elif_
            return [nodes.If(first.test, first.body, others, node.else_)]

        condition = self._condition(node.test, scope)
        if isinstance(condition, bool):
            self._run(body(condition), scope, out)
            return
        result = self._both(condition, lambda holds, s: self._printed(body(holds), s), scope)
        pieces = self._values.print(result)
        # The compiled code cannot show which of two blank arms was taken.
        out += ["\n"] if isinstance(result, Choice) and _is_blank(pieces) else pieces

    def _for(self, node: nodes.For, scope: Scope, out: list[Piece]) -> None:
        values, before = self._values, len(self._doubts)
        items, pieces = self._items(node, scope), list[Piece]()
        try:
            if isinstance(items, Unknown):
                self._unknown_loop(node, items, scope, pieces)
            else:
                self._known_loop(node, items, scope, pieces)
        finally:
            causes = self._settled(before, "break", "continue")
        if isinstance(items, Unknown) and not _is_blank(pieces):
            causes.append(items)
        elif isinstance(items, Unknown):
            pieces = ["\n"] if any(pieces) else []
        out += [values.chosen(causes, values.string(pieces))] if causes else pieces

    def _items(self, node: nodes.For, scope: Scope) -> list[Any] | Unknown:
        values, items = self._values, self._value(node.iter, scope)
        if not isinstance(items, (list, tuple, dict)):
            items = values.apply("for", list, items)
        if isinstance(items, Unknown) or node.test is None:
            return items if isinstance(items, Unknown) else list(items)
        verdicts = [self._condition(node.test, self._bound(node, item, scope)) for item in items]
        if all(isinstance(verdict, bool) for verdict in verdicts):
            return [item for item, verdict in zip(items, verdicts, strict=True) if verdict]
        return values.unknown("for", items, verdicts)

    def _known_loop(
        self, node: nodes.For, items: list[Any], scope: Scope, out: list[Piece]
    ) -> None:
        if not items:
            self._run(node.else_, scope.new_child(), out)
        for index, item in enumerate(items):
            self._values.spend()
            inner = self._bound(node, item, scope)
            inner["loop"] = _loop(items, index)
            try:
                self._run(node.body, inner, out)
            except Jump as jump:
                if jump.kind == "break":
                    break
                if jump.kind != "continue":
                    raise

    def _unknown_loop(
        self, node: nodes.For, items: Unknown, scope: Scope, out: list[Piece]
    ) -> None:
        """Runs the body on an unknown item, until it has seen all that an earlier turn changes."""
        values = self._values

        def turn(holds: bool, scope: Scope) -> object:
            if not holds:
                return self._printed(node.else_, scope.new_child())
            inner = self._bound(node, values.unknown("item", items), scope)
            inner["loop"] = values.unknown("loop", items)
            passes = self._condition(node.test, inner) if node.test else True
            return self._pick(passes, lambda ok, s: self._printed(node.body * ok, s), inner)

        def changed() -> tuple[bool, int]:
            names = sum(id(value) in values.changes for value in scope.values())
            return len(values.changes) > before, names

        before, seen = len(values.changes), None
        while seen != (seen := changed()):
            out += values.print(self._both((items, True), turn, scope))

    def _bound(self, node: nodes.For, item: object, scope: Scope) -> Scope:
        inner = scope.new_child()
        self._assign(node.target, item, inner)
        return inner

    def _assign(self, target: nodes.Node, value: Any, scope: Scope) -> None:
        if isinstance(target, nodes.Name):
            scope[target.name] = value
        elif isinstance(target, nodes.Tuple):
            for index, item in enumerate(target.items):
                self._assign(item, self._member(value, index, is_item=True), scope)
        elif isinstance(target, nodes.NSRef):
            self._method(
                self._values.current(scope.get(target.name)), "update", [{target.attr: value}], {}
            )
        else:
            raise unsupported(target)


def _is_blank(pieces: Iterable[Piece]) -> bool:
    return all(
        all(map(_is_blank, piece.arms))
        if isinstance(piece, Choice)
        else isinstance(piece, str) and not piece.strip()
        for piece in pieces
    )


def _loop(items: list[Any], index: int) -> dict[str, Any]:
    left = len(items) - index
    return {
        "index": index + 1,
        "index0": index,
        "revindex": left,
        "revindex0": left - 1,
        "first": index == 0,
        "last": left == 1,
        "length": len(items),
        "previtem": items[index - 1] if index else Undefined(),
        "nextitem": items[index + 1] if left > 1 else Undefined(),
    }
