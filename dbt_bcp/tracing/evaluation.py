"""What a warehouse must evaluate to run a query, also inside the views that it reads."""

from __future__ import annotations

from dbt_bcp.graph.axioms import (
    Aggregate,
    Axiom,
    Projection,
    Relation,
    Scan,
    SetOperation,
    compared_schemas,
    row_terms,
)
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.terms import Column, Term, columns_in_order
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.reading import plans_in


class Evaluation:
    """The `axioms` that run, and the `terms` that are needed of them: not an unread column's."""

    def __init__(self, query: Relation, graph: LiveGraph) -> None:
        self._graph = graph
        self.axioms: dict[Axiom, None] = {}
        self.terms: dict[tuple[Axiom, Term], None] = {}
        if query.root:
            self._run(query.root)
        self._read(*query.schema.terms)

    def _run(self, axiom: Axiom) -> None:
        if axiom in self.axioms:
            return
        self.axioms[axiom] = None
        for port in axiom.inputs:
            self._run(port)
        if isinstance(axiom, Scan) and axiom.relation.root and self._graph.runs_sql(axiom):
            self._run(axiom.relation.root)
        for term in row_terms(axiom):
            self._evaluate(axiom, term)
        for schema in compared_schemas(axiom):
            self._read(*schema.terms)

    def _evaluate(self, axiom: Axiom, term: Term) -> None:
        if (axiom, term) not in self.terms:
            self.terms[axiom, term] = None
            for plan in plans_in(term):
                self._run(plan)
            self._read(term)

    def _read(self, *terms: Term) -> None:
        for column in columns_in_order(*terms):
            if axiom := self._graph.owner(column):
                for term in self._definitions(axiom, column):
                    self._evaluate(axiom, term)

    def _definitions(self, axiom: Axiom, column: Column) -> tuple[Term, ...]:
        match axiom:
            case Scan():
                return (axiom.column(column),) if self._graph.runs_sql(axiom) else ()
            case SetOperation():
                return tuple(axiom.column(port, column) for port in range(len(axiom.branches)))
            case Projection():
                return (axiom.mappings[column.name],)
            case Aggregate() if column.name in axiom.measures:
                return (axiom.measures[column.name],)
            case Aggregate():
                return ()
        return terms_of(axiom)
