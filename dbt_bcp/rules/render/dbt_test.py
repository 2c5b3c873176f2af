"""Rules as dbt's generic tests: a built-in one where it says the same, or one of the tool's own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.terms import ROW, Column, Literal, Term, runs_read
from dbt_bcp.project.jinja.variables import reads_templated_var
from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.evaluation_order import has_exists
from dbt_bcp.rules.lookups import LookupRule
from dbt_bcp.rules.render.aliases import alias_for
from dbt_bcp.rules.render.built_in import BuiltIn, built_in
from dbt_bcp.rules.render.elements import reads_row_inside
from dbt_bcp.rules.render.empty import may_name_pseudo_column, unless_empty
from dbt_bcp.rules.render.jinja import as_argument, reference
from dbt_bcp.rules.render.runs import unless_gone
from dbt_bcp.rules.render.schema_test import SCHEMA_TEST, schema_arguments, schema_query
from dbt_bcp.rules.render.sql import (
    is_shadowed,
    key_sql,
    needs_alias,
    predicate_sql,
    query_sql,
    reads_pseudo_column,
    relation_sql,
    value_sql,
    windowed,
)
from dbt_bcp.rules.rule import KeyRule, Rule
from dbt_bcp.rules.schema_rules import SchemaRule

ROW_TEST = "bcp_row_rule"
KEY_TEST = "bcp_key_rule"
_WHERE_MACRO = "get_where_subquery"

# Under a `where` config, `model` is a subquery that has an alias already, hence the wrapping.
MACROS = """\
{#- Fails on each row for which `fails_when` is true. -#}
{% test bcp_row_rule(model, fails_when, row_alias=none) %}
select *
from {% if row_alias %}(select * from {{ model }}) {{ row_alias }}{% else %}{{ model }}{% endif %}
where {{ fails_when }}
{% endtest %}

{#- Fails on each value of `key` that two rows share, NULL included, if `among` is true of both. -#}
{% test bcp_key_rule(model, key=[], among=none, row_alias=none) %}
select {% for part in key %}key_{{ loop.index }}, {% endfor %}count(*) as n_records
from (
    select {% for part in key %}{{ part }} as key_{{ loop.index }}, {% endfor %}1 as any_row
    from (select * from {{ model }}) {{ row_alias or "tested" }}
    {% if among %}where {{ among }}{% endif %}
) keyed
{% for part in key %}{{ "group by" if loop.first else "," }} key_{{ loop.index }}{% endfor %}
having count(*) > 1
{% endtest %}
"""

# dbt quotes these names and values without escaping them.
_QUOTABLE_NAME = re.compile(r"[^\"`\[\]{}\\\x00-\x1f]+")
_QUOTABLE_VALUE = re.compile(r"\w([\w ./&+-]*\w)?")


class DbtTest(Struct, frozen=True, kw_only=True):
    """One rule as a generic test and as a singular test. All the SQL is Jinja."""

    kind: str  # the generic test's name
    column: str | None = None  # normalized; only built-in tests stand on a column
    arguments: Mapping[str, Any] = {}
    where: str | None = None
    query: str  # the same as a singular test
    is_usable: bool = True  # false if only the singular test can run


def as_dbt_test(
    node: Node, rule: Rule | SchemaRule, project: Project, window: str | None = None
) -> DbtTest:
    if isinstance(rule, SchemaRule):
        query = schema_query(node, rule, project)
        return DbtTest(kind=SCHEMA_TEST, arguments=schema_arguments(rule), query=query)
    query = failures_sql(node, rule, project, window)
    if isinstance(rule, LookupRule):  # its rows are not those of its table
        return DbtTest(kind=ROW_TEST, query=query, is_usable=False)
    test = built_in(rule, dialect_named(project.dialect))
    if test and _is_usable(test, project) and not _is_hidden(node, rule, test, project):
        guard = predicate_sql(test.where, project) if test.where else None
        where = windowed(guard, window)
        is_rewritten = guard and _is_overridden(_WHERE_MACRO, project)
        is_hidden = where and reads_pseudo_column([test.column], project)
        if _fits_config(where, project) and not is_rewritten and not is_hidden:
            arguments = _built_in_arguments(test, project)
            column = test.column.name
            return DbtTest(
                kind=test.kind, column=column, arguments=arguments, where=where, query=query
            )
    where = windowed(None, window) if _fits_config(window, project) else None
    kind, arguments = _own_test(node, rule, project, None if where else window)
    # The two macros read from `(select * ...)`, as does any test with a `where`.
    is_usable = not reads_pseudo_column(rule.terms, project)
    return DbtTest(kind=kind, arguments=arguments, where=where, query=query, is_usable=is_usable)


def failures_sql(node: Node, rule: Rule, project: Project, window: str | None) -> str:
    """The query of a singular test."""
    no_rows = f"select * from {relation_sql(node, project)} where 1 = 0"
    query = query_sql(node, rule, project, window)
    on_rows = rule.on_rows if isinstance(rule, LookupRule) else rule
    if reads_pseudo_column(on_rows.terms, project) or may_name_pseudo_column(window, project):
        query = unless_empty(query, no_rows)
    return unless_gone(rule, project, query, no_rows)


def _is_usable(test: BuiltIn, project: Project) -> bool:
    """Whether dbt would compile this built-in test into SQL that says what the rule does."""
    return (
        _QUOTABLE_NAME.fullmatch(test.column.name) is not None
        and not any(has_exists(term) or term.reads_a_run for term in test.where)
        and not reads_row_inside(test.where)
        and not _is_replaced(test.kind, project)
    )


def _is_hidden(node: Node, rule: Rule, test: BuiltIn, project: Project) -> bool:
    """Whether a table's name hides a column, which a built-in test does not qualify."""
    parent = project.nodes.get(test.to)
    return any(is_shadowed(table, rule, project) for table in (node, parent) if table)


def _is_replaced(kind: str, project: Project) -> bool:
    """Whether the project gives a built-in test a meaning of its own."""
    return _is_overridden(f"test_{kind}", project) or kind in overridden_in_tests(project)


def _is_overridden(macro: str, project: Project) -> bool:
    prefixes = ("", "default__", f"{project.adapter}__")
    return any(f"macro.{project.name}.{prefix}{macro}" in project.macros for prefix in prefixes)


@cached_on_argument
def overridden_in_tests(project: Project) -> set[str | None]:
    """A test may be `overridden` only in how its `where` is read, which says nothing of others."""
    has_own_where = _is_overridden(_WHERE_MACRO, project)
    tests = (test for test in project.tests.values() if test.overridden and not test.namespace)
    return {test.generic for test in tests if not (test.where and has_own_where)}


def _fits_config(where: str | None, project: Project) -> bool:
    """dbt pastes a `where` into a Jinja string unescaped, and renders it without `ref()`."""
    if where is None:
        return True
    is_mangled = re.search(r"\\|\{\{.*\b(ref|source)\s*\(", where, re.DOTALL)
    return not (is_mangled or reads_templated_var(where, project))


def _built_in_arguments(test: BuiltIn, project: Project) -> dict[str, Any]:
    if test.kind == "relationships":
        field = value_sql(Column(ROW, test.field), project)
        return {"to": reference(project.nodes[test.to], project.name), "field": field}
    if test.kind != "accepted_values":
        return {}
    plain = [
        value.text
        for value in test.values
        if isinstance(value, Literal)
        and value.kind == "string"
        and _QUOTABLE_VALUE.fullmatch(value.text)
    ]
    if len(plain) == len(test.values):
        return {"values": plain}
    return {"values": [_unquoted(value, project) for value in test.values], "quote": False}


def _unquoted(value: Term, project: Project) -> str | int:
    sql = value_sql(value, project)
    return int(sql) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", sql) else as_argument(sql)


def _own_test(
    node: Node, rule: Rule, project: Project, window: str | None
) -> tuple[str, dict[str, Any]]:
    """The name and arguments of `bcp_row_rule` or `bcp_key_rule` for a rule."""
    alias = alias_for(node, rule, project) if needs_alias(node, rule, project) else None
    if isinstance(rule, KeyRule):
        parts = key_sql(rule, project, alias)
        kind, name, condition = KEY_TEST, "among", parts.among
        arguments: dict[str, Any] = {"key": [as_argument(part) for part in parts.key]}
    else:
        kind, name, condition = ROW_TEST, "fails_when", predicate_sql(rule.terms, project, alias)
        arguments = {}
    condition = windowed(condition, window)
    if condition or runs_read(*rule.terms):
        arguments[name] = as_argument(unless_gone(rule, project, condition or "1 = 1", "1 = 0"))
    if alias:
        arguments["row_alias"] = alias
    return kind, arguments
