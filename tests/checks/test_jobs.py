"""The jobs that rules become, also for BigQuery, which cannot be run here."""

import pytest

from dbt_bcp.checks.answers import Answer
from dbt_bcp.checks.handlers import Handlers
from dbt_bcp.checks.jobs import Check, jobs_for
from dbt_bcp.checks.stored_models import StoredModels
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import generic, make_project

PARTITIONED = {"require_partition_filter": True, "partition_by": {"field": "day"}}


def job_for(sql, dialect="bigquery", **options):
    tests = [generic("not_null", "mart", "v")]
    project = make_project({"mart": sql}, {"tag": None}, tests, dialect=dialect, **options)
    (derived,) = propagate(Graph(project), Options()).rules
    (job,) = jobs_for(project, [check_of(derived)])
    return job


def check_of(derived):
    handlers = Handlers(names=(), sample=0, mask=(), is_discreet=False)
    return Check(name="rule", derived=derived, handlers=handlers, stored=StoredModels((), ()))


def test_the_rules_of_a_batch_share_a_scan_of_that_batch():
    select, only = "select a, b, v from @t ", "where v > (select max(v) from {{ this }})"
    project = make_project(
        {"mart": (f"{select}{{% if is_incremental() %}}{only}{{% endif %}}", select)},
        {"t": None},
        [generic("not_null", "mart", column) for column in "ab"],
        materialized={"mart": "incremental"},
        overrides={"mart": {"macros": ("macro.dbt.is_incremental",)}},
    )
    (job,) = jobs_for(project, [*map(check_of, propagate(Graph(project), Options()).rules)])
    assert sorted(task.screen for task in job.tasks) == ["a is null", "b is null"]
    assert "v > (select max(v) from {{ bcp_this(" in job.table


def test_a_column_named_like_its_table_is_qualified():
    (task,) = job_for("select x.tag as v from @tag x").tasks
    assert task.screen is None
    assert "t.tag is null" in task.count
    (task,) = job_for("select x.tag as v from @tag x", "snowflake").tasks
    assert task.screen == "tag is null"


@pytest.mark.parametrize(
    ("window", "table"),
    [
        ({}, None),
        (
            {"where": "day > '2024-01-01'"},
            "(select * from {{ source('raw', 'tag') }} where day > '2024-01-01')",
        ),
    ],
)
def test_a_ceiling_is_not_counted_without_the_partition_filter(window, table):
    job = job_for(
        "select v from @tag where day = '2024-05-01'",
        config={"sources": {"raw.tag": {"max_rows": 10, **window}}},
        overrides={"tag": {"config": PARTITIONED}},
    )
    assert [ceiling.table for ceiling in job.ceilings] == [table]


def test_a_table_that_cannot_be_counted_is_not_called_too_large():
    answer = Answer()
    answer.hear({"event": "skipped", "ceiling": {"label": "raw.tag", "table": None, "rows": 10}})
    assert "requires a partition filter" in answer.skipped
