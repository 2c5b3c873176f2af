"""Lowering overlooks no part of a query: it consumes it, or says what it does not understand."""

import dataclasses
import re

import pytest
import sqlglot
from sqlglot import exp

from dbt_bcp.graph.axioms import Axiom
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lowering import accounting
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.graph.test_lowering import OPEN, at, lowered, traced
from tests.projects import generic, make_project

# `[a|b]` marks a place where the query says `a`, and would mean something else with `b`.
VARIANTS = {
    "duckdb": [
        "select to_json(s.*) from (select 1, 2) s([a|c], b)",
        "select columns('a.*') from (select 1, 2) s([a|c], b)",
        "select a from @t, unnest(xs) u[(a)|]",
        "select x from [sales|costs].report(1)",
        "select sum(x) over (partition by [k|j] order by y [asc|desc] nulls [last|first]) from @t",
        "select sum(x) over (order by y [rows|range] between [1|2] [preceding|following] "
        "and [z|3] following[| exclude ties]) from @t",
        "select sum(x) over v from @t window w as (partition by [k|j]), "
        "v as (w order by [y|z] rows [1|2] preceding)",
        "select distinct on ([k|j]) x from @t order by k, y [asc|desc]",
        "select x from @t order by y [asc|desc] limit [1|2][|%] offset [3|4]",
        "select x, y from @t order by all [asc|desc] limit 1",
        "select count(*) from @t group by [rollup|cube] ([a, b|b, a]), [c|d]",
        "select count(*) from @t group by grouping sets ((a), [(a, b)|(b)][|, ()])",
        "select t.x from @t [|left |semi |anti |asof |right |full ]join @u on t.k [>=|>] u.k",
        "select t.x from @t [positional|natural|cross] join @u",
        "select t.x from @t[,| cross join] @u right join @u v on u.k = v.k",
        "select x from @t tablesample [reservoir|bernoulli] ([10|20] percent) repeatable ([1|2])",
        "select x from @t using sample [5|6] rows",
        "select x from @t at (version => [1|2])",
        "select * from @t pivot ([sum|max](x) as [s|m] for k in ('a', ['b'|'c']))",
        "select * from @t unpivot [|include nulls] ([v|w] for [n|m] in (a as ['x'|'y'], b))",
        "pivot @t on [k|j] using [sum|max](x) group by [g|h]",
        "(select x from @t) [union|union all|except|union by name] (select y from @u) limit [1|2]",
    ],
    "postgres": [
        "select x from [|only] @t order by y fetch first [1|2] rows [only|with ties]",
        "select a from @t, unnest(xs, ys) as e([a, b|b, a])",
        "select * from @t, [f|g|s.f](t.x) [|with ordinality]",
        "select a from @t, json_to_recordset(t.j) as e(a [int|text])",
        "select t.x from @t join unnest(t.xs) as e(k, j) using ([k|j])",
        "select 1 from ((values ([1|2])) as v(k) left join @t on v.k = t.k)",
        "select x from @t where x in (select [*|1, 2] from @u)",
        "select * from f((select [x|y] from @t))",
        "select count(*) from @t group by [|distinct] rollup (a), rollup (b)",
    ],
    "clickhouse": [
        "select x from @t [|final] [|sample 0.1] prewhere [a|b] where c",
        "select x from @t order by y limit 1 [by k|by j|]",
        "select k, count() from @t group by k [|with totals|with rollup|with cube]",
        "select t.x from @t [inner|inner any|any left|inner asof|left asof] join @u using (k, at)",
        "select t.x from @t [paste|cross] join @u",
        "select x from @t [|left] array join [xs|ys] as x",
    ],
    "snowflake": [
        "select t.x from @t asof join @u match_condition (t.a [>=|<=] u.a) on t.k = u.[k|j]",
        "select x from @t [at|before] (offset => [-1|-2])",
        "select f.value from @t, lateral flatten(input => [xs|ys], outer => [true|false]) f",
        "select * from @t match_recognize (partition by [k|j] order by [a|b]"
        " measures max([u.x|u.y|x]) as [m|n] [one row|all rows] per match"
        " pattern (u[+|*]) define u as x [>|<] lag(x))",
        "select f.value from @t, table(flatten(xs)) f [|sample (1 rows)]",
        "select * from @t pivot (sum(x) for k in (select [a|b] from @u) default on null ([0|1]))",
    ],
    "tsql": [
        "select top [1|2] [|percent|with ties] x from @t order by y",
        "select t.x from @t [cross|outer] apply f(t.y) e",
        "select x from @t for system_time as of ['2020'|'2021']",
    ],
    "spark": [
        "select x from @t distribute by [k|j] sort by [y|z] limit 1",
        "select x from @t cluster by [k|j]",
        "select x from @t lateral view [|outer] explode([xs|ys]) e as x",
    ],
    "bigquery": [
        "from @t |> where [a|b] |> aggregate sum([x|y]) as s group by k |> limit [1|2]",
        "from @t |> limit [1|2] |> where [a|b] |> [left|full] join @u using (k)",
    ],
}
CHOICE = re.compile(r"\[(.*?)\]")
QUERIES = [(dialect, sql) for dialect, queries in VARIANTS.items() for sql in queries]


def spellings(template):
    """The query with every first choice, and then with each other choice in turn."""

    def first(text):
        return CHOICE.sub(lambda choice: choice[1].split("|")[0], text)

    yield first(template)
    for choice in CHOICE.finditer(template):
        for other in choice[1].split("|")[1:]:
            yield first(template[: choice.start()]) + other + first(template[choice.end() :])


def meaning(relation):
    def plain(value):
        is_plan = isinstance(value, Axiom) or hasattr(value, "root")
        return value.id if is_plan else re.sub(r"at 0x\w+", "", repr(value))

    fields = ((a, f.name) for a in relation.axioms for f in dataclasses.fields(a))
    return relation.schema.terms, tuple(plain(getattr(*field)) for field in fields)


def unrecorded(relation, sql, dialect):
    columns = sqlglot.parse_one(sql.replace("@", ""), dialect).find_all(exp.Column)
    return {column.name.lower() for column in columns} - {u.name.lower() for u in relation.uses}


@pytest.mark.parametrize(("dialect", "template"), QUERIES)
def test_each_part_of_a_query_is_in_its_axioms(dialect, template):
    meanings = []
    for sql in spellings(template):
        relation = lowered(sql, dialect=dialect)
        assert (relation.opaque, unrecorded(relation, sql, dialect)) == (None, set()), sql
        assert meaning(relation) not in meanings, sql
        meanings.append(meaning(relation))


@pytest.mark.parametrize(
    ("dialect", "sql", "construct"),
    [
        ("oracle", "select u.x from @t, @u where t.k = u.k (+)", "an outer join by (+)"),
        ("redshift", "select u.x from @t, @u where t.k = u.k (+)", "an outer join by (+)"),
        ("oracle", "select max(x) keep (dense_rank first order by y) as x from @t", "KEEP"),
        ("oracle", "select x from @t connect by prior a = b", "CONNECT BY"),
        ("clickhouse", "select x from @t order by y with fill", "WITH FILL in ORDER BY"),
        ("clickhouse", "with a + 1 as x select x from @t", "WITH of an expression"),
        ("clickhouse", "select y as x, x as y from @t", "a cycle through the alias x"),
        ("clickhouse", "select x from @t where (a + 1 as x) > 0", "reading the alias x"),
        ("clickhouse", "select x from @t full join @u using k prewhere a", "PREWHERE with"),
        ("bigquery", "select x from ml.predict(model d.m, table @t)", "predict in FROM"),
        ("tsql", "select x from #t", "a temporary table"),
        ("tsql", "select #x as x from @t", "a name that begins with #"),
        ("tsql", "select x from @t for json path", "FOR XML or FOR JSON"),
        ("tsql", "select x from @t where a = 1 group by all x", "GROUP BY ALL with keys"),
        ("trino", "select x from @t tablesample poissonized (9)", "a sample by POISSONIZED"),
        ("snowflake", "select t.x from @t, @u right join @u v on u.k = v.k", "a right or full"),
        ("bigquery", "select x from @t left union all by name select y from @u", "LEFT in UNION"),
        ("duckdb", "select sum(x) over nowhere as x from @t", "the window nowhere"),
        ("duckdb", "select * replace (1) from @t", "REPLACE (1)"),
        ("duckdb", "select t.* rename (1 as b) from @t", "RENAME (1 AS b)"),
        ("bigquery", "from @t |> where a |> full join @u on t.x = y", "a qualified name after"),
        ("bigquery", "from @t |> select distinct x", "SELECT DISTINCT in its pipe"),
        ("bigquery", "from @t |> extend 1 as y |> select t.x", "a qualified name after"),
    ],
)
def test_what_is_not_understood_is_named_and_its_columns_are_uses(dialect, sql, construct):
    relation = lowered(sql, dialect=dialect)
    assert relation.opaque.startswith(construct)
    assert unrecorded(relation, sql, dialect) <= {"*"}
    assert traced(sql, dialect=dialect) == ["kept"]


@pytest.mark.parametrize(
    ("pipe", "construct"),
    [
        ("set y = 1, k = y", "a |> SET that reads what it sets"),
        ("drop s.y", "s . y in its pipe"),
        ("drop y |> select t.x", "a qualified name after"),
    ],
)
def test_a_pipe_that_is_no_plain_star_is_not_understood(pipe, construct):
    assert lowered(f"from @t |> {pipe}", dialect="spark").opaque.startswith(construct)


def test_a_rule_passes_set_drop_and_rename():
    sql = "from @t |> set y = coalesce(y, 0) |> drop x |> rename k as x"
    assert traced(sql, dialect="bigquery") == at("t: k")


def test_a_left_join_keeps_the_rows_of_an_empty_flatten_only_if_that_is_outer():
    sql = "select t.x from @t left join lateral flatten(input => t.xs, outer => {}) f"
    assert traced(sql.format("true"), dialect="snowflake") == at("t: x")
    assert traced(sql.format("false"), dialect="snowflake") == ["kept"]


def test_a_full_join_that_pads_with_defaults_has_no_key_by_coalesce():
    ids = {"a": "select distinct k from @t", "b": "select distinct k from @u"}
    mart = "select coalesce(a.k, b.k) as x from @a a full join @b b on a.k = b.k"

    def status(dialect):
        tests = [generic("unique", "mart", "x")]
        project = make_project({**ids, "mart": mart}, OPEN, tests, dialect=dialect)
        return propagate(Graph(project), Options()).outcomes[0].status

    assert (status("duckdb"), status("clickhouse")) == ("proven", "kept")


def test_a_setting_that_may_change_rows_is_named():
    sql = "select x from @t settings final = 1"
    assert lowered(sql, dialect="clickhouse").opaque == "the setting final = 1 is not understood"


def test_an_argument_that_a_later_sqlglot_adds_is_not_trusted():
    query = sqlglot.parse_one("select x from t join u on a where b group by x order by x limit 1")
    for node in query.find_all(exp.Select, exp.Join, exp.Where, exp.Group, exp.Ordered, exp.Limit):
        assert accounting.unaccounted(query, accounting.QUERIES) is None
        node.args["new_clause"] = True
        assert accounting.unaccounted(query, accounting.QUERIES).startswith("NEW CLAUSE in ")
        del node.args["new_clause"]


def test_every_listed_argument_is_one_of_sqlglots():
    for accounts in (accounting.QUERIES, accounting.CLAUSES):
        assert {k for node, args in accounts.items() for k in args - node.arg_types.keys()} == set()


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("clickhouse", "select x from @t settings max_threads = 2, join_use_nulls = 1"),
        ("clickhouse", "select x as y, t.x as x from @t"),
        ("tsql", "select x from @t with (nolock) option (recompile)"),
        ("spark", "select /*+ coalesce(1) */ x from @t cluster by k"),
        ("postgres", "with c as materialized (select x from @t for share) select x from c"),
        ("postgres", "select x from @t limit all"),
        ("snowflake", "select t.x from @t asof join @u match_condition (t.a > u.a) on t.x = u.x"),
        ("bigquery", "from @t |> extend 1 as y |> select x |> distinct |> order by x"),
    ],
)
def test_a_rule_passes_what_keeps_every_row(dialect, sql):
    assert traced(sql, dialect=dialect) == at("t: x")


@pytest.mark.parametrize(
    "sql",
    [
        "select t.x from @t array join x",
        "select u.x from @t left semi join @u on t.x = u.k",
        "select u.x from @t left anti join @u on t.k = u.x",
    ],
)
def test_on_clickhouse_these_are_not_the_tables_values(sql):
    sql = f"with t as (select * from @t where x is not null) {sql.replace('@t', 't')}"
    assert traced(sql, dialect="clickhouse") == ["kept"]


@pytest.mark.parametrize(
    "sql",
    [
        "select 1 as y from @t window w as (partition by x)",
        "select (select 1 from @u connect by t.x = u.k) as y from @t",
        "select 1 as y from @t join @u using (x) connect by a",
        "select x.field as y from @t connect by a",
    ],
)
def test_a_name_is_a_use_wherever_it_stands(sql):
    relation = lowered(sql, {"t": {"x": "int"}, "u": {"k": "int"}})
    assert any(use.name == "x" and use.columns for use in relation.uses)
