"""Titled failures, each traced on a real engine."""

import json
from pathlib import Path

import pytest
import yaml

from dbt_bcp.reports.text import location
from tests.dbt_runner import SAMPLE_PROJECT, write_project
from tests.projects import singular
from tests.tracing.lab import Lab, blamed

CASES = yaml.safe_load((Path(__file__).parents[1] / "tracing/cases.yml").read_text())

FILES = {
    "dbt_project.yml": """
        name: p
        profile: shop
        flags: {send_anonymous_usage_stats: false}
        seeds: {+schema: why}
        models: {+schema: why, +materialized: table}
    """,
    "profiles.yml": (SAMPLE_PROJECT / "profiles.yml").read_text(),
    "seeds/payments.csv": """
        id,paid_on,amount,code
        1,2024-01-01,1.5,1
        2,2024-01-01,-9.5,2
        3,2024-01-02,-1.5,n/a
        4,2024-01-02,2.5,4
    """,
    "models/codes.sql": "select cast(code as integer) as code from {{ ref('payments') }}",
    "models/cash.sql": "select paid_on, sum(amount) as cash from {{ ref('payments') }} group by 1",
    "tests/cash_is_not_negative.sql": "select * from {{ ref('cash') }} where cash < 0",
}


@pytest.mark.parametrize("title", CASES)
def test_the_rows_at_fault_are_reported_and_no_others(engine, title):
    case = CASES[title]
    if engine.dialect not in case.get("only", ("duckdb", "postgres", "trino")):
        pytest.skip(f"the case is not in the SQL of {engine.dialect}")
    fails = case.get("fails", "")
    sql = fails if fails.startswith(("select", "with")) else f"select * from @m where {fails}"
    tests = [singular("t", sql, fail_calc=case.get("fail_calc"))] if fails else []
    with Lab(engine, case["models"], tests, materialized=case.get("stored")) as lab:
        lab.run(case.get("add", ""))
        errors = lab.build()
        lab.run(case.get("then", ""))
        (failure,), _ = lab.why(errors)
        listed = [len(engine.rows(cause.query)) for cause in failure.causes]

    causes = failure.causes
    assert (failure.stopped, blamed(causes)) == (None, case["blames"]), causes
    assert listed == [cause.count for cause in causes] == [len(cause.rows) for cause in causes]
    superset = case.get("superset", [])
    assert any(c.is_superset for c in causes) == (superset is True or engine.dialect in superset)
    words = " ".join(f"{cause.reason} {cause.stopped}" for cause in causes)
    assert all(phrase in words for phrase in case.get("says", ())), words
    if "place" in case:
        assert [location(cause.file, cause.line) for cause in causes] == [case["place"]]
    if "order" in case:
        assert [row["id"] for row in causes[0].rows] == case["order"]


def test_a_long_list_of_keys_of_several_types_finds_its_rows(engine):
    if engine.dialect not in ("duckdb", "postgres", "trino"):
        pytest.skip(f"the case is not in the SQL of {engine.dialect}")
    rows = (
        f"({i}, {-(i % 7) or 'null'}, 'it''s-{i % 5}', date '2024-01-{1 + i % 28:02}')"
        for i in range(60)
    )
    data = f"""
        create table raw.items (id int, n int, word varchar(9), day date);
        insert into raw.items values {", ".join(rows)}
    """
    models = {"m": "select n, word, day, max(id) as top from @items group by n, word, day"}
    tests = [singular("w", "select * from @m where top >= 30", unique_id="where.w")]
    with Lab(engine, models, tests, ["items"], data, materialized={"m": "table"}) as lab:
        lab.build()
        _, (cause,) = lab.why()
        assert sorted(row[0] for row in engine.rows(cause.query)) == list(range(30, 60))
    assert "'it''s-0'" in cause.query and "exists" not in cause.query


@pytest.mark.trino
def test_the_command_goes_on_through_dbt_after_a_query_that_raises(trino, tmp_path):
    project = write_project(tmp_path, FILES)
    project.dbt("build", check=False, env=trino)
    done = project.bcp("why", "--format", "json", "--no-store", check=False, env=trino)
    assert done.returncode == 1, done.output
    assert {
        failure["name"]: [
            (c["label"], c["stopped"], *(r["id"] for r in c["rows"])) for c in failure["causes"]
        ]
        for failure in json.loads(done.stdout)["failures"]
    } == {"codes": [("payments", None, 3)], "cash_is_not_negative": [("payments", None, 2)]}
