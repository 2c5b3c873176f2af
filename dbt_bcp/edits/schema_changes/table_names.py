"""A table's new name: in the warehouse alone, or in every `ref()` and `source()` too."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.edit import Append, Replace
from dbt_bcp.edits.yaml.properties import entry_of
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.messages import ResolvedEvent
from dbt_bcp.evolution.results import ManualEdit
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project


def rename_table(
    project: Project, change: ResolvedEvent, keeps_name: bool, workspace: Workspace
) -> Iterator[ManualEdit]:
    node, new = change.node, change.spelling
    try:
        if project.is_installed(node.package):
            is_done = False
        else:
            is_done = (_set_warehouse_name if keeps_name else _rename_everywhere)(
                project, node, new, workspace
            )
    except BcpError:
        is_done = False
    if not is_done:
        setting = "identifier" if node.source_name else "alias"
        instruction = f"set its {setting} to {new}" if keeps_name else str(change.event)
        yield ManualEdit(unique_id=node.unique_id, file=node.path, instruction=instruction)


def _set_warehouse_name(project: Project, node: Node, new: str, workspace: Workspace) -> bool:
    """Sets a source's `identifier` or a model's `alias`. False if a person must do it."""
    if node.source_name and node.yaml_path:
        name = workspace.name(node.yaml_path)
        path = entry_of(workspace.yaml(name), node)
        stated = workspace.yaml(name).get((*path, "identifier")) if path else None
        if path is None or "{" in str(stated):
            return False
        edit = Replace((*path, "identifier"), new) if stated else Append(path, {"identifier": new})
        workspace.edit(name, [edit])
        return True
    if node.resource_type != "model" or node.language != "sql" or node.config.get("alias"):
        return False
    name = workspace.name(node.path)
    workspace.write(name, f"{{{{ config(alias='{new}') }}}}\n{workspace.text(name)}")
    return True


def _rename_everywhere(project: Project, node: Node, new: str, workspace: Workspace) -> bool:
    """Renames the entry, the file and each reference. False if a person has more to do."""
    if node.resource_type == "snapshot" or node.version:
        return False
    if node.yaml_path and not project.is_installed(node.yaml_package):
        name = workspace.name(node.yaml_path)
        if (path := entry_of(workspace.yaml(name), node)) is None:
            return False
        workspace.edit(name, [Replace((*path, "name"), new)])
    quote = r"""\\?['"]{1,2}"""
    scope = rf"{quote}{re.escape(node.source_name or node.package)}{quote}\s*,\s*"
    callee = rf"source\(\s*{scope}" if node.source_name else rf"ref\(\s*(?:{scope})?"
    call = re.compile(rf"(\b{callee}{quote}){re.escape(node.name)}(?={quote}\s*\))".encode())
    tested = re.compile(rf"(?m)^(\s*(?:- )?model: *['\"]?){re.escape(node.name)}\b(?!\.)".encode())
    folders = (*project.model_paths, *project.macro_paths, *project.test_paths)
    folders += (*project.seed_paths, *project.snapshot_paths, "analyses")
    has_unit_tests = {t.path for t in project.unit_tests.values() if t.model == node.unique_id}
    for name in workspace.names(folders, ".sql", ".py", ".yml", ".yaml"):
        content = workspace.content(name) or b""
        edited = call.sub(rb"\g<1>" + new.encode(), content)
        if name in has_unit_tests:
            edited = tested.sub(rb"\g<1>" + new.encode(), edited)
        if edited != content:
            workspace.overwrite(name, edited)
    if not node.source_name:
        old = workspace.name(node.path)
        folder, _, file = old.rpartition("/")
        moved = f"{folder}/{new}.{file.rpartition('.')[2]}"
        workspace.overwrite(moved, workspace.content(old) or b"")
        workspace.delete(old)
    settings = [workspace.content(name) or b"" for name in ("dbt_project.yml", "dbt_bcp.yml")]
    configured = re.compile(rf"(?m)\b{re.escape(node.label)}['\"]?\s*:".encode())
    return not any(map(configured.search, settings))
