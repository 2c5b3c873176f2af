"""Drops the conditions of a guard that tests make true of every row, or `--strict` ignores."""

from __future__ import annotations

from collections.abc import Sequence

from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import (
    ROW,
    Bound,
    Call,
    Column,
    Exists,
    Term,
    all_of,
    conjuncts,
    exists,
    is_not_null,
    opened,
    subqueries,
    walk,
)
from dbt_bcp.propagation.proofs import Facts
from dbt_bcp.propagation.steps.step import Goal, core_of, with_guard
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.logic import not_null, not_true
from dbt_bcp.rules.nulls import non_null_when_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule

Rows = Sequence[tuple[str, str]]  # the rows at hand, each as its node and its columns' owner


def without_known_matches(
    goal: Goal, facts: Facts, dialect: Dialect, *, looks_upstream: bool
) -> tuple[Goal, frozenset[str]]:
    """Drop each EXISTS that a `relationships` test or the SQL guarantees. Also gives the tests."""
    place, rule = goal
    assumes: frozenset[str] = frozenset()
    assert isinstance(place, Relation)
    nested = (inner for term in rule.guard for inner in subqueries(*term.parts))
    if any(found.node == place.id for found in nested):
        rule = with_guard(rule, _unwitnessed(rule.guard, (), [(place.id, ROW)], dialect))
    for term in [term for term in rule.guard if term.exists_count]:
        if not looks_upstream and not facts.may_know_match(place, term):
            continue
        others = [other for other in rule.guard if other != term]
        scope = [*others, *(rule.violation if isinstance(rule, RowRule) else ())]
        # A relationships test knows a match only for the rows whose key is not NULL.
        present = _keys_present(term)
        rows = Goal(place, RowRule((), (*scope, *present)))
        proof = facts.always(rows, term, looks_upstream=looks_upstream)
        if proof and not proof.rests_on:  # no false alarm may hang on the last run
            # A key that can raise stays behind the conditions that protected it.
            first = [key for key in present if not can_raise(key, dialect)]
            kept = (each for old in rule.guard for each in (present if old == term else (old,)))
            rule = with_guard(rule, dict.fromkeys([*first, *kept]))
            assumes |= proof.cites
    return Goal(place, rule), assumes


def without_known_presence(goal: Goal, facts: Facts) -> tuple[Goal, frozenset[str]]:
    """Drop `x is not null` from the guard if the node has a `not_null` test on x."""
    place, rule = goal
    assumes: frozenset[str] = frozenset()
    own = all_of(core_of(rule)).columns
    for term in rule.guard:
        match term:
            case Call("Not", (Call("IsNull", (Column() as column,)) as absent,)):
                if column not in own and (proof := facts.at_edge(Goal(place, RowRule((absent,))))):
                    rule = with_guard(rule, (other for other in rule.guard if other != term))
                    assumes |= proof.cites
    return Goal(place, rule), assumes


def unguarded(rule: Rule, dialect: Dialect) -> Rule:
    """The rule for `--strict`. Guards stay if they protect a cast, or leave out NULL keys.

    So do those of a rule that compares new rows with stored ones, which all old rows would break.
    """
    core = core_of(rule)
    if not core or any(can_raise(term, dialect) or term.reads_a_run for term in core):
        return rule
    if not isinstance(rule, KeyRule):
        return with_guard(rule, ())
    present = {t for term in rule.guard for t in non_null_when_true(term, dialect)}
    excuses = [is_not_null(key) for key in core if key in present]
    stated = {t for key in core for t in conjuncts(not_null(key, dialect))}
    kept = dict.fromkeys([*(term for term in rule.guard if term in stated), *excuses])
    return with_guard(rule, kept)


def _keys_present(term: Term) -> tuple[Term, ...]:
    if not isinstance(term, Exists):
        return ()
    equalities = [t for t in conjuncts(term.predicate) if isinstance(t, Call) and t.op == "EQ"]
    outer = (
        x for t in equalities for x in t.args if not any(isinstance(p, Bound) for p in walk(x))
    )
    return tuple(is_not_null(x) for x in outer if x.columns)


def _unwitnessed(
    terms: Sequence[Term], around: Sequence[Term], rows: Rows, dialect: Dialect
) -> list[Term]:
    """Without the nested EXISTS that a row already at hand satisfies, as after a self-join."""
    plain = [*around, *(term for term in terms if not term.exists_count)]
    kept = []
    for term in terms:
        if not isinstance(term, Exists) or term.at_least > 1:
            kept.append(term)
            continue
        owner = f"row {len(rows)}"
        body = _unwitnessed(
            conjuncts(opened(term, owner)), plain, [*rows, (term.node, owner)], dialect
        )
        term = exists(term.node, all_of(body), owner)
        witnesses = (opened(term, own) for node, own in rows if node == term.node)
        if not any(
            refute([*plain, not_true(w, dialect)], (), dialect) is not None for w in witnesses
        ):
            kept.append(term)
    return kept
