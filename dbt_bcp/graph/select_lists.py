"""A query's tokens, by SELECT and by item. Unlike a tree, they have a place for each keyword."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.brackets import DEPTHS

SET_OPERATORS = (TokenType.UNION, TokenType.EXCEPT, TokenType.INTERSECT)
_END_A_LIST = (TokenType.FROM, TokenType.WHERE, TokenType.LIMIT, *SET_OPERATORS)


@dataclass
class SelectTokens:
    """One SELECT, without those nested in it."""

    depth: int
    start: int  # its list lies between these two places
    end: int | None = None
    is_distinct: bool = False
    items: list[list[Token]] = field(default_factory=lambda: [[]])
    clauses: list[Token] = field(default_factory=list)

    def take(self, token: Token, previous: TokenType, depth: int) -> None:
        kind = token.token_type if depth == self.depth else None
        is_in_an_item = previous in (TokenType.STAR, TokenType.DISTINCT) and (
            kind == TokenType.EXCEPT or previous == TokenType.DISTINCT
        )  # `* except (a)`, `is distinct from`
        if self.end is None and kind in _END_A_LIST and not is_in_an_item:
            self.end = token.start
        if self.end is not None:
            self.clauses.append(token)
        elif kind == TokenType.DISTINCT and previous == TokenType.SELECT:
            self.is_distinct = True
        elif kind == TokenType.COMMA:
            self.items.append([])
        else:
            self.items[-1].append(token)


def select_lists(tokens: Sequence[Token]) -> list[SelectTokens]:
    """
    >>> from sqlglot import tokenize
    >>> found = select_lists(tokenize("select a, f(b, c) from (select * from t)"))
    >>> [["".join(token.text for token in item) for item in each.items] for each in found]
    [['a', 'f(b,c)'], ['*']]
    """
    found: list[SelectTokens] = []
    open_: list[SelectTokens] = []
    depth, previous = 0, TokenType.SEMICOLON
    for token in tokens:
        kind = token.token_type
        depth += DEPTHS.get(kind, 0)
        while open_ and open_[-1].depth + (kind == TokenType.SELECT) > depth:
            closed = open_.pop()
            closed.end = closed.end or token.start
        if kind == TokenType.SELECT:
            open_.append(SelectTokens(depth, token.end + 1))
            found.append(open_[-1])
        elif open_:
            open_[-1].take(token, previous, depth)
        previous = kind
    return found
