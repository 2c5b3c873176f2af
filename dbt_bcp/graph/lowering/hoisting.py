"""ClickHouse's aliases, which hide a column in their whole SELECT, except in their own expression.

In `select a as x, a + 1 as a`, both items are `a + 1`. So an item is lowered when it is first read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.context import LoweringContext, NotUnderstoodError
from dbt_bcp.graph.terms import Term


@dataclass
class HoistedAliases:
    """The aliases of one SELECT: its items', and those inside expressions, as in `(a as b) * b`."""

    context: LoweringContext
    definitions: dict[str, exp.Alias]
    lower_item: Callable[[str, exp.Expr], Term]
    is_in_from: bool = True
    _values: dict[str, Term] = field(default_factory=dict)
    _inside: frozenset[str] = frozenset()  # those whose own expression is being lowered
    _waiting: frozenset[str] = frozenset()  # those that wait for the value of another

    def value(self, name: str) -> Term | None:
        """What the name of an alias stands for here, or None where it is the column's."""
        if name in self._inside:
            return None
        if name in self._values:
            return self._values[name]
        if name in self._waiting:  # what that means depends on which of them is read
            raise NotUnderstoodError(f"a cycle through the alias {name}")
        alias = self.definitions[name]
        if not _is_item(alias) or (self.is_in_from and alias.find(exp.Query)):
            raise NotUnderstoodError(f"reading the alias {name} ahead of its expression")
        inside, waiting, undo = self._inside, self._waiting, self.context.checkpoint()
        self._inside, self._waiting = frozenset(), waiting | inside
        value = self.define(name, alias, lambda node: self.lower_item(name, node))
        self._inside, self._waiting = inside, waiting
        if self.is_in_from:  # the item is lowered again, over all of FROM
            undo()
            del self._values[name]
        return value

    def define(self, name: str, alias: exp.Alias, lower: Callable[[exp.Expr], Term]) -> Term:
        """The value of `expression as name`, which is lowered only once."""
        first = self.definitions.get(name, alias)
        if alias is first and _is_item(alias) and name in self._values:
            return self._values[name]
        inside = self._inside
        self._inside |= {name}
        value = lower(alias.this)
        self._inside = inside
        if alias is first or not _is_item(first):
            self._values.setdefault(name, value)
        return value


def definitions_in(select: exp.Select, dialect: Dialect) -> dict[str, exp.Alias]:
    """Of several with one name, the first item."""
    aliases = sorted(_aliases(select), key=lambda alias: not _is_item(alias))
    return {dialect.name_of(alias.args["alias"]): alias for alias in reversed(aliases)}


def _aliases(select: exp.Select) -> Iterator[exp.Alias]:
    def is_apart(node: exp.Expr) -> bool:
        return node is not select and isinstance(node, (exp.Query, exp.With, exp.Star))

    for node in select.dfs(prune=is_apart):
        if isinstance(node, exp.Alias) and not isinstance(node.parent, exp.Join):  # ARRAY JOIN
            is_its_column = isinstance(node.this, exp.Column) and node.this.name == node.alias
            if _is_item(node) or not is_its_column:
                yield node


def _is_item(alias: exp.Alias) -> bool:
    return isinstance(alias.parent, exp.Select)
