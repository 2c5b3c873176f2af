"""Where in a node's YAML entry a test can go without changing anything else."""

from __future__ import annotations

from typing import Any

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.edits.generated_tests.forms import RenderedTest, yaml_data
from dbt_bcp.edits.yaml.properties import TEST_KEYS, inherits_tests, is_version, quotes_columns
from dbt_bcp.edits.yaml.style import flow
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.sql import dialect_of


class YamlSlot(Struct, frozen=True):
    holder: KeyPath  # the column, table, model or version whose list of tests it joins
    column_name: str | None = None  # for a column's test that stands on the table


def place_for(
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
            is_its = _means(column.get("name"), quoted, test.column, dialect)
            # In `[not_null]` the whole test would end up on one long line.
            is_cramped = is_its and _has_flow_tests(file, path) and not _has_flow_tests(file, entry)
            if (
                is_its
                and _takes_tests(file, path)
                and not (is_cramped and _takes_tests(file, entry))
            ):
                return YamlSlot(path)
        column_name = dialect.identifier(test.column).sql(dialect.sqlglot)
    return YamlSlot(entry, column_name) if _takes_tests(file, entry) else None


def missing_column(
    file: YamlFile, entry: KeyPath, test: RenderedTest, project: Project
) -> dict[str, Any] | None:
    """The entry to add for the test's column, if it has none and one would do no harm."""
    if test.column is None or is_version(entry) or _columns_matter(test.node, file.get(entry)):
        return None
    # The comment that marks an entry as the tool's needs block style.
    holder = file.own(entry if "columns" not in file.get(entry) else (*entry, "columns"))
    if holder is None or holder.style or not isinstance(file.get((*entry, "columns")) or [], list):
        return None
    listed = (str(column.get("name")) for _, column in file.entries((*entry, "columns")))
    if test.column.casefold() in (name.strip('"`[]').casefold() for name in listed):
        return None
    return column_entry(test.column, dialect_of(project), quotes_columns(file, entry))


def column_entry(column: str, dialect: Dialect, quotes_by_default: bool = False) -> dict[str, Any]:
    identifier = dialect.identifier(column)
    quote = {"quote": identifier.quoted} if identifier.quoted != quotes_by_default else {}
    return {"name": identifier.name, **quote}


def _columns_matter(node: Node, entry: dict[str, Any]) -> bool:
    """Whether dbt does more with the list of columns than show it."""
    persist_docs = node.config.get("persist_docs")
    return bool(
        node.contract_enforced
        or entry.get("external")  # dbt-external-tables creates the table from the list
        or (isinstance(persist_docs, dict) and persist_docs.get("columns"))
    )


def _means(name: Any, quoted: Any, column: str, dialect: Dialect) -> bool:
    """Whether the SQL that dbt makes of a YAML column reads this one."""
    if not isinstance(name, str) or not isinstance(quoted or False, bool):
        return False
    if quoted:
        return dialect.normalize(name, quoted=True) == column
    if name[:1] not in '"`[':
        return dialect.normalize(name) == column and not dialect.identifier(column).quoted
    try:
        return (
            dialect.name_of(exp.maybe_parse(name, into=exp.Identifier, dialect=dialect.sqlglot))
            == column
        )
    except SqlglotError:
        return False


def key_in(holder: dict[str, Any]) -> str | None:
    """The key of its list of tests. dbt refuses a second one, under the other name."""
    present = [key for key in TEST_KEYS if key in holder]
    return next((key for key in present if holder[key]), next(iter(present), None))


def _takes_tests(file: YamlFile, holder: KeyPath) -> bool:
    key = key_in(file.get(holder))
    tests = file.get((*holder, key)) if key else None
    if not tests and inherits_tests(file, holder) and (tests is None or key == "tests"):
        return False
    is_list = tests is None or isinstance(tests, list)
    return is_list and file.own((*holder, key) if key else holder) is not None


def _has_flow_tests(file: YamlFile, holder: KeyPath) -> bool:
    key = key_in(file.get(holder))
    span = file.own((*holder, key) if key and file.get((*holder, key)) else holder)
    return span is not None and bool(span.style)


def _has_jinja(data: Any) -> bool:
    return any(opening in flow(data) for opening in ("{{", "{%", "{#"))
