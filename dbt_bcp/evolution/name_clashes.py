"""Find where the name that an event brings in, by an add or a rename, is in use already."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.rewriting.rewrite import Today, captured
from dbt_bcp.evolution.rewriting.taken_names import renames_of
from dbt_bcp.evolution.rewriting.verification import faults
from dbt_bcp.graph.axioms import Relation


def clashes_of_an_add(flow: EffectFlow, today: Today) -> Iterator[Finding]:
    """Names that come to mean an added column, or that it makes ambiguous."""
    if not isinstance(flow.change.event, ev.AddColumn):
        return
    for use, cause, _ in captured(flow, today):
        is_conflict = use.binding == "conflict"
        outcome = "becomes ambiguous" if is_conflict else "comes to mean the added column"
        yield Finding(
            cause,
            "breaks" if is_conflict else "changes",
            "ambiguous_column" if is_conflict else "different_column",
            f"{use.name} {outcome}",
            column=use.item or use.name,
            clause=use.clause,
            start=use.start,
            needs_edit=True,
        )
    for name, cause in flow.output.certainly("added").items():
        if len(flow.relation.schema.known(name)) > 1:
            what = describe_change(cause, flow.change)
            reason = f"{name} {what}, and it has a column of that name"
            advice = f"leave one of the two columns named {name} out of the select list"
            yield Finding(
                cause, "breaks", "duplicate_column", reason, name, "select", instruction=advice
            )


def clashes_of_a_rename(flow: EffectFlow, unedited: Callable[[], Relation]) -> Iterator[Finding]:
    """A name that the SQL reads already may come to mean the renamed column.

    `unedited` lowers the same SQL against the inputs as the events leave them.
    """
    new = flow.change.new_name
    causes = (e for sent in flow.inbox.values() for e in sent.certainly("renamed").values())
    cause = next(causes, None)
    if cause is None:
        return
    natural = (use for use in flow.relation.uses if use.start < 0 and use.clause == "join")
    read = next((use for use in flow.relation.uses if use.name == new), next(natural, None))
    if read is None:
        return
    found = faults(flow.relation, unedited(), (), renames_of([flow]))
    if fault := next((fault for fault in found if fault.name == new), None):
        yield Finding(
            cause,
            "possible",
            "different_column",
            f"the name {new} is taken: {fault.problem}",
            clause=read.clause,
            start=read.start,
        )
