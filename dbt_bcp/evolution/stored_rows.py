"""A change to a column that decides which rows a node's table keeps, though its SELECT does not.

unique_key: k                               with other values of k, a merge matches other rows
check_cols: all                             with a new column, each row gets a new version
delete from {{ this }} where amount < 0
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.messages import ColumnEffect, Message, ResolvedEvent
from dbt_bcp.evolution.retyping import only_widens
from dbt_bcp.graph.storage.configs import row_deciding_config
from dbt_bcp.graph.storage.tables import stored_tables
from dbt_bcp.project.jinja.hidden_sql import names_in_hooks
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project


def other_stored_rows(
    node: Node, change: ResolvedEvent, output: Message, project: Project
) -> list[Finding]:
    """At most one finding. `output` is what the event does to the node's SELECT."""
    if node.is_raw or node.materialized == "ephemeral":
        return []
    columns: list[tuple[str | None, ColumnEffect]] = [*output.columns.items()]
    columns += [(None, output.others)] if output.others else []
    for name, cause in columns:
        if cause.kind == "retyped" and only_widens(change.old_type, change.new_type):
            continue
        for key in _keys_that_read(name, cause, node, project):
            what = f"{name or 'a column'} {describe_change(cause, change)}"
            reason = f"{what}, and by its {key} its table may keep other rows"
            return [Finding(cause.doubted(), "possible", "rows_change", reason, clause=key)]
    return []


def with_rows_of(findings: list[Finding], output: Message) -> Message:
    """The message, with a doubt about its rows if there is a finding."""
    rows = findings[0].cause.become("differs").doubted() if findings else None
    return output.joined(Message(rows=rows))


def _keys_that_read(
    name: str | None, cause: ColumnEffect, node: Node, project: Project
) -> Iterator[str]:
    """A column without a name may be any."""
    config = row_deciding_config(node)
    if config.get("check_cols") == "all":
        yield "check_cols"
    if cause.kind == "added" or cause.only_renames:
        return  # a key or a hook that follows a rename reads the same values
    yield from (key for key, value in config.items() if name is None or mentions(value, name))
    if stored_tables(project).is_changed_by_own_hooks(node):
        hooks = names_in_hooks(node, node, project)
        yield from (key for key, names in hooks.items() if name is None or name.casefold() in names)
