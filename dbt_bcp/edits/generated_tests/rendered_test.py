"""One generated test, and the file that it belongs in."""

from __future__ import annotations

from pathlib import PurePosixPath

from msgspec import Struct, structs

from dbt_bcp.edits.generated_tests.stamp import Stamp
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import DerivedRule
from dbt_bcp.rules.render.dbt_test import DbtTest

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
    needs_own_file: bool = False  # even if some file has come to describe its node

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


def in_own_file(test: RenderedTest, project: Project) -> RenderedTest:
    return structs.replace(test, path=singular_path(test.name, project), needs_own_file=True)


def singular_path(name: str, project: Project) -> str:
    return str(PurePosixPath(next(iter(project.test_paths), "tests"), OWN_FOLDER, f"{name}.sql"))
