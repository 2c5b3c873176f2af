"""A rule about a table's columns as a generic test, as a query, and in words."""

from __future__ import annotations

from typing import Any

from dbt_bcp.project.nodes import Node
from dbt_bcp.project.project import Project
from dbt_bcp.rules.render.jinja import literal, reference
from dbt_bcp.rules.schema_rules import SchemaRule

SCHEMA_TEST = "bcp_schema_rule"

_DEFAULTS: dict[str, Any] = {"columns": [], "types": [], "least": 0, "most": None, "ignoring": []}
# A compile must not fail where the table is missing or cannot be read, so it runs no query on it.
_IS_TESTING = 'flags.WHICH in ("test", "build")'

# An adapter may list no columns for what is no table or view, such as PostgreSQL's materialized
# views. The last line then still fails on a table that is missing.
_BODY = """\
{%- set listed = adapter.get_columns_in_relation(relation) if execute else [] %}
{%- set names = listed | map(attribute="name") | list %}
{%- if execute and not listed and may_query %}
    {%- set names = get_columns_in_query("select * from " ~ relation) %}
{%- endif %}
{%- set found = names | map("lower") | reject("in", ignoring) | list %}
{%- set missing = columns | reject("in", found) | list %}
{%- set others = found | reject("in", columns) | list %}
{%- set mistyped = [] %}
{%- for column in listed if column.name | lower in columns and column.dtype | upper not in types %}
    {%- do mistyped.append(column.dtype) %}
{%- endfor %}
{%- set fails = {
    "has": missing,
    "lacks": missing != columns,
    "only": missing or others,
    "ordered": found != columns,
    "position": found[least - 1 : least] != columns,
    "count": found | length < least or (most is not none and found | length > most),
    "type": mistyped,
}[demand] %}
{%- if names %}
select *
from (select '{{ (mistyped if types else found) | map("urlencode") | join(", ") }}' as found) listed
where 1 = {{ 1 if fails else 0 }}
{%- else %}
select 1 as found from {{ relation }} where 1 = 0
{%- endif %}"""

_PARAMETERS = ", ".join(f"{name}={literal(value)}" for name, value in _DEFAULTS.items())
SCHEMA_MACRO = f"""\
{{#- Fails unless the table's columns, other than those it is `ignoring`, meet the `demand`. -#}}
{{% test {SCHEMA_TEST}(model, demand, {_PARAMETERS}) %}}
{{%- set relation, may_query = model, {_IS_TESTING} %}}
{_BODY}
{{% endtest %}}
"""


def schema_arguments(rule: SchemaRule) -> dict[str, Any]:
    values = {name: getattr(rule, name) for name in _DEFAULTS}
    listed = {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}
    return {"demand": rule.demand} | {n: v for n, v in listed.items() if v != _DEFAULTS[n]}


def schema_query(node: Node, rule: SchemaRule, project: Project, *, is_test: bool = True) -> str:
    """The Jinja of a query that gives a row if the rule is broken."""
    values = {name: literal(value) for name, value in (_DEFAULTS | schema_arguments(rule)).items()}
    values["relation"] = reference(node, project.name)
    values["may_query"] = _IS_TESTING if is_test else "execute and load_relation(relation)"
    return "".join(f"{{% set {name} = {value} %}}\n" for name, value in values.items()) + _BODY


def describe_schema(rule: SchemaRule) -> str:
    """Such as `has the columns id, total`.

    >>> describe_schema(SchemaRule("count", least=3, most=5, ignoring=("note",)))
    'has 3 to 5 columns, apart from note'
    """
    apart = f", apart from {', '.join(rule.ignoring)}" if rule.ignoring else ""
    return _demand(rule) + apart


def _demand(rule: SchemaRule) -> str:
    names = ", ".join(rule.columns)
    columns = f"the column{'s' if len(rule.columns) > 1 else ''} {names}"
    match rule.demand:
        case "has":
            return f"has {columns}"
        case "lacks":
            return f"has no column {' or '.join(rule.columns)}"
        case "only" | "ordered" if not rule.columns:
            return "has no columns"
        case "only":
            return f"has just {columns}"
        case "ordered":
            return f"has just {columns}, in that order"
        case "position":
            return f"has {names} as column {rule.least}"
        case "type":
            return f"{names} is of type {' or '.join(rule.types)}"
    if rule.most is None:
        count = f"at least {rule.least}"
    elif rule.least in (0, rule.most):
        count = f"{'at most ' if rule.least < rule.most else ''}{rule.most}"
    else:
        count = f"{rule.least} to {rule.most}"
    return f"has {count} column{'' if (rule.most or rule.least) == 1 else 's'}"
