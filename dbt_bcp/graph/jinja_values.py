"""Sees to it that what Jinja printed is not taken for SQL that the model spells out.

Lowering knows a `var()` or a value of the target by the place of its literal or name. But sqlglot
keeps no place for a boolean, a unit, a format, a JSON path, an operator or a keyword.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.lowering.context import place_of
from dbt_bcp.graph.round_trip import is_unit
from dbt_bcp.graph.syntax import TEXTS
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
    if not spans:
        return
    values, names = [], []
    for node in tree.walk(prune=lambda part: isinstance(part, (exp.DataType, exp.JSONPath))):
        if isinstance(node, TEXTS) or (isinstance(node, exp.Identifier) and _is_table(node)):
            values.append(place_of(node))
        elif isinstance(node, exp.Identifier) and isinstance(node.parent, exp.Column):
            names.append(place_of(node))
    words = [(token.start, token.end + 1) for token in tokens]
    constants = [index for index, token in enumerate(tokens) if token.token_type in _CONSTANTS]
    for span in spans:
        # A name from a `var()` is written as it stands, whereas one from the target stops a rule.
        known = values if span.kind == "variable" else values + names
        has_bare = any(_is_bare(tokens, index, span, known) for index in constants)
        if has_bare or (_meets(span, words) and not _meets(span, known)):
            yield span


def _is_bare(
    tokens: Sequence[Token], index: int, span: Span, known: Sequence[tuple[int, int]]
) -> bool:
    """Whether the span holds this constant, but no `x` to account for it as in `x is null`."""
    if not span.start <= tokens[index].start < span.end:
        return False
    test = index - 2 if tokens[index - 1].token_type == TokenType.NOT else index - 1
    if test < 1 or tokens[test].token_type not in _TESTS:
        return True
    subject = tokens[test - 1]
    return subject.start < span.start or (subject.start, subject.end + 1) not in known


def _meets(span: Span, places: Sequence[tuple[int, int]]) -> bool:
    return span.start < span.end and any(span.start < b and a < span.end for a, b in places)


def _is_table(name: exp.Identifier) -> bool:
    return isinstance(name.parent, exp.Table)
