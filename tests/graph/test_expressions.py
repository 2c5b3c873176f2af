"""An expression loses nothing on the way to a term, and its names bind as in the warehouse."""

import duckdb
import pytest

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.syntax import to_sql
from dbt_bcp.graph.terms import Column, substitute, unknowns
from tests.projects import make_project


def lowered(expression, dialect="duckdb"):
    """The term of a select's only item, and the names that it uses."""
    project = make_project(
        {"m": f"select {expression} as v from @t t"}, {"t": None}, dialect=dialect
    )
    relation = Graph(project).relation("model.shop.m")
    return relation.positions.selects[-1].items[0].term, {u.name.lower() for u in relation.uses}


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "mysql", "sqlite"])
@pytest.mark.parametrize(
    "expression",
    [
        "lower(@ -> '$.user' ->> '$.name')",
        "coalesce(@ -> '$.a', @ -> '$.b') is null",
        "length(@ -> '$.a' || upper(@ -> '$.b'))",
        "lower((@) -> '$.a')",
    ],
)
def test_an_arrow_in_a_call_reads_json(expression, dialect):
    bare, qualified = (lowered(expression.replace("@", p), dialect) for p in ("doc", "t.doc"))
    assert bare == qualified
    assert bare[1] == {"doc"}


@pytest.mark.parametrize(
    ("dialect", "expression", "names"),
    [
        ("postgres", "jsonb_array_length(doc -> k)", "doc k"),
        ("postgres", "array_agg(doc -> 0 order by k)", "doc k"),
        ("duckdb", "list_transform(doc -> '$[*]', x -> x ->> k)", "doc k"),
        ("duckdb", "list_transform(xs, x -> 'constant')", "xs"),
        ("duckdb", "list_transform(xs, x -> lower(x -> 'k'))", "xs"),
        ("duckdb", "list_reduce(xs, (x, y) -> x + y + a)", "xs a"),
        ("duckdb", "t.xs.list_filter(x -> x.lower() > a)", "xs a"),
        ("duckdb", "list_filter(xs, x -> (x + a).abs() > 0)", "xs a"),
        ("duckdb", "list_filter(xs, lambda X: x.f > a)", "xs a"),
        ("duckdb", "[x + i + a for x, i in xs if x > b]", "xs a b"),
        ("duckdb", "[x for x in x]", "x"),
        ("spark", "transform(xs, x -> 'k')", "xs"),
        ("clickhouse", "(a + 1 as b) * b", "a b"),
        ("tsql", "doc.value('/a', 'int')", "doc"),
        ("tsql", "t.doc.query('/a').exist('/b')", "doc"),
        ("tsql", "dbo.tax(a)", "a"),
        ("bigquery", "`p.d.t`.`address`.`city`", "address"),
        ("snowflake", "hash(*)", "*"),
        ("snowflake", "hash_agg(*)", "*"),
        ("snowflake", "concat_ws('|', *)", "*"),
        ("snowflake", "{* exclude a}", "* a"),
        ("snowflake", "t.$1", "*"),
        ("snowflake", "object_construct(k, a)", "k a"),
        ("spark", "struct(*)", "*"),
        ("duckdb", "count(*)", ""),
        ("duckdb", "t", "* t"),
        ("duckdb", "t + 1", "t"),
        ("snowflake", "t", "t"),
    ],
)
def test_the_names_that_an_expression_uses(dialect, expression, names):
    assert lowered(expression, dialect)[1] == set(names.split())


@pytest.mark.parametrize(
    "expression",
    [
        "list_filter([5, 50], lambda amount: amount > total)",
        "list_filter([5, 50], lambda AMOUNT: amount > total)",
        "[amount + total for amount in [1, 2] if amount < total]",
        "list_transform([[1]], lambda amount: [amount + total for amount in amount])",
        "list_transform([{'amount': 1}], lambda amount: amount.amount + total)",
        "list_transform([1], lambda amount: list_transform([2], lambda amount_1: amount + total))",
    ],
)
def test_a_variable_does_not_capture_a_substituted_column(expression):
    term = substitute(lowered(expression)[0], lambda column: Column(column.owner, "amount"))
    rendered = to_sql(term, dialect_named("duckdb"))
    with duckdb.connect() as db:
        expected = db.sql(f"select {expression} from (select 10 as total)").fetchall()
        assert db.sql(f"select {rendered} from (select 10 as amount)").fetchall() == expected


@pytest.mark.parametrize(
    ("dialect", "expression"),
    [
        ("duckdb", "a in xs"),
        ("bigquery", "a in unnest(xs)"),
        ("bigquery", "cast(a as string format '999')"),
        ("oracle", "cast(a as number default 0 on conversion error)"),
        ("duckdb", "a collate nocase"),
        ("spark", "cast(a as string collate utf8_lcase)"),
        ("postgres", "a = any(xs)"),
        ("postgres", "a > all (select 1 where false)"),
        ("postgres", "date_part(grain, a)"),
    ],
)
def test_what_only_looks_like_a_known_operator_is_unknown(dialect, expression):
    term = lowered(expression, dialect)[0]
    assert unknowns(term, "construct")[:1] == [term]
    assert not unknowns(term, "expansion")


@pytest.mark.parametrize(
    ("dialect", "one", "other"),
    [
        ("duckdb", "a collate nocase", "a collate noaccent"),
        ("duckdb", "coalesce(*columns('a.*'))", "coalesce(*columns('b.*'))"),
        ("duckdb", "#1", "#2"),
        ("oracle", "nvl(a, 1)", "coalesce(a, 1)"),
        ("clickhouse", "a global in (select 1)", "a in (select 1)"),
        ("snowflake", "identifier('f')(a)", "identifier('f')(b)"),
        ("clickhouse", "tuple(1 as a)", "tuple(1 as b)"),
        ("snowflake", "hash(* exclude a)", "hash(* exclude b)"),
        ("postgres", "a between symmetric 1 and 2", "a between 1 and 2"),
        ("duckdb", "false and max(a) > 0", "false"),
    ],
)
def test_expressions_that_differ_have_terms_that_differ(dialect, one, other):
    assert lowered(one, dialect)[0] != lowered(other, dialect)[0]


def test_oracles_nvl_is_written_again_as_nvl():
    assert to_sql(lowered("nvl(a, 1)", "oracle")[0], dialect_named("oracle")) == "NVL(a, 1)"


def test_a_condition_is_parsed_as_a_model_is():
    condition = parse_condition("length(doc -> 'k') > 0", dialect_named("postgres"))
    assert condition.sql("postgres") == "LENGTH(((doc)) -> 'k') > 0"
