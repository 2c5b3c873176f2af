"""What an event may do to code that only another target runs. None of it is compiled."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from dbt_bcp.evolution.events import DropTable, RenameTable
from dbt_bcp.evolution.findings import Finding, describe_change
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import (
    RESHAPED,
    UNBOUND,
    ColumnEffect,
    Message,
    ResolvedEvent,
    effect_on,
    strongest,
)
from dbt_bcp.evolution.rewriting.placement import word
from dbt_bcp.graph.storage.configs import settings_that_may_name_columns
from dbt_bcp.project.jinja.cuts import SQL_COMMENT
from dbt_bcp.project.nodes import DataTest, Node, templates_in
from dbt_bcp.project.other_targets import only_elsewhere, read_elsewhere, stand_ins
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import macro_closure

_ALL_COLUMNS = re.compile(
    r"(?i)(?:\bselect|\bdistinct|[,.])\s*\*|\b(?:natural|columns\s*\(|get_columns_in_\w+)"
)


def uncompiled_readers(
    project: Project, change: ResolvedEvent, sent: Mapping[str, Message]
) -> Iterator[tuple[Node | DataTest, Finding]]:
    """The resources that only another target has, and the tests that read another node there."""
    absent = only_elsewhere(project)
    for resource in (*absent.values(), *project.tests.values()):
        own = resource.depends_on if resource.unique_id in absent else ()
        for uid in (uid for uid in (*own, *read_elsewhere(resource, project)) if uid in sent):
            if found := on_another_target(resource, project.nodes[uid], sent[uid], change, project):
                yield resource, found


def on_another_target(
    resource: Node | DataTest, parent: Node, sent: Message, change: ResolvedEvent, project: Project
) -> Finding | None:
    """What a parent's message may do to a reader, by the words of its code."""
    start = f"on another target it may read {parent.label}"
    if parent is change.node and isinstance(change.event, (DropTable, RenameTable)):
        cause, column, needs_check = effect_on(parent, "dropped"), None, True
        what = "is dropped" if isinstance(change.event, DropTable) else "is renamed"
        reason = f"{start}, which {what}"
    elif met := _met(resource, sent, project):
        cause, column, needs_check = met, met.path[-1].column, met.kind in (*UNBOUND, *RESHAPED)
        what = f"{column} {describe_change(cause, change)}" if column else "its rows change"
        reason = f"{start}, and {what}"
    else:
        return None
    advice = f"check it against `{change.event}`, or compile for that target and run this again"
    instruction = advice if needs_check else None
    return Finding(cause, "possible", "not_analysed", reason, column, instruction=instruction)


def unrenamed_stand_ins(
    resource: Node | DataTest, flow: EffectFlow, project: Project
) -> Iterator[Finding]:
    """Where the target picks the table, a column's new name may be wrong for the other table."""
    if not any(sent.having("renamed") for sent in flow.inbox.values()):
        return
    read = {use.name for use in flow.relation.uses if flow.use(use)} | {*flow.output.columns}
    for uid, sent in flow.inbox.items():
        for name, cause in sent.having("renamed").items():
            for other in stand_ins(project.nodes[uid], resource, project) if name in read else ():
                table = project.label(other)
                reason = f"on another target it may read {name} from {table}"
                advice = f"check that {table}, which another target reads, has the new name too"
                yield Finding(cause, "possible", "not_analysed", reason, name, instruction=advice)


def _met(resource: Node | DataTest, sent: Message, project: Project) -> ColumnEffect | None:
    code = _code(resource, project)
    reads_all = not getattr(resource, "generic", None) and (
        _ALL_COLUMNS.search(code) or getattr(resource, "language", "sql") != "sql"
    )
    named = (
        cause
        for name, cause in sent.with_fields(lambda path: path[-1]).columns.items()
        if reads_all or word(name).search(code)
    )
    return strongest([*named, sent.rows, sent.others])


def _code(resource: Node | DataTest, project: Project) -> str:
    called = macro_closure(project.macros, resource.macros)
    macros = (macro.code for macro in called if not project.is_dbts_own(macro.package))
    stated: list[object]
    if isinstance(resource, DataTest):
        stated = [resource.column_name, resource.where, resource.arguments, resource.fail_calc]
    else:
        stated = [*settings_that_may_name_columns(resource), *(hook.sql for hook in resource.hooks)]
    written = templates_in(
        [*resource.yaml_templates.values(), *resource.unrendered_config.values()]
    )
    texts = (resource.raw_code, *macros, *written, *map(str, filter(None, stated)))
    return " ".join(re.sub(SQL_COMMENT, " ", text) for text in texts)
