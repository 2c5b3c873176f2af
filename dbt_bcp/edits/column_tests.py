"""Generic tests on columns that change: one follows a new name, and goes with a dropped column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from dbt_bcp.edits.properties import TEST_KEYS, entry_of
from dbt_bcp.edits.revision import Revision, sql_in
from dbt_bcp.edits.yaml_edit import Change as Edit
from dbt_bcp.edits.yaml_edit import Remove
from dbt_bcp.edits.yaml_tree import KeyPath, YamlFile
from dbt_bcp.project.nodes import DataTest

# The arguments that are about the relation which a test compares its own with.
_OF_THE_OTHER = (
    *("field", "to_condition"),
    *("compare_expression", "compare_row_condition", "compare_group_by"),
)


def locate_test(revision: Revision, test: DataTest, file: YamlFile) -> Iterator[Edit]:
    for path, _ in _places(revision, test, file):
        revision.note(test.unique_id, None, file, path)
    return iter(())


def generic_test_edits(revision: Revision, test: DataTest, file: YamlFile) -> Iterator[Edit]:
    other = next((parent for parent in test.depends_on if parent != test.subject), test.subject)
    own, theirs = revision.columns(test.subject), revision.columns(other)
    for path, body in _places(revision, test, file):
        revision.note(test.unique_id, None, file, path)
        item = file.get(path)
        inner = path if not body or "test_name" in item else (*path, next(iter(item)))
        texts = [
            (place, text, theirs if any(key in _OF_THE_OTHER for key in place) else own)
            for place, text in sql_in(inner, body)
        ]
        if path[-4] == "columns":  # the entry's name may be an expression
            name = (*path[:-2], "name")
            texts.append((name, str(file.get(name)), own))
        if any(revision.names_any(text, columns.dropped) for _, text, columns in texts):
            yield Remove(path)
        else:
            for place, text, columns in texts:
                yield from revision.renamed(place, text, columns)


def _places(
    revision: Revision, test: DataTest, file: YamlFile
) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Where a test stands, and its keys."""
    node = revision.project.nodes.get(test.subject or "")
    entry = entry_of(file, node) if node else None
    if node is None or entry is None:
        return
    for top in (entry, entry[:-2]) if node.version else (entry,):
        columns = [(path, column.get("name")) for path, column in file.entries((*top, "columns"))]
        for holder, column in [(top, None), *columns]:
            for key in TEST_KEYS:
                for index, item in enumerate(file.get((*holder, key)) or ()):
                    if (body := _if_it_is(test, item, column)) is not None:
                        yield (*holder, key, index), body


def _if_it_is(test: DataTest, item: Any, column: Any) -> dict[str, Any] | None:
    """The keys of an item of `data_tests`, if it is this test."""
    if isinstance(item, dict) and item:
        kind, body = (item["test_name"], item) if "test_name" in item else next(iter(item.items()))
    else:
        kind, body = item, {}
    body = body if isinstance(body, dict) else {}
    keys = _flat(body)
    stated = str(keys.get("column_name") or column or "").strip('"`')
    is_it = (
        str(kind).rpartition(".")[2] == test.generic
        and stated == (test.column_name or "").strip('"`')
        and keys.get("name", test.name) == test.name
        and all(keys.get(key, value) == value for key, value in test.arguments.items())
        and ("where" not in keys or "{" in str(keys["where"]) or keys["where"] == test.where)
    )
    return body if is_it else None


def _flat(body: Mapping[str, Any]) -> dict[str, Any]:
    nested = [body[key] for key in ("arguments", "config") if isinstance(body.get(key), dict)]
    return {key: value for part in (body, *nested) for key, value in part.items()}
