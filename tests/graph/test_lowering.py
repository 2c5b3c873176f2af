"""Shapes and oddities of real projects, seen through where a `not_null` on `x` ends up."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.english import describe
from tests.projects import generic, make_project, singular

OPEN = {"t": None, "u": None}


def lowered(sql, sources=OPEN, dialect="duckdb", **settings):
    project = make_project({"mart": sql}, sources, dialect=dialect, **settings)
    return Graph(project).relation("model.shop.mart")


def traced(sql, sources=OPEN, column="x", models=None, **settings):
    """The status, then the rules."""
    tests = [generic("not_null", "mart", column)]
    project = make_project({**(models or {}), "mart": sql}, sources, tests, **settings)
    result = propagate(Graph(project), Options())
    rules = (f"{project.nodes[r.node].name}: {describe(r.rule, project)}" for r in result.rules)
    return [result.outcomes[0].status, *sorted(rules)]


def at(*places):
    return ["moved", *(f"{place} is not null" for place in places)]


SHAPES = {
    "several unions": (
        "duckdb",
        "with a as (select x from @t union all select y from @t) "
        "select x from a union select z from @u",
        at("t: x", "t: y", "u: z"),
    ),
    "a union of stars lines up by position": (
        "duckdb",
        "select * from @t union all select * from @u",
        ["partial", "t: x is not null"],
    ),
    "a quoted name with a space": (
        "postgres",
        'select "Unit Price" as x from @t',
        at('t: "Unit Price"'),
    ),
    "a star over a subquery": ("duckdb", "select * from (select y as x from @t) s", at("t: y")),
    "a column list": ("postgres", "select * from (select a, b from @t) s(y, x)", at("t: b")),
    "a star that renames": ("snowflake", "select * rename (y as x) from @t", at("t: y")),
    "a comma join": (
        "duckdb",
        "select t.x from @t t, @u u where t.k = u.k",
        ["moved", "t: x is not null where k has a match in raw.u.k"],
    ),
    "USING": ("postgres", "select x from @t right join @u using (x)", at("u: x")),
    "a lateral alias": ("snowflake", "select y + 1 as z, z * 2 as x from @t", at("t: y")),
    "no lateral alias": ("postgres", "select y + 1 as z, z * 2 as x from @t", at("t: z")),
    "an alias that is also a column": ("duckdb", "select lower(x) as x from @t", at("t: x")),
    "a rename that may collide": ("duckdb", "select y as x from @t where x > 0", ["kept"]),
    "an outer name in a subquery": (
        "duckdb",
        "select x from @t where exists (select 1 from @u where a = b)",
        ["kept"],
    ),
    "an outer name in IN": (
        "duckdb",
        "select x from @t where k in (select k from @u where a < x)",
        ["kept"],
    ),
    "two bare names in a subquery": (
        "duckdb",
        "select x from @t t where exists (select 1 from @u where k = t.k and a > b)",
        ["kept"],
    ),
    "a name that the ON places": (
        "duckdb",
        "select x from @t t left join @u u on t.x = u.k",
        at("t: x"),
    ),
    "an alias that repeats a column of the star": (
        "duckdb",
        "select *, coalesce(x, 0) as x from @t",
        at("t: x"),
    ),
    "a column by its position": ("duckdb", "select #2 as x from @t", ["kept"]),
    "a struct's field": ("bigquery", "select s.a as x from @t", at("t: s.a")),
    "pivot": ("snowflake", "select * from @t pivot (sum(v) for k in ('a', 'b'))", at("t: x")),
    "unpivot": (
        "bigquery",
        "select x, k, v from @t unpivot (v for k in (a, b))",
        ["moved", "t: x is not null where a is not null or b is not null"],
    ),
    "two unnests of structs": (
        "bigquery",
        "select t.x, a.name, b.name as other from @t t "
        "left join unnest(t.items) a left join unnest(t.tags) b",
        at("t: x"),
    ),
    "a whole-row array_agg": (
        "bigquery",
        "select unique.* from (select array_agg(t order by t.at desc limit 2)[offset(1)] unique "
        "from @t t group by id)",
        ["kept"],
    ),
    "a recursive flatten": (
        "snowflake",
        "select t.x, f.value from @t t, lateral flatten(input => t.items, recursive => true) f",
        ["kept"],
    ),
    "an outer flatten": (
        "snowflake",
        "select t.x, f.value from @t t, lateral flatten(input => t.items, outer => true) f",
        at("t: x"),
    ),
    "a lateral view": (
        "spark",
        "select t.x, e.item from @t t lateral view outer explode(t.items) e as item",
        at("t: x"),
    ),
    "INTERSECT binds tighter": (
        "postgres",
        "select x from @t union select 1 intersect select 2",
        at("t: x"),
    ),
}


@pytest.mark.parametrize("title", SHAPES)
def test_shape(title):
    dialect, sql, expected = SHAPES[title]
    assert lowered(sql, dialect=dialect).opaque is None
    assert traced(sql, dialect=dialect) == expected


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select x from from", "does not parse"),
        ("select 1; select 2", "2 statements"),
        (f"select {'(' * 501}x{')' * 501} as x from @t", "nested over 500"),
        ("with recursive r as (select x from @t union select x + 1 from r) from r", "recursive"),
        (("select x from @t", None), "no compiled SQL"),
    ],
)
def test_opaque(sql, reason):
    assert reason in lowered(sql).opaque
    assert traced(sql) == ["kept"]


def test_opaque_is_as_small_as_it_can_be():
    sql = (
        "with recursive r as (select 1 as n union all select n + 1 from r where n < 3) "
        "select t.x from @t t left join r on r.n = t.n"
    )
    assert traced(sql) == at("t: x")


def test_an_ephemeral_model_between_two_tables():
    models = {"first": "select y as z from @t", "middle": "select z as x from @first"}
    how = {"first": "table", "middle": "ephemeral"}
    assert traced("select * from @middle", models=models, materialized=how) == at("t: y")


def test_a_snapshot_has_columns_that_its_sql_lacks():
    found = traced(
        "select dbt_valid_from as x from @snap",
        models={"snap": "select id from @t"},
        materialized={"snap": "snapshot"},
    )
    assert found == ["partial", "snap: dbt_valid_from is not null"]


@pytest.mark.parametrize(
    ("parent", "name"), [("seed.shop.copy", "copy"), ("source.shop.raw.t", "t")]
)
def test_a_seed_and_a_source_share_a_table(parent, name):
    shared = {"relation_name": "raw.t", "schema": "raw", "identifier": "t"}
    overrides = {"copy": shared, "mart": {"depends_on": (parent,)}}
    found = traced("select x from raw.t", seeds={"copy": None}, overrides=overrides)
    assert found == at(f"{name}: x")


@pytest.mark.parametrize("name", ["'data/t.csv'", "read_csv('data/t.csv')", "db.other.alias"])
def test_a_relation_name_that_is_not_the_name(name):
    found = traced(
        ("select x from @t", f"select x from {name}"), overrides={"t": {"relation_name": name}}
    )
    assert found == at("t: x")


@pytest.mark.parametrize("name", ["raw.t", "warehouse.RAW.T"])
def test_a_hard_coded_name_that_depends_on_omits(name):
    assert traced(f"select x from {name}", overrides={"mart": {"depends_on": ()}}) == at("t: x")


def test_a_model_that_reads_itself():
    found = traced("select x from @t union all select x from main.mart")
    assert found == ["partial", "t: x is not null"]


def test_a_stale_or_partial_catalog():
    sources = {"t": {"id": "integer"}, "u": None}
    assert traced("select x from @t", sources) == at("t: x")
    assert traced("select x from @u u left join @t t on u.id = t.id", sources) == at("u: x")


@pytest.mark.parametrize(
    ("column", "expected"),
    [('"X"', at("t: y")), ("x + 1", at("t: y")), ("X", at("t: y")), ("absent", ["unsupported"])],
)
def test_column_names_as_yaml_has_them(column, expected):
    assert traced("select y as x from @t", column=column) == expected


def test_a_union_casts_its_branches():
    sources = {"t": {"x": "integer"}, "u": {"x": "varchar"}}
    test = singular("short", "select * from @mart where length(x) > 3")
    project = make_project({"mart": "select x from @t union all select x from @u"}, sources, [test])
    rules = [describe(r.rule, project) for r in propagate(Graph(project), Options()).rules]
    assert rules == ["length(cast(x as text)) <= 3", "length(x) <= 3"]


def test_every_use_has_its_clause_and_place():
    sql = (
        "select t.a, sum(t.b) over (order by t.c) from @t t join @u u on u.d = 1 where t.e > 0 "
        "group by t.f having max(t.g) > 0 qualify max(t.h) over () > 0 order by t.i"
    )
    relation = lowered(sql)
    compiled = sql.replace("@", "raw.")
    assert {compiled[use.start : use.end]: use.clause for use in relation.uses} == {
        "a": "select",
        "b": "select",
        "c": "window",
        "d": "join",
        "e": "where",
        "f": "group by",
        "g": "having",
        "h": "qualify",
        "i": "order by",
    }


def test_a_table_as_a_value_reads_every_column():
    (use,) = lowered("select r::text as x from @t r", {"t": {"a": "int", "b": "int"}}).uses
    assert (use.binding, [column.name for column in use.columns]) == ("star", ["a", "b"])
