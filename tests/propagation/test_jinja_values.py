"""What Jinja printed is kept as Jinja, stops the rule or is named, wherever it stands."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.sql import predicate_sql
from tests.projects import generic, make_project

INTERVALS = [
    ("postgres", "ts + interval '? hours' > d", "ts + interval '? HOURS' > d"),
    ("duckdb", "ts + interval ? hour > d", "ts + interval '?' hour > d"),
    ("bigquery", "date_add(d, interval ? day) > e", "date_add(d, interval (?) day) > e"),
]
PLACELESS = [
    ("postgres", "?", "True"),
    ("postgres", "b ? 1", ">"),
    ("postgres", "b > ?", ".5"),
    ("postgres", "doc ->> '?' = 'x'", "k"),
    ("postgres", "to_char(d, '?') = s", "YYYY"),
    ("postgres", "date_trunc('?', d) = d", "month"),
    ("postgres", "cast(b as numeric(10, ?)) > 0", "2"),
    ("postgres", "xs[?] > 0", "2"),
    ("snowflake", "doc:? = 'x'", "k"),
    ("bigquery", "doc.? = 'x'", "k"),
    ("bigquery", "date_add(d, interval -? day) > e", "3"),
]


def propagated(dialect, sql, jinja, value, **fields):
    model = sql.replace("?", jinja), sql.replace("?", value)
    tests = [generic("not_null", "mart", "a")]
    project = make_project({"mart": model}, {"t": None}, tests, dialect=dialect, **fields)
    result = propagate(Graph(project), Options())
    return result, [predicate_sql(found.rule.guard, project) for found in result.rules]


def filtered(dialect, condition, jinja, value, **fields):
    return propagated(dialect, f"select a from @t where {condition}", jinja, value, **fields)


@pytest.mark.parametrize(("dialect", "condition", "guard"), INTERVALS)
def test_an_interval_keeps_its_var(dialect, condition, guard):
    result, guards = filtered(dialect, condition, "{{ var('n') }}", "3")
    assert (guards, result.doubts) == ([guard.replace("?", "{{ var('n') }}")], ())


@pytest.mark.parametrize(
    ("dialect", "condition", "value"), [*PLACELESS, *((d, c, "3") for d, c, _ in INTERVALS)]
)
def test_a_value_of_the_environment_stops_the_rule(dialect, condition, value):
    result, guards = filtered(dialect, condition, "{{ env_var('N') }}", value)
    assert (result.outcomes[0].status, guards) == ("kept", [])


@pytest.mark.parametrize(("dialect", "condition", "value"), [*PLACELESS, ("duckdb", "? > 0", "b")])
def test_a_var_that_cannot_be_kept_is_named(dialect, condition, value):
    result, _ = filtered(dialect, condition, "{{ var('grain') }}", value)
    assert "grain" in " ".join(result.doubts)


@pytest.mark.parametrize(("dialect", "condition", "value"), [*PLACELESS, ("duckdb", "? > 0", "b")])
def test_such_a_var_stops_the_rule_if_the_environment_sets_it(dialect, condition, value):
    grain = {"grain": "{{ env_var('GRAIN') }}"}
    result, guards = filtered(dialect, condition, "{{ var('grain') }}", value, vars=grain)
    assert (result.outcomes[0].status, guards) == ("kept", [])


def test_an_alias_does_not_account_for_its_value():
    choice = "{% if target.name == 'dev' %}true as a{% else %}null as a{% endif %}"
    result, _ = propagated("duckdb", "select ? from @t", choice, "true as a")
    assert result.outcomes[0].status == "kept"


def test_a_comment_is_no_sql():
    result, _ = propagated("duckdb", "select a from @t -- on ?", "{{ target.name }}", "dev")
    assert result.outcomes[0].status == "moved"


@pytest.mark.parametrize(
    ("items", "status"),
    [
        ("b as c, true as a", "kept"),
        ("null as a, b as c", "kept"),
        ("'x' as c, false as a", "kept"),
        ("b is not null as c, b = true as d", "moved"),
    ],
)
def test_a_column_does_not_account_for_a_constant_beside_it(items, status):
    choice = "{% if target.name == 'dev' %}" + items + "{% else %}d{% endif %}"
    sql = "select ? from @t" if status == "kept" else "select a, ? from @t"
    result, _ = propagated("duckdb", sql, choice, items)
    assert result.outcomes[0].status == status
