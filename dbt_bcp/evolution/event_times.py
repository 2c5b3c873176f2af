"""A microbatch model reads the `event_time` of each input, though its SQL need not name it.

from {{ ref('orders') }}      from (select * from orders where ordered_at >= ... and ...)
"""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.evolution.contracts_and_configs import mentions
from dbt_bcp.evolution.findings import Finding, describe_change, effect_if_certain
from dbt_bcp.evolution.flow import EffectFlow
from dbt_bcp.evolution.messages import UNBOUND, ColumnEffect, Message, ResolvedEvent
from dbt_bcp.evolution.retyping import only_widens
from dbt_bcp.project.jinja.parser import Tag, parse_template, walk
from dbt_bcp.project.jinja.relation_names import template_code
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project

EVENT_TIME = "event_time"


def event_times(reader: Node | DataTest, project: Project) -> dict[str, str]:
    """By unique_id, the `event_time` of each input that dbt cuts down to a period for a reader."""
    if not (isinstance(reader, Node) and reader.is_microbatch):
        return {}
    parents = (project.nodes[uid] for uid in reader.depends_on if uid in project.nodes)
    return {p.unique_id: str(time) for p in parents if (time := p.config.get(EVENT_TIME))}


def opt_outs(reader: Node | DataTest, project: Project) -> list[str]:
    """The Jinja that may read an input whole, as `ref('orders').render()` does."""
    parts = walk(parse_template(template_code(reader, project).replace("\r\n", "\n")) or ())
    tags = ("".join(part.tokens) for part in parts if isinstance(part, Tag))
    return sorted(tag.replace('"', "'") for tag in tags if ".render(" in tag)


def period_findings(
    reader: Node | DataTest, flow: EffectFlow, project: Project
) -> Iterator[tuple[Finding, Message]]:
    """A finding for each input whose `event_time` the event reaches, and what follows from it."""
    change = flow.change
    for uid, time in event_times(reader, project).items():
        sent = flow.inbox.get(uid, Message()).with_fields()
        causes = [cause for name, cause in sent.columns.items() if mentions(time, name)]
        for cause in causes or filter(None, [sent.others and sent.others.doubted()]):
            is_widened = cause.kind == "retyped" and only_widens(change.old_type, change.new_type)
            if cause.kind != "added" and not is_widened:
                doubted = cause.doubted() if opt_outs(reader, project) else cause
                yield _finding(doubted, time, project.label(uid), change)


def _finding(
    cause: ColumnEffect, time: str, parent: str, change: ResolvedEvent
) -> tuple[Finding, Message]:
    reason = f"each batch reads {parent} by {time}, which {describe_change(cause, change)}"
    rows = cause.become("differs")
    if cause.kind in UNBOUND:  # the edit is to the input's config, which has its own finding
        effect = effect_if_certain(cause, "breaks")
        found = Finding(cause, effect, "missing_column", reason, time, EVENT_TIME)
        return found, Message(rows=rows.doubted() if cause.kind == "dropped" else None)
    if cause.kind == "retyped":
        advice = f"check that {parent}.{time} still compares with a timestamp"
        found = Finding(
            cause, "possible", "type_mismatch", reason, time, EVENT_TIME, instruction=advice
        )
        return found, Message(rows=rows.doubted())
    effect = effect_if_certain(cause, "changes")
    return Finding(cause, effect, "rows_change", reason, time, EVENT_TIME), Message(rows=rows)
