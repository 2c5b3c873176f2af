"""The edits that bring a project's generated tests up to date."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct, structs

from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.generated_tests.macros import update_macros
from dbt_bcp.edits.generated_tests.placement import missing_column, slot_for, tests_key_in
from dbt_bcp.edits.generated_tests.pruning import ADDED, removals
from dbt_bcp.edits.generated_tests.rendered_test import (
    OWN_YAML,
    RenderedTest,
    own_yaml_path,
    singular_path,
)
from dbt_bcp.edits.generated_tests.singular import restamped, singular_text, stamp_of
from dbt_bcp.edits.generated_tests.stamp import Stamp, stamp_in
from dbt_bcp.edits.generated_tests.yaml_form import tests_key, yaml_data
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.edit import Append, Replace, YamlEdit
from dbt_bcp.edits.yaml.properties import all_entries, all_tests, entry_of
from dbt_bcp.edits.yaml.style import Commented
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import ORIGINS, Node
from dbt_bcp.project.project import Project

_NEW_YAML = """\
# Written by dbt-bcp for what no other file describes. dbt allows a model only one entry,
# so add your own descriptions and tests here, or move the whole entry to another file.
version: 2
"""


class _Written(Struct, frozen=True):
    """A generated test that a YAML file holds now."""

    name: str
    path: KeyPath  # of the list item
    kind: str
    stamp: Stamp


def plan_writes(
    project: Project,
    tests: Iterable[RenderedTest],
    owned: frozenset[str] | None = None,
    left_alone: frozenset[str] = frozenset(),
) -> tuple[FileEdit, ...]:
    """No edits means that the files are up to date.

    `owned` names the origins that this run has selected, or is None for all. What earlier runs
    wrote for other origins stays, and so does what they wrote for those `left_alone`.
    """

    def stays(origin: str) -> bool:
        return origin in left_alone or (owned is not None and origin not in owned)

    return _Planner(project, stays, left_alone).plan(list(tests))


class _Planner:
    def __init__(
        self, project: Project, stays: Callable[[str], bool], left_alone: frozenset[str]
    ) -> None:
        self._project, self._stays, self._left_alone = project, stays, left_alone
        self._files = files = Workspace(project)
        # The manifest also knows the files behind a link to a folder.
        declared = [
            node.yaml_path
            for node in project.nodes.values()
            if node.yaml_path and not project.is_installed(node.yaml_package)
        ]
        self._yaml = files.editable([*declared, *files.names(files.folders, ".yml", ".yaml")])
        self._stamped = [name for name in self._yaml if files.mentions(name, ORIGINS)]
        self._singular = {
            name: stamp
            for name in files.names(project.test_paths, ".sql")
            if files.mentions(name, ORIGINS) and (stamp := stamp_of(files.text(name)))
        }

    def plan(self, tests: list[RenderedTest]) -> tuple[FileEdit, ...]:
        before = self._stamps()
        left = {name: stamp.outside(self._stays, self._project) for name, stamp in before.items()}
        others = {name: stamp for name, stamp in left.items() if stamp}
        tests = [self._joined(t, before.get(t.name), others.pop(t.name, None)) for t in tests]
        nodes = {test.node.unique_id: test.node for test in tests if not test.is_singular}
        yaml_files = {unique_id: self._yaml_file_of(node) for unique_id, node in nodes.items()}
        by_file: dict[str | None, list[RenderedTest]] = defaultdict(list)
        for test in tests:
            by_file[yaml_files.get(test.node.unique_id)].append(test)
        singular = by_file.pop(None, [])
        for name in sorted({*self._stamped, *filter(None, by_file)}):
            singular += self._update_yaml(name, by_file[name], others)
        self._update_singular(singular, others)
        update_macros(self._files, self._project, self._yaml)
        return self._files.edits()

    def _stamps(self) -> dict[str, Stamp]:
        """What earlier runs wrote, by test name."""
        stamps = {PurePosixPath(name).stem: stamp for name, stamp in self._singular.items()}
        for name in self._stamped:
            stamps |= {test.name: test.stamp for test in _written(self._files.yaml(name))}
        return stamps

    def _joined(
        self, test: RenderedTest, before: Stamp | None, other: Stamp | None
    ) -> RenderedTest:
        """The test with the origins that stay, and still catching those that are left alone."""
        caught = self._left_alone.intersection(before.catches if before else ())
        catching = Stamp(test.stamp.severity, (), tuple(caught)) if caught else None
        return structs.replace(test, stamp=test.stamp.joined(other).joined(catching))

    def _yaml_file_of(self, node: Node) -> str | None:
        """The file with the node's entry, which may have moved since dbt last looked."""
        files = self._files
        declared = [files.name(node.yaml_path)] if node.yaml_path else []
        for name in chain(declared, (n for n in self._yaml if files.mentions(n, node.name))):
            if entry_of(files.yaml(name), node):
                return name
        if node.source_name or node.version or not all(n.endswith(OWN_YAML) for n in declared):
            if declared and files.content(declared[0]) is None:
                raise BcpError(
                    f"{node.yaml_path}, which describes {node.label}, is gone. Run dbt compile"
                )
            return None  # Jinja computes its name, say
        return self._add_entry(node)

    def _add_entry(self, node: Node) -> str:
        """Gives a node that no file describes an entry in `_dbt_bcp.yml`, and returns that file."""
        files = self._files
        name, section = files.name(own_yaml_path(node)), f"{node.resource_type}s"
        if files.content(name) is None:
            files.create(name, b"")
            self._yaml.append(name)
        if not files.yaml(name).documents:
            files.rewrite(name, _with_new_yaml)
        entry = Commented({"name": node.name}, ADDED)
        files.edit(name, [_append(files.yaml(name), (0,), section, [entry])])
        return name

    def _update_yaml(
        self, name: str, tests: list[RenderedTest], others: Mapping[str, Stamp]
    ) -> list[RenderedTest]:
        """Returns the tests for which the file has no safe place."""
        files, project = self._files, self._project
        files.edit(name, _new_columns(files.yaml(name), tests, project))
        file = files.yaml(name)
        written = list(_written(file))
        present = {(test.path[:-2], test.name): test for test in reversed(written)}
        changes: list[YamlEdit] = []
        new: dict[KeyPath, list[Any]] = defaultdict(list)
        wanted, unplaced = set(), []
        for test, entry in _with_entries(file, tests):
            if (slot := slot_for(file, entry, test, project)) is None:
                unplaced.append(test)
                continue
            data = yaml_data(test, project, slot.column_name)
            wanted.add((slot.parent, test.name))
            if (old := present.get((slot.parent, test.name))) is None:
                new[slot.parent].append(data)
            else:
                changes += _updates(file, old.path, data)
        for old in written:
            if (stamp := others.get(old.name)) and stamp != old.stamp:
                config = (*old.path, old.kind, "config")
                changes += _updates(file, config, {**file.get(config), **stamp.config})
        usual_key = _usual_key(file, project)
        for parent, items in new.items():
            changes.append(
                _append(file, parent, tests_key_in(file.get(parent)) or usual_key, items)
            )
        files.edit(name, changes)
        self._remove_stale(name, wanted, others)
        return unplaced

    def _remove_stale(
        self, name: str, wanted: set[tuple[KeyPath, str]], others: Mapping[str, Stamp]
    ) -> None:
        files, stale, missing = self._files, [], set(wanted)
        for test in _written(files.yaml(name)):
            if (test.path[:-2], test.name) in missing:
                missing.remove((test.path[:-2], test.name))
            elif test.name not in others:
                stale.append(test.path)
        files.edit(name, removals(files.yaml(name), stale))
        if stale and files.text(name) == _NEW_YAML:
            files.delete(name)

    def _update_singular(self, tests: list[RenderedTest], others: Mapping[str, Stamp]) -> None:
        files = self._files
        texts = {test.name: singular_text(test) for test in tests}
        for name, old in self._singular.items():
            stem = PurePosixPath(name).stem
            if stem in texts:
                files.regenerate(name, texts.pop(stem))
            elif stem not in others:
                files.delete(name)
            elif others[stem] != old:
                files.regenerate(name, restamped(files.text(name), others[stem]))
        for name in files.names(self._project.test_paths, ".sql") if texts else ():
            if PurePosixPath(name).stem in texts:  # dbt refuses two, in whichever folders
                raise BcpError(
                    f"{name} exists, and dbt-bcp does not recognise it as its own. Rename it"
                )
        for stem, text in texts.items():
            files.create(files.name(singular_path(stem, self._project)), text.encode())


def _with_new_yaml(comments: str) -> str:
    newline = "\r\n" if "\r\n" in comments else "\n"
    gap = newline if comments.strip("\ufeff") and not comments.endswith("\n") else ""
    return comments + gap + _NEW_YAML.replace("\n", newline)


def _written(file: YamlFile) -> Iterator[_Written]:
    for path, item in all_tests(file):
        for kind, body in item.items() if len(item) == 1 else ():
            if isinstance(body, dict) and (stamp := stamp_in(body.get("config"))):
                yield _Written(str(body.get("name")), path, kind, stamp)


def _with_entries(
    file: YamlFile, tests: list[RenderedTest]
) -> Iterator[tuple[RenderedTest, KeyPath]]:
    for test in tests:
        entry = entry_of(file, test.node)
        assert entry is not None
        yield test, entry


def _new_columns(file: YamlFile, tests: list[RenderedTest], project: Project) -> list[YamlEdit]:
    columns: dict[KeyPath, dict[str, Commented]] = defaultdict(dict)
    for test, entry in _with_entries(file, tests):
        if column := missing_column(file, entry, test, project):
            columns[entry].setdefault(column["name"].casefold(), Commented(column, ADDED))
    return [_append(file, entry, "columns", [*new.values()]) for entry, new in columns.items()]


def _append(file: YamlFile, parent: KeyPath, key: str, items: list[Any]) -> YamlEdit:
    if key in (file.get(parent) or ()):
        return Append((*parent, key), items)
    return Append(parent, {key: items})


def _updates(file: YamlFile, path: KeyPath, data: Any) -> Iterator[YamlEdit]:
    """Replace only the values that differ, so that a formatter's work survives."""
    old = file.get(path)
    if isinstance(old, dict) and isinstance(data, dict) and old.keys() == data.keys():
        for key, value in data.items():
            yield from _updates(file, (*path, key), value)
    elif old != data:
        yield Replace(path, data)


def _usual_key(file: YamlFile, project: Project) -> str:
    keys = {tests_key_in(entry) for _, entry in all_entries(file)}
    return "tests" if keys - {None} == {"tests"} else tests_key(project)
