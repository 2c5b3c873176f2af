"""A microbatch model reads each input by that input's `event_time`."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.projects import make_project
from tests.state_diff.test_compare import CATALOG, changes

MICROBATCH = {"incremental_strategy": "microbatch", "event_time": "id"}


def state(time, parent="select * from @a", reader="select id from @p", config=MICROBATCH):
    configs = {"p": {"config": {"event_time": time}}, "m": {"config": config}}
    models = {"p": parent, "m": reader}
    return make_project(models, CATALOG, materialized={"m": "incremental"}, overrides=configs)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (None, "x", ["add event_time m:  > p.x"]),
        ("x", None, ["drop event_time m: p.x >"]),
        ("x", "y", ["change event_time m: p.x > p.y"]),
        ("x", "X", []),
    ],
)
def test_an_inputs_event_time_decides_its_rows(before, after, expected):
    assert changes(state(before), state(after)) == expected
    assert changes(state(before, config={}), state(after, config={})) == []


def test_an_event_time_that_follows_a_rename():
    base, renamed = state("x", "select id, x from @a"), "select id, x as t from @a"
    for time, expected in (("t", []), ("x", ["breaks"])):
        found = review(Graph(base), Graph(state(time, renamed)))
        assert [change.part for change in found.changes] == ["column", "event_time"][
            : 1 + len(expected)
        ]
        assert [i.effect for i in found.simulation.impacts if i.name == "m"][:1] == expected


def test_an_input_that_is_now_read_whole():
    whole = "select id from {{ ref('p').render() }}", "select id from @p"
    (found,) = changes(state("x"), state("x", reader=whole))
    assert found == "add event_time m (guess):  > ref('p').render()"


def test_a_window_that_moves_upstream_sees_all_periods():
    window = "sum(y) over (order by x) as s"
    base = state("x", reader=f"select id, {window} from @p")
    head = state("x", f"select *, {window} from @a", "select id, s from @p")
    assert any(change.startswith("change column m s") for change in changes(base, head))
