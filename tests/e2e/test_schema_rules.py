"""A test of the schema becomes one of the source, which dbt and `check` run without any package."""

import json

from tests.dbt_runner import write_project

# Only the names of the package's tests are read, so these stand in for it.
PACKAGE = {
    "dbt_packages/expectations/dbt_project.yml": "name: dbt_expectations",
    "dbt_packages/expectations/macros/tests.sql": """
        {% test expect_table_columns_to_match_set(model, column_list) %}select 1{% endtest %}
        {% test expect_column_values_to_be_of_type(model, column_name, column_type) %}
        select 1
        {% endtest %}
    """,
}
SOURCES = "sources:\n  - name: raw\n    schema: main\n    tables:\n      - name: stops\n"
TESTS = """
    models:
      - name: mart
        data_tests:
          - dbt_expectations.expect_table_columns_to_match_set:
              arguments: {column_list: [id, "on", one]}
        columns:
          - name: id
            data_tests:
              - dbt_expectations.expect_column_values_to_be_of_type:
                  arguments: {column_type: integer}
"""


def test_written_run_and_pruned(tmp_path):
    model = "select *, 1 as one from {{ source('raw', 'stops') }}"
    files = {"models/mart.sql": model, "models/sources.yml": SOURCES, "models/mart.yml": TESTS}
    project = write_project(tmp_path, PACKAGE | files)
    project.dbt("compile")
    report = json.loads(project.bcp("propagate", "--write", "--format", "json").stdout)
    names = {test["rule"]: test["name"] for test in report["generated"]}
    assert set(names) == {"has just the columns id, on", "id is of type INTEGER"}
    assert report["scans"] == []

    project.sql("""create table stops (ID int, "on" date, "driver's \\ {{ note" text)""")
    run = project.dbt("test", "--select", "tag:dbt_bcp", check=False)
    assert run.names("fail") == {names["has just the columns id, on"]}
    assert run.names("pass") == {names["id is of type INTEGER"]}

    project.sql('create or replace table stops (id text, "on" date)')
    project.dbt("compile")
    project.bcp("propagate", "--check")
    checked = json.loads(project.bcp("check", "--format", "json", check=False).stdout)
    assert {result["rule"]: result["status"] for result in checked["results"]} == {
        "has just the columns id, on": "pass",
        "id is of type INTEGER": "fail",
    }

    renamed = project.bcp(
        "simulate", "--rename", "raw.stops.id=key", "--policy", "propagate", "--diff", check=False
    )
    added = [line for line in renamed.stdout.splitlines() if line.startswith("+")]
    assert sum("key" in line and "columns:" in line for line in added) == 2

    project.write({"dbt_bcp.yml": "propagate: {stop_at: staging}"})
    project.bcp("propagate", "--write")
    assert (tmp_path / "models/sources.yml").read_text() == SOURCES
    assert not (tmp_path / "macros/dbt_bcp_tests.sql").exists()
