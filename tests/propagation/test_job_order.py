from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.job_order import still_needed, turns
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import generic, make_project


def test_a_model_is_needed_until_its_last_reader_has_had_its_turn():
    """`b` does not read `wide`, but `c` would have to lower it again."""
    models = {
        "wide": "select * from @t",
        "a": "select * from @wide",
        "b": "select * from @t",
        "c": "select * from @wide",
    }
    project = make_project(models, {"t": None})
    order = [uid for uid in turns(project) if uid.startswith("model")]
    assert [uid.split(".")[-1] for uid in order] == [*models]
    assert still_needed(order[:2], "model.shop.b", project) == ["model.shop.wide"]


def test_a_selection_reads_no_model_that_it_does_not_rest_on():
    models = {"odd": "not sql at all", "fed": "select * from @odd", "apart": "nor is this one"}
    project = make_project(models, {}, [test := generic("not_null", "fed", "id")])
    found = propagate(Graph(project), Options(selected=frozenset([test.unique_id])))
    assert [uid for uid, _ in found.opaque] == ["model.shop.odd"]
