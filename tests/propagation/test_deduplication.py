"""Deduplication: its guard on every pair of rows that could be rivals, and how dialects differ."""

from itertools import combinations_with_replacement, product

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.propagation.claims import false_claims
from tests.propagation.pipelines import Pipeline

ROWS = [*product([1], [1, 2, None], ["x", "z", None]), (None, 1, "z"), (None, 2, "x")]
DATASETS = [{"t1": rows} for rows in combinations_with_replacement(ROWS, 2)]


@pytest.mark.parametrize(
    ("rank", "order"),
    [
        ("row_number", "b desc"),
        ("row_number", "b nulls first, s desc"),
        ("rank", "b"),
        ("dense_rank", "s desc nulls first, b"),
    ],
)
def test_a_generated_test_fails_only_on_a_row_that_survives(rank, order):
    sql = f"select * from @t1 qualify {rank}() over (partition by a order by {order}) = 1"
    pipeline = Pipeline({"mart": sql})
    pipeline.add_test("origin", "mart", accepted_values="s")
    assert propagate(Graph(pipeline.project()), Options()).rules
    assert next(false_claims(pipeline, DATASETS), None) is None


FIRSTS = "select distinct a, first_value(b) over (partition by a order by s) as v from @t1"
LATEST = "select * from @t1 qualify row_number() over (partition by a order by b) = 1"


@pytest.mark.parametrize(
    ("dialect", "sql", "test", "status"),
    [
        ("snowflake", FIRSTS, {"unique": "a"}, "proven"),
        ("clickhouse", FIRSTS, {"unique": "a"}, "kept"),  # NULL, until a row has a value
        ("snowflake", LATEST, {"not_null": "s"}, "partial"),
        ("clickhouse", LATEST, {"not_null": "s"}, "kept"),  # it has no correlated subqueries
        ("postgres", LATEST, {"holds": "6 / a > 1", "where": "s = 'x'"}, "kept"),  # it may raise
    ],
)
def test_what_a_warehouse_allows(dialect, sql, test, status):
    pipeline = Pipeline({"mart": sql}, dialect=dialect)
    pipeline.add_test("origin", "mart", **test)
    assert propagate(Graph(pipeline.project()), Options()).outcomes[0].status == status
