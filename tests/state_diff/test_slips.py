"""Slips in a pull request, which sqlglot parses and the warehouse refuses or reads otherwise."""

import re

import pytest

from dbt_bcp.api.impact import review
from dbt_bcp.graph.graph import Graph
from tests.evolution.trial import TABLES, Trial
from tests.projects import make_project


def sides(edit):
    """The SQL before and after each `<old|new>`."""
    return [re.sub(r"<([^<>|]*)\|([^<>|]*)>", side, edit) for side in (r"\1", r"\2")]


def reviewed(edit, sources):
    models = ({"m": sql, "reader": "select * from @m"} for sql in sides(edit))
    return review(*(Graph(make_project(each, sources)) for each in models))


@pytest.mark.parametrize("sources", [TABLES, dict.fromkeys(TABLES)])
@pytest.mark.parametrize(
    "edit",
    [
        "select id, <status,|> count(*) as n from @orders group by 1, 2",
        "select id, <status,|> count(*) as n from @orders group by 1<, 2|>",
        "select id from @orders <|where sum(amount) = 1>",
        "with a as (select id from @orders <|where rank() over (order by id) = 1>) from a",
        "select id from @orders <|where id = (select max(id) from @legacy)>",
        "select id from @orders o group by id <|having exists (from @legacy where id = max(o.id))>",
        "with <a|b> as (select id from @orders) select id from a",
        "with <a|b> as (select id from @orders) select id from <a|b>",
        "select o.id from @orders <o|ord>",
        "select <o|ord>.id from @orders <o|ord>",
        "select id,<|,> amount from @orders",
        "select <id|> , amount from @orders",
    ],
)
def test_it_breaks_where_duckdb_refuses_it(edit, sources):
    runs = Trial({"m": sides(edit)[1]}, {"change_rows": "raw.orders"}).build()["m"] is not None
    impacts = reviewed(edit, sources).simulation.impacts
    assert any((i.name, i.effect) == ("m", "breaks") for i in impacts) != runs


@pytest.mark.parametrize(
    ("name", "differs"), [("<c.id|id>", True), ("<id|c.id>", True), ("<c.id|C.ID>", False)]
)
def test_a_bare_name_in_a_subquery_may_be_the_inner_tables(name, differs):
    edit = f"select id from @customers c where exists (from @orders o where o.customer_id = {name})"
    impacts = reviewed(edit, dict.fromkeys(TABLES)).simulation.impacts
    assert any(impact.name == "reader" for impact in impacts) == differs
