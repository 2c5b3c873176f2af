"""Find where the name that an event brings in, by an add or a rename, is in use already."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain

from dbt_bcp.evolution import events as ev
from dbt_bcp.evolution.binding_faults import new_faults
from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import ColumnEffect, strongest
from dbt_bcp.evolution.results import Effect
from dbt_bcp.evolution.rewriting.rewrite import Today, captured
from dbt_bcp.evolution.rewriting.taken_names import may_be_renamed, renames_of
from dbt_bcp.evolution.rewriting.verification import faults, more_repeated, repeated_columns
from dbt_bcp.graph.axioms import Expand, Relation
from dbt_bcp.graph.schema import Schema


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
    yield from _refusals(flow, today)
    if flow.change.within and not flow.change.has_happened:
        yield from _namesakes_of_a_field(flow)


def _namesakes_of_a_field(flow: EffectFlow) -> Iterator[Finding]:
    """`geo.*` and BigQuery's unnest make a column of an added field, which no schema lists yet."""
    name = flow.change.path[-1]

    def arriving(schema: Schema) -> ColumnEffect | None:
        effects = map(flow.term, schema.possible(name, stale=True))
        return strongest(effect for effect in effects if effect and effect.kind == "added")

    bare = [use for use in flow.relation.uses if use.name == name and not use.qualifier]
    for select in flow.relation.positions.selects:
        if select.schema.known(name) and (cause := arriving(select.schema)):
            reason = f"{name} is added, and it has a column of that name"
            advice = f"leave one of the two columns named {name} out of the select list"
            yield Finding(
                cause, "possible", "duplicate_column", reason, name, "select", instruction=advice
            )
        for use in (use for use in bare if use.query == select.id):
            if cause := arriving(select.inputs):
                reason = f"{name} may become ambiguous, or come to mean the added field"
                place = use.item or name, use.clause, use.start
                advice = f"say which column {name} means"
                yield Finding(
                    cause, "possible", "ambiguous_column", reason, *place, instruction=advice
                )


def _refusals(flow: EffectFlow, today: Today) -> Iterator[Finding]:
    """What the warehouse refuses once the column is there, though each name binds."""
    relation = flow.relation
    added = {n: e for sent in flow.inbox.values() for n, e in sent.certainly("added").items()}
    before = today() if added else None
    for fault in new_faults(before, relation, flow.dialect) if before else ():
        use, cause = fault.use, added.get(fault.use.name) or next(iter(added.values()))
        effect: Effect = "breaks" if fault.is_certain else "possible"
        place = use.item or use.name, use.clause, use.start
        yield Finding(cause, effect, fault.code, fault.problem, *place, needs_edit=True)
    for name in sorted(added.keys() & repeated_columns(relation)):
        if name in (more_repeated(before, relation) if before else flow.output.columns):
            cause = added[name]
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
    if function := _made_by_a_function(flow):
        reason = f"the name {new} is taken: {function}() may give a column of that name"
        advice = f"check that {new} is not ambiguous beside {function}()"
        yield Finding(cause, "possible", "ambiguous_column", reason, instruction=advice)
    natural = (use for use in flow.relation.uses if use.start < 0 and use.clause == "join")
    sharing = {s.id for s in flow.relation.positions.selects if s.schema.known(new or "")}
    stars = (use for use in flow.relation.uses if use.binding == "star" and use.query in sharing)
    named = (use for use in flow.relation.uses if use.name == new)
    read = next(chain(named, natural, stars), None)
    if read is None:
        return
    found = faults(flow.relation, unedited(), (), renames_of([flow]))
    problems = [fault.problem for fault in found if fault.name == new]
    refused = new_faults(flow.relation, unedited(), flow.dialect)
    problems += (fault.problem for fault in refused if fault.use.name == new)
    if any(may_be_renamed(flow.relation, [flow])):
        problems.append(f"{new} may be another table's column, and would then be ambiguous")
    if problems:
        yield Finding(
            cause,
            "possible",
            "different_column",
            f"the name {new} is taken: {problems[0]}",
            clause=read.clause,
            start=read.start,
        )


def _made_by_a_function(flow: EffectFlow) -> str | None:
    """A table function such as `jsonb_each`, which gives `key` and `value` of itself."""
    change, relation = flow.change, flow.relation
    is_bare = any(use.name == change.column and not use.qualifier for use in relation.uses)
    if not is_bare or (change.new_name or "").lower() not in ("key", "value", "ordinality"):
        return None
    calls = (a for a in relation.axioms if isinstance(a, Expand) and not a.is_undeclared_function)
    return next((call.name for call in calls if call.name.startswith("json")), None)
