"""What both states share is worked out once, and nothing is missed for it."""

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.projects import generic, make_project
from tests.state_diff.shop import CATALOG, states

LOOKUP = "select o.id, c.name from @o o left join @{} c on o.customer_id = c.id"


def test_the_base_does_not_lower_the_ancestors_that_are_the_same():
    edit = {
        "far": "select * from @orders",
        "near": "select * from @far",
        "m": "select id from @near «|where total > 0»",
    }
    base, head = (Graph(make_project(models, CATALOG)) for models in states(edit))
    assert [change.name for change in review(base, head).changes] == ["m"]
    assert "far" not in [relation.name for relation in base.lowered_models]


def test_the_same_sql_over_other_columns_is_lowered_in_both():
    edit = {
        "far": "select id«, total|» from @orders",
        "middle": "select * from @far",
        "near": "select * from @middle",
    }
    base, head = (Graph(make_project(models, CATALOG)) for models in states(edit))
    review(base, head)
    columns = ([f.name for f in g.relation("model.shop.near").schema.fields] for g in (base, head))
    assert [*columns] == [["id", "total"], ["id"]]


@pytest.mark.parametrize("table", [None, "other"])
def test_a_key_is_lost_with_the_source_that_declared_the_same_table(table):
    def state(where, table):
        models = {"o": f"select * from @orders {where}", "m": LOOKUP.format("customers")}
        if table is None:
            return Graph(make_project(models, CATALOG))
        twin = {"twin": {"relation_name": f"raw.{table}", "schema": "raw", "identifier": table}}
        sources, tests = (
            CATALOG | {"x.twin": CATALOG["customers"]},
            [generic("unique", "twin", "id")],
        )
        return Graph(make_project(models, sources, tests, overrides=twin))

    grain = review(state("", "customers"), state("where id > 0", table)).grain
    assert [(change.name, change.kind) for change in grain] == [("m", "possible")]


def test_a_key_is_lost_with_a_test_far_above_the_joined_model():
    def state(where, tests):
        models = {"o": f"select * from @orders {where}", "d": "select * from @customers"}
        return Graph(make_project(models | {"m": LOOKUP.format("d")}, CATALOG, tests))

    keyed = [generic("unique", "customers", "id")]
    assert not review(state("", keyed), state("where id > 0", keyed)).grain
    assert [c.name for c in review(state("", keyed), state("where id > 0", [])).grain] == ["m"]
