"""What takes the place of SQL that neither the Jinja nor the compiled code shows.

A stand-in is one name, so it may stand only for a value or for one condition.
"""

from __future__ import annotations

import re

from dbt_bcp.project.jinja.cuts import SQL_COMMENT, SQL_STRING

NAME = "bcp_unknown"

_TOKEN = re.compile(rf"""{SQL_COMMENT}|{SQL_STRING}|"[^"]*"|`[^`]*`|\w+|\S""")
_OPERATORS = frozenset("=<>+-/%|!")
_BEFORE_A_VALUE = _OPERATORS | {"between", "like", "ilike", "interval", "when", "then", "else"}
_AFTER_A_VALUE = _OPERATORS | {"between", "in", "is", "like", "ilike", "as", ":"}
_BEFORE_A_CONDITION = frozenset(("where", "and", "or", "not", "on", "having"))
_NOT_IN_A_CONDITION = frozenset(
    """
    , ; or select from where group having qualify window order limit offset fetch union intersect
    except minus join on as with distinct sample tablesample
    """.split()  # noqa: SIM905
)


def is_quoted(sql: str, start: int, end: int) -> bool:
    """Whether `sql[start:end]` is inside a string or a comment."""
    around = next((token for token in _TOKEN.finditer(sql) if token.end() >= end), None)
    return around is not None and around.start() < start and around[0].startswith(("'", "--", "/*"))


def holds_a_value(sql: str, start: int, end: int) -> bool:
    """Whether the place of `sql[start:end]` shows it to be a value, or all of a WHERE.

    >>> holds_a_value("where a > X", 10, 11), holds_a_value("where a and X", 12, 13)
    (True, False)
    """
    before, after = ["", "", *_tokens(sql[:start])], [*_tokens(sql[end:]), ""]
    if before[-1] in _BEFORE_A_VALUE or (
        before[-1] == "*" and before[-2] not in ("select", ",", ".")
    ):
        return True
    if before[-1] in (*_BEFORE_A_CONDITION, ",", "select") and after[0] in _AFTER_A_VALUE:
        return True
    if before[-1] == "where":
        return after[0] in ("", ")", "group", "order", "union", "qualify")
    return before[-1] in ("(", ",", "as") and _is_in_a_call(before)


def holds_a_condition(sql: str, start: int, end: int) -> bool:
    """Whether `sql[start:end]` stands where a value or a condition does."""
    last = _tokens(sql[:start])[-1:]
    return not _BEFORE_A_CONDITION.isdisjoint(last) or holds_a_value(sql, start, end)


def shared_keyword(arms: list[str]) -> str | None:
    """The `where`, the `and` or the nothing before the one condition that each arm has at most.

    >>> shared_keyword(["and a > 1", ""]), shared_keyword(["and a or b", ""])
    ('and', None)
    """
    outlines = [_outline(_tokens(arm)) for arm in arms]
    keywords = {words[0] if words[0] in ("where", "and") else "" for words in outlines if words}
    keyword = keywords.pop() if len(keywords) == 1 else None
    if keyword is None or not (keyword or all(outlines)):
        return None
    for words in outlines:
        if not _NOT_IN_A_CONDITION.isdisjoint(words[bool(keyword) :]):
            return None
        outline = " ".join(words)  # an unknown in it could be `a or b`, unless it is an operand
        places = (found.span() for found in re.finditer(NAME, outline))
        if not all(holds_a_value(outline, *p) or is_quoted(outline, *p) for p in places):
            return None
    return keyword


def _tokens(sql: str) -> list[str]:
    return [token.lower() for token in _TOKEN.findall(sql) if not token.startswith(("--", "/*"))]


def _outline(tokens: list[str]) -> list[str]:
    """The tokens outside brackets, with a `;` if the brackets do not pair up."""
    depth, outer = 0, []
    for token in tokens:
        depth -= token == ")"
        if depth <= 0:
            outer.append(token if depth == 0 else ";")
        depth += token == "("
    return [*outer, ";"] if depth else outer


def _is_in_a_call(before: list[str]) -> bool:
    """Whether the bracket that is open after these tokens holds values, rather than a query."""
    depth = 0
    for index in range(len(before) - 1, 0, -1):
        depth += (before[index] == ")") - (before[index] == "(")
        if depth < 0:
            return before[index - 1] not in ("", "as", "from", "join", "all", "union", "using", "(")
        if depth == 0 and before[index] in ("select", "by", "values"):
            return False
    return False
