"""Which dbt test a rule becomes, what it is called, and how it reads."""

import pytest

from dbt_bcp.graph.terms import ROW, Column, Exists, Unknown, call, is_null, number, substitute
from dbt_bcp.graph.types import BIGINT
from dbt_bcp.project.resources import Macro
from dbt_bcp.rules.render.dbt_test import as_dbt_test
from dbt_bcp.rules.render.english import describe
from dbt_bcp.rules.render.naming import name_for
from dbt_bcp.rules.rule import RowRule
from tests.projects import make_project
from tests.written_rules import rule

PROJECT = make_project(sources={"orders": None, "customers": None})
ORDERS = PROJECT.find_node("raw.orders")
MATCH = "exists(select 1 from customers c where c.id = cid)"


@pytest.mark.parametrize(
    ("spec", "kind", "where"),
    [
        ({"violation": "a is null"}, "not_null", None),
        ({"violation": "a is null and b is null", "guard": "c"}, "not_null", "c and a is null"),
        ({"violation": "a is null", "guard": "b > var('n')"}, "not_null", "b > {{ var('n') }}"),
        ({"violation": "a not in (1, 2)", "guard": "a is not null"}, "accepted_values", None),
        ({"violation": "'x' <> a"}, "accepted_values", None),
        ({"violation": f"cid is not null and not {MATCH}"}, "relationships", None),
        ({"violation": f"not {MATCH}", "guard": "cid > 0"}, "relationships", "cid > 0"),
        ({"key": ["a"], "guard": "a is not null and b"}, "unique", "b"),
        # A built-in test would say something else:
        ({"violation": f"not {MATCH}"}, "bcp_row_rule", None),
        ({"violation": "a not in (1, b)"}, "bcp_row_rule", None),
        ({"violation": "lower(a) is null"}, "bcp_row_rule", None),
        ({"violation": "a is null and 1 / b > 0"}, "bcp_row_rule", None),
        ({"key": ["a"]}, "bcp_key_rule", None),
        ({"key": ["a"], "guard": "a is not distinct from b"}, "bcp_key_rule", None),
        # Its `where` could not hold the guard:
        ({"violation": "a is null", "guard": MATCH}, "bcp_row_rule", None),
        ({"violation": "a is null", "guard": "b = '\\x'"}, "bcp_row_rule", None),
    ],
)
def test_built_in_only_where_exact(spec, kind, where):
    test = as_dbt_test(ORDERS, rule(PROJECT, **spec), PROJECT)
    assert (test.kind, test.where) == (kind, where)


def test_window_joins_the_guard():
    test = as_dbt_test(ORDERS, rule(PROJECT, "a is null", "b or c"), PROJECT, "d or e")
    assert test.where == "(d or e) and (b or c)"


def test_a_replaced_built_in_is_avoided():
    macro = Macro(unique_id="macro.shop.test_not_null", name="test_not_null", package="shop")
    project = make_project(sources={"orders": None}, macros={macro.unique_id: macro})
    assert as_dbt_test(ORDERS, rule(project, "a is null"), project).kind == "bcp_row_rule"


def test_names_ignore_order_and_types_but_not_meaning():
    first = rule(PROJECT, "a is null", "b = 1 and c in (1, 2)")
    typed = first.map(lambda term: substitute(term, lambda c: Column(ROW, c.name, BIGINT)))
    same = [first, typed, rule(PROJECT, "a is null", "c in (2, 1) and 1 = b")]
    assert {name_for(ORDERS, found)[:-6] for found in same} == {"bcp_raw_orders_a_not_null_"}
    assert len({name_for(ORDERS, found) for found in same}) == 1
    others = ["a < b", "b < a", "cast(a as int) < b", "cast(a as date) < b", "a < 1", "a < '1'"]
    assert len({name_for(ORDERS, rule(PROJECT, sql)) for sql in others}) == len(others)


def test_names_fit_a_table_name():
    project = make_project(sources={"very_long_" * 9: None})
    name = name_for(*project.nodes.values(), rule(project, f'"{"É long " * 20}" not in (1)'))
    assert len(name) <= 63 and name.isascii() and name.isidentifier()


def test_names_are_shortened_by_whole_words():
    project = make_project(sources={"customer_revenue_by_calendar_month": None})
    (node,) = project.nodes.values()
    short = name_for(node, rule(project, "first_active_day is null"))
    assert short[:-7] == "bcp_revenue_by_calendar_month_first_active_day_not_null"
    long = name_for(node, rule(project, "first_day_of_uninterrupted_activity is null"))
    assert long[:-7] == "bcp_by_calendar_month_first_day_of_not_null"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"violation": "a is null", "guard": "s = 'paid'"}, "a is not null where s = 'paid'"),
        ({"violation": "salary < 350000"}, "salary >= 350000"),
        ({"violation": "a < 0 or a > 9"}, "a >= 0 and a <= 9"),
        ({"violation": "a not in ('X')"}, "a in ('X')"),
        ({"violation": f"cid is not null and not {MATCH}"}, "cid has a match in raw.customers.id"),
        (
            {"violation": "more_than_one((select 1 from customers c where c.id = a and c.ok))"},
            "a has at most one match in raw.customers.id (with customers.ok)",
        ),
        (
            {"key": ["a", "b"], "guard": f"not {MATCH}"},
            "(a, b) is unique where cid has no match in raw.customers.id",
        ),
        ({"key": ["a"], "guard": "a is not null"}, "a is unique"),
        ({"key": [], "guard": "a = 1"}, "at most one row where a = 1"),
        ({"guard": "a = 1"}, "no rows where a = 1"),
    ],
)
def test_words(spec, words):
    assert describe(rule(PROJECT, **spec), PROJECT) == words


def test_words_take_any_term():
    odd = Unknown("construct", "it's odd", "here")
    guard = (call("GT", Column("join 3", "n"), number(1)), Exists("gone", call("Not", odd)))
    assert describe(RowRule((is_null(odd),), guard), PROJECT).lower() == (
        "it's odd is not null where n > 1 and it has a match in gone (with not it's odd)"
    )
