"""Well-known tests read as rules, by name.

Their macros paste arguments into SQL as text, so each reader pastes them the same way before it
parses: precedence and quoting then come out as they do in the warehouse.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.axioms import Scan
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.terms import (
    NULL,
    ROW,
    Call,
    Column,
    Literal,
    Subquery,
    Term,
    all_of,
    any_of,
    call,
    is_not_null,
    substitute,
)
from dbt_bcp.project.nodes import DataTest
from dbt_bcp.project.references import resolve_reference
from dbt_bcp.rules.origins import SQL_CONSTRAINT
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule

_SCHEMA_TESTS = (
    "expect_column_to_exist",
    "expect_column_values_to_be_of_type",
    "expect_column_values_to_be_in_type_list",
    "expect_table_column",
)
_JINJA = ("{{", "{%", "{#")
_CALLS = ("env_var", "var", "ref", "source", "doc")  # dbt evaluates an argument that is one call


class _UnreadableError(Exception):
    """Only the compiled SQL can say what this test does."""


def checks_schema(test: DataTest) -> bool:
    """A test that a column exists or has a type is a use of that column, and no rule on rows."""
    return (test.generic or "").startswith(_SCHEMA_TESTS)


def has_reader(test: DataTest) -> bool:
    """Whether the test's name is one of those known here."""
    return checks_schema(test) or (test.namespace or "dbt") in _READERS.get(test.generic or "", {})


def read_by_name(test: DataTest, graph: Graph) -> Rule | None:
    """The rule that a test states on its subject, or None if its name does not tell."""
    readers = _READERS.get(test.generic or "", {})
    reader = readers.get(test.namespace or "dbt")
    if reader is None or test.overridden or test.subject not in graph.project.nodes:
        return None
    arguments = dict(test.arguments)
    if test.column_name is not None:
        arguments["column"] = test.column_name
    if not _accepts(reader, frozenset(arguments)):
        return None
    texts = [test.raw_where, *(value for key, value in arguments.items() if key != "to")]
    if test.namespace != SQL_CONSTRAINT and _needs_rendering(texts):
        return None
    sql = _Sql(test, graph)
    try:
        rule = reader(sql, **arguments)
        scope = sql.guard(test.where)
    except (_UnreadableError, SqlglotError, TypeError):
        return None
    if isinstance(rule, KeyRule):
        return KeyRule(rule.key, scope + rule.guard)
    return RowRule(rule.violation, scope + rule.guard)


@lru_cache(maxsize=1024)
def _accepts(reader: Callable[..., Rule], names: frozenset[str]) -> bool:
    try:
        inspect.signature(reader).bind(None, **dict.fromkeys(names))
    except TypeError:
        return False
    return True


def _needs_rendering(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_needs_rendering, value))
    if not isinstance(value, str):
        return isinstance(value, dict)
    name, bracket, _ = value.partition("(")
    return any(tag in value for tag in _JINJA) or (bool(bracket) and name.strip() in _CALLS)


_parsed = lru_cache(maxsize=4096)(parse_condition)


class _Sql:
    """Reads SQL text as a term over the subject's columns."""

    def __init__(self, test: DataTest, graph: Graph, node: str | None = None) -> None:
        self.test, self.graph, self.node = test, graph, node or test.subject or ""

    def __call__(self, text: str) -> Term:
        tree = _parsed(text, self.graph.dialect)
        if tree.find(exp.Query):
            raise _UnreadableError
        return self.graph.expression(tree, self.node, self.test.unique_id)

    def guard(self, condition: str | None) -> tuple[Term, ...]:
        return (self(condition),) if condition else ()

    def row(self, violation: str, condition: str | None = None) -> RowRule:
        return RowRule((self(violation),), self.guard(condition))

    def no_match(
        self, to: str, fields: Sequence[str], values: Sequence[Term], condition: str | None = None
    ) -> Term:
        nodes = self.graph.project.nodes
        parents = [nodes[uid] for uid in self.test.depends_on if uid in nodes]
        target = to if to in nodes else resolve_reference(to, parents)
        if target is None or len(fields) != len(values):
            raise _UnreadableError
        parent, owner = _Sql(self.test, self.graph, target), f"{self.test.unique_id}#to"

        def of_parent(term: Term) -> Term:
            return substitute(
                term, lambda c: Column(owner, c.name, c.type) if c.owner == ROW else c
            )

        equal = [call("EQ", of_parent(parent(f)), v) for f, v in zip(fields, values, strict=True)]
        predicate = all_of([*map(of_parent, parent.guard(condition)), *equal])
        return call("Not", Subquery(Scan(owner, self.graph.relation(target)), predicate))


def _listed(values: Sequence[Any], quote: Any) -> str:
    if not isinstance(values, (list, tuple)) or not values:
        raise _UnreadableError
    return ", ".join(f"'{value}'" if quote else str(value) for value in values)


def _not_null(sql: _Sql, column: str) -> Rule:
    return sql.row(f"{column} is null")


def _unique(sql: _Sql, column: str) -> Rule:
    return KeyRule((sql(column),), (sql(f"{column} is not null"),))


def _accepted_values(sql: _Sql, column: str, values: Sequence[Any], quote: bool = True) -> Rule:
    return sql.row(f"({column}) not in ({_listed(values, quote)})")


def _not_accepted_values(sql: _Sql, column: str, values: Sequence[Any], quote: bool = True) -> Rule:
    return sql.row(f"({column}) in ({_listed(values, quote)})")


def _relationships(sql: _Sql, column: str, to: str, field: str) -> Rule:
    return RowRule((sql(f"{column} is not null"), sql.no_match(to, [field], [sql(column)])))


def _relationships_where(
    sql: _Sql,
    column: str,
    to: str,
    field: str,
    from_condition: str = "1=1",
    to_condition: str = "1=1",
) -> Rule:
    missing = sql.no_match(to, [field], [sql(column)], f"{field} is not null and {to_condition}")
    return RowRule((missing,), (sql(f"{column} is not null and {from_condition}"),))


def _expression_is_true(
    sql: _Sql, expression: str, column: str = "", condition: str | None = None
) -> Rule:
    return sql.row(f"not({column} {expression}\n)", condition)


def _accepted_range(
    sql: _Sql, column: str, min_value: Any = None, max_value: Any = None, inclusive: bool = True
) -> Rule:
    equal = "=" if inclusive else ""
    bounds = [(">", min_value), ("<", max_value)]
    tests = [f"not {column} {op}{equal} {bound}" for op, bound in bounds if bound is not None]
    return RowRule((any_of(map(sql, tests)),))


def _unique_combination(
    sql: _Sql, combination_of_columns: Sequence[str], quote_columns: bool = False
) -> Rule:
    return KeyRule(_key(sql, combination_of_columns, quote_columns))


def _key(sql: _Sql, columns: Sequence[str], quote: bool = False) -> tuple[Term, ...]:
    return tuple(map(sql, _spelled(sql, columns, quote)))


def _spelled(sql: _Sql, columns: Sequence[str], quote: bool) -> list[str]:
    if not isinstance(columns, (list, tuple)) or not columns:
        raise _UnreadableError
    dialect = sql.graph.dialect.sqlglot
    return [exp.Identifier(this=c, quoted=True).sql(dialect) if quote else c for c in columns]


def _not_empty_string(sql: _Sql, column: str, trim_whitespace: bool = True) -> Rule:
    trims = trim_whitespace in (True,)  # the macro compares with `true`, which "yes" is not
    return sql.row(f"trim({column}) = ''" if trims else f"{column} = ''")


def _expect_not_null(sql: _Sql, column: str, row_condition: str | None = None) -> Rule:
    return sql.row(f"not({column} is not null)", row_condition)


def _expect_unique(sql: _Sql, column: str, row_condition: str | None = None) -> Rule:
    return _compound_unique(sql, [column], row_condition=row_condition)


def _between(
    sql: _Sql,
    column: str,
    min_value: Any = None,
    max_value: Any = None,
    row_condition: str | None = None,
    strictly: bool = False,
) -> Rule:
    equal = "" if strictly else "="
    bounds = [(">", min_value), ("<", max_value)]
    tests = [f"{column} {op}{equal} {bound}" for op, bound in bounds if bound is not None]
    if not tests:
        raise _UnreadableError
    return sql.row(f"not({' and '.join(tests)})", row_condition)


def _in_set(
    sql: _Sql,
    column: str,
    value_set: Sequence[Any],
    quote_values: bool = True,
    row_condition: str | None = None,
) -> Rule:
    listed = _listed(value_set, quote_values)
    # The macro joins to the values, so a NULL among them does not excuse every row, as in NOT IN.
    if not quote_values and not all(_is_present(sql(str(value))) for value in value_set):
        raise _UnreadableError
    return sql.row(f"({column}) is null or ({column}) not in ({listed})", row_condition)


def _is_present(value: Term) -> bool:
    """Whether it is a literal other than NULL, or a cast of one: `date '2024-01-01'`."""
    if isinstance(value, Call) and value.op == "Cast":
        return _is_present(value.args[0])
    return isinstance(value, Literal) and value != NULL


def _compound_unique(
    sql: _Sql,
    column_list: Sequence[str],
    quote_columns: bool = False,
    ignore_row_if: str = "all_values_are_missing",
    row_condition: str | None = None,
) -> Rule:
    columns = _spelled(sql, column_list, quote_columns)
    word = {"all_values_are_missing": " and ", "any_value_is_missing": " or "}.get(ignore_row_if)
    if word is None:
        raise _UnreadableError
    present = f"not ({word.join(f'{column} is null' for column in columns)})"
    condition = f"{row_condition} and\n{present}" if row_condition else present
    return KeyRule(_key(sql, columns), sql.guard(condition))


def _sql_not_null(sql: _Sql, columns: Sequence[str]) -> Rule:
    return _not_null(sql, *columns)


def _sql_unique(sql: _Sql, columns: Sequence[str]) -> Rule:
    key = _key(sql, columns)
    return KeyRule(key, tuple(map(is_not_null, key)))


def _sql_foreign_key(sql: _Sql, columns: Sequence[str], to: str, to_columns: Sequence[str]) -> Rule:
    key = _key(sql, columns)
    return RowRule((*map(is_not_null, key), sql.no_match(to, to_columns, key)))


_READERS: dict[str, dict[str, Callable[..., Rule]]] = {
    "not_null": {"dbt": _not_null, SQL_CONSTRAINT: _sql_not_null},
    "unique": {"dbt": _unique, SQL_CONSTRAINT: _sql_unique},
    "check": {SQL_CONSTRAINT: _expression_is_true},
    "foreign_key": {SQL_CONSTRAINT: _sql_foreign_key},
    "accepted_values": {"dbt": _accepted_values},
    "relationships": {"dbt": _relationships},
    "expression_is_true": {"dbt_utils": _expression_is_true},
    "accepted_range": {"dbt_utils": _accepted_range},
    "unique_combination_of_columns": {"dbt_utils": _unique_combination},
    "not_empty_string": {"dbt_utils": _not_empty_string},
    "not_accepted_values": {"dbt_utils": _not_accepted_values},
    "relationships_where": {"dbt_utils": _relationships_where},
    "expect_column_values_to_be_between": {"dbt_expectations": _between},
    "expect_column_values_to_be_in_set": {"dbt_expectations": _in_set},
    "expect_column_values_to_not_be_null": {"dbt_expectations": _expect_not_null},
    "expect_column_values_to_be_unique": {"dbt_expectations": _expect_unique},
    "expect_compound_columns_to_be_unique": {"dbt_expectations": _compound_unique},
}
