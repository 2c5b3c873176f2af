import math
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_bcp.errors import BcpError
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.syntax import to_sql
from dbt_bcp.project.config.settings import Function
from dbt_bcp.rules.inversion import invert, invertibles
from tests.rules.oracle import DUCKDB, TYPES, comparisons, query, term

FUNCTIONS = {
    "To_Usd": Function(parameters=("Cny",), inverse="cny * 7", direction="increasing"),
    "headroom": Function(parameters=("x",), inverse="100 - x", direction="decreasing"),
    "thrice": Function(parameters=("x",), inverse="x / 3", direction="increasing"),
    "plus": Function(parameters=("x", "y"), inverse="x - y", direction="increasing"),
    "defined": Function(parameters=("x",), definition="x + 1"),
}


def inverted(sql, name="duckdb"):
    dialect = dialect_named(name)
    return invert(term(sql, name), dialect, invertibles(FUNCTIONS, dialect))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("salary / 7 < 50000", "salary < 350000"),
        ("1000 - amount <= 0", "amount >= 1000"),
        ("amount / 100 < 0", "amount < 0"),
        ("10 < x * -4", "x < -2.5"),
        ("-x = 3", "x = -3"),
        ("x * 2 <> 10", "x <> 5"),
        ("i // 100 > 9", "i >= 1000"),
        ("i // 100 < 0", "i < -99"),
        ("x // 100 >= 10", "x >= 1000"),
        ("i * 3 > 10", "i >= 4"),
        ("(i - 32) * 5 / 9 >= 100", "i >= 212"),
        ("n * 1.1 > 110", "n > 100"),
        ("f / 7 < 50000", "f < 350000"),
        ("cast(i as bigint) > 5", "i > 5"),
        ("cast(n as decimal(20, 4)) / 2 > 5", "n > 10"),
        ("(x - y) / 2 > 5", "x - y > 10"),
        ("round(x, 2) * 2 > 5", "round(x, 2) > 2.5"),
        ("not (x / 2 > 1 or y is null)", "not (x > 2 or y is null)"),
        ("exists (from a where a.x / 2 > 1)", "exists (from a where a.x > 2)"),
        ("to_usd(x) >= 50000", "x >= 350000"),
        ("TO_USD(x / 2) >= 1.5", "x >= 21"),
        ("headroom(x) > 10", "x < 90"),
        ("thrice(x) > 10", "x > 10 / 3"),
        ("plus(x, 2) > 10", "x > 8"),
        ("to_usd(x) >= var1", "x >= var1 * 7"),
    ],
)
def test_solved(sql, expected):
    assert inverted(sql) == term(expected)


@pytest.mark.parametrize(
    "sql",
    [
        "round(price, 2) < 0",
        "x * 3 > 10",
        "x * 0 > 1",
        "x / 0 > 1",
        "10 / x > 1",
        "x * x > 4",
        "x / 7 < y",
        "x / 7 < var1",
        "x // 100 > 9",
        "i // 100 = 9",
        "i // 10 * 4 // 3 = 1",
        "f * 1.1 > 110",
        "1000 - f <= 0",
        "cast(x as integer) > 5",
        "cast(n as integer) > 5",
        "cast(i as smallint) > 5",
        "cast(n as decimal(12, 2)) > 5",
        "s * 2 > 10",
        "d + 1 > '2024-01-01'",
        "undeclared(x) > 1",
        "plus(x, y) > 10",
    ],
)
def test_kept(sql):
    assert inverted(sql) == term(sql)


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("postgres", "x / 7 < 50000", "x < 350000"),
        ("postgres", "x / 100 < 0", None),
        ("postgres", "i / 100 > 9", "i >= 1000"),
        ("postgres", "x / 100.0 < 0", "x < 0"),
        ("postgres", "thrice(x) > 9", "x > 3"),
        ("postgres", "thrice(x) > 10", None),
        ("snowflake", "x / 7 < 50000", "x < 350000"),
        ("snowflake", "i / 10000000 < 1", None),
        ("trino", "n / 7 < 50000", None),
        ("bigquery", "i * 1.1 > 110", None),
    ],
)
def test_dialects_differ(dialect, sql, expected):
    assert inverted(sql, dialect) == term(expected or sql, dialect)


@pytest.mark.parametrize(
    "inverse", ["x *", "", "y * 2", "7", "select x", "x; x", "(select x)", "'x"]
)
def test_a_bad_inverse_is_named(inverse):
    function = Function(parameters=("x",), inverse=inverse, direction="increasing")
    with pytest.raises(BcpError, match=r"dbt_bcp\.yml: the inverse of function 'g'"):
        invertibles({"g": function}, DUCKDB)


_constants = st.sampled_from(["1", "2", "3", "7", "10", "100", "-4", "0.5", "1.1", "0.1", "-2.5"])
_steps = st.sampled_from(
    [
        *("({} + {})", "({} - {})", "({1} - {0})", "({} * {})", "({} / {})", "({} // {})"),
        *("(-{})", "cast({} as bigint)", "cast({} as double)", "cast({} as decimal(24, 4))"),
    ]
)


@settings(max_examples=200)
@given(
    st.lists(st.tuples(_steps, _constants), min_size=1, max_size=3),
    comparisons,
    _constants | st.just("0"),
    st.sampled_from("infx"),
)
def test_no_value_changes_its_answer(steps, op, constant, column):
    sql = column
    for step, operand in steps:
        sql = step.format(sql, operand)
    sql = f"{sql} {op} {constant}"
    solved = inverted(sql)
    if solved == term(sql):
        return
    bound = Fraction(solved.args[1].text)
    near = [float(bound) + gap for gap in (0, 0.001, -0.001, 0.5, -0.5, *range(-12, 13), 99, -99)]
    if bound:
        near += [math.nextafter(float(bound), side) for side in (-math.inf, math.inf)]
    for kind in column if column in TYPES else "inf":
        values = ", ".join(f"'{value!r}'" for value in near)
        rows = f"select unnest([{values}, null]::double[]::{TYPES[kind]}[]) as {column}"
        differ = f"({sql}) is distinct from ({to_sql(solved, DUCKDB)})"
        assert query(f"from ({rows}) where {differ}") == []
