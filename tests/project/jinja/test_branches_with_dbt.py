"""A project that dbt compiles before and after its first build."""

from dbt_bcp.project.jinja.branches import branches
from dbt_bcp.project.loading import load_project
from tests.dbt_runner import write_project

INCREMENTAL = "{{ config(materialized='incremental') }}\n"
MODELS = {
    "base": "select 1 as n, date '2024-01-01' as day",
    "inlined": "{{ config(materialized='ephemeral') }} select * from {{ ref('base') }}",
    "watermark": INCREMENTAL
    + "with a as (select * from {{ ref('inlined') }}) select * from a\n"
    + "{% if is_incremental() -%} where n > (select max(n) from {{ this }}) {%- endif %}\n",
    "by_macro": INCREMENTAL
    + "select {{ columns_of(ref('base')) }}, cast(n as {{ dbt.type_int() }}) as m\n"
    + "from {{ ref('base') }} where {{ newer('day') }}",
}
MACROS = """
{% macro columns_of(table) %}
  {% if not execute %}{{ return('*') }}{% endif %}
  {{ adapter.get_columns_in_relation(table) | map(attribute='name') | join(', ') }}
{% endmacro %}
{% macro newer(column) %}{{ return(adapter.dispatch('newer')(column)) }}{% endmacro %}
{% macro default__newer(column) %}false{% endmacro %}
{% macro duckdb__newer(column) %}
  {% if is_incremental() %}
    {{ column }} > (select {{ dbt.dateadd('day', var('back', -3), 'max(day)') }} from {{ this }})
  {% else %} true {% endif %}
  {% if target.name != 'prod' %} and n < 9 {% endif %}
{% endmacro %}
"""


def test_both_compiles_give_the_sql_of_both(tmp_path):
    files = {f"models/{name}.sql": sql for name, sql in MODELS.items()}
    dbt = write_project(tmp_path, {**files, "macros/all.sql": MACROS})
    projects = []
    for _ in range(2):
        dbt.dbt("run")
        projects.append(load_project(tmp_path))

    for name in ("watermark", "by_macro"):
        before, after = (branches(project.find_node(name), project) for project in projects)
        assert before == after
        for branch, project in zip((before.full, before.incremental), projects, strict=True):
            compiled = project.find_node(name).compiled_code
            own = compiled[compiled.index("a as (") :] if name == "watermark" else compiled
            assert branch.sql.removeprefix("\nwith").split() == own.split()
    spans = before.incremental.provenance.spans
    # The target's block is marked twice: as a filter that may be absent, and for its own text.
    assert [span.label for span in spans] == ["back", "this", "target.name", "target.name"]
