import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.rules.implication import implies, refute
from dbt_bcp.rules.rule import KeyRule, RowRule
from tests.rules.oracle import DUCKDB, predicates, query, term, terms


def refuted(sql, *facts, dialect="duckdb"):
    known = [terms(fact, dialect) for fact in facts]
    return refute(terms(sql, dialect), known, dialect_named(dialect))


def some(body, limit=1):
    return f"exists (select 1 from other o where {body} limit {limit})"


@pytest.mark.parametrize(
    "sql",
    [
        "false",
        "x = null",
        "x is null and x > 1",
        "x > 20 and x < 10",
        "i > 1 and i < 2",
        "x > 10 and x + 5 <= 15",
        "x < y and y < z and z < x",
        "x not in (1, null)",
        "coalesce(x, 0) is null",
        "x is not null and y is not null and x - y is null",
        "x is null and lower(x) = 'a'",
        "x is not null and round(x, 2) is null",
        "x >= 0 and y >= 0 and x * y < 0",
        "abs(x) < 0",
        "greatest(x, 0) is null or greatest(x, 0) < 0",
        "i // 100 > 9 and i < 1000",
        "x / 7 < 50000 and x >= 350000",
        "cast(i as bigint) > 5 and i < 5",
        "x = 'paid' and x = 'open'",
        "x = 'Y' and x = 'N'",
        "x in ('1', '2') and x = '3'",
        "s = '1' and s = '01'",
        "i = '1' and i = 2",
        "x in ('a', 'b') and x not in ('a', 'b', 'c')",
        "case when x > 5 then 'large' else 'small' end not in ('large', 'small')",
        "d > '2024-02-01' and d < date '2024-01-01'",
        "x > '2024-02-01' and x < '2024-01-01'",
        "t > '2024-01-01 10:00:00' and t < '2024-01-01'",
        "x and x is not true",
        "b not in (true, false)",
        "x = y and g(x) > 1 and g(y) < 1",
        "x > var1 and x < var1",
        "var1 is null",
        f"{some('o.x = 1 and o.y = 2')} and not {some('o.x = 1')}",
        f"{some('o.x > 5', 2)} and not {some('o.x > 1')}",
        f"{some('o.x > 5', 3)} and not {some('o.x > 1', 2)}",
        f"x = y and {some('o.x = x')} and not {some('o.x = y')}",
        f"x is null and {some('o.x = x')}",
        f"{some('o.x = 1 or o.x = 2')} and not {some('o.x = 1')} and not {some('o.x = 2')}",
        some("o.x > 1 and o.x < 0"),
        some("exists (select 1 from third p where p.x > o.x and p.x < o.x)"),
        f"({some('o.x = x')}) is null",
    ],
)
def test_no_row_satisfies(sql):
    assert refuted(sql) == frozenset()


@pytest.mark.parametrize(
    "sql",
    [
        "true",
        "x is null and y > 1",
        "x > 1 and x < 2",
        "n > 1 and n < 1.01",
        "(x = x) is not true",
        "x = '1' and x = '01'",
        "i = '1' and i = '01'",
        "i = '1.2' and i = '1.4'",
        "x = '2024-01-01' and x = '2024-1-1'",
        "d = '2024-01-01' and d = '2024-01-01 10:00:00'",
        "x = 't' and x = 'true'",
        "x not in (true, false)",
        "x = 'inf' and x = 'Infinity'",
        "x = 'a' and x = 'a '",
        "x > 'a' and x < 'B'",
        "s > '10' and s < '9'",
        "s = i and s < '9' and i > '9'",
        "s = 1 and s2 = 1 and s <> s2",
        "x collate nocase = 'a' and x collate nocase = 'A'",
        "x = any(z) and y = any(z) and x <> y",
        "x is null and (x = any(z)) is not null",
        "x is null and concat(x, 'a') is not null",
        "x is null and g(x) is not null",
        "x is not null and try_cast(x as int) is null",
        "x is not null and y is not null and x / y is null",
        "i = n and cast(i as text) <> cast(n as text)",
        "x = y and min(x) <> min(y)",
        "x < 0 and round(x, 2) >= 0",
        "x // 2 = 1 and x <> 2",
        "x // 2 = 1.5",
        "cast(n as integer) = 2 and n <> 2",
        "d + interval 1 month - interval 1 month <> d",
        "var1 <> 5",
        "random() < 0.5",
        f"{some('o.x = 1')} and {some('o.x = 2')}",
        f"{some('o.x = 1')} and not {some('o.x = 1 and o.y = 2')}",
        f"{some('o.x = 1')} and not {some('o.x = 1', 2)}",
        f"{some('o.x in (1, 2)', 2)} and not {some('o.x = 1', 2)} and not {some('o.x = 2', 2)}",
        f"{some('o.x = 1')} and not exists (select 1 from third o where o.x = 1)",
        f"{some('random() < 0.5')} and {some('random() > 0.5')}",
    ],
)
def test_some_row_may_satisfy(sql):
    assert refuted(sql) is None


@pytest.mark.parametrize(
    ("sql", "sure", "unsure"),
    [
        ("x / 2 = 1 and x <> 2", "duckdb", "postgres"),
        ("i / 2 = 1.5", "postgres", "duckdb"),
        ("i / 2 = -1 and i = -3", None, "postgres"),
        ("n > 0 and n / 7 = 0", "postgres", "trino"),
        ("i > 0 and i / 10000000 = 0", "duckdb", "snowflake"),
        ("s = 'a' and s = 'A'", "duckdb", "tsql"),
        ("s = s2 and ascii(s) <> ascii(s2)", "duckdb", "mysql"),
        ("'' is null", "duckdb", "oracle"),
        ("s is not null and cast(s as int) is null", "duckdb", "spark"),
        ("greatest(x, 0) is null", "postgres", "bigquery"),
    ],
)
def test_dialects_differ(sql, sure, unsure):
    assert sure is None or refuted(sql, dialect=sure) == frozenset()
    assert refuted(sql, dialect=unsure) is None


@pytest.mark.parametrize(
    ("sql", "facts", "needed"),
    [
        ("x is null", ["y is null", "x is null"], {1}),
        ("x is null", ["y is null", "x is null and y = 1"], None),
        ("x < 0 and x > 0", ["x < 0"], set()),
        ("x < 0", ["x < y", "z is null", "y < 0", "y is null", "x > 99"], {0, 2, 3}),
        ("x < 0", ["x < y", "y < 0"], None),
        ("x < 0", ["true"], {0}),
        (
            f"not {some('o.x = x')}",
            ["x is null", f"x is not null and not {some('o.x = x')}"],
            {0, 1},
        ),
        (some("o.x < 0"), [some("o.x < 5")], {0}),
        (some("o.x < 0"), ["x < 0"], None),
        ("x > var1 and y < 0", ["y < var1 and var1 >= 0", "var1 < 0"], {0, 1}),
    ],
)
def test_only_the_facts_needed_are_named(sql, facts, needed):
    assert refuted(sql, *facts) == needed


def row(sql):
    return RowRule(terms(sql))


def key(parts, guard="true"):
    return KeyRule(tuple(map(term, parts)), terms(guard))


@pytest.mark.parametrize(
    ("stronger", "weaker", "expected"),
    [
        (row("x < 10"), row("x < 5"), True),
        (row("x < 5"), row("x < 10"), False),
        (row("x is null"), row("y = 1 and x is null"), True),
        (key("x"), key("xy"), True),
        (key("xy"), key("x"), False),
        (key("xy"), key("x", "y = 1"), True),
        (key("xy"), key("x", "y is null"), True),
        (key("xy"), key("x", "y = x"), True),
        (key("xy"), key("x", "y in (1, 2)"), False),
        (key("xy"), key("x", "y = random()"), False),
        (key("x"), key("x", "x is not null"), True),
        (key("x", "x is not null"), key("x"), False),
        (key("x", "y > 0"), key("x", "y > 5"), True),
        (key("x", "y > 0"), key("x", "y > 0 or y is null"), False),
        (key(["lower(x)"]), key("x"), True),
        (key("x"), key(["lower(x)"]), False),
        (key(""), key("x"), True),
        (key("x"), key("", "x = 1"), True),
        (row("y > 0"), key("x", "y > 5"), True),
        (row("x is null"), key("x"), False),
        (key("x"), row("x is null"), False),
    ],
)
def test_implies(stronger, weaker, expected):
    assert implies(stronger, weaker, DUCKDB) is expected


def test_threads_agree():
    def ask(bound):
        return refuted(f"x < {bound}", "x < y", "y < 4", "y is null")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(8))) == [{0, 1, 2}] * 5 + [None] * 3


def test_plain_questions_load_neither_z3_nor_sympy():
    program = f"""
import sys
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.inversion import invert
from tests.rules.oracle import DUCKDB, term, terms
assert refute(terms("x is null and y > 1"), [terms("x is null")], DUCKDB) == {{0}}
sql = "x is null and s in ('a', 'b') and y / 7 > z and {some("o.x = y")}"
assert refute(terms(sql), [terms("y < 0"), terms("s is null")], DUCKDB) is None
invert(term("x > 1 and round(x) < y"), DUCKDB, {{}})
assert not {{"z3", "sympy"}} & set(sys.modules)
"""
    root = __file__.rpartition("tests")[0]
    assert subprocess.run([sys.executable, "-c", program], cwd=root).returncode == 0


@settings(max_examples=300)
@given(
    st.lists(predicates, min_size=1, max_size=4), st.lists(predicates, max_size=3), st.booleans()
)
def test_no_row_satisfies_what_is_refuted(conditions, facts, typed):
    known = [terms(fact, typed=typed) for fact in facts]
    asked = [term(condition, typed=typed) for condition in conditions]
    needed = refute(asked, known, DUCKDB)
    if needed is None:
        return
    where = [*conditions, *(f"({facts[index]}) is not true" for index in needed)]
    assert query(f"from grid where ({') and ('.join(where)}) limit 1") == []
    for spare in needed:
        assert refute(asked, [known[index] for index in sorted(needed - {spare})], DUCKDB) is None
