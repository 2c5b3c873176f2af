"""Reads the SQL in a node's config, as dbt's macros paste it into their statements."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.terms import Term
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

Lower = Callable[[exp.Expr], Term]


class UnaccountedError(Exception):
    """Its text says why a node's strategy is not accounted for."""


class ConfigTerms:
    """Each method takes a key of the config, and raises if its value is not understood."""

    def __init__(self, node: Node, project: Project, lower: Lower) -> None:
        self.config, self.dialect = node.config, dialect_named(project.dialect)
        self._lower = lower

    def not_understood(self, key: str) -> UnaccountedError:
        return UnaccountedError(f"its `{key}` is not understood: {self.config.get(key)}")

    def texts(self, key: str) -> list[str]:
        """A list of strings, or one string."""
        value = self.config.get(key) or []
        texts = [*value] if isinstance(value, (list, tuple)) else [value]
        if not all(isinstance(text, str) for text in texts):
            raise self.not_understood(key)
        return texts

    def tree(self, key: str, sql: str) -> exp.Expr:
        try:
            return parse_condition(sql, self.dialect)
        except SqlglotError:
            raise self.not_understood(key) from None

    def term(self, key: str, tree: exp.Expr) -> Term:
        term = self._lower(tree)
        if term.unknown or term.has_subquery:
            raise self.not_understood(key)
        return term

    def is_clock(self, tree: exp.Expr) -> bool:
        term = self._lower(tree)
        return bool(term.unknown and term.unknown.kind == "volatile" and not term.columns)

    def expressions(self, key: str) -> tuple[Term, ...]:
        """Each item stands alone, as in `{{ item }} as x`."""
        return tuple(self.term(key, self.tree(key, text)) for text in self.texts(key))

    def select_list(self, key: str) -> tuple[Term, ...]:
        """The items are joined by commas, so `"a, b"` is two."""
        if not (texts := self.texts(key)):
            return ()
        row = self.tree(key, f"({', '.join(texts)})").unnest()
        items = row.expressions if isinstance(row, exp.Tuple) else [row]
        return tuple(self.term(key, item) for item in items)

    def qualified(self, key: str) -> tuple[Term, ...]:
        """Each item follows a table's name: `t.id` and `t.id::text` are SQL, `t.lower(id)` not."""
        for text in self.texts(key):
            match = self.tree(key, f"t.{text.strip()} = t.{text.strip()}")
            columns = [*match.find_all(exp.Column)]
            is_qualified = all(column.parts[0].name == "t" for column in columns)
            if not (isinstance(match, exp.EQ) and len(columns) == 2 and is_qualified):
                raise self.not_understood(key)
            if any(isinstance(dot.expression, exp.Func) for dot in match.find_all(exp.Dot)):
                raise self.not_understood(key)
        return self.expressions(key)

    def column(self, key: str, sql: str) -> exp.Column:
        tree = self.tree(key, sql)
        if not isinstance(tree, exp.Column) or tree.table or tree.is_star:
            raise self.not_understood(key)
        return tree

    def columns(self, key: str) -> tuple[Term, ...]:
        return tuple(self.term(key, self.column(key, text)) for text in self.texts(key))
