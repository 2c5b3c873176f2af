"""A project's macro in the place of dbt's stops rules, unless it prints what dbt's would."""

import pytest

from dbt_bcp.graph.storage.replaced_macros import replaced_materialization, replaced_strategy
from dbt_bcp.project.resources import Macro
from tests.projects import PACKAGE, make_project

CREATE = "trino__create_table_as(temporary, relation, sql)"
MERGE = "trino__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates)"
UPSERT = """
    merge into {{ target }} d using {{ source }} s on d.{{ unique_key }} = s.{{ unique_key }}
    {% for each in incremental_predicates or [] %} and {{ each }} {% endfor %}
    when matched then update set
    {% for column in dest_columns %}{{ column.quoted }} = s.{{ column.quoted }}, {% endfor %}
"""


def project_with(own, configs=({},), kind="incremental", **fields):
    """One model for each config. dbt's own merge is `UPSERT`."""
    macros = {}
    for package, bodies in (("dbt_trino", {MERGE: UPSERT}), (PACKAGE, own)):
        for signature, body in bodies.items():
            name = signature.partition("(")[0]
            uid, code = (
                f"macro.{package}.{name}",
                f"{{% macro {signature} %}}{body}{{% endmacro %}}",
            )
            macros[uid] = Macro(unique_id=uid, name=name, package=package, code=code)
    names = [f"m{index}" for index in range(len(configs))]
    return make_project(
        dict.fromkeys(names, "select 1 as id"),
        dialect="trino",
        materialized=dict.fromkeys(names, kind),
        overrides={n: {"config": c, **fields} for n, c in zip(names, configs, strict=True)},
        macros=macros,
    )


def builders(project):
    return [replaced_materialization(node, project) for node in project.nodes.values()]


def mergers(project):
    return [replaced_strategy("merge", node, project) for node in project.nodes.values()]


@pytest.mark.parametrize("kind", ["table", "incremental", "snapshot"])
@pytest.mark.parametrize(
    ("body", "is_plain"),
    [
        ("create or replace table {{ relation }} as (\n{{ sql }}\n);", True),
        (
            "create {{ 'temp' if temporary }} table {{ relation.render() }} as {{ sql | trim }}",
            True,
        ),
        ("create table {{ relation }} {{ options('location') }} as {{ sql }}", True),
        ("{{ return('create table ' ~ relation ~ ' as ' ~ sql) }}", True),
        ("{{ exceptions.raise_compiler_error('no') if var('x') }}{{ plain(relation, sql) }}", True),
        ("create table {{ relation }} {{ options('format') }} as {{ sql }}", False),
        ("create table {{ relation }} {{ options(var('key')) }} as {{ sql }}", False),
        ("create table {{ relation }} with (location = 'a') ttl (b) as {{ sql }}", False),
        ("create table if not exists {{ relation }} as {{ sql }}", False),
        ("create table {{ relation }}_copy as {{ sql }}", False),
        ("create table {{ relation }} as select *, 1 as n from ({{ sql }})", False),
        ("{{ plain(relation, sql) }} {{ 'limit 10' if target.name == 'dev' }}", False),
        ("{{ plain(relation, sql) }} {{ 'limit 10' if 'a' ~ target.name == 'adev' }}", False),
        ("{{ plain(relation, sql) }} {{ 'limit 10' if var('n') is none }}", False),
        ("{{ plain(relation, sql | lower) }}", False),
        ("{{ plain(relation, (sql ~ ' ').replace('a', 'b')) }}", False),
        ("{{ plain(relation, sql) }}; delete from {{ relation }}", False),
        ("{% do run_query('delete from t') %}{{ plain(relation, sql) }}", False),
        ("{% do adapter.drop_relation(this) %}{{ plain(relation, sql) }}", False),
        ("{{ trino__create_table_as(temporary, relation, sql) }}", False),
        ("{{ exceptions.raise_compiler_error('no') }}", False),
        ("{% if %}", False),
    ],
)
def test_a_replaced_create_table_as(body, is_plain, kind):
    own = {
        CREATE: body,
        "plain(table, query)": "create table {{ table }} as {{ query }}",
        "options(key)": "{% if var('placed') %}with ({{ key }} = '{{ var('v') }}'){% endif %}",
    }
    assert builders(project_with(own, kind=kind)) == [None if is_plain else CREATE.split("(")[0]]


def test_each_node_is_judged_by_its_own_config():
    body = "create table {{ relation }} as {{ sql }} {{ 'limit 9' if config.get('sample') }}"
    project = project_with({CREATE: body}, [{}, {"sample": True}, {"sample": False}])
    assert builders(project) == [None, "trino__create_table_as", None]


def test_a_plain_create_table_as_does_not_enforce_a_contract():
    own = {CREATE: "create table {{ relation }} as {{ sql }}"}
    assert builders(project_with(own, contract_enforced=True)) == ["trino__create_table_as"]


@pytest.mark.parametrize("kind", ["view", "incremental"])
def test_a_replaced_create_view_as(kind):
    signature, body = "create_view_as(relation, sql)", "create view {{ relation }} as {{ sql }}"
    assert builders(project_with({signature: body}, kind=kind)) == [None]
    assert builders(project_with({signature: f"{body} limit 1"}, kind=kind)) == ["create_view_as"]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("merge into", "-- ours\n MERGE  INTO", True),
        ("when matched", "when matched {{ 'and s.n > d.n' if config.get('newer') }}", True),
        ("when matched", "when matched {{ 'and s.n > d.n' if target.name == 'prod' }}", False),
        ("in dest_columns", "in dest_columns if column.name | lower != 'created_at'", False),
        ("in dest_columns", "in dest_columns if column.name not in ['created_at']", False),
        ("in dest_columns", "in dest_columns if not column.name.startswith('_')", False),
        ("in dest_columns", "in dest_columns[:50]", False),
        ("incremental_predicates or []", "[]", False),
        (" = s.{{ unique_key }}", " is not distinct from s.{{ unique_key }}", False),
    ],
)
def test_a_replaced_merge(old, new, is_same):
    config = {"unique_key": "id", "incremental_predicates": ["d.n > 0"]}
    project = project_with({MERGE: UPSERT.replace(old, new)}, [config])
    assert mergers(project) == [None if is_same else "trino__get_merge_sql"]


def test_a_merge_stops_only_the_models_that_ask_for_its_addition():
    body = UPSERT.replace("when matched", "when matched {{ 'and s.n > 0' if config.get('new') }}")
    project = project_with({MERGE: body}, [{"unique_key": "id"}, {"unique_key": "id", "new": 1}])
    assert mergers(project) == [None, "trino__get_merge_sql"]
