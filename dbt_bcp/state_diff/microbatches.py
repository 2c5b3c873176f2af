"""dbt cuts each input of a microbatch model down to the period, by that input's `event_time`."""

from __future__ import annotations

from collections.abc import Mapping

from dbt_bcp.evolution.event_times import event_times, opt_outs
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.changes import NodeChanges, UpstreamChanges


def compare_event_times(
    old: Node, changes: NodeChanges, upstream: UpstreamChanges, base: Project, head: Project
) -> None:
    """Records each input that is cut by another column, or in one state only."""
    new = changes.node
    if not (old.is_microbatch and new.is_microbatch):
        return  # `compare_configs` has the strategy
    before = {upstream.successor(uid): time for uid, time in event_times(old, base).items()}
    after = event_times(new, head)
    shared = {*map(upstream.successor, old.depends_on)}.intersection(new.depends_on)
    opted = opt_outs(old, base), opt_outs(new, head)
    for uid in sorted(before.keys() | after.keys()):
        renamed = upstream.moves[uid].renamed if uid in upstream.moves else {}
        if _followed(before.get(uid), renamed) == _followed(after.get(uid), {}):
            continue
        if uid in shared or not changes.has_other_rows:
            label = (head if uid in head.nodes else base).label(uid)
            was, now = (f"{label}.{each[uid]}" if uid in each else None for each in (before, after))
            changes.rows("event_time", was, now, is_guess=uid not in shared or any(opted))
    if after and opted[0] != opted[1] and not changes.has_other_rows:
        was, now = (", ".join(each) or None for each in opted)
        changes.rows("event_time", was, now, is_guess=True)


def _followed(column: str | None, renamed: Mapping[str, str]) -> str | None:
    names = {name.casefold(): to.casefold() for name, to in renamed.items()}
    return column and names.get(column.casefold(), column.casefold())
