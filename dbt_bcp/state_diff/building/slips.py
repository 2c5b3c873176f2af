"""The forms that sqlglot's parser forgives: it supplies a missing word, or skips a stray one.

`words` has the text of each token in lower case, and nothing for a name or a plain literal.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.state_diff.building.constructs import is_comma

_LITERALS = {TokenType.STRING: "a string", TokenType.NUMBER: "a number"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)


def slips(tokens: Sequence[Token], words: Sequence[str], tree: exp.Expr) -> Iterator[str]:
    yield from _by_neighbours(tokens, words)
    yield from _by_counting(words, tree)
    for node in tree.walk():
        if isinstance(node, _COMPARISONS) and isinstance(node.this, _COMPARISONS):
            yield "a chain of comparisons"
        is_table = isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table)
        if is_table and not node.this.args.get("joins"):
            yield "a table's name in brackets"


def _by_neighbours(tokens: Sequence[Token], words: Sequence[str]) -> Iterator[str]:
    if words[0] not in ("select", "with", "("):
        yield f"`{words[0]}` at the start"
    if words[-1] in (",", "as"):
        yield f"`{words[-1]}` at the end"
    for index, (before, word) in enumerate(pairwise(words), start=1):
        literal, earlier = _LITERALS.get(tokens[index].token_type), words[index - 2]
        if literal and before in ("", ")"):
            yield f"{literal} straight after a value"
        elif literal and before in ("as", "interval"):
            yield f"{literal} after `{before}`"
        elif before in ("using", "in", "exists") and word != "(":
            yield f"`{before}` without a bracket"
        elif word == "with" and before != "(":
            yield "`with` in the middle of a query"
        elif (before, word) == ("not", "null") and earlier != "is":
            yield "`not null` without IS"
        elif word == "," and earlier == "limit":
            yield "`limit` with a comma"


def _by_counting(words: Sequence[str], tree: exp.Expr) -> Iterator[str]:
    joins = [join for join in tree.find_all(exp.Join) if not is_comma(join)]
    if words.count("join") > len(joins):  # sqlglot reads such a join as a comma
        yield "a join without a condition"
    if words.count("when") > words.count("then"):
        yield "`when` without THEN"
    bodies = [pair for pair in pairwise(words) if pair in (("as", "("), ("materialized", "("))]
    if len(bodies) < len([*tree.find_all(exp.CTE)]):
        yield "a CTE without AS"
