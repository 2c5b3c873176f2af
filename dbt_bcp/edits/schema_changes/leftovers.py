"""Mentions of a column's old name that the edits have left outside the SQL.

Only keys that are known to name no column are passed over. So a config that nobody has thought of
is listed for an edit by hand, and the run is not complete.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dbt_bcp.edits.schema_changes.project_configs import configs_of
from dbt_bcp.edits.schema_changes.revision import Revision
from dbt_bcp.edits.schema_changes.versions import inherits
from dbt_bcp.edits.yaml.properties import TEST_KEYS, entry_of, is_field
from dbt_bcp.edits.yaml.tree import KeyPath
from dbt_bcp.evolution.contracts_and_configs import SETTINGS, mentions
from dbt_bcp.evolution.results import ManualEdit
from dbt_bcp.project.columns import COLUMN_CONFIGS
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project_file import PROJECT_FILE

_NO_COLUMNS = (
    *("description", "docs", "label", "tags", "group", "access", "owner", "grants", "packages"),
    *("database", "schema", "alias", "identifier", "target_database", "target_schema", "relation"),
    *("materialized", "strategy", "incremental_strategy", "on_schema_change", "hard_deletes"),
    *("on_configuration_change", "batch_size", "contract", "persist_docs", "quoting", "delimiter"),
    *("warn_after", "error_after", "build_after", "v", "defined_in", "latest_version", "location"),
    *("snapshot_meta_column_names", "file_format", *SETTINGS),
)
# The simulation follows these itself, or they name the columns of another table or version.
_FOLLOWED = (
    *(*TEST_KEYS, "pre-hook", "post-hook", "pre_hook", "post_hook"),
    *("to", "to_columns", "include", "exclude", "versions"),
)
# The keys of these mappings are settings. Those of any other may be columns.
_OF_SETTINGS = ("config", "columns", "constraints", "external", "partitions")
_Found = tuple[str, int | None, str]  # a file, a line and a key


def leftovers(revision: Revision, node: Node) -> Iterator[ManualEdit]:
    """To be called once the revision's edits are made."""
    uid, columns = node.unique_id, revision.columns(node.unique_id)
    reused = {name.casefold() for name in columns.added}
    reused.update(change.new_label.casefold() for change in columns.renamed.values())
    told = (*revision.plan.simulation.manual, *revision.manual)
    listed = " ".join(edit.instruction for edit in told if edit.unique_id == uid)
    for old in (*columns.renamed, *columns.dropped):
        if old.casefold() in reused:
            continue
        found = [*_in_entry(revision, node, old), *_in_project_file(revision, node, old)]
        found += _in_config_block(node, old, [key for _, _, key in found])
        for file, line, key in found:
            if f"its {key}" not in listed:
                instruction = f"{'replace' if old in columns.renamed else 'remove'} {old} in its "
                yield ManualEdit(unique_id=uid, file=file, line=line, instruction=instruction + key)


def _in_entry(revision: Revision, node: Node, old: str) -> Iterator[_Found]:
    file = revision.file_of(node)
    if file is None or (entry := entry_of(file, node)) is None:
        return
    parts = {entry: file.get(entry)}
    if node.version:
        model = entry[:-2]
        parts[model] = {**file.get(model), "columns": None}
        for path, column in file.entries((*model, "columns")):
            if inherits(file, entry, str(column.get("name"))):
                parts[path] = column
    for top, data in parts.items():
        for path in _mentions(top, data, old):
            keys = [str(step) for step in path[3:] if isinstance(step, str)]
            key = next((k for k in keys if k not in ("tables", "versions", "config")), keys[-1])
            yield file.name, file.line_of(path), key


def _in_project_file(revision: Revision, node: Node, old: str) -> Iterator[_Found]:
    file = revision.workspace.yaml(PROJECT_FILE)
    for path, key, value in configs_of(file, node):
        if _config_mentions(key, node.config[key], old) and _config_mentions(key, value, old):
            yield PROJECT_FILE, file.line_of(path), key


def _in_config_block(node: Node, old: str, elsewhere: list[str]) -> Iterator[_Found]:
    """What the manifest has and no YAML explains. The simulation edits the configs it knows."""
    for key, value in node.config.items() if node.raw_code else ():
        is_open = key not in (*COLUMN_CONFIGS, *elsewhere, "column_types")
        if is_open and _config_mentions(key, value, old):
            yield node.path, None, key


def _config_mentions(key: str, value: Any, old: str) -> bool:
    return any(_mentions(("config",), {key: value}, old))


def _mentions(path: KeyPath, data: Any, old: str) -> Iterator[KeyPath]:
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _mentions((*path, index), item, old)
    elif isinstance(data, dict):
        parent = next(step for step in reversed(path) if isinstance(step, str))
        is_entry = parent in ("models", "seeds", "snapshots", "tables", "versions")
        has_settings = is_entry or "meta" in path
        has_settings |= parent in (*_OF_SETTINGS, *COLUMN_CONFIGS)
        passed = [*_NO_COLUMNS, *_FOLLOWED]
        passed += ["name"] if is_entry or parent == "constraints" else []
        if parent == "columns" and is_field(data):  # the `lat` of `geo.lat` is no column
            is_within = f"{data['name']}.".casefold().startswith(f"{old}.".casefold())
            passed += [] if is_within else ["name"]
        passed += ["expression"] if data.get("type") == "foreign_key" else []
        for key, value in data.items():
            if not has_settings and str(key).casefold() == old.casefold():
                yield (*path, key)
            elif key not in passed and parent != "column_types":
                yield from _mentions((*path, key), value, old)
    elif mentions(data, old):
        yield path
