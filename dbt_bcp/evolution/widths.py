"""The stars whose number of columns matters, as in `(a, b) in (select * from t)`."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import ColumnEffect
from dbt_bcp.graph.axioms import Axiom, Distinct, Expand, Relation, SetOperation, Sort
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.sql_positions import Star
from dbt_bcp.graph.terms import TRUE, Subquery, Unknown, walk


def resized_stars(flow: EffectFlow) -> Iterator[tuple[Star, ColumnEffect]]:
    """Each such star that gains or loses a column."""
    if flow.change.event.kind not in ("add", "drop"):
        return
    readers: dict[str, Axiom] | None = None
    for select in flow.relation.positions.selects:
        for star in select.stars:
            causes = flow.affected(star.schema).values()
            if cause := next((c for c in causes if c.kind in ("added", "dropped")), None):
                readers = dict(_compared_plans(flow.relation)) if readers is None else readers
                if reader := readers.get(select.root or ""):
                    # A table function may take any number of columns.
                    yield star, cause.doubted() if isinstance(reader, Expand) else cause


def _compared_plans(relation: Relation) -> Iterator[tuple[str, Axiom]]:
    """The last axioms of the selects whose rows are values, each with the axiom that reads it.

    They are values in IN, but not in EXISTS.
    """
    for axiom in relation.axioms:
        plans = [
            part.plan
            for term in terms_of(axiom)
            for part in walk(term)
            if isinstance(part, Unknown) or (isinstance(part, Subquery) and part.predicate != TRUE)
            if part.plan is not None
        ]
        while plans:
            plan = plans.pop()
            yield plan.id, axiom
            plans += plan.inputs if isinstance(plan, (SetOperation, Distinct, Sort)) else ()
