"""Which entry a call gets. tests/warehouses/test_behaviours.py checks the entries themselves."""

import pytest

from dbt_bcp.graph import dialects
from dbt_bcp.graph.behaviours import Behaviour, behaviour_of, rows
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.signatures import shape_of, signature
from dbt_bcp.graph.terms import call
from dbt_bcp.rules import logic
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.nulls import nulls_of
from tests.rules.oracle import term

COLUMNS = sorted({column for row in rows() for column in row.cells} - {"standard"})


def read(sql, name):
    """Columns s, i, n, f, d and t have types, and the others have none."""
    return term(sql, dialect_named(name).sqlglot)


@pytest.mark.parametrize(
    ("name", "sql", "nulls"),
    [
        ("postgres", "concat(s, s2)", "never"),
        ("redshift", "concat(s, s2)", "any"),
        ("vertica", "concat(s, s2)", "unknown"),
        ("materialize", "concat(s, s2)", "unknown"),
        ("oracle", "concat(s, s2)", "unknown"),
        ("fabric", "concat(s, s2)", "never"),
        ("databricks", "concat_ws(s, s2, s3)", "first"),
        ("snowflake", "concat_ws('-', s2, s3)", "any"),
        ("snowflake", "greatest(a, 0)", "any"),
        ("snowflake", "greatest_ignore_nulls(a, 0)", "all"),
        ("redshift", "least(a, a2, a3)", "all"),
        *(
            (name, "greatest(a, 0)", "unknown")
            for name in ("clickhouse", "cockroachdb", "hive", "teradata", "vertica")
        ),
        ("postgres", "substring(s from 2 for 3)", "any"),
        ("postgres", "substring(s from '[0-9]+')", "some"),
        ("postgres", "substring(s from a)", "some"),
        ("postgres", "substring(s from '%#\"a#\"%' for '#')", "unknown"),
        ("postgres", "upper(s)", "any"),
        ("postgres", "upper(a)", "some"),
        ("postgres", "upper(cast(a as daterange))", "some"),
        ("postgres", "a || '-' || a2", "any"),
        ("postgres", "a || a2", "unknown"),
        ("postgres", "s || string_to_array(s2, ',')", "unknown"),
        ("postgres", "a || '{1}'", "unknown"),
        ("postgres", "extract(month from d)", "some"),
        ("postgres", "cast(s as int)", "any"),
        ("postgres", "cast(a -> 'k' as int)", "some"),
        ("snowflake", "cast(coalesce(a:k, a2) as int)", "some"),
        ("snowflake", "cast(get(a, 'k') as text)", "some"),
        ("snowflake", "try_cast(s as int)", "some"),
        ("clickhouse", "cast(s as Nullable(Int32))", "some"),
        ("oracle", "s || s2", "unknown"),
        ("oracle", "trim(s)", "some"),
        ("exasol", "substring(s, 5)", "some"),
        ("oracle", "replace(s, 'a', s2)", "unknown"),
        ("spark", "year(s)", "some"),
        ("spark", "s + 1", "some"),
        ("hive", "s = 1", "some"),
        ("duckdb", "a / 2", "any"),
        ("duckdb", "a / a2", "some"),
        ("duckdb", "a = any(a2)", "unknown"),
        ("duckdb", "soundex(s)", "unknown"),
    ],
)
def test_when_it_is_null(name, sql, nulls):
    assert nulls_of(read(sql, name), dialect_named(name)) == nulls


@pytest.mark.parametrize(
    ("name", "sql", "expected"),
    [
        ("duckdb", "i + 1", True),
        ("duckdb", "f + 1", False),
        ("duckdb", "i * 0", False),
        ("postgres", "s || 'x'", True),
        ("postgres", "n || 'x'", False),  # 1.0 and 1.00
        ("redshift", "s || 'x'", False),  # 'a' and 'a '
        ("redshift", "'x' || s", True),
        ("oracle", "'x' || s", False),
    ],
)
def test_whether_it_is_one_to_one(name, sql, expected):
    assert behaviour_of(read(sql, name), dialect_named(name)).one_to_one is expected


@pytest.mark.parametrize(
    ("sql", "raises"), [("cast(s as int)", True), ("try_cast(s as int)", False)]
)
def test_a_cast_raises_in_sparks_ansi_mode(sql, raises):
    assert behaviour_of(read(sql, "spark"), dialect_named("spark")).raises is raises


def test_nothing_is_claimed_without_an_entry():
    assert behaviour_of(call("Soundex"), dialect_named("duckdb")) == Behaviour(
        "unknown", True, False
    )


@pytest.mark.parametrize("name", COLUMNS)
def test_each_entry_is_for_a_call_that_its_dialect_parses(name):
    own = [row.call for row in rows() if name in row.cells]
    assert [sql for sql in own if signature(sql, dialect_named(name)) is None] == []


@pytest.mark.parametrize("name", sorted(dialects._DIALECTS))
def test_the_standard_is_not_claimed_for_another_operator(name):
    """MySQL's `||` is OR, which is looked up before the table is."""
    for row in (row for row in rows() if "standard" in row.cells):
        form = signature(row.call, dialect_named(name))
        standard = signature(row.call, dialects.STANDARD)
        assert form is None or shape_of(form.pattern)[0] in (standard.pattern.op, "Or"), row.call


@pytest.mark.parametrize(("name", "truncates"), [("postgres", True), ("vertica", False)])
def test_division_is_not_inherited(name, truncates):
    assert read("i / 2", name).flag("typed") is truncates


def test_redshift_ignores_trailing_blanks_but_not_case():
    def clashes(sql):
        return refute([read(sql, "redshift")], [], dialect_named("redshift")) is not None

    assert clashes("s = 'paid' and s = 'Paid'")
    assert not clashes("s = 'paid' and s = 'paid '")
    assert logic.true(read("'a' = 'a '", "redshift"), dialect_named("redshift")) != logic.FALSE
