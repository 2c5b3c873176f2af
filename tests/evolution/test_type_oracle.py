"""What a warehouse refuses after a change is never called safe, and everyday SQL stays quiet."""

import pytest

from tests.evolution.trial import Trial, render
from tests.warehouses.engines import duckdb_engine, postgres_engine, postgres_server

COLUMNS = {"id": "integer", "n": "integer", "k": "integer", "s": "text", "d": "date"}
ROW = "1, 1, 2, 'a', '2024-01-01'"

# Each is refused by DuckDB or PostgreSQL once `n` is a bigint, or is a near miss.
RISKY = [
    *("d + n", "n + d", "d - n", "d + n * 7", "max(d) + max(n)", "coalesce(d, d) + (n - 1)"),
    *("n::boolean", "lpad(s, n, '0')", "left(s, n)", "substring(s, n, 1)", "repeat(s, n)"),
    *("chr(n + 64)", "round(1.25, n)", "trunc(1.25, n)", "make_date(2024, n, 1)", "1 << n"),
    *("sum(n) & 4", "to_hex(sum(n))", "d + (n & 3)", "d + (select max(n) from @t)"),
    *("lag(s, n) over ()", "nth_value(s, n) over ()", "ntile(n) over ()", "split_part(s, ',', n)"),
    *("d + nth_value(n, 1) over ()", "d + mode() within group (order by n)", "(array[k])[n]"),
    *("d + (array[n])[1]", "d + (array_agg(n))[1]", "'[1, 2]'::json -> n", "factorial(n)"),
    "d + percentile_disc(0.5) within group (order by n)",
    "select d + g as v from @t, generate_series(1, n) as x(g)",
    "select d + g as v from @t, unnest(array[n]) as x(g)",
    "select d + g as v from @t, lateral (values (n)) as x(g)",
    "select d + n as v from (select d, k as n from @t union all select d, n from @t) u",
    "select 1 as v from @t, lateral (values (d + n)) as x(g)",
    "select id from @t where d < current_date - n",
    """with recursive r as (select id, cast(null as integer) as n from @t
    union all select t.id + 1, t.n from @t t join r on r.id = t.id and r.n is null)
    select count(*) as c from r""",
]
EVERYDAY = [
    *("n", "n > 0", "n in (1, 2)", "n between 1 and k", "n + 1", "n - k", "n * k / 100.0"),
    *("coalesce(n, 0)", "sum(n)", "sum(n + k)", "round(avg(n), 2)", "count(distinct n)"),
    *("n::text", "n::numeric(12, 2)", "md5(n::text || '-' || s)", "n || '-'", "n % 2", "abs(n)"),
    *("case when n = 1 then k else n end", "d + n * interval '1 day'", "sum(n) + count(*)"),
    *("row_number() over (partition by n order by n desc)", "lag(n) over (order by d)"),
    *("coalesce(n, 0) + coalesce(k, 0)", "sum(n) filter (where n > 0)", "concat(s, n)"),
    "sum(k) over (order by n rows between 1 preceding and current row)",
    "string_agg(s, ',' order by n)",
    "select a.s from @t a join @t b on a.n = b.id where a.n in (select k from @t)",
    "select n, count(*) as c from @t group by 1 having sum(n) > (select avg(n) from @t) order by 1",
    "select n from @t union select k from @t",
]


@pytest.fixture(
    scope="module", params=["duckdb", pytest.param("postgres", marks=pytest.mark.postgres)]
)
def engine(request):
    if request.param == "duckdb":
        with duckdb_engine() as engine:
            engine.rows("create schema raw")
            yield engine
    else:
        pytest.importorskip("psycopg2")
        with postgres_server() as port, postgres_engine(port) as engine:
            engine.rows("create schema raw")
            yield engine


def create(engine, columns, row=ROW):
    listed = ", ".join(f"{name} {kind}" for name, kind in columns.items())
    engine.rows(f"drop table if exists raw.t; create table raw.t ({listed})")
    engine.rows(f"insert into raw.t values ({row})")


def run(engine, sql):
    try:
        return engine.table(render(sql.replace("@t", "raw.t")))
    except engine.error:
        return None


def query(sql):
    return sql if sql.startswith(("select", "with")) else f"select {sql} as v from @t"


def simulated(sql, event, dialect, columns=COLUMNS, **options):
    return Trial({"m": sql}, event, dialect=dialect, sources={"t": columns}, **options)


def retype(to):
    return {"retype": "raw.t.n", "to": to, "was": "integer"}


@pytest.mark.parametrize("to", ["bigint", "numeric(12, 2)"])
def test_what_is_refused_may_break(engine, to):
    create(engine, COLUMNS)
    valid = [sql for sql in map(query, RISKY) if run(engine, sql)]
    create(engine, {**COLUMNS, "n": to})
    refused = [sql for sql in valid if not run(engine, sql)]
    assert len(refused) > 10
    missed = []
    for sql, columns in ((sql, columns) for sql in refused for columns in (COLUMNS, None)):
        result = simulated(sql, retype(to), engine.dialect, columns).result
        if result.is_complete or not (result.may_break or result.verdict == "breaks"):
            missed.append((sql, bool(columns)))
    assert not missed


def test_everyday_sql_takes_a_bigint(engine):
    create(engine, {**COLUMNS, "n": "bigint"})
    doubted = []
    for sql in map(query, EVERYDAY):
        assert run(engine, sql), sql
        result = simulated(sql, retype("bigint"), engine.dialect, None).result
        doubted += [(sql, each.reason) for each in result.may_break]
        assert result.is_complete or result.may_break, sql
    assert not doubted


@pytest.mark.parametrize("policy", ["propagate", "block"])
@pytest.mark.parametrize("catalog", [True, False])
def test_a_complete_patch_keeps_names_and_rows(engine, catalog, policy):
    if engine.dialect == "postgres":
        elements = "select e ->> 'a' as v from @t, jsonb_array_elements(j) as e"
    else:
        elements = "select e::text as v from @t, unnest([j]) as e"
    columns, row = {"id": "integer", "s": "text", "j": "jsonb"}, """1, 'a', '[{"a": 1}]'"""
    columns["j"] = "jsonb" if engine.dialect == "postgres" else "json"
    renamed = ({"rename": "raw.t.s", "to": "z"}, "rename s to z")
    for sql, (event, ddl) in [
        (elements, ({"add": "raw.t.e"}, "add e text")),
        (elements, ({"rename": "raw.t.j", "to": "e"}, "rename j to e")),
        ("select case when id = 2 then null else s end from @t", renamed),
        ("select (case when id = 2 then 'b' else s end)::text from @t", renamed),
        ("select (select s from @t limit 1)", renamed),
        ("select id, (select s from @t limit 1) from @t", renamed),
        ('select s collate "C" from @t', renamed),
    ]:
        create(engine, columns, row)
        before = run(engine, sql)
        trial = simulated(sql, event, engine.dialect, columns if catalog else None, policy=policy)
        engine.rows(f"alter table raw.t {ddl}")
        assert before
        assert run(engine, trial.code["m"]) == before or not trial.result.is_complete, sql
