"""Whether a manifest still describes the project's files."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from dbt_bcp.project.nodes import CodeResource, Node
from dbt_bcp.project.project import Project
from dbt_bcp.project.resources import Macro


def is_unchanged(resource: CodeResource | Macro, content: bytes) -> bool:
    """Whether a file's content is what dbt compiled. Line ends and a BOM make no difference."""
    if isinstance(resource, Node) and resource.checksum in (
        hashlib.sha256(content.strip()).hexdigest(),
        hashlib.sha256(content).hexdigest(),
    ):
        return True
    current = _plain(content.decode(errors="replace"))
    if isinstance(resource, Macro):
        return _plain(resource.code) in current
    if isinstance(resource, Node) and resource.resource_type == "snapshot":
        return _plain(resource.raw_code) in current  # one block of its file
    return _plain(resource.raw_code) == current


def changed_files(project: Project) -> list[str]:
    """The code files that were edited, removed or added since the compile."""
    if project.root is None:
        return []
    singular = (t for t in project.tests.values() if not t.generic and not t.is_generated)
    resources: list[CodeResource | Macro] = [*project.nodes.values(), *singular]
    resources += project.macros.values()
    known = {resource.path for resource in resources if resource.package == project.name}
    return sorted(changed_code(project, resources).union(_new_models(project, known)))


def changed_code(project: Project, resources: Iterable[CodeResource | Macro]) -> set[str]:
    """The files that do not hold the code of these resources any more."""
    changed, folders = set(), _edited_packages(project)
    for resource in resources:
        is_edited = resource.package in folders and resource.path.endswith((".sql", ".py"))
        if project.root is None or not is_edited:
            continue
        relative = folders[resource.package] + resource.path
        path = project.root / relative
        try:
            if not path.is_file() or not is_unchanged(resource, path.read_bytes()):
                changed.add(relative)
        except (OSError, ValueError):
            changed.add(relative)
    return changed


def _edited_packages(project: Project) -> dict[str, str]:
    """The folder of the root project, and of each local package, which dbt installs as a link."""
    installed = (project.root / project.packages_path).glob("*") if project.root else ()
    links = (path.name for path in installed if path.is_symlink() and path.is_dir())
    return {**{name: f"{project.packages_path}/{name}/" for name in links}, project.name: ""}


def is_newer(project: Project, relative: str) -> bool:
    """Whether a file was saved, or checked out, after the manifest was written."""
    if project.root is None or project.manifest_path is None:
        return False
    try:
        return (project.root / relative).stat().st_mtime > project.manifest_path.stat().st_mtime
    except (OSError, ValueError):
        return False


def _new_models(project: Project, known: set[str]) -> Iterator[str]:
    """An unknown file that is older than the manifest is disabled, or in `.dbtignore`."""
    if project.root is None or project.manifest_path is None:
        return
    try:
        compiled_at = project.manifest_path.stat().st_mtime
    except OSError:  # a server outlives `dbt clean`
        return
    for folder in project.model_paths:
        for parent, _, names in os.walk(project.root / folder):
            if not Path(parent).is_relative_to(project.root):
                continue
            prefix = Path(parent).relative_to(project.root).as_posix()
            for name in names:  # as text: a `Path` for each file costs more than all the rest
                relative = f"{prefix}/{name}".removeprefix("./")
                if relative in known or name.startswith((".", "#", "~")):
                    continue
                path = Path(parent, name) if name.endswith((".sql", ".py")) else None
                if path and path.is_file() and path.stat().st_mtime > compiled_at:
                    yield relative


def _plain(code: str) -> str:
    return code.lstrip("\ufeff").replace("\r\n", "\n").strip()
