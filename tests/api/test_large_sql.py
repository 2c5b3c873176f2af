"""Every command answers on SQL that doubles at each level."""

import pytest

import dbt_bcp
from dbt_bcp.api.analysis import Analysis
from dbt_bcp.evolution.events import DropColumn
from tests.large_sql import QUERIES
from tests.projects import make_project


@pytest.mark.parametrize("title", ["CASEs in CTEs", "lateral aliases", "simple CASEs", "NULLIFs"])
def test_the_use_of_a_column_is_still_seen(title):
    analysis = Analysis(make_project({"mart": QUERIES[title]}, {"t": {"k": "int", "v": "int"}}))
    scenario = dbt_bcp.Scenario(events=(DropColumn(node="raw.t", column="v"),))
    impacts = dbt_bcp.simulate(analysis, scenario).impacts
    assert "model.shop.mart" in [impact.unique_id for impact in impacts]
    assert "raw.t.v" in dbt_bcp.metrics(analysis).report()
