"""Each call that the engine lists gives the same value and type after a rule has printed it."""

import pytest
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.round_trip import is_scalar
from dbt_bcp.graph.spelling import GARBLED
from dbt_bcp.graph.sqlglot_logging import quiet_sqlglot
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import ROW, Column
from dbt_bcp.rules.render.formatting import spelled
from dbt_bcp.rules.render.read_back import misprinted

COLUMNS = {
    "i": ("integer", "7"),
    "b": ("bigint", "3"),
    "n": ("numeric(9, 2)", "2.5"),
    "f": ("double precision", "2.5"),
    "s": ("text", "'ab, Cb '"),
    "o": ("boolean", "true"),
    "e": ("date", "'2024-02-29'"),
    "t": ("timestamp", "'2024-03-31 10:20:30.5'"),
    "v": ("interval", "'36 hours'"),
}
COLUMN_OF = {
    "integer": "i",
    "bigint": "b",
    "numeric": "n",
    "decimal": "n",
    "boolean": "o",
    "date": "e",
    "double": "f",
    "double precision": "f",
    "text": "s",
    "varchar": "s",
    "interval": "v",
    "timestamp": "t",
    "timestamp without time zone": "t",
    "any": "i",
    '"any"': "s",
}
CONSTANTS = {"s": ["'month'", "'b'"], "i": ["2"], "b": ["2"]}
FUNCTIONS = {
    "duckdb": """select distinct function_name, array_to_string(parameter_types, ', ')
        from duckdb_functions() where function_type = 'scalar'""",
    "postgres": """select distinct proname, oidvectortypes(proargtypes) from pg_proc
        where prokind = 'f' and not proretset and provolatile <> 'v'""",
}
UNITS = """us usecs ms msec s sec secs m min mins minute h hr hrs hours d days w weeks mon mons qtr
    y yr yrs decades cent"""
SYNTAX = [
    *(f"t + interval '15{space}{unit}'" for unit in UNITS.split() for space in ("", " ")),
    *("t - interval '-1.5 hours'", "t + interval '1 day 2 hours'", "t + interval '1:30'"),
    *("extract(dow from e)", "extract(epoch from v)", "substring(s from 2 for 2)", "f ^ 2"),
    *("trim(both 'a' from s)", "position('b' in s)", "t at time zone 'UTC'", "i / 2", "n % 2"),
    *("s similar to 'a%'", "s ~ 'b'", "s !~ 'b'", "s ilike 'A%'", "i & 3", "i << 2", "e - 1"),
    *(f"cast(n as {kind})" for kind in ("float", "float(24)", "float(53)", "dec(9, 2)", "float4")),
    *("array[n]::float(24)[]", "array[n]::numeric(9)[]", "array[s]::varchar[]", "s::char(2)"),
]


def calls(engine):
    known = dialect_named(engine.dialect).sqlglot.parser_class
    for name, types in sorted(engine.rows(FUNCTIONS[engine.dialect])):
        columns = [COLUMN_OF.get(kind) for kind in (types or "").lower().split(", ")]
        if None not in columns and name.upper() in (*known.FUNCTIONS, *known.FUNCTION_PARSERS):
            yield f"{name}({', '.join(columns)})"
            for index, column in enumerate(columns):
                for constant in CONSTANTS.get(column, ()):
                    arguments = [*columns[:index], constant, *columns[index + 1 :]]
                    yield f"{name}({', '.join(arguments)})"


def printed(sql, dialect):
    """None if no rule would hold it."""
    try:
        tree = parse_condition(sql, dialect)
    except SqlglotError:
        return None
    if any(node.meta.get(GARBLED) or not is_scalar(node) for node in tree.walk()):
        return None
    term = to_term(tree, lambda n: Column(ROW, n.name) if isinstance(n, exp.Column) else None)
    return None if misprinted([term], dialect) else spelled(term, dialect, lambda _: None)


def outcome(engine, sql):
    row = ", ".join(f"cast({value} as {kind}) as {name}" for name, (kind, value) in COLUMNS.items())
    type_of = "typeof" if engine.dialect == "duckdb" else "pg_typeof"
    try:
        return engine.rows(
            f"select cast(({sql}) as text), cast({type_of}({sql}) as text) from (select {row}) r"
        )
    except engine.error:
        return None


def respelled_wrongly(engine):
    dialect, compared = dialect_named(engine.dialect), 0
    with quiet_sqlglot():
        pairs = {sql: printed(sql, dialect) for sql in (*SYNTAX, *calls(engine))}
    for sql, ours in pairs.items():
        if ours not in (None, sql) and (expected := outcome(engine, sql)):
            compared += 1
            if outcome(engine, ours) != expected:
                yield f"{sql} -> {ours}"
    assert compared > 40


def test_on_duckdb(duckdb_engine):
    assert [*respelled_wrongly(duckdb_engine)] == []


@pytest.mark.postgres
def test_on_postgres(postgres_engine):
    assert [*respelled_wrongly(postgres_engine)] == []
