"""Remove the simulated impacts that the branch has already fixed.

To follow a dropped column, the simulation puts it back. It then misses a fix that depends on the
column's absence, such as `select *, 0 as gone`, or a shorter branch in a union of stars.
"""

from __future__ import annotations

from msgspec.structs import replace

from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.evolution.event_times import EVENT_TIME
from dbt_bcp.evolution.events import AddColumn, ConstraintEvent, DropColumn, Event, RenameColumn
from dbt_bcp.evolution.results import Impact, SimulationFindings
from dbt_bcp.graph.axioms import SetOperation
from dbt_bcp.graph.column_inputs import InputFinder
from dbt_bcp.graph.schema import ANY
from dbt_bcp.project.jinja.hidden_sql import hidden_sql
from dbt_bcp.state_diff.compare import Difference


def without_repaired(difference: Difference, simulation: SimulationFindings) -> SimulationFindings:
    impacts: list[Impact] = []
    fixed: set[tuple[int, str, str | None]] = set()  # (event, node, column)
    remaining: set[tuple[int, str, str | None]] = set()
    is_patch_sound = True
    for impact in simulation.impacts:  # upstream first
        event = simulation.events[impact.event]
        places = {(impact.event, impact.unique_id, column) for column in (impact.column, None)}
        upstream = {(impact.event, step.unique_id, step.column) for step in impact.path[:-1]}
        is_cut_off = any(place in fixed and place not in remaining for place in upstream)
        kept = None if is_cut_off else _unless_fixed(difference, impact, event)
        (remaining if kept else fixed).update(places)
        impacts += [kept] if kept else []
        is_patch_sound &= kept == impact or impact.status == "accepted"
    keys, nodes = {impact.decision for impact in impacts}, {impact.unique_id for impact in impacts}
    simulation = replace(
        simulation,
        impacts=tuple(impacts),
        decisions=tuple(each for each in simulation.decisions if each.key in keys),
        manual=tuple(edit for edit in simulation.manual if edit.unique_id in nodes),
        unanalysed=tuple(item for item in simulation.unanalysed if item.unique_id in nodes),
    )
    return simulation if is_patch_sound else replace(simulation, patch="", files=(), conflicts=())


def _was_written(difference: Difference, uid: str, name: str) -> bool:
    """Whether hidden SQL may have had a name in the base. If not, it means the new column."""
    project = difference.base.project
    old = project.nodes.get(difference.predecessors.get(uid, uid))
    if old is None or uid not in difference.edited:
        return old is not None
    is_hidden = any(name.casefold() in fragment.names for fragment in hidden_sql(old, project))
    return is_hidden or mentions([hook.sql for hook in old.hooks], name)


def _unless_fixed(difference: Difference, impact: Impact, event: Event) -> Impact | None:
    """The impact, a milder one, or None, by how the head's SQL really binds."""
    if isinstance(event, ConstraintEvent):  # no data changes, so only an objection counts
        return impact if impact.status in ("vetoed", "undecided") else None
    node = difference.head.project.nodes.get(impact.unique_id)
    is_reshaping = isinstance(event, (AddColumn, DropColumn, RenameColumn))
    if node is None or node.is_raw or not is_reshaping or len(impact.path) < 2 or impact.is_silent:
        return impact
    if impact.clause == EVENT_TIME:  # which is not in its SQL
        return impact
    if (impact.effect, impact.code) == ("possible", "ambiguous_column"):
        return impact if _was_written(difference, node.unique_id, impact.column or "") else None
    relation, source = difference.head.relation(node.unique_id), impact.path[-2]
    if relation.faults or relation.opaque or source.column is None:
        return impact
    is_edited, moves = node.unique_id in difference.edited, difference.moves[node.unique_id]
    if impact.clause == "set operation" and impact.effect == "breaks":
        unions = [axiom for axiom in relation.axioms if isinstance(axiom, SetOperation)]
        if not any(schema.is_open for union in unions for schema in union.schemas):
            return None if is_edited else replace(impact, effect="changes")
        return replace(impact, effect="possible") if is_edited else impact
    uses = [use for use in relation.uses if use.name == source.column]
    if any(use.binding not in ("column", "alias") for use in uses):
        return impact
    if isinstance(event, AddColumn):
        # An edit that names the new column is a change of its own, and no star's doing.
        is_named = is_edited and impact.effect == "changes" and impact.column not in moves.added
        return None if uses and (is_named or impact.code == "ambiguous_column") else impact
    finder = InputFinder(relation)
    inputs = finder.terms(column for use in uses for column in use.columns)
    inputs = inputs.union(finder.output(impact.column or ANY), *(i for _, i in finder.row_inputs()))
    is_read = any(i.node == source.unique_id and i.column in (source.column, ANY) for i in inputs)
    if is_read or impact.column in (*moves.dropped, *moves.renamed):
        return impact
    if is_edited and impact.clause in ("select", "window", "where", "join", "group by", "having"):
        return None  # the model's own edit is reported as a change of its own
    if uses and impact.effect == "breaks":
        reason = f"{source.column} now means another column"
        return replace(impact, effect="changes", code="different_column", reason=reason)
    return impact
