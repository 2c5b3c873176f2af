"""Well-known tests, read by name. NULL passes a row rule unless the rule says `is not null`."""

import pytest

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options
from dbt_bcp.rules.render.english import describe
from tests.projects import generic, make_project

EXPECT = "dbt_expectations.expect_"


def read(test, column="c", **arguments):
    tests = [generic(test, "mart", column, **arguments)]
    project = make_project({"mart": "select * from @t"}, {"t": None, "u": None}, tests)
    result = propagate(Graph(project), Options())
    return sorted(describe(r.rule, project) for r in result.rules) or result.outcomes[0].status


@pytest.mark.parametrize(
    ("test", "arguments", "expected"),
    [
        ("accepted_values", {"values": ["a", "it''s"]}, ["c in ('a', 'it''s')"]),
        ("accepted_values", {"values": [1, "null"], "quote": False}, "proven"),
        ("not_null", {"where": "d > 1"}, ["c is not null where d > 1"]),
        ("not_null", {"has_threshold": True}, "kept"),
        ("dbt_utils.expression_is_true", {"expression": "+ d > 0"}, ["c + d > 0"]),
        ("dbt_utils.accepted_range", {"min_value": 0, "inclusive": False}, ["c > 0"]),
        ("dbt_utils.accepted_range", {"min_value": 0, "max_value": "d"}, ["c >= 0 and c <= d"]),
        ("dbt_utils.not_empty_string", {}, ["trim(c) <> ''"]),
        ("dbt_utils.not_accepted_values", {"values": ["a", "b"]}, ["c not in ('a', 'b')"]),
        (
            "dbt_utils.relationships_where",
            {"to": "@u", "field": "k", "from_condition": "d = 1", "to_condition": "e = 2"},
            ["c has a match in raw.u.k (with u.e = 2) where d = 1"],
        ),
        (
            f"{EXPECT}column_values_to_be_between",
            {"min_value": 1, "strictly": True, "row_condition": "d = 1"},
            ["c > 1 where d = 1"],
        ),
        (
            f"{EXPECT}column_values_to_be_in_set",
            {"value_set": ["a", "b"]},
            ["c in ('a', 'b')", "c is not null"],
        ),
        (f"{EXPECT}column_values_to_not_be_null", {}, ["c is not null"]),
        (f"{EXPECT}column_values_to_be_unique", {}, ["c is unique"]),
        (
            f"{EXPECT}column_values_to_be_unique",
            {"row_condition": "a = 1 or b = 1"},
            ["c is unique where a = 1 or (b = 1 and c is not null)"],
        ),
        (
            f"{EXPECT}column_values_to_be_in_set",
            {"value_set": [1, "null"], "quote_values": False},
            "unsupported",
        ),
        (f"{EXPECT}column_values_to_be_between", {}, "unsupported"),
        ("dbt_utils.not_empty_string", {"trim_whitespace": "yes"}, ["c <> ''"]),
        (f"{EXPECT}column_to_exist", {}, ["has the column c"]),
    ],
)
def test_by_name(test, arguments, expected):
    assert read(test, **arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "where"),
    [
        ({}, "c is not null or d is not null"),
        ({"ignore_row_if": "any_value_is_missing"}, "c is not null and d is not null"),
    ],
)
def test_compound_keys_and_null(arguments, where):
    test = f"{EXPECT}compound_columns_to_be_unique"
    found = read(test, None, column_list=["c", "d"], **arguments)
    assert found == [f"(c, d) is unique where {where}"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"overridden": True},
        {"arguments": {"novel": 1}},
        {"arguments": {"row_condition": "{{ 1 }}"}},
    ],
)
def test_compiled_sql_decides_where_the_name_cannot(arguments):
    sql = "select * from @mart where d is null"
    assert read("not_null", sql=sql, **arguments) == ["d is not null"]
