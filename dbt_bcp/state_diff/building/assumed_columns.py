"""The columns that some SQL needs, and that neither a catalog, the YAML nor a select list has.

Lowering lets a table whose columns are unknown have any. So this is no fault, and changes nothing:

    with paid as (select id, ammount from raw.payments) select id from paid
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.pseudo_columns import is_pseudo_column
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.terms import Term

Assumption = frozenset[tuple[str, str]]  # nodes, each with a column that it must have


class AssumedColumns:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._finder = cache(lambda uid: InputFinder(graph.relation(uid)))
        self._behind = cache(self._through_stars)

    def of(self, relation: Relation) -> Iterator[tuple[str, list[Assumption]]]:
        """Each name that it reads, with what is assumed for each column that this may mean."""
        finder, dialect = InputFinder(relation), self._graph.dialect
        for use in relation.uses:
            is_read = use.binding in ("column", "ambiguous") and use.columns
            if is_read and not is_pseudo_column(use.name, dialect.name):
                yield use.name, [self._needed(finder, column) for column in use.columns]

    def _needed(self, finder: InputFinder, term: Term) -> Assumption:
        inputs = finder.term(term)
        return frozenset(each for i in inputs for each in self._behind(i.node, i.column))

    def _through_stars(self, uid: str, name: str) -> Assumption:
        relation = self._graph.relation(uid)
        if name == ANY or relation.schema.known(name) or relation.schema.is_hinted(name):
            return frozenset()
        if relation.opaque or self._graph.project.nodes[uid].is_raw:
            return frozenset({(uid, name)})
        return self._needed(self._finder(uid), relation.schema.column(name))
