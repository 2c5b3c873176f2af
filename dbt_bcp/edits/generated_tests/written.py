"""The generated tests that a project's files hold now. It needs no manifest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec import Struct

from dbt_bcp.edits.generated_tests.singular import stamp_of
from dbt_bcp.edits.generated_tests.stamp import Stamp, stamp_in
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.properties import all_tests
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import ORIGINS
from dbt_bcp.project.project import Project


class WrittenTest(Struct, frozen=True):
    """A generated test in a YAML file."""

    name: str
    path: KeyPath  # of the list item
    kind: str
    stamp: Stamp


def _refuse_hidden_keys(file: YamlFile) -> None:
    """Git merges two new `columns:` of one entry without a conflict, and dbt reads the last."""
    for first, last in file.repeated_keys():
        if first.key and any(ORIGINS in file.text[each.start : each.end] for each in (first, last)):
            one, other = (file.text.count("\n", 0, each.start) + 1 for each in (first, last))
            raise BcpError(
                f"{file.name} has `{first.key.value}` twice in one entry, at lines {one} and "
                f"{other}, and dbt reads only the last. Delete the one with just generated tests"
            )


def written_in(file: YamlFile) -> Iterator[WrittenTest]:
    _refuse_hidden_keys(file)
    for path, item in all_tests(file):
        for kind, body in item.items() if len(item) == 1 else ():
            if isinstance(body, dict) and (stamp := stamp_in(body.get("config"))):
                yield WrittenTest(str(body.get("name")), path, kind, stamp)


def yaml_files(files: Workspace) -> list[str]:
    """Those in dbt's folders, and any other in which the manifest has seen an entry."""
    return files.editable([*files.described_in, *files.names(files.folders, ".yml", ".yaml")])


def stamped(files: Workspace, names: Iterable[str]) -> list[str]:
    """The files that may hold a generated test. No other needs to be valid."""
    return [name for name in names if files.mentions(name, ORIGINS)]


def singular_files(files: Workspace, project: Project) -> dict[str, Stamp]:
    names = stamped(files, files.names(project.test_paths, ".sql"))
    return {name: stamp for name in names if (stamp := stamp_of(files.text(name)))}
