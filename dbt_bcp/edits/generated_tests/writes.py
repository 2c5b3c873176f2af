"""The edits that bring a project's generated tests up to date."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

from msgspec import structs

from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.generated_tests.macros import update_macros
from dbt_bcp.edits.generated_tests.placement import missing_column, slot_for, tests_key_in
from dbt_bcp.edits.generated_tests.pruning import ADDED, OWN_YAML, remove_tests
from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest, singular_path
from dbt_bcp.edits.generated_tests.repairs import repaired
from dbt_bcp.edits.generated_tests.singular import restamped, singular_text, states
from dbt_bcp.edits.generated_tests.stamp import Stamp, without_defaults
from dbt_bcp.edits.generated_tests.written import (
    WrittenTest,
    singular_files,
    stamped,
    written_in,
    yaml_files,
)
from dbt_bcp.edits.generated_tests.yaml_form import meaning, tests_key, yaml_data
from dbt_bcp.edits.yaml.edit import Append, Replace, YamlEdit
from dbt_bcp.edits.yaml.properties import all_entries, entry_of
from dbt_bcp.edits.yaml.style import Commented, Compact
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project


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
        self._files = files = repaired(project)
        self._yaml = yaml_files(files)
        self._stamped = stamped(files, self._yaml)
        self._singular = singular_files(files, project)

    def plan(self, tests: list[RenderedTest]) -> tuple[FileEdit, ...]:
        before = self._stamps()
        left = {name: stamp.outside(self._stays, self._project) for name, stamp in before.items()}
        others = {name: stamp for name, stamp in left.items() if stamp}
        tests = [self._joined(t, before.get(t.name), others.pop(t.name, None)) for t in tests]
        nodes = {test.node.unique_id: test.node for test in tests if not test.needs_own_file}
        homes = {unique_id: self._yaml_file_of(node) for unique_id, node in nodes.items()}
        by_file: dict[str | None, list[RenderedTest]] = defaultdict(list)
        for test in tests:
            by_file[None if test.needs_own_file else homes[test.node.unique_id]].append(test)
        singular = by_file.pop(None, [])
        for name in sorted({*self._stamped, *filter(None, by_file)}):
            singular += self._update_yaml(name, by_file[name], others)
        self._update_singular(singular, others)
        update_macros(self._files, self._project)
        return self._files.edits()

    def _stamps(self) -> dict[str, Stamp]:
        """What earlier runs wrote, by test name."""
        stamps = {PurePosixPath(name).stem: stamp for name, stamp in self._singular.items()}
        for name in self._stamped:
            stamps |= {test.name: test.stamp for test in written_in(self._files.yaml(name))}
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
        if any(files.content(name) is None and not name.endswith(OWN_YAML) for name in declared):
            raise BcpError(
                f"{node.yaml_path}, which describes {node.label}, is gone. Run dbt compile"
            )
        return None  # it has no entry, or Jinja computes its name

    def _update_yaml(
        self, name: str, tests: list[RenderedTest], others: Mapping[str, Stamp]
    ) -> list[RenderedTest]:
        """Returns the tests for which the file has no safe place."""
        files, project = self._files, self._project
        files.edit(name, _new_columns(files.yaml(name), tests, project))
        file = files.yaml(name)
        written = list(written_in(file))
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
            elif meaning(file.get(old.path), project) != meaning(data, project):
                changes.append(Replace(old.path, data))
        for old in written:
            if (stamp := others.get(old.name)) and stamp != old.stamp:
                changes.append(_restamping(file, old, stamp, project))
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
        for test in written_in(files.yaml(name)):
            if (test.path[:-2], test.name) in missing:
                missing.remove((test.path[:-2], test.name))
            elif test.name not in others:
                stale.append(test.path)
        remove_tests(files, name, stale)

    def _update_singular(self, tests: list[RenderedTest], others: Mapping[str, Stamp]) -> None:
        files, project = self._files, self._project
        missing = {test.name: test for test in tests}
        for name, old in self._singular.items():
            stem = PurePosixPath(name).stem
            if test := missing.pop(stem, None):
                if not states(files.text(name), test, project):
                    files.regenerate(name, singular_text(test, project))
            elif stem not in others:
                files.delete(name)
            elif others[stem] != old:
                files.regenerate(name, restamped(files.text(name), others[stem], project))
        for name in files.names(project.test_paths, ".sql") if missing else ():
            if PurePosixPath(name).stem in missing:  # dbt refuses two, in whichever folders
                raise BcpError(
                    f"{name} exists, and dbt-bcp does not recognise it as its own. Rename it"
                )
        for stem, test in missing.items():
            text = singular_text(test, project)
            files.create(files.name(singular_path(stem, project)), text.encode())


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


def _restamping(file: YamlFile, test: WrittenTest, stamp: Stamp, project: Project) -> Replace:
    """For a test that this run has not derived, and whose rule stays as it is written."""
    path = (*test.path, test.kind, "config")
    others = {key: value for key, value in file.get(path).items() if key not in stamp.config}
    config = without_defaults({**others, **stamp.config}, project)
    return Replace(path, {**config, "meta": Compact(config["meta"])})


def _usual_key(file: YamlFile, project: Project) -> str:
    keys = {tests_key_in(entry) for _, entry in all_entries(file)}
    return "tests" if keys - {None} == {"tests"} else tests_key(project)
