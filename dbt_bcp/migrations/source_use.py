"""What the dbt project knows and asks of one source, under the application's names for it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from dbt_bcp.evolution.dependents import may_state
from dbt_bcp.evolution.event_resolution import stored_type
from dbt_bcp.evolution.events import ConstraintType
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import LineagePoint, Link, lineage
from dbt_bcp.graph.schema import ANY
from dbt_bcp.migrations.names import folded, snake_case
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import post_order

_NAMES_IT = ("select", "where", "join", "group by", "having", "qualify", "order by", "test")


class SourceUse:
    """`table` is the application's name for it. A `column` is one of the source's, normalized."""

    def __init__(self, graph: Graph, node: Node, table: str) -> None:
        self.graph, self.node, self.table = graph, node, table
        self._is_open = graph.relation(node.unique_id).schema.is_open
        self._stated = {
            key.lower(): to for key, to in graph.project.config.migrations.columns.items()
        }

    @cached_property
    def columns(self) -> list[str]:
        """Those that the catalog, the YAML or any SQL names."""
        known = lineage(self.graph).columns[self.node.unique_id]
        return [name for name in known if name != ANY]

    def column(self, name: str) -> str | None:
        """The known column that is loaded from one of the application's."""
        name = self._mapped(name)
        for same in (str, str.lower, folded):
            # A leading underscore marks a loader's own column, such as `_id` beside `id`.
            alike = (each for each in self.columns if each.startswith("_") == name.startswith("_"))
            if found := next((each for each in alike if same(each) == same(name)), None):
                return found
        return None

    def may_have(self, name: str) -> bool:
        """Without a catalog, any of the application's columns may be loaded."""
        return self._is_open or self.column(name) is not None

    def loaded_name(self, name: str) -> str:
        """The name that a column has in the warehouse, or is likely to get there."""
        if known := self.column(name):
            return known
        normalize, name = self.graph.dialect.normalize, self._mapped(name)
        if any(each != normalize(each) for each in self.columns):  # its loader keeps capitals
            return normalize(name, True)
        return normalize(snake_case(name) if any("_" in c[1:] for c in self.columns) else name)

    def spelled(self, column: str) -> str:
        dialect = self.graph.dialect
        return dialect.identifier(column).sql(dialect.sqlglot)

    def stored_type(self, column: str) -> str | None:
        return stored_type(self.node, column, self.graph.dialect)

    def is_named(self, column: str) -> bool:
        """Whether some SQL or test certainly asks this source for it."""
        links = self._links(column, only_certain=True)
        return any(link.target.column is None and link.kind in _NAMES_IT for link in links)

    def tests(self, constraint: ConstraintType) -> list[tuple[DataTest, set[str]]]:
        """The tests that may state such a constraint, here or downstream, and on which columns."""
        found: dict[str, tuple[DataTest, set[str]]] = {}
        for column in self.columns:
            for link in self._links(column, only_certain=False):
                test = self.graph.project.tests.get(link.target.node)
                if test and test.generic and not test.is_generated and may_state(test, constraint):
                    found.setdefault(test.unique_id, (test, set()))[1].add(column)
        return [*found.values()]

    def _links(self, column: str, only_certain: bool) -> Iterator[Link]:
        """The reads of a column, and of what is computed from it."""

        def reads(point: LineagePoint) -> list[Link]:
            links = lineage(self.graph).links_from.get(point, ())
            return [link for link in links if link.is_certain or not only_certain]

        start = LineagePoint(self.node.unique_id, column)
        for point in post_order(
            [start], lambda p: (k.target for k in reads(p) if k.kind == "value")
        ):
            yield from reads(point)

    def _mapped(self, name: str) -> str:
        return self._stated.get(f"{self.table}.{name}".lower(), name)
