"""How far to trust the SQL that Jinja printed from the warehouse's columns or tables.

    select {{ star(a) }} from a             each item stays a copy of its column
    select hash({{ star(a) }}) as k         k may be another expression in the next build
    select distinct {{ star(a) }} from a    the query may give other rows

Only the first is known to be harmless.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise, takewhile
from math import inf

from msgspec import Struct
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.caching import cached_on_argument
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.select_lists import SET_OPERATORS, SelectTokens, select_lists
from dbt_bcp.project.jinja.warehouse_output import Output, warehouse_output
from dbt_bcp.project.nodes import CodeResource
from dbt_bcp.project.project import Project

# These read an item's tokens, with `n` for each name.
_COPY = re.compile(r"(?:n\.)*n(?:(?:as)?n)?")
_CAST = re.compile(r"n\((?:n\.)*nas.*\)asn")
_FILLER = re.compile(r"(?:null|n\(nullas.*\))(?:as)?n")
_STAR = re.compile(r"(?:n\.)*\*.*")
_BY = (TokenType.GROUP_BY, TokenType.ORDER_BY)
_MARKS = {TokenType.ALIAS: "as", TokenType.NULL: "null", TokenType.STRING: "'"}


class LookedUp(Struct, frozen=True):
    """What the warehouse decided of one query. Items go by their names, in lower case."""

    is_any: bool = False  # it decided something
    may_gain_columns: bool = False  # the next build may put out more of them
    casts: frozenset[str] = frozenset()  # a column, cast to a type that some table had
    computed: frozenset[str] = frozenset()  # items that may become any other expression
    by_type: frozenset[str] = frozenset()  # items whose SQL may depend on a column's type
    decides_rows: bool = False


NOTHING = LookedUp()


def looked_up(resource: CodeResource, project: Project) -> LookedUp:
    known, uid = _known(project), resource.unique_id
    if uid not in known:
        known[uid] = _looked_up(resource, project)
    return known[uid]


@cached_on_argument
def _known(project: Project) -> dict[str, LookedUp]:
    return {}


def _looked_up(resource: CodeResource, project: Project) -> LookedUp:
    if not (outputs := warehouse_output(resource, project)):
        return NOTHING
    try:
        tokens = dialect_named(project.dialect).sqlglot.tokenize(resource.compiled_code or "")
    except SqlglotError:
        return LookedUp(is_any=True, decides_rows=True)
    return _Survey(tokens, outputs).result()


class _Survey:
    def __init__(self, tokens: Sequence[Token], outputs: Sequence[Output]) -> None:
        self._tokens, self._selects = tokens, select_lists(tokens)
        self._printed = {t.start: o for o in outputs for t in tokens if o.start <= t.start < o.end}
        self._may_grow = any(output.printer != "filler" for output in outputs)
        used = set(self._printed.values())
        self._gaps = [output.start for output in outputs if output not in used]

    def result(self) -> LookedUp:
        items = [item for select in self._selects for item in select.items if self._touches(item)]
        listed = [item for item in items if not _STAR.fullmatch(_shape(item))]
        casts = [item for item in listed if self._is_known(item) and _CAST.fullmatch(_shape(item))]
        computed = [item for item in listed if not self._is_steady(item)]
        by_type = [item for item in listed if any(o.reads_types for o in self._outputs(item))]
        is_nameless = any(not _shape(item).endswith("n") for item in computed)
        decides_rows = is_nameless or self._prints_clauses() or self._takes_whole_rows()
        return LookedUp(
            is_any=True,
            may_gain_columns=self._may_grow and any(map(self._has_a_list, self._outermost())),
            casts=_names(casts),
            computed=_names(computed),
            by_type=_names(by_type),
            decides_rows=decides_rows,
        )

    def _outermost(self) -> list[SelectTokens]:
        """Those that may give the query its columns. A CTE is deeper, unless all are bracketed."""
        depth = min((select.depth for select in self._selects), default=0)
        return [select for select in self._selects if select.depth == depth]

    def _outputs(self, tokens: Sequence[Token]) -> list[Output]:
        return [self._printed[token.start] for token in tokens if token.start in self._printed]

    def _touches(self, item: Sequence[Token]) -> bool:
        return bool(self._outputs(item)) or self._has_gap(item)

    def _has_gap(self, item: Sequence[Token]) -> bool:
        return bool(item) and any(item[0].start < gap <= item[-1].start for gap in self._gaps)

    def _is_known(self, item: Sequence[Token]) -> bool:
        """Whether a known macro printed all of it."""
        return sum(output.printer != "other" for output in self._outputs(item)) == len(item)

    def _is_steady(self, item: Sequence[Token]) -> bool:
        """Whether it is what any compile gives under its name, or else a placeholder."""
        if self._is_known(item) or _FILLER.fullmatch(_shape(item)):
            return True
        if not _COPY.fullmatch(_shape(item)) or any(o.reads_types for o in self._outputs(item)):
            return False
        return len(self._outputs(item)) == len(item) and _keeps_its_name(item)

    def _prints_clauses(self) -> bool:
        """Whether anything but select items came from the warehouse, or may come."""
        in_items = {t.start for select in self._selects for item in select.items for t in item}
        for token in self._tokens:
            is_in_a_list = token.token_type == TokenType.COMMA and self._in_a_list(token.start)
            if self._is_loose(token) and token.start not in in_items and not is_in_a_list:
                return True
        first = self._tokens[0].start if self._tokens else 0
        return any(gap > first and not self._in_a_list(gap) for gap in self._gaps)

    def _is_loose(self, token: Token) -> bool:
        return token.start in self._printed and not self._is_in_a_query(token)

    def _is_in_a_query(self, token: Token) -> bool:
        return any(output.printer == "query" for output in self._outputs([token]))

    def _in_a_list(self, place: int) -> bool:
        """Whether it is in a select list, and in no clause of a subquery there."""
        around = (s for s in self._selects if s.start <= place <= _last_place(s, place))
        select = max(around, key=lambda select: select.start, default=None)
        return select is not None and (select.end is None or place <= select.end)

    def _takes_whole_rows(self) -> bool:
        """Whether a list, or a star that may carry it on, is compared or read by position."""
        own = {token.token_type for token in self._tokens if not self._is_in_a_query(token)}
        is_combined = not own.isdisjoint((*SET_OPERATORS, TokenType.NATURAL))
        return self._may_grow and any(
            select.is_distinct or is_combined or _last_ordinal(select) > self._fixed_items(select)
            for select in self._selects
            if self._has_a_list(select)
        )

    def _fixed_items(self, select: SelectTokens) -> int:
        """How many items come before the first that may move."""
        gap = min((gap for gap in self._gaps if gap >= select.start), default=inf)

        def is_fixed(item: Sequence[Token]) -> bool:
            is_a_list = self._touches(item) or _STAR.fullmatch(_shape(item))
            return bool(item) and not is_a_list and item[0].start < gap

        return len([*takewhile(is_fixed, select.items)])

    def _has_a_list(self, select: SelectTokens) -> bool:
        return any(self._touches(i) or _STAR.fullmatch(_shape(i)) for i in select.items) or any(
            select.start <= gap <= (select.end or gap) for gap in self._gaps
        )


def _last_place(select: SelectTokens, default: int) -> int:
    return select.clauses[-1].end + 1 if select.clauses else select.end or default


def _last_ordinal(select: SelectTokens) -> float:
    """The highest position that its keys may name. `group by all` names every one."""
    keys = [*dropwhile(lambda token: token.token_type not in _BY, select.clauses)]
    leads = (*_BY, TokenType.COMMA, TokenType.L_PAREN)
    firsts = [token for before, token in pairwise(keys) if before.token_type in leads]
    if any(token.token_type == TokenType.ALL for token in firsts):
        return inf
    return max((int(token.text) for token in firsts if token.text.isdecimal()), default=0)


def _keeps_its_name(copy: Sequence[Token]) -> bool:
    names = [token for token in copy if token.token_type != TokenType.ALIAS][-2:]
    return names[0].token_type == TokenType.DOT or len({t.text.lower() for t in names}) == 1


def _shape(item: Sequence[Token]) -> str:
    def mark(token: Token) -> str:
        is_name = token.token_type == TokenType.IDENTIFIER or token.text.isidentifier()
        return _MARKS.get(token.token_type) or ("n" if is_name else token.text)

    return "".join(map(mark, item))


def _names(items: Sequence[Sequence[Token]]) -> frozenset[str]:
    return frozenset(item[-1].text.lower() for item in items)
