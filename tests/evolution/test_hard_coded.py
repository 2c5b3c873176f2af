"""Readers that spell a table out where lowering sees no scan of it."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.lineage import LineagePoint
from dbt_bcp.lineage.unused import unnamed_columns
from tests.evolution.trial import Trial


def outcome(dialect, sql, **options):
    """The effect on a reader of dropping `orders.status`, and whether that column is unused."""
    trial = Trial({"m": sql}, {"drop": "raw.orders.status"}, dialect=dialect, **options)
    graph = Graph(trial.project)
    status = LineagePoint("source.shop.raw.orders", graph.dialect.normalize("status"))
    verdicts = [column.verdict for column in unnamed_columns(graph, [status])]
    return trial.effects.get("m"), verdicts == ["unused"]


@pytest.mark.parametrize(
    ("dialect", "table"),
    [
        ("databricks", "identifier('raw.orders')"),
        ("databricks", "identifier('orders')"),
        ("databricks", "table_changes('raw.orders', 1)"),
        ("duckdb", "query_table(['raw.legacy', 'raw.orders'])"),
        ("duckdb", "query('select * from raw.orders')"),
        ("duckdb", "@customers where id in (select amount from query_table('raw.orders'))"),
        ("duckdb", "(select id from @orders) join query_table('raw.orders') using (id)"),
        ("duckdb", "raw.orders which does not parse"),
        ("postgres", "crosstab($$select * from raw.orders$$) as c(status text)"),
        ("postgres", "@customers where query_to_xml('table raw.orders', true, true, '') is null"),
        ("bigquery", "`raw.ord*`"),
        ("bigquery", "`project.raw.*`"),
        ("bigquery", "raw.orders*"),
    ],
)
def test_a_concealed_table_may_be_read(dialect, table):
    assert outcome(dialect, f"select status from {table}") == ("possible", False)


@pytest.mark.parametrize(
    "table", ["identifier('raw.orders')", "table('RAW.ORDERS')", "identifier($$raw.orders$$)"]
)
def test_a_table_in_a_string_on_snowflake(table):
    sources = {"orders": {"ID": "int", "STATUS": "text"}}
    found = outcome("snowflake", f"select status from {table}", sources=sources)
    assert found == ("possible", False)


def test_a_shard_of_a_wildcard_source_may_be_read():
    overrides = {"orders": {"identifier": "orders_*", "relation_name": "`raw.orders_*`"}}
    found = outcome("bigquery", "select status from raw.orders_2024", overrides=overrides)
    assert found == ("possible", False)


@pytest.mark.parametrize("table", ["raw . orders", "raw\n  .orders", "raw.raw.orders"])
def test_a_name_is_found_however_it_is_laid_out(table):
    assert outcome("duckdb", f"select status from {table}") == ("breaks", False)


@pytest.mark.parametrize(
    "sql",
    [
        "select 'raw.orders' as source_name from @customers",
        "select 'raw.orders' as source_name from @customers which does not parse",
        "select md5(concat('raw.orders', id)) as k from elsewhere.t",
        "select id from @customers where name in ('raw.orders') -- like raw.orders",
        "select * from (values ('raw.orders')) as v(name)",
        "select raw.* from @customers as raw",
        "select status from query_table('raw.orders_old')",
    ],
)
def test_a_value_or_a_comment_reads_nothing(sql):
    assert outcome("duckdb", sql) == (None, True)
