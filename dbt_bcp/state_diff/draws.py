"""Calls such as `random()`, which give another value each time that they are evaluated.

One in a CTE or a table is drawn once for a row. Inlined, or in a view, it is drawn for each use.
"""

from __future__ import annotations

import re

from dbt_bcp.graph.axioms import Axiom
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import unknowns
from dbt_bcp.project.project import reach
from dbt_bcp.state_diff.unfolding import Query

_DRAW = re.compile(
    r"(?<![a-z])(?:rand|seq\d|(?:uniform|normal|zipf|shuffle)\()|uuid|newid|next ?val",
    re.IGNORECASE,
)


def moved_draw(before: Query, after: Query) -> str | None:
    """One that an edit may have evaluated more or less often. Any new outline counts."""

    def outline(query: Query) -> tuple[list[tuple[str, list[str]]], int]:
        axioms = query.relation.axioms
        return [(axiom.operation, _draws(axiom)) for axiom in axioms], len(query.unfolded)

    found = (d for query in (after, before) for a in query.relation.axioms for d in _draws(a))
    first = next(found, None)
    return first if first and outline(before) != outline(after) else None


def draw_on_reading(unique_id: str, graph: Graph) -> str | None:
    """One that a model would evaluate each time that it is read, if it were a view."""
    project = graph.project

    def unstored(uid: str) -> list[str]:
        parents = (project.nodes[parent] for parent in project.parents(uid))
        return [p.unique_id for p in parents if p.materialized in ("view", "ephemeral")]

    queries = map(graph.relation, (unique_id, *sorted(reach([unique_id], unstored))))
    return next((draw for query in queries for a in query.axioms for draw in _draws(a)), None)


def _draws(axiom: Axiom) -> list[str]:
    calls = (call for term in terms_of(axiom) for call in unknowns(term, "volatile", "function"))
    return [call.text for call in calls if _DRAW.search(call.text)]
