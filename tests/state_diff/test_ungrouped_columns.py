"""A pull request selects a column, and forgets the GROUP BY."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.evolution.trial import TABLES, Trial
from tests.projects import make_project

GROUPED = "select customer_id, sum(amount) as total from @orders o group by 1"


def ungrouped(sql, sources=TABLES, **options):
    base, head = (Graph(make_project({"m": each}, sources, **options)) for each in (GROUPED, sql))
    impacts = review(base, head).simulation.impacts
    return next((impact.effect for impact in impacts if impact.code == "ungrouped_column"), None)


@pytest.mark.parametrize("sources", [TABLES, dict.fromkeys(TABLES)])
@pytest.mark.parametrize(
    "sql",
    [
        GROUPED.replace("total", "total, status"),
        GROUPED.replace("total", "total, upper(status) as s"),
        GROUPED.replace("total", "total, rank() over (order by amount) as r"),
        GROUPED.replace(" group by 1", ""),
        GROUPED.replace("total", "total, status").replace("by 1", "by all"),
        GROUPED.replace("total", "total, status").replace("by 1", "by rollup (1, o.status)"),
        GROUPED.replace("total", "total, total * 2 as twice"),
        GROUPED.replace("total", "total, any_value(status) as s, o.customer_id + 1 as c"),
        GROUPED.replace("total", "total, sum(sum(amount)) over (order by customer_id) as r"),
        GROUPED.replace("total", "total, count(*) filter (where status = 'paid') as n"),
        GROUPED.replace("total", "total, string_agg(status, ',' order by id) as s"),
        GROUPED.replace("total", "total, kahan_sum(id) as s, current_date as d"),
        "select upper(status) as s, count(*) as n from @orders group by s",
        "select id, count(*) as n from @orders join @legacy using (id) group by orders.id",
    ],
)
def test_it_breaks_where_duckdb_refuses_it(sql, sources):
    runs = Trial({"m": sql}, {"change_rows": "raw.orders"}).build()["m"] is not None
    assert ungrouped(sql, sources) == (None if runs else "breaks")


@pytest.mark.parametrize(
    ("dialect", "effect"),
    [("snowflake", "breaks"), ("postgres", "possible"), ("mysql", None), ("sqlite", None)],
)
def test_some_warehouses_allow_it(dialect, effect):
    assert ungrouped(GROUPED.replace("total", "total, status"), dialect=dialect) == effect


@pytest.mark.parametrize(
    "tail",
    [
        *("order by status", "having status = 'paid'", "order by upper(status)"),
        *("order by total", "order by max(status), customer_id + 1", "having min(id) > total"),
    ],
)
def test_a_later_clause_is_in_doubt_where_duckdb_refuses_it(tail):
    runs = Trial({"m": f"{GROUPED} {tail}"}, {"change_rows": "raw.orders"}).build()["m"]
    assert ungrouped(f"{GROUPED} {tail}") == (None if runs else "possible")


def test_a_subquery_has_no_primary_key():
    sql = "select id, status from (select * from @orders) o group by id"
    assert ungrouped(sql, dialect="postgres") == "breaks"
