"""No generated test reads both a source and a model, so none meets a model that is out of date."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import nodes_searched
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from tests.projects import generic, make_project

MODELS = {
    "stg_orders": "select id, person, amount from @orders",
    "stg_people": "select id from @people",
    "newest": "select id from @people order by id desc limit 5",
    "largest": "select id, person, amount from @orders order by amount desc limit 5",
}
NOT_NULL = generic("not_null", "mart", "amount", name="origin")


def joined(first, *others):
    joins = (f"join @{name} t{n} on t{n}.id = o.person" for n, name in enumerate(others))
    return f"select o.amount from @{first} o {' '.join(joins)}"


def placed(mart, test=NOT_NULL, materialized="view", **options):
    """The test's outcome, and the tables that each generated test reads, its own first."""
    project = make_project(
        MODELS | {"mart": mart},
        {"orders": None, "people": None},
        [test],
        seeds={"staff": None},
        materialized={"newest": materialized},
    )
    result = propagate(Graph(project), Options(**options))
    read = [(rule.node, *nodes_searched(*rule.rule.terms)) for rule in result.rules]
    return result.outcomes[0], [[project.nodes[uid].name for uid in each] for each in read]


@pytest.mark.parametrize(
    ("tables", "read"),
    [
        (("stg_orders", "stg_people"), ["orders", "people"]),
        (("stg_orders", "staff"), ["orders", "staff"]),
        (("stg_orders", "newest"), ["stg_orders", "newest"]),
        (("largest", "staff"), ["largest", "staff"]),
        (("largest", "stg_people"), ["largest", "stg_people"]),
        (("stg_orders", "stg_people", "newest"), ["stg_orders", "stg_people", "newest"]),
    ],
)
def test_a_rule_goes_to_the_first_node_of_the_kind_that_it_reads(tables, read):
    outcome, (found,) = placed(joined(*tables))
    assert (outcome.status, found[0], {*found}) == ("moved", read[0], {*read})


@pytest.mark.parametrize("materialized", ["view", "table", "incremental", "ephemeral", "snapshot"])
@pytest.mark.parametrize(
    "tables", [("orders", "newest"), ("staff", "newest"), ("largest", "people")]
)
def test_it_is_kept_if_there_is_no_such_node(tables, materialized):
    outcome, read = placed(joined(*tables), materialized=materialized)
    assert (outcome.status, read) == ("kept", [])
    assert "not_rebuilt_yet" in [stop.code for stop in outcome.stops]


@pytest.mark.parametrize(
    ("child", "parent", "read"),
    [
        ("stg_orders", "stg_people", [["orders", "people"]]),
        ("stg_orders", "newest", [["stg_orders", "newest"]]),
        ("largest", "stg_people", [["largest", "stg_people"]]),
        ("orders", "newest", []),
        ("largest", "people", []),
    ],
)
def test_relationships(child, parent, read):
    test = generic("relationships", "mart", "person", to=f"@{parent}", field="id")
    assert placed(f"select person from @{child}", test)[1] == read


def test_strict_drops_the_guard_that_needs_a_model():
    assert ["orders"] in placed(joined("stg_orders", "newest"), strict=True)[1]


@pytest.mark.parametrize("given", [[], [generic("not_null", "history", "amount")]])
def test_a_source_that_names_a_models_table_is_neither_tested_nor_trusted(given):
    models = {"built": "select * from @orders", "mart": "select amount from @history"}
    names = {name: {"relation_name": "main.built"} for name in ("built", "history")}
    sources = {"orders": None, "history": None}
    project = make_project(models, sources, [NOT_NULL, *given], overrides=names)
    result = propagate(Graph(project), Options())
    (outcome,) = (outcome for outcome in result.outcomes if outcome.name == "origin")
    assert (outcome.status, outcome.code) == ("kept", "not_rebuilt_yet")
    assert not result.rules
