"""Generated SQL runs under `dbt build --empty`, where `source()` prints a subquery."""

from types import SimpleNamespace

import duckdb
import jinja2
import pytest

from dbt_bcp.rules.lookups import LookupRule
from dbt_bcp.rules.render.dbt_test import as_dbt_test, failures_sql
from tests.projects import make_project
from tests.rules.render.test_sql import SOURCES, TABLES
from tests.written_rules import rule

ALIASING = make_project(sources=SOURCES, adapter="postgres")  # in DuckDB's SQL, to run it here
ORDERS = ALIASING.find_node("raw.orders")
MATCH = "exists(select 1 from customers c where c.id = customer_id)"
BY_ROWID = "exists(select 1 from customers c where c.rowid = id)"
NEEDS_A_ROW = """exists(select 1 from customers c
    where {} and not exists(select 1 from orders z where z.id = 7))"""


@pytest.fixture(scope="module")
def db():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection.execute(TABLES)


def failures(db, jinja, is_empty):
    def source(_, table):
        empty = f"(select * from {table} where false limit 0) _dbt_limit_subq_{table}"
        return empty if is_empty else table

    flags = SimpleNamespace(EMPTY=is_empty)
    sql = jinja2.Template(jinja).render(source=source, execute=True, flags=flags)
    return len(db.execute(sql).fetchall())


@pytest.mark.parametrize(
    ("found", "window", "count"),
    [
        (rule(ALIASING, f"not {MATCH}"), None, 2),
        (rule(ALIASING, f"not {MATCH}"), "id > 4", 1),
        (rule(ALIASING, guard=MATCH, key=["customer_id"]), None, 1),
        (rule(ALIASING, f"not {BY_ROWID}"), None, 2),
        (rule(ALIASING, MATCH, "rowid > 1"), None, 1),
        (rule(ALIASING, "n > 1"), "rowid > 2", 1),
        (LookupRule(rule(ALIASING, NEEDS_A_ROW.format("c.n > 0")).violation), None, 1),
        (LookupRule(rule(ALIASING, NEEDS_A_ROW.format("c.rowid > 0")).violation), None, 1),
    ],
)
def test_a_rule_that_fails_on_the_rows_passes_on_none(db, found, window, count):
    jinja = failures_sql(ORDERS, found, ALIASING, window)
    assert [failures(db, jinja, is_empty) for is_empty in (False, True)] == [count, 0]


def test_dbt_sees_each_table_while_it_parses():
    seen = set()
    jinja = failures_sql(ORDERS, rule(ALIASING, BY_ROWID, "rowid > 1"), ALIASING, None)
    flags = SimpleNamespace(EMPTY=True)
    jinja2.Template(jinja).render(source=lambda _, name: seen.add(name), execute=False, flags=flags)
    assert seen == {"orders", "customers"}


@pytest.mark.parametrize(("dialect", "is_plain"), [("bigquery", True), ("postgres", False)])
def test_a_table_is_wrapped_only_where_dbt_may_name_it(dialect, is_plain):
    project = make_project(sources=SOURCES, dialect=dialect, adapter=dialect)
    test = as_dbt_test(ORDERS, rule(project, MATCH, "n > 0"), project)
    assert ("{{ source('raw', 'customers') }} c " in test.arguments["fails_when"]) == is_plain
