"""Left joins that give each row at most one match, and so leave the rows as they are."""

from __future__ import annotations

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Join, Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import Term, conjuncts, is_not_null
from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.pushdown import TooManyPathsError
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.propagation.steps.step import Branch, Goal
from dbt_bcp.rules.rule import KeyRule


def lookup_proof(graph: Graph, join: Join) -> tuple[str, ...] | None:
    """The names of the tests by which it cannot fan out, or None if that cannot be shown."""
    if join.kind != "left" or join.is_lateral or not isinstance(join.right, Scan):
        return None
    if join.on.unknown or join.on.has_subquery:
        return None
    side, on = Side(join.right, join.left), conjuncts(join.on)
    key = tuple(own for own, other in side.equalities(on) if _are_alike(own, other))
    rule = KeyRule(key, (*filter(side.only_own, on), *map(is_not_null, key)))
    propagator = _propagator(graph)
    propagator.pushdown.start_test()
    cites: set[str] = set()
    try:
        for branch in propagator.pushdown.branches(Branch(Goal(join.right, rule))):
            if (proof := propagator.facts.proof(branch.goal)) is None:
                return None
            cites |= proof.cites
    except TooManyPathsError:
        return None
    return tuple(sorted(propagator.names[uid] for uid in cites))


@cached_on_argument
def _propagator(graph: Graph) -> Propagator:
    return Propagator(graph, Options())


def _are_alike(own: Term, other: Term) -> bool:
    """An implicit cast can make two keys equal, as it does '1' and '01'."""
    return len({kind.family for kind in map(type_of, (own, other)) if kind}) < 2
