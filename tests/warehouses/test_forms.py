"""What `impact` takes an engine to build or to refuse, tried on that engine."""

import re

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.graph import Graph
from dbt_bcp.state_diff.building.examples import accepted, examples
from dbt_bcp.state_diff.building.forms import forms, keyword_of
from tests.projects import make_project

COLUMNS = {"a": "int", "b": "int", "s": "text", "d": "date", "f": "boolean"}

NULLS = "select a, null as d from @t"
DATES = "select a, d from @t"
KEYED = "select t.a, t.s, count(*) as n from {} t group by t.a"
# Edits that sqlglot reads as the same. Some engine refuses the head, or names a column otherwise.
RISKY = [
    f"{DATES} union all «{NULLS}|select * from ({NULLS}) x»",
    f"{DATES} union all select «a, '9999-12-31' as d from @t"
    "|* from (select a, '9999-12-31' as d from @t) x»",
    f"«{DATES}|{NULLS}» union all {NULLS} union all «{NULLS}|{DATES}»",
    f"{DATES} union all «{NULLS} union all {NULLS}|({NULLS} union all {NULLS})»",
    {"u": f"«|{NULLS}»", "m": f"{DATES} union all «{NULLS}|select a, d from @u»"},
    {
        "u": "«|select null as f from @t»",
        "m": "select f from @t union all select «null from @t|f from @u»",
    },
    "select coalesce(a, «null) as c from @t|n) as c from (select a, null as n from @t) x»",
    {"m": "select cast(d as date)« as d|» from @t", "r": "select d from @m"},
    "select d from (select d::date« as d|» from @t) x",
    "select d::date« as d|» from @t",
    "select «coalesce(a, b)|case when a is null then b else a end» from @t",
    "select a, count(*) as n from @t group by 1 having «count(*)|n» > 1",
    "select a, sum(b) as b from @t group by 1 having «sum(b)|b» > 1",
    "select a + 1 as c from @t group by 1 having «a + 1|c» > 1",
    "select a + 1 as c from @t order by «(a + 1)|c» * 2",
    "select a from «(select a, rank() over (order by b) as n from @t) x where n"
    "|@t qualify rank() over (order by b)» = 1",
    "select «* from (select |»a, rank() over (order by b) as n from @t«) x|» where n = 1",
    "select sum(«n|rank() over (order by b)») over () as c"
    " from «(select rank() over (order by b) as n from @t) x|@t»",
    "select max(«n|rank() over (order by b)») as c"
    " from «(select rank() over (order by b) as n from @t) x|@t»",
    "select a, count(*) as n from @t group by «1|all»",
    "select «coalesce|ifnull»(a, 0) as c from @t",
    "select «coalesce|nvl»(a, 0) as c from @t",
    "select «case when f then 1 else 0 end|if(f, 1, 0)» as c from @t",
    "select «case when f then 1 else 0 end|iif(f, 1, 0)» as c from @t",
    "select «length|len»(s) as c from @t",
    "select «lower|lcase»(s) as c from @t",
    "select count(«*|») as c from @t",
    "select a::«text|string» as c from @t",
    "select a::«double precision|double» as c from @t",
    "select a::«decimal|number»(9, 2) as c from @t",
    "select a from @t where a «=|==» 1",
    "select a from @t where a «is |»not null",
    "select a from @t where a is «null|unknown»",
    "select a from @t where «a in (1, 2)|a in (1, 2,)»",
    "select a«|,» from @t",
    "«select * |»from @t",
    "select a from (select a from @t)« x|»",
    "select d« as|» day from @t",
    "select d« as|» minute from @t",
    "with «x|order» as (select a from @t) select a from «x|order»",
    "select «x|left».a from @t as «x|left»",
    "with x as (select a from @t)«|, x as (select a from @t)» select a from x",
    "select distinct s from @t«| order by d»",
    "select s, count(*) as n from @t group by 1«| order by d»",
    "select count(*) as n from @t«| order by d»",
    "select a from @t«| order by 'a'»",
    "select a from @t «where a > 0 group by a|group by a where a > 0»",
    "select x.a from @t x «cross |»join @t y",
    "select x.a from @t x «|cross »join @t y on y.a = x.a",
    "select x.a from @t x« cross join|,» @t y join @t z on z.a = x.a",
    "select x.a from @t x full join @t y on «x.a = y.a|x.a <= y.a and x.a >= y.a»",
    "«(|»select a from @t order by a limit 1«)|» union all select b from @t",
    KEYED.format("«@t|(select * from @t)»"),
    {"u": "«|select * from @t»", "m": KEYED.format("«@t|@u»")},
    {
        "u": "«|select nvl(a, 0) as c from @t»",
        "m": "select «coalesce(a, 0) as c from @t|c from @u»",
    },
    "select «k|'a' as k», count(*) as n"
    " from «(select 'a' as k from @t) x group by k|@t group by 'a'»",
    "select «a from (select a, row_number() over (partition by s order by a) n from @t) x"
    " where n = 1|distinct on (s) a from @t order by a»",
    "select x.c from @t y, «lateral |»(select y.a as c) x",
    "with «recursive |»r as (select 1 as n union all select n + 1 from r where n < 3)"
    " select n from r",
    "«|with x as (select s + 1 as c from @t) »select a from @t",
    "«|with x as (select a from nowhere) »select a from @t",
    "with x «as |»(select a from @t) select a from x",
    "with x as (select a from @t), «|with »y as (select a from x) select a from y",
    "select case when f «then |»a end as c from @t",
    "select a from @t where a between 1 «and |»2",
    "select a as «c|'c'» from @t",
    "select a from @t«| as»",
    "select a from «@t|(@t)»",
    "select «(a > 1)|a > 1» = f as c from @t",
    "select f = «(a > 1)|a > 1» as c from @t",
    "select a from @t where a« != |!=»-1",
    "select «(string_to_array(s, 'a'))|string_to_array(s, 'a')»[1] as c from @t",
    "select coalesce(«e, 0) as c from (select unnest(array[a]) as e from @t) x"
    "|unnest(array[a]), 0) as c from @t»",
    "select d + interval «'1 day'|1 day» as c from @t",
    "select a from @t order by a limit «2 offset 1|1, 2»",
    "select extract(year« from|,» d) as c from @t",
    "select «b, s, d, f|* exclude (a)» from @t",
    "select x.a from @t x join @t y using «(a)|a»",
    "select x.a from @t x join @t y «on x.a = y.a|using (x.a)»",
    "select a from @t where f«| and 1»",
    "select a,« |\N{NO-BREAK SPACE}»b from @t",
    "select a, '«|\N{NO-BREAK SPACE}»' as c from @t«| /* \N{NO-BREAK SPACE} */»",
    "«|\N{BYTE ORDER MARK}»select a from @t",
    "«|/* from lake/*.csv */»select a from @t",
    # The words of a refused form, where they are none.
    "select a from @t«| using sample 100 percent»",
    "«select a from @t|pivot @t on s in ('x') using sum(b) group by a»",
    "select a from @t order by a«| using <»",
    "select sum(a) over (order by b rows current row«| exclude ties») as c from @t",
    "select «unnest(array[a])|nullif(unnest(array[a]), 0)» as c from @t",
    "select unnest(array[a])«| in (1, 2)» as c from @t",
    "select distinct «a|map {1: s}» as c from @t order by 1",
    "select «a|map {1: s}» from @t",
    "select «a|list_transform([a], x -> {'x': x})» as c from @t",
    # Names that are no column of the query's own inputs.
    "select «a from @t|n from repeat_row(1, num_rows = 2) x(n)»",
    "select a from @t«|, repeat_row(1, num_rows = 2)»",
    "select «a|e» from @t«|, (select unnest([a, b]) as e)»",
    "select «a from @t|col0 from (values (1)) v»",
    "select «a from @t|column1 from (values (1)) v»",
    "select «a|pg_catalog.current_database()» as c from @t",
    'select «a from @t|max_a from (select max(columns(*)) as "max_\\0" from @t)»',
    "select a from @t union select b from @t«| order by b»",
    "select x.a from @t x union select y.b from @t y«| order by x.a»",
]
EVERYDAY = [
    "«select a, s from @t|with source as (select * from @t), final as (select a, s from source)"
    " select * from final»",
    "select «cast(a as text)|a::text» as c from @t",
    "select s, count(«1|*») as n from @t group by «s|1»«| order by n desc, s»",
    "select s, sum(a) as a from @t«| t» group by 1 having sum(a) > 1",
    "select distinct «s from @t|t.s from @t as t order by s»",
    "select x.a from @t x «|inner »join @t y on y.a = x.a where x.b «<>|!=» 1",
    "select a from @t where «a = 1 or a = 2|a in (1, 2)»",
    "select «coalesce(a, 0)|case when a is not null then a else 0 end» as c from @t",
    "select s from @t union all select «null as s from @t|* from (select null as s from @t) x»",
    f"{DATES} union all select «a, null::date from @t|* from (select a, null::date d from @t) x»",
    "select a, 'x' as k from @t union all select «b, 'y' from @t"
    "|* from (select b, 'y' as k from @t) x»",
    {"u": "«|select a from @t where f»", "m": "select a from «@t where f|@u»"},
]


@pytest.fixture(
    scope="module", params=["duckdb", pytest.param("postgres", marks=pytest.mark.postgres)]
)
def warehouse(request):
    engine = request.getfixturevalue(f"{request.param}_engine")
    columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    engine.rows(f"create schema forms; create table forms.t ({columns}, primary key (a))")
    engine.rows("insert into forms.t values (1, 2, 'x', '2024-01-01', true)")
    yield engine
    engine.rows("drop schema forms cascade")


def states(edit):
    models = edit if isinstance(edit, dict) else {"m": edit}
    for side in (r"\1", r"\2"):
        written = {name: re.sub(r"«(.*?)\|(.*?)»", side, sql) for name, sql in models.items()}
        yield {name: sql for name, sql in written.items() if sql}


def built(engine, models):
    """The names and the rows of `m`, or None if a model fails."""
    engine.rows("begin")
    try:
        for name, sql in models.items():
            engine.rows(f"create table forms.{name} as ({sql.replace('@', 'forms.')})")
        names, rows = engine.table("select * from forms.m")
        return names, sorted(map(repr, rows))
    except engine.error:
        return None
    finally:
        engine.rows("rollback")


def reviewed(edit, dialect):
    projects = (make_project(each, {"t": COLUMNS}, dialect=dialect) for each in states(edit))
    return review(*map(Graph, projects))


def test_each_example_runs_or_fails_as_the_table_says(warehouse):
    dialect = dialect_named(warehouse.dialect)
    for example in examples():
        if (runs := example.runs_on(dialect)) is not None:
            sql = re.sub(r"(?<=from |join )t\b|(?<=, )t$", "@t", example.sql)
            assert (built(warehouse, {"m": sql}) is not None) == runs, example.sql


@pytest.mark.parametrize("name", ["duckdb", "postgres", "snowflake", "bigquery", "trino", "tsql"])
def test_a_refused_example_has_one_form_to_blame(name):
    dialect = dialect_named(name)
    for example in (each for each in examples() if each.runs_on(dialect) is False):
        new = (forms(example.sql, dialect) or set()) - accepted(dialect)
        assert len({*map(keyword_of, new)}) <= 1, new


@pytest.mark.parametrize("edit", RISKY, ids=str)
def test_only_what_builds_is_equivalent_and_only_what_fails_breaks(warehouse, edit):
    before, after = (built(warehouse, models) for models in states(edit))
    if before is None:
        pytest.skip("this engine refuses the base too")
    found = reviewed(edit, warehouse.dialect)
    assert before == after or "m" not in found.equivalent
    assert before == after or found.changes or found.unanalysed
    assert after is None or not found.fails("break")


@pytest.mark.parametrize("edit", EVERYDAY, ids=str)
def test_an_everyday_refactor_stays_equivalent(warehouse, edit):
    before, after = (built(warehouse, models) for models in states(edit))
    assert before and before == after
    assert reviewed(edit, warehouse.dialect).is_refactor
