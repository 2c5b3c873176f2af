"""Any term as SQL for a person to read, also one that could not be run."""

from __future__ import annotations

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.syntax import to_tree
from dbt_bcp.graph.terms import Column, Subquery, Term, Unknown, Variable

_LARGEST = 400  # parts of a term


def phrase(term: Term, dialect: Dialect, width: int = 200) -> str:
    def special(part: Term) -> exp.Expr | None:
        if isinstance(part, Column):
            return exp.Column(this=dialect.identifier(part.name))
        if isinstance(part, Variable):
            return to_tree(part.value, dialect)
        if isinstance(part, Subquery):
            return exp.var("EXISTS (…)")
        if not isinstance(part, Unknown):
            return None
        if part.kind == "function":
            arguments = [to_tree(arg, dialect, special) for arg in part.args]
            return exp.Anonymous(this=part.text.removesuffix("()"), expressions=arguments)
        return exp.var("(SELECT …)" if part.kind == "subquery" else part.text)

    if term.size > _LARGEST:
        return "a long expression"
    try:
        sql = " ".join(to_tree(term, dialect, special).sql(dialect.sqlglot).split())
    except (SqlglotError, AttributeError, KeyError, TypeError, ValueError):
        return "an expression"  # a stand-in took the place of a part that sqlglot looks into
    return sql if len(sql) <= width else f"{sql[: width - 1]}…"
