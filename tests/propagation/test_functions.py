"""What becomes of `not_null` on a call, by dialect."""

import pytest

from dbt_bcp import propagate
from dbt_bcp.api.analysis import Analysis
from tests.projects import generic, make_project

COLUMNS = {"a": "integer", "b": "integer", "s": "text", "during": "daterange"}


def outcome(dialect, call, where="true", **settings):
    project = make_project(
        sources={"t": COLUMNS},
        models={"m": f"select {call} as v from @t where {where}"},
        tests=[generic("not_null", "m", "v")],
        dialect=dialect,
        **settings,
    )
    (test,) = propagate(Analysis(project), cache=False).tests
    return test.status


@pytest.mark.parametrize(
    ("dialect", "call", "where", "status"),
    [
        ("postgres", "concat(s, a)", "true", "proven"),
        ("redshift", "concat(s, a)", "true", "moved"),
        ("vertica", "concat(s, a)", "true", "moved"),
        ("postgres", "greatest(a, 0)", "true", "proven"),
        ("vertica", "greatest(a, 0)", "true", "moved"),
        ("snowflake", "a", "greatest(a, b) > 0", "proven"),
        ("snowflake", "a", "greatest_ignore_nulls(a, b) > 0", "moved"),
        ("postgres", "substring(s from 2)", "s is not null", "proven"),
        ("postgres", "substring(s from '[0-9]+')", "s is not null", "moved"),
        ("postgres", "upper(s)", "s is not null", "proven"),
        ("postgres", "upper(during)", "during is not null", "moved"),
        ("clickhouse", "cast(s as Nullable(Int32))", "s is not null", "moved"),
        ("oracle", "trim(s)", "s is not null", "moved"),
        ("snowflake", "current_date", "true", "proven"),
    ],
)
def test_it_is_proven_only_by_an_entry(dialect, call, where, status):
    assert outcome(dialect, call, where) == status


@pytest.mark.parametrize(
    ("dialect", "call"),
    [
        ("snowflake", "current_role()"),
        ("snowflake", "encrypt(s, 'key')"),
        ("snowflake", "nullif(ids.nextval, a)"),
        ("sqlite", "nullif(date('now'), s)"),
        ("spark", "stack(2, a, b)"),
        ("postgres", "regexp_matches(s, 'a', 'g')"),
    ],
)
def test_a_function_that_may_not_be_pure_stops_the_rule(dialect, call):
    assert outcome(dialect, call) == "kept"


def test_a_built_in_can_be_declared_pure():
    assert outcome("snowflake", "search(s, 'a')") == "kept"
    assert outcome("snowflake", "search(s, 'a')", config={"functions": {"search": {}}}) == "moved"
