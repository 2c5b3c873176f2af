import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.syntax import to_sql
from dbt_bcp.rules.example import example_row
from dbt_bcp.rules.rule import KeyRule, RowRule
from tests.rules.oracle import DUCKDB, TYPES, query, row_predicates, term, terms


def shown(rule, dialect=DUCKDB):
    row = example_row(rule, dialect)
    return row and {name: to_sql(value, dialect) for name, value in row.items()}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("status = 'paid' and amount is null", {"status": "'paid'", "amount": "NULL"}),
        ("salary < 350000", {"salary": "349999"}),
        ("x not in ('paid', 'open')", {"x": "'other'"}),
        ("lower(trim(x)) not in ('paid', 'open')", {"x": "'other'"}),
        ("not deleted and x > 1 and x < 2", {"deleted": "FALSE", "x": "1.5"}),
        ("x < date '2024-01-01'", {"x": "'2023-12-31'"}),
        ("d2 < d1", {"d2": "'2024-01-01'", "d1": "'2024-01-02'"}),
        ("t > '2024-01-01 10:00:00'", {"t": "'2024-01-02 10:00:00'"}),
        ("round(price, 2) < 0", {"price": "-1"}),
        ("length(x) >= 9", {"x": "'xxxxxxxxx'"}),
        ("i * 17 + 3 = 5613", {"i": "330"}),
        ("x > var1", {"x": "6"}),
        ("x is not null and not exists (from a where a.y = x)", {"x": "1"}),
        ("y is null and exists (from a where a.z = x and a.w = 'US')", {"y": "NULL", "x": "1"}),
        ("x > 2 and x < 1", None),
        ("md5(x) = 'a'", None),
        ("g(x) > 1", None),
        ("x > random()", None),
        ("n > 1 and n < 1.0001", None),
    ],
)
def test_row_rules(sql, expected):
    assert shown(RowRule(terms(sql))) == expected


def test_a_key_rule_gives_the_row_to_repeat():
    rule = KeyRule((term("md5(s)"), term("i")), terms("i is not null and x = 'paid'"))
    assert shown(rule) == {"i": "1", "x": "'paid'", "s": "'other'"}


def test_strings_that_a_collation_may_equate_give_no_example():
    rule = RowRule(terms("s = 'a' and s <> 'A'"))
    assert shown(rule) == {"s": "'a'"}
    assert shown(rule, dialect_named("tsql")) is None


@settings(max_examples=200)
@given(st.lists(row_predicates, min_size=1, max_size=3))
def test_examples_violate(conditions):
    sql = " and ".join(conditions)
    if row := shown(RowRule(terms(sql))):
        items = ", ".join(f"({value})::{TYPES[name[0]]} as {name}" for name, value in row.items())
        assert query(f"select {sql} from (select {items})") == [(True,)]
