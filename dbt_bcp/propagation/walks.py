"""Proofs and traces, each as a series of attempts with a budget of its own.

Where models fork and rejoin many times, the paths to a source multiply, and each has a guard of its
own. When an attempt goes over its budget, a cheaper one takes over:

- A proof is tried again with most guards dropped.
- A trace is tried again with each of `_FALLBACK_REACHES`. So is one that would give a node many
  tests that differ only in their guards.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TypeVar

from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.budget import Budget, OverBudgetError
from dbt_bcp.propagation.contradictions import always_violated
from dbt_bcp.propagation.earliest import Trace, Tracer
from dbt_bcp.propagation.origin_goals import OriginGoals
from dbt_bcp.propagation.placing import is_multiplied
from dbt_bcp.propagation.proofs import Facts, Proof
from dbt_bcp.propagation.pushdown import Pushdown, UnguardedPushdown
from dbt_bcp.propagation.sites import TestSites
from dbt_bcp.propagation.steps.step import Goal, Step
from dbt_bcp.rules.origins import Origin
from dbt_bcp.rules.rule import RowRule

T = TypeVar("T")

_MOST_REMEMBERED_STEPS = 100_000
_FALLBACK_REACHES = (4, 2, 0)  # how many models above the tested one a rule may pass through


class Walks:
    """Shares steps, proofs and traces between origins. No answer depends on what is shared."""

    def __init__(self, graph: Graph, sites: TestSites, origins: tuple[Origin, ...]) -> None:
        self._graph, self._budget = graph, Budget()
        self.pushdown = Pushdown(graph, sites, self._budget)
        self.origin_goals = OriginGoals(self.pushdown, origins)
        pushdown, tested = self.pushdown, self.origin_goals.facts_at
        self._unguarded_pushdown = UnguardedPushdown(pushdown)
        self._facts = Facts(pushdown, tested)
        self._sql_facts = Facts(pushdown, lambda _: ())
        self._unguarded_facts = Facts(self._unguarded_pushdown, tested)
        self._tracers = cache(self._new_tracers)

    def free_memory(self) -> None:
        """Between origins, drop what is remembered if it is much. Little of it recurs."""
        if self.pushdown.step_count > _MOST_REMEMBERED_STEPS:
            self._budget.forget()
            self.pushdown.drop_unfinished_steps()
            self._unguarded_pushdown.drop_unfinished_steps()

    def _new_tracers(self, scanned: frozenset[str]) -> list[Tracer]:
        pushdown, unguarded = self.pushdown, self._unguarded_facts
        return [
            Tracer(pushdown, self._facts, unguarded, scanned),
            *(Tracer(pushdown, unguarded, unguarded, scanned, n) for n in _FALLBACK_REACHES),
        ]

    def prove(self, goal: Goal) -> Proof | None:
        """Why a goal cannot be violated, given the SQL and the tests. It has no fallback."""
        return self.within_budget(lambda: self._facts.of_raw_goal(goal))

    def tested(self, goal: Goal) -> Proof | None:
        """Why a goal cannot be violated, if the tests on its own node say so."""
        return self.within_budget(lambda: self._facts.at_edge(goal))

    def proof(self, origin: Origin) -> Proof | None:
        """Why an origin cannot fail."""
        step, goal = self.origin_goals.of(origin).step, self._goal_of(origin)
        return self.proof_by(step, goal, on_batch=origin.kind == "unique_key")

    def proof_by(self, step: Step, goal: Goal, *, on_batch: bool) -> Proof | None:
        """A proof from the SQL alone beats one that cites tests."""

        def by(facts: Facts) -> Proof | None:
            return facts.of_origin(step, goal, on_batch)

        try:
            with self._budget.attempt():
                proof = by(self._facts)
        except OverBudgetError:
            return self.within_budget(lambda: by(self._unguarded_facts))
        if proof and proof.cites:
            return self.within_budget(lambda: by(self._sql_facts)) or proof
        return proof

    def trace(self, origin: Origin) -> Trace | None:
        """By the first tracer whose rules do not multiply, or by the last, if within budget."""
        step, goal = self.origin_goals.of(origin).step, self._goal_of(origin)

        def by(tracer: Tracer) -> Trace | None:
            is_test = origin.is_run_by_dbt
            return self.within_budget(lambda: tracer.origin(step, goal, is_tested_there=is_test))

        *tracers, last = self._tracers(self.pushdown.sites.huge_tables.scanned_for(origin.name))
        for tracer in tracers:
            if (trace := by(tracer)) and not is_multiplied(trace):
                return trace
        return by(last)

    def contradiction(self, goal: Goal) -> Proof | None:
        """Why every row that reaches the goal violates it, if that can be shown."""
        pushdown, facts = self._unguarded_pushdown, self._unguarded_facts
        return self.within_budget(lambda: always_violated(goal, pushdown, facts))

    def within_budget(self, walk: Callable[[], T]) -> T | None:
        try:
            with self._budget.attempt():
                return walk()
        except OverBudgetError:
            return None

    def _goal_of(self, origin: Origin) -> Goal:
        whole = self.origin_goals.of(origin).whole
        return whole or Goal(self._graph.relation(origin.subjects[0]), RowRule(()))
