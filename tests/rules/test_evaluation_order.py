"""Random predicates whose casts are safe from left to right give SQL that never raises."""

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_bcp.rules.render.sql import query_sql
from tests.projects import make_project
from tests.rules.render.test_sql import SOURCES, TABLES, rendered
from tests.written_rules import rule

IS_NUMBER = "coalesce({0}code, 'bad') not in ('n/a', 'bad')"


def predicate(rng, rows, numbers, depth):
    """`rows` are the qualifiers in scope, and `numbers` those whose code is known to be one."""

    def value(row):
        return f"cast({row}code as int)" if row in numbers else f"{row}{rng.choice(['id', 'n'])}"

    def below(*known, scope=rows):
        return predicate(rng, scope, numbers | set(known), depth - 1)

    row, inner = rng.choice(rows), f"t{len(rows)}."
    match rng.randrange(8) if depth else 0:
        case 1 | 2:
            return f"({IS_NUMBER.format(row)} and {below(row)})"
        case 3:
            return f"(not {IS_NUMBER.format(row)} or {below(row)})"
        case 4:
            return f"({below()} {rng.choice(['and', 'or'])} {below()})"
        case 5:
            return rng.choice(["(({}) is null)", "(not {})"]).format(below())
        case 6 | 7:
            rest = f"{inner}id = {value(row)} and {below(scope=[*rows, inner])}"
            rows = f"select 1 from {rng.choice(['orders', 'customers'])} {inner[:-1]} where {rest}"
            return rng.choice(["exists({})", "not exists({})", "more_than_one(({}))"]).format(rows)
    return f"{value(row)} {rng.choice(['=', '<', '<>'])} {value(rng.choice(rows))} + 1"


@pytest.fixture(scope="module")
def db():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection.execute(TABLES)


def queries(rng, dialect):
    """The rule as the tool writes it, and with `try_cast`, which needs no order."""
    project, sql = make_project(sources=SOURCES, dialect=dialect), predicate(rng, [""], set(), 4)
    lenient = make_project(sources=SOURCES)
    return [
        rendered(query_sql(p.find_node("raw.orders"), rule(p, text), p))
        for p, text in ((project, sql), (lenient, sql.replace("cast(", "try_cast(")))
    ]


@given(st.randoms(use_true_random=True))
@settings(max_examples=80)
def test_order_changes_no_result(db, rng):
    ordered, lenient = queries(rng, "duckdb")
    assert set(db.execute(ordered).fetchall()) == set(db.execute(lenient).fetchall())
