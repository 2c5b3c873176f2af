"""Cutting a script into the statements that a migration runs on its way up.

sqlglot cannot tokenize a whole script, since the tools mix SQL with their own lines: psql's
commands, the rows of a COPY, `DELIMITER`, and markers in comments.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from dbt_bcp.migrations.scripts import Script
from dbt_bcp.migrations.vendors import Vendor


def _marker(direction: str) -> str:
    """The line that starts a section in dbmate, goose, sql-migrate or node-pg-migrate."""
    tools = rf"(?:migrate:|\+goose[ \t]+|\+migrate[ \t]+){direction}\b.*"
    return rf"^[ \t]*--[ \t]*(?:{tools}|{direction} migration[ \t]*$)"


_UP = re.compile(_marker("up"), re.I | re.M)
_STRING = r"'(?:[^']|'')*'"
_ESCAPING_STRING = r"'(?:[^'\\]|\\.|'')*'"
_QUOTED = {
    "postgres": rf"[eE]{_ESCAPING_STRING}|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)|{_STRING}",
    "mysql": rf'{_ESCAPING_STRING}|"(?:[^"\\]|\\.)*"|`[^`]*`',
}
_LEXEMES = {
    "down": _marker("down"),
    "changeset": r"^[ \t]*--[ \t]*changeset\b.*",  # Liquibase
    "python": r"--.*OPERATION (?:THAT )?CANNOT BE WRITTEN AS SQL.*",  # Django's RunPython
    "delimiter": r"^[ \t]*delimiter[ \t]+\S+[ \t]*$",
    "batch_end": r"^[ \t]*(?:go(?:[ \t]+\d+)?|/)[ \t]*$",
    "psql": r"\\.*",
    "comment": r'--.*|["`\[]?\w*\$\{[\w:.]+\}\w*["`\]]?\.',  # Flyway's `${schema}.` goes too
    "block_comment": r"/\*(?!!)",
    "executed_comment": r"/\*!\d*|\*/",  # MySQL runs what is inside
    "quoted": "(?s:{quoted})",
    "word": r"\w+(?:\$\w+)*",
    "other": r"[ \t]+|(?s:.)",
}
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_END_OF_ROWS = re.compile(r"^\\\.$|\Z", re.M)
_END_DELIMITER = re.compile(r"endDelimiter:\"?([^\s\"]+)", re.I)
_ROUTINES = {"trigger", "function", "procedure", "proc", "event"}
_BEFORE_A_ROUTINE = ("or", "replace", "alter", "temp", "temporary", "constraint")
_UNCOUNTED_ENDS = ("if", "loop", "while", "repeat")


class Statement(NamedTuple):
    """One statement, without its comments."""

    file: str
    line: int
    sql: str
    fault: str | None = None  # why it cannot be read, if that shows already

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def split(script: Script, vendor: Vendor) -> list[Statement]:
    r"""
    >>> from dbt_bcp.migrations.vendors import vendor_named
    >>> script = Script("a.sql", "select ';';\nselect 2;\n-- migrate:down\nselect 3;")
    >>> [(each.line, each.sql) for each in split(script, vendor_named("postgres"))]
    [(1, "select ';'"), (2, 'select 2')]
    """
    return [*_Splitter(script, vendor).statements()]


def is_routine(words: list[str]) -> bool:
    """Whether a statement that starts with these words defines code, which it does not run."""
    if words[:1] not in (["create"], ["alter"]):
        return False
    rest = [word for word in words[1:16] if word not in _BEFORE_A_ROUTINE]
    if rest[:1] == ["definer"]:  # an account's name comes next
        rest = [word for word in rest if word in (*_ROUTINES, "view")]
    return not _ROUTINES.isdisjoint(rest[:1])


def _lexer(vendor: Vendor) -> re.Pattern[str]:
    quoted = _QUOTED.get(vendor.name, rf"{_STRING}|`[^`]*`|\[[^\]]*\]") + '|"[^"]*"'
    lexemes = {**_LEXEMES, "quoted": _LEXEMES["quoted"].format(quoted=quoted)}
    lexemes["comment"] += "|#.*" if vendor.name == "mysql" else ""
    return re.compile("|".join(f"(?P<{k}>{v})" for k, v in lexemes.items()), re.I | re.M)


class _Splitter:
    def __init__(self, script: Script, vendor: Vendor) -> None:
        self._file, self._vendor = script.name, vendor
        self._text = re.sub(r"\r\n?", "\n", script.text.replace("\ufeff", ""))
        self._position, self._line, self._delimiter = 0, 1, ";"
        self._pieces: list[str] = []  # of the statement so far
        self._words: list[str] = []
        self._first_line = self._brackets = self._blocks = 0

    def statements(self) -> Iterator[Statement]:
        lexer, text = _lexer(self._vendor), self._text
        while found := lexer.match(text, self._position):
            if self._delimiter != ";" and text.startswith(self._delimiter, self._position):
                self._move_to(self._position + len(self._delimiter))
                yield from self._finish()
            else:
                self._move_to(found.end())
                yield from self._take(found.lastgroup or "", found[0])
        yield from self._finish()

    def _take(self, kind: str, lexeme: str) -> Iterator[Statement]:
        if kind in ("down", "changeset", "delimiter", "batch_end", "psql", "python"):
            yield from self._finish()
        match kind:
            case "down":
                up = _UP.search(self._text, self._position)
                self._move_to(up.end() if up else len(self._text))
            case "changeset":
                self._delimiter = next(iter(_END_DELIMITER.findall(lexeme)), ";")
                self._delimiter = ";" if self._delimiter.lower() in ("go", "/") else self._delimiter
            case "delimiter":
                self._delimiter = lexeme.split()[1]
            case "psql":
                yield Statement(self._file, self._line, lexeme)
            case "python":
                yield Statement(self._file, self._line, "", "it runs Python, which has no SQL")
            case "block_comment":
                yield from self._skip_comment()
            case "comment" | "executed_comment" | "batch_end":
                self._pieces.append(" ")
            case _ if lexeme == ";" and self._is_whole():
                yield from self._finish()
            case _:
                self._add(kind, lexeme)

    def _add(self, kind: str, lexeme: str) -> None:
        if not self._first_line and not lexeme.isspace():
            self._first_line = self._line - lexeme.count("\n")
        self._pieces.append(lexeme)
        self._brackets += (lexeme == "(") - (lexeme == ")")
        if kind == "word":
            word, before = lexeme.lower(), self._pieces[-3:-1]
            if "".join(before).lower().rstrip() == "end":  # `END IF` closes no BEGIN or CASE
                self._blocks += word in _UNCOUNTED_ENDS
            else:
                self._blocks += word in ("begin", "case")
            self._blocks -= word == "end"
            self._words.append(word)

    def _is_whole(self) -> bool:
        """Whether a semicolon here ends the statement, and is not part of a routine's body."""
        if is_routine(self._words):
            has_own_end = self._delimiter != ";" or self._vendor.ends_routines_at_go
            return not has_own_end and self._blocks <= 0
        return self._brackets <= 0

    def _finish(self) -> Iterator[Statement]:
        if sql := "".join(self._pieces).strip():
            is_open = self._brackets > 0 or (is_routine(self._words) and self._blocks > 0)
            fault = "a bracket or a BEGIN in it is not closed" if is_open else None
            yield Statement(self._file, self._first_line, sql, fault)
        if self._words[:1] == ["copy"] and "stdin" in self._words:
            rows = _END_OF_ROWS.search(self._text, self._position)
            self._move_to(rows.end() if rows else len(self._text))
        self._pieces, self._words = [], []
        self._first_line = self._brackets = self._blocks = 0

    def _skip_comment(self) -> Iterator[Statement]:
        depth, line, nests = 1, self._line, self._vendor.name in ("postgres", "tsql")
        self._pieces.append(" ")
        for edge in _COMMENT_EDGE.finditer(self._text, self._position):
            depth += -1 if edge[0] == "*/" else nests
            if not depth:
                self._move_to(edge.end())
                return
        self._move_to(len(self._text))
        yield Statement(self._file, line, "", "a comment starts here, and is not closed")

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position
