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
    if (
        before[-1] in ("where", "and", "or", "not", "on", ",", "select")
        and after[0] in _AFTER_A_VALUE
    ):
        return True
    if before[-1] == "where":
        return after[0] in ("", ")", "group", "order", "union", "qualify")
    return before[-1] in ("(", ",", "as") and _is_in_a_call(before)


def for_either(arms: list[str]) -> tuple[str, str] | None:
    """The keyword and the name that stand for any of these, if each is at most one condition.

    >>> for_either(["and a > 1", ""]), for_either(["and a or b", ""])
    (('and ', 'bcp_unknown'), None)
    """
    outlines = [_outline(_tokens(arm)) for arm in arms]
    keywords = {words[0] if words[0] in ("where", "and") else "" for words in outlines if words}
    if len(keywords) != 1:
        return None
    keyword = keywords.pop()
    if any(not _NOT_IN_A_CONDITION.isdisjoint(words[bool(keyword) :]) for words in outlines):
        return None
    if not keyword and not all(words and words[0] not in _OPERATORS - {"-"} for words in outlines):
        return None
    return keyword and f"{keyword} ", NAME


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
