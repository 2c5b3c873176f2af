"""Report the names and stars that may read a changed column, though lowering shows no such use."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.events import RenameColumn
from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, strongest
from dbt_bcp.graph.column_inputs import terms_of
from dbt_bcp.graph.schema import ANY
from dbt_bcp.graph.stray_names import StrayNames
from dbt_bcp.graph.terms import unknowns


def stray_findings(flow: EffectFlow, strays: StrayNames) -> Iterator[Finding]:
    change, causes = flow.change, _changed_names(flow)
    for name, cause in causes.items():
        for start in strays.places(name):
            reason = (
                f"SQL that is not understood has {name}, which {describe_change(cause, change)}"
            )
            advice = f"check whether {name} here is the column of `{change.event}`"
            yield _finding(cause, reason, name, start, advice if cause.kind in UNBOUND else None)
    if any_cause := strongest(causes.values()):
        for start in strays.places(ANY):
            reason = f"a star that is not understood may read {any_cause.path[-1]}"
            yield _finding(any_cause, reason, None, start, None)
    if change.column and change.event.kind in ("drop", "rename") and (row := _changed_row(flow)):
        followed = {use.start for use in flow.relation.positions.fields if change.within}
        for start in (each for each in strays.fields(change.column) if each not in followed):
            reason = f"the field {change.column} may come from a whole row of {change.node.label}"
            advice = f"check whether {change.column} here is the column of `{change.event}`"
            yield _finding(row, reason, change.column, start, advice)
    yield from _repicked(flow)


def _repicked(flow: EffectFlow) -> Iterator[Finding]:
    """`* ilike '%_id'` gains or loses a column that is renamed."""
    if not isinstance(event := flow.change.event, RenameColumn):
        return
    stars = (star for select in flow.relation.positions.selects for star in select.stars)
    for star, pattern in ((star, star.pattern) for star in stars if star.pattern):
        for name, cause in flow.affected(pattern.among).items():
            if cause.kind == "renamed" and pattern.picks(name) != pattern.picks(event.to):
                reason = f"its star's ILIKE matches only one of {name} and {event.to}"
                yield _finding(cause, reason, name, star.start, "check the pattern of this star")


def _changed_names(flow: EffectFlow) -> dict[str, ColumnEffect]:
    """The inputs' affected columns, and the aliases that the node gives to what they affect."""
    causes: dict[str, ColumnEffect] = {}
    for item in (item for select in flow.relation.positions.selects for item in select.items):
        if item.is_aliased and (cause := flow.term(item.term)) and cause.kind != "renamed":
            causes[item.name] = cause
    for message in flow.inbox.values():
        causes.update(message.columns)
    return causes


def _changed_row(flow: EffectFlow) -> ColumnEffect | None:
    """The effect on a value that may be a whole row, read here or packed into a column upstream."""
    terms = (term for axiom in flow.relation.axioms for term in terms_of(axiom))
    rows = (row for term in terms for row in unknowns(term, "row"))
    packed = (cause for sent in flow.inbox.values() for cause in sent.having("differs").values())
    return strongest([*packed, *map(flow.term, rows)])


def _finding(
    cause: ColumnEffect, reason: str, column: str | None, start: int, advice: str | None
) -> Finding:
    return Finding(
        cause,
        "possible",
        "not_analysed",
        reason,
        column=column,
        start=start,
        needs_edit=advice is not None,
        instruction=advice,
    )
