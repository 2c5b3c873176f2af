"""Mistakes that sqlglot parses and that the warehouse rejects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

_AGGREGATES = (exp.Sum, exp.Count, exp.Avg, exp.Min, exp.Max)  # but not SQLite's `max(a, b)`
_HAVE_THEIR_OWN = (exp.Query, exp.Window, exp.Lambda)
_BEFORE_AN_ITEM = (TokenType.SELECT, TokenType.COMMA)

# Where dbt's statement ends in the model's own SQL, with no brackets around it.
_ENDS_THE_STATEMENT = {"bigquery": ("view",), "databricks": ("table",), "spark": ("view", "table")}
_IN_BRACKETS = ("duckdb", "postgres", "redshift", "snowflake", "bigquery", "clickhouse")
DOUBTFUL_SEMICOLON = "it has a semicolon, which fails if the adapter puts its SQL in brackets"
UNEVEN_IN = "a list before IN and its subquery differ in width"  # one struct may stand for a list
UNEVEN_BRANCHES = {
    kind: f"the branches of {article} {kind.upper()} differ in width"
    for article, kind in (("a", "union"), ("an", "except"), ("an", "intersect"))
}
OF_WIDTH = (UNEVEN_IN, *UNEVEN_BRANCHES.values())
DOUBTFUL = (DOUBTFUL_SEMICOLON, UNEVEN_IN)


def stray_commas(tokens: Sequence[Token]) -> Iterator[str]:
    for before, token in pairwise(tokens):
        if token.token_type == TokenType.COMMA and before.token_type in _BEFORE_AN_ITEM:
            yield "a list has a comma with no item before it"


def semicolons(tokens: Sequence[Token], materialized: str | None, adapter: str) -> Iterator[str]:
    """`materialized` is None for a test."""
    has_one = any(token.token_type == TokenType.SEMICOLON for token in tokens)
    if not has_one or materialized in _ENDS_THE_STATEMENT.get(adapter, ()):
        return
    if adapter in _IN_BRACKETS or materialized in (None, "ephemeral", "snapshot"):
        yield "it has a semicolon, which fails in the brackets that dbt puts around its SQL"
    else:
        yield DOUBTFUL_SEMICOLON


def misplaced_calls(select: exp.Select, is_nested: bool) -> Iterator[str]:
    """The WHERE of a select that `is_nested` may hold an aggregate of the outer query."""
    where = select.args.get("where")
    for node in where.walk(prune=lambda n: isinstance(n, _HAVE_THEIR_OWN)) if where else ():
        if isinstance(node, exp.Window):
            yield "WHERE has a window function"
        elif isinstance(node, _AGGREGATES) and not (is_nested or node.expressions):
            yield "WHERE has an aggregate"
