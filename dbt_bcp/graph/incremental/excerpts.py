"""A part of a query as its author spelled it, with the Jinja tags put back.

sqlglot keeps the place of a name or a literal, but not of an expression. So the tokens around those
places are tried, nearest first, until they parse to the same tree.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, product
from operator import attrgetter

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.brackets import DEPTHS
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.incremental.clock import CLOCK_WORDS
from dbt_bcp.graph.lowering.context import place_of
from dbt_bcp.graph.parsing import parse_condition
from dbt_bcp.graph.terms import Template, joined

Range = tuple[int, int]  # of characters, half open

_REACH = 24  # tokens to either side
_BEFORE_AN_OPERAND = (
    *("EQ", "NEQ", "LT", "LTE", "GT", "GTE", "BETWEEN", "AND", "OR", "NOT", "DASH"),
    *("WHERE", "ON", "HAVING", "QUALIFY", "L_PAREN", "COMMA", "ALIAS"),
)


class Excerpts:
    """Finds the expressions of one query in its text."""

    def __init__(self, sql: str, tokens: Sequence[Token], dialect: Dialect) -> None:
        self._sql, self._tokens, self._dialect = sql, tokens, dialect

    def range_of(self, node: exp.Expr) -> Range | None:
        """Where an expression stands. A CTE's query is found with its brackets."""
        wanted = exp.Subquery(this=node.copy()) if isinstance(node.parent, exp.CTE) else node
        placed = [self._index(start) for start, _ in map(place_of, node.walk()) if start >= 0]
        clocks = () if placed else self._clocks(range(len(self._tokens)))
        cores = [(min(placed), max(placed))] if placed else [(i, i) for i in clocks]
        for first, last in (found for core in cores for found in self._around(*core)):
            start, end = self._tokens[first].start, self._tokens[last].end + 1
            if _parsed(self._sql[start:end], self._dialect) == wanted:
                return start, end
        return None

    def clocks(self, place: Range) -> dict[Range, str]:
        """The calls of the clock in a range, each with its word."""
        found = {}
        for index in self._clocks(range(self._index(place[0]), self._index(place[1]) + 1)):
            word, after = self._tokens[index], self._tokens[index + 1 : index + 3]
            has_brackets = [token.text for token in after] == ["(", ")"]
            if place[0] <= word.start < place[1]:
                found[word.start, (after[1] if has_brackets else word).end + 1] = word.text.lower()
        return found

    def template(self, place: Range, replaced: Mapping[Range, Template]) -> Template:
        """The text on one line and without comments, with some ranges of it replaced."""
        pieces, at = [], place[0]
        for start, end in sorted(replaced):
            pieces += [(self.text(at, start),), replaced[start, end]]
            at = end
        return joined(*pieces, (self.text(at, place[1]),))

    def text(self, start: int, end: int) -> str:
        """The tokens' text in a range, with one space for whatever is between two of them."""
        text = ""
        for index in range(self._index(start), self._index(end) + 1):
            token = self._tokens[index]
            word = self._sql[max(token.start, start) : min(token.end + 1, end)]
            is_apart = index and start < token.start <= end and self._has_gap_before(index)
            text += f" {word}" if is_apart else word
        return text

    def _has_gap_before(self, index: int) -> bool:
        before, token = self._tokens[index - 1 : index + 1]
        is_inside = before.token_type == TokenType.L_PAREN or token.token_type == TokenType.R_PAREN
        return token.start > before.end + 1 and not is_inside

    def _index(self, offset: int) -> int:
        return bisect_right(self._tokens, offset, key=attrgetter("start")) - 1

    def _clocks(self, indexes: range) -> list[int]:
        tokens = ((index, self._tokens[index]) for index in indexes)
        return [i for i, t in tokens if self._sql[t.start : t.end + 1].lower() in CLOCK_WORDS]

    def _around(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        """The runs of tokens that could be an operand holding these, shortest first."""
        starts: Sequence[int] = range(max(first - _REACH, 1), first + 1)
        starts = [i for i in starts if self._tokens[i - 1].token_type.name in _BEFORE_AN_OPERAND]
        ends = range(last, min(last + _REACH, len(self._tokens)))
        for start, end in sorted(product(starts, ends), key=lambda run: run[1] - run[0]):
            run = self._tokens[start : end + 1]
            depths = [*accumulate([DEPTHS.get(token.token_type, 0) for token in run])]
            if depths[-1] == 0 == min(depths):
                yield start, end


@lru_cache(maxsize=1024)
def _parsed(sql: str, dialect: Dialect) -> exp.Expr | None:
    try:
        return parse_condition(sql, dialect)
    except SqlglotError:
        return None
