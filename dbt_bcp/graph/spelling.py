"""Keeps the model's own spelling where sqlglot would print something else.

sqlglot reads Redshift's `to_date(s, f, true)` as `to_date(s, f)`. So each call, type, JSON key and
escaped string is parsed and printed on its own, once for each outline such as
`to_date(c0, c1, true)`. If other words come back, then:

    a call      becomes a function of that name and those arguments, of which nothing is known
    a type      keeps its meaning, and is printed as it was written
    a JSON key  stays a string, rather than becoming a path
    the rest    is marked as garbled, and no rule holds it

`date_part` and `log10` keep their meanings, `extract` and `log(10, x)`, but have other types.
So they too are printed as they were written.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sqlglot import exp
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.graph.brackets import CLOSING, OPENING
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.round_trip import (
    is_scalar,
    is_unit,
    parsed,
    survives_call,
    survives_json_key,
    survives_string,
    survives_type,
)

SPELLING = "spelling"  # the argument of a type or an operator that holds its text
BUILT_IN, GARBLED = "is_built_in", "is_garbled"  # in the `meta` of an `Anonymous`

_ARROWS = (TokenType.ARROW, TokenType.DARROW, TokenType.HASH_ARROW, TokenType.DHASH_ARROW)
_SEPARATORS = (TokenType.COMMA, TokenType.FROM, TokenType.FOR, TokenType.IN, TokenType.ALIAS)
_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)
_OF_NOTE = frozenset((*OPENING, *CLOSING, *_SEPARATORS, TokenType.DCOLON, TokenType.STRING))
_DATE_PART = "DATE_PART:"
_CASTS = ("CAST", "TRY_CAST", "SAFE_CAST")


class _Call(NamedTuple):
    """A call among the tokens, by their indexes."""

    name: int
    marks: list[int]  # its opening bracket, what separates its arguments, and its closing bracket


def with_plain_json_keys(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    """DuckDB's `j ->> 'a.b'` reads one key. In brackets, sqlglot does not take it for a path."""
    if "->" not in sql and "#>" not in sql:
        return tokens
    result = tokens[:1]
    for arrow, key in pairwise(tokens):
        is_key = arrow.token_type in _ARROWS and key.token_type == TokenType.STRING
        if is_key and not survives_json_key(f"c0 {arrow.text} {_text(sql, key, key)}", dialect):
            place = key.line, key.col, key.start, key.end
            result += [Token(TokenType.L_PAREN, "(", *place), key]
            result.append(Token(TokenType.R_PAREN, ")", *place))
        else:
            result.append(key)
    return result


def with_date_parts_marked(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    """An `extract` has no place in the text, so one that was a `date_part` is told by its unit."""
    if not dialect.date_part_is_float or "date_part" not in sql.lower():
        return tokens
    result = [*tokens]
    for index, unit in enumerate(tokens[2:-1], 2):
        name, bracket, _, comma = (token.text.lower() for token in tokens[index - 2 : index + 2])
        is_named = unit.token_type == TokenType.STRING or is_unit(unit.text)
        if (name, bracket, comma) == ("date_part", "(", ",") and is_named:
            place = unit.line, unit.col, unit.start, unit.end
            result[index] = Token(TokenType.STRING, _DATE_PART + _text(sql, unit, unit), *place)
    return result


def as_written(tree: exp.Expr, tokens: list[Token], sql: str, dialect: Dialect) -> exp.Expr:
    """The tree of these tokens, changed in place wherever it would be printed as other SQL."""
    return _Speller(tokens, sql, dialect).restore(tree)


class _Speller:
    """Finds what does not survive among the tokens, and only then walks the tree."""

    def __init__(self, tokens: list[Token], sql: str, dialect: Dialect) -> None:
        self._tokens, self._sql, self._dialect = tokens, sql, dialect
        self._calls: dict[int, _Call] = {}  # by the place of the name
        self._strings: set[int] = set()
        self._types: set[str] = set()  # all, even those that survive

    def restore(self, tree: exp.Expr) -> exp.Expr:
        self._scan()
        root = exp.Paren(this=tree)
        if not all(survives_type(text, self._dialect) for text in self._types):
            self._restore_types(root)
        if self._calls or self._strings:
            self._restore_calls(root)
        if self._dialect.tilde_varies and "~" in self._sql:
            _restore_tildes(root)
        if self._dialect.date_part_is_float and "date_part" in self._sql.lower():
            _restore_date_parts(root)
        if "log10" in self._sql.lower():
            _restore_logarithms(root, self._sql)
        restored: exp.Expr = root.this.pop()
        return restored

    def _scan(self) -> None:
        tokens, stack = self._tokens, [_Call(-1, [])]
        for index in [i for i, token in enumerate(tokens) if token.token_type in _OF_NOTE]:
            kind = tokens[index].token_type
            if kind == TokenType.STRING:
                text = self._slice(index, index + 1)
                if "\\" in text and not survives_string(text, self._dialect):
                    self._strings.add(tokens[index].start)
            elif kind == TokenType.DCOLON:
                self._note_type(index + 1)
            elif kind in OPENING:
                stack.append(_Call(index - 1 if kind == TokenType.L_PAREN else -1, [index]))
            else:
                stack[-1].marks.append(index)
                if kind in CLOSING and len(stack) > 1:
                    self._note_call(stack.pop())

    def _note_type(self, start: int) -> None:
        words = [token.text.lower() for token in self._tokens[start : start + 10]]
        length = words.index(")") + 1 if words[1:2] == ["("] and ")" in words else 1
        if "(" in words[2:length]:  # a nested type is left to sqlglot
            return
        if words[length : length + 1] in (["with"], ["without"]) and "zone" in words[length:]:
            length = words.index("zone") + 1
        while words[length : length + 2] == ["[", "]"]:
            length += 2
        if words:
            self._types.add(self._slice(start, start + length).lower())

    def _note_call(self, call: _Call) -> None:
        if call.name < 0:
            return
        token, parser = self._tokens[call.name], self._dialect.sqlglot.parser_class
        name = token.text.upper()
        if name in _CASTS:
            if last := [i for i in call.marks if self._tokens[i].token_type == TokenType.ALIAS]:
                self._note_type(last[-1] + 1)
                after = self._tokens[last[-1] : call.marks[-1]]
                if any(word.token_type == TokenType.FORMAT for word in after):
                    self._calls[token.start] = call  # its format would be translated
        elif name in parser.FUNCTIONS or name in parser.FUNCTION_PARSERS:
            is_name = token.token_type in parser.FUNC_TOKENS and name not in ("AND", "OR", "XOR")
            if is_name and not survives_call(self._outline(call), self._dialect):
                self._calls[token.start] = call

    def _outline(self, call: _Call) -> str:
        """The call with a name in place of each argument that cannot be a part of its syntax."""
        words = [self._tokens[call.name].text.lower(), "("]
        if words[0].upper() in _CASTS:
            return self._slice(call.name, call.marks[-1] + 1)
        for number, (start, end) in enumerate(self._arguments(call)):
            first = self._tokens[start]
            if first.token_type == TokenType.INTERVAL and is_unit(self._tokens[end - 1].text):
                words.append(f"interval c{number} {self._slice(end - 1, end)}")
            elif self._tokens[start + 1].token_type in (TokenType.FARROW, TokenType.COLON_EQ):
                words.append(f"{self._slice(start, start + 2)} c{number}")
            elif self._is_constant(start, end):
                words.append(self._slice(start, end))
            else:
                words.append(f"c{number}")
            words.append(self._tokens[end].text)
        return " ".join(words if len(words) > 2 else [*words, ")"])

    def _is_constant(self, start: int, end: int) -> bool:
        """Whether it is a literal, a unit or a type."""
        first, parser = self._tokens[start], self._dialect.sqlglot.parser_class
        if end - start == 1:
            return first.token_type not in _NAMES or is_unit(self._slice(start, end))
        is_sized = self._tokens[start + 1].token_type == TokenType.L_PAREN
        is_type = (
            first.token_type in parser.TYPE_TOKENS and first.text.upper() not in parser.FUNCTIONS
        )
        return is_type and is_sized and end - start < 7

    def _has_keywords(self, call: _Call) -> bool:
        name = self._tokens[call.name].text.upper()
        return name in self._dialect.sqlglot.parser_class.FUNCTION_PARSERS

    def _arguments(self, call: _Call) -> Iterator[tuple[int, int]]:
        has_keywords = self._has_keywords(call)
        first, *inner, last = call.marks
        inner = [i for i in inner if has_keywords or self._tokens[i].token_type == TokenType.COMMA]
        bounds = zip([first, *inner], [*inner, last], strict=True)
        return ((start + 1, end) for start, end in bounds if start + 1 < end)

    def _restore_types(self, root: exp.Expr) -> None:
        """A type's node has no place in the text, so it is known by what it is parsed as."""
        spellings: dict[exp.Expr, list[str]] = {}
        for text in sorted(self._types):
            if isinstance(cast := parsed(f"cast(c0 as {text})", self._dialect), exp.Cast):
                spellings.setdefault(cast.to, []).append(text)
        for cast in [*root.find_all(exp.Cast)]:
            texts = spellings.get(cast.to, [])
            if all(survives_type(text, self._dialect) for text in texts):
                continue
            if len(texts) == 1:
                cast.to.set(SPELLING, texts[0])
            else:
                _wrap(cast, f"a cast to {' or '.join(texts)}")

    def _restore_calls(self, root: exp.Expr) -> None:
        places = {*self._calls, *self._strings}
        found = [node for node in root.dfs() if node.meta_get("start") in places]
        placed = {node.meta["start"] for node in found}
        for start, call in self._calls.items():
            if start not in placed and self._has_keywords(call):
                self._garble_all_like(call, root)
        for node in found:
            start = node.meta["start"]
            if node.root() is not root:  # it was in a call that has been parsed again
                continue
            if start in self._strings:
                _wrap(node, "an escape in a string")
            elif not isinstance(node, (exp.Identifier, exp.Anonymous)) and _is_row_function(node):
                self._restore_call(node, self._calls[start])

    def _garble_all_like(self, call: _Call, root: exp.Expr) -> None:
        """`extract` and others with a syntax of their own have no place, so go by their class."""
        like = parsed(self._outline(call), self._dialect)
        for node in [*root.find_all(type(like))] if isinstance(like, exp.Func) else ():
            if node.meta_get("start") is None and _is_row_function(node):
                _wrap(node, f"{self._tokens[call.name].text.lower()}()")

    def _restore_call(self, node: exp.Expr, call: _Call) -> None:
        name = self._tokens[call.name].text
        if self._dialect.sqlglot.normalization_strategy != NormalizationStrategy.CASE_SENSITIVE:
            name = name.lower()
        spans = [*self._arguments(call)]
        is_list = all(self._tokens[end].token_type == TokenType.COMMA for _, end in spans[:-1])
        has_scope = node.find(exp.Lambda) or node.find_ancestor(exp.Lambda)
        arguments = [self._argument(node, *span) for span in spans if is_list and not has_scope]
        if len(arguments) < len(spans) or None in arguments:
            _wrap(node, f"{name}()")
            return
        function = exp.Anonymous(this=name, expressions=arguments)
        function.meta.update(node.meta, **{BUILT_IN: True})
        node.replace(function)

    def _argument(self, node: exp.Expr, start: int, end: int) -> exp.Expr | None:
        tokens = self._tokens[start:end]
        try:
            (tree,) = self._dialect.sqlglot.parser().parse_into(exp.Condition, tokens, self._sql)
        except SqlglotError:
            return None
        if isinstance(tree, exp.Column) and is_unit(self._slice(start, end)):
            is_read = any(
                c.this.meta_get("start") == tokens[0].start for c in node.find_all(exp.Column)
            )
            return tree if is_read else exp.Var(this=tree.name)
        return tree and as_written(tree, tokens, self._sql, self._dialect)

    def _slice(self, start: int, end: int) -> str:
        return _text(self._sql, self._tokens[start], self._tokens[end - 1])


def _restore_tildes(root: exp.Expr) -> None:
    """Only a call has a place. Both kinds of match agree on a pattern such as `'^[0-9]+$'`."""
    for match in root.find_all(exp.RegexpLike):
        text = match.expression.name if match.expression.is_string else ""
        is_whole = text.startswith("^") and text.endswith("$") and not {"|", "\\"} & {*text}
        if match.meta_get("start") is None and not is_whole:
            match.set(SPELLING, "~")


def _restore_date_parts(root: exp.Expr) -> None:
    for call in root.find_all(exp.Extract):
        if (unit := call.this.name.upper()).startswith(_DATE_PART):
            written = unit.removeprefix(_DATE_PART)
            call.set("this", exp.var(written.strip("'\"")))
            call.set(SPELLING, written.lower())


def _restore_logarithms(root: exp.Expr, sql: str) -> None:
    for call in root.find_all(exp.Log):
        if (
            "start" in call.meta
            and sql[call.meta["start"] : call.meta["end"] + 1].lower() == "log10"
        ):
            call.set(SPELLING, "log10")


def _is_row_function(node: exp.Expr) -> bool:
    """Whether it is an ordinary function of one row. No rule holds the text of any other."""
    is_table = isinstance(node.parent, (exp.Table, exp.Lateral, exp.TableFromRows, exp.From))
    is_wrapped = isinstance(node.parent, (exp.Window, exp.Filter, exp.WithinGroup, exp.IgnoreNulls))
    return is_scalar(node) and not is_table and not is_wrapped


def _wrap(node: exp.Expr, text: str) -> None:
    """Mark it as garbled. It still reads the same columns."""
    wrapper = exp.Anonymous(this=text)
    wrapper.meta[GARBLED] = True
    node.replace(wrapper)
    wrapper.append("expressions", node)


def _text(sql: str, first: Token, last: Token) -> str:
    return sql[first.start : last.end + 1]
