"""Pipe syntax, as tokens that sqlglot reads correctly.

It merges each `|>` operator into the SELECT so far, whose clauses run in SQL's order rather than
the pipe's: `from t |> limit 1 |> where x` comes out with the filter first. So it is given the
tokens of `from (from t |> limit 1) |> where x`. It cannot read SET, DROP or RENAME, so for
`|> drop a` it is given `|> select * except (a)`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from sqlglot.tokenizer_core import Token
from sqlglot.tokenizer_core import TokenType as T

from dbt_bcp.graph.brackets import DEPTHS
from dbt_bcp.graph.lowering.context import NotUnderstoodError

_JOINS = ("JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS")
_STAR_MODIFIERS = {"SET": T.REPLACE, "DROP": T.EXCEPT, "RENAME": T.RENAME}
_FROM, _WHERE, _DISTINCT, _ORDER, _LIMIT, _WHOLE = range(6)
# For each operator: the last clause that the SELECT may have so far, and its last one after it.
_OPERATORS = {
    **dict.fromkeys(_JOINS, (_FROM, _FROM)),
    "WHERE": (_WHERE, _WHERE),
    # These begin a new one.
    **dict.fromkeys(("SELECT", "EXTEND", "AGGREGATE", *_STAR_MODIFIERS), (_WHERE, _FROM)),
    "DISTINCT": (_WHERE, _DISTINCT),
    "ORDER BY": (_DISTINCT, _ORDER),
    "LIMIT": (_ORDER, _LIMIT),
}
_TEXTS = {T.ALIAS: "AS", T.COMMA: ",", T.STAR: "*", T.L_PAREN: "(", T.R_PAREN: ")"}
_AS: tuple[list[T], ...] = [], [T.ALIAS]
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
            raise _misread("a qualified name after |> EXTEND, SET, DROP, RENAME or a late operator")
        elif not query.operator:
            if kind in (T.SELECT, T.FROM) and _begins_with_ctes(done, query):
                query.start = len(done)  # later operators see them too
            query.last_clause = _WHOLE if kind in _CLAUSES else query.last_clause
        elif kind == T.WINDOW or (kind, following.token_type) in _MISREAD:
            raise _misread(f"{token.text} {following.text}".upper())
        done.append(token)
    return _with_stars([*done, *tokens[-1:]])


def _with_stars(tokens: list[Token]) -> list[Token]:
    for at in reversed(range(1, len(tokens))):  # inner operators first
        operator = tokens[at]
        modifier = _STAR_MODIFIERS.get(operator.text.upper())
        if modifier and tokens[at - 1].token_type == T.PIPE_GT:
            items = _items(tokens[at + 1 :])
            end = at + sum(len(item) + 1 for item in items)
            listed = [
                token
                for item in _as_modifiers(items, modifier)
                for token in (*_made(operator, T.COMMA), *item)
            ]
            opening = _made(operator, T.SELECT, T.STAR, modifier, T.L_PAREN)
            tokens[at:end] = *opening, *listed[1:], *_made(tokens[end - 1], T.R_PAREN)
    return tokens


def _items(tokens: Sequence[Token]) -> list[list[Token]]:
    """What stands between the commas, up to the end of an operator."""
    items, depth = [list[Token]()], 0
    for token in tokens:
        kind = token.token_type
        depth += DEPTHS.get(kind, 0)
        if depth < 0 or (depth == 0 and kind in (T.PIPE_GT, T.SEMICOLON)):
            break
        if depth == 0 and kind == T.COMMA:
            items.append([])
        else:
            items[-1].append(token)
    return items


def _as_modifiers(items: list[list[Token]], modifier: T) -> Iterator[list[Token]]:
    assigned = set[str]()
    for item in items:
        match modifier, item:
            case T.EXCEPT, [_]:
                yield item
            case T.RENAME, [old, *between, new] if [t.token_type for t in between] in _AS:
                yield [old, *_made(old, T.ALIAS), new]
            case T.REPLACE, [name, equals, *value] if equals.token_type == T.EQ:
                # Spark reads the new value of an earlier item, and BigQuery the old one.
                if assigned.intersection(token.text.lower() for token in (name, *value)):
                    raise _misread("a |> SET that reads what it sets")
                assigned.add(name.text.lower())
                yield [*value, *_made(equals, T.ALIAS), name]
            case _:
                raise _misread(" ".join(token.text for token in item) or "an empty item")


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
    is_after_a_star = query.operator in ("EXTEND", *_STAR_MODIFIERS)
    query.has_lost_aliases |= is_after_a_star or (is_late and bool(query.operator))
    query.last_clause, query.operator = after, operator
    return is_late


def _made(beside: Token, *kinds: T) -> list[Token]:
    place = beside.line, beside.col, beside.start, beside.end
    return [Token(kind, _TEXTS.get(kind, kind.name), *place) for kind in kinds]


def _misread(construct: str) -> NotUnderstoodError:
    return NotUnderstoodError(f"{construct} in its pipe syntax is not understood")
