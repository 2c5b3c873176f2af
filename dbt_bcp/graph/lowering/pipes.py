"""Which queries in pipe syntax sqlglot reads correctly.

It merges each `|>` operator into the SELECT so far, whose clauses run in SQL's order rather than
the pipe's: `from t |> limit 1 |> where x` comes out with the filter first. The tree does not show
that, so the tokens are checked.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

from dbt_bcp.graph.lowering.context import NotUnderstoodError

_JOINS = ("JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS")
_FROM, _WHERE, _DISTINCT, _ORDER, _LIMIT, _WHOLE = range(6)
# For each operator: the last clause that the SELECT may have so far, and its last one after it.
_OPERATORS = {
    **dict.fromkeys(_JOINS, (_FROM, _FROM)),
    "WHERE": (_WHERE, _WHERE),
    **dict.fromkeys(("SELECT", "EXTEND", "AGGREGATE"), (_WHERE, _FROM)),  # these begin a new one
    "DISTINCT": (_WHERE, _DISTINCT),
    "ORDER BY": (_DISTINCT, _ORDER),
    "LIMIT": (_ORDER, _LIMIT),
}
_CLAUSES = (T.SELECT, T.WHERE, T.GROUP_BY, T.QUALIFY, T.ORDER_BY, T.LIMIT)
# Of a SELECT it keeps only the items, and an ordinal in AGGREGATE counts the input's columns.
_MISREAD = {(T.SELECT, T.DISTINCT), (T.SELECT, T.ALIAS), (T.GROUP_BY, T.NUMBER)}


@dataclass
class _Query:
    """What stands between one pair of brackets, so far."""

    last_clause: int = _FROM
    operator: str = ""
    has_lost_aliases: bool = False  # tables keep their aliases through EXTEND, but not in sqlglot


def account_for_pipes(tokens: Sequence[Token]) -> None:
    queries = [_Query()]
    for token, following in pairwise(tokens):
        kind, query = token.token_type, queries[-1]
        if kind == T.L_PAREN:
            queries.append(_Query(has_lost_aliases=query.has_lost_aliases))
        elif kind == T.R_PAREN and len(queries) > 1:
            queries.pop()
        elif kind == T.PIPE_GT:
            _apply(query, following.text.upper())
        elif kind == T.DOT and query.has_lost_aliases:
            raise _misread("a qualified name after |> EXTEND")
        elif not query.operator:
            query.last_clause = _WHOLE if kind in _CLAUSES else query.last_clause
        elif kind == T.WINDOW or (kind, following.token_type) in _MISREAD:
            raise _misread(f"{token.text} {following.text}".upper())


def _apply(query: _Query, operator: str) -> None:
    if operator not in _OPERATORS:
        raise _misread(f"|> {operator}")
    latest, after = _OPERATORS[operator]
    if query.last_clause > latest:
        raise _misread(f"|> {operator} after {query.operator or 'a whole query'}")
    query.has_lost_aliases |= query.operator == "EXTEND"
    query.last_clause, query.operator = after, operator


def _misread(construct: str) -> NotUnderstoodError:
    return NotUnderstoodError(f"{construct} in its pipe syntax is not understood")
