"""A test of a batch runs before the run that adds a new column to the table, and must let it."""

from datetime import datetime

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.sql import query_sql
from tests.history.claims import rendered
from tests.history.histories import Row, Run
from tests.history.models import configured
from tests.history.pipelines import HistoryPipeline
from tests.history.warehouse import Warehouse
from tests.propagation.claims import shared_duckdb

NOW = datetime(2024, 1, 2)
GROWS = {"materialized": "incremental", "on_schema_change": "append_new_columns"}
MERGES = {**GROWS, "incremental_strategy": "merge", "unique_key": ["a", "s"]}
CHECKS = {"strategy": "check", "unique_key": "a", "check_cols": ["s"]}
GOOD = Row(1, 1, "x", NOW, 1)


@pytest.mark.parametrize(
    ("config", "test", "bad"),
    [
        (GROWS, {"unique": "s"}, [GOOD, GOOD]),
        (MERGES, {"unique": "a"}, [GOOD, GOOD]),
        (CHECKS, {"not_null": "b"}, [GOOD._replace(b=None)]),
    ],
    ids=["tested", "in the unique key", "in check_cols"],
)
def test_a_column_that_the_table_does_not_have_yet(config, test, bad):
    engine = shared_duckdb()
    before = {**config, "check_cols": ["b"]} if config is CHECKS else GROWS
    warehouse = Warehouse(
        HistoryPipeline({"mart": configured("select a, b from @t1", before)}), engine
    )
    warehouse.start(Run({"t1": [GOOD]}, NOW, NOW))
    warehouse.build("mart")

    recent = "" if config is CHECKS else "{% if is_incremental() %} where v > 0 {% endif %}"
    pipeline = HistoryPipeline({"mart": configured(f"select a, b, s from @t1 {recent}", config)})
    pipeline.add_test("origin", "mart", **test)
    project = pipeline.project(is_built=True)
    rules = propagate(Graph(project), Options()).rules
    queries = [query_sql(project.nodes[each.node], each.rule, project) for each in rules]
    assert any("bcp_this" in sql for sql in queries)

    def fails(rows):
        warehouse.start(Run({"t1": rows}, NOW, NOW))
        return any(engine.rows(rendered(sql, warehouse, NOW)) for sql in queries)

    assert not fails([GOOD._replace(a=2)])
    assert fails(bad)
