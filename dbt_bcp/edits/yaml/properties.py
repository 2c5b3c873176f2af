"""Where a node, its columns and their tests are in dbt's properties files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.project.columns import is_path, unquoted
from dbt_bcp.project.nodes import DataTest, Node

TEST_KEYS = ("data_tests", "tests")
SECTIONS = ("sources", "seeds", "models", "snapshots")
NESTED = ("tables", "versions", "columns")


def entry_of(file: YamlFile, node: Node, section: str | None = None) -> KeyPath | None:
    """The mapping that describes a node. For a versioned model it is that of the version."""
    for document in range(len(file.documents)):
        for path, entry in file.entries((document, section or f"{node.resource_type}s")):
            if str(entry.get("name")) != (node.source_name or node.name):
                continue
            if entry.get("overrides", node.package) != node.package:
                continue
            if node.source_name:
                found = _where(file, (*path, "tables"), "name", node.name)
            elif node.version:
                found = _where(file, (*path, "versions"), "v", node.version)
            else:
                found = path
            if found:
                return found
    return None


def entry_with_tests(file: YamlFile, node: Node) -> KeyPath | None:
    """dbt ignores the description of a seed that stands under `models`, but runs its tests."""
    sections = (None, *(() if node.source_name else SECTIONS[1:]))
    return next(filter(None, (entry_of(file, node, section) for section in sections)), None)


def tests_of(
    file: YamlFile, node: Node, test: DataTest
) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """The items among a node's tests that have this test's kind and column, with their keys."""
    if (entry := entry_with_tests(file, node)) is None:
        return
    for top in (entry, entry[:-2]) if node.version else (entry,):
        columns = [(path, column.get("name")) for path, column in file.entries((*top, "columns"))]
        for parent, column in [(top, None), *columns]:
            for key in TEST_KEYS:
                for index, item in enumerate(file.get((*parent, key)) or ()):
                    kind, body = _kind_and_body(item)
                    stated = unquoted(str(flat(body).get("column_name") or column or ""))
                    if kind == test.generic and stated == unquoted(test.column_name or ""):
                        yield (*parent, key, index), body


def _kind_and_body(item: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(item, dict) and item:
        kind, body = (item["test_name"], item) if "test_name" in item else next(iter(item.items()))
    else:
        kind, body = item, {}
    return str(kind).rpartition(".")[2], body if isinstance(body, dict) else {}


def flat(body: dict[str, Any]) -> dict[str, Any]:
    """A test's keys, with those under `arguments` and `config`."""
    nested = [body[key] for key in ("arguments", "config") if isinstance(body.get(key), dict)]
    return {key: value for part in (body, *nested) for key, value in part.items()}


def _where(file: YamlFile, items: KeyPath, key: str, value: str) -> KeyPath | None:
    return next((path for path, item in file.entries(items) if str(item.get(key)) == value), None)


def all_entries(file: YamlFile) -> Iterator[tuple[KeyPath, dict[Any, Any]]]:
    """Every source, table, model, version and column, parents first."""

    def below(parent: KeyPath, keys: tuple[str, ...]) -> Iterator[tuple[KeyPath, dict[Any, Any]]]:
        for key in keys:
            for path, entry in file.entries((*parent, key)):
                yield path, entry
                yield from below(path, NESTED)

    for document in range(len(file.documents)):
        yield from below((document,), SECTIONS)


def all_tests(file: YamlFile) -> Iterator[tuple[KeyPath, dict[Any, Any]]]:
    """Every test that is more than a bare name."""
    for path, _ in all_entries(file):
        for key in TEST_KEYS:
            yield from file.entries((*path, key))


def is_field(column: dict[Any, Any]) -> bool:
    return is_path(str(column.get("name")), column.get("quote") is True)


def is_version(entry: KeyPath) -> bool:
    return entry[-2:-1] == ("versions",)


def inherits_tests(file: YamlFile, entry: KeyPath) -> bool:
    """A version without a list of tests has its model's, and loses them by getting one."""
    return is_version(entry) and any(file.get((*entry[:-2], key)) for key in TEST_KEYS)


def quotes_columns(file: YamlFile, entry: KeyPath) -> bool:
    """Whether dbt quotes a column of this node that has no `quote` of its own."""
    if entry[1] != "sources":
        return bool(file.get((*entry[:3], "quote_columns")))
    settings = (file.get((*path, "quoting", "column")) for path in (entry, entry[:3]))
    return bool(next((setting for setting in settings if setting is not None), False))
