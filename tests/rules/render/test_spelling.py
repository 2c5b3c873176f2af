"""A generated test spells an expression so that it means what the model's does."""

import duckdb
import pytest

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import ROW, Call, Column, call, string
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.propagation.writable import why_not_writable
from dbt_bcp.rules.render.naming import name_for
from dbt_bcp.rules.render.read_back import misprinted
from dbt_bcp.rules.render.sql import predicate_sql
from dbt_bcp.rules.rule import RowRule
from tests.projects import generic, make_project


def propagated(dialect, condition):
    model = {"m": f"select * from @t where {condition}"}
    project = make_project(model, {"t": None}, [generic("not_null", "m", "id")], dialect=dialect)
    return project, propagate(Graph(project), Options())


def guard(dialect, condition):
    project, result = propagated(dialect, condition)
    (found,) = result.rules
    return predicate_sql(found.rule.guard, project)


@pytest.mark.parametrize(
    ("dialect", "value"),
    [
        ("duckdb", "(j ->> 'a.b')"),
        ("duckdb", "json_extract_string(j, 'a.b')"),
        ("duckdb", "date_trunc(unit, ts)"),
        ("postgres", "log10(a)"),
        ("bigquery", "log10(a)"),
        ("duckdb", "(lower(s) ~ 'B')"),
        ("trino", "cast(s as timestamp(9) with time zone)"),
        ("redshift", "to_date(s, f, true)"),
        ("redshift", "add_months(ts, 1)"),
        ("redshift", "cast(s as text)"),
        ("databricks", "to_date(s, 'yyyy-MM-dd')"),
        ("databricks", "to_date(from_utc_timestamp(s, 'UTC'), 'yyyy-MM-dd')"),
        ("tsql", "datediff(day, a, day)"),
        ("tsql", "cast(a as real)"),
        ("tsql", "isnull(a, 'unknown')"),
        ("fabric", "cast(a as tinyint)"),
        ("clickhouse", "toMonday(ts)"),
        ("clickhouse", "splitByChar('@', s)"),
        ("snowflake", "to_char(ts, 'MON')"),
    ],
)
def test_what_sqlglot_would_change_stays_as_written(dialect, value):
    assert guard(dialect, f"{value} = x") == f"{value} = x"


@pytest.mark.parametrize(
    ("dialect", "written", "printed"),
    [
        ("snowflake", "nvl(a, b)", "coalesce(a, b)"),
        ("snowflake", "dateadd('d', 1, a)", "dateadd(day, 1, a)"),
        ("postgres", "a::numeric(9, 2)", "cast(a as decimal(9, 2))"),
        ("duckdb", "json_extract(d, '$.k')", "(d -> '$.k')"),
        ("duckdb", "j ->> 'k'", "(j ->> '$.k')"),
    ],
)
def test_a_synonym_is_still_understood(dialect, written, printed):
    assert guard(dialect, f"{written} = x") == f"{printed} = x"


@pytest.mark.parametrize(
    ("dialect", "condition"),
    [
        ("snowflake", r"s = 'a\.b'"),
        ("bigquery", "cast(s as date format 'MM/DD/YY') = x"),
        ("bigquery", r"s = '\u00e9'"),
        ("databricks", r"regexp_replace(s, '\d', '') = x"),
        ("duckdb", "list_filter(xs, x -> date_trunc(x, ts) > ts) = xs"),
    ],
)
def test_what_cannot_be_spelled_stops_the_rule(dialect, condition):
    _, result = propagated(dialect, condition)
    assert not result.rules
    assert result.outcomes[0].status == "kept"


@pytest.mark.parametrize("key", ["a.b", "a b", "0", "/a/b", "$.a.b", "a[0]", "*", "it''s"])
def test_a_json_key_finds_the_same_value(key):
    condition = f"(j ->> '{key}') = '1'"
    rows = ['{"a.b": 1}', '{"a": {"b": 1}}', '{"a b": 1, "0": 1}', "[1]", '{"a": [1], "it\'s": 1}']
    found = [
        duckdb.execute(f"select j from unnest(?) t(j) where {sql}", [rows]).fetchall()
        for sql in (condition, guard("duckdb", condition))
    ]
    assert found[0] == found[1]


def test_the_spelling_of_a_type_is_no_part_of_a_name():
    project, result = propagated("redshift", "s::text = x")
    _, plain = propagated("postgres", "s::text = x")
    node = project.find_node("raw.t")
    assert name_for(node, result.rules[0].rule) == name_for(node, plain.rules[0].rule)


def test_a_rule_that_would_be_read_otherwise_is_not_written():
    a, b = Column(ROW, "a"), Column(ROW, "b")
    form = (("this", "one", 1), ("expression", "one", 1))
    # Redshift has no such function, and sqlglot prints `a LIKE b || '%'`.
    term = call("EQ", Call("StartsWith", (a, b), form), string("x"))
    assert misprinted([term], dialect_named("duckdb")) is None
    project = make_project(sources={"t": None}, dialect="redshift")
    reason = why_not_writable("source.shop.raw.t", RowRule((term,)), project, None)
    assert reason.code == "unsupported_sql"


@pytest.mark.parametrize(("dialect", "unit"), [("postgres", "'epoch'"), ("redshift", "epoch")])
def test_date_part_is_a_float_where_extract_is_not(dialect, unit):
    condition = f"date_part({unit}, a) = extract(epoch from b)"
    assert guard(dialect, condition) == condition


def test_date_part_is_still_known_as_extract():
    def named(value):
        project, result = propagated("postgres", f"{value} = x")
        return name_for(project.find_node("raw.t"), result.rules[0].rule)

    assert named("date_part('year', a)") == named("extract(year from a)")
    models = {"m": "select date_part('epoch', a) as v from @t where a is not null"}
    tests = [generic("not_null", "m", "v")]
    project = make_project(models, {"t": {"a": "timestamp"}}, tests, dialect="postgres")
    written = {"m": models["m"].replace("date_part('epoch',", "extract(epoch from")}
    other = make_project(written, {"t": {"a": "timestamp"}}, tests, dialect="postgres")
    statuses = {propagate(Graph(p), Options()).outcomes[0].status for p in (project, other)}
    assert len(statuses) == 1
