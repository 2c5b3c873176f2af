"""What keeps the generated tests few, short and cheap."""

import duckdb
import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import CatalogEntry
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.english import describe
from dbt_bcp.rules.render.sql import query_sql
from tests.projects import generic, make_project, singular
from tests.propagation.claims import without_jinja

NOT_NULL = generic("not_null", "mart", "x", name="origin")
SOURCES = {"t": None, "u": None}


def run(models, tests=(NOT_NULL,), sources=SOURCES, options=None, **settings):
    """The first test's status and code, then the rules; and their SQL."""
    project = make_project(models, sources, tests, **settings)
    result = propagate(Graph(project), Options(**options or {}))
    nodes = [project.nodes[derived.node] for derived in result.rules]
    rules = [(node, derived.rule) for node, derived in zip(nodes, result.rules, strict=True)]
    words = [f"{node.name}: {describe(rule, project)}" for node, rule in rules]
    first = next(outcome for outcome in result.outcomes if outcome.name == tests[0].name)
    queries = [without_jinja(query_sql(node, rule, project)) for node, rule in rules]
    return [f"{first.status} {first.code}", *words], queries


def rows_of(query, **tables):
    with duckdb.connect() as connection:
        for name, rows in tables.items():
            connection.execute(f"create table {name} as {rows}")
        return connection.execute(query).fetchall()


def test_a_between_is_one_test():
    test = singular("range", "select * from @mart where not (x between 0 and 60)")
    found, (query,) = run({"mart": "select x from @t"}, [test])
    assert found == ["moved tested_upstream", "t: x >= 0 and x <= 60"]
    assert rows_of(query, t="select unnest([-1, 0, 60, 61, null]) as x") == [(-1,), (61,)]


@pytest.mark.parametrize(
    ("other", "severity", "expected"),
    [
        ("s = 'b'", "error", ["t: x is not null where s = 'b' or s = 'a'"]),
        ("s = 'b'", "warn", 2),
        ("cast(s as int) > 0", "error", 2),  # the cast would meet the rows of the first
        ("k in (select k from @u)", "error", 2),
    ],
)
def test_rules_that_differ_in_their_guards_merge(other, severity, expected):
    models = {"mart": "select x from @t where s = 'a'", "b": f"select x from @t where {other}"}
    (_, *rules), _ = run(models, [NOT_NULL, generic("not_null", "b", "x", severity=severity)])
    assert expected in (rules, len(rules))


def test_a_missing_constant_is_one_failure_of_the_lookup_table():
    test = generic("relationships", "mart", "x", to="source.shop.raw.u", field="id")
    found, (query,) = run({"mart": "select 7 as x from @t"}, [test])
    assert found == ["moved tested_upstream", "u: has a row with id = 7, which raw.t needs"]
    visits, none = "from range(3)", "from range(0)"
    assert rows_of(query, t=visits, u="select 1 as id") == [(7,)]
    assert rows_of(query, t=visits, u="select 1 as id limit 0") == [(7,)]
    assert rows_of(query, t=visits, u="select 7 as id") == []
    assert rows_of(query, t=none, u="select 1 as id") == []


def test_a_test_of_a_seed_covers_the_source_that_is_its_table():
    same = {"relation_name": "main.t"}
    tests = [NOT_NULL, generic("not_null", "loaded", "x")]
    settings = {"seeds": {"loaded": None}, "overrides": {"t": same, "loaded": same}}
    assert run({"mart": "select x from @t"}, tests, **settings)[0] == ["covered cannot_fail"]


@pytest.mark.parametrize(("severity", "status"), [("warn", "covered"), ("error", "moved")])
def test_a_warning_is_not_written_twice(severity, status):
    tests = [
        generic("not_null", name, "x", severity=how)
        for name, how in (("mart", severity), ("t", "warn"))
    ]
    assert run({"mart": "select x from @t"}, tests)[0][0].startswith(status)


def test_a_key_that_is_not_null_has_a_match_in_its_own_table():
    test = generic("relationships", "mart", "x", to="source.shop.raw.t", field="id", name="a")
    models, sources = {"mart": "select coalesce(id, -1) as x from @t"}, {"t": {"id": "int"}}
    assert run(models, [test], sources)[0][0].startswith("moved")
    assert run(models, [test, generic("not_null", "t", "id")], sources)[0] == [
        "covered cannot_fail"
    ]


LONG = " and ".join(f"column_number_{i} <> 'some value'" for i in range(10))


def test_a_long_rule_stops_where_it_is_short():
    models = {"stg": f"select x from @t where {LONG}", "mart": "select x from @stg"}
    assert run(models)[0] == ["moved tested_upstream", "stg: x is not null"]
    assert run({"mart": models["stg"]})[0] == ["kept too_long"]
    assert run(models, config={"propagate": {"max_length": 500}})[0][1].startswith("t: x is not")


def test_a_wide_union_is_tested_once():
    sources = {f"s{i}": None for i in range(21)}
    union = " union all ".join(f"select x from @{name}" for name in sources)
    models = {"every": union, "mart": "select x from @every"}
    assert run(models, sources=sources)[0] == ["moved tested_upstream", "every: x is not null"]
    assert run({"mart": union}, sources=sources)[0] == ["kept too_many_tables"]
    assert len(run(models, sources=sources, config={"propagate": {"max_tables": 21}})[1]) == 21


def test_a_cast_is_printed_once():
    models = {
        "stg": "select cast(s as int) as s from @t",
        "mart": "select cast(s as int) + k as x from @stg, (select 1 as k)",
    }
    test = singular("positive", "select * from @mart where x < 0")
    assert "cast(cast(" not in " ".join(run(models, [test])[1])
    models["stg"] = "select cast(s as double) as s from @t"
    assert "cast(cast(" in " ".join(run(models, [test])[1])


def test_casts_behind_one_guard_need_one_case():
    sql = "select cast(b as int) as x from @t where a <> '' and cast(a as int) > 0"
    _, (query,) = run({"mart": sql}, [singular("positive", "select * from @mart where x < 0")])
    assert "case when case when" not in query
    rows = "from (values ('', 'x'), ('0', 'x'), ('1', '-1')) v(a, b)"
    assert rows_of(query, t=rows) == [("1", "-1")]


@pytest.mark.parametrize(("name", "code"), [("stg_t", "only_new"), ("report", "tested_upstream")])
def test_only_new_covers_a_staging_table(name, code):
    models = {"tmp": "select * from @t", name: "select x from @tmp"}
    how = {"options": {"only_new": True}, "materialized": {name: "table"}}
    assert run(models, [generic("not_null", name, "x")], **how)[0][0].endswith(code)


HUGE = {"t": {"catalog": CatalogEntry((("x", "int"), ("day", "date")), 10**6, 3 * 10**12)}}
STAGED = {"stg": "select x from @t", "mart": "select x from @stg"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "kept size_ceiling"),
        ({"materialized": {"stg": "table"}}, "stg: x is not null"),
        (
            {"config": {"sources": {"raw.t": {"where": "day > current_date - 3"}}}},
            "t: x is not null",
        ),
        ({"config": {"sources": {"raw.t": {"max_bytes": "5 TB"}}}}, "t: x is not null"),
        ({"config": {"propagate": {"max_bytes": "5 TB"}}}, "t: x is not null"),
    ],
)
def test_no_new_test_reads_all_of_a_huge_table(settings, expected):
    assert run(STAGED, overrides=HUGE, **settings)[0][-1] == expected


@pytest.mark.parametrize(
    ("origin", "expected"),
    [("origin", "moved"), ("renamed", "moved"), ("other", "kept size_ceiling")],
)
def test_a_test_that_is_written_stays_when_its_table_grows(origin, expected):
    stamp = {"tags": ("dbt_bcp",), "meta": {"dbt_bcp_origins": [origin]}}
    written = generic("not_null", "t", "day", name="bcp_written", **stamp)
    tests = [NOT_NULL, generic("unique", "mart", "x", name="other"), written]
    assert run(STAGED, tests, overrides=HUGE)[0][0].startswith(expected)
