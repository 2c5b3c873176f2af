"""What an event may do to a resource that depends on a node, but whose SQL does not scan it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, partial

from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, strongest
from dbt_bcp.evolution.other_targets import on_another_target
from dbt_bcp.evolution.rewriting.placement import Template, word
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.graph.hard_coded import hard_coded_tables, scans_unknown_table
from dbt_bcp.graph.table_names import namesakes
from dbt_bcp.project.jinja.cuts import SQL_COMMENT
from dbt_bcp.project.jinja.prefilters import tags_text
from dbt_bcp.project.jinja.provenance import provenance
from dbt_bcp.project.jinja.relation_names import redirected, template_code
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.other_targets import read_elsewhere
from dbt_bcp.project.project import Project

_QUERIES = re.compile(r"\b(?:run_query|statement|get_column_values|adapter\.execute)\s*\(")
_REFERENCE = re.compile(r"\b(?:ref|source)\s*\(")
_BRANCH = re.compile(r"\bif\b")
_STAR = re.compile(r"(?i)(?:\bselect\s+(?:distinct\s+)?|\w\.)\*")


def unread_parents(
    resource: Node | DataTest, flow: EffectFlow, project: Project
) -> Iterator[tuple[Finding, Message]]:
    """A `possible` finding for each such parent that it may yet read, and what may follow.

    Nothing is said of a parent that only a foreign key or a `-- depends_on:` hint names. The names
    in a skipped branch of the template, and macros that list columns, are in `uncompiled_uses`.
    """
    scanned = [axiom.relation for axiom in flow.relation.axioms if isinstance(axiom, Scan)]
    read = {relation.id for relation in scanned}
    has_unknown_table = scans_unknown_table(flow.relation) and not flow.relation.opaque
    concealed = cache(partial(hard_coded_tables(project).concealed, resource, flow.relation))

    def hard_coded(uid: str) -> str | None:
        return "a hard-coded name" if uid in concealed() else None

    for uid, sent in flow.inbox.items():
        parent = project.nodes[uid]
        if uid == resource.unique_id or _is_only_a_key(parent, resource):
            continue
        if uid not in read and uid in read_elsewhere(resource, project):
            if found := on_another_target(resource, parent, sent, flow.change, project):
                is_renamed = flow.change.event.kind == "rename_table"
                yield (
                    found,
                    Message() if is_renamed else _passed_on(found.cause, sent, flow.relation),
                )
            continue
        if uid in read:  # it may be read a second time
            how = hard_coded(uid) if has_unknown_table else None
            cause = strongest(sent.effects)
        elif uid not in resource.depends_on:
            how = _namesake(parent, scanned, project) or hard_coded(uid)
            cause = strongest(sent.effects)
        elif how := _way_to_read(resource, parent, scanned, project):
            cause = strongest(sent.effects)
        elif _is_only_a_hint(parent, resource, project):
            continue
        else:
            how, cause = "SQL that was not compiled", _met_unseen(resource, sent, project)
        if cause and how:
            yield _finding(cause, parent, how, flow), _passed_on(cause, sent, flow.relation)


def _namesake(node: Node, scanned: list[Relation], project: Project) -> str | None:
    tables = (relation.name for relation in scanned if relation.kind == "external")
    return next((f"the table {name}" for name in tables if node in namesakes(name, project)), None)


def _is_only_a_key(parent: Node, resource: Node | DataTest) -> bool:
    keyed = isinstance(resource, Node) and parent.unique_id in (c.to for c in resource.constraints)
    return keyed and not word(parent.name).search(resource.raw_code)


def _is_only_a_hint(parent: Node, resource: Node | DataTest, project: Project) -> bool:
    """Whether the template and its macros name the parent in comments alone."""
    code, name = (
        template_code(resource, project),
        re.compile(rf"['\"]{re.escape(parent.name)}['\"]"),
    )
    return bool(name.search(code)) and not name.search(re.sub(SQL_COMMENT, " ", code))


def _way_to_read(
    resource: Node | DataTest, parent: Node, scanned: list[Relation], project: Project
) -> str | None:
    """What in the SQL may be the parent under another name."""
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


def _met_unseen(resource: Node | DataTest, sent: Message, project: Project) -> ColumnEffect | None:
    """The change that a hook, a query at compile time or a skipped branch may meet."""
    hooks = [hook.sql for hook in getattr(resource, "hooks", ()) if _REFERENCE.search(hook.sql)]
    code = " ".join((template_code(resource, project), *hooks))
    is_queried = bool(hooks or _QUERIES.search(tags_text(code)))
    lists_columns = provenance(resource, project).introspects
    is_skipped = not lists_columns and _BRANCH.search(tags_text(code)) is not None
    if not (is_queried or is_skipped):
        return None
    if is_skipped and len(_STAR.findall(code)) > len(_STAR.findall(resource.compiled_code or "")):
        return strongest(sent.effects)
    template = Template.of(resource, project)
    named = (
        cause
        for name, cause in sent.columns.items()
        if cause.kind != "added" and word(name).search(code)
        if not (cause.kind in UNBOUND and any(template.unseen(name)))
    )
    return strongest([*named, sent.rows])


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
