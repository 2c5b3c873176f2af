"""What the SQL and the tests show of a join: that a row has at most one match, or at least one."""

from __future__ import annotations

from collections.abc import Sequence

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.axioms import Axiom, Join, Scan
from dbt_bcp.graph.equality import is_interchangeable
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import Call, Term, call, conjuncts, is_not_null
from dbt_bcp.propagation.proofs import Proof
from dbt_bcp.propagation.propagator import Propagator
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.steps.joins import Side
from dbt_bcp.propagation.steps.step import Goal
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule


def lookup_proof(graph: Graph, join: Join) -> tuple[str, ...] | None:
    """The names of the tests that show that a left join leaves the rows as they are, or None."""
    if join.kind != "left" or join.is_lateral or not isinstance(join.right, Scan):
        return None
    if join.on.unknown or join.on.has_subquery:
        return None
    proof = at_most_one(graph, Side(join.right, join.left), conjuncts(join.on))
    if proof is None or proof.rests_on:  # the stored rows may be from the base's SQL
        return None
    return tuple(sorted(_propagator(graph).names[uid] for uid in proof.cites))


def at_most_one(graph: Graph, side: Side, conditions: Sequence[Term]) -> Proof | None:
    """Why no two rows of `side.own` meet the conditions with one row of the other side."""
    known = [term for term in conditions if not (term.unknown or term.has_subquery)]
    key = tuple(own for own, other in side.equalities(known) if is_interchangeable(own, other))
    own = (term for term in known if side.own.owners.issuperset(c.owner for c in term.columns))
    null_safe = (call("EQ", *t.args) for t in known if isinstance(t, Call) and t.op == "NullSafeEQ")
    more = (own for own, other in side.equalities(null_safe) if is_interchangeable(own, other))
    return prove(graph, side.own, KeyRule((*key, *more), (*own, *map(is_not_null, key))))


def at_least_one(graph: Graph, join: Join, side: Side) -> Proof | None:
    """Why each row of the other side has a match among those of `side.own`."""
    unmatched = Join(f"{join.id} unmatched", "anti", side.other, side.own, join.on)
    return prove(graph, unmatched, RowRule(()))


def prove(graph: Graph, rows: Axiom, rule: Rule) -> Proof | None:
    return _propagator(graph).prove(Goal(rows, rule))


@cached_on_argument
def _propagator(graph: Graph) -> Propagator:
    return Propagator(graph, Options())
