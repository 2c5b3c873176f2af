"""The lists in compiled SQL: select items, keys and conjuncts, with their exact extents.

sqlglot's trees know where names stand, but not where an expression ends. Its tokens do.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.brackets import CLOSING, OPENING
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.jinja.cuts import Range

T = TokenType

_CONDITIONS = {T.WHERE: "where", T.HAVING: "having", T.QUALIFY: "qualify"}
_CLAUSES = {
    **_CONDITIONS,
    T.FROM: "from",
    T.GROUP_BY: "group by",
    T.ORDER_BY: "order by",
    T.WINDOW: "window",
    **dict.fromkeys((T.LIMIT, T.OFFSET, T.FETCH, T.SETTINGS, T.CLUSTER_BY, T.SORT_BY), "other"),
}
_ENDS = (T.UNION, T.INTERSECT, T.EXCEPT, T.SEMICOLON, T.PIPE_GT)
_JOINING = (
    *(T.JOIN, T.NATURAL, T.INNER, T.LEFT, T.RIGHT, T.FULL, T.CROSS),
    *(T.SEMI, T.ANTI, T.ASOF, T.POSITIONAL),
)


class Listing(NamedTuple):
    """One list in SQL, such as `group by a, b` or `where x and y`, as ranges of the text."""

    clause: str
    elements: tuple[Range, ...]
    separators: tuple[Range, ...]
    keywords: tuple[Range, ...] = ()  # removed with the last element; none if one must stay

    def index(self, offset: int) -> int | None:  # type: ignore[override]
        return next((i for i, (a, b) in enumerate(self.elements) if a <= offset < b), None)

    def cuts(self, indexes: Collection[int], sql: str) -> list[list[Range]]:
        """What goes together: each element with a separator, the one on its line if it can."""
        kept = [index for index in range(len(self.elements)) if index not in indexes]
        if not kept:
            return [sorted((*self.elements, *self.separators, *self.keywords))]
        gaps = zip(self.elements, self.separators, strict=False)
        leads = any("\n" in sql[element[1] : separator[0]] for element, separator in gaps)
        pivot = kept[0] if leads else kept[-1]  # those after it take the separator before them
        return [sorted((self.elements[i], self.separators[i - (i > pivot)])) for i in indexes]


class Lists:
    """Finds the `Listing` around an offset, in the tokens of one node's SQL."""

    def __init__(self, sql: str, dialect: Dialect) -> None:
        self.sql, self._dialect = sql, dialect
        self.tokens: Sequence[Token] = dialect.sqlglot.tokenize(sql)
        self._starts = [token.start for token in self.tokens]
        self._clauses: dict[int, list[Listing]] = {}

    def clauses(self, offset: int) -> list[Listing]:
        """The clauses of the innermost SELECT around a place, its select list first."""
        select = next(filter(self._starts_a_query, self._outwards(offset)), None)
        if select is None or self._kind(select) != T.SELECT:
            return []
        if select not in self._clauses:
            self._clauses[select] = list(self._read_clauses(select))
        return self._clauses[select]

    def around(self, offset: int) -> Listing | None:
        """The clause that has a place in one of its elements."""
        return next((c for c in self.clauses(offset) if c.index(offset) is not None), None)

    def brackets(self, offset: int) -> Listing | None:
        """The list in the nearest brackets. Its `clause` is the word before them."""
        opening = next((i for i in self._outwards(offset) if self._kind(i) == T.L_PAREN), None)
        if not opening:
            return None
        inside = list(self._level(opening + 1))
        if not inside or inside[-1] + 1 == len(self.tokens):
            return None
        keywords = tuple(map(self._range, (opening - 1, opening, inside[-1] + 1)))
        return self._listing(self.tokens[opening - 1].text.lower(), inside, keywords)

    def qualified(self, offset: int) -> int:
        """Where a name starts, with its qualifiers."""
        index = self._at(offset)
        while self._kind(index - 1) == T.DOT:
            index -= 2
        return self.tokens[index].start

    def within(self, start: int, end: int) -> Sequence[Token]:
        return self.tokens[self._at(start) : self._at(end - 1) + 1]

    def following(self, end: int) -> TokenType | None:
        """The kind of the token after the one that ends at a place."""
        return self._kind(self._at(end - 1) + 1)

    def past_next(self, end: int) -> int:
        """Just inside the token after the one that ends at a place, or else beyond the SQL."""
        index = self._at(end - 1) + 1
        return (self.tokens[index].start if index < len(self.tokens) else len(self.sql)) + 1

    def tables_named(self, anchor: int, name: str) -> list[Range]:
        """Where the FROM of the SELECT around a place has a name, other than as a qualifier."""
        tables = (e for c in self.clauses(anchor) if c.clause == "from" for e in c.elements)
        return [
            (token.start, token.end + 1)
            for table in tables
            for token in self.within(*table)
            if self._dialect.normalize(token.text, token.token_type == T.IDENTIFIER) == name
            if self.following(token.end + 1) != T.DOT
            if self.clauses(token.start) is self.clauses(anchor)
        ]

    def natural_joins(self, anchor: int) -> Iterator[tuple[Range, int]]:
        """Each NATURAL of the SELECT around a place, and where its right side ends."""
        tables = (e for c in self.clauses(anchor) if c.clause == "from" for e in c.elements)
        for start, end in tables:
            level = [i for i in self._level(self._at(start)) if self.tokens[i].start < end]
            for word in (i for i in level if self._kind(i) == T.NATURAL):
                join = next(i for i in level if i > word and self._kind(i) == T.JOIN)
                after = next((i for i in level if i > join and self._kind(i) in _JOINING), None)
                yield self._range(word), end if after is None else self._range(after - 1)[1]

    def _starts_a_query(self, index: int) -> bool:
        kind, before = self._kind(index), self._kind(index - 1)
        is_from_first = kind == T.FROM and before in (T.L_PAREN, T.ALL, *_ENDS)
        return is_from_first or kind in (T.SELECT, T.PIPE_GT)

    def _at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def _kind(self, index: int) -> TokenType | None:
        return self.tokens[index].token_type if 0 <= index < len(self.tokens) else None

    def _range(self, index: int) -> Range:
        return self.tokens[index].start, self.tokens[index].end + 1

    def _outwards(self, offset: int) -> Iterator[int]:
        """The tokens before a place, without those in brackets that have closed."""
        depth = 0
        for index in range(self._at(offset), -1, -1):
            if self._kind(index) in CLOSING:
                depth += 1
            elif depth:
                depth -= self._kind(index) in OPENING
            else:
                yield index

    def _level(self, first: int) -> Iterator[int]:
        """The tokens up to the end of the brackets, with inner brackets but not their content."""
        depth = 0
        for index in range(first, len(self.tokens)):
            depth -= self._kind(index) in CLOSING
            if depth < 0:
                return
            if not depth:
                yield index
            depth += self._kind(index) in OPENING

    def _read_clauses(self, select: int) -> Iterator[Listing]:
        body: list[int] = []
        clause, keywords = "select", tuple[Range, ...]()
        for index in self._level(select + 1):
            kind, before = self._kind(index), self._kind(index - 1)
            is_name = before in (T.DOT, T.ALIAS)
            if kind in _ENDS and not is_name and (kind, before) != (T.EXCEPT, T.STAR):
                break
            if kind in _CLAUSES and not is_name and (kind, before) != (T.FROM, T.DISTINCT):
                yield self._listing(clause, body, keywords)
                clause, keywords, body = _CLAUSES[kind], (self._range(index),), []
            else:
                body.append(index)
        yield self._listing(clause, body, keywords)

    def _listing(self, clause: str, body: list[int], keywords: tuple[Range, ...]) -> Listing:
        if clause == "select":
            body = body[self._modifiers(body) :]
        is_condition = clause in _CONDITIONS.values()
        cuts = self._ands(body) if is_condition else [i for i in body if self._kind(i) == T.COMMA]
        edges = [body[0] - 1, *cuts, body[-1] + 1] if body else []
        elements = tuple(
            (self.tokens[left + 1].start, self.tokens[right - 1].end + 1)
            for left, right in pairwise(edges)
            if right > left + 1
        )
        return Listing(clause, elements, tuple(map(self._range, cuts)), keywords)

    def _modifiers(self, body: list[int]) -> int:
        """How many tokens stand between SELECT and its first item."""
        kinds = [self._kind(index) for index in body[:3]]
        if kinds[:2] == [T.DISTINCT, T.ON]:
            return 4
        count = int(kinds[:1] in ([T.DISTINCT], [T.ALL]))
        return count + 2 * (kinds[count : count + 1] == [T.TOP])

    def _ands(self, body: list[int]) -> list[int]:
        found, cases, betweens = [], 0, 0
        for index in body:
            kind = self._kind(index)
            cases += (kind == T.CASE) - (kind == T.END)
            if cases:
                continue
            if kind == T.OR:
                return []
            if kind == T.AND and not betweens:
                found.append(index)
            else:
                betweens += (kind == T.BETWEEN) - (kind == T.AND)
        return found
