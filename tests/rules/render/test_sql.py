"""Rules as SQL, judged by running it."""

import duckdb
import jinja2
import pytest
import sqlglot

from dbt_bcp.graph.dialects import STANDARD, dialect_named
from dbt_bcp.graph.terms import ROW, Column, Unknown, call, is_null, number, string
from dbt_bcp.graph.types import TEXT
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.render.sql import predicate_sql, query_sql, relation_sql
from tests.projects import make_project
from tests.written_rules import rule, term

SOURCES = {"orders": None, "customers": None}
PROJECT = make_project(sources=SOURCES)
TABLES = """
    create table orders (id int, customer_id int, code text, n int);
    create table customers (id int, code text, n int);
    insert into orders values
        (1, 1, '1', 1), (2, 1, '-4', 0), (3, 2, 'n/a', 2), (4, 9, '9', null), (5, null, null, 5);
    insert into customers values (1, '1', 1), (2, 'n/a', 0), (2, '7', 2), (8, 'bad', 0);
"""

# Guard, violation, and the ids that violate it. In another order most would raise.
ORDERED = [
    ("code <> 'n/a'", "cast(code as int) < 0", [2]),
    ("n <> 0 and 10 / n > 1 and code <> 'n/a'", "cast(code as int) = 1 and id > 0", [1]),
    ("true", "code = 'n/a' or cast(code as int) < 0", [2, 3]),
    ("true", "id = 5 or (code <> 'n/a' and cast(code as int) > 5)", [4, 5]),
    ("true", "(code <> 'n/a' and cast(code as int) > 0) is null", [5]),
    ("true", "coalesce(code <> 'n/a' and cast(code as int) > 0, true) = false", [2, 3]),
    ("true", "(code = 'n/a' or cast(code as int) > 0) = false", [2]),
    (
        "code <> 'n/a'",
        "not exists(select 1 from customers c where c.id = cast(code as int))",
        [2, 4],
    ),
    (
        "true",
        "exists(select 1 from customers c where c.code not in ('n/a', 'bad')"
        " and cast(c.code as int) = id)",
        [1],
    ),
    (
        "id <> 3",
        "exists(select 1 from customers c where c.id = customer_id and cast(c.code as int) > 0)",
        [1, 2],
    ),
    (
        "exists(select 1 from customers c where c.id = customer_id and c.n = 1)",
        "cast(code as int) < 0",
        [2],
    ),
    (
        "exists(select 1 from customers c where c.id = customer_id and c.n = 1)",
        "not exists(select 1 from customers c where c.id = cast(code as int))",
        [2],
    ),
    (
        "code <> 'n/a'",
        "exists(select 1 from customers c where c.id = customer_id and"
        " exists(select 1 from orders z where z.customer_id = c.id and z.id = cast(code as int)))",
        [1],
    ),
    (
        "true",
        "code = 'n/a' or exists(select 1 from customers c where c.id = cast(code as int))",
        [1, 3],
    ),
    (
        "true",
        "case when code <> 'n/a' then exists(select 1 from customers c"
        " where c.id = cast(code as int)) else false end",
        [1],
    ),
    (
        "code <> 'n/a'",
        "not more_than_one((select 1 from customers c where c.id = cast(code as int) + 1))",
        [2, 4],
    ),
    ("true", "more_than_one((select 1 from customers c where c.id = customer_id))", [3]),
    ("true", "more_than_one((select 1 from customers c where c.id = id)) = (id = 1)", [3, 4, 5]),
    ("true", "exists(select 1 from orders z where z.customer_id = customer_id and z.id > id)", [1]),
    ("id = 4", "true", [4]),
]
KEYS = [
    (["customer_id"], "customer_id is not null", 1),
    (["cast(code as int) * 0"], "code <> 'n/a'", 1),
    (["id", "n"], "true", 0),
    (["nullif(id > 3, true)"], "id > 2", 1),
    (["1"], "id = 1", 0),
    ([], "id < 2", 0),
    ([], "id < 3", 1),
    (["customer_id"], "exists(select 1 from customers c where c.id = customer_id and c.n = 2)", 0),
]


def rendered(jinja):
    return jinja2.Template(jinja).render(source=lambda _, table: table, var=lambda _: 3)


def query(found, project=PROJECT, window=None):
    return rendered(query_sql(project.find_node("raw.orders"), found, project, window))


@pytest.fixture(scope="module")
def db():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection.execute(TABLES)


@pytest.mark.parametrize(("guard", "violation", "ids"), ORDERED)
def test_row_rule_finds_its_rows_without_raising(db, guard, violation, ids):
    rows = db.execute(query(rule(PROJECT, violation, guard))).fetchall()
    assert sorted(row[0] for row in rows) == ids


@pytest.mark.parametrize(("key", "guard", "groups"), KEYS)
def test_key_rule_finds_repeated_values(db, key, guard, groups):
    assert len(db.execute(query(rule(PROJECT, guard=guard, key=key))).fetchall()) == groups


def test_window_may_end_in_a_comment(db):
    sql = query(rule(PROJECT, "id > var('n')"), window="id < 5 -- recent")
    assert [row[0] for row in db.execute(sql).fetchall()] == [4]


@pytest.mark.parametrize("dialect", ["postgres", "spark", "snowflake", "bigquery", "tsql"])
def test_queries_parse_in_other_dialects(dialect):
    project = make_project(sources=SOURCES, dialect=dialect)
    rules = [rule(project, violation, guard) for guard, violation, _ in ORDERED]
    for found in rules + [rule(project, guard=guard, key=key) for key, guard, _ in KEYS]:
        assert isinstance(
            sqlglot.parse_one(query(found, project), read=dialect), sqlglot.exp.Select
        )


AWKWARD = ["it's", "{{ x }}", "{% if %}", "{# c", "a{", "{{{", "{% endraw %}", "a\\", "\r\n",
           "NULL", "bcphole0_", "env_var('X')", 'say "A"', "é😀"]  # fmt: skip


@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text(db, text):
    name = text.lower()
    terms = [call("Not", call("In", Column(ROW, name), string("x"))), term("var('n') = 3", PROJECT)]
    sql = rendered(predicate_sql([*terms, call("EQ", Column(ROW, name), string(text))], PROJECT))
    quoted = name.replace('"', '""')
    assert db.execute(f'select {sql} from (select ? as "{quoted}")', [text]).fetchall() == [(True,)]


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "a is not null and lower(b) not in ('X', 'AND') and c / 7 < 5"),
        ("duckdb", '"order" = MY_UDF(d) and a is distinct from "b c"'),
        ("duckdb", "a = 1 or (b = 2 and c = 3)"),
        ("snowflake", "a is not null and \"b\" not in ('x')"),
        ("bigquery", "a is not null and b not in ('it\\'s')"),
        ("clickhouse", "Id is not null and Id not in (1)"),
    ],
)
def test_reads_as_it_was_typed(dialect, sql):
    project = make_project(dialect=dialect)
    assert predicate_sql([term(sql, project)], project) == sql


def test_a_join_keeps_its_equality_in_sight():
    guard, violation, _ = ORDERED[7]
    assert rendered(predicate_sql(rule(PROJECT, violation, guard).terms, PROJECT, "o")) == (
        "o.code <> 'n/a' and not exists(select 1 from customers c"
        " where c.id = case when o.code <> 'n/a' then cast(o.code as int) end)"
    )


@pytest.mark.parametrize(
    ("sql", "raises"),
    [
        ("a + b * 2 > a / 7", False),
        ("lower(trim(a)) like 'x%'", False),
        ("cast(a as text) = try_cast(b as text)", False),
        ("a < date '2024-01-01'", False),
        ("a / 0.0", True),
        ("a % b", True),
        ("cast(a as date)", True),
        ("regexp_matches(a, b)", True),
        ("sqrt(a)", True),
        ("my_udf(a)", True),
        ("exists(select 1 from customers c where ln(c.n) > 0)", True),
    ],
)
def test_can_raise(sql, raises):
    assert can_raise(term(sql, PROJECT), dialect_named("duckdb")) is raises


def test_an_implicit_cast_can_raise():
    assert can_raise(call("EQ", Column(ROW, "code", TEXT), number(5)), STANDARD)
    assert not can_raise(call("EQ", Column(ROW, "code", TEXT), string("5")), STANDARD)
    assert can_raise(is_null(Unknown("function", "f()", "here")), STANDARD)


def test_references_name_package_and_version():
    project = make_project({"m": "select 1"}, overrides={"m": {"package": "lib", "version": "2"}})
    assert relation_sql(project.find_node("m.v2"), project) == "{{ ref('lib', 'm', version='2') }}"


def test_a_subquery_that_protects_another_is_not_confused_by_an_unlisted_column():
    """The first subquery is repeated inside the second, on a table with a column `o`."""
    first = "not exists(select 1 from customers c where c.id = customer_id)"
    second = "exists(select 1 from customers c where cast(c.code as int) = 1)"
    sql = query_sql(PROJECT.nodes["source.shop.raw.orders"], rule(PROJECT, second, first), PROJECT)
    with duckdb.connect() as connection:
        connection.execute(f"{TABLES}; delete from customers where id > 1")
        connection.execute("alter table customers add o int")
        rendered = jinja2.Template(sql).render(source=lambda _, table: table)
        assert sorted(row[0] for row in connection.sql(rendered).fetchall()) == [3, 4, 5]
