"""UNION ALL. A rule holds of each branch, and a key also needs that no two branches overlap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from dbt_bcp.graph.axioms import Axiom, SetOperation
from dbt_bcp.graph.terms import Literal, Term, call, is_null
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.step import Branch, Goal, Step, StepContext, core_of
from dbt_bcp.rules.nulls import non_null_when_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule
from dbt_bcp.rules.simplify import simplify

_MOST_BRANCHES = 3  # each pair takes a test
_MAY_OVERLAP = Reason("set_operation", "the union's branches may share a key")


class _Input(NamedTuple):
    axiom: Axiom
    given: Callable[[Term], Term]  # a term over the union's columns, over this branch's


def union_all(
    axiom: SetOperation,
    rule: Rule,
    on_branches: Sequence[Callable[[Term], Term]],
    context: StepContext,
) -> Iterator[Step]:
    inputs = map(_Input, axiom.branches, on_branches)
    rules = {each: rule.map(each.given) for each in inputs}
    live = [i for i, own in rules.items() if simplify(own, context.dialect) is not None]
    each = tuple(Branch(Goal(i.axiom, rules[i])) for i in live)
    if isinstance(rule, RowRule) or len(live) < 2 or _are_labelled(live, rule, context):
        yield Step(each, note="no branch of the union can give a bad row")
        return
    yield Step(each, _MAY_OVERLAP)
    if rule.key and len(live) <= _MOST_BRANCHES:
        yield from (Step((*each, *apart)) for apart in _apart(live, rule, context))


def _apart(inputs: Sequence[_Input], rule: KeyRule, context: StepContext) -> Iterator[list[Branch]]:
    """Alternative ways to say that no two of the inputs share a key."""
    present = {part for term in rule.guard for part in non_null_when_true(term, context.dialect)}
    nullable = [key for key in rule.key if key not in present]
    ways: list[list[Term]] = [[]]
    if nullable and context.dialect.hashes_null_safe_joins:
        ways.append(nullable)
    for null_safe in ways:
        unmatched = [key for key in nullable if key not in null_safe]
        # A later branch often leaves out the keys of an earlier one, which is then the proof.
        for order in (inputs[::-1], inputs):
            branches = []
            for one, other in combinations(order, 2):
                if not _are_labelled([one, other], rule, context):
                    branches.append(_overlap(one, other, rule, null_safe, context))
                    branches += (_null_key(one, key, rule) for key in unmatched)
            if all(map(_is_small, branches)):
                yield branches


def _overlap(
    one: _Input, other: _Input, rule: KeyRule, null_safe: Sequence[Term], context: StepContext
) -> Branch:
    """Violated by a row of one input whose key a row of the other has too."""
    same = (
        call("NullSafeEQ" if key in null_safe else "EQ", other.given(key), one.given(key))
        for key in rule.key
    )
    match = context.exists(other.axiom, [*rule.map(other.given).guard, *same])
    return Branch(Goal(one.axiom, RowRule((match,), rule.map(one.given).guard)))


def _is_small(branch: Branch) -> bool:
    """A test that repeats a branch's joins costs more than one of the union itself."""
    return sum(term.exists_count for term in core_of(branch.goal.rule)) <= 1


def _null_key(one: _Input, key: Term, rule: KeyRule) -> Branch:
    """`=` finds no overlap where a part of the key is NULL, so that must be ruled out."""
    absent = RowRule((is_null(key),), rule.guard).map(one.given)
    return Branch(Goal(one.axiom, absent), "proof", _MAY_OVERLAP)


def _are_labelled(inputs: Sequence[_Input], rule: KeyRule, context: StepContext) -> bool:
    return any(_are_distinct([i.given(key) for i in inputs], context) for key in rule.key)


def _are_distinct(terms: list[Term], context: StepContext) -> bool:
    """Whether a key column is a different constant in each branch, as `'web' as channel` is."""
    are_strings = all(isinstance(term, Literal) and term.kind == "string" for term in terms)
    return are_strings and len({_compared(term, context) for term in terms}) == len(terms)


def _compared(term: Term, context: StepContext) -> object:
    if context.dialect.loose_collation and isinstance(term, Literal):
        return term.text.casefold().rstrip()
    return term
