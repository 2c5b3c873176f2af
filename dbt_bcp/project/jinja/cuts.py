"""Text with ranges cut out of it, and the ranges that dbt adds after rendering a template."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

Range = tuple[int, int]

CTE_PREFIX = "__dbt__cte__"
SQL_STRING = r"'(?:[^']|'')*'"
SQL_COMMENT = r"--[^\n]*|/\*[\s\S]*?\*/"

_CTE = re.compile(rf"{CTE_PREFIX}(\w+) as \(\n")
_NEXT_CTE = re.compile(rf",\s*{_CTE.pattern}")
_BRACKET = re.compile(rf"""{SQL_COMMENT}|{SQL_STRING}|"[^"]*"|[()]""")
_WRAPPER = re.compile(  # dbt 2.0 puts a model that reads ephemeral ones into a subquery
    r"\s*--EPHEMERAL-SELECT-WRAPPER-START\nselect \* from \(\n"
    r"(?P<own>[\s\S]*)\n--EPHEMERAL-SELECT-WRAPPER-END\n\)\s*"
)


class TextWithCuts:
    """What is left of a text without some ranges, and without the CR of each CRLF."""

    def __init__(self, whole: str, cuts: Iterable[Range] = ()) -> None:
        self._starts: list[int] = []  # of each kept run, in `text`
        self._origins: list[int] = []  # and in `whole`
        returns = [match.span() for match in re.finditer(r"\r(?=\n)", whole)]
        runs: list[str] = []
        cursor = length = 0
        for start, end in (*sorted([*cuts, *returns]), (len(whole), len(whole))):
            if start > cursor or not runs:
                self._starts.append(length)
                self._origins.append(cursor)
                runs.append(whole[cursor:start])
                length += start - cursor
            cursor = max(cursor, end)
        self.text = "".join(runs).replace("\r", "\n")

    def to_whole(self, start: int, end: int) -> Range:
        """Where `text[start:end]` stands in the uncut text."""
        first = bisect_right(self._starts, start) - 1
        last = bisect_left(self._starts, end) - 1 if end > start else first
        return (
            self._origins[first] + start - self._starts[first],
            self._origins[last] + end - self._starts[last],
        )

    def from_whole(self, offset: int) -> int:
        """Where an offset of the uncut text stands in `text`. One inside a cut gives the cut."""
        run = max(bisect_right(self._origins, offset) - 1, 0)
        limit = self._starts[run + 1] if run + 1 < len(self._starts) else len(self.text)
        return min(self._starts[run] + offset - self._origins[run], limit)


def injected_bodies(compiled: str) -> dict[str, Range]:
    """Where the SQL of each inlined ephemeral model stands, by the model's alias."""
    bodies = {}
    cte = _CTE.search(compiled)
    while cte:
        end = closing_bracket(compiled, cte.end())
        if end is None:
            return {}
        bodies[cte[1]] = (cte.end(), end - 1)
        cte = _NEXT_CTE.match(compiled, end + 1)
    return bodies


def closing_bracket(sql: str, start: int) -> int | None:
    """Where the bracket that is open at `start` closes."""
    depth = 1
    for token in _BRACKET.finditer(sql, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0:
            return token.start()
    return None


def injections(compiled: str) -> Iterator[list[Range]]:
    """Sets of ranges to cut, so as to remove the CTEs that dbt added for ephemeral models.

    The likeliest set comes first: dbt's versions differ in the spaces that they add.
    """
    bodies, first = injected_bodies(compiled), _CTE.search(compiled)
    if not bodies or first is None:
        yield []
        return
    start, end = first.start(), max(end for _, end in bodies.values()) + 2
    if wrapper := _WRAPPER.fullmatch(compiled, end):
        start = len(compiled[:start].rstrip()) - len("with")
        yield [(max(start, 0), wrapper.start("own")), (wrapper.end("own"), len(compiled))]
        return
    if compiled.startswith(",", end):  # they joined the model's own WITH
        start, end = start - compiled.endswith(" ", 0, start), end + 1
    else:
        start = max(len(compiled[:start].rstrip()) - len("with"), 0)
    if compiled.startswith(" ", end):
        yield [(start, end + 1)]
    yield [(start, end)]
