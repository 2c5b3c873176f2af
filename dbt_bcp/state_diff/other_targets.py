"""Changes to the resources that only some targets have.

The two states may be compiled for different targets, so one may lack what nobody removed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dbt_bcp.evolution.results import Unanalysed
from dbt_bcp.project.nodes import DataTest, Node, templates_in
from dbt_bcp.project.other_targets import enabled_by, only_elsewhere
from dbt_bcp.project.project import Project
from dbt_bcp.state_diff.changes import ChangeAction, NodeChange
from dbt_bcp.state_diff.code_edits import CodeEdits

_ELSEWHERE = "other target"  # the `part` of a change to a resource that was not compiled
_OF_A_RESOURCE = ("model", "seed", "snapshot", "source", "contract")


def across_targets(
    changes: Iterable[NodeChange], base: Project, head: Project, edits: CodeEdits
) -> list[NodeChange]:
    """Without what only the target added or dropped, and with the edits that it hides."""
    hidden = sorted(only_elsewhere(base).keys() | only_elsewhere(head).keys())
    switched = [uid for uid in hidden if _is_switched(uid, base) and _is_switched(uid, head)]
    tests = {_resource(uid, head).name for uid in switched if uid.startswith("test.")}

    def is_the_targets(change: NodeChange) -> bool:
        if change.part == "test":
            return change.action != "change" and (change.before or change.after) in tests
        is_whole = change.part in _OF_A_RESOURCE and change.action in ("add", "drop")
        return is_whole and change.unique_id in switched

    found = [change for change in changes if not is_the_targets(change)]
    for uid in hidden:
        if uid in switched or not (uid in base.by_id or uid in head.by_id):
            found += _uncompiled_change(uid, base, head, edits)
    return found


def unanalysed_elsewhere(changes: Iterable[NodeChange]) -> Iterator[Unanalysed]:
    for change in changes:
        if change.part == _ELSEWHERE and change.action != "drop":
            yield Unanalysed(change.unique_id, change.name, "only another target compiles it")


def _has(uid: str, project: Project) -> bool:
    return uid in project.by_id or uid in project.disabled


def _resource(uid: str, project: Project) -> Node | DataTest:
    return project.nodes.get(uid) or project.tests.get(uid) or project.disabled[uid]


def _is_switched(uid: str, project: Project) -> bool:
    """Whether the manifest shows that the target enables it. Only today's YAML is at hand."""
    if not _has(uid, project):
        return False
    resource = _resource(uid, project)
    return "enabled" not in resource.yaml_templates and bool(enabled_by(resource, project))


def _uncompiled_change(
    uid: str, base: Project, head: Project, edits: CodeEdits
) -> Iterator[NodeChange]:
    resource = _resource(uid, head if _has(uid, head) else base)
    action: ChangeAction = "drop" if not _has(uid, head) else "change" if _has(uid, base) else "add"
    is_generated = isinstance(resource, DataTest) and resource.is_generated
    is_news = action != "change" or _is_edited(_resource(uid, base), resource, edits)
    if is_news and not is_generated:
        yield NodeChange(
            unique_id=uid, name=resource.label, action=action, part=_ELSEWHERE, evidence="file"
        )


def _is_edited(old: Node | DataTest, new: Node | DataTest, edits: CodeEdits) -> bool:
    was, now = (sorted(templates_in(dict(each.unrendered_config))) for each in (old, new))
    if was != now:
        return True
    if isinstance(old, Node) and isinstance(new, Node) and new.is_raw:
        return (old.checksum, old.identifier) != (new.checksum, new.identifier)
    # A generic test's code holds its rendered config, and an edited argument gives it another id.
    return not getattr(new, "generic", None) and edits.is_edited(old, new)
