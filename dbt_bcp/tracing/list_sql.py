"""A long pin as SQL, put together from its literals.

It has up to thousands of them, and is in query after query. Printed as one tree each time, it
takes longer to write than to run.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Call, Literal, Term
from dbt_bcp.tracing.term_sql import term_sql

_SHORT = 40  # operators and operands. Up to here a query is for people, and has no spare brackets


def list_sql(term: Term, dialect: Dialect, operand: Callable[[Term], str]) -> str | None:
    """None unless it is long, and only compares terms with constants. `operand` prints those."""
    if term.size <= _SHORT or not _is_list(term):
        return None
    subject_sql = cache(operand)

    def printed(part: Term) -> str:
        assert isinstance(part, Call)
        if part.op in ("And", "Or"):
            return f"({f' {part.op.lower()} '.join(map(printed, part.args))})"
        subject = subject_sql(part.args[0])
        if part.op == "IsNull":
            return f"{subject} is null"
        values = ", ".join(_constant_sql(value, dialect) for value in part.args[1:])
        return f"{subject} = {values}" if part.op == "EQ" else f"{subject} in ({values})"

    return printed(term)


def _is_list(term: Term) -> bool:
    if not isinstance(term, Call):
        return False
    if term.op in ("And", "Or"):
        return all(map(_is_list, term.args))
    return term.op in ("EQ", "In", "IsNull") and all(map(_is_constant, term.args[1:]))


def _is_constant(term: Term) -> bool:
    value = term.args[0] if isinstance(term, Call) and term.op == "Cast" else term
    return isinstance(value, Literal)


@lru_cache(maxsize=4096)
def _constant_sql(term: Term, dialect: Dialect) -> str:
    return term_sql(term, dialect, lambda _: None)
