"""Readers that only another target has."""

import pytest

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.simulate import simulate
from dbt_bcp.evolution.events import DropColumn, DropTable, RenameColumn, RenameTable
from dbt_bcp.evolution.scenario import Scenario
from dbt_bcp.graph.graph import Graph
from tests.projects import generic, make_project, with_disabled

PROD_ONLY = "{{ config(enabled=target.name == 'prod') }}"
SOURCES = {"t": {"id": "int", "cents": "int"}, "sample": {"id": "int", "cents": "int"}}
DROP = DropColumn("raw.t", "cents")


def reached(project, event):
    """The readers that need a check by hand."""
    scenario = Scenario(events=(event,), policy="propagate")
    found = simulate(Analysis(project, Graph(project)), scenario)
    assert all(edit.unique_id.split(".")[-1] in found.report("text") for edit in found.manual)
    doubted = {i.name for i in found.impacts if (i.effect, i.status) == ("possible", "manual")}
    assert not (doubted and found.is_complete)
    return doubted


@pytest.mark.parametrize(
    ("sql", "event", "expected"),
    [
        (PROD_ONLY + "select cents from @t", DROP, {"m"}),
        (PROD_ONLY + "select * from @t", DROP, {"m"}),
        (PROD_ONLY + "select id from @t", DropTable("raw.t"), {"m"}),
        (PROD_ONLY + "select id, count(*) from @t group by 1", DROP, set()),
        ("{{ config(enabled=false) }} select cents from @t", DROP, set()),
        ("{{ config(enabled=var('on', false)) }} select cents from @t", DROP, set()),
    ],
)
def test_a_disabled_model(sql, event, expected):
    assert reached(with_disabled(make_project({"m": sql}, SOURCES), "m"), event) == expected


def test_a_disabled_test_keeps_the_old_name():
    varying = {"enabled": "{{ target.name == 'prod' }}"}
    test = generic("not_null", "m", "id", name="it", where="cents > 0", unrendered_config=varying)
    project = with_disabled(make_project({"m": "select * from @t"}, SOURCES, [test]), "it")
    assert reached(project, RenameColumn("raw.t", "cents", "total")) == {"it"}


@pytest.mark.parametrize(
    "table",
    [
        "{% if target.name == 'prod' %}@t{% else %}@sample{% endif %}",
        "{{ source('raw', 't') if target.name == 'prod' else source('raw', 'sample') }}",
        "{{ source('raw', 't' if env_var('FULL', '') else 'sample') }}",
        "{% set name = 't' if target.name == 'prod' else 'sample' %}{{ source('raw', name) }}",
    ],
)
def test_a_reference_in_a_skipped_branch(table):
    project = make_project(
        {"m": (f"select cents from {table}", "select cents from @sample")},
        SOURCES,
        overrides={"m": {"depends_on": ("source.shop.raw.sample",)}},
    )
    assert reached(project, DROP) == {"m"}
    assert reached(project, RenameTable("raw.t", "t2")) == {"m"}
    assert reached(project, DropColumn("raw.t", "id")) == set()
    assert reached(project, RenameColumn("raw.sample", "cents", "total")) == {"m"}
    assert reached(project, RenameColumn("raw.sample", "id", "key")) == set()
