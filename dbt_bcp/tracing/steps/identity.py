"""The columns by which a row of a model is known again when its SQL is run a second time."""

from __future__ import annotations

from dbt_bcp.graph.axioms import Scan, SetOperation
from dbt_bcp.graph.terms import Column, Term
from dbt_bcp.project.columns import unquoted
from dbt_bcp.tracing.live_graph import LiveGraph

_MOST_COLUMNS = 4


def identity(scan: Scan, graph: LiveGraph) -> tuple[Column, ...]:
    """The model's key, or failing that a few columns, those that look like keys first."""
    columns = {column.name.lower(): column for column in stable_columns(scan, graph)}
    for key in _keys(scan.relation.id, graph):
        if key and all(name in columns for name in key):
            return tuple(columns[name] for name in key)
    names = sorted(columns, key=lambda name: name.rpartition("_")[2] not in ("id", "key"))
    return tuple(columns[name] for name in names[:_MOST_COLUMNS])


def stable_columns(scan: Scan, graph: LiveGraph) -> list[Column]:
    """Those to which the same inputs give the same values."""
    schema, known = scan.relation.schema, dict[Column, bool]()
    return [
        column
        for term, column in zip(schema.terms, schema.owned_by(scan.id).terms, strict=True)
        if isinstance(column, Column) and _is_stable(term, graph, known)
    ]


def _keys(unique_id: str, graph: LiveGraph) -> list[list[str]]:
    project = graph.project
    if (node := project.nodes.get(unique_id)) is None:
        return []
    stated = node.config.get("unique_key") or []
    tests = filter(None, map(project.tests.get, project.dependents(unique_id)))
    keys = [
        stated.split(",") if isinstance(stated, str) else stated,
        *([t.column_name] for t in tests if t.generic == "unique" and t.subject == unique_id),
    ]
    return [[unquoted(str(name).strip()).lower() for name in key] for key in keys]


def _is_stable(term: Term, graph: LiveGraph, known: dict[Column, bool]) -> bool:
    """Whether it is computed from stored values row by row: no clock, no sum, no tie to break."""
    if not isinstance(term, Column):
        is_plain = not term.unknown and not term.has_subquery
        return is_plain and all(_is_stable(column, graph, known) for column in term.columns)
    if term not in known:
        axiom = graph.owner(term)
        definitions: list[Term | None] = [axiom.definition(term) if axiom else None]
        if isinstance(axiom, SetOperation):
            definitions = [axiom.column(port, term) for port in range(len(axiom.branches))]
        elif isinstance(axiom, Scan):
            definitions = [axiom.column(term)] if graph.runs_sql(axiom) else []
        known[term] = all(each and _is_stable(each, graph, known) for each in definitions)
    return known[term]
