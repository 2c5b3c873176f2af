"""Left joins that give each row at most one match, and so leave the rows as they are."""

from __future__ import annotations

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Join, Scan
from dbt_bcp.graph.equality import is_interchangeable
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import conjuncts, is_not_null
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.propagation.steps.step import Goal
from dbt_bcp.rules.rule import KeyRule


def lookup_proof(graph: Graph, join: Join) -> tuple[str, ...] | None:
    """The names of the tests that show that `join` cannot fan out; None if nothing shows it."""
    if join.kind != "left" or join.is_lateral or not isinstance(join.right, Scan):
        return None
    if join.on.unknown or join.on.has_subquery:
        return None
    side, on = Side(join.right, join.left), conjuncts(join.on)
    key = tuple(own for own, other in side.equalities(on) if is_interchangeable(own, other))
    rule = KeyRule(key, (*filter(side.only_own, on), *map(is_not_null, key)))
    propagator = _propagator(graph)
    proof = propagator.prove(Goal(join.right, rule))
    if proof is None or proof.rests_on:  # the stored rows may be from the base's SQL
        return None
    return tuple(sorted(propagator.names[uid] for uid in proof.cites))


@cached_on_argument
def _propagator(graph: Graph) -> Propagator:
    return Propagator(graph, Options())
