"""Findings outside a node's SQL: in its contract, constraints and configs, and its old table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from dbt_bcp.evolution.findings import Finding, describe_change, effect_if_certain, yaml_finding
from dbt_bcp.evolution.hook_uses import hook_findings
from dbt_bcp.evolution.messages import (
    RESHAPED,
    UNBOUND,
    ColumnEffect,
    Message,
    ResolvedEvent,
    effect_on,
)
from dbt_bcp.evolution.results import Effect
from dbt_bcp.evolution.rewriting.placement import Template, in_code, word
from dbt_bcp.evolution.rewriting.splices import Splice
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental.stored_reads import stored_reads
from dbt_bcp.graph.storage.contracts import passes_for
from dbt_bcp.graph.types import parse_type
from dbt_bcp.project.columns import COLUMN_CONFIGS
from dbt_bcp.project.hooks import HOOK_KEYS
from dbt_bcp.project.jinja.hidden_sql import names_in_hooks
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.varying_config import full_refresh_of
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project

# Keys inside a config such as `partition_by`, whose values are not columns.
SETTINGS = ("data_type", "granularity", "type", "period")


def mentions(value: Any, name: str) -> bool:
    """Whether a name occurs anywhere in a config's value, outside SQL strings and comments."""
    if isinstance(value, Mapping):
        return any(mentions(item, name) for key, item in value.items() if key not in SETTINGS)
    if isinstance(value, (list, tuple)):
        return any(mentions(item, name) for item in value)
    return isinstance(value, str) and bool(in_code(word(name), value))


def definition_findings(
    node: Node, change: ResolvedEvent, output: Message, graph: Graph
) -> Iterator[Finding]:
    """The findings that a change to a node's own output columns causes outside its SQL."""
    yield from hook_findings(node, change, output, graph.project)
    if change.node is node and change.event.kind == "rename_table" and node.keeps_history:
        yield _left_behind(node, change)
    for name, cause in output.with_fields().having(*RESHAPED).items():
        reason, is_field = f"{name} {describe_change(cause, change)}", name not in output.columns
        if node.contract_enforced and is_field and not _has_entry(node, name):
            found = replace(yaml_finding(cause, reason, name, "contract"), code="contract_mismatch")
            yield replace(found, instruction=f"adapt the contract's type for {name}")
        elif node.contract_enforced and _violates_contract(
            node, name, cause, change, graph.dialect
        ):
            is_known = cause.kind in UNBOUND or (change.new_type is not None and cause.is_copy)
            found = replace(yaml_finding(cause, reason, name, "contract"), code="contract_mismatch")
            advice = f"state the type of {name} in the contract"
            if not (cause.is_certain or cause.kind == "added" or change.has_happened):
                yield replace(found, instruction=f"check {name} against the contract")
            else:
                is_asked = cause.is_certain and not is_known
                yield replace(found, instruction=advice) if is_asked else found
        elif node.contract_enforced and cause.kind == "retyped" and not cause.is_copy:
            # PostgreSQL sums an integer to a bigint, and a bigint to a numeric.
            doubt = f"{name} is computed from a column with a new type"
            found = Finding(cause, "possible", "contract_mismatch", doubt, name, "contract")
            yield replace(found, instruction=f"check {name} against the contract")
        if cause.kind in UNBOUND:
            yield from _configs(node, change, name, cause, graph.project)
            stated = [(c.columns if c.columns[1:] else (), c.expression) for c in node.constraints]
            if node.contract_enforced and mentions(stated, name):
                yield yaml_finding(cause, reason, name, "constraints")
        is_sure = cause.is_certain and not (
            cause.kind == "retyped" and _is_respelled(change, graph)
        )
        if is_sure and (history := _stale_table(node, name, cause, reason, graph)):
            yield history


def _is_respelled(change: ResolvedEvent, graph: Graph) -> bool:
    """Whether the old type and the new are one to the warehouse."""
    old, new = change.old_type, change.new_type
    is_text = old is not None and new is not None and old.family == new.family == "text"
    return is_text and graph.dialect.has_one_text_type


def foreign_keys(
    node: Node, change: ResolvedEvent, inbox: Mapping[str, Message]
) -> Iterator[Finding]:
    for constraint in node.constraints if node.contract_enforced else ():
        for name, cause in inbox.get(constraint.to or "", Message()).having(*UNBOUND).items():
            if mentions(constraint.to_columns, name):
                what = describe_change(cause, change)
                reason = f"{cause.path[-1]}, which a foreign key points to, {what}"
                yield yaml_finding(cause, reason, name, "foreign key")


def _has_entry(node: Node, field: str) -> bool:
    """BigQuery's contracts may list `geo.lat`. Others have it in the type of `geo`."""
    return any(column.name.lower() == field.lower() for column in node.columns)


def _violates_contract(
    node: Node, name: str, cause: ColumnEffect, change: ResolvedEvent, dialect: Dialect
) -> bool:
    declared = {dialect.normalize(c.name, c.quote): c for c in node.columns}
    if cause.kind == "added":
        return name not in declared
    if cause.kind != "retyped" or name not in declared:
        return name in declared
    stated = parse_type(declared[name].data_type or "", dialect.name)
    return not (stated and change.new_type and passes_for(change.new_type, stated, dialect))


def _configs(
    node: Node, change: ResolvedEvent, name: str, cause: ColumnEffect, project: Project
) -> Iterator[Finding]:
    config = {**node.config, "loaded_at_field": node.loaded_at_field}
    hooks = names_in_hooks(node, node, project)
    for key in (*COLUMN_CONFIGS, *HOOK_KEYS):
        if not (mentions(config.get(key), name) or name.casefold() in hooks.get(key, ())):
            continue
        template = Template.of(node, project)
        places = template.in_config(key, name) if node.raw_code else []
        is_edited = cause.kind == "renamed" and cause.is_certain and key not in HOOK_KEYS
        is_edited &= (change.spelling.isidentifier() and "." not in name) or not places
        yield Finding(
            cause,
            "possible" if key in HOOK_KEYS else effect_if_certain(cause, "breaks"),
            "missing_column",
            f"{name} {describe_change(cause, change)}",
            column=name,
            clause=key,
            line=template.raw.count("\n", 0, places[0][0]) + 1 if places else None,
            needs_edit=True,
            changes_rows=cause.kind == "dropped" and key == "unique_key",
            instruction=None if is_edited else f"replace {name} in its {key}",
            in_yaml=not places,
            edits=tuple(Splice(*place, change.spelling) for place in places if is_edited),
        )


def _left_behind(node: Node, change: ResolvedEvent) -> Finding:
    """dbt renames no table: it builds the new one from what the inputs hold today."""
    reason = f"its history stays behind in the table {node.identifier}"
    advice = f"before the next run, rename its table in the warehouse to {change.spelling}"
    cause = effect_on(node, "differs")
    return Finding(cause, "changes", "stale_table", reason, clause="history", instruction=advice)


def _stale_table(
    node: Node, name: str, cause: ColumnEffect, reason: str, graph: Graph
) -> Finding | None:
    """A snapshot, an incremental model or a materialized view outlives a run, with its columns."""
    effect: Effect
    refresh = f"run `dbt build --select {node.name} --full-refresh` once"
    if node.resource_type == "snapshot" and cause.kind in UNBOUND:
        effect, is_silent = "changes", True
        reason += ", so the snapshot's new rows have NULL under the old name"
        advice = f"{'rename' if cause.kind == 'renamed' else 'drop'} {name} in the snapshot's table"
    elif node.resource_type == "snapshot" and cause.kind == "retyped":
        effect, is_silent = "changes", False
        reason += ", but the snapshot's table keeps the old type"
        advice = f"change the type of {name} in the snapshot's table"
    elif node.materialized in ("materialized_view", "dynamic_table"):
        effect, is_silent = "changes", False
        reason += (
            f", but dbt does not give an existing {node.materialized.replace('_', ' ')} new SQL"
        )
        advice = refresh
    elif node.materialized == "incremental" and _looks_for(node, name, cause, graph):
        is_guarded = provenance(node, graph.project).introspects
        effect, is_silent = "possible" if is_guarded else "breaks", False
        reason += ", but the next incremental run looks for it in the table, which lacks it"
        advice = refresh
    elif node.materialized == "incremental":
        setting = node.config.get("on_schema_change") or "ignore"
        outcome = _INCREMENTAL.get((setting, cause.kind)) or _INCREMENTAL.get((setting, None))
        if outcome is None:
            return None
        effect, is_silent, what = outcome
        reason += f"; with on_schema_change: {setting}, {what}"
        advice = refresh
    else:
        return None
    finding = Finding(cause, effect, "stale_table", reason, column=name, clause="history")
    return replace(finding, is_silent=is_silent, instruction=advice)


def _looks_for(node: Node, name: str, cause: ColumnEffect, graph: Graph) -> bool:
    """Whether it reads a new column from `{{ this }}`. dbt adds one only after the SELECT."""
    is_rebuilt = full_refresh_of(node, graph.project) is True
    return cause.kind == "added" and not is_rebuilt and name in stored_reads(node, graph)


# By `on_schema_change` and kind: the effect, whether it is silent, and what happens.
_FAILS: tuple[Effect, bool, str] = ("breaks", False, "the next incremental run fails")
_INCREMENTAL: dict[tuple[str, str | None], tuple[Effect, bool, str]] = {
    ("fail", None): _FAILS,
    ("ignore", "dropped"): _FAILS,
    ("ignore", "renamed"): _FAILS,
    ("ignore", "added"): ("changes", False, "its table does not get it"),
    ("ignore", "retyped"): ("changes", False, "its table keeps the old type"),
    ("append_new_columns", "dropped"): ("changes", True, "new rows silently have NULL in it"),
    ("append_new_columns", "renamed"): ("changes", True, "old rows have NULL under the new name"),
    ("append_new_columns", "retyped"): ("changes", False, "its table keeps the old type"),
    ("sync_all_columns", "renamed"): ("changes", True, "old rows lose their values"),
}
