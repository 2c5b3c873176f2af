"""The nodes whose tables a resource spells out, in place of a `ref()` or a `source()`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.parsing import parse
from dbt_bcp.graph.syntax import TEXTS
from dbt_bcp.graph.table_names import namesakes, sharing_a_wildcard
from dbt_bcp.project.jinja.cuts import SQL_COMMENT
from dbt_bcp.project.jinja.relation_names import RELATION
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

# `from a.b`, `from a . b`, `from a.b*` or `from identifier('a.b')`.
_READ = re.compile(
    rf"(?:from|join)\s+(?:\w+\s*\(\s*'|')?({RELATION}(?:\s*\.\s*{RELATION})*\*?)",
)
# The name is only looked at, since in `raw.raw.orders` it is the schema of the next.
_AFTER_A_DOT = re.compile(r"""\.(?=\s*["`\[]?([\w$]*\*|[\w$]+))""")
# In code that is not understood: a string with an alias, and Python's `from calendar import`.
_NO_READ = re.compile(r"(?i)'[^'\n]*'\s+as\b|\bfrom [\w.]+ import\b")
_TAKES_A_TABLE = (exp.Table, exp.TableFromRows, exp.DynamicIdentifier, exp.Anonymous)


@cached_on_argument
def hard_coded_tables(project: Project) -> HardCodedTables:
    return HardCodedTables(project)


class HardCodedTables:
    """Searches text, so that it needs no lowering. Lowering decides later what is a table."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._tables: dict[tuple[str, str], list[Node]] = {}
        for node in project.nodes.values():
            if node.schema and node.materialized != "ephemeral":
                self._tables.setdefault(_table(node), []).append(node)
        self._schemas = {schema for schema, _ in self._tables}
        self._lengths = sorted({*map(len, self._schemas)}, reverse=True)
        self._identifiers = {identifier for _, identifier in self._tables}
        self._wildcards = tuple(name[:-1] for name in self._identifiers if name.endswith("*"))

    def same_table(self, node: Node) -> list[Node]:
        """The nodes with its schema and identifier, itself included."""
        return self._tables.get(_table(node), [])

    def named_by(self, reader: Node | DataTest) -> Iterator[str]:
        """The nodes that its SQL, its template or its hooks may name, other than its parents."""
        project, own = self._project, reader.unique_id
        inlined = (project.nodes[uid] for uid in reader.injected_ctes if uid in project.nodes)
        declared = {own, *reader.depends_on, *(uid for n in inlined for uid in n.depends_on)}
        sql = (reader.compiled_code or "").lower().replace("$$", "'")
        hooks = (hook.sql for hook in getattr(reader, "hooks", ()))
        exact, patterns = self._qualified_in(sql)
        yield from (uid for found in exact if declared.isdisjoint(found) for uid in found)
        uncompiled, _ = self._qualified_in(" ".join((reader.raw_code, *hooks)).lower())
        for found in (*patterns, *uncompiled, *self._namesakes(sql, declared)):
            if found and declared.isdisjoint(found):
                below = project.descendants(own)  # they would make a cycle
                yield from (uid for uid in found if uid not in below)

    def concealed(self, reader: Node | DataTest, relation: Relation) -> set[str]:
        """The nodes that it may read where lowering sees no scan of them.

        They are named in a string, as by `identifier('raw.orders')`, by a wildcard, or in code
        that is not understood. A string that is only a value, as in a select list, names none.
        """
        found: set[str] = set()
        for text in map(str.lower, self._concealing(reader, bool(relation.opaque))):
            exact, patterns = self._qualified_in(text)
            found.update(*exact, *patterns, *self._namesakes(f"from {text}", set()))
        return found - {reader.unique_id}

    def _concealing(self, reader: Node | DataTest, is_opaque: bool) -> Iterator[str]:
        sql, dialect = reader.compiled_code or "", dialect_named(self._project.dialect)
        try:
            is_sql = getattr(reader, "language", "sql") == "sql"
            trees = parse(sql, dialect) if is_sql and not is_opaque else None
        except (SqlglotError, RecursionError):
            trees = None
        if trees is None:
            yield _NO_READ.sub(" ", re.sub(SQL_COMMENT, " ", sql.replace("$$", "'")))
        for part in (part for tree in trees or () for part in tree.find_all(exp.Table, *TEXTS)):
            if isinstance(part, exp.Table):
                if "*" in (name := ".".join(each.name for each in part.parts)):
                    yield name
            elif isinstance(part.find_ancestor(exp.Select, *_TAKES_A_TABLE), _TAKES_A_TABLE):
                yield part.name

    def _qualified_in(self, sql: str) -> tuple[list[list[str]], list[list[str]]]:
        """The nodes of each name that has its schema, and those that share a wildcard with one."""
        exact, patterns = list[list[str]](), list[list[str]]()
        for schema, name in dict.fromkeys(self._qualified_names(sql)):
            if nodes := self._tables.get((schema, name.rstrip("*"))):
                exact.append([node.unique_id for node in nodes])
            patterns += ([n.unique_id] for n in sharing_a_wildcard(schema, name, self._project))
        return exact, patterns

    def _qualified_names(self, sql: str) -> Iterator[tuple[str, str]]:
        """Each name that may be a node's table, with the longest schema that ends before it."""
        for found in _AFTER_A_DOT.finditer(sql):
            name, end = found[1], found.start()
            if name in self._identifiers or name.endswith("*") or name.startswith(self._wildcards):
                while end and sql[end - 1].isspace():
                    end -= 1
                end -= sql.endswith(('"', "`", "]"), 0, end)
                endings = (sql[end - length : end] for length in self._lengths if length <= end)
                if schema := next(filter(self._schemas.__contains__, endings), None):
                    yield schema, name

    def _namesakes(self, sql: str, declared: set[str]) -> Iterator[list[str]]:
        for name in dict.fromkeys(_READ.findall(sql)):
            found = [node.unique_id for node in namesakes(name, self._project)]
            is_new = found and declared.isdisjoint(found)
            if is_new and not re.search(rf"{re.escape(name)}\s+as\s*\(", sql):  # not a CTE
                yield found


def scans_unknown_table(relation: Relation) -> bool:
    return any(isinstance(a, Scan) and a.relation.kind == "external" for a in relation.axioms)


def _table(node: Node) -> tuple[str, str]:
    return (node.schema or "").lower(), node.identifier.lower()
