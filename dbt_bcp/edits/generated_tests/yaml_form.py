"""The keys that a generated test has in YAML. `placement.py` decides where in a file it goes."""

from __future__ import annotations

from typing import Any

from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.edits.generated_tests.singular import singular_text
from dbt_bcp.edits.yaml.style import Style
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.jinja import escaped
from dbt_bcp.rules.render.sql import dialect_of


def yaml_data(test: RenderedTest, project: Project, column_name: str | None = None) -> Any:
    """An item of `data_tests`. It needs `column_name` if it does not stand under its column."""
    body: dict[str, Any] = {"name": test.name}
    if project.dbt_version >= (1, 9):
        body["description"] = escaped(test.words)
    arguments = {"column_name": column_name} if column_name else {}
    arguments.update(test.generic.arguments)
    if arguments:
        body.update({"arguments": arguments} if project.nests_test_arguments else arguments)
    where = {"where": test.generic.where} if test.generic.where else {}
    return {test.generic.kind: {**body, "config": {**where, **test.stamp.config}}}


def tests_key(project: Project) -> str:
    return "data_tests" if project.dbt_version >= (1, 8) else "tests"


def column_entry(column: str, dialect: Dialect, quotes_by_default: bool = False) -> dict[str, Any]:
    identifier = dialect.identifier(column)
    quote = {"quote": identifier.quoted} if identifier.quoted != quotes_by_default else {}
    return {"name": identifier.name, **quote}


def yaml_of(test: RenderedTest, project: Project) -> str:
    """The test as it would stand under its table; for a singular test, the text of its file."""
    if test.is_singular:
        return singular_text(test)
    data: dict[str, Any] = {tests_key(project): [yaml_data(test, project)]}
    if test.column is not None:
        data = {"columns": [{**column_entry(test.column, dialect_of(project)), **data}]}
    style = Style()
    return style.text(style.lines(data))
