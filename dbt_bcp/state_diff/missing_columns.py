"""Columns that a new or edited test or contract names, and that its model lacks."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import DataTest, Node


def faults_of_contract(graph: Graph, node: Node) -> Iterator[str]:
    """Where a contract and the select list differ. Nothing if a star hides some columns."""
    relation = graph.relation(node.unique_id)
    if not node.contract_enforced or relation.opaque or relation.schema.unknown_columns:
        return
    selected = {field.name.casefold(): field.name for field in relation.schema.fields}
    names = (unquoted(column.name) for column in node.columns)
    # `address.city` is a field of the struct `address`.
    roots = (name if name.casefold() in selected else name.partition(".")[0] for name in names)
    listed = {name.casefold(): name for name in roots}
    for key in sorted(listed.keys() - selected.keys()):
        yield f"its contract lists {listed[key]}, which it does not select"
    for key in sorted(selected.keys() - listed.keys()):
        yield f"it selects {selected[key]}, which its contract does not list"


def faults_of_test(graph: Graph, test: DataTest) -> Iterator[str]:
    is_built_in = test.generic in ("not_null", "unique", "accepted_values", "relationships")
    if is_built_in and not test.overridden:
        name = test.column_name or ""
        if test.subject and name.isidentifier():
            subject = graph.relation(test.subject)
            names = {field.name.casefold() for field in subject.schema.fields}
            is_open = subject.schema.unknown_columns or subject.opaque or subject.placeholders
            if not is_open and name.casefold() not in names:
                yield f"{subject.name} has no column {name}"
    elif test.compiled_code:
        uses = graph.relation(test.unique_id).uses
        yield from (f"no input has a column {use.name}" for use in uses if use.binding == "missing")
