import duckdb
import pytest

from dbt_bcp.graph.type_inference import type_of
from dbt_bcp.graph.types import parse_type
from tests.rules.oracle import query, term

FAMILIES = {
    "integer": [
        *("i", "1", "i + 1", "-i", "i % 2", "i // 2", "abs(i)", "coalesce(i, 0)", "nullif(i, 1)"),
        *("length(s)", "year(d)", "count(*)", "sum(i)", "min(i)", "row_number() over ()"),
        *("case when b then 1 end", "cast(s as bigint)"),
    ],
    "decimal": ["1.5", "i * n", "coalesce(i, n)", "round(n, 1)", "sum(n)", "greatest(n, 1)"],
    "float": ["1e3", "i::double + n", "i::double / 2"],
    "text": ["'a'", "lower(s)", "s || 'a'", "md5(s)", "case when b then 'a' else s end"],
    "boolean": ["true", "i > 1", "not b", "s is null", "s like 'a'", "i in (1, 2)"],
    "date": ["date '2024-01-01'", "coalesce(d, '2024-01-01')", "max(d)"],
    "timestamp": ["date_trunc('day', d::timestamp)"],
}


@pytest.mark.parametrize(
    ("family", "sql"), [(family, sql) for family, cases in FAMILIES.items() for sql in cases]
)
def test_the_family_is_duckdbs(family, sql):
    if "date_trunc" in sql and duckdb.__version__.startswith(("1.3.", "1.4.")):
        pytest.xfail("before 1.5, DuckDB truncates a timestamp to a day's date")
    actual = query(f"describe select {sql} from grid")[0][1]
    assert type_of(term(sql)).family == family
    assert parse_type(actual, "duckdb").family == family


@pytest.mark.parametrize(
    "sql",
    [
        *("x", "null", "x + 1", "i / 2", "n // 2", "d - d", "d + 1", "coalesce(x, 0)", "var1"),
        *("coalesce(x, 'a')", "coalesce(i, '1')", "x || y", "round(i)", "sum(i::bigint)", "g(i)"),
        *("date_trunc('month', d)", "random()"),
    ],
)
def test_unsure(sql):
    assert type_of(term(sql)) is None


def test_a_typed_division_of_integers_is_an_integer():
    assert type_of(term("i / 2", "postgres")).family == "integer"
    assert type_of(term("i / 2.0", "postgres")).family == "decimal"
