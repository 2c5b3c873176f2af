"""Joins that the base had too, in this model or above it, perhaps on other tables.

A refactor may move a join upstream, or read `int_people` in place of `people`. Its keys still come
from the same columns of the same sources, and that is how it is known again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Join
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import Term, conjuncts
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.state_diff.to_one_joins import at_most_one
from dbt_bcp.state_diff.unfolding import Query

_Roots = frozenset[tuple[str, str]]  # columns of sources and seeds
_Keys = frozenset[frozenset[_Roots]]


def fanned_out_before(join: Join, before: Query, after: Query) -> bool:
    """Whether the base had as many such joins that nothing showed to be to-one."""

    def is_open(each: Join, graph: Graph) -> bool:
        return not at_most_one(graph, Side(each.right, each.left), conjuncts(each.on))

    return _had_as_many(join, before, after, is_open)


def lost_rows_before(join: Join, before: Query, after: Query) -> bool:
    return join.kind == "inner" and _had_as_many(
        join, before, after, lambda j, _: j.kind == "inner"
    )


def roots_of(term: Term, query: Query) -> _Roots:
    """The columns of sources and seeds behind a term of the normal form."""
    origins, nodes = _origins(query.graph), query.graph.project.nodes
    return _Roots().union(
        *(origins.column(c.owner, c.name) for c in term.columns if c.owner in nodes)
    )


def _had_as_many(
    join: Join, before: Query, after: Query, counts: Callable[[Join, Graph], bool]
) -> bool:
    def count(query: Query) -> int:
        graph, uid = query.graph, query.node.unique_id
        nodes = {uid, *graph.project.ancestors(uid)}
        alike = (each for node in nodes for each in _origins(graph).joins(node).get(keys, ()))
        return sum(counts(each, graph) for each in alike)

    keys = _origins(after.graph).keys(after.as_built(join))
    return bool(keys) and 0 < count(after) <= count(before)


class _Origins:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._finder = cache(lambda node: InputFinder(graph.relation(node)))
        self._of_column: dict[tuple[str, str], _Roots] = {}
        self.joins = cache(self._joins)

    def keys(self, join: Join) -> _Keys:
        """For each of its equalities, where the two operands come from."""
        pairs = Side(join.left, join.right).equalities(conjuncts(join.on))
        return frozenset(frozenset(self._roots(join.node, [t]) for t in pair) for pair in pairs)

    def _joins(self, node: str) -> dict[_Keys, list[Join]]:
        found = defaultdict(list)
        for axiom in self._graph.relation(node).axioms:
            if isinstance(axiom, Join):
                found[self.keys(axiom)].append(axiom)
        return found

    def _roots(self, node: str, terms: Iterable[Term]) -> _Roots:
        inputs = (each for each in self._finder(node).terms(terms) if each.is_value)
        return _Roots().union(*(self.column(each.node, each.column) for each in inputs))

    def column(self, node: str, name: str) -> _Roots:
        if (node, name) not in self._of_column:
            self._of_column[node, name] = frozenset([(node, name)])  # a model may read itself
            if not self._graph.project.nodes[node].is_raw:
                value = self._graph.relation(node).schema.column(name)
                self._of_column[node, name] = self._roots(node, [value])
        return self._of_column[node, name]


@cached_on_argument
def _origins(graph: Graph) -> _Origins:
    return _Origins(graph)
