"""On each warehouse, the generated tests and `check` pass on clean data and catch the same rows."""

import json
from types import SimpleNamespace

import pytest

from tests.dbt_runner import copy_sample

# The sample's bad rows: a column and value that identify each, and the mart test that it breaks.
BAD_ROWS = {
    "negative_total": ("id", 901, "order_total_is_not_negative"),
    "unknown_status": ("id", 902, "order_status_is_known"),
    "unknown_customer": ("id", 903, "not_null_fct_orders_customer_name"),
    "duplicate_email": ("id", 904, "unique_dim_customers_email"),
    "zero_quantity": ("id", 905, "quantity_is_positive"),
    "refund_above_total": ("id", 906, "refund_is_within_order_total"),
    "unknown_method": ("id", 908, "payment_method_is_known"),
    "low_salary": ("eid", 907, "dw_ic1_min_salary"),
    "eid_at_both_sites": ("eid", 200, "dw_ic5_eid_unique"),
}

# A rule that cannot run, in the scan of rules that can.
CONFIG = """
    handlers:
      on_violation: [default, quarantine]
    rules:
      - {name: broken, model: stg_order_items, holds: no_such_function(quantity) > 0}
    functions:
      no_such_function: {}
"""

COUNT_ROWS = """
    {% macro count_rows(tables) %}
        {% for table in tables %}
            {% do print("rows: " ~ run_query("select count(*) from " ~ table).rows[0][0]) %}
        {% endfor %}
    {% endmacro %}
"""


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=getattr(pytest.mark, name))
        for name in ("postgres", "trino", "spark")
    ],
)
def runs(request, tmp_path_factory):
    env = request.getfixturevalue(request.param)
    project = copy_sample(tmp_path_factory.mktemp(request.param) / "sample")
    project.write({"macros/count_rows.sql": COUNT_ROWS})

    def check():
        done = project.bcp("check", "--format", "json", check=False, env=env)
        assert done.stdout, done.stderr
        return SimpleNamespace(returncode=done.returncode, **json.loads(done.stdout))

    def operation(macro, **arguments):
        words = ("run-operation", macro, "--args", json.dumps(arguments), "--no-write-json")
        return project.dbt(*words, env=env)

    operation("load_sources")
    project.dbt("compile", env=env)
    project.bcp("propagate", "--write")
    clean_tests, clean = project.dbt("build", env=env), check()
    operation("load_bad_row", name=list(BAD_ROWS))
    project.write({"dbt_bcp.yml": CONFIG})
    bad = check()
    failed = [result for result in bad.results if result["status"] == "fail"]
    copies = operation("count_rows", tables=[r["quarantine"] for r in failed if r["quarantine"]])
    bad_tests = project.dbt("test", "--select", "tag:dbt_bcp", check=False, env=env)
    empty = project.dbt("build", "--empty", "--select", "tag:dbt_bcp", check=False, env=env)
    return SimpleNamespace(
        empty=empty,
        clean_tests=clean_tests,
        clean=clean,
        bad_tests=bad_tests,
        bad=bad,
        failed=failed,
        copies=[int(line[6:]) for line in copies.stdout.splitlines() if line.startswith("rows: ")],
    )


def test_clean_data_passes(runs):
    assert (runs.clean.returncode, runs.clean.run["outcome"]) == (0, "passed")
    generated = {name for name in runs.clean_tests.names("pass") if name.startswith("bcp_")}
    assert generated == {result["name"] for result in runs.clean.results} != set()


@pytest.mark.parametrize("name", BAD_ROWS)
def test_check_shows_each_bad_row_with_the_test_that_it_threatens(runs, name):
    column, value, test = BAD_ROWS[name]
    rows = [row for result in runs.failed if test in result["tests"] for row in result["rows"]]
    assert value in [row.get(column) for row in rows]


def test_the_generated_tests_count_the_same_failures(runs):
    tests = runs.bad_tests.results.values()
    assert runs.bad_tests.names("error") == set()
    assert {test.name: test.failures for test in tests if test.status != "pass"} == {
        result["name"]: result["failures"] for result in runs.failed
    }
    assert runs.bad.returncode == 1


def test_an_empty_build_passes_them_all_despite_the_bad_rows(runs):
    assert runs.empty.names("pass") == {test.name for test in runs.bad_tests.results.values()}


def test_only_the_broken_rule_is_an_error(runs):
    (error,) = [result for result in runs.bad.results if result["status"] == "error"]
    assert error["tests"] == ["broken"]
    assert "no_such_function" in error["message"].lower()


def test_the_violating_rows_are_in_quarantine(runs):
    assert [result["handler_errors"] for result in runs.failed] == [[]] * len(runs.failed)
    assert runs.copies == [len(result["rows"]) for result in runs.failed]
