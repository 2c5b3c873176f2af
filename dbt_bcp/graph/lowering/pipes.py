"""Pipe syntax, as tokens that sqlglot reads correctly.

It merges each `|>` operator into the SELECT so far, whose clauses run in SQL's order rather than
the pipe's: `from t |> limit 1 |> where x` comes out with the filter first. So it is given the
tokens of `from (from t |> limit 1) |> where x`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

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
_TEXTS = {T.FROM: "FROM", T.L_PAREN: "(", T.R_PAREN: ")"}
_CLAUSES = (T.SELECT, T.WHERE, T.GROUP_BY, T.QUALIFY, T.ORDER_BY, T.LIMIT)
# Of a SELECT it keeps only the items, and an ordinal in AGGREGATE counts the input's columns.
_MISREAD = {(T.SELECT, T.DISTINCT), (T.SELECT, T.ALIAS), (T.GROUP_BY, T.NUMBER)}


@dataclass
class _Query:
    """What stands between one pair of brackets, so far."""

    start: int
    last_clause: int = _FROM
    operator: str = ""
    has_lost_aliases: bool = False  # tables keep their aliases in the pipe, but not in sqlglot


def with_pipes_in_order(tokens: Sequence[Token]) -> list[Token]:
    """Raises for what sqlglot would misread even so."""
    queries, done = [_Query(0)], list[Token]()
    for token, following in pairwise(tokens):
        kind, query = token.token_type, queries[-1]
        if kind == T.L_PAREN:
            queries.append(_Query(len(done) + 1, has_lost_aliases=query.has_lost_aliases))
        elif kind == T.R_PAREN and len(queries) > 1:
            queries.pop()
        elif kind == T.PIPE_GT:
            if _needs_a_new_select(query, following.text.upper()):
                done[query.start : query.start] = _made(token, T.FROM, T.L_PAREN)
                done += _made(token, T.R_PAREN)
        elif kind == T.DOT and query.has_lost_aliases and not _is_in_a_tables_name(done):
            raise _misread("a qualified name after |> EXTEND or a late operator")
        elif not query.operator:
            if kind in (T.SELECT, T.FROM) and _begins_with_ctes(done, query):
                query.start = len(done)  # later operators see them too
            query.last_clause = _WHOLE if kind in _CLAUSES else query.last_clause
        elif kind == T.WINDOW or (kind, following.token_type) in _MISREAD:
            raise _misread(f"{token.text} {following.text}".upper())
        done.append(token)
    return [*done, *tokens[-1:]]


def _is_in_a_tables_name(done: Sequence[Token]) -> bool:
    separators = (token.token_type for token in islice(reversed(done), 1, None, 2))
    return next((kind for kind in separators if kind != T.DOT), None) in (T.FROM, T.JOIN)


def _begins_with_ctes(done: Sequence[Token], query: _Query) -> bool:
    return query.start < len(done) and done[query.start].token_type == T.WITH


def _needs_a_new_select(query: _Query, operator: str) -> bool:
    """Also notes the operator in `query`."""
    if operator not in _OPERATORS:
        raise _misread(f"|> {operator}")
    latest, after = _OPERATORS[operator]
    is_late = query.last_clause > latest
    query.has_lost_aliases |= query.operator == "EXTEND" or (is_late and bool(query.operator))
    query.last_clause, query.operator = after, operator
    return is_late


def _made(beside: Token, *kinds: T) -> list[Token]:
    place = beside.line, beside.col, beside.start, beside.end
    return [Token(kind, _TEXTS[kind], *place) for kind in kinds]


def _misread(construct: str) -> NotUnderstoodError:
    return NotUnderstoodError(f"{construct} in its pipe syntax is not understood")
