"""One generated test, and how it is written in YAML and as a singular test."""

from __future__ import annotations

from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from dbt_bcp.edits.generated_tests.stamp import Stamp
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import DerivedRule
from dbt_bcp.rules.render.dbt_test import DbtTest
from dbt_bcp.rules.render.jinja import escaped

OWN_YAML = "_dbt_bcp.yml"
OWN_FOLDER = "dbt_bcp"


class RenderedTest(Struct, frozen=True, kw_only=True):
    name: str
    node: Node
    derived: DerivedRule
    words: str
    generic: DbtTest
    stamp: Stamp
    # Relative to the root. Where anchors or versions rule out this YAML file, a singular test is
    # written instead.
    path: str

    @property
    def is_singular(self) -> bool:
        return self.path.endswith(".sql")

    @property
    def kind(self) -> str:
        """`singular`, or the name of a generic test."""
        return "singular" if self.is_singular else self.generic.kind

    @property
    def column(self) -> str | None:
        return self.generic.column

    @property
    def sql(self) -> str:
        """The query that finds its failures, as Jinja."""
        return self.generic.query

    @property
    def origins(self) -> tuple[str, ...]:
        return self.stamp.origins

    @property
    def catches(self) -> tuple[str, ...]:
        return self.stamp.catches


def path_for(node: Node, name: str, project: Project) -> str:
    if project.is_installed(node.yaml_package or node.package):
        return singular_path(name, project)
    return node.yaml_path or own_yaml_path(node)


def own_yaml_path(node: Node) -> str:
    """Where a node that no file describes gets its entry."""
    return str(PurePosixPath(node.path).parent / OWN_YAML)


def singular_path(name: str, project: Project) -> str:
    return str(PurePosixPath(next(iter(project.test_paths), "tests"), OWN_FOLDER, f"{name}.sql"))


def yaml_data(test: RenderedTest, project: Project, column_name: str | None = None) -> Any:
    """An item of `data_tests`. It needs `column_name` if it does not stand under its column."""
    body: dict[str, Any] = {"name": test.name}
    if project.dbt_version >= (1, 9):
        body["description"] = escaped(test.words)
    arguments = {"column_name": column_name} if column_name else {}
    arguments.update(test.generic.arguments)
    if arguments:
        body.update({"arguments": arguments} if project.nests_test_arguments else arguments)
    where = {"where": test.generic.where} if test.generic.where else {}
    return {test.generic.kind: {**body, "config": {**where, **test.stamp.config}}}


def tests_key(project: Project) -> str:
    return "data_tests" if project.dbt_version >= (1, 8) else "tests"
