"""The YAML files that were edited since the compile. The manifest has no checksums of them."""

from __future__ import annotations

from collections.abc import Iterator

from dbt_bcp.edits.files import read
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
