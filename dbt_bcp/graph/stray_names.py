"""The names in a node's SQL that lowering did not account for.

Each word should be a use of a column, a binder such as an alias, a table, a function or a keyword.
Any other is *stray*: nobody knows what it reads, so it may be the column of that name. Likewise a
star that is no use may read every column.

It goes by the tokens, since sqlglot's parser drops some words and turns others into constants.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph import lambdas
from dbt_bcp.graph.axioms import Relation, Scan
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.keywords import CONTEXTUAL, DATE_PARTS
from dbt_bcp.graph.lowering.method_calls import precedes_a_call
from dbt_bcp.graph.lowering.pivots import is_made_by_unpivot
from dbt_bcp.graph.parsing import parse
from dbt_bcp.graph.schema import ANY
from dbt_bcp.project.jinja.cuts import injected_bodies

# The arguments in which an identifier is never a column.
_NO_COLUMNS: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Alias: ("alias",),
    exp.PivotAlias: ("alias",),
    exp.Aliases: ("expressions",),
    exp.TableAlias: ("this", "columns"),
    exp.Table: ("this", "db", "catalog"),
    exp.Unnest: ("offset",),
    exp.Window: ("this", "alias"),
    exp.Collate: ("expression",),
    exp.DataType: ("kind",),
    exp.XMLElement: ("this",),
}
_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)
_BEFORE_AN_ARGUMENT = (TokenType.L_PAREN, TokenType.COMMA)
_AFTER_AN_ARGUMENT = (TokenType.R_PAREN, TokenType.COMMA)
_BEFORE_A_FIELD = (TokenType.DOT, TokenType.COLON)
# What follows a function, a named argument or a struct's key.
_AFTER_A_LABEL = (TokenType.L_PAREN, TokenType.FARROW, TokenType.COLON_EQ, TokenType.COLON)
_BEFORE_A_STAR = (
    *(TokenType.SELECT, TokenType.DISTINCT, TokenType.COMMA, TokenType.DOT),
    *(TokenType.L_PAREN, TokenType.L_BRACE),
)
_HINTS_OF_TABLES = (
    *("broadcast", "broadcastjoin", "mapjoin", "merge", "mergejoin"),
    *("shuffle_merge", "shuffle_hash", "shuffle_replicate_nl"),
)
_PATTERN = re.compile(r"\.[*+?{]|\][*+{]|\\[wd]|\|")


class StrayNames:
    """Finds them in one node's compiled SQL. It reads the SQL again only for a name that it has."""

    def __init__(self, relation: Relation, sql: str, dialect: Dialect) -> None:
        self._relation, self._sql, self._dialect = relation, sql, dialect
        self._folded = sql.casefold()

    def places(self, name: str) -> list[int]:
        """Where a column's name, or a star for `ANY`, stands without being accounted for."""
        patterns = self._patterns if name == ANY else []
        if name.casefold() not in self._folded:
            return patterns
        is_known = self._is_no_star if name == ANY else self._is_no_column
        words = (self._tokens[i].start for i in self._unused.get(name, ()) if not is_known(i))
        return [*words, *patterns, *self._in_hints(name)]

    def fields(self, name: str) -> list[int]:
        """Where it names a field, as `a` does in `x.a`. A whole row has its columns as fields."""
        found = self._unused.get(name, ()) if name.casefold() in self._folded else ()
        return [self._tokens[i].start for i in found if self._is_field(i)]

    def _in_hints(self, name: str) -> Iterator[int]:
        """A hint such as `/*+ repartition(8, day) */` is one token."""
        tokens = self._tokens if self._dialect.binds_hints and "/*+" in self._sql else ()
        for hint in (token for token in tokens if token.token_type == TokenType.HINT):
            try:
                words = self._dialect.sqlglot.tokenize(hint.text[len("/*+") : -len("*/")])
            except SqlglotError:
                continue
            called = ""
            for word, following in pairwise(words):
                if following.token_type == TokenType.L_PAREN:
                    called = word.text.lower()
                elif word.text.casefold() == name.casefold() and called not in _HINTS_OF_TABLES:
                    yield hint.start + len("/*+") + word.start

    @cached_property
    def _patterns(self) -> list[int]:
        """The quoted names that look like regular expressions, and are no input's columns."""
        if not (self._dialect.has_regex_columns and "`" in self._sql):
            return []
        inputs = [a.relation.schema for a in self._relation.axioms if isinstance(a, Scan)]
        return [
            use.start
            for use in self._relation.uses
            if use.binding != "alias" and _PATTERN.search(use.name)
            if not any(each.known(use.name) or each.is_hinted(use.name) for each in inputs)
        ]

    @cached_property
    def _tokens(self) -> list[Token]:
        if not self._relation.positions.selects:  # every word of SQL that is opaque is a use
            return []
        try:
            return self._dialect.sqlglot.tokenize(self._sql)
        except SqlglotError:
            return []

    @cached_property
    def _unused(self) -> dict[str, list[int]]:
        """By name, the indexes of the tokens that are neither a use nor the name of an item."""
        relation, found = self._relation, dict[str, list[int]]()
        items = (item for select in relation.positions.selects for item in select.items)
        known = {item.start for item in items if item.is_aliased}
        known.update(use.start for use in relation.uses if use.binding != "missing")
        injected = injected_bodies(self._sql).values()  # these are other nodes' SQL
        for index, token in enumerate(self._tokens):
            if token.start not in known and not any(a <= token.start < b for a, b in injected):
                name = self._dialect.normalize(token.text, token.token_type == TokenType.IDENTIFIER)
                found.setdefault(name, []).append(index)
        return found

    @cached_property
    def _identifiers(self) -> dict[int, exp.Identifier]:
        try:
            trees = parse(self._sql, self._dialect, self._tokens)
        except (SqlglotError, RecursionError):
            return {}
        names = (name for tree in trees for name in tree.find_all(exp.Identifier))
        return {name.meta["start"]: name for name in names if "start" in name.meta}

    @cached_property
    def _used(self) -> set[int]:
        return {use.start for use in self._relation.uses}

    def _kind(self, index: int) -> TokenType | None:
        return self._tokens[index].token_type if 0 <= index < len(self._tokens) else None

    def _is_no_star(self, index: int) -> bool:
        """Whether it multiplies, is text, or is that of `count(*)`."""
        if self._kind(index) != TokenType.STAR or self._kind(index - 1) not in _BEFORE_A_STAR:
            return True
        return index > 1 and self._tokens[index - 2].text.lower() in ("count", "count_big")

    def _is_field(self, index: int) -> bool:
        name = self._identifiers.get(self._tokens[index].start)
        is_table = name is not None and isinstance(name.parent, exp.Table)
        return self._kind(index - 1) in _BEFORE_A_FIELD and not is_table

    def _is_no_column(self, index: int) -> bool:
        token = self._tokens[index]
        parser, kind = self._dialect.sqlglot.parser_class, token.token_type
        if kind in (*parser.STRING_PARSERS, TokenType.NUMBER):
            return True
        if (name := self._identifiers.get(token.start)) is not None:
            return any(self._explanations(name))
        before, after = self._kind(index - 1), self._kind(index + 1)
        is_argument = before in _BEFORE_AN_ARGUMENT and after in _AFTER_AN_ARGUMENT
        is_keyword = kind not in _NAMES or token.text.upper() in CONTEXTUAL
        return (
            before in (*_BEFORE_A_FIELD, TokenType.ALIAS, TokenType.DCOLON, TokenType.COLLATE)
            or after in _AFTER_A_LABEL
            or token.text.upper() in DATE_PARTS
            or kind in parser.TYPE_TOKENS
            or (is_keyword and not (is_argument and kind in parser.ID_VAR_TOKENS))
        )

    def _explanations(self, name: exp.Identifier) -> Iterator[bool]:
        """Each way in which an identifier of the tree can be something other than a column."""
        parent = name.parent
        assert parent is not None
        yield name.arg_key in _NO_COLUMNS.get(type(parent), ())
        yield lambdas.is_label(name)
        yield _is_variable(name)
        yield precedes_a_call(name) and not self._dialect.method_calls  # a function's schema
        if (pivot := name.find_ancestor(exp.Pivot)) and pivot.args.get("unpivot"):
            yield is_made_by_unpivot(parent if isinstance(parent, exp.Column) else name)
        if isinstance(parent, exp.Column):  # the table or the field beside a use
            yield any(p is not name and p.meta.get("start") in self._used for p in parent.parts)
        elif isinstance(parent, exp.Dot):  # the `t` of `t.a.lower()`
            yield parent.expression.meta.get("start") in self._used


def _is_variable(name: exp.Identifier) -> bool:
    """Whether it is a lambda's or a comprehension's variable, or a field of one."""
    head = name.parent.parts[0] if isinstance(name.parent, exp.Column) else name
    node: exp.Expr = name
    while node.parent is not None:
        if isinstance(node.parent, lambdas.BINDERS) and node.arg_key != "iterator":
            declared = lambdas.variables(node.parent)
            if any(variable.name.lower() == head.name.lower() for variable in declared):
                return True
        node = node.parent
    return False
