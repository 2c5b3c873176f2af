"""Who reads a node's table: by `ref()` or `source()`, by a hard-coded name, or as a source."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.table_names import namesakes
from dbt_bcp.project.jinja.relation_names import RELATION
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

_READ = re.compile(rf"(?:from|join)\s+({RELATION})")


@cached_on_argument
def readers_in(project: Project) -> Readers:
    return Readers(project)


class Readers:
    """Call it with a unique_id for the direct readers. It needs no lowering of SQL."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._tables: dict[tuple[str, str], list[Node]] = {}
        for node in project.nodes.values():
            if node.schema and node.materialized != "ephemeral":
                self._tables.setdefault(_table(node), []).append(node)
        self._by_name: dict[str, list[str]] = {}
        singular = (test for test in project.tests.values() if not test.generic)
        schemas = "|".join(sorted({re.escape(schema) for schema, _ in self._tables}))
        named = re.compile(rf"""({schemas})["`\]]?\.["`\[]?([\w$]+)""")
        readers: list[Node | DataTest] = [*project.nodes.values(), *singular]
        for reader in readers:
            for uid in self._hard_coded(reader, named):
                self._by_name.setdefault(uid, []).append(reader.unique_id)

    def __call__(self, unique_id: str) -> tuple[str, ...]:
        """The resources of every kind that may read it directly."""
        found = (*self._project.dependents(unique_id), *self._by_name.get(unique_id, ()))
        return tuple(reader for reader in dict.fromkeys(found) if reader != unique_id)

    def twins(self, unique_id: str) -> list[str]:
        """The sources and seeds that are the same table as a node."""
        node = self._project.nodes.get(unique_id)
        if node is None or node.materialized == "ephemeral":
            return []
        same = (other for other in self._tables.get(_table(node), ()) if other is not node)
        database = (node.database or "").lower()
        return [o.unique_id for o in same if o.is_raw and (o.database or "").lower() == database]

    def in_order(self, starts: Iterable[str]) -> list[str]:
        """The starts and all that lies below them, each after what it reads."""
        order = post_order(reversed([*starts]), lambda u: reversed([*self.twins(u), *self(u)]))
        return order[::-1]

    def _hard_coded(self, reader: Node | DataTest, named: re.Pattern[str]) -> Iterator[str]:
        nodes = self._project.nodes
        inlined = (nodes[uid] for uid in reader.injected_ctes if uid in nodes)
        declared = {*reader.depends_on, *(uid for node in inlined for uid in node.depends_on)}
        sql = (reader.compiled_code or "").lower()
        for found in self._named_in(sql, named):
            if declared.isdisjoint(found):
                yield from found
        hooks = (hook.sql for hook in getattr(reader, "hooks", ()))
        uncompiled = self._named_in(" ".join((reader.raw_code, *hooks)).lower(), named)
        for found in (*uncompiled, *self._namesakes(sql)):
            if found and declared.isdisjoint(found) and reader.unique_id not in found:
                below = self._project.descendants(reader.unique_id)  # they would make a cycle
                yield from (uid for uid in found if uid not in below)

    def _named_in(self, sql: str, named: re.Pattern[str]) -> Iterator[list[str]]:
        for table in dict.fromkeys(named.findall(sql)):
            yield [node.unique_id for node in self._tables.get(table, ())]

    def _namesakes(self, sql: str) -> Iterator[list[str]]:
        """Lowering decides later whether such a name is a table's."""
        for name in dict.fromkeys(_READ.findall(sql)):
            found = [node.unique_id for node in namesakes(name, self._project)]
            if found and not re.search(rf"{re.escape(name)}\s+as\s*\(", sql):  # not a CTE
                yield found


def post_order(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> list[str]:
    """The starts and all that follows from them, each after what follows it.

    >>> post_order("a", {"a": "bc", "b": "c", "c": ""}.__getitem__)
    ['c', 'b', 'a']
    """
    order: list[str] = []
    seen: set[str] = set()
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(starts))]
    while stack:
        uid, pending = stack[-1]
        unseen = next((each for each in pending if each not in seen), None)
        if unseen is not None:
            seen.add(unseen)
            stack.append((unseen, iter(following(unseen))))
        else:
            stack.pop()
            order += [uid] if uid else []
    return order


def _table(node: Node) -> tuple[str, str]:
    return (node.schema or "").lower(), node.identifier.lower()
