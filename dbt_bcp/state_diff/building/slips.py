"""The forms that sqlglot's parser forgives: it supplies a missing word, or skips a stray one.

`words` has the text of each token in lower case, and nothing for a name or a plain literal.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from dbt_bcp.state_diff.building.constructs import is_comma

_LITERALS = {TokenType.STRING: "a string", TokenType.NUMBER: "a number"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)
_TESTS = (exp.Is, exp.In, exp.Between, exp.Like, exp.ILike, exp.Not)
# In PostgreSQL, an operator with one of these characters takes in a sign that follows it.
_TAKE_A_SIGN = frozenset("~!@#%^&|?")


def slips(tokens: Sequence[Token], words: Sequence[str], tree: exp.Expr) -> Iterator[str]:
    yield from _by_neighbours(tokens, words)
    yield from _by_counting(words, tree)
    yield from _bare_keys(tokens, tree)
    for node in tree.walk():
        yield from _without_brackets(node)
        is_table = isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table)
        if is_table and not node.this.args.get("joins"):
            yield "a table's name in brackets"


def _without_brackets(node: exp.Expr) -> Iterator[str]:
    is_arrow = isinstance(node, exp.JSONExtract) and "start" not in node.meta  # a call has a place
    if is_arrow and isinstance(node.parent, (*_COMPARISONS, *_TESTS)):
        is_subject = node.arg_key == "this" and not isinstance(node.parent, exp.Not)
        yield f"a condition {'on' if is_subject else 'with'} `->` without brackets"
    if isinstance(node, _COMPARISONS):
        for operand in (node.this, node.expression):
            if isinstance(operand, _COMPARISONS):
                yield "a chain of comparisons"
            elif isinstance(operand, _TESTS):
                yield "a compared condition without brackets"
    elif isinstance(node, (exp.Bracket, exp.Dot)) and isinstance(node.this, exp.Func):
        yield f"a {'field' if isinstance(node, exp.Dot) else 'subscript'} straight after a call"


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
        elif before in ("in", "exists") and word != "(":
            yield f"`{before}` without a bracket"
        elif (before, word) == ("*", "exclude"):  # a window's frame has the word too
            yield "a star with `exclude`"
        elif word == "with" and before != "(":
            yield "`with` in the middle of a query"
        elif (before, word) == ("not", "null") and earlier != "is":
            yield "`not null` without IS"
        elif word in ("-", "+") and not _TAKE_A_SIGN.isdisjoint(before):
            if tokens[index - 1].end + 1 == tokens[index].start:
                yield f"a sign straight after `{before}`"
        elif (before, word) == ("using", "(") and "." in takewhile(")".__ne__, words[index:]):
            yield "a qualified name in `using`"
        elif word == "," and earlier == "limit":
            yield "`limit` with a comma"


def _bare_keys(tokens: Sequence[Token], tree: exp.Expr) -> Iterator[str]:
    """Only a join's USING needs a bracket: a pivot's and a sample's have none."""
    places = {after.start for word, after in pairwise(tokens) if word.token_type == TokenType.USING}
    keys = (key for join in tree.find_all(exp.Join) for key in join.args.get("using") or ())
    if any(name.meta.get("start") in places for key in keys for name in key.walk()):
        yield "`using` without a bracket"


def _by_counting(words: Sequence[str], tree: exp.Expr) -> Iterator[str]:
    joins = [join for join in tree.find_all(exp.Join) if not is_comma(join)]
    if words.count("join") > len(joins):  # sqlglot reads such a join as a comma
        yield "a join without a condition"
    if words.count("when") > words.count("then"):
        yield "`when` without THEN"
    bodies = [pair for pair in pairwise(words) if pair in (("as", "("), ("materialized", "("))]
    if len(bodies) < len([*tree.find_all(exp.CTE)]):
        yield "a CTE without AS"
