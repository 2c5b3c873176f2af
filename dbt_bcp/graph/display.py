"""Any term as SQL for a person to read, also one that could not be run."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.syntax import to_tree
from dbt_bcp.graph.terms import NULL, TRUE, Call, Column, Subquery, Term, Unknown, Variable

_WIDTH = 200
_LARGEST = 400  # parts of a term


def phrase(term: Term, dialect: Dialect, table_of: Callable[[str], str] | None = None) -> str:
    """With `table_of`, which names a column's owner, columns are qualified."""

    def special(part: Term) -> exp.Expr | None:
        if isinstance(part, Column):
            name = exp.Star() if part.name == "*" else dialect.identifier(part.name)
            table = table_of(part.owner) if table_of else None
            return exp.Column(this=name, table=exp.Identifier(this=table) if table else None)
        if isinstance(part, Variable):
            return to_tree(part.value, dialect)
        if isinstance(part, Subquery):
            return exp.var("EXISTS (…)")
        if isinstance(part, Call) and part.op == "Tuple":
            return exp.Tuple(expressions=[to_tree(arg, dialect, special) for arg in part.args])
        if isinstance(part, Call) and part.op == "Case" and part.args[1::2] == (TRUE, NULL):
            return exp.var("… IN (SELECT …)") if _is_subquery(part.args[0]) else None
        if not isinstance(part, Unknown):
            return None
        if part.kind == "function":
            arguments = [to_tree(arg, dialect, special) for arg in part.args]
            return exp.Anonymous(this=part.text.removesuffix("()"), expressions=arguments)
        if part.kind == "expansion":  # its key may end in a position
            return exp.var(part.text.partition(":")[0])
        if part.kind == "window" and len(part.args) == 3:
            return exp.var(window(*part.args, part.text))
        return exp.var("(SELECT …)" if _is_subquery(part) else part.text)

    def window(function: Term, partition: Term, order: Term, frame: str) -> str:
        clauses = [
            f"{clause} {', '.join(phrase(key, dialect, table_of) for key in keys.parts)}"
            for clause, keys in (("PARTITION BY", partition), ("ORDER BY", order))
            if keys.parts
        ]
        over = " ".join([*clauses, frame]).strip()
        return f"{phrase(function, dialect, table_of)} OVER ({over})"

    if term.size > _LARGEST:
        return "a long expression"
    try:
        sql = " ".join(to_tree(term, dialect, special).sql(dialect.sqlglot).split())
    except (SqlglotError, AttributeError, KeyError, TypeError, ValueError):
        return "an expression"  # a stand-in took the place of a part that sqlglot looks into
    return sql if len(sql) <= _WIDTH else f"{sql[: _WIDTH - 1]}…"


def _is_subquery(term: Term) -> bool:
    if isinstance(term, Unknown):
        return term.kind in ("subquery", "unmatchable")
    return isinstance(term, Subquery)
