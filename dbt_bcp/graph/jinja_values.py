"""Sees to it that what Jinja printed is not taken for SQL that the model spells out.

Lowering knows a `var()` or a value of the target by the place of its literal or name. But sqlglot
keeps no place for a boolean, a unit, a format, a JSON path, an operator or a keyword.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.lowering.context import place_of
from dbt_bcp.graph.round_trip import is_unit
from dbt_bcp.graph.syntax import TEXTS
from dbt_bcp.project.jinja.cuts import Range
from dbt_bcp.project.jinja.spans import Span

_CONSTANTS = (TokenType.TRUE, TokenType.FALSE, TokenType.NULL)
_TESTS = (TokenType.IS, TokenType.EQ, TokenType.NEQ)


def with_placed_intervals(tokens: list[Token], spans: Sequence[Span], sql: str) -> list[Token]:
    """`interval '3 days'` and `interval 3 days` as `interval '3' days`, if Jinja printed the 3.

    All three are parsed alike, but only the last keeps the place of its amount.
    """
    ends = {span.start: span.end for span in spans if sql[span.start : span.end].isdecimal()}
    if not ends:
        return tokens
    result: list[Token] = []
    for token in tokens:
        is_amount = bool(result) and result[-1].token_type == TokenType.INTERVAL
        result += _amount_and_unit(token, ends, sql) if is_amount else (token,)
    return result


def _amount_and_unit(token: Token, ends: dict[int, int], sql: str) -> tuple[Token, ...]:
    def piece(kind: TokenType, start: int, end: int) -> Token:
        return Token(kind, sql[start:end], token.line, token.col, start, end - 1)

    if token.token_type == TokenType.NUMBER and ends.get(token.start) == token.end + 1:
        return (piece(TokenType.STRING, token.start, token.end + 1),)
    end = ends.get(token.start + 1)
    if token.token_type == TokenType.STRING and end and is_unit(sql[end + 1 : token.end]):
        amount = piece(TokenType.STRING, token.start + 1, end)
        return amount, piece(TokenType.VAR, end + 1, token.end)
    return (token,)


def overlooked(spans: Sequence[Span], tokens: Sequence[Token], tree: exp.Expr) -> Iterator[Span]:
    """The spans that hold SQL, but no literal or name by which lowering would know all of it."""
    held = {span: _tokens_in(span, tokens) for span in spans if span.start < span.end}
    if not any(held.values()):
        return
    values, names = _known_places(tree, min(s.start for s in held), max(s.end for s in held))
    for span in (span for span in spans if held.get(span)):
        # A name from a `var()` is written as it stands, whereas one from the target stops a rule.
        known = values if span.kind == "variable" else values + names
        constants = (index for index in held[span] if tokens[index].token_type in _CONSTANTS)
        if any(_is_bare(tokens, i, span, known) for i in constants) or not _meets(span, known):
            yield span


def _tokens_in(span: Span, tokens: Sequence[Token]) -> range:
    """The indexes of those that it holds, in whole or in part."""
    first = bisect_left(tokens, span.start, key=attrgetter("end"))
    return range(first, bisect_left(tokens, span.end, key=attrgetter("start")))


def _known_places(tree: exp.Expr, start: int, end: int) -> tuple[list[Range], list[Range]]:
    """In a range of the SQL: where the literals and tables stand, and where the columns do."""
    values, names = [], []
    for node in tree.find_all(exp.Identifier, *TEXTS):
        place = place_of(node)
        if place[1] <= start or end <= place[0] or node.find_ancestor(exp.DataType, exp.JSONPath):
            continue
        if not isinstance(node, exp.Identifier) or isinstance(node.parent, exp.Table):
            values.append(place)
        elif isinstance(node.parent, exp.Column):
            names.append(place)
    return values, names


def _is_bare(tokens: Sequence[Token], index: int, span: Span, known: Sequence[Range]) -> bool:
    """Whether the span holds this constant, but no `x` to account for it as in `x is null`."""
    if not span.start <= tokens[index].start < span.end:
        return False
    test = index - 2 if tokens[index - 1].token_type == TokenType.NOT else index - 1
    if test < 1 or tokens[test].token_type not in _TESTS:
        return True
    subject = tokens[test - 1]
    return subject.start < span.start or (subject.start, subject.end + 1) not in known


def _meets(span: Span, places: Sequence[Range]) -> bool:
    return any(span.start < b and a < span.end for a, b in places)
