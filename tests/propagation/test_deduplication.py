"""The guard that no rival exists, executed on every pair of rows that could be rivals."""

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
