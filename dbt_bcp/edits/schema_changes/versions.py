"""The columns and tests that a model's versions share, and their `include` and `exclude` lists."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dbt_bcp.edits.schema_changes.revision import Revision
from dbt_bcp.edits.yaml.edit import Remove, Replace, YamlEdit
from dbt_bcp.edits.yaml.properties import entry_of
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.evolution.messages import ResolvedEvent
from dbt_bcp.project.nodes import Node


def uneven_changes(revision: Revision, versions: Iterable[str | None]) -> dict[str, ResolvedEvent]:
    """The columns that only some of these nodes rename or drop. No one edit suits them all."""
    changed = [{**each.renamed, **each.dropped} for each in map(revision.columns, versions)]
    return {
        name: change
        for own in changed
        for name, change in own.items()
        if any(other.get(name) is not change for other in changed)
    }


def inherits(file: YamlFile, version: KeyPath, column: str) -> bool:
    """Whether a version takes this column's entry from its model."""
    for _, item in file.entries((*version, "columns")):
        included = item.get("include")
        if item.get("name") == column or column in (item.get("exclude") or ()):
            return False
        if isinstance(included, list) and column not in included:
            return False
    return True


def version_edits(revision: Revision, node: Node, file: YamlFile) -> Iterator[YamlEdit]:
    """A version's lists follow the edits that are already gathered for the shared columns."""
    if (version := entry_of(file, node)) is None:
        return
    for path, column in file.entries((*version[:-2], "columns")):
        edit = revision.gathered(file, path) or revision.gathered(file, (*path, "name"))
        if not isinstance(edit, (Remove, Replace)):
            continue
        old = str(column.get("name"))
        for place, item in file.entries((*version, "columns")):
            for key in ("include", "exclude"):
                if isinstance(names := item.get(key), list) and old in names:
                    at = (*place, key, names.index(old))
                    yield Replace(at, edit.value) if isinstance(edit, Replace) else Remove(at)
        if inherits(file, version, old) and revision.columns(node.unique_id).new_label(old) == old:
            revision.note_line(node.unique_id, None, file, version)
            instruction = f"give {node.label} its own entry for {old}, which it keeps"
            revision.add_manual(node.unique_id, file.name, instruction)
