"""The clauses of a query in its own words.

sqlglot keeps the place of a name or a literal, but not of a clause, and does not print what it
read. So the tokens are cut at their keywords, and a part of the tree is the shortest cut that has
all its names.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.brackets import CLOSING, OPENING
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.lowering.context import place_of

_KEYWORDS = {
    **{word: word.lower() for word in ("SELECT", "FROM", "WHERE", "HAVING", "QUALIFY")},
    "PREWHERE": "where",
    "GROUP_BY": "group",
    **dict.fromkeys(("JOIN", "APPLY"), "join"),
    **dict.fromkeys(("ORDER_BY", "CLUSTER_BY", "DISTRIBUTE_BY", "SORT_BY"), "order"),
    **dict.fromkeys(("LIMIT", "OFFSET", "FETCH"), "order"),
    **dict.fromkeys(("UNION", "INTERSECT", "EXCEPT", "WINDOW", "SETTINGS", "SEMICOLON"), "other"),
    "PIPE_GT": "other",
}
# `is distinct from`, `* except (a)`, `unnest(a) with offset`
_NO_KEYWORDS = {("DISTINCT", "FROM"), ("STAR", "EXCEPT"), ("WITH", "OFFSET")}
_RUN_ON = ("where", "order")  # `order by a limit 1` is one clause
_JOIN_WORDS = (
    *("left", "right", "full", "outer", "inner", "cross", "natural", "semi", "anti"),
    *("asof", "any", "all", "global", "array", "positional", "paste"),
)
_CALL_SUFFIXES = ("filter", "within", "group", "ignore", "respect", "nulls")
_QUERY_STARTS = (TokenType.SELECT, TokenType.WITH)


class _Cut(NamedTuple):
    """Some tokens, by the indexes of the first and the last."""

    kind: str
    first: int
    last: int
    select: int = -1  # where the SELECT stands that it is a clause of


class Clauses:
    """Of one SQL text and its tree."""

    def __init__(self, sql: str, tree: exp.Expr, dialect: Dialect) -> None:
        self._sql = sql
        self._tokens: list[Token] = dialect.sqlglot.tokenize(sql)
        self._indexes = {(t.start, t.end + 1): index for index, t in enumerate(self._tokens)}
        self._names = self._places(tree.find_all(exp.Identifier))  # a column may be called `offset`
        self._closers = dict(self._brackets())
        self._openers = {last: first for first, last in self._closers.items()}
        self._cuts: dict[str, list[_Cut]] = {}
        levels = [(-1, len(self._tokens)), *self._closers.items()]
        for cut in (*(c for level in levels for c in self._clauses(*level)), *self._windows()):
            self._cuts.setdefault(cut.kind, []).append(cut)

    def text(self, kind: str, parts: Sequence[exp.Expr], query: exp.Expr) -> str | None:
        """The clause of a query that holds these parts, without comments, if it can be found.

        `kind` is `select`, `from` (which has the joins too), `where`, `group`, `having`, `qualify`,
        `order` (with the limit), or `over` for a window function.
        """
        cut = self._holding(kind, parts)
        if cut is None and kind != "from":  # `group by all` has no names, but its neighbours do
            beside = (
                ("select", query.expressions),
                ("from", [query.args.get("from_") or exp.From()]),
            )
            selects = {found.select for each in beside if (found := self._holding(*each))}
            alike = [cut for cut in self._cuts.get(kind, ()) if cut.select in selects - {-1}]
            cut = alike[0] if len(alike) == 1 and not self._places(parts) else None
        return cut and self._written(cut)

    def _holding(self, kind: str, parts: Iterable[exp.Expr]) -> _Cut | None:
        places = self._places(parts)
        first, last = min(places, default=-1), max(places, default=-1)
        cuts = (c for c in self._cuts.get(kind, ()) if c.first <= first and last <= c.last)
        return min(cuts, key=lambda cut: cut.last - cut.first, default=None)

    def _places(self, parts: Iterable[exp.Expr]) -> set[int]:
        def is_type(node: exp.Expr) -> bool:  # sqlglot adds default sizes, placed in another text
            return isinstance(node, exp.DataType)

        places = (place_of(node) for part in parts for node in part.walk(prune=is_type))
        return {self._indexes[place] for place in places if place in self._indexes}

    def _brackets(self) -> Iterator[tuple[int, int]]:
        opened = []
        for index, token in enumerate(self._tokens):
            if token.token_type in OPENING:
                opened.append(index)
            elif token.token_type in CLOSING and opened:
                yield opened.pop(), index

    def _clauses(self, opener: int, closer: int) -> Iterator[_Cut]:
        """Those directly between two brackets. A table after a comma is shown from its FROM on."""
        kind, select = "other", -1
        first = tables = index = opener + 1
        while index < closer:
            found = self._keyword(index)
            is_comma = kind == "from" and self._tokens[index].token_type == TokenType.COMMA
            if is_comma or (found and not (found == kind and kind in _RUN_ON)):
                start = self._join_start(index) if found == "join" else index
                yield _Cut(kind, first, start - 1, select)
                select = index if found == "select" else select
                tables = index if found == "from" else tables
                kind = found if found and found != "join" else "from"
                first = tables if is_comma else start
            index = self._closers.get(index, index) + 1
        yield _Cut(kind, first, closer - 1, select)

    def _keyword(self, index: int) -> str | None:
        before, name = (self._tokens[i].token_type.name for i in (max(index - 1, 0), index))
        if index in self._names or before == "DOT" or (before, name) in _NO_KEYWORDS:
            return None
        return _KEYWORDS.get(name)

    def _join_start(self, index: int) -> int:
        while self._is_one_of(index - 1, _JOIN_WORDS):
            index -= 1
        return index

    def _windows(self) -> Iterator[_Cut]:
        """`sum(a) filter (where b) over (order by c)`."""
        for index, token in enumerate(self._tokens[:-1]):
            if token.token_type == TokenType.OVER and index not in self._names:
                first = index
                while first == index or self._is_one_of(first, _CALL_SUFFIXES):
                    first = self._openers.get(first - 1, first) - 1
                yield _Cut("over", first, self._closers.get(index + 1, index + 1))

    def _is_one_of(self, index: int, words: Sequence[str]) -> bool:
        return index >= 0 and index not in self._names and self._word(index).lower() in words

    def _word(self, index: int) -> str:
        return self._sql[self._tokens[index].start : self._tokens[index].end + 1]

    def _written(self, cut: _Cut) -> str:
        """A subquery in FROM has axioms of its own, and would hide the ON behind it."""
        margin, pieces, index = self._indent(cut.first), [self._word(cut.first)], cut.first + 1
        while index <= cut.last:
            pieces += [self._gap(index, margin), self._word(index)]
            is_table = cut.kind == "from" and self._word(index - 1).lower() in ("from", "join", ",")
            if is_table and self._opens_a_query(index):
                pieces.append("…)")
                index = self._closers[index]
            index += 1
        return "".join(pieces)

    def _opens_a_query(self, index: int) -> bool:
        return index in self._closers and self._tokens[index + 1].token_type in _QUERY_STARTS

    def _gap(self, index: int, margin: int) -> str:
        gap = self._sql[self._tokens[index - 1].end + 1 : self._tokens[index].start]
        if "\n" in gap:
            return "\n" + " " * min(max(self._indent(index) - margin, 0), 16)
        return " " if gap else ""

    def _indent(self, index: int) -> int:
        """Of the line that a token is on."""
        start = self._tokens[index].start
        line = self._sql[self._sql.rfind("\n", 0, start) + 1 : start].expandtabs(4)
        return len(line) - len(line.lstrip())
