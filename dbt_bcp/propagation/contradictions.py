"""Tests that cannot pass: alone, given the SQL upstream, or together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import Term, all_of
from dbt_bcp.propagation.proofs import Facts, Proof
from dbt_bcp.propagation.pushdown import Pushdown
from dbt_bcp.propagation.steps.step import Goal
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.logic import not_true
from dbt_bcp.rules.rule import RowRule, Rule
from dbt_bcp.rules.solver.relevance import is_null_test, null_tests

Clashes = tuple[tuple[str, tuple[str, ...]], ...]


def always_violated(goal: Goal, pushdown: Pushdown, facts: Facts) -> Proof | None:
    """Why every row that reaches a test violates it: its opposite is a fact."""
    place, rule = goal
    dialect = pushdown.dialect
    if not isinstance(rule, RowRule):
        return None
    opposite = RowRule((not_true(all_of(rule.violation), dialect),), rule.guard)
    step = pushdown.normalised(Goal(place, opposite))
    proof = facts.of_origin(step, goal) if step.branches else None
    only_asserts_emptiness = proof is not None and refute(opposite.terms, (), dialect) is not None
    return None if only_asserts_emptiness else proof


def clashes(rules: Iterable[tuple[str, Rule]], dialect: Dialect) -> Clashes:
    """For each of one node's tests, the others together with which no row can satisfy it."""
    rows = [(t, rule.terms) for t, rule in rules if isinstance(rule, RowRule) and rule.violation]
    rows = [(test, terms) for test, terms in rows if not all_of(terms).exists_count]
    found: dict[str, tuple[str, ...]] = {}
    for group in _by_column(rows):
        demands = [terms for _, terms in group if not is_null_test(terms[-1])]
        if len(demands) < 2 and not any(null_tests(terms[-1]) for terms in demands):
            continue  # `not_null` and one demand on the value
        group = [row for row in group if not _cannot_pass([row], dialect)]
        if _cannot_pass(group, dialect):
            for row in [*group]:  # keep only the tests that the clash needs
                if _cannot_pass(others := [other for other in group if other != row], dialect):
                    group = others
            tests = {test for test, _ in group}
            found |= {test: tuple(sorted(tests - {test})) for test in tests if len(tests) > 1}
    return tuple(sorted(found.items()))


_Rows = Sequence[tuple[str, tuple[Term, ...]]]


def _by_column(rows: _Rows) -> list[_Rows]:
    groups: dict[Term, list[tuple[str, tuple[Term, ...]]]] = {}
    for row in rows:
        for column in sorted(all_of(row[1]).columns, key=lambda column: column.name):
            groups.setdefault(column, []).append(row)
    return [group for group in groups.values() if len({test for test, _ in group}) > 1]


def _cannot_pass(rows: _Rows, dialect: Dialect) -> bool:
    passes = [not_true(all_of(terms), dialect) for _, terms in rows]
    return bool(rows) and refute(passes, (), dialect) is not None
