"""The keys that a generated test has in YAML. `placement.py` decides where in a file it goes."""

from __future__ import annotations

from typing import Any

from dbt_bcp.edits.generated_tests.folder_config import pinned
from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.edits.generated_tests.singular import singular_text
from dbt_bcp.edits.generated_tests.stamp import without_defaults
from dbt_bcp.edits.generated_tests.wrapping import wrapped
from dbt_bcp.edits.yaml.style import Compact, Style, folded, plain_data
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.sql import dialect_of

_SQL_WIDTH = 88  # which leaves room for the indent of a test on a source's column


def yaml_data(test: RenderedTest, project: Project, column_name: str | None = None) -> Any:
    """An item of `data_tests`. It needs `column_name` if it does not stand under its column."""

    def laid_out(value: Any) -> Any:
        if isinstance(value, str):
            return folded(wrapped(value, dialect_of(project), _SQL_WIDTH))
        return [*map(laid_out, value)] if isinstance(value, list) else value

    body: dict[str, Any] = {"name": test.name}
    arguments = {"column_name": column_name} if column_name else {}
    arguments.update((key, laid_out(value)) for key, value in test.generic.arguments.items())
    if arguments:
        body.update(
            {"arguments": Compact(arguments)} if project.nests_test_arguments else arguments
        )
    where = {"where": laid_out(test.generic.where)} if test.generic.where else {}
    config = without_defaults({**where, **pinned(test, project), **test.stamp.config}, project)
    return {test.generic.kind: {**body, "config": Compact(config)}}


def meaning(item: Any, project: Project) -> dict[str, Any]:
    """What a generated test says, without a description or a default that it may spell out."""
    ((kind, body),) = plain_data(item).items()
    if project.dbt_version >= (1, 9):  # before that, a description is an error
        body.pop("description", None)
    return {kind: {**body, "config": without_defaults(body["config"], project)}}


def tests_key(project: Project) -> str:
    return "data_tests" if project.dbt_version >= (1, 8) else "tests"


def column_entry(column: str, dialect: Dialect, quotes_by_default: bool = False) -> dict[str, Any]:
    identifier = dialect.identifier(column)
    quote = {"quote": identifier.quoted} if identifier.quoted != quotes_by_default else {}
    return {"name": identifier.name, **quote}


def yaml_of(test: RenderedTest, project: Project) -> str:
    """The test as it would stand under its table; for a singular test, the text of its file."""
    if test.is_singular:
        return singular_text(test, project)
    data: dict[str, Any] = {tests_key(project): [yaml_data(test, project)]}
    if test.column is not None:
        data = {"columns": [{**column_entry(test.column, dialect_of(project)), **data}]}
    style = Style()
    return style.text(style.lines(data))
