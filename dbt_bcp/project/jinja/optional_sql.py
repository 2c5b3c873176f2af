"""What kind of SQL it is that only some runs or targets get.

{% if prod %} where paid {% endif %}              a filter, which can only remove rows
{% if prod %} union all select ... {% endif %}    anything else may give other rows or values
{% if prod %} 30 {% else %} 3 {% endif %}         a value, whose place shows in every compile
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from dbt_bcp.project.jinja.cuts import SQL_COMMENT, SQL_STRING

_TOKEN = re.compile(rf"""{SQL_COMMENT}|({SQL_STRING}|"[^"\n]*"|\w+|[(),;])""")
_CLAUSES = ("where", "having", "qualify")
_LIMITS = ("limit", "fetch", "offset", "order", "tablesample", "sample", "using")
_RESHAPING = frozenset(
    ("union", "except", "intersect", "minus", "join", "group", "distinct", "select", "from", ";")
)
_OPENS_A_CLAUSE = frozenset(
    (*_CLAUSES, *_LIMITS, *_RESHAPING, "and", "or", "left", "right", "full", "inner", "cross")
) - {"select"}


def filter_keyword(arms: Iterable[str]) -> str:
    """The keyword that stands for the arms, if each that has SQL has the form of a filter.

    >>> [filter_keyword([sql, ""]) for sql in ("where a or b", "and a", "a and", "order by 1")]
    ['where', 'and', 'and', 'limit']
    >>> [filter_keyword([sql]) for sql in ("or a", "and a or b", "where a union select 1", ", b")]
    ['', '', '', '']
    """
    keywords = [_keyword(words) for words in map(_outline, arms) if words]
    return min(keywords, key=("", "and", *_CLAUSES, "limit").index, default="")


def are_values(arms: Sequence[str]) -> bool:
    """Whether each arm is an expression or a name, which takes the place of the others."""
    outlines = [*map(_outline, arms)]
    is_query = all(words[:1] in (["select"], ["with"]) for words in outlines)
    return is_query or all(
        words and not opens_a_clause(" ".join(words)) and _is_one_piece(words) and "or" not in words
        for words in outlines
    )


def opens_a_clause(sql: str) -> bool:
    words = _outline(sql)
    is_function = words[:2] in (["left", "()"], ["right", "()"])
    return bool(words) and words[0] in _OPENS_A_CLAUSE and not is_function


def reshapes_a_query(sql: str) -> bool:
    return not _RESHAPING.isdisjoint(_outline(sql))


def _keyword(words: list[str]) -> str:
    first = words[0]
    if not _is_one_piece(words):
        return ""
    if first in _LIMITS and (first != "using" or words[1:2] == ["sample"]):
        return "limit"
    if first in _CLAUSES:
        return first
    is_conjunct = "and" in (first, words[-1]) and {"or", ",", "then"}.isdisjoint(words)
    return "and" if is_conjunct else ""


def _is_one_piece(words: list[str]) -> bool:
    """Whether it stays within one clause of one query, or only goes on to a later filter."""
    return _RESHAPING.isdisjoint(words) and "(" not in words and ")" not in words


def _outline(sql: str) -> list[str]:
    """Its words in lower case, with `()` for all that a pair of brackets or a CASE holds.

    >>> _outline("a IS DISTINCT FROM f(b, (c)) or case when d then e end)")
    ['a', 'is', 'f', '()', 'or', '()', ')']
    """
    words: list[str] = []
    opened: list[int] = []
    for word in (match[1].lower() for match in _TOKEN.finditer(sql) if match[1]):
        if word in (")", "end") and opened:
            words[opened.pop() :] = ["()"]
        elif word == "from" and words[-1:] == ["distinct"]:
            words.pop()
        else:
            opened += [len(words)] if word in ("(", "case") else []
            words.append({"case": "(", "end": ")"}.get(word, word))
    return words
