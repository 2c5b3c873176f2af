"""Compiled SQL is one environment's, at one moment. The generated tests must outlive both."""

import json
from types import SimpleNamespace

import duckdb
import pytest

from tests.dbt_runner import write_project

FILES = {
    "dbt_project.yml": """
        name: p
        profile: p
        flags: {send_anonymous_usage_stats: false}
        vars: {huge: "{{ env_var('HUGE', '1000') }}"}
    """,
    "models/sources.yml": """
        sources:
          - name: raw
            schema: raw
            tables:
              - name: events
                columns: [{name: id, data_tests: [unique]}]
              - name: people
                columns: [{name: id, data_tests: [unique]}]
              - name: shipments
              - name: payments
              - name: accounts
    """,
    "models/event_log.sql": """
        {{ config(materialized='incremental') }}
        select id, amount, batch from {{ source('raw', 'events') }}
        {% if is_incremental() %} where batch > (select max(batch) from {{ this }}) {% endif %}
    """,
    "models/event_report.sql": "select id, amount as total from {{ ref('event_log') }}",
    "snapshots/people_history.sql": """
        {% snapshot people_history %}
        {{ config(target_schema='main', unique_key='id', strategy='check', check_cols='all') }}
        select id, city from {{ source('raw', 'people') }}
        {% endsnapshot %}
    """,
    "models/due_shipments.sql": """
        select id, carrier from {{ source('raw', 'shipments') }}
        where due_at <= '{{ run_started_at.strftime("%Y-%m-%d %H:%M:%S.%f") }}'
    """,
    "models/large_payments.sql": """
        select id, approver from {{ source('raw', 'payments') }}
        where amount >= {{ var('large', 100) }}
    """,
    "models/huge_payments.sql": """
        select id, approver from {{ source('raw', 'payments') }} where amount > {{ var('huge') }}
    """,
    "macros/filled.sql": """
        {% macro filled(relation, names) %}
          {% set present = adapter.get_columns_in_relation(relation) | map(attribute='name') | list
             if execute else [] %}
          {% for name in names %}
            {{ name if name in present else 'cast(null as text) as ' ~ name }}
            {{ ',' if not loop.last }}
          {% endfor %}
        {% endmacro %}
    """,
    "models/accounts.sql": """
        select {{ filled(source('raw', 'accounts'), ['id', 'plan']) }}
        from {{ source('raw', 'accounts') }}
    """,
    "models/schema.yml": """
        models:
          - name: event_log
            columns:
              - name: id
                data_tests: [{unique: {name: log_id, config: {severity: warn}}}]
              - name: batch
                data_tests: [{not_null: {name: log_batch}}]
          - name: event_report
            columns: [{name: total, data_tests: [{not_null: {name: report_total}}]}]
          - name: due_shipments
            columns: [{name: carrier, data_tests: [{not_null: {name: due_carrier}}]}]
          - name: large_payments
            columns:
              - name: approver
                data_tests: [{not_null: {name: large_approver, config: {severity: warn}}}]
          - name: huge_payments
            columns:
              - name: approver
                data_tests: [{not_null: {name: huge_approver, config: {severity: warn}}}]
          - name: accounts
            columns:
              - name: id
                data_tests: [{not_null: {name: account_id}}]
              - name: plan
                data_tests:
                  - accepted_values: {name: account_plan, arguments: {values: [free, paid]}}
        snapshots:
          - name: people_history
            columns:
              - name: id
                data_tests: [{unique: {name: history_id, config: {severity: warn}}}]
    """,
}

FIRST_DAY = """
    create schema raw;
    create table raw.events as select 1 as id, 10 as amount, 1 as batch;
    create table raw.people as select 1 as id, 'north' as city;
    create table raw.shipments as
        select 1 as id, cast(null as text) as carrier, timestamp '2999-01-01' as due_at;
    create table raw.payments as select 1 as id, 50 as amount, cast(null as text) as approver;
    create table raw.accounts as select 'a' as id, 'free' as plan;
"""

# An id comes again, and two bad rows arrive that the incremental filter never lets in.
SECOND_DAY = """
    delete from raw.events;
    insert into raw.events values (1, 20, 2), (2, null, 1), (3, 30, null);
    update raw.people set city = 'south';
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Tests are written from a compile against an empty warehouse; then two days' builds run."""
    project = write_project(tmp_path_factory.mktemp("traps"), FILES)

    def propagate(*options):
        report = json.loads(project.bcp("propagate", "--format", "json", *options).stdout)
        return SimpleNamespace(
            status={test["name"]: test["status"] for test in report["tests"]},
            reason={test["name"]: test["reason"] for test in report["tests"]},
            made={
                test["name"]: [t for t in report["generated"] if t["name"] in test["caught_by"]]
                for test in report["tests"]
            },
            doubts=report["doubts"],
        )

    duckdb.connect(str(project.root / "warehouse.duckdb")).close()
    project.dbt("compile")
    written = propagate("--write")
    project.sql(FIRST_DAY)
    first = project.dbt("build", "--warn-error")
    project.sql(SECOND_DAY)
    second = project.dbt("build", "--vars", "{large: 10}", env={"HUGE": "20"})
    return SimpleNamespace(written=written, first=first, second=second, later=propagate())


def test_no_generated_test_raises_a_false_alarm(story):
    generated = {test["name"] for tests in story.written.made.values() for test in tests}
    warned = {
        test["name"]
        for origin in story.second.names("warn")
        for test in story.written.made.get(origin, ())
    }
    assert generated <= story.first.names("pass")
    assert generated - warned <= story.second.names("pass")


def test_a_unique_source_says_nothing_of_a_snapshots_history(story):
    assert "history_id" in story.first.names("pass") & story.second.names("warn")
    assert story.written.status["history_id"] == story.later.status["history_id"] == "kept"


def test_a_key_that_comes_again_is_caught_at_the_source(story):
    (made,) = story.written.made["log_id"]
    assert (made["node"], made["looks_up"]) == ("source.p.raw.events", ["model.p.event_log"])
    assert {made["name"], "log_id"} <= story.first.names("pass") & story.second.names("warn")


@pytest.mark.parametrize("test", ["report_total", "log_batch"])
def test_rules_move_to_the_batch_of_an_incremental_model(story, test):
    assert test in story.second.names("pass")
    # The first compile is without the incremental filter, and the last is with it.
    assert story.written.made[test] == story.later.made[test]
    assert [made["node"] for made in story.written.made[test]] == ["source.p.raw.events"]


def test_the_time_of_one_run_is_not_frozen_into_a_test(story):
    for run in (story.written, story.later):
        assert run.status["due_carrier"] == "kept"
        assert run.made["due_carrier"] == []
    assert "run_started_at" in story.written.reason["due_carrier"]


@pytest.mark.parametrize("origin", ["large_approver", "huge_approver"])
def test_a_var_stays_a_var(story, origin):
    """dbt would not render the `env_var()` of the second in a test's `where`."""
    (made,) = story.written.made[origin]
    both = {made["name"], origin}
    assert made["node"] == "source.p.raw.payments"
    assert both <= story.first.names("pass")
    assert both <= story.second.names("warn")
    assert [test["name"] for test in story.later.made[origin]] == [made["name"]]


def test_nothing_is_concluded_from_placeholders_for_missing_columns(story):
    for test in ("account_id", "account_plan"):
        assert story.written.status[test] == "kept"
        assert story.written.made[test] == []
        assert test in story.first.names("pass")
    assert any("accounts" in doubt for doubt in story.written.doubts)


def test_those_rules_move_once_the_table_exists(story):
    assert [test["node"] for test in story.later.made["account_id"]] == ["source.p.raw.accounts"]
