"""A model is stored as another kind of relation. Its SELECT is the same, but not all else."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.graph.storage.configs import PARTITION_KEYS
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.project.hooks import THIS
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.hazards import Hazard, in_hook
from dbt_bcp.state_diff.hook_statements import HookStatements, Statement

_TABLES = ("table", "incremental", "snapshot")
# Settings that a view ignores, and that a table may refuse or that its readers may rely on.
_OF_TABLES = PARTITION_KEYS | {
    *("indexes", "index", "cluster_by", "clustered_by", "liquid_clustered_by", "zorder", "buckets"),
    *("sort", "dist", "sorted_by", "bucketed_by", "distributed_by", "require_partition_filter"),
}


def kind_of(node: Node) -> str:
    return "table" if node.materialized in _TABLES else node.materialized or ""


def hazards_of_a_kind(
    old: Node, new: Node, project: Project, hooks: HookStatements, engine: str
) -> Iterator[Hazard]:
    """Of a model whose `kind_of` differs in the head, which is `project`."""
    yield from _in_config(old, new, project)
    yield from _foreign_keys(new, project)
    if new.materialized != "ephemeral":
        yield from _in_hooks(old, new, hooks, engine)


def _in_config(old: Node, new: Node, project: Project) -> Iterator[Hazard]:
    kind, kinds = kind_of(new), {kind_of(old), kind_of(new)}
    if kind not in ("table", "view", "ephemeral") and project.adapter != "postgres":
        yield Hazard(new, "not_analysed", f"nothing shows that its SQL is allowed in a {kind}")
    if kinds != {"view", "ephemeral"}:
        for key in sorted(key for key in _OF_TABLES if new.config.get(key)):
            yield Hazard(new, "not_analysed", f"its `{key}` may act otherwise {_as(new)}")
    if new.contract_enforced:
        reason = f"its contract's types and constraints are not enforced alike {_as(new)}"
        yield Hazard(new, "constraint_lost", reason)
    privileges = {str(name).lstrip("+").lower() for name in new.config.get("grants") or ()}
    if kind != "table" and privileges & {"insert", "update", "delete", "truncate"}:
        yield Hazard(new, "not_analysed", f"its grants to write may be refused {_as(new)}")
    alteration = stored_tables(project).alteration(new)
    if alteration and alteration.code == "table_config":
        yield Hazard(new, "not_analysed", f"it may act otherwise {_as(new)}: {alteration.words}")


def _foreign_keys(new: Node, project: Project) -> Iterator[Hazard]:
    for node in project.nodes.values() if kind_of(new) != "table" else ():
        for constraint in node.constraints if node.contract_enforced else ():
            if constraint.to == new.unique_id and kind_of(node) == "table":
                reason = f"its foreign key refers to {new.label}, which is no longer a table"
                yield Hazard(node, "missing_table", reason, constraint.enforced)


def _in_hooks(old: Node, new: Node, hooks: HookStatements, engine: str) -> Iterator[Hazard]:
    """A statement that runs for the new kind alone was written for it."""
    if kind_of(old) == "ephemeral" and kind_of(new) == "table":
        return
    earlier = {each.words for each in hooks.of(new, old.materialized)}
    own = ((new, each) for each in hooks.of(new, new.materialized) if each.words in earlier)
    others = ((owner, each) for owner, each in hooks.naming(new) if owner is not new)
    for owner, statement in (*own, *others):
        tables = {*statement.names(new), *[THIS] * (owner is new)}
        if not _suits(statement, tables, new, engine):
            is_sure = kind_of(new) == "view" and statement.is_refused_on_a_view(tables, engine)
            is_sure &= THIS in tables.intersection(statement.words) or statement.refers_to(new)
            outcome = "cannot run on" if is_sure else "may fail or act otherwise on"
            problem = f"{outcome} {new.label} {_as(new)}"
            yield in_hook(owner, new, statement, "invalid_sql", problem, is_sure)


def _suits(statement: Statement, tables: set[str], new: Node, engine: str) -> bool:
    is_upkeep = statement.written == () and "view" not in statement.words  # such as an index
    return (is_upkeep and kind_of(new) == "table") or statement.suits_any_kind(tables, engine)


def _as(node: Node) -> str:
    kind = kind_of(node).replace("_", " ")
    return "as a CTE" if kind == "ephemeral" else f"as a {kind}"
