"""Edits generic tests in YAML: renames a column in one, or removes one whose column is dropped."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dbt_bcp.edits.schema_changes.custom_tests import names_left_to_the_macro
from dbt_bcp.edits.schema_changes.revision import Revision, sql_in
from dbt_bcp.edits.schema_changes.sql_names import as_compiled, with_new_names
from dbt_bcp.edits.schema_changes.versions import uneven_changes
from dbt_bcp.edits.yaml.edit import Remove, Replace, YamlEdit
from dbt_bcp.edits.yaml.properties import flat, is_field, tests_of
from dbt_bcp.edits.yaml.tree import KeyPath, YamlFile
from dbt_bcp.evolution.rewriting.placement import word
from dbt_bcp.project.columns import unquoted
from dbt_bcp.project.nodes import DataTest

# The arguments that are about the relation which a test compares its own with.
_OF_THE_OTHER = (
    *("field", "to_condition"),
    *("compare_expression", "compare_row_condition", "compare_group_by"),
)
_OF_ITS_OWN = ("column_name", "where", "from_condition", "combination_of_columns", "columns")


def locate_test(revision: Revision, test: DataTest, file: YamlFile) -> Iterator[YamlEdit]:
    """Notes the test's line, and edits nothing."""
    for path, _ in _occurrences(revision, test, file):
        revision.note_line(test.unique_id, None, file, path)
    return iter(())


def remove_test(revision: Revision, test: DataTest, file: YamlFile) -> Iterator[YamlEdit]:
    return (Remove(path) for path, _ in _editable(revision, test, file))


def rename_in_test(revision: Revision, test: DataTest, file: YamlFile) -> Iterator[YamlEdit]:
    for left in names_left_to_the_macro(revision, test):
        advice = f"check what the macro of the test {test.generic} makes of {left}"
        revision.add_manual(test.unique_id, file.name, advice)
    for path, body in _editable(revision, test, file):
        item = file.get(path)
        inner = path if not body or "test_name" in item else (*path, next(iter(item)))
        for place, text in sql_in(inner, body):
            new = _renamed_argument(revision, test, place[len(inner) :], text)
            if new is None:
                revision.add_manual(
                    test.unique_id, file.name, f"say which columns {text} now means"
                )
            elif new != text:
                yield Replace(place, new)
        if path[-4] == "columns":  # the entry's name may be an expression
            name, columns = (*path[:-2], "name"), revision.columns(test.subject)
            if not is_field(file.get(path[:-2])):
                yield from revision.renamed(name, file.get(name), columns)
            elif (new := columns.new_path(file.get(name), revision.dialect)) not in (
                None,
                file.get(name),
            ):
                yield Replace(name, new)


def _renamed_argument(revision: Revision, test: DataTest, keys: KeyPath, text: str) -> str | None:
    """An argument under the new names. None where it is not certain whose columns it names."""
    others = [parent for parent in test.depends_on if parent != test.subject]
    splices = revision.plan.new_names.get(test.unique_id)
    is_a_name = unquoted(text).isidentifier()
    if splices is not None and not is_a_name:
        copies = as_compiled(text, test.compiled_code or "", splices)
        # With two tables, a copy that needs no edit may be this argument, and the others not.
        copies = copies if others else copies - {text} or copies
        if len(copies) == 1:
            return copies.pop()
        if copies and word("select").search(text):
            return None
    own = [test.subject] if test.subject else []
    if any(key in _OF_THE_OTHER for key in keys):
        sides = others or own
    else:
        sides = own if any(key in _OF_ITS_OWN for key in keys) else [*own, *others]
    renames = (revision.columns(side).renamed for side in sides)
    versions = {with_new_names(text, each, revision.dialect) for each in renames}
    return versions.pop() if len(versions) == 1 else None


def _editable(
    revision: Revision, test: DataTest, file: YamlFile
) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Its items, but for those that also test a version of the model which needs other edits."""
    for path, body in _occurrences(revision, test, file):
        revision.note_line(test.unique_id, None, file, path)
        sharing = _tested_by(path, revision, test, file)
        if revision.names_any([test.column_name, body], uneven_changes(revision, sharing)):
            label = revision.project.label(test.subject or "")
            advice = f"give {label} its own copy of this test, which other versions need as it is"
            revision.add_manual(test.unique_id, file.name, advice)
        else:
            yield path, body


def _tested_by(item: KeyPath, revision: Revision, test: DataTest, file: YamlFile) -> Iterator[str]:
    """The versions of a test's model on which an item of a list of tests stands."""
    project = revision.project
    model = project.nodes[test.subject or ""]
    versions = (n for n in project.nodes.values() if n.version and n.name == model.name)
    for uid in (version.unique_id for version in versions) if model.version else ():
        readers = filter(None, map(project.tests.get, project.dependents(uid)))
        own = (other for other in readers if (other.subject, other.generic) == (uid, test.generic))
        if any(path == item for other in own for path, _ in _occurrences(revision, other, file)):
            yield uid


def _occurrences(
    revision: Revision, test: DataTest, file: YamlFile
) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Each item of a list of tests that is this test: its path, and its keys."""
    node = revision.project.nodes.get(test.subject or "")
    for path, body in tests_of(file, node, test) if node else ():
        keys = flat(body)
        if (
            keys.get("name", test.name) == test.name
            and all(_same(keys.get(key, value), value) for key, value in test.arguments.items())
            and ("{" in str(keys.get("where")) or _same(keys.get("where"), test.where))
        ):
            yield path, body


def _same(stated: Any, loaded: Any) -> bool:
    """dbt drops the last line end of a block of text."""
    if isinstance(stated, str) and isinstance(loaded, str):
        return stated.strip() == loaded.strip()
    return bool(stated == loaded)
