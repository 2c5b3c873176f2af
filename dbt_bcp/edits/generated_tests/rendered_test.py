"""One generated test, and the file that it belongs in."""

from __future__ import annotations

from pathlib import PurePosixPath

from msgspec import Struct

from dbt_bcp.edits.generated_tests.stamp import Stamp
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import DerivedRule
from dbt_bcp.rules.render.dbt_test import DbtTest

OWN_YAML = "_dbt_bcp.yml"
OWN_FOLDER = "dbt_bcp"


class RenderedTest(Struct, frozen=True, kw_only=True):
    """A derived rule as a dbt test, with its name and its config."""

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


def path_for(node: Node, name: str, project: Project) -> str:
    if project.is_installed(node.yaml_package or node.package):
        return singular_path(name, project)
    return node.yaml_path or own_yaml_path(node)


def own_yaml_path(node: Node) -> str:
    """Where a node that no file describes gets its entry."""
    return str(PurePosixPath(node.path).parent / OWN_YAML)


def singular_path(name: str, project: Project) -> str:
    return str(PurePosixPath(next(iter(project.test_paths), "tests"), OWN_FOLDER, f"{name}.sql"))
