"""The impacts of storing a model in another way or place, or of opening it to fewer readers."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_bcp.evolution.events import RenameTable
from dbt_bcp.evolution.results import Impact
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.reserved_words import is_reserved
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.broken_references import impact_on
from dbt_bcp.state_diff.changes import NodeChange
from dbt_bcp.state_diff.compare import Difference
from dbt_bcp.state_diff.config_choices import choices
from dbt_bcp.state_diff.configured_columns import missing_in_config
from dbt_bcp.state_diff.draws import draw_on_reading
from dbt_bcp.state_diff.hazards import Hazard
from dbt_bcp.state_diff.hook_statements import HookStatements
from dbt_bcp.state_diff.lost_relations import (
    hazards_of_a_cte,
    hazards_of_a_move,
    lost_references,
    unrecorded_references,
)
from dbt_bcp.state_diff.materializations import hazards_of_a_kind, kind_of
from dbt_bcp.state_diff.refused_settings import refused_settings
from dbt_bcp.state_diff.stored_columns import hazards_of_a_kept_table


def storage_impacts(difference: Difference) -> Iterator[tuple[NodeChange, Impact]]:
    project = difference.head.project
    yield from dict.fromkeys((c, _impact(hazard, project)) for c, hazard in _hazards(difference))


def _impact(hazard: Hazard, project: Project) -> Impact:
    found = impact_on(hazard.resource, hazard.code, hazard.reason, project)
    return replace(
        found, clause=hazard.clause, effect="breaks" if hazard.is_certain else "possible"
    )


def _hazards(difference: Difference) -> Iterator[tuple[NodeChange, Hazard]]:
    base, head = difference.base, difference.head
    hooks, engine = HookStatements(head), head.dialect.functions_of
    moves = {
        change.unique_id: change
        for change in difference.changes
        if change.part == "location" or isinstance(change.event, RenameTable)
    }
    for uid, new in head.project.nodes.items():
        old = base.project.nodes.get(difference.predecessors.get(uid, uid))
        for key, hazard in missing_in_config(old, new, head):
            was, now = old and old.config.get(key), new.config[key]
            yield _setting(new, key, was, now) if old else difference.edit_of(uid), hazard
        for hazard in refused_settings(old, new, head.project.adapter):
            if old and hazard.clause:
                yield _edited_setting(old, new, hazard.clause), hazard
            else:
                yield moves.get(uid) or difference.edit_of(uid), hazard
        unrecorded = unrecorded_references(old, new, base.project, head.project)
        yield from ((difference.edit_of(uid), hazard) for hazard in unrecorded)
        if old is None or new.source_name:
            continue
        is_other_kind = kind_of(old) != kind_of(new)
        if (
            is_other_kind
            and "materialized" not in choices(old, new, base.project, head.project).same
        ):
            found = [*hazards_of_a_kind(old, new, head.project, hooks, engine)]
            if new.materialized == "ephemeral":
                found += hazards_of_a_cte(new, head.project, hooks)
            if draw := draw_on_reading(uid, head):
                reason = f"a table or a CTE may draw {draw} once, whereas a view does on each read"
                found.append(Hazard(new, "not_analysed", reason))
            cause = _setting(new, "materialized", old.materialized, new.materialized)
            cause = next((c for c in difference.changes if _says(c, cause)), cause)
            yield from ((cause, hazard) for hazard in found)
        if uid in moves and old.relation_name not in (None, new.relation_name):
            yield from ((moves[uid], h) for h in hazards_of_a_move(old, new, base, head, hooks))
        if uid in difference.compared:
            yield from ((difference.edit_of(uid), h) for h in lost_references(old, new, base, head))
        for hazard in hazards_of_a_kept_table(old, new, base) if uid not in moves else ():
            yield _edited_setting(old, new, hazard.clause or ""), hazard
        yield from _of_access(old, new)
        yield from _of_quoting(old, new, head.dialect)


def _of_access(old: Node, new: Node) -> Iterator[tuple[NodeChange, Hazard]]:
    """Within the project, dbt itself refuses a `ref()` that access or a group forbids."""
    was, now = (node.config.get("access") for node in (old, new))
    if was == "public" != now:
        reason = "other projects can no longer refer to it"
        yield _setting(new, "access", was, now), Hazard(new, "missing_table", reason)


def _of_quoting(old: Node, new: Node, dialect: Dialect) -> Iterator[tuple[NodeChange, Hazard]]:
    was, now = ((node.relation_name or "").rpartition(".")[2] for node in (old, new))
    if not (was and now) or was == now:
        return
    is_quoted = [name[0] in '"`[' for name in (was, now)]
    cause = _setting(new, "name", was, now)
    if not is_quoted[1] and is_reserved(now, dialect.name):
        yield cause, Hazard(new, "invalid_sql", f"without quotes, {now} is a reserved word")
    elif len({dialect.normalize(new.identifier, each) for each in is_quoted}) > 1:
        yield cause, Hazard(new, "stale_table", f"{now} is another table than {was}")


def _edited_setting(old: Node, new: Node, key: str) -> NodeChange:
    return _setting(new, key, old.config.get(key), new.config.get(key))


def _setting(node: Node, key: str, was: object, now: object) -> NodeChange:
    return NodeChange(
        unique_id=node.unique_id,
        name=node.label,
        action="change",
        part="config",
        before=f"{key}: {was}",
        after=f"{key}: {now}",
    )


def _says(change: NodeChange, other: NodeChange) -> bool:
    return (change.unique_id, change.after) == (other.unique_id, other.after)
