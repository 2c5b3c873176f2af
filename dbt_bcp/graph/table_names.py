"""Which dbt node a table name in compiled SQL means."""

from __future__ import annotations

from collections.abc import Iterable

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.jinja.relation_names import redirected
from dbt_bcp.project.nodes import CodeResource, Node
from dbt_bcp.project.project import Project

NameParts = tuple[str, ...]
HardCodedRead = tuple[str, NameParts]  # a reader's unique_id, and a table that is not its parent


@cached_on_argument
def hard_coded_reads(_: Project) -> dict[HardCodedRead, None]:
    """Those that lowering has met so far, in order. A server lowers a model again and again."""
    return {}


class TableNames:
    """Matches the tables in SQL to dbt nodes, by database, schema and identifier."""

    def __init__(self, project: Project, dialect: Dialect) -> None:
        self._project, self._dialect = project, dialect
        self._names: dict[str, NameParts] = {}
        self._redirections: dict[str, dict[NameParts | None, Node]] = {}

    def find(self, table: exp.Table, reader: CodeResource | None) -> Node | None:
        """The reader's parents come first, since a seed and a source often share one table."""
        name, nodes = self.name_of(table), self._project.nodes
        parents = [nodes[uid] for uid in reader.depends_on if uid in nodes] if reader else []
        best = self._best(name, parents)
        if reader and (best is None or self._name(best) != name):
            best = self._redirected(reader).get(name) or best
        if best or len(name) < 2:  # a bare name depends on the connection's search path
            return best
        reader_id = reader.unique_id if reader else ""
        hard_coded_reads(self._project)[reader_id, name] = None
        return self.hard_coded(name, reader_id)

    def hard_coded(self, name: NameParts, reader: str) -> Node | None:
        """Not a node below the reader: that is built later, and would close a cycle."""
        node = self._best(name, self._project.tables_named(name[-1]))
        return None if node and reader in self._project.ancestors(node.unique_id) else node

    def name_of(self, table: exp.Expr) -> NameParts:
        if not isinstance(table, exp.Table):
            return (table.sql(self._dialect.sqlglot),)
        if isinstance(table.this, exp.Func):
            return (*filter(None, (table.catalog, table.db)), table.this.sql(self._dialect.sqlglot))
        return tuple(part.name for part in table.parts)

    def _redirected(self, reader: CodeResource) -> dict[NameParts | None, Node]:
        """The parents that a deferred or overridden `ref()` gave another name."""
        if reader.unique_id not in self._redirections:
            printed = redirected(reader, self._project).items()
            self._redirections[reader.unique_id] = {self._parsed(t): node for t, node in printed}
        return self._redirections[reader.unique_id]

    def _best(self, name: NameParts, nodes: Iterable[Node]) -> Node | None:
        folded = _folded(name)
        found = [
            node
            for node in nodes
            if (own := _folded(self._name(node))) and own[-len(name) :] == folded[-len(own) :]
        ]
        return min(found, key=lambda n: (self._name(n) != name, not n.source_name), default=None)

    def _name(self, node: Node) -> NameParts:
        if node.unique_id not in self._names:
            self._names[node.unique_id] = self._parsed_name(node)
        return self._names[node.unique_id]

    def _parsed_name(self, node: Node) -> NameParts:
        parts = tuple(filter(None, (node.database, node.schema, node.identifier)))
        text = node.relation_name
        if node.materialized == "ephemeral":
            return ()
        if text is None or text.translate(_UNQUOTE) == ".".join(parts):
            return parts
        return self._parsed(text) or parts

    def _parsed(self, text: str) -> NameParts | None:
        try:  # it may be a file's path, or a call of read_csv()
            query = sqlglot.parse_one(f"select 1 from {text}", read=self._dialect.sqlglot)
        except SqlglotError:
            return None
        return self.name_of(query.args["from_"].this)


def namesakes(name: str, project: Project) -> list[Node]:
    """The nodes that a hard-coded table may be, though its name is not quite theirs.

    A bare name depends on the search path, and the schema of a model on the target.
    """
    *qualifiers, table = (part.strip() for part in name.translate(_UNQUOTE).lower().split("."))
    named = project.tables_named(table)
    alike = sharing_a_wildcard(qualifiers[-1], table, project) if qualifiers else ()
    return [*(node for node in named if not (qualifiers and node.source_name)), *alike]


def sharing_a_wildcard(schema: str, table: str, project: Project) -> list[Node]:
    """`raw.events_*` reads `raw.events_2024`, and either may be the node. Give it lower case."""
    is_wildcard = table.endswith("*")
    tables, wildcards = _by_schema(project)
    return [
        node
        for own, node in (tables if is_wildcard else wildcards).get(schema, ())
        if (is_wildcard and own.startswith(table[:-1]))
        or (own.endswith("*") and table.startswith(own[:-1]))
    ]


_BySchema = dict[str, list[tuple[str, Node]]]


@cached_on_argument
def _by_schema(project: Project) -> tuple[_BySchema, _BySchema]:
    """All tables, and those whose own identifier is a wildcard."""
    tables: _BySchema = {}
    for node in project.nodes.values():
        if node.schema and node.materialized != "ephemeral":
            tables.setdefault(node.schema.lower(), []).append((node.identifier.lower(), node))
    return tables, {s: [t for t in each if t[0].endswith("*")] for s, each in tables.items()}


_UNQUOTE = str.maketrans("", "", '"`')


def _folded(name: NameParts) -> NameParts:
    return tuple(part.lower() for part in name)
