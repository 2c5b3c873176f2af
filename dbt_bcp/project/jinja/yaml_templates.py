"""The config that a schema.yml states in Jinja. The manifest has it only rendered."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

from msgspec import structs

from dbt_bcp.errors import BcpError
from dbt_bcp.project.artifacts import Json, mapping, mappings, text
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.files import read_yaml
from dbt_bcp.project.nodes import DataTest, Node, templates_in
from dbt_bcp.project.paths import readable_path
from dbt_bcp.project.project import Project

_R = TypeVar("_R", bound=Node | DataTest)
_Entries = dict[
    tuple[str | None, str | None], list[Json]
]  # by a source's name, if any, and its own

_JINJA = re.compile(rb"\{\{(?!-?\s*(?:doc|ref|source)\s*\()|\{%")
# A test may have these beside its arguments, outside `config`.
_OF_A_TEST = ("enabled", "severity", "where", "limit", "warn_if", "error_if", "fail_calc")


def with_yaml_templates(project: Project) -> Project:
    """Sets `yaml_templates` on each node and test that has any."""
    files = _Files(project)
    return structs.replace(
        project,
        nodes=files.completed(project.nodes),
        tests=files.completed(project.tests),
        disabled=files.completed(project.disabled),
    )


class _Files:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._read: dict[tuple[str, str], _Entries] = {}

    def completed(self, resources: Mapping[str, _R]) -> dict[str, _R]:
        found = dict(resources)
        for uid, resource in resources.items():
            pairs = (pair for config in self._configs(resource) for pair in config.items())
            if templates := {key: value for key, value in pairs if any(templates_in(value))}:
                found[uid] = structs.replace(resource, yaml_templates=templates)
        return found

    def _configs(self, resource: Node | DataTest) -> Iterator[Json]:
        if isinstance(resource, Node):
            entries = self._entries(resource, resource.yaml_package, resource.yaml_path)
            yield from (mapping(entry.get("config")) for entry in entries)
            return
        uid = resource.subject or ""
        subject = self._project.nodes.get(uid) or self._project.disabled.get(uid)
        if isinstance(subject, Node) and not resource.is_generated:
            for entry in self._entries(subject, resource.package, resource.path):
                yield from _test_configs(entry, resource)
        elif not resource.generic:
            yield from self._of_singular(resource)

    def _of_singular(self, test: DataTest) -> Iterator[Json]:
        entries = self._file(test.package, test.yaml_path).get((None, test.name), ())
        return (mapping(entry.get("config")) for entry in entries)

    def _entries(self, node: Node, package: str | None, path: str | None) -> list[Json]:
        """The node's own, after its source's and before its version's."""
        entries = self._file(package, path).get((node.source_name, node.name), [])
        versions = (each for entry in entries for each in mappings(entry.get("versions")))
        return [*entries, *(each for each in versions if text(each.get("v")) == node.version)]

    def _file(self, package: str | None, path: str | None) -> _Entries:
        if not (package and path):
            return {}
        if (package, path) not in self._read:
            self._read[package, path] = _by_name(self._parsed(package, path))
        return self._read[package, path]

    def _parsed(self, package: str, relative: str) -> Json:
        path = readable_path(self._project, package, relative)
        try:
            if path and _JINJA.search(path.read_bytes()):
                return mapping(read_yaml(path, unique_keys=False))
        except (OSError, BcpError, RecursionError):
            pass  # it changed after the compile, and dbt will say what is wrong with it
        return {}


def _by_name(file: Json) -> _Entries:
    found: _Entries = {}
    for section in ("models", "seeds", "snapshots", "data_tests"):
        for entry in mappings(file.get(section)):
            found[None, text(entry.get("name"))] = [entry]
    for source in mappings(file.get("sources")):
        for table in mappings(source.get("tables")):
            found[text(source.get("name")), text(table.get("name"))] = [source, table]
    return found


def _test_configs(entry: Json, test: DataTest) -> Iterator[Json]:
    """Of tests that differ only in their arguments, each gets the templates of all."""
    column = unquoted(test.column_name or "").casefold()
    columns = mappings(entry.get("columns"))
    for owner in (
        entry,
        *(c for c in columns if unquoted(str(c.get("name"))).casefold() == column),
    ):
        for item in mappings(owner.get("data_tests") or owner.get("tests")):
            kind, body = (item["test_name"], item) if "test_name" in item else _only_pair(item)
            is_named_so = body.get("name", test.name) == test.name
            if str(kind).rpartition(".")[2] == test.generic and is_named_so:
                yield {key: body[key] for key in _OF_A_TEST if key in body}
                yield mapping(body.get("config"))


def _only_pair(item: Json) -> tuple[str, Json]:
    return next(((kind, mapping(body)) for kind, body in item.items()), ("", {}))
