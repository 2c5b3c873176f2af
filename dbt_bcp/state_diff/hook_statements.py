"""The statements of hooks, and what they need a table to be."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from sqlglot.errors import SqlglotError

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.storage.statements import statements, writes
from dbt_bcp.project.hooks import THIS, UNKNOWN, Hook
from dbt_bcp.project.jinja.varying_config import possible_hooks
from dbt_bcp.project.nodes import Node

_BY_REF = THIS.partition(".")[0]  # how the name of a `ref()` starts
_WITH_PLAIN_VIEWS = ("duckdb", "postgres", "redshift", "snowflake", "bigquery")
_WITH_WRITABLE_VIEWS = ("postgres",)
_GRANT_VIEWS_AS_TABLES = ("postgres", "redshift", "snowflake")


class Statement(NamedTuple):
    """One statement that a hook may run."""

    key: str
    words: tuple[str, ...]
    written: tuple[str, ...] | None  # the tables that it changes; None if that is not known
    is_certain: bool  # no condition keeps it from running

    def names(self, node: Node) -> list[str]:
        """The words that may be a node's table, by a `ref()` or spelled out."""
        return [word for word in self.words if word.rpartition(".")[2] == node.identifier.lower()]

    def refers_to(self, node: Node) -> bool:
        return any(word.startswith(_BY_REF) for word in self.names(node))

    def spells_out(self, node: Node) -> bool:
        return any(not word.startswith(_BY_REF) for word in self.names(node))

    def suits_any_kind(self, tables: set[str], engine: str) -> bool:
        """Whether it does the same whether these `tables` are tables or views."""
        if self.written is None:
            return False
        if tables.isdisjoint(self.words):
            return not any(word.startswith(UNKNOWN) for word in self.written)
        if self.words[0] in ("grant", "revoke"):
            is_named_table = "table" in self.words and engine not in _GRANT_VIEWS_AS_TABLES
            return not (is_named_table or "view" in self.words)
        if self.written:
            return tables.isdisjoint(self.written) and "clone" not in self.words
        return self.words[0] == "select" or self.words[:3] == ("comment", "on", "column")

    def is_refused_on_a_view(self, tables: set[str], engine: str) -> bool:
        if engine not in _WITH_PLAIN_VIEWS or not self.is_certain or tables.isdisjoint(self.words):
            return False
        verb = self.words[0]
        if verb in ("insert", "update", "delete", "merge"):
            return engine not in _WITH_WRITABLE_VIEWS and not tables.isdisjoint(self.written or ())
        if verb == "alter":
            return self.words[2] in tables and self.words[3:4] == ("add",)
        return verb == "create" and "index" in self.words[:3]


class HookStatements:
    """Reads each hook of one state once, since one is often set on every model."""

    def __init__(self, graph: Graph) -> None:
        self._project, self._dialect = graph.project, graph.dialect
        self._read = cache(lambda hook, materialized: tuple(self._statements(hook, materialized)))

    def of(self, node: Node, materialized: str | None) -> list[Statement]:
        """Those of a node's own hooks, if it were so materialized."""
        hooks = possible_hooks(node, self._project)
        return [
            each._replace(is_certain=each.is_certain and hook in node.hooks)
            for hook in hooks
            for each in self._read(hook, materialized)
        ]

    def naming(self, node: Node) -> list[tuple[Node | None, Statement]]:
        """Those that may name a node's table, each with its owner. An on-run hook has none."""
        return self._by_table.get(node.identifier.lower(), [])

    @cached_property
    def _by_table(self) -> dict[str, list[tuple[Node | None, Statement]]]:
        project = self._project
        owned: list[tuple[Node | None, Statement]] = [
            (None, each) for hook in project.run_hooks for each in self._read(hook, None)
        ]
        owned += ((n, each) for n in project.nodes.values() for each in self.of(n, n.materialized))
        found: dict[str, list[tuple[Node | None, Statement]]] = {}
        for owner, statement in owned:
            for name in {word.rpartition(".")[2] for word in statement.words}:
                found.setdefault(name, []).append((owner, statement))
        return found

    def _statements(self, hook: Hook, materialized: str | None) -> Iterator[Statement]:
        from dbt_bcp.project.jinja.hook_sql import hook_sql  # it loads Jinja, which is slow

        texts = hook_sql(hook.sql, self._project, materialized)
        for sql in sorted(texts):
            found = writes(sql, self._dialect, self._project.config.harmless.calls)
            written = {each.words: each.tables if each.is_understood else None for each in found}
            try:
                stated = [words for words, _ in statements(sql, self._dialect)]
            except SqlglotError:
                yield Statement(hook.key, (UNKNOWN,), None, is_certain=False)
                continue
            for words in stated:
                yield Statement(hook.key, words, written.get(words, ()), len(texts) == 1)
