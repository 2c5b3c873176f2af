"""The changes since the compile that only dbt's parse cache shows: edited YAML, and new files."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.edits.files import read
from dbt_bcp.edits.unparsed import unparsed
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.project.parse_cache import parsed_files
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE
from dbt_bcp.project.staleness import is_newer


def changed_yaml(project: Project) -> Iterator[str]:
    """Those newer than the manifest, whose content is not what dbt's parse cache records."""
    if project.root is None:
        return
    paths = {node.yaml_path for node in project.nodes.values() if node.yaml_package == project.name}
    for resources in (project.tests, project.unit_tests, project.semantic_models, project.metrics):
        paths.update(each.path for each in resources.values() if each.package == project.name)
    names = (path for path in (*paths, PROJECT_FILE) if path and path.endswith((".yml", ".yaml")))
    newer = sorted(name for name in names if is_newer(project, name))
    parsed = parsed_files(project) if newer else {}
    for name in newer:
        if name in parsed and not parsed[name].matches(read(project.root / name) or b""):
            yield name


def new_files(project: Project) -> Iterator[str]:
    """A new test, snapshot or YAML file may read the column, and the manifest lacks it."""
    if parsed := parsed_files(project):
        files = Workspace(project)
        found = unparsed(files, parsed, files.folders, ".yml", ".yaml", ".sql")
        yield from (name for name in found if is_newer(project, name))
