"""A column's flow goes on, or the drawing says where it is cut."""

import pytest

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.graph import graph_view
from dbt_bcp.project.resources import Exposure
from tests.projects import make_project
from tests.service.serving import answer, client_of

SOURCES = {"a": {"id": "int", "x": "int"}}
BEHIND = {"n": "select id from @m", "o": "select count(*) as n from @n"}


def reached(models, **more):
    analysis = Analysis(make_project(models, SOURCES, **more))
    view = graph_view(analysis, "column", around="raw.a.x", follow_rows=True)
    return {edge.target.rpartition(".")[2] for edge in view.edges}


@pytest.mark.parametrize(
    "middle",
    ["select id from @a where x > 0", "@a", "select id from @a where (("],
    ids=["a filter", "Python", "SQL that does not parse"],
)
def test_it_goes_on_from_a_model_whose_rows_it_may_decide(middle):
    assert reached({"m": middle, **BEHIND}) >= {"m", "n", "o"}


def test_it_ends_where_a_model_only_names_it():
    assert reached({"m": "with c as (select id, x from @a) select id from c", **BEHIND}) == {"m"}


def test_an_exposure_may_show_it():
    exposure = Exposure(
        unique_id="exposure.shop.e", name="e", package="shop", depends_on=("model.shop.m",)
    )
    found = reached({"m": "select x from @a"}, exposures={exposure.unique_id: exposure})
    assert found == {"m::x", "e"}


def test_a_drawing_counts_what_lies_one_step_beyond_it():
    models = {"s": "select id, x from @a", "m": "select id from @s where x > 0", **BEHIND}
    client = client_of(make_project(models, SOURCES))

    def cut(depth):
        sketch = {"level": "column", "around": "s", "depth": depth}
        cards = answer(client.post("/api/drawing", json=sketch))["cards"]
        parts = [part for card in cards for part in ({**card, **card["node"]}, *card["rows"])]
        return {p["id"].rpartition(".")[2]: n for p in parts if (n := p["hidden_outputs"])}

    assert cut(1) == {"m": 1, "m::id": 1}
    assert cut(None) == {}
