"""What a node says of its own columns outside its SQL: contract, constraints and configs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from dbt_bcp.evolution.findings import Finding, describe_change, effect_if_certain
from dbt_bcp.evolution.messages import RESHAPED, UNBOUND, ColumnEffect, Message, ResolvedEvent
from dbt_bcp.evolution.rewriting.placement import Template, in_code, word
from dbt_bcp.evolution.rewriting.splices import Splice
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.types import parse_type
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

COLUMN_CONFIGS = (
    *("unique_key", "check_cols", "updated_at", "event_time", "partition_by", "partitioned_by"),
    *("cluster_by", "clustered_by", "liquid_clustered_by", "order_by", "sort", "dist", "indexes"),
    *("merge_update_columns", "merge_exclude_columns", "incremental_predicates", "primary_key"),
    *("loaded_at_field", "loaded_at_query", "freshness"),
)
SETTINGS = ("data_type", "granularity", "type", "period")  # keys in those that name no column
_HOOKS = ("pre-hook", "post-hook")


def mentions(value: Any, name: str) -> bool:
    """Whether SQL anywhere in a config's value has a name."""
    if isinstance(value, Mapping):
        return any(mentions(item, name) for key, item in value.items() if key not in SETTINGS)
    if isinstance(value, (list, tuple)):
        return any(mentions(item, name) for item in value)
    return isinstance(value, str) and bool(in_code(word(name), value))


def definition_findings(
    node: Node, change: ResolvedEvent, output: Message, project: Project, dialect: Dialect
) -> Iterator[Finding]:
    for name, cause in output.having(*RESHAPED).items():
        reason = f"{name} {describe_change(cause, change)}"
        if node.contract_enforced and _violates_contract(node, name, cause, change, dialect):
            is_known = cause.kind in UNBOUND or (change.new_type is not None and cause.is_copy)
            advice = None if is_known else f"state the type of {name} in the contract"
            yield _finding(cause, reason, name, "contract", advice)
        if cause.kind in UNBOUND:
            yield from _configs(node, change, name, cause, project)
            stated = [(c.columns if c.columns[1:] else (), c.expression) for c in node.constraints]
            if node.contract_enforced and mentions(stated, name):
                yield _finding(cause, reason, name, "constraints", None)
        if cause.is_certain and (history := _history(node, name, cause, reason)):
            yield history


def foreign_keys(
    node: Node, change: ResolvedEvent, inbox: Mapping[str, Message]
) -> Iterator[Finding]:
    for constraint in node.constraints if node.contract_enforced else ():
        for name, cause in inbox.get(constraint.to or "", Message()).having(*UNBOUND).items():
            if mentions(constraint.to_columns, name):
                what = describe_change(cause, change)
                reason = f"{cause.path[-1]}, which a foreign key points to, {what}"
                yield _finding(cause, reason, name, "foreign key", None)


def _finding(
    cause: ColumnEffect, reason: str, column: str, clause: str, advice: str | None
) -> Finding:
    return Finding(
        cause=cause,
        effect=effect_if_certain(cause, "breaks"),
        reason=reason,
        column=column,
        clause=clause,
        needs_edit=cause.is_certain,
        instruction=advice if cause.is_certain else None,
        in_yaml=True,
    )


def _violates_contract(
    node: Node, name: str, cause: ColumnEffect, change: ResolvedEvent, dialect: Dialect
) -> bool:
    declared = {dialect.normalize(c.name, c.quote): c for c in node.columns}
    if cause.kind == "added":
        return name not in declared
    if cause.kind != "retyped" or name not in declared:
        return name in declared
    stated = parse_type(declared[name].data_type or "", dialect.name)
    return not (stated and change.new_type and stated.name == change.new_type.name)


def _configs(
    node: Node, change: ResolvedEvent, name: str, cause: ColumnEffect, project: Project
) -> Iterator[Finding]:
    config = {**node.config, "loaded_at_field": node.loaded_at_field}
    for key in (*COLUMN_CONFIGS, *_HOOKS):
        if not mentions(config.get(key), name):
            continue
        template = Template.of(node, project)
        places = template.in_config(key, name) if node.raw_code else []
        is_edited = cause.kind == "renamed" and cause.is_certain and key not in _HOOKS
        is_edited &= change.spelling.isidentifier() or not places
        yield Finding(
            cause=cause,
            effect="possible" if key in _HOOKS else effect_if_certain(cause, "breaks"),
            reason=f"{name} {describe_change(cause, change)}",
            column=name,
            clause=key,
            line=template.raw.count("\n", 0, places[0][0]) + 1 if places else None,
            needs_edit=True,
            changes_rows=cause.kind == "dropped" and key == "unique_key",
            instruction=None if is_edited else f"replace {name} in its {key}",
            in_yaml=not places,
            edits=tuple(Splice(*place, change.spelling) for place in places if is_edited),
        )


def _history(node: Node, name: str, cause: ColumnEffect, reason: str) -> Finding | None:
    """A table that outlives a run still has its old columns."""
    if node.resource_type == "snapshot" and cause.kind in UNBOUND:
        effect, is_silent = "changes", True
        reason += ", so the snapshot's new rows have NULL under the old name"
        advice = f"{'rename' if cause.kind == 'renamed' else 'drop'} {name} in the snapshot's table"
    elif node.materialized == "incremental":
        setting = node.config.get("on_schema_change") or "ignore"
        outcome = _INCREMENTAL.get((setting, cause.kind)) or _INCREMENTAL.get((setting, None))
        if outcome is None:
            return None
        effect, is_silent, what = outcome
        reason += f"; with on_schema_change: {setting}, {what}"
        advice = f"run `dbt build --select {node.name} --full-refresh` once"
    else:
        return None
    return Finding(
        cause=cause,
        effect="breaks" if effect == "breaks" else "changes",
        reason=reason,
        column=name,
        clause="history",
        is_silent=is_silent,
        instruction=advice,
    )


_FAILS = ("breaks", False, "the next incremental run fails")
_INCREMENTAL: dict[tuple[str, str | None], tuple[str, bool, str]] = {
    ("fail", None): _FAILS,
    ("ignore", "dropped"): _FAILS,
    ("ignore", "renamed"): _FAILS,
    ("ignore", "added"): ("changes", False, "its table does not get it"),
    ("ignore", "retyped"): ("changes", False, "its table keeps the old type"),
    ("append_new_columns", "dropped"): ("changes", True, "new rows silently have NULL in it"),
    ("append_new_columns", "renamed"): ("changes", True, "old rows have NULL under the new name"),
    ("sync_all_columns", "renamed"): ("changes", True, "old rows lose their values"),
}
