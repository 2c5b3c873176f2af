"""One project, compiled for two targets and with --defer, through real dbt."""

import json

import pytest

from tests.dbt_runner import write_project

FILES = {
    "profiles.yml": """
        p:
          target: dev
          outputs:
            dev: {type: duckdb, path: sandbox.duckdb, schema: mine}
            prod: {type: duckdb, path: live.duckdb, schema: analytics}
    """,
    "macros/macros.sql": """
        {% macro generate_alias_name(name, node) -%}
            {{ 'draft_' if target.name == 'dev' }}{{ node.name }}
        {%- endmacro %}

        {% macro labelled(relations) %}
            {% for relation in relations %}
            {{ 'union all' if not loop.first }}
            select '{{ relation | replace('"', '') | upper }}' as label, id, total
            from {{ relation }}
            {% endfor %}
        {% endmacro %}
    """,
    "models/web.sql": "select id, total from {{ source('shop', 'carts') }} where total > 0",
    "models/till.sql": "select id, total from {{ source('shop', 'receipts') }}",
    "models/sales.sql": "{{ labelled([ref('web'), ref('till')]) }}",
    "models/online.sql": "select id from {{ ref('sales') }} where label || id like '%WEB1%'",
    "models/large.sql": "select id from {{ ref('sales') }} where total > 100",
    "models/schema.yml": """
        sources:
          - name: shop
            tables:
              - name: carts
              - name: receipts
        models:
          - name: online
            columns: [{name: id, data_tests: [not_null]}]
          - name: large
            columns: [{name: id, data_tests: [not_null]}]
    """,
}
STATES = {
    "prod": ("--target", "prod"),
    "dev": (),
    "deferred": ("--defer", "--state", "prod"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("targets"), FILES)
    for state, flags in STATES.items():
        project.dbt("compile", "--target-path", state, *flags)
    compiled = (project.root / "deferred/compiled/p/models/large.sql").read_text()
    assert '"analytics"."sales"' in compiled
    return project


def test_each_compile_writes_the_same_files(project, tmp_path):
    written = []
    for state in STATES:
        copy = project.copy_to(tmp_path / state)
        copy.bcp("propagate", "--write", "--target-path", state)
        files = (
            f for folder in ("models", "macros", "tests") for f in (copy.root / folder).rglob("*.*")
        )
        written.append({file.relative_to(copy.root).as_posix(): file.read_text() for file in files})
    assert written[0] == written[1] == written[2]
    assert "bcp_shop_carts" in written[0]["models/schema.yml"]
    assert "ANALYTICS" not in str(written[0])


def test_a_rename_is_followed_through_deferred_references(project):
    rename = (
        "simulate",
        "--rename",
        "web.total=amount",
        "--policy",
        "propagate",
        "--format",
        "json",
    )
    dev, deferred = (
        json.loads(project.bcp(*rename, "--target-path", state, check=False).stdout)
        for state in ("dev", "deferred")
    )
    assert deferred["impacts"] == dev["impacts"]
    assert "sales" in {impact["name"] for impact in deferred["impacts"]}


def test_deferring_is_no_change(project):
    impact = ("impact", "--target-path", "deferred", "--format", "json")
    report = json.loads(project.bcp(*impact, env={"DBT_STATE": "dev"}).stdout)
    assert report["changes"] == []
