"""Hashes of all that a result depends on, so that a change reaches only its descendants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property

from msgspec.structs import replace

from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.graph.table_names import HardCodedRead, TableNames
from dbt_bcp.project.config.settings import Config
from dbt_bcp.project.nodes import CatalogEntry, DataTest, Node
from dbt_bcp.propagation.cache.macros import MacroKeys
from dbt_bcp.propagation.cache.results import digest
from dbt_bcp.propagation.origin_goals import origins_by_node
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.twins import built_by, same_table
from dbt_bcp.rules.render.dbt_test import overridden_in_tests

_NOT_FOR_PROPAGATION = ("policies", "handlers", "migrations")


class CacheKeys:
    """The key of each cached result. A key changes whenever anything that it reads does."""

    def __init__(self, propagator: Propagator, reads: Iterable[HardCodedRead]) -> None:
        self._propagator, self._project = propagator, propagator.project
        self._sites = propagator.pushdown.sites
        self._on = origins_by_node(propagator.origins)
        self._named = defaultdict[str, list[str]](list)
        tables = TableNames(self._project, propagator.graph.dialect)
        for reader, name in sorted(reads):
            if (node := tables.hard_coded(name, reader)) and node.unique_id != reader:
                self._named[reader].append(node.unique_id)
        self.of_sql = self._memoized(self._of_sql)
        self.of_tested_node = self._memoized(self._of_tested_node)
        self._of_test = cache(self._test_digest)

    def of_origin(self, unique_id: str) -> object:
        name, inputs = self._propagator.names[unique_id], self._inputs(unique_id)
        scanned = sorted(self._sites.huge_tables.scanned_for(name))
        return [*map(self.of_tested_node, inputs)], self._of_test(unique_id), scanned

    @cached_property
    def of_project(self) -> bytes:
        project, usual = self._project, Config()
        config = replace(project.config, **{k: getattr(usual, k) for k in _NOT_FOR_PROPAGATION})
        options = replace(self._propagator.options, selected=None, unique_keys=False)  # they choose
        settings = project.name, project.adapter, project.dialect, project.dbt_version, project.vars
        throughout = (
            stored_tables(project).written_by_others,
            built_by(project),
            sorted(map(str, overridden_in_tests(project))),
            any(node.catalog for node in project.nodes.values()),
        )
        return digest((settings, config, options, self._macros.of_project(), throughout))

    def _of_sql(self, unique_id: str) -> object:
        """A node's SQL, and that of all that it reads."""
        node = self._project.nodes[unique_id]
        inputs = [*map(self.of_sql, self._read_by(node))]
        if node.catalog and self._sites.is_small(node):  # its size changes every day
            node = replace(node, catalog=CatalogEntry(node.catalog.columns))
        return self.of_project, node, self._macros.of(node), inputs

    def _of_tested_node(self, unique_id: str) -> object:
        """A node's SQL and tests, and those of all that it reads."""
        inputs = [*map(self.of_tested_node, self._read_by(self._project.nodes[unique_id]))]
        twins = same_table(unique_id, self._project)
        tests = [self._of_test(o.unique_id) for twin in twins for o in self._on.get(twin, ())]
        return self.of_sql(unique_id), inputs, tests

    def _test_digest(self, unique_id: str) -> bytes:
        origin, inputs = self._propagator.by_id[unique_id], self._inputs(unique_id)
        macros = self._macros.of(origin.test)
        return digest((self.of_project, origin, macros, [*map(self.of_sql, inputs)]))

    def _inputs(self, origin_id: str) -> list[str]:
        test = self._propagator.by_id[origin_id].test
        target = test.arguments.get("to")
        is_node = isinstance(target, str) and target in self._project.nodes
        return [*self._read_by(test), *([str(target)] if is_node else [])]

    def _read_by(self, resource: Node | DataTest) -> list[str]:
        """Its parents, and the nodes whose tables it names without a `ref()`."""
        parents = [parent for parent in resource.depends_on if parent in self._project.nodes]
        return [*parents, *self._named.get(resource.unique_id, ())]

    def _memoized(self, content: Callable[[str], object]) -> Callable[[str], bytes]:
        known: dict[str, bytes] = {}

        def key(unique_id: str) -> bytes:
            if unique_id not in known:
                known[unique_id] = b""
                known[unique_id] = digest(content(unique_id))
            return known[unique_id] or self._of_everything  # hard-coded names can form a cycle

        return key

    @cached_property
    def _of_everything(self) -> bytes:
        project = self._project
        return digest((project.nodes, project.tests, project.macros))

    @cached_property
    def _macros(self) -> MacroKeys:
        return MacroKeys(self._project)
