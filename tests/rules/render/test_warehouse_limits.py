"""Generated SQL keeps to what each warehouse accepts."""

from types import SimpleNamespace

import duckdb
import pytest
import sqlglot
from sqlglot import exp

from dbt_bcp.checks.jobs import Check, jobs_for
from dbt_bcp.checks.stored_models import StoredModels
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.correlation import can_run
from dbt_bcp.rules.render.sql import predicate_sql
from tests.projects import generic, make_project
from tests.rules.render.test_sql import ORDERED, SOURCES, TABLES, query
from tests.written_rules import derived, generate, rule

SNOWFLAKE = make_project(sources=SOURCES, dialect="snowflake")
BIGQUERY = make_project(sources=SOURCES, dialect="bigquery")
MATCH = "exists(select 1 from customers c where c.id = customer_id{})"
UNDER_OR = [
    ("true", f"n = 5 or {MATCH.format(' and c.n = 2')}", [3, 5]),
    ("true", f"n = 0 or not {MATCH.format('')}", [2, 4, 5]),
    ("true", f"id = 4 or {MATCH.format(' and n > 0')}", [1, 3, 4]),
    ("true", "id = 9 or not exists(select 1 from orders z where z.n = id + 1)", [2, 3, 5]),
]


@pytest.mark.parametrize(("guard", "violation", "ids"), UNDER_OR + ORDERED[7:11])
def test_a_correlated_exists_is_a_conjunct_of_where(guard, violation, ids):
    found = rule(SNOWFLAKE, violation, guard)
    assert can_run(found, dialect_named("snowflake"))
    sql = query(found, SNOWFLAKE)
    for exists in sqlglot.parse_one(sql, read="snowflake").find_all(exp.Exists):
        assert isinstance(exists.find_ancestor(exp.Or, exp.Case, exp.Where), exp.Where)
    assert sorted(row[0] for row in duckdb.connect().execute(TABLES + sql).fetchall()) == ids


@pytest.mark.parametrize(
    "violation",
    [
        f"n = 5 or {MATCH.format(' and c.n > n')}",
        "exists(select 1 from customers c where c.id + id = 3)",
        "exists(select 1 from customers c where c.id is not distinct from id)",
    ],
)
def test_a_subquery_that_only_some_warehouses_plan(violation):
    found = rule(BIGQUERY, violation)
    assert can_run(found, dialect_named("trino"))
    assert not can_run(found, dialect_named("bigquery"))


@pytest.mark.parametrize(
    ("guard", "violation", "sql"),
    [
        ("s = 'x'", "date(ts) >= '2024-01-01'", None),
        ("s = 'x'", "ts >= timestamp('2024-01-01')", None),
        ("s = 'x'", "parse_date('%Y%m%d', _table_suffix) > '2024-01-01'", None),
        ("d > 1", "ln(n) < 0", "d > 1 and case when d > 1 then ln(n) < 0 end"),
    ],
)
def test_partition_filters_stay_in_sight(guard, violation, sql):
    terms = rule(BIGQUERY, violation, guard).terms
    assert predicate_sql(terms, BIGQUERY) == (sql or f"{guard} and {violation}")


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("mart", "tested"),
    [
        ("select * from @big where s = 'x'", []),
        ("select * from @big where day is not null", []),
        ("select * from @big where day > '2024-01-01' or s = 'x'", []),
        ("select * from @big where s = 'x' and day > '2024-01-01'", ["big"]),
        ("select * from @top", []),
        ("select o.id from @small o join @big b on b.id = o.k", []),
        (
            "select o.id from @small o join @big b on b.id = o.k and b.day = '2024-01-01'",
            ["small"],
        ),
    ],
)
def test_a_required_partition_filter(mart, tested, strict):
    limited = "select * from @{} limit 9".format
    config = {"require_partition_filter": True, "partition_by": {"field": "day"}}
    project = make_project(
        {
            "small": limited("orders"),
            "big": limited("customers"),
            "top": limited("big"),
            "mart": mart,
        },
        SOURCES,
        [generic("not_null", "mart", "id")],
        dialect="bigquery",
        materialized={"big": "table"},
        overrides={"big": {"config": config}},
    )
    result = propagate(Graph(project), Options(strict=strict))
    if not strict:
        assert [project.nodes[found.node].name for found in result.rules] == tested
        assert tested or "partition_filter" in {stop.code for stop in result.outcomes[0].stops}
    for test in generate(project, result.rules):
        assert "ref('top')" not in test.sql
        assert "ref('big')" not in test.sql or "day" in test.sql


@pytest.mark.parametrize("window", [None, "id > 1"])
@pytest.mark.parametrize("spec", [{"violation": "rowid + n > 2"}, {"key": ["rowid > 2", "1"]}])
def test_a_pseudo_column_binds(spec, window):
    project = make_project(sources=SOURCES)
    found = derived(project, "raw.orders", window=window, **spec)
    assert generate(project, [found])[0].is_singular
    assert (
        len(duckdb.connect().execute(TABLES + query(found.rule, project, window)).fetchall()) == 2
    )
    handlers, stored = SimpleNamespace(sample=1, names=()), StoredModels((), ())
    (job,) = jobs_for(project, [Check(name="t", derived=found, handlers=handlers, stored=stored)])
    assert job.tasks[0].screen is None
    assert "(select * from {{" not in job.tasks[0].rows


def test_a_star_does_not_pass_on_a_pseudo_column():
    models = {"copy": "select * from @orders", "mart": "select id from @copy where _part = 'a'"}
    tests = [generic("not_null", "mart", "id")]
    project = make_project(
        models, SOURCES, tests, dialect="clickhouse", materialized={"copy": "table"}
    )
    assert [found.node for found in propagate(Graph(project), Options()).rules] == [
        "model.shop.copy"
    ]


@pytest.mark.parametrize(
    ("dialect", "name", "sql"),
    [
        ("sqlserver", "key", "[key]"),
        ("snowflake", "TRIGGER", '"TRIGGER"'),
        ("snowflake", "METADATA$FILENAME", "metadata$filename"),
        ("postgres", "verbose", '"verbose"'),
        ("postgres", "key", "key"),
        ("athena", "$path", '"$path"'),
        ("teradata", "title", '"title"'),
    ],
)
def test_reserved_words(dialect, name, sql):
    known = dialect_named(dialect)
    assert known.identifier(name).sql(known.sqlglot) == sql
