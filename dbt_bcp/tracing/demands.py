"""Which rows of each axiom a query needs, by the filters that a warehouse can move down to it."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.axioms import Axiom, Filter, Join, Scan, SetOperation, Sort, Window
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.terms import Term, conjuncts
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.reading import (
    as_query,
    defined_by,
    in_branch,
    is_movable,
    plans_in,
    reads_only,
)

Conditions = tuple[Term, ...]
_MOST_READERS = 8  # of one axiom; with more, all its rows count as needed


def demands(root: Axiom, graph: LiveGraph) -> dict[Axiom, list[Conditions]]:
    """For each axiom, also of a view, the conditions of each way in which it is read."""
    found: dict[Axiom, list[Conditions]] = {}
    pending: list[tuple[Axiom, Conditions]] = [(root, ())]
    while pending:
        axiom, terms = pending.pop()
        known = found.setdefault(axiom, [])
        own = (t for t in terms if reads_only(axiom, t) and is_movable(t, graph.dialect))
        terms = tuple(own) if len(known) < _MOST_READERS else ()
        if terms not in known:
            known.append(terms)
            pending += _of_inputs(axiom, terms, graph)
            pending += ((plan, ()) for term in terms_of(axiom) for plan in plans_in(term))
    return found


def _of_inputs(
    axiom: Axiom, terms: Conditions, graph: LiveGraph
) -> Iterator[tuple[Axiom, Conditions]]:
    match axiom:
        case Scan():
            if axiom.relation.root and graph.runs_sql(axiom):
                yield (
                    axiom.relation.root,
                    tuple(defined_by(as_query(axiom), term) for term in terms),
                )
        case Filter():
            yield axiom.input, (*terms, *conjuncts(axiom.predicate))
        case Join(kind="inner" | "cross" | "semi"):
            yield from ((port, (*terms, *conjuncts(axiom.on))) for port in axiom.inputs)
        case Join(kind="left" | "anti"):
            yield axiom.left, terms
            yield axiom.right, conjuncts(axiom.on)
        case SetOperation():
            for index, branch in enumerate(axiom.branches):
                yield branch, tuple(in_branch(axiom, index, term) for term in terms)
        case Window():
            yield axiom.input, tuple(term for term in terms if term.columns <= {*axiom.partition})
        case Join() | Sort(is_limited=True):
            yield from ((port, ()) for port in axiom.inputs)
        case _:
            below = tuple(defined_by(axiom, term) for term in terms)
            yield from ((port, below) for port in axiom.inputs)
