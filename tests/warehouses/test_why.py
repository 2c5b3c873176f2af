"""Titled failures, each traced on a real engine."""

from pathlib import Path

import pytest
import yaml

from dbt_bcp.reports.text import location
from tests.projects import singular
from tests.tracing.lab import Lab, blamed

CASES = yaml.safe_load((Path(__file__).parents[1] / "tracing/cases.yml").read_text())


@pytest.mark.parametrize("title", CASES)
def test_the_rows_at_fault_are_reported_and_no_others(engine, title):
    case = CASES[title]
    if engine.dialect not in case.get("only", ("duckdb", "postgres", "trino")):
        pytest.skip(f"the case is not in the SQL of {engine.dialect}")
    fails = case.get("fails", "")
    sql = fails if fails.startswith("select") else f"select * from @m where {fails}"
    tests = [singular("t", sql)] if fails else []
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
