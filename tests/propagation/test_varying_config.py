"""Config that depends on the target: no claim may rest on the value that one compile gave it."""

import pytest
from msgspec import structs

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.jinja.yaml_templates import with_yaml_templates
from dbt_bcp.project.resources import Macro
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import generic, make_project

PROD = "target.name == 'prod'"
SQL = "select * from @t"
MACROS = {
    "kind": "{% macro kind() %}"
    f"{{{{ return('incremental' if {PROD} else 'view') }}}}{{% endmacro %}}",
    "build": "{% macro build(how) %}{{ config(materialized=how) }}{% endmacro %}",
    "tidy": "{% macro tidy() %}{{ return('delete from {{ this }}') }}{% endmacro %}",
}


def project_with(config="", tests=None, fields=None, **options):
    macros = {
        f"macro.shop.{name}": Macro(
            unique_id=f"macro.shop.{name}", name=name, package="shop", code=code
        )
        for name, code in MACROS.items()
        if f"{name}(" in config
    }
    return make_project(
        {"m": (config + SQL, SQL)},
        {"t": None},
        tests or [generic("not_null", "m", "id")],
        macros=macros,
        overrides={"m": {"macros": (*macros,), **(fields or {})}},
        **options,
    )


def run(project):
    propagation = propagate(Graph(project), Options())
    (outcome,) = (o for o in propagation.outcomes if o.name == "not_null_m_id")
    return outcome, propagation.rules


def call(arguments):
    return f"{{{{ config({arguments}) }}}}"


@pytest.mark.parametrize(
    "config",
    [
        call(f"materialized='incremental' if {PROD} else 'view'"),
        call(f"{{'materialized': 'incremental' if {PROD} else 'view'}}"),
        call("materialized=env_var('KIND', 'view')"),
        call("materialized=kind()"),
        "{{ build(env_var('KIND', 'view')) }}",
        f"{{% set c = {{'a': 1}} if {PROD} else {{}} %}}" + call("**c"),
        f"{{% if not {PROD} %}}{call('materialized=' + repr('view'))}{{% endif %}}",
        call(f"enabled=not {PROD}"),
        call(f"contract={{'enforced': {PROD}}}"),
        call(f"ttl='day' if {PROD} else none"),
        call(f"post_hook=['delete from {{{{ this }}}}'] if {PROD} else []"),
        call(f"post_hook=tidy() if {PROD} else []"),
    ],
)
def test_a_model_that_another_target_builds_otherwise_stops_rules(config):
    outcome, rules = run(project_with(config))
    assert (outcome.status, rules) == ("kept", ())


@pytest.mark.parametrize(
    "config",
    [
        call(f"materialized='table' if {PROD} else 'view'"),
        call("materialized='view'")
        + f"{{% if {PROD} %}}{call('materialized=' + repr('table'))}{{% endif %}}",
        call("schema=env_var('S'), database=target.name, tags=[target.name]"),
        call("grants={'select': [target.user]}"),
        call(f"unique_key='id' if {PROD} else none"),
        call("enabled=var('on', true)"),
        call("enabled=target.type == 'duckdb'"),
        call(f"post_hook=['grant select on {{{{ this }}}} to ' ~ target.user] if {PROD} else []"),
    ],
)
def test_a_key_that_leaves_the_rows_alone_may_vary(config):
    assert run(project_with(config))[0].status == "moved"


@pytest.mark.parametrize(
    ("key", "value", "status"),
    [
        ("materialized", f"{{{{ 'incremental' if {PROD} else 'view' }}}}", "kept"),
        ("materialized", f"{{% if {PROD} %}}table{{% else %}}view{{% endif %}}", "moved"),
        ("enabled", "{{ var('steady') }}", "moved"),
        ("enabled", "{{ var('unsteady') }}", "kept"),
    ],
)
def test_a_folders_config(key, value, status):
    variables = {"steady": True, "unsteady": "{{ env_var('ON') }}"}
    project = project_with(fields={"unrendered_config": {key: value}}, vars=variables)
    assert run(project)[0].status == status


@pytest.mark.parametrize(("key", "status"), [("unique_key", "kept"), ("full_refresh", "moved")])
def test_how_history_is_kept(key, status):
    config = call(f"{key}=none if {PROD} else true")
    results = [
        run(project_with(config, fields={"materialized": "incremental", "config": {key: value}}))
        for value in (None, "id")
    ]
    assert [outcome.status for outcome, _ in results] == [status, status]
    assert results[0][0].rests_on == results[1][0].rests_on


@pytest.mark.parametrize("key", ["enabled", "error_if", "where", "severity"])
def test_a_test_that_varies_gives_no_facts(key):
    cited = generic("not_null", "t", "id", unrendered_config={key: "{{ env_var('X') }}"})
    assert run(project_with(tests=[cited, generic("not_null", "m", "id")]))[0].status == "moved"


@pytest.mark.parametrize("severity", ["warn", "error"])
def test_a_varying_severity_gives_a_warning_that_replaces_nothing(severity):
    varying = {"severity": "{{ env_var('X') }}"}
    test = generic("not_null", "m", "id", severity=severity, unrendered_config=varying)
    outcome, (rule,) = run(project_with(tests=[test]))
    assert (rule.severity, outcome.is_redundant) == ("warn", False)


@pytest.mark.parametrize(
    ("entry", "status"),
    [
        ("config: {enabled: X}", "kept"),
        ("columns: [{name: ID, data_tests: [{not_null: {config: {error_if: X}}}]}]", "kept"),
        ("columns: [{name: id, tests: [{not_null: {enabled: X}}]}]", "kept"),
        ("data_tests: [{not_null: {column_name: id, config: {where: X}}}]", "kept"),
        ("columns: [{name: id, data_tests: [{unique: {config: {enabled: X}}}]}]", "moved"),
        ("columns: [{name: other, data_tests: [{not_null: {config: {enabled: X}}}]}]", "moved"),
    ],
)
def test_jinja_in_a_schema_file(tmp_path, entry, status):
    (tmp_path / "models").mkdir()
    text = f"models: [{{name: m, {entry}}}]".replace("X", f'"{{{{ {PROD} }}}}"')
    (tmp_path / "models/schema.yml").write_text(text)
    project = project_with(fields={"yaml_path": "models/schema.yml", "yaml_package": "shop"})
    assert run(with_yaml_templates(structs.replace(project, root=tmp_path)))[0].status == status


@pytest.mark.parametrize(
    ("dialect", "compiled", "crosses"),
    [
        ("snowflake", ["day > 3"], True),
        ("snowflake", [], False),  # another target's merge may be narrowed, and this one is not
        ("databricks", ["day > 3"], False),  # another target's may have an `or`
    ],
)
def test_the_predicates_of_a_merge_may_vary(dialect, compiled, crosses):
    config = {
        "incremental_strategy": "merge",
        "unique_key": "k",
        "incremental_predicates": compiled,
    }
    project = project_with(
        call("incremental_predicates=['day > ' ~ env_var('DAYS')]"),
        fields={"config": config},
        materialized={"m": "incremental"},
        dialect=dialect,
    )
    assert bool(run(project)[1]) == crosses
