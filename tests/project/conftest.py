"""One project, compiled once by real dbt."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dbt_bcp.project.loading import load_project

ORDERS = "{{ source('raw', 'orders') }}"
FROM = f"select * from {ORDERS}"

MODELS = {
    "plain": f"{{{{ config(materialized='table', enabled=var('on', true)) }}}}\n{FROM}",
    "started": FROM + " where at < '{{ run_started_at.year }}-01-01' and n > 5",
    "via_set": "{% set a = env_var('BCP_UNSET', '7') %}{% set b = a | int + 1 %}"
    + FROM
    + " where n > {{ b }} and n < 100",
    "via_list": "{% set xs = [] %}{% do xs.append(target['name']) %}"
    + FROM
    + " where s = '{{ xs[0] }}'",
    "via_block": "{% set f %}s = '{{ target.name }}'{% endset %}" + FROM + " where {{ f }}",
    "clock": "{% set d = modules.datetime.datetime %}"
    + FROM
    + " where y = {{ d.now(modules.pytz.utc).year * 0 }}",
    "dev_only": FROM + " where n > 1 {% if target.name == 'dev' %} and n < 9 {% endif %}",
    "prod_only": FROM + " {% if target.name == 'prod' %} where n < 9 {% endif %} order by 1",
    "either": FROM + " {% if target.name == 'prod' %} limit 5 {% else %} order by 1 {% endif %}",
    "comment_only": FROM + " {% if target.name == 'prod' %} -- and so on\n{% endif %}",
    "logs_only": "{% if flags.FULL_REFRESH %}{{ log(target.name) }}{% endif %}" + FROM,
    "by_type": FROM + " {% if target.type == 'duckdb' %} where n > 1 {% endif %}",
    "macro_dev": FROM + " {{ only_in('dev') }}",
    "macro_prod": FROM + " {{ only_in('prod') }}",
    "macro_query": "{{ stamped(source('raw', 'orders')) }}",
    "macro_choice": FROM + " where n > {{ floor_for_target() }}",
    "macro_plain": "select {{ dbt.date_trunc('day', 'at') }} as d, {{ now() }} as t from " + ORDERS,
    "queried": "{% set r = run_query('select 41 + 1') %}"
    + FROM
    + " where n = {{ r.columns[0][0] if execute else 0 }}",
    "increment": "{{ config(materialized='incremental') }}"
    + FROM
    + " {% if is_incremental() %} where n > (select max(n) from {{ this }}) {% endif %}",
    "var_plain": FROM + " where n > {{ var('low', 3) }} and s = '{{ var(\"word\") }}'",
    "var_set": "{% set low = var('low', 3) %}" + FROM + " where n > {{ low }}",
    "var_shapes": FROM + " where n > {{ var('low', 3) * 2 }}"
    "{% if var('more', false) %} and n < 9 {% endif %}",
    "columns": "select {{ fill(source('raw', 'orders'), 'id') }} from " + ORDERS,
    "named": "select '{{ ref(\"plain\") }}' as origin, 'kept' as k from {{ ref('plain') }}",
    "inner_eph": "{{ config(materialized='ephemeral', alias='aliased') }}"
    + FROM
    + " where s = '{{ target.name }}' -- it's (open",
    "outer_eph": "{{ config(materialized='ephemeral') }}\n"
    "with a as (select * from {{ ref('inner_eph') }}) "
    "select * from a where n > {{ var('low', 3) }}",
    "on_eph": "-- first\nselect id from {{ ref('outer_eph') }} where k = '{{ invocation_id[:0] }}'",
    "windows": "{# note #}\r\nselect\r\n{%- for c in ['a', 'b'] %}\r\n  amount as {{ c }},"
    "\r\n{%- endfor %}\r\n  id\r\nfrom " + ORDERS + "\r\n",
    "marts/versioned_v1": "select 1 as id",
    "marts/versioned_v2": "select id from {{ ref('plain') }}",
    "marts/contracted": "select 1 as id",
    "off": "{{ config(enabled=false) }} select 1 as id",
}

MACROS = """
{% macro only_in(name) %}{% if target.name == name %} where n < 3 {% endif %}{% endmacro %}
{% macro now() %}current_timestamp{% endmacro %}
{% macro stamped(relation) %}
select 'fixed' as a, '{{ target.name }}' as b from {{ relation }} where s <> 'void'
{% endmacro %}
{% macro floor_for_target() %}{{ return(adapter.dispatch('floor_for_target')()) }}{% endmacro %}
{% macro default__floor_for_target() %}
{% if target.name == 'dev' %}{{ return(1) }}{% endif %}{{ return(2) }}
{% endmacro %}
{% macro fill(relation, name) %}
{% set names = adapter.get_columns_in_relation(relation) | map(attribute='name') | list %}
{% if name in names %}{{ name }}{% else %}cast(null as text) as {{ name }}{% endif %}
{% endmacro %}
{% macro default__test_unique(model, column_name) %}select 1 where false{% endmacro %}
"""

SCHEMA = """
sources:
  - name: raw
    config: {meta: {dbt_bcp_max_bytes: 2 GB}}
    tables:
      - name: people
      - name: orders
        config: {meta: {dbt_bcp_where: "n > 0"}}
        columns:
          - name: id
            data_tests:
              - relationships:
                  name: has_person
                  arguments: {to: "source('raw', 'people')", field: id}
models:
  - name: plain
    config: {tags: [daily]}
    columns:
      - name: id
        data_tests:
          - unique: {name: replaced}
          - not_null: {name: soft, config: {severity: WARN, meta: {dbt_bcp_ignore: true}}}
          - not_null: {name: counted, config: {error_if: "> 10"}}
          - not_null: {name: recent, config: {where: "s = '{{ target.name }}' and n > 4"}}
          - not_null: {name: above, config: {where: "n > {{ var('low', 3) }}"}}
          - accepted_values: {name: by_var, arguments: {values: ["{{ var('word') }}"]}}
          - accepted_values: {name: by_env, arguments: {values: ["env_var('BCP_UNSET', 'x')"]}}
  - name: "off"
    columns: [{name: id, data_tests: [not_null]}]
  - name: versioned
    latest_version: 2
    versions: [{v: 1}, {v: 2}]
    columns: [{name: id, data_tests: [not_null]}]
  - name: contracted
    config: {materialized: table, contract: {enforced: true}}
    constraints: [{type: check, expression: id > 0}]
    columns:
      - name: id
        data_type: integer
        constraints: [{type: foreign_key, to: "ref('plain')", to_columns: [id]}]
unit_tests:
  - name: keeps_ids
    model: named
    given: [{input: "ref('plain')", format: csv, rows: "id,n\\n1,2"}]
    expect: {rows: [{k: kept}]}
exposures:
  - name: board
    type: dashboard
    owner: {name: Finance, email: finance@example.com}
    depends_on: ["ref('versioned')"]
"""

FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {word: paid}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: ':memory:'}}}\n",
    "macros/macros.sql": MACROS,
    "models/schema.yml": SCHEMA,
    "tests/positive.sql": "select * from {{ ref('plain') }} where n < {{ var('low', 3) }}",
    **{f"models/{name}.sql": sql for name, sql in MODELS.items()},
}


@pytest.fixture(scope="session")
def compiled_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("compiled")
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    done = subprocess.run(
        [Path(sys.executable).with_name("dbt"), "compile", "--quiet"],
        cwd=root,
        env={**os.environ, "DO_NOT_TRACK": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return root


@pytest.fixture(scope="session")
def compiled(compiled_root):
    return load_project(compiled_root)


@pytest.fixture
def root(compiled_root, tmp_path):
    """A copy that a test may change."""
    skipped = shutil.ignore_patterns("compiled", "logs", "*.msgpack")
    return shutil.copytree(compiled_root, tmp_path / "shop", ignore=skipped)
