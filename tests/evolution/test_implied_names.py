"""PostgreSQL names an item after its function, and GROUP BY and ORDER BY may use that name."""

import pytest

from dbt_bcp.graph.graph import Graph
from tests.evolution.trial import TABLES, Trial
from tests.projects import make_project

TOP = "select status, sum(amount) from @orders group by status order by sum desc"


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        (TOP, "sum"),
        ("select max(amount)::text from @orders order by max", "max"),
        ("select rank() over (order by amount) from @orders order by rank", "rank"),
        ("select count(amount) filter (where id > 1) from @orders order by count", "count"),
        ("select abs(amount), count(*) as n from @orders group by abs", "abs"),
        ("select distinct on (abs) abs(amount), id from @orders order by abs, id", "abs"),
    ],
)
@pytest.mark.parametrize("sources", [TABLES, dict.fromkeys(TABLES)], ids=["catalog", "none"])
def test_the_name_means_the_item(sql, name, sources):
    project = make_project({"m": sql}, sources, dialect="postgres")
    (uid,) = (uid for uid, node in project.nodes.items() if node.name == "m")
    uses = [use for use in Graph(project).relation(uid).uses if use.name == name]
    assert {use.binding for use in uses} == {"alias"}
    assert all("amount" in {column.name for column in use.columns} for use in uses)


def test_the_sort_key_goes_with_its_item():
    trial = Trial({"m": TOP}, {"drop": "raw.orders.amount"}, dialect="postgres")
    assert trial.sql("m") == "select status from @orders group by status"


def test_a_rename_leaves_the_name():
    trial = Trial({"m": TOP}, {"rename": "raw.orders.amount", "to": "total"}, dialect="postgres")
    assert trial.sql("m") == TOP.replace("amount", "total")
    assert trial.result.is_complete
