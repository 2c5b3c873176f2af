"""Find the hooks that use a node's table, though dbt's graph has no edge for that.

    on-run-end: insert into audit.totals select sum(amount) from raw.orders
    post-hook:  insert into {{ this }} values (-1, 'unknown')

The findings are the node's own, since a hook is no resource.
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.messages import UNBOUND, Message, ResolvedEvent, effect_on, strongest
from dbt_bcp.project.hooks import Hook
from dbt_bcp.project.jinja.hidden_sql import statements_on
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project


def hook_findings(
    node: Node, change: ResolvedEvent, output: Message, project: Project
) -> Iterator[Finding]:
    """`output` is what the event does to the node's table."""
    if node.materialized == "ephemeral":
        return
    if change.node is node and change.event.kind.endswith("_table"):
        yield from _of_the_table(node, change, project)
    yield from _by_name(node, change, output, project)
    yield from _by_position(node, change, output, project)


def _of_the_table(node: Node, change: ResolvedEvent, project: Project) -> Iterator[Finding]:
    """A `ref()` or a `source()` in a node's hook is an edge, so only other nodes' hooks count."""
    hooks = [(f"an {hook.key} hook", hook) for hook in project.run_hooks]
    for owner in project.nodes.values():
        if node.unique_id not in owner.depends_on:
            hooks += ((f"the {hook.key} of {owner.label}", hook) for hook in owner.hooks)
    for where in dict.fromkeys(w for w, hook in hooks if statements_on(node, hook, project)):
        reason = f"{where} names the table {node.identifier}"
        advice = f"adapt {where} to `{change.event}`"
        cause = effect_on(node, "dropped")
        yield Finding(cause, "possible", "missing_table", reason, instruction=advice)


def _by_name(
    node: Node, change: ResolvedEvent, output: Message, project: Project
) -> Iterator[Finding]:
    for name, cause in output.having(*UNBOUND).items():
        for hook in project.run_hooks:
            if any(name.casefold() in each.names for each in statements_on(node, hook, project)):
                reason = f"an {hook.key} hook has {name}, which {describe_change(cause, change)}"
                advice = f"check whether {name} in an {hook.key} hook is that of {node.label}"
                yield Finding(
                    cause, "possible", "not_analysed", reason, name, hook.key, instruction=advice
                )


def _by_position(
    node: Node, change: ResolvedEvent, output: Message, project: Project
) -> Iterator[Finding]:
    if not (cause := strongest(output.having("added", "dropped").values())):
        return
    for hook in positional_inserts(node, project):
        what = f"{change.column} {describe_change(cause, change)}"
        reason = f"an insert in the {hook.key} goes by position, and {what}"
        advice = f"check that the insert in the {hook.key} still lines up with {node.label}"
        yield Finding(
            cause, "possible", "shifted_positions", reason, clause=hook.key, instruction=advice
        )


def positional_inserts(node: Node, project: Project) -> Iterator[Hook]:
    """The hooks that insert into its table, or from its star, without naming the columns."""
    for hook in (*node.hooks, *project.run_hooks):
        statements = statements_on(node, hook, project, is_own=hook in node.hooks)
        if any(statement.counts_columns for statement in statements):
            yield hook
