"""Hashes of all that a result depends on, so that a change reaches only its descendants."""

from __future__ import annotations

from functools import cached_property

from msgspec.structs import replace

from dbt_bcp.graph.axioms import Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.propagation.cache.results import ResultCache, digest
from dbt_bcp.propagation.origin_goals import origins_by_node
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.twins import same_table
from dbt_bcp.rules.known_tests import has_reader
from dbt_bcp.rules.origins import Origin


class CacheKeys:
    """The key of each cached result. A key changes whenever anything that it reads does."""

    def __init__(
        self, graph: Graph, options: Options, origins: tuple[Origin, ...], cache: ResultCache
    ) -> None:
        self._graph, self._project, self._cache = graph, graph.project, cache
        self._options = replace(options, selected=None, unique_keys=False)  # they only choose
        self._sql: dict[str, bytes] = {}
        self._tested: dict[str, bytes] = {}
        self._reads: dict[str, tuple[str, ...]] = {}
        self._on = origins_by_node(origins)

    def of_origin(self, origin: Origin) -> object:
        return [*map(self.of_tested_node, self._inputs(origin))], self._of_test(origin)

    def of_query(self, unique_id: str) -> object:
        """The SQL of a node or of a test."""
        if test := self._project.tests.get(unique_id):
            return self._of_project, test, [*map(self.of_sql, self._read_by(test))]
        return self.of_sql(unique_id)

    def of_sql(self, unique_id: str) -> bytes:
        """A node's SQL, and that of all that it reads."""
        if unique_id not in self._sql:
            self._sql[unique_id] = b""  # hard-coded table names can form a cycle
            node = self._project.nodes[unique_id]
            inputs = [*map(self.of_sql, self._read_by(node))]
            self._sql[unique_id] = digest((self._of_project, node, inputs))
        return self._sql[unique_id]

    def of_tested_node(self, unique_id: str) -> bytes:
        """A node's SQL and tests, and those of all that it reads."""
        if unique_id not in self._tested:
            self._tested[unique_id] = b""
            inputs = [*map(self.of_tested_node, self._read_by(self._project.nodes[unique_id]))]
            twins = same_table(unique_id, self._project)
            tests = [self._of_test(origin) for twin in twins for origin in self._on.get(twin, ())]
            self._tested[unique_id] = digest((self.of_sql(unique_id), inputs, tests))
        return self._tested[unique_id]

    def _of_test(self, origin: Origin) -> object:
        return self._of_project, origin, [*map(self.of_sql, self._inputs(origin))]

    def _inputs(self, origin: Origin) -> tuple[str, ...]:
        target = origin.test.arguments.get("to")
        parent = [target] if isinstance(target, str) and target in self._project.nodes else []
        return (*self._read_by(origin.test), *parent)

    def _read_by(self, resource: Node | DataTest) -> tuple[str, ...]:
        """Its parents, and the nodes whose tables it names without a `ref()`."""
        uid = resource.unique_id
        if uid not in self._reads:
            parents = [parent for parent in resource.depends_on if parent in self._project.nodes]
            code = resource.raw_code, resource.compiled_code
            key = self._of_project, code, parents, self._of_names
            named: tuple[str, ...] = ()
            if resource.compiled_code and not _is_known_by_name(resource):
                named = self._cache.get_or_compute(lambda: key, lambda: self._scanned(uid))
            self._reads[uid] = tuple(dict.fromkeys([*parents, *named]))
        return self._reads[uid]

    def _scanned(self, unique_id: str) -> tuple[str, ...]:
        axioms = self._graph.relation(unique_id).axioms
        return tuple(a.relation.id for a in axioms if isinstance(a, Scan) and a.relation.is_node)

    @cached_property
    def _of_project(self) -> bytes:
        project = self._project
        settings = project.name, project.adapter, project.dialect, project.vars, project.config
        written = stored_tables(project).written_by_others
        return digest((settings, project.macros, written, self._options))

    @cached_property
    def _of_names(self) -> bytes:
        return digest([(uid, node.relation_name) for uid, node in self._project.nodes.items()])


def _is_known_by_name(resource: Node | DataTest) -> bool:
    """Whether its SQL is a well-known macro's, with no query pasted in that could name a table."""
    if not isinstance(resource, DataTest) or resource.overridden or not has_reader(resource):
        return False
    return "from" not in f"{resource.where} {[*resource.arguments.values()]}".lower()
