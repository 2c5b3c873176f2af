"""A statement as a row of sqlglot's tokens, to be read from left to right.

sqlglot's parser gives up on much DDL, so it is used only for types, expressions and queries.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from dbt_bcp.migrations.database import Database, Name
from dbt_bcp.migrations.vendors import Vendor

# As Flyway, Liquibase, sqlcmd, DbUp and template engines write one.
_PLACEHOLDER = re.compile(r"[{}]|\$\(|\$\w+\$|%\w+%|%s|<%")
_UNFILLED = "a placeholder in it is not filled in"


class NotUnderstoodError(Exception):
    """A statement is neither modelled nor known to be harmless."""

    def __init__(self, cause: str = "", database: Database | None = None) -> None:
        super().__init__(cause)
        self.database = database  # after the clauses that were understood, if any were


class Word(NamedTuple):
    text: str  # without quotes; in lower case if it is bare
    kind: Literal["bare", "quoted", "string"]
    start: int
    end: int


class Words:
    """What is left to read of a statement, or of a part of one."""

    def __init__(self, words: Sequence[Word], sql: str, vendor: Vendor) -> None:
        self._words, self._sql, self._at, self.vendor = words, sql, 0, vendor
        self._bare = [word.text if word.kind == "bare" else "" for word in words]

    @classmethod
    def of(cls, sql: str, vendor: Vendor) -> Words:
        sql = f"_ {sql}"  # or sqlglot takes all that follows a command for one string
        try:
            return cls([*_tokenized(sql, vendor)][1:], sql, vendor)
        except SqlglotError:
            raise NotUnderstoodError from None

    def __bool__(self) -> bool:
        return self._at < len(self._words)

    @property
    def bare(self) -> list[str]:
        """Its words, with an empty one for each string and each quoted name."""
        return self._bare[self._at :]

    @property
    def strings(self) -> tuple[str, ...]:
        return tuple(word.text for word in self._words[self._at :] if word.kind == "string")

    @property
    def names(self) -> frozenset[str]:
        """All that may be a name."""
        return frozenset(word.text for word in self._words[self._at :] if word.kind != "string")

    @property
    def sql(self) -> str:
        return self._sql[self._words[self._at].start : self._words[-1].end] if self else ""

    def at(self, *phrases: str) -> str | None:
        """The first of the phrases that comes next."""
        return next((phrase for phrase in phrases if self._has(phrase, self._at)), None)

    def take(self, *phrases: str) -> str | None:
        """As `at`, and it moves past the phrase."""
        phrase = self.at(*phrases)
        self._at += len(phrase.split()) if phrase else 0
        return phrase

    def skip(self, *phrases: str) -> None:
        while self.take(*phrases):
            pass

    def expect(self, *phrases: str) -> None:
        if not self.take(*phrases):
            raise NotUnderstoodError

    def finish(self, *phrases: str) -> None:
        """Nothing but these phrases may be left."""
        self.skip(*phrases)
        if self:
            raise NotUnderstoodError

    def holds(self, *phrases: str) -> bool:
        """Whether one of the phrases comes anywhere, also in brackets."""
        places = range(self._at, len(self._words))
        return any(self._has(phrase, at) for phrase in phrases for at in places)

    def identifier(self) -> str:
        word = self._next()
        tail = self._sql[word.end : word.end + 2] if word.kind == "bare" else ""
        if _PLACEHOLDER.search(word.text + tail) or tail[:1] in ("$", "%"):
            raise NotUnderstoodError(_UNFILLED)
        if word.kind == "bare" and not word.text.replace("$", "_").replace("_", "a").isalnum():
            raise NotUnderstoodError
        return word.text if self.vendor.quotes_keep_case else word.text.lower()

    def name(self) -> Name:
        parts = [self.identifier()]
        while self.take("."):
            parts.append(self.identifier())
        return self._name(parts)

    def string(self) -> str:
        word = self._next()
        if word.kind != "string":
            raise NotUnderstoodError
        return word.text

    def group(self) -> Words:
        """What is in the brackets that come next."""
        self.expect("(")
        inner = self.until(")")
        self.expect(")")
        return inner

    def until(self, *phrases: str) -> Words:
        """All up to the first of the phrases that is outside brackets, or to the end."""
        start, depth = self._at, 0
        while self and (depth or not self.at(*phrases)):
            word = self._bare[self._at]
            depth += (word in ("(", "[")) - (word in (")", "]"))
            self._at += 1
        return Words(self._words[start : self._at], self._sql, self.vendor)

    def pass_over(self) -> None:
        """Move past one word, or one pair of brackets."""
        _ = self.group() if self.at("(") else self._next()

    def parts(self) -> Iterator[Words]:
        """The rest, cut at each comma."""
        while self:
            yield self.until(",")
            self.take(",")

    def tree(self) -> exp.Expr:
        """The rest, as sqlglot parses it."""
        if "{" in self.bare:
            raise NotUnderstoodError(_UNFILLED)
        try:
            (tree,) = self.vendor.dialect.sqlglot.parse(self.sql)
        except (SqlglotError, ValueError, RecursionError):
            raise NotUnderstoodError from None
        if tree is None or isinstance(tree, exp.Command):
            raise NotUnderstoodError
        return tree

    def name_of(self, identifier: exp.Expr) -> str:
        """An identifier of a `tree`, as `identifier` would give it."""
        if _PLACEHOLDER.search(identifier.name):
            raise NotUnderstoodError(_UNFILLED)
        keeps_case = self.vendor.quotes_keep_case and identifier.args.get("quoted")
        return identifier.name if keeps_case else identifier.name.lower()

    def table_of(self, table: exp.Table) -> Name:
        return self._name([self.name_of(part) for part in table.parts])

    def _name(self, parts: list[str]) -> Name:
        schema, name = ["", "", *parts][-2:]
        return Name(schema or None, name)

    def _has(self, phrase: str, at: int) -> bool:
        wanted = phrase.split()
        return self._bare[at : at + len(wanted)] == wanted

    def _next(self) -> Word:
        if not self:
            raise NotUnderstoodError
        self._at += 1
        return self._words[self._at - 1]


def _tokenized(sql: str, vendor: Vendor) -> Iterator[Word]:
    for token in vendor.dialect.sqlglot.tokenize(sql):
        span = token.start, token.end + 1
        if token.token_type == TokenType.IDENTIFIER:
            yield Word(token.text, "quoted", *span)
        elif token.token_type.name.endswith("STRING"):
            yield Word(token.text, "string", *span)
        else:  # `PRIMARY KEY` is one token
            yield from (Word(word, "bare", *span) for word in token.text.lower().split())
