"""Stored arrays, and each warehouse's way to expand one. `steps.yml` has the rules of the steps."""

import random

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.sql import query_sql
from tests.projects import generic, make_project, singular
from tests.propagation.claims import false_claims, trials
from tests.propagation.pipelines import SOURCES, Pipeline
from tests.warehouses.engines import postgres_engine, postgres_server


def outcome(dialect, sql, test, catalog=None):
    """The status, and what follows the table in each generated test."""
    project = make_project({"m": sql}, {"t": catalog, "u": None}, [test], dialect=dialect)
    result = propagate(Graph(project), Options())
    queries = (query_sql(project.nodes[r.node], r.rule, project) for r in result.rules)
    return [result.outcomes[0].status, *(" ".join(q.split("}}")[1].split()) for q in queries)]


NOT_NULL = generic("not_null", "m", "x")
ON_ELEMENTS = "where exists(select 1 from unnest(xs) as element where element{} is null)"


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("bigquery", "select x from @t, unnest(xs) x", ["moved", ON_ELEMENTS.format("")]),
        (
            "bigquery",
            "select i.sku as x from @t t, t.xs i",
            ["moved", ON_ELEMENTS.format(".sku")],
        ),
        ("bigquery", "select x from @t t, unnest(t.xs) i", ["kept"]),  # it may be a field
        ("bigquery", "select x from @t, unnest(xs) with offset x", ["proven"]),
        ("bigquery", "select x from unnest([struct(1 as x), struct(2 as x)])", ["proven"]),
        ("bigquery", "select e.x from unnest([struct(1 as x, 2 as y), (null, 3)]) e", ["kept"]),
        ("postgres", "select x from @t t, unnest(t.xs) x", ["moved", ON_ELEMENTS.format("")]),
        ("postgres", "select x from @t, lateral unnest(xs) with ordinality u(e, x)", ["proven"]),
        (
            "trino",
            "select x from @t cross join unnest(xs) u(x)",
            ["moved", "where coalesce(any_match(xs, element -> element is null), false)"],
        ),
        ("trino", "select x from @t cross join unnest(xs, ys) u(x, y)", ["kept"]),
        (
            "spark",
            "select x from @t lateral view posexplode(xs) e as p, x",
            ["moved", "where coalesce(exists(xs, element -> element is null), false)"],
        ),
        ("spark", "select x from @t lateral view explode(m) e as k, x", ["kept"]),
        (
            "snowflake",
            "select t.x from @t t, table(flatten(split(t.s, ','))) f",
            [
                "moved",
                "where (coalesce(array_size(filter(split(s, ','), element -> element is not null)),"
                " 0) > 0) and x is null",
            ],
        ),
        ("snowflake", "select t.x from @t t, lateral flatten(t.doc, 'path') f", ["kept"]),
        ("redshift", "select t.x from @t t, t.xs e", ["kept"]),
        ("duckdb", "select x, unnest(address) from @t", ["kept"]),  # it may be a struct
    ],
)
def test_each_warehouse_gets_a_guard_that_it_can_run(dialect, sql, expected):
    assert outcome(dialect, sql, NOT_NULL) == expected


def test_a_column_beside_an_element_is_qualified():
    test = generic("dbt_utils.expression_is_true", "m", expression="x = id")
    assert outcome("bigquery", "select t.id, i.id as x from @t t, unnest(t.xs) i", test) == [
        "moved",
        "t where exists(select 1 from unnest(t.xs) as element where element.id <> t.id)",
    ]


def test_the_catalog_says_whose_field_a_bare_name_is():
    catalog = {"xs": "ARRAY<STRUCT<x STRING>>", "ys": "ARRAY<STRUCT<y INT64>>"}
    status, sql = outcome("bigquery", "select x from @t, unnest(xs), unnest(ys)", NOT_NULL, catalog)
    assert status == "moved"
    assert ON_ELEMENTS.format(".x").removeprefix("where ") in sql


COUNTER, START = "row_number() over (order by 1) - 1", "cast('2020-01-01' as date)"
SPINE = """
with rawdata as (
    with p as (select 0 as generated_number union all select 1)
    select p0.generated_number + 2 * p1.generated_number as generated_number from p p0, p p1
), all_periods as (select ({}) as date_day from rawdata)
select cast(date_day as date) as x from all_periods where date_day <= current_date
"""


@pytest.mark.parametrize(
    ("dialect", "day", "status"),
    [
        ("snowflake", f"dateadd(day, {COUNTER}, to_date('01/01/2020', 'mm/dd/yyyy'))", "proven"),
        ("redshift", f"dateadd(month, {COUNTER}, {START})", "proven"),
        ("postgres", f"{START} + ((interval '1 day') * ({COUNTER}))", "proven"),
        ("duckdb", f"date_add({START}, interval ({COUNTER}) day)", "proven"),
        ("bigquery", f"datetime_add(cast({START} as datetime), interval {COUNTER} day)", "proven"),
        ("databricks", f"timestampadd(day, {COUNTER}, {START})", "proven"),
        ("trino", f"date_add('day', {COUNTER}, {START})", "proven"),
        ("snowflake", f"dateadd(hour, {COUNTER}, cast('2020-01-01' as timestamp))", "kept"),
        ("postgres", f"{START} + ((interval '0 day') * ({COUNTER}))", "kept"),
        ("postgres", f"{START} + ((interval '1 day') * (({COUNTER}) / 2.0))", "kept"),
    ],
)
def test_a_date_spine_has_each_day_once(dialect, day, status):
    assert outcome(dialect, SPINE.format(day), generic("unique", "m", "x")) == [status]


def test_a_test_of_freshness_stays_because_it_reads_the_clock():
    sql = (
        "select * from (select max(d) as d from @m) where coalesce(d, '1970-01-01') < current_date"
    )
    project = make_project({"m": "select * from @t"}, {"t": None}, [singular("fresh", sql)])
    (found,) = propagate(Graph(project), Options()).outcomes
    assert (found.status, found.code) == ("kept", "varies_by_run")


class WithArrays(Pipeline):
    @property
    def columns(self):
        return {"a": "integer", "xs": "integer[]", "doc": "jsonb" if self.is_postgres else "json"}

    @property
    def is_postgres(self):
        return self.dialect == "postgres"


def check_stored_arrays(engine, marts):
    rng, is_postgres = random.Random(0), engine is not None
    arrays = ["{}", "{1,2}", "{1,null}", "{2,2}"]
    arrays = arrays if is_postgres else [f"[{array[1:-1]}]" for array in arrays]
    documents = ["[]", "[1]", "[null]", "[2,2]", "{}"]
    cells = [None, 1, 2], [None, *arrays], [None, *documents]
    for mart in marts:
        pipeline = WithArrays({"mart": mart}, dialect="postgres" if is_postgres else "duckdb")
        pipeline.add_test("row", "mart", not_null="a")
        pipeline.add_test("element", "mart", not_null="b")
        pipeline.add_test("both", "mart", holds="b <> a")
        pipeline.add_test("match", "mart", relationships="b", to="t2")
        outcomes = propagate(Graph(pipeline.project()), Options()).outcomes
        assert {found.status for found in outcomes} == {"moved"}
        datasets = [{t: [tuple(map(rng.choice, cells))] for t in SOURCES} for _ in range(25)]
        assert next(false_claims(pipeline, datasets, engine), None) is None


MARTS = [
    "select t.a, u.b from @t1 t, unnest(t.xs) u(b)",
    "select t.a, u.b from @t1 t left join unnest(t.xs) u(b) on true",
    "select t.a, unnest(t.xs) as b from @t1 t",
]


def test_stored_arrays_on_duckdb():
    check_stored_arrays(None, MARTS)


@pytest.mark.postgres
def test_stored_arrays_on_postgres():
    of_json = (
        "select t.a, cast(e.value #>> '{}' as int) as b from @t1 t, jsonb_array_elements(t.doc) e"
        " where jsonb_typeof(t.doc) = 'array'"
    )
    with postgres_server() as port, postgres_engine(port) as engine:
        check_stored_arrays(engine, [*MARTS, of_json])


@pytest.mark.parametrize(
    "array",
    [
        "j -> '$.l[*]'",
        "list_filter(json_extract(j, '$.l[*]'), lambda e: e is not null)",
        "[e for e in json_extract(j, '$.l[*]')]",
    ],
)
def test_duckdb_takes_no_json_path_of_a_test_for_a_lambda(array):
    sql = f"select v ->> 'k' as s from @t1, unnest({array}) as u(v)"
    pipeline = Pipeline({"mart": sql}, kinds=("json",))
    pipeline.add_test("origin", "mart", not_null="s")
    loads = [{"t1": [(doc,)]} for doc in ('{"l": [{"k": 1}]}', '{"l": [{}]}')]
    assert [*trials(pipeline, loads)] == [[], []]


def test_no_lambda_on_duckdb_reads_a_row_outside_its_subquery():
    elements = "select n from @t t, unnest(t.xs) e(n)"
    sql = f"select u.x from @u u join ({elements}) e on e.n = u.id"
    assert outcome("postgres", sql, NOT_NULL)[0] == "moved"
    assert outcome("duckdb", sql, NOT_NULL) == ["kept"]
    array = "unnest(case when t.id > 1 then [u.id, t.id] end) e(n)"
    sql = f"select u.x from @u u join @t t on t.k = u.k, {array} where n <> t.k"
    assert outcome("duckdb", sql, NOT_NULL) == ["kept"]


def test_no_guard_repeats_a_lambda_inside_a_subquery_on_duckdb():
    """Before 2.0, DuckDB cannot bind the outer row there."""
    models = {
        "m": "select t.g from @t t join generate_series(1, 2) u(n) on u.n > 1 where u.n <> t.a",
        "wide": "select l.g from @m l, @u x",
    }
    sql = "select 1 from @m c where not exists (select 1 from @wide p where p.g = c.g)"
    columns = {"a": "integer", "g": "struct(x integer)"}
    project = make_project(models, {"t": columns, "u": None}, [singular("matched", sql)])
    (found,) = propagate(Graph(project), Options()).outcomes
    assert "table_function" in {stop.code for stop in found.stops}
