"""Readers whose SQL is the same, but means something else over their parents' new columns.

    select id + 1 as x, x * 2 as y from parent        once the parent has an `x` of its own

Both states of such a reader are compared like an edited model. What the simulation has not found
by then becomes an event on the reader, so that it reaches the readers further down.
"""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from dbt_bcp.evolution.events import AddColumn, ChangeValues, Event
from dbt_bcp.evolution.results import SimulationFindings
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.compare import Difference


def overlooked(difference: Difference, simulation: SimulationFindings) -> dict[Event, NodeChange]:
    """The differences in such readers that none of the impacts tells of."""
    told: set[tuple[str, str | None]] = set()  # a column, or None for all of the node
    for impact in simulation.impacts:
        is_added = isinstance(simulation.events[impact.event], AddColumn)  # that tells of no values
        if impact.effect == "breaks" or impact.code == "rows_change":
            told.add((impact.unique_id, None))
        elif impact.code == "column_changes" and impact.column and not is_added:
            told.add((impact.unique_id, impact.column))
    found: dict[tuple[str, str | None], NodeChange] = {}
    for change in difference.rebound:
        uid = change.unique_id
        column = change.event.column if isinstance(change.event, ChangeValues) else None
        if (uid, None) not in told and (uid, column) not in told:
            found.setdefault((uid, column), change)
    return {change.event: change for change in found.values() if change.event}


def causes_of(difference: Difference, uid: str) -> list[int]:
    """The changes to the lists of columns above a reader."""
    above = difference.head.project.ancestors(uid)
    changes = [(i, c) for i, c in enumerate(difference.changes) if c.unique_id in above]
    moves = [i for i, change in changes if change.part == "column" and change.action != "change"]
    return moves or [i for i, _ in changes]


def with_rebound(
    difference: Difference, simulation: SimulationFindings, rebound: Mapping[int, NodeChange]
) -> SimulationFindings:
    """The simulation with an impact on each reader itself. `rebound` is by the index of events."""
    project, impacts = difference.head.project, []
    for index, change in rebound.items():
        how = " becomes ".join(filter(None, (change.before, change.after)))
        what = f"{change.column} means" if change.column else "its rows follow from"
        reason = f"its SQL is the same, but {what} other columns{f': {how}' if how else ''}"
        found = impact_on(project.nodes[change.unique_id], "different_column", reason, project)
        effect = "possible" if change.is_doubtful else "changes"
        place = {"column": change.column, "clause": "select" if change.column else None}
        impacts.append(replace(found, event=index, effect=effect, status="accepted", **place))
    return replace(simulation, impacts=(*simulation.impacts, *impacts))
