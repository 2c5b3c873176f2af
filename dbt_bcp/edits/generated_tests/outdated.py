"""The edits since the compile that could change which tests are generated."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from dbt_bcp.edits.generated_tests.repairs import repaired
from dbt_bcp.edits.generated_tests.stamp import stamp_in
from dbt_bcp.edits.skip_tags import is_as_compiled
from dbt_bcp.edits.unparsed import unparsed
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.edits.yaml.properties import SECTIONS, TEST_KEYS, entry_with_tests, tests_of
from dbt_bcp.errors import BcpError
from dbt_bcp.project.artifacts import mapping, mappings
from dbt_bcp.project.nodes import ORIGINS, CodeResource, DataTest, Node
from dbt_bcp.project.parse_cache import ParsedFile, parsed_files
from dbt_bcp.project.project import Project
from dbt_bcp.project.project_file import PROJECT_FILE
from dbt_bcp.project.resources import Macro, macro_closure
from dbt_bcp.project.staleness import changed_code, is_newer

_Key = tuple[str | None, str]  # a source's name or None, and the node's name
_READS_A_NODE = re.compile(r"\b(?:ref|source)\s*\(")
_IGNORED = ("description", "docs", "loaded_at_field_present")  # dbt adds the last as it reads


def refuse_outdated(
    project: Project,
    node_ids: Collection[str],
    is_whole: bool,
    consequence: str = "nothing was written",
) -> None:
    """`node_ids` are all that the selected tests read. In a whole run, any new test counts too."""
    files, parsed = repaired(project), parsed_files(project)
    nodes = [project.nodes[unique_id] for unique_id in node_ids]
    tests = [
        test
        for test in project.tests.values()
        if not test.is_generated and any(parent in node_ids for parent in test.depends_on)
    ]
    code: list[CodeResource] = [*nodes, *(test for test in tests if not test.generic)]
    macros = _macros_of(project, [*nodes, *tests])
    changed = changed_code(project, [*code, *macros])
    if parsed:
        changed.update(_changed_properties(files, parsed, nodes, is_whole))
        changed.update(_new_code(project, files, parsed, macros, is_whole))
        if not is_as_compiled(project, files, parsed[PROJECT_FILE]):
            changed.add(PROJECT_FILE)
    else:
        changed.update(test.path for test in tests if _is_gone(project, files, test))
    if changed:
        raise BcpError(
            f"{_some(changed)} changed since the compile, so {consequence}. "
            f"Run `dbt compile`, then this again.{''.join(_orphans(project, files, changed))}"
        )


def _some(names: Collection[str]) -> str:
    first, *others = sorted(names)
    return f"{first} and {len(others)} more" if others[2:] else ", ".join([first, *others])


def _macros_of(project: Project, resources: list[CodeResource]) -> list[Macro]:
    """dbt does not record a macro that is passed as a value, so any that is named counts."""
    called = macro_closure(project.macros, (name for each in resources for name in each.macros))
    own = [macro for macro in project.macros.values() if macro.package == project.name]
    edited = changed_code(project, own)
    texts = [*(each.raw_code for each in resources), *(macro.code for macro in called)]
    named = (m for m in own if m.path in edited and any(m.name in text for text in texts))
    return [*called, *named]


def _changed_properties(
    files: Workspace,
    parsed: Mapping[str, ParsedFile],
    nodes: Iterable[Node],
    is_whole: bool,
) -> Iterator[str]:
    """Entries are compared across files, so one that only moved is unchanged."""
    old: dict[_Key, tuple[str, Any]] = {}
    new: dict[_Key, tuple[str, Any]] = {}
    known = (name for name in parsed if name.endswith((".yml", ".yaml")) and name != PROJECT_FILE)
    for name in (*known, *unparsed(files, parsed, files.folders, ".yml", ".yaml")):
        if name in parsed and parsed[name].matches(files.content(name) or b""):
            continue
        before = [parsed[name].data] if name in parsed else []
        for entries, documents in ((old, before), (new, files.yaml(name).documents)):
            entries.update((key, (name, entry)) for key, entry in _entries(documents))
    read = {(node.source_name, node.name) for node in nodes}
    for key in old.keys() | new.keys():
        (was_in, was), (is_in, now) = old.get(key, ("", {})), new.get(key, ("", {}))
        if was != now and (key in read or (is_whole and _has_tests(now))):
            yield is_in or was_in


def _entries(documents: list[Any]) -> Iterator[tuple[_Key, Any]]:
    for document in documents:
        for section in SECTIONS:
            for entry in mappings(mapping(document).get(section)):
                name = str(entry.get("name"))
                if section != "sources":
                    yield (None, name), _essence({**entry, "name": None})
                for table in mappings(entry.get("tables")):
                    yield (name, str(table.get("name"))), _essence({**entry, "tables": [table]})


def _essence(entry: dict[str, Any]) -> dict[str, Any]:
    """An entry without its prose, and without what `--write` adds and removes."""
    kept = {key: value for key, value in entry.items() if key not in _IGNORED}
    for key in ("tables", "versions", "columns"):
        kept[key] = [_essence(item) for item in mappings(kept.get(key))]
    kept["columns"] = [column for column in kept["columns"] if column.keys() - {"name", "quote"}]
    for key in TEST_KEYS:
        if isinstance(tests := kept.get(key), list):
            kept[key] = [test for test in tests if not _is_generated(test)]
    return {key: value for key, value in kept.items() if value not in (None, [])}


def _is_generated(test: Any) -> bool:
    return any(stamp_in(mapping(body).get("config")) for body in mapping(test).values())


def _has_tests(essence: dict[str, Any]) -> bool:
    below = (item for key in ("tables", "versions", "columns") for item in essence.get(key, ()))
    return any(key in essence for key in (*TEST_KEYS, "constraints")) or any(map(_has_tests, below))


def _new_code(
    project: Project,
    files: Workspace,
    parsed: Collection[str],
    macros: list[Macro],
    is_whole: bool,
) -> Iterator[str]:
    """New singular tests, and new macros that take the place of one in use."""
    names = {macro.name.removeprefix("test_") for macro in macros}
    for name in unparsed(files, parsed, (*project.macro_paths, *project.test_paths), ".sql"):
        if defined := files.macros_in(name):
            if not names.isdisjoint(each.removeprefix("test_") for each in defined):
                yield name
        elif is_whole and _READS_A_NODE.search(text := files.text(name)) and ORIGINS not in text:
            yield name


def _is_gone(project: Project, files: Workspace, test: DataTest) -> bool:
    """Whether a generic test has left its column. The manifest alone tells no more than that."""
    node = project.nodes.get(test.subject or "")
    if not node or project.is_installed(test.package) or not is_newer(project, test.path):
        return False
    file = files.yaml(test.path)
    return entry_with_tests(file, node) is not None and not any(tests_of(file, node, test))


def _orphans(project: Project, files: Workspace, changed: Collection[str]) -> Iterator[str]:
    """Generated tests on a model that is gone make dbt warn, which `--warn-error` makes fatal."""
    for node in project.nodes.values():
        if node.path in changed and not node.is_raw and files.content(node.path) is None:
            holders = [
                name
                for name in files.names(files.folders, ".yml", ".yaml", ".sql")
                if files.mentions(name, ORIGINS) and files.mentions(name, node.name)
            ]
            if holders:
                yield (
                    f" {PurePosixPath(node.path).name} is gone: if dbt objects to the generated "
                    f"tests in {_some(holders)}, first run `dbt-bcp propagate --remove`."
                )
