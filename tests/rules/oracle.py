"""Terms from SQL text, random predicates, and DuckDB to say what they mean."""

from functools import cache

import duckdb
import sqlglot
from hypothesis import strategies as st
from sqlglot import exp

from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import ROW, Column, Unknown, Variable, conjuncts, exists, number
from dbt_bcp.graph.types import parse_type

DUCKDB = dialect_named("duckdb")

# A column's first letter gives its type. Any other name has none.
TYPES = {
    "i": "integer",
    "n": "decimal(12,3)",
    "f": "double",
    "s": "text",
    "b": "boolean",
    "d": "date",
    "t": "timestamp",
}
VALUES = {
    "i": ["-3", "-1", "0", "1", "2", "3", "7"],
    "i2": ["0", "1", "2"],
    "n": ["-0.5", "0", "1", "1.5", "2.25"],
    "s": ["'a'", "'A'", "'1'", "'01'", "''", "'zz'"],
    "b": ["true", "false"],
    "d": ["'2024-01-01'", "'2024-01-02'", "'2024-02-01'"],
}


def term(sql, dialect="duckdb", typed=True):
    """`var1` is a Variable, `random()` an Unknown, and EXISTS's LIMIT its `at_least`."""

    def special(node):
        if isinstance(node, exp.Exists):
            table, limit = node.this.args["from_"].this, node.this.args.get("limit")
            body = to_term(node.this.args["where"].this, special)
            at_least = int(limit.expression.name) if limit else 1
            return exists(table.name, body, table.alias_or_name, at_least)
        if isinstance(node, exp.Rand):
            return Unknown("volatile", "random()", node.sql())
        if isinstance(node, exp.Column) and node.name.startswith("var"):
            return Variable(node.name, number(5))
        if isinstance(node, exp.Column):
            kind = TYPES.get(node.name.rstrip("0123456789")) if typed else None
            return Column(node.table or ROW, node.name, kind and parse_type(kind, "duckdb"))
        return None

    return to_term(sqlglot.parse_one(sql, dialect), special)


def terms(sql, dialect="duckdb", typed=True):
    return conjuncts(term(sql, dialect, typed))


@cache
def database():
    """`grid` has every combination of VALUES and NULL; `other` is what EXISTS ranges over."""
    connection = duckdb.connect(config={"threads": 1})
    axes = ", ".join(
        f"(select unnest([{', '.join(values)}, null]::{TYPES[name[0]]}[]) as {name})"
        for name, values in VALUES.items()
    )
    connection.execute(f"create table grid as from {axes}")
    connection.execute("create table other as from (values (1, 2), (2, 2), (3, null)) v(i3, i4)")
    return connection


def query(sql):
    return database().execute(sql).fetchall()


def _fill(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


comparisons = st.sampled_from(["=", "<>", "<", "<=", ">", ">="])
_leaves = st.sampled_from(["i", "i", "i2", "n", "0", "1", "2", "1.5", "-1"])
_numbers = _leaves | _fill(
    [
        *("({} + {})", "({} - {})", "({} * {})", "(-({}))", "({} / 2)", "({} // 2)", "({} % 2)"),
        *("abs({})", "round({})", "coalesce({}, {})", "nullif({}, {})", "greatest({}, {})"),
        *("least({}, {})", "case when b then {} else {} end", "case when i > {} then {} end"),
        *("cast({} as integer)", "cast({} as double)", "length(s)"),
    ],
    _leaves,
    _leaves,
)
_strings = st.sampled_from(
    [*["s"] * 4, *VALUES["s"], "lower(s)", "coalesce(s, '1')", "nullif(s, '')", "concat(s, 'a')"]
)
_dates = st.sampled_from(["'2024-01-01'", "'2024-1-2'", "date '2024-01-02'", "'2024-01-02 10:00'"])
_row_atoms = st.one_of(
    _fill(["{} {} {}"], _numbers, comparisons, _numbers),
    _fill(["{} {} {}"], _leaves, comparisons, _leaves),
    _fill(["{} is null", "{} in ({}, 2)", "{} in (1, null)"], _numbers, _leaves),
    _fill(["{} is distinct from {}", "{} = '1'", "{} = '01'"], _numbers, _leaves),
    _fill(["{} {} {}"], _strings, comparisons, _strings),
    _fill(["{} is null", "{} in ('a', {})", "{} like 'a%'"], _strings, _strings),
    _fill(["d {} {}", "d + 1 {} {}"], comparisons, _dates),
    st.sampled_from(["b", "b is true", "b = false", "b is null", "b = 't'", "b = 'true'"]),
)
_exists = _fill(
    ["exists (select 1 from other o where {})", "exists (select 1 from other o where {} and {})"],
    *[st.sampled_from(["o.i3 = i", "o.i3 = i2", "o.i4 > 1", "o.i3 > i", "o.i4 is null"])] * 2,
)


def _predicates(atoms):
    joined = _fill(["({}) or ({})", "({}) and ({})", "(({}) = ({}))"], atoms, atoms)
    return _fill(["({})", "({})", "not ({})", "({}) is not true"], atoms | joined)


row_predicates = _predicates(_row_atoms)
predicates = _predicates(st.one_of(_row_atoms, _row_atoms, _exists))
