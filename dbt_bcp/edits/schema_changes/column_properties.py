"""A node's own YAML when its columns change: their entries, its contract and its configs."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.edits.schema_changes.revision import ColumnChanges, Revision
from dbt_bcp.edits.schema_changes.sql_names import with_new_names
from dbt_bcp.edits.yaml.edit import Append, Remove, Replace, YamlEdit, assignments
from dbt_bcp.edits.yaml.properties import entry_of, is_field
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.evolution.event_resolution import normalized
from dbt_bcp.project.columns import COLUMN_CONFIGS
from dbt_bcp.project.nodes import Node


def node_edits(revision: Revision, node: Node, file: YamlFile) -> Iterator[YamlEdit]:
    uid, columns = node.unique_id, revision.columns(node.unique_id)
    if (entry := entry_of(file, node)) is None:
        return
    revision.note_line(uid, None, file, entry)
    for owner in _entries(revision, node, entry):
        for path, _ in file.entries((*owner, "columns")):
            yield from _column(revision, uid, file, path, columns)
            yield from _constraints(revision, node, file, path, columns)
        yield from _constraints(revision, node, file, owner, columns)
        for config in (owner, (*owner, "config")):
            for key in COLUMN_CONFIGS:
                for edit in revision.renamed((*config, key), file.get((*config, key)), columns):
                    revision.note_line(uid, key, file, edit.path)
                    yield edit
            if isinstance(types := file.get((*config, "column_types")), dict):
                yield from columns.keys((*config, "column_types"), types)
    if node.source_name:
        yield from _inherited_loaded_at(revision, uid, file, entry, columns)
    added = [
        {"name": revision.dialect.identifier(name).name, "data_type": change.spelling}
        for name, change in columns.added.items()
        if node.contract_enforced and change.spelling and (uid, name) not in revision.lines
        if "." not in name or not change.within
    ]
    if added and file.get((*entry, "columns")):
        yield Append((*entry, "columns"), added)


def _inherited_loaded_at(
    revision: Revision, uid: str, file: YamlFile, table: KeyPath, columns: ColumnChanges
) -> Iterator[YamlEdit]:
    """The source's other tables keep its `loaded_at_field`, so this one gets its own."""
    key = "loaded_at_field"
    if any(file.get((*table, *place, key)) for place in ((), ("config",))):
        return
    for place in (("config",), ()):
        path = (*table[:-2], *place, key)
        if isinstance(old := file.get(path), str):
            if (new := with_new_names(old, columns.renamed, revision.dialect)) != old:
                revision.note_line(uid, key, file, path)
                yield from assignments(file, table, {"config": {key: new}} if place else {key: new})
            return


def _entries(revision: Revision, node: Node, entry: KeyPath) -> list[KeyPath]:
    """A version shares its model's columns, which change only if every version's do."""
    if not node.version:
        return [entry]
    versions = (other for other in revision.project.nodes.values() if other.name == node.name)
    own = revision.columns(node.unique_id)
    is_shared = all(revision.columns(version.unique_id) == own for version in versions)
    return [entry, entry[:-2]] if is_shared else [entry]


def _column(
    revision: Revision, uid: str, file: YamlFile, path: KeyPath, columns: ColumnChanges
) -> Iterator[YamlEdit]:
    entry = file.get(path)
    stated, is_quoted = str(entry.get("name")), entry.get("quote") is True
    name = normalized(f'"{stated}"' if is_quoted else stated, revision.dialect)
    revision.note_line(uid, name, file, path)
    new_path = columns.new_path(stated, revision.dialect) if is_field(entry) else stated
    if new_path is None or name in columns.dropped:
        yield Remove(path)
    elif new_path != stated:
        yield Replace((*path, "name"), new_path)
    elif change := columns.renamed.get(name):
        yield Replace((*path, "name"), change.new_name if is_quoted else change.new_label)
        if not is_quoted and not change.spelling.isidentifier():
            yield from assignments(file, path, {"quote": True})
    if name in columns.retyped and "data_type" in entry:
        yield Replace((*path, "data_type"), columns.retyped[name].spelling)


def _constraints(
    revision: Revision, node: Node, file: YamlFile, owner: KeyPath, columns: ColumnChanges
) -> Iterator[YamlEdit]:
    for path, constraint in file.entries((*owner, "constraints")):
        # The expression of a foreign key names the other table's columns.
        keys = ["columns"] if constraint.get("type") == "foreign_key" else ["columns", "expression"]
        own = {key: constraint.get(key) for key in keys}
        target = constraint.get("to_columns")
        parent = next((c.to for c in node.constraints if list(c.to_columns) == target), None)
        theirs = revision.columns(parent)
        if revision.names_any(own, columns.dropped) or revision.names_any(target, theirs.dropped):
            yield Remove(path)
        else:
            yield from revision.renamed(path, own, columns)
            yield from revision.renamed((*path, "to_columns"), target, theirs)
