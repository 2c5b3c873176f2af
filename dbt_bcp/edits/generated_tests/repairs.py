"""Mends what the tool wrote where it keeps dbt from parsing, and so from making a manifest.

What is mended parses, and may be out of date. The next `--write` sees to that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.generated_tests.macros import has_broken_macros, update_macros
from dbt_bcp.edits.generated_tests.pruning import OWN_YAML, removals, remove_tests, without_tests
from dbt_bcp.edits.generated_tests.singular import stamp_of
from dbt_bcp.edits.generated_tests.written import stamped, written_in, yaml_files
from dbt_bcp.edits.skip_tags import untagged
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.properties import SECTIONS
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.project.jinja.parser import parse_template
from dbt_bcp.project.merge_conflicts import sides_of
from dbt_bcp.project.nodes import ORIGINS
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE


def repairs(project: Project) -> tuple[FileEdit, ...]:
    """The edits that let dbt compile, and no others."""
    files = repaired(project)
    if has_broken_macros(files, project):
        update_macros(files, project)
    return files.edits()


def repaired(project: Project) -> Workspace:
    """The files to plan further edits from. The macros are left to follow those edits."""
    files = Workspace(project)
    names = yaml_files(files)
    for name in stamped(files, files.names(project.test_paths, ".sql")):
        _settle_singular(files, name)
    for name in stamped(files, names):
        if sides := _sides_alike(files, name, without_tests):
            files.settle(name, sides[0].content)
    for name in files.editable([PROJECT_FILE]):
        # The other side may have taken a tag off a test that can fail, so every test runs again.
        if sides := _sides_alike(files, name, untagged):
            files.settle(name, untagged(sides[0]))
    for name in stamped(files, names):
        if PurePosixPath(name).name == OWN_YAML:
            _remove_second_entries(files, name, names)
    return files


def _settle_singular(files: Workspace, name: str) -> None:
    """Unless one side has made the test its own. Git may have mixed the two beyond reading."""
    sides = sides_of(files.content(name) or b"")
    if sides and all(ORIGINS.encode() in side or not side.strip() for side in sides):
        texts = {side: side.decode("utf-8-sig", "replace").replace("\r\n", "\n") for side in sides}
        whole = (side for side, text in texts.items() if stamp_of(text) and parse_template(text))
        files.settle(name, next(whole, None))


def _sides_alike(
    files: Workspace, name: str, users_part: Callable[[YamlFile], bytes]
) -> list[YamlFile]:
    """The sides of a file's merge conflict, if they differ only in what the tool wrote."""
    with suppress(BcpError):
        sides = [YamlFile.parse(side, name) for side in sides_of(files.content(name) or b"")]
        if len(set(map(users_part, sides))) == 1:
            return sides
    return []


def _remove_second_entries(files: Workspace, name: str, names: list[str]) -> None:
    """dbt allows a model one entry, so one that holds only generated tests gives way."""
    file, tests = files.yaml(name), list[KeyPath]()
    written = [test.path for test in written_in(file)]
    for entry, model in _entries(file):
        holders = [files.yaml(other) for other in names if files.mentions(other, model)]
        has_twin = any(
            (path[1], each) == (entry[1], model) and (holder.name != name or path < entry)
            for holder in holders
            for path, each in _entries(holder)
        )
        own = [path for path in written if path[: len(entry)] == entry]
        if has_twin and any(len(edit.path) <= len(entry) for edit in removals(file, own)):
            tests += own
    remove_tests(files, name, tests)


def _entries(file: YamlFile) -> Iterator[tuple[KeyPath, str]]:
    for document in range(len(file.documents)):
        for section in SECTIONS:
            for path, entry in file.entries((document, section)):
                yield path, str(entry.get("name"))
