"""A new name may be in use already, in ways that lowering the edited SQL does not show."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND
from dbt_bcp.evolution.rewriting.draft import Draft
from dbt_bcp.evolution.rewriting.splices import Obstacle
from dbt_bcp.evolution.rewriting.verification import ColumnOrigin, origins
from dbt_bcp.graph.axioms import Relation, Scan, SetOperation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.uses import Use


def renames_of(flows: Iterable[EffectFlow]) -> dict[ColumnOrigin, str | None]:
    return {
        (uid, name): flow.change.new_name if cause.kind == "renamed" else None
        for flow in flows
        for uid, message in flow.inbox.items()
        for name, cause in message.certainly(*UNBOUND).items()
    }


def added_by(flows: Iterable[EffectFlow]) -> set[ColumnOrigin]:
    messages = (item for flow in flows for item in flow.inbox.items())
    return {(uid, name) for uid, message in messages for name in message.certainly("added")}


def taken_names(draft: Draft) -> list[str]:
    return [*_read_already(draft), *_merged_by_name(draft)]


def _read_already(draft: Draft) -> Iterator[str]:
    """A new name is taken if SQL reads it already from a table whose columns are unknown."""
    renames = renames_of(draft.flows)
    scans = {a.id: a.relation for a in draft.relation.axioms if isinstance(a, Scan)}
    for use in draft.uses:
        for column in use.columns if use.binding == "column" else ():
            table = scans.get(column.owner)
            if table and (table.id, column.name) not in renames:
                sources = (node for (node, _), new in renames.items() if new == column.name)
                reached = {(i.node, i.column) for i in InputFinder(draft.relation).term(column)}
                if any((node, column.name) in reached - set(renames) for node in sources):
                    yield f"the name {column.name} is taken: it is read from {table.name} already"


def _merged_by_name(draft: Draft) -> Iterator[str]:
    """UNION BY NAME would make one column of a renamed one and another branch's."""
    for axiom in draft.relation.axioms:
        if not (isinstance(axiom, SetOperation) and axiom.by_name):
            continue
        for flow in draft.flows:
            old, new = flow.change.column or "", flow.change.new_name or ""
            renamed = (flow.affected(schema).get(old) for schema in axiom.schemas)
            rivals = (term for schema in axiom.schemas for term in schema.known(new))
            is_taken = any(not draft.flow_with("renamed", term) for term in rivals)
            if is_taken and any(cause and cause.kind == "renamed" for cause in renamed):
                yield f"the name {new} is taken: a union by name has it in another branch"


def doubtful_names(draft: Draft) -> Iterator[Obstacle]:
    for use in may_be_renamed(draft.relation, draft.flows):
        if use in draft.uses:
            yield Obstacle(use.start, f"say which column {use.name} means")


def may_be_renamed(relation: Relation, flows: Iterable[EffectFlow]) -> Iterator[Use]:
    """A name that may be any of several inputs' today would be the renamed column's too."""
    renames, finder = renames_of(flows), InputFinder(relation)
    arriving = {(node, new) for (node, _), new in renames.items() if new} - set(renames)
    for use in relation.uses:
        is_named = any(use.name == new for _, new in arriving)
        if is_named and use.binding in ("ambiguous", "opaque") and origins(finder, use) & arriving:
            yield use
