"""The YAML files that were edited since the compile. The manifest has no checksums of them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from dbt_bcp.edits.files import read
from dbt_bcp.project.project import Project


def changed_yaml(project: Project) -> Iterator[str]:
    """Those newer than the manifest, of whose content dbt's parse cache has no checksum."""
    if project.root is None or project.manifest_path is None or not project.manifest_path.is_file():
        return
    compiled_at = project.manifest_path.stat().st_mtime
    paths = {node.yaml_path for node in project.nodes.values() if node.yaml_package == project.name}
    for resources in (project.tests, project.unit_tests, project.semantic_models, project.metrics):
        paths.update(each.path for each in resources.values() if each.package == project.name)
    files = {p: project.root / p for p in paths if p and p.endswith((".yml", ".yaml"))}
    newer = [
        p for p, file in files.items() if file.is_file() and file.stat().st_mtime > compiled_at
    ]
    if newer and (cache := read(project.manifest_path.with_name("partial_parse.msgpack"))):
        for path in sorted(newer):
            if not any(checksum in cache for checksum in _checksums(read(files[path]) or b"")):
                yield path


def _checksums(content: bytes) -> Iterator[bytes]:
    """As dbt's versions take them, and whichever line ends git has given the file since."""
    plain = content.replace(b"\r\n", b"\n")
    for text in (content, plain, plain.replace(b"\n", b"\r\n")):
        for form in (text, text.strip(), b" ".join(text.split())):
            yield hashlib.sha256(form).hexdigest().encode()
