"""`dbt-bcp explain` on the sample project."""

import pytest

from tests.cli.command import bcp


def derivations(project, *arguments):
    done = bcp(project, "explain", "--format", "json", *arguments)
    assert (done.status, done.json["version"]) == (0, 1)
    return done.json["derivations"]


def ends(steps):
    for step in steps:
        yield from [step] if step["end"] else []
        yield from ends(step["upstream"])


def test_it_goes_node_by_node_to_a_row_that_breaks_the_rule(built_sample):
    out = bcp(built_sample, "explain", "order_total_is_not_negative").out
    expected = [
        "order_total_is_not_negative (error): moved",
        "fct_orders: order_total >= 0 [exact]",
        "stg_orders: order_total >= 0 [exact]",
        "shop.orders: total >= 0 [exact]\n    guard: status <> 'cancelled'\n    tested here",
        "broken by a row with ",
        "generates bcp_shop_orders_total_",
    ]
    places = [out.index(text) for text in expected]
    assert places == sorted(places)


def test_an_example_says_what_a_second_table_must_hold(built_sample):
    out = " ".join(bcp(built_sample, "explain", "dw_ic1_min_salary").out.split())
    assert "salary = 49999, if ds1.department has a row with dept_id = 1" in out


def test_the_example_row_fails_the_test_that_it_explains(sample):
    (derivation,) = derivations(sample, "order_total_is_not_negative")
    (end,) = ends(derivation["steps"])
    failures = "select count(*) from stg_orders where status <> 'cancelled' and order_total < 0"
    assert sample.sql(failures) == [(0,)]
    columns, values = ", ".join(end["example"]), ", ".join(end["example"].values())
    sample.sql(f"insert into raw_shop.orders ({columns}) values ({values})")
    assert sample.sql(failures) == [(1,)]


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("senior_emp_in_large_dept.SALARY", {"dw_ic1_min_salary", "dw_ic4_salary_not_null"}),
        ("fct_refunds", {"refund_is_within_order_total", "refund_reason_is_known"}),
        (
            "shop.order_items.quantity",
            {"quantity_is_positive"},
        ),  # no test is on it; a rule ends there
    ],
)
def test_a_column_or_a_table_stands_for_its_tests(built_sample, target, names):
    assert {found["test"]["name"] for found in derivations(built_sample, target)} == names


def test_a_generated_test_leads_to_its_origin(built_sample):
    (origin,) = derivations(built_sample, "quantity_is_positive")
    assert derivations(built_sample, origin["generated"][0]["name"]) == [origin]
    assert derivations(built_sample, origin["test"]["unique_id"]) == [origin]


def test_a_rule_that_stays_says_where_and_why(built_sample):
    (derivation,) = derivations(built_sample, "daily_cash_is_not_negative")
    (end,) = ends(derivation["steps"])
    assert (end["end"], end["operation"], end["example"]) == ("stopped", "aggregate", None)
    assert "sum" in end["note"]
    assert derivation["generated"] == []


def test_strict_drops_the_guard_and_says_what_that_costs(built_sample):
    (derivation,) = derivations(built_sample, "dw_ic1_min_salary", "--strict")
    assert {(end["rule"], end["guard"], end["strength"]) for end in ends(derivation["steps"])} == {
        ("salary >= 50000", None, "sufficient"),
        ("salary >= 350000", None, "sufficient"),
    }


@pytest.mark.parametrize(
    ("target", "nearest"),
    [
        ("order_total_is_negative", "order_total_is_not_negative"),
        ("fct_orders.order_totl", "fct_orders.order_total"),
        ("fct_ordrs.order_total", "fct_orders.order_total"),
        ("fct_refnds", "fct_refunds"),
    ],
)
def test_an_unknown_name_suggests_the_nearest(built_sample, target, nearest):
    done = bcp(built_sample, "explain", target)
    assert (done.status, done.out) == (2, "")
    assert f"Did you mean {nearest!r}" in done.err
