"""A table's new name: in the warehouse alone, or in every `ref()` and `source()` too."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from dbt_bcp.edits.schema_changes.table_leftovers import table_leftovers
from dbt_bcp.edits.workspace import NameTakenError, Workspace
from dbt_bcp.edits.yaml.edit import Replace, assignments
from dbt_bcp.edits.yaml.properties import SECTIONS, entry_of
from dbt_bcp.edits.yaml.tree import KeyPath
from dbt_bcp.errors import BcpError
from dbt_bcp.evolution.messages import ResolvedEvent
from dbt_bcp.evolution.results import ManualEdit
from dbt_bcp.evolution.rewriting.placement import word
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.runs import RUN_MACRO_NAMES


def rename_table(
    project: Project, change: ResolvedEvent, keeps_name: bool, workspace: Workspace
) -> Iterator[ManualEdit]:
    """Raises `NameTakenError` if a file or an entry that dbt may not know of has the new name."""
    node, new = change.node, change.spelling
    try:
        if project.is_installed(node.package):
            is_done = False
        else:
            is_done = (_set_warehouse_name if keeps_name else _rename_everywhere)(
                project, node, new, workspace
            )
    except NameTakenError:
        raise
    except BcpError:
        is_done = False
    if not is_done:
        setting = "identifier" if node.source_name else "alias"
        instruction = f"set its {setting} to {new}" if keeps_name else str(change.event)
        yield ManualEdit(unique_id=node.unique_id, file=node.path, instruction=instruction)
    yield from table_leftovers(project, change, keeps_name, workspace)


def _set_warehouse_name(project: Project, node: Node, new: str, workspace: Workspace) -> bool:
    """Sets a source's `identifier` or a model's `alias`. False if a person must do it."""
    if node.source_name and node.yaml_path:
        name = workspace.name(node.yaml_path)
        path = entry_of(workspace.yaml(name), node)
        stated = workspace.yaml(name).get((*path, "identifier")) if path else None
        if path is None or "{" in str(stated):
            return False
        workspace.edit(name, assignments(workspace.yaml(name), path, {"identifier": new}))
        return True
    if node.resource_type != "model" or node.language != "sql" or node.config.get("alias"):
        return False
    name = workspace.name(node.path)
    return workspace.rewrite(name, partial(_with_first_line, f"{{{{ config(alias='{new}') }}}}"))


def _with_first_line(line: str, text: str) -> str:
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    return bom + line + ("\r\n" if "\r\n" in text else "\n") + text.removeprefix(bom)


def _holders(node: Node, new: str, workspace: Workspace) -> Iterator[str]:
    """The files that give the name to something else. The manifest's nodes omit the disabled."""
    wanted = new.casefold()
    block = re.compile(rf"(?i)\{{%[-+]?\s*snapshot\s+{re.escape(new)}\b")
    code = (
        [] if node.source_name else workspace.names(workspace.node_folders, ".sql", ".py", ".csv")
    )
    for name in code:
        is_named = PurePosixPath(name).stem.casefold() == wanted and name != node.path
        if is_named or (name.endswith(".sql") and block.search(workspace.text(name))):
            yield name
    for name in workspace.names(workspace.folders, ".yml", ".yaml"):
        if wanted not in workspace.text(name).casefold():
            continue
        file = workspace.yaml(name)
        lists: list[KeyPath] = [(0, section) for section in SECTIONS[1:]]
        if node.source_name:
            sources = file.entries((0, "sources"))
            lists = [(*path, "tables") for path, s in sources if s.get("name") == node.source_name]
        names = {str(entry.get("name")) for path in lists for _, entry in file.entries(path)}
        if wanted in map(str.casefold, names - {node.name}):
            yield name


def _rename_everywhere(project: Project, node: Node, new: str, workspace: Workspace) -> bool:
    """Renames the entry, the file and each reference. False if a person has more to do."""
    if node.resource_type == "snapshot" or node.version:
        return False
    for holder in _holders(node, new, workspace):
        raise NameTakenError(
            f"{node.label} cannot be renamed to {new}: {holder} already has that name. "
            "Rename or remove that first."
        )
    if not node.source_name and project.root and (project.root / node.path).is_symlink():
        return False  # moving the file would break the link
    if node.yaml_path and not project.is_installed(node.yaml_package):
        name = workspace.name(node.yaml_path)
        if (path := entry_of(workspace.yaml(name), node)) is None:
            return False
        workspace.edit(name, [Replace((*path, "name"), new)])
    quote = r"""\\?['"]{1,2}"""
    scope = rf"{quote}{re.escape(node.source_name or node.package)}{quote}\s*,\s*"
    callee = rf"source\s*\(\s*{scope}" if node.source_name else rf"ref\s*\(\s*(?:{scope})?"
    call = re.compile(rf"(\b{callee}{quote}){re.escape(node.name)}(?={quote}\s*,?\s*\))")
    prefix = node.unique_id.removesuffix(node.name)  # tests of a batch name it by its unique_id
    looked_up = rf"\b(?:{'|'.join(RUN_MACRO_NAMES)})\(\s*{quote}{re.escape(prefix)}"
    batch = re.compile(rf"({looked_up}){re.escape(node.name)}(?={quote}\s*\))")
    _rename_in_unit_tests(project, node, new, workspace)
    for name in workspace.names(workspace.folders, ".sql", ".py", ".yml", ".yaml"):
        for pattern in (call, batch):
            workspace.rewrite(name, partial(pattern.sub, lambda found: found[1] + new))
    if not node.source_name:
        old = workspace.name(node.path)
        workspace.move(old, str(PurePosixPath(old).with_stem(new)))
    settings = [workspace.content(name) or b"" for name in ("dbt_project.yml", "dbt_bcp.yml")]
    configured = re.compile(rf"(?m)\b{re.escape(node.label)}['\"]?\s*:".encode())
    hooks = workspace.text("dbt_project.yml")  # a hook or a variable may hold a `ref()`
    is_selected = word(node.name).search(workspace.text("selectors.yml"))
    return not (any(map(configured.search, settings)) or call.search(hooks) or is_selected)


def _rename_in_unit_tests(project: Project, node: Node, new: str, workspace: Workspace) -> None:
    tests = (test for test in project.unit_tests.values() if test.model == node.unique_id)
    paths = {test.path for test in tests if not project.is_installed(test.package)}
    for name in map(workspace.name, sorted(paths)):
        entries = workspace.yaml(name).entries((0, "unit_tests"))
        own = [path for path, entry in entries if entry.get("model") == node.name]
        workspace.edit(name, [Replace((*path, "model"), new) for path in own])
