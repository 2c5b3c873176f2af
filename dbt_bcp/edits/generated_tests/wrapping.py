"""Where long SQL is broken into lines that a reviewer can read."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenType as T

from dbt_bcp.graph.brackets import DEPTHS_WITH_CASE
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.project.jinja.parser import Text, parse_template, walk

_STARTS_A_LINE = (T.OR, T.AND, T.WHEN, T.THEN, T.ELSE, T.WHERE)

# What a break costs for each bracket around it, and for not being between two phrases.
_IN_A_BRACKET, _IN_A_PHRASE = 2, 3


def wrapped(jinja: str, dialect: Dialect, width: int) -> list[str]:
    """The text, split at some of the spaces between SQL's tokens: never in a string or in Jinja.

    >>> wrapped("a = 'x and y' and (b or c) and {{ d or e }}", Dialect("duckdb"), 20)
    ["a = 'x and y'", 'and (b or c)', 'and {{ d or e }}']
    >>> wrapped("cast(a as decimal(9, 2)) < cast(b as decimal(9, 2))", Dialect("duckdb"), 48)
    ['cast(a as decimal(9, 2)) <', 'cast(b as decimal(9, 2))']
    """
    costs = dict(_spaces(jinja, dialect)) if len(jinja) > width else {}
    breaks, start = [], 0
    for end in (at for at, letter in enumerate(f"{jinja}\n") if letter == "\n"):
        while end - start > width and (at := _best(costs, start, end, width)):
            breaks.append(at)
            start = at + 1
        start = end + 1
    return [jinja[after + 1 : before] for after, before in pairwise([-1, *breaks, len(jinja)])]


def _best(costs: dict[int, int], start: int, end: int, width: int) -> int | None:
    """The cheapest break that leaves a line neither too long nor very short, or else the next."""
    later = [at for at in costs if start + width // 4 < at < end]
    fitting = [at for at in later if at <= start + width]
    return min(fitting, key=lambda at: (costs[at], -at), default=next(iter(later), None))


def _spaces(jinja: str, dialect: Dialect) -> Iterator[tuple[int, int]]:
    sql = ["_"] * len(jinja)  # a tag counts as part of a name
    for part in walk(parse_template(jinja) or ()):
        if isinstance(part, Text):
            sql[part.start : part.start + len(part.text)] = part.text
    try:
        tokens = dialect.sqlglot.tokenize("".join(sql))
    except TokenError:
        return
    depth = 0
    for before, after in pairwise(tokens):
        depth += DEPTHS_WITH_CASE.get(before.token_type, 0)
        if jinja[before.end + 1 : after.start] == " ":
            is_between = after.token_type in _STARTS_A_LINE or before.token_type == T.COMMA
            yield before.end + 1, depth * _IN_A_BRACKET + (0 if is_between else _IN_A_PHRASE)
