"""What an event may do to a resource that depends on a node, but whose SQL does not scan it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, strongest
from dbt_bcp.evolution.rewriting.placement import word
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.project.jinja.cuts import SQL_COMMENT
from dbt_bcp.project.jinja.prefilters import tags_text
from dbt_bcp.project.jinja.relation_names import redirected, template_code
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

_QUERIES = re.compile(r"\b(?:run_query|statement|get_column_values|adapter\.execute)\s*\(")


def unread_parents(
    resource: Node | DataTest, flow: EffectFlow, project: Project
) -> Iterator[tuple[Finding, Message]]:
    """A `possible` finding for each such parent that it may yet read, and what may follow.

    Nothing is said of a parent that only a foreign key or a `-- depends_on:` hint names. Skipped
    branches and macros that list columns are in `uncompiled_uses`.
    """
    scanned = [axiom.relation for axiom in flow.relation.axioms if isinstance(axiom, Scan)]
    read = {relation.id for relation in scanned}
    for uid, sent in flow.inbox.items():
        if uid in read or uid not in resource.depends_on or uid == resource.unique_id:
            continue
        parent = project.nodes[uid]
        if how := _way_to_read(resource, parent, scanned, project):
            cause = strongest(sent.effects)
        else:
            how, cause = "a query in its Jinja", _queried(resource, sent, project)
        if cause:
            yield _finding(cause, parent, how, flow), _passed_on(cause, sent, flow.relation)


def _way_to_read(
    resource: Node | DataTest, parent: Node, scanned: list[Relation], project: Project
) -> str | None:
    """What in the SQL may be the parent under another name."""
    keyed = isinstance(resource, Node) and parent.unique_id in (c.to for c in resource.constraints)
    if keyed and not word(parent.name).search(resource.raw_code):
        return None
    if any(project.nodes[r.id].relation_name == parent.relation_name for r in scanned if r.is_node):
        return None  # a seed that is read as a source
    own = [resource.schema, resource.identifier] if isinstance(resource, Node) else []
    for relation in scanned:
        if relation.kind == "external" and relation.name.split(".")[-2:] != own:
            return f"the table {relation.name}"
    sql = re.sub(SQL_COMMENT, " ", resource.compiled_code or "")
    names = [name for name, node in redirected(resource, project).items() if node is parent]
    printed = (name for name in (*names, parent.relation_name) if name and word(name).search(sql))
    return next((f"the name {name} in its SQL" for name in printed), None)


def _queried(resource: Node | DataTest, sent: Message, project: Project) -> ColumnEffect | None:
    """The change that a query at compile time may meet, as in `get_column_values`."""
    code = template_code(resource, project)
    if not _QUERIES.search(tags_text(code)):
        return None
    named = (cause for name, cause in sent.columns.items() if word(name).search(code))
    return strongest([*(cause for cause in named if cause.kind != "added"), sent.rows])


def _finding(cause: ColumnEffect, parent: Node, how: str, flow: EffectFlow) -> Finding:
    column = cause.path[-1].column
    what = f"{column} {describe_change(cause, flow.change)}" if column else "its rows change"
    reason = f"it may read {parent.label} through {how}, and {what}"
    advice = f"check whether it reads {cause.path[-1]}" if cause.kind in UNBOUND else None
    return Finding(cause, "possible", "not_analysed", reason, column, instruction=advice)


def _passed_on(cause: ColumnEffect, sent: Message, relation: Relation) -> Message:
    """A star may carry the parent's columns, and any of them may decide the rows."""
    starred = {n: e.doubted() for n, e in sent.columns.items() if relation.schema.possible(n)}
    return Message(starred, None if cause.kind == "added" else cause.become("differs").doubted())
