"""No function that the engine's catalog calls volatile or set-returning can be part of a rule."""

import pytest
import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.volatility import is_unlisted, is_volatile

# Each gives a name and a number of arguments. Stable functions without any read the session.
IMPURE = {
    "duckdb": """
        select function_name, len(parameters) from duckdb_functions()
        where function_type = 'scalar' and (
            stability = 'VOLATILE' or stability <> 'CONSISTENT' and len(parameters) = 0
        )""",
    "postgres": """
        select proname, pronargs from pg_proc
        where provolatile = 'v' or proretset
            or provolatile = 's' and pronargs = 0 and proname not like 'json%_build_%'""",
    "clickhouse": """
        select name, arrayJoin([0, 1, 2]) from system.functions
        where not is_aggregate and not deterministic""",
    "trino": "show functions",
}


def test_impure_functions_stop_rules(engine):
    if engine.dialect not in IMPURE:
        pytest.skip("its catalog does not say")
    found, dialect = engine.rows(IMPURE[engine.dialect]), dialect_named(engine.dialect)
    if engine.dialect == "trino":
        # It marks some that take a lambda, for what the lambda may call.
        impure = (row for row in found if not row[4] and "function(" not in row[2])
        found = [(row[0], len(row[2].split())) for row in impure]
    assert len(found) > 5
    calls = {f"{name}({', '.join(['a'] * count)})" for name, count in found}
    assert sorted(sql for sql in calls if is_taken_for_pure(sql, dialect)) == []


def is_taken_for_pure(sql, dialect):
    try:
        tree = sqlglot.parse_one(sql, dialect.sqlglot)
    except (SqlglotError, IndexError):
        return False

    def stops(node):
        if isinstance(node, exp.Anonymous):
            return node.name.lower() not in dialect.scalar_functions
        return is_volatile(node) or is_unlisted(node)

    return not isinstance(tree, exp.Aliases) and not any(map(stops, tree.walk()))  # not a call
