"""SQL text as sqlglot trees, with each `->` read as the warehouse reads it.

sqlglot takes any `name ->` at the start of an argument for a lambda, so `lower(payload -> 'user')`
would read no column. It reads `lower(((payload)) -> 'user')` rightly, and so is given those tokens.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.brackets import CLOSING, OPENING
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.round_trip import TRIPS
from dbt_bcp.graph.spelling import as_written, with_date_parts_marked, with_plain_json_keys

_BEFORE_AN_ARGUMENT = (TokenType.L_PAREN, TokenType.COMMA)


def parse(sql: str, dialect: Dialect, tokens: list[Token] | None = None) -> list[exp.Expr]:
    """The statements of some SQL. Pass its `tokens` if they are at hand."""
    tokens = _prepared(sql, dialect, tokens)
    with _trips_as_errors():
        trees = dialect.sqlglot.parser().parse(tokens, sql)
    found = [tree for tree in trees if tree is not None and not isinstance(tree, exp.Semicolon)]
    return [as_written(found[0], tokens, sql, dialect)] if len(found) == 1 else found


def parse_condition(sql: str, dialect: Dialect) -> exp.Expr:
    """One scalar expression.

    >>> from dbt_bcp.graph.dialects import dialect_named
    >>> parse_condition("lower(payload -> 'user')", dialect_named("duckdb")).this.key
    'jsonextract'
    """
    tokens = _prepared(sql, dialect)
    with _trips_as_errors():
        trees = dialect.sqlglot.parser().parse_into(exp.Condition, tokens, sql)
    if len(trees) != 1 or trees[0] is None:
        raise ParseError(f"not one expression: {sql}")
    return as_written(trees[0], tokens, sql, dialect)


@contextmanager
def _trips_as_errors() -> Iterator[None]:
    try:
        yield
    except TRIPS as error:
        raise ParseError(str(error)) from error


def _prepared(sql: str, dialect: Dialect, tokens: list[Token] | None = None) -> list[Token]:
    tokens = dialect.sqlglot.tokenize(sql) if tokens is None else tokens
    for prepare in (_unambiguous, with_plain_json_keys, with_date_parts_marked):
        tokens = prepare(tokens, sql, dialect)
    return tokens


def _unambiguous(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    if not dialect.json_arrow or "->" not in sql:
        return tokens
    operands = set(_json_operands(tokens, dialect))
    return [
        each
        for index, token in enumerate(tokens)
        for each in (_bracketed(token) if index in operands else (token,))
    ]


def _json_operands(tokens: list[Token], dialect: Dialect) -> Iterator[int]:
    """The indexes of the names that look like a lambda's parameter, but are none."""
    kinds = [token.token_type for token in tokens]
    calls = [("", 0)]  # for each open bracket, its function and the argument that it has reached
    for index, kind in enumerate(kinds[:-1]):
        function, argument = calls[-1]
        if kind in OPENING:
            is_method = index > 1 and kinds[index - 2] == TokenType.DOT
            calls.append((tokens[index - 1].text.lower() if index else "", int(is_method)))
        elif kind in CLOSING and len(calls) > 1:
            calls.pop()
        elif kind == TokenType.COMMA:
            calls[-1] = function, argument + 1
        elif kind == TokenType.ARROW and (name := _parameter(kinds, index)):
            # `list_filter(payload -> '$[*]', x -> ...)` has an arrow of each kind.
            is_path = kinds[index + 1] == TokenType.STRING and argument != 1
            if is_path or function not in dialect.higher_order_functions:
                yield name


def _parameter(kinds: list[TokenType], arrow: int) -> int | None:
    """Where the `x` stands, if an argument starts with `x ->` or `(x) ->`."""
    if arrow > 3 and (kinds[arrow - 3], kinds[arrow - 1]) == (TokenType.L_PAREN, TokenType.R_PAREN):
        return arrow - 2 if kinds[arrow - 4] in _BEFORE_AN_ARGUMENT else None
    is_first = arrow > 1 and kinds[arrow - 2] in _BEFORE_AN_ARGUMENT
    return arrow - 1 if is_first and kinds[arrow - 1] not in CLOSING else None


def _bracketed(name: Token) -> tuple[Token, ...]:
    place = name.line, name.col, name.start, name.end
    left, right = Token(TokenType.L_PAREN, "(", *place), Token(TokenType.R_PAREN, ")", *place)
    return left, left, name, right, right
