"""An example says what the other tables must hold, and then it does break the rule."""

import re

import duckdb
import pytest

from dbt_bcp.api.examples import example_of
from dbt_bcp.graph.graph import Graph
from dbt_bcp.rules.rule import KeyRule, RowRule
from tests.projects import make_project
from tests.rules.oracle import term, terms

GRAPH = Graph(make_project())
CASES = [
    ("x < 0", None),
    ("x is not null and not exists (from a where a.y = x)", "a has no row with y = 1"),
    (
        "y is null and exists (from a where x = a.z and a.w = 7)",
        "a has a row with z = 1 and w = 7",
    ),
    ("exists (from a where a.z = x and y > a.w)", "a has a row with z = 1 and w < 1"),
    (
        "exists (from a where a.z = x) or exists (from b where b.z = x)",
        "a has a row with z = 1, or b has a row with z = 1",
    ),
    ("x is null and (x is null or not exists (from a where a.z = x))", None),
    (
        "y is not null and exists (from a where a.z = x) and not exists (from a where a.z = y)",
        "a has a row with z = 2, and a has no row with z = 1",
    ),
]


def as_sql(provided):
    def search(found):
        return f"{'not ' * (found[2] == 'no')}exists (from {found[1]} where {found[3]})"

    return re.sub(r"(\w+) has (a|no) row with ([^,]+),?", search, provided or "true")


@pytest.mark.parametrize(("violation", "provided"), CASES)
def test_the_row_breaks_the_rule_just_when_the_other_tables_are_as_said(violation, provided):
    example = example_of(RowRule(terms(violation)), "t", GRAPH)
    assert example.provided == provided
    row = ", ".join(f"{value}::int as {column}" for column, value in example.row.items())
    seen = set()
    with duckdb.connect() as engine:
        for y, z, w in [(0, 0, 0), (1, 1, 0), (1, 1, 7), (2, 2, 2)]:
            other = f"(select {y} as y, {z} as z, {w} as w)"
            own = re.sub(r"(?<![.\w])([xy])\b", r"t.\1", violation)
            query = f"select {own}, {as_sql(provided)} from (select {row}) t"
            ((breaks, holds),) = engine.sql(f"with a as {other}, b as (from a) {query}").fetchall()
            assert bool(breaks) == holds
            seen.add(holds)
    assert seen == {True, not provided}


def test_a_row_is_not_said_to_lack_a_match_that_it_is_itself():
    rule = RowRule(terms("y is not null and x is not null and not exists (from a where a.y = x)"))
    example = example_of(rule, "a", GRAPH)
    assert example.row["x"] != example.row["y"]
    assert example.provided == f"a has no row with y = {example.row['x']}"


def test_the_guard_of_a_key_may_read_another_table():
    rule = KeyRule((term("i"),), terms("i is not null and exists (from a where a.z = x)"))
    assert example_of(rule, "t", GRAPH) == ({"i": "1", "x": "1"}, "a has a row with z = 1")
