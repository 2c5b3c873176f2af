"""The order in which a pass takes the nodes, so that a lowered model is soon done with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.project.project import Project, post_order


@cached_on_argument
def turns(project: Project) -> Mapping[str, int]:
    """Each node's place in that order, which is soon after its parents'."""
    leaves_first = sorted(project.nodes, key=lambda uid: (bool(project.children(uid)), uid))
    return {uid: turn for turn, uid in enumerate(post_order(leaves_first, project.parents))}


def still_needed(nodes: Iterable[str], current: str, project: Project) -> list[str]:
    """Those that the current node, or one whose turn comes later, is built from."""
    last, now = _last_turns(project), turns(project)[current]
    return [uid for uid in nodes if last[uid] >= now]


@cached_on_argument
def _last_turns(project: Project) -> Mapping[str, int]:
    """For each node, the latest turn among it and its descendants."""
    last = dict(turns(project))
    for uid in reversed(last):
        last[uid] = max(last[each] for each in (uid, *project.children(uid)))
    return last
