"""Where in a node's YAML entry a test can go without changing anything else."""

from __future__ import annotations

from typing import Any

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.edits.generated_tests.yaml_form import column_entry, yaml_data
from dbt_bcp.edits.yaml.properties import TEST_KEYS, inherits_tests, is_version, quotes_columns
from dbt_bcp.edits.yaml.style import flow
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.sql import dialect_of


class YamlSlot(Struct, frozen=True):
    """The entry whose list of tests a generated test joins."""

    parent: KeyPath  # a column, table, model or version
    column_name: str | None = None  # for a column's test that stands on the table


def slot_for(
    file: YamlFile, entry: KeyPath, test: RenderedTest, project: Project
) -> YamlSlot | None:
    """Under its column if possible, else on the table. None if neither is safe."""
    if is_version(entry) and _has_jinja(yaml_data(test, project)):
        return None  # dbt renders a version's tests twice, the first time without `ref()`
    column_name = None
    if test.column is not None:
        dialect = dialect_of(project)
        for path, column in file.entries((*entry, "columns")):
            quoted = column["quote"] if "quote" in column else quotes_columns(file, entry)
            if not _names_column(column.get("name"), quoted, test.column, dialect):
                continue
            # In `[not_null]` the whole test would end up on one long line.
            is_cramped = _has_flow_tests(file, path) and not _has_flow_tests(file, entry)
            if _takes_tests(file, path) and not (is_cramped and _takes_tests(file, entry)):
                return YamlSlot(path)
        column_name = dialect.identifier(test.column).sql(dialect.sqlglot)
    return YamlSlot(entry, column_name) if _takes_tests(file, entry) else None


def missing_column(
    file: YamlFile, entry: KeyPath, test: RenderedTest, project: Project
) -> dict[str, Any] | None:
    """The entry to add for the test's column, if it has none and one would do no harm."""
    if test.column is None or is_version(entry) or _columns_matter(test.node, file.get(entry)):
        return None
    if not _is_extensible(file, entry, "columns" if "columns" in file.get(entry) else None):
        return None
    if (parent := file.own((*entry, "columns")) or file.own(entry)) is None or parent.style:
        return None  # the comment that marks an entry as the tool's needs block style
    listed = (str(column.get("name")) for _, column in file.entries((*entry, "columns")))
    if test.column.casefold() in (unquoted(name, brackets=True).casefold() for name in listed):
        return None
    return column_entry(test.column, dialect_of(project), quotes_columns(file, entry))


def _columns_matter(node: Node, entry: dict[str, Any]) -> bool:
    """Whether dbt does more with the list of columns than show it."""
    persist_docs = node.config.get("persist_docs")
    return bool(
        node.contract_enforced
        or entry.get("external")  # dbt-external-tables creates the table from the list
        or (isinstance(persist_docs, dict) and persist_docs.get("columns"))
    )


def _names_column(name: Any, quoted: Any, column: str, dialect: Dialect) -> bool:
    """Whether the SQL that dbt makes of a YAML column reads this one."""
    if not isinstance(name, str) or not isinstance(quoted or False, bool):
        return False
    if quoted:
        return dialect.normalize(name, quoted=True) == column
    if name[:1] not in '"`[':
        return dialect.normalize(name) == column and not dialect.identifier(column).quoted
    try:
        identifier = exp.maybe_parse(name, into=exp.Identifier, dialect=dialect.sqlglot)
        return dialect.name_of(identifier) == column
    except SqlglotError:
        return False


def tests_key_in(parent: dict[str, Any]) -> str | None:
    """The key of its list of tests. dbt refuses a second one, under the other name."""
    present = [key for key in TEST_KEYS if key in parent]
    return next((key for key in present if parent[key]), next(iter(present), None))


def _takes_tests(file: YamlFile, parent: KeyPath) -> bool:
    """Whether a test can be added there without affecting an alias or hiding inherited tests."""
    key = tests_key_in(file.get(parent))
    return _is_extensible(file, parent, key) and bool(key or not inherits_tests(file, parent))


def _is_extensible(file: YamlFile, parent: KeyPath, key: str | None) -> bool:
    """Whether the list under `key` can take an item, or without a `key` the entry a new list.

    An empty one cannot: once it was emptied again, it would pass for a key that the tool added.
    """
    if key is None:
        return file.own(parent) is not None
    items = file.get((*parent, key))
    return bool(items and isinstance(items, list) and file.own((*parent, key)))


def _has_flow_tests(file: YamlFile, parent: KeyPath) -> bool:
    key = tests_key_in(file.get(parent))
    node = file.own((*parent, key) if key else parent)
    return node is not None and bool(node.style)


def _has_jinja(data: Any) -> bool:
    return any(opening in flow(data) for opening in ("{{", "{%", "{#"))
