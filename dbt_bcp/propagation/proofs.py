"""Facts: the rules that are known to hold, and the existing tests that each rests on.

Non-null columns, keys, predicates and known matches are all rules. So a fact is established as a
rule is propagated, by sufficient steps, until each branch is impossible or meets a test that rules
it out. Asking on demand, rather than listing each relation's facts, suits open schemas: nobody can
list the non-null columns of `select *`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dbt_bcp.graph.axioms import Axiom, Filter, Join, Relation
from dbt_bcp.graph.dialects import Dialect
from dbt_bcp.graph.terms import ROW, Call, Exists, Term, all_of, opened, subqueries
from dbt_bcp.propagation.budget import Memo
from dbt_bcp.propagation.pushdown import Pushdown
from dbt_bcp.propagation.steps.step import Goal, Step
from dbt_bcp.rules.implication import refute
from dbt_bcp.rules.keys import determines, fixed_by
from dbt_bcp.rules.logic import not_true
from dbt_bcp.rules.rule import KeyRule, RowRule, Rule, Terms
from dbt_bcp.rules.simplify import simplify

TestedRules = Sequence[tuple[str, Rule]]
"""The rules that existing tests enforce at one node, each with its test's unique_id."""


class Proof(NamedTuple):
    """Why a goal cannot be violated. `cites` has the existing tests that this rests on."""

    cites: frozenset[str] = frozenset()
    place: Axiom | Relation | None = None  # where it is settled
    note: str = ""
    discarded_by: Axiom | None = None  # the filter or join without which it would not hold
    rests_on: frozenset[str] = frozenset()  # the nodes through which it holds by induction


class Facts:
    """Proves goals from the SQL and from `stated`, which gives the rules tested at each node."""

    def __init__(self, pushdown: Pushdown, stated: Callable[[str], TestedRules]) -> None:
        self._pushdown, self._stated = pushdown, stated
        self._dialect = pushdown.dialect
        self.proof = Memo(pushdown.budget, self._proof).get

    def _proof(self, goal: Goal) -> Proof | None:
        """Why the goal cannot be violated, if that can be shown."""
        return self.at_edge(goal) or self.upstream(goal)

    def upstream(self, goal: Goal) -> Proof | None:
        """Like `proof`, but without the tests on the goal's own node."""
        place, rule = goal
        if isinstance(place, Relation) and self._matches_itself(place, rule):
            return Proof(place=place, note="each row is its own match")
        is_exact = False
        for step in self._pushdown.steps(goal):
            if step.is_sufficient and (found := self._by_step(step, goal, self.proof)):
                return found
            is_exact |= step.is_exact
        # After an exact step the solver has seen all this, and more.
        terms = rule.guard if isinstance(rule, KeyRule) else rule.terms
        if not is_exact and refute(terms, (), self._dialect) is not None:
            return Proof(place=place)
        return None

    def of_origin(self, step: Step, goal: Goal, on_batch: bool = False) -> Proof | None:
        """Why a test cannot fail. The tests on its own node do not count, as it is one of them.

        The branches of a step `on_batch` are above that node already.
        """
        prove = self.proof if on_batch else self.upstream
        return self._by_step(step, goal, prove) if step.is_sufficient else None

    def may_know_match(self, relation: Relation, term: Term) -> bool:
        """A quick look: whether the node's tests, or its own rows, say anything of such a match."""
        stated = (t for _, fact in self._stated(relation.id) for t in fact.terms)
        known = {relation.id, *(found.node for found in subqueries(*stated))}
        return any(found.node in known for found in subqueries(term))

    def _by_step(
        self, step: Step, goal: Goal, prove: Callable[[Goal], Proof | None]
    ) -> Proof | None:
        proofs = []
        for branch in step.branches:
            if (found := prove(branch.goal)) is None:
                return None
            proofs.append(found)
        place = goal.place
        first = proofs[0] if proofs else Proof(place=place, note=step.note)
        discarded_by = next(filter(None, (found.discarded_by for found in proofs)), None)
        if isinstance(place, (Filter, Join)) and _discards(place, goal.rule):
            discarded_by = place
        cites = frozenset().union(*(found.cites for found in proofs))
        rests_on = frozenset(filter(None, [step.rests_on])).union(*(p.rests_on for p in proofs))
        return Proof(cites, first.place, first.note, discarded_by, rests_on)

    def at_edge(self, goal: Goal) -> Proof | None:
        """A proof from the tests on the goal's own node alone."""
        place, rule = goal
        stated = self._stated(place.id) if isinstance(place, Relation) else ()
        if not stated:
            return None
        if isinstance(rule, KeyRule):
            keys = ((test, fact) for test, fact in stated if isinstance(fact, KeyRule))
            if found := next(filter(None, (self._by_key(goal, rule, *key) for key in keys)), None):
                return found
        rows = [(test, fact.terms) for test, fact in stated if isinstance(fact, RowRule)]
        terms = rule.guard if isinstance(rule, KeyRule) else rule.terms
        terms += _not_its_own_match(place.id, terms, self._dialect)
        used = refute(terms, [fact for _, fact in rows], self._dialect)
        return Proof(frozenset(rows[index][0] for index in used), place) if used else None

    def _by_key(self, goal: Goal, rule: KeyRule, test: str, fact: KeyRule) -> Proof | None:
        """If `a` is unique, so is `(a, b)`, provided that the test on `a` covers the same rows."""
        known = [*rule.key, *fixed_by(rule.guard)]
        if not all(determines(known, term, self._dialect) for term in fact.key):
            return None
        cites, rests_on = {test}, frozenset[str]()
        for term in fact.guard:
            found = self.always(Goal(goal.place, RowRule((), rule.guard)), term)
            if found is None:
                return None
            cites, rests_on = cites | found.cites, rests_on | found.rests_on
        return Proof(frozenset(cites), goal.place, rests_on=rests_on)

    def always(self, rows: Goal, term: Term, *, looks_upstream: bool = True) -> Proof | None:
        """Why a term is TRUE on every row that makes all the terms of a row rule TRUE."""
        if term in rows.rule.terms:
            return Proof()
        otherwise = RowRule((not_true(term, self._dialect),), rows.rule.terms)
        return self.of_raw_goal(Goal(rows.place, otherwise), looks_upstream=looks_upstream)

    def of_raw_goal(self, goal: Goal, *, looks_upstream: bool = True) -> Proof | None:
        """Like `proof`, for a goal whose rule is not yet in normal form."""
        prove = self.proof if looks_upstream else self._without_upstream
        return self._by_step(self._pushdown.normalised(goal), goal, prove)

    def _without_upstream(self, goal: Goal) -> Proof | None:
        place = goal.place
        is_own_match = isinstance(place, Relation) and self._matches_itself(place, goal.rule)
        return Proof(place=place) if is_own_match else self.at_edge(goal)

    def _matches_itself(self, relation: Relation, rule: Rule) -> bool:
        """A row cannot lack a match in its own table if it is one."""
        own = _not_its_own_match(relation.id, rule.terms, self._dialect)
        if not own or isinstance(rule, KeyRule):
            return False
        both = simplify(RowRule((*rule.violation, *own), rule.guard), self._dialect)
        return both is None or refute(both.terms, (), self._dialect) is not None


def _not_its_own_match(node: str, terms: Terms, dialect: Dialect) -> Terms:
    """What is true of a row that has no match in its own table."""
    missing = (term.args[0] for term in terms if isinstance(term, Call) and term.op == "Not")
    return tuple(
        not_true(opened(match, ROW), dialect)
        for match in missing
        if isinstance(match, Exists) and (match.node, match.at_least) == (node, 1)
    )


def _discards(axiom: Filter | Join, rule: Rule) -> bool:
    """Whether the filter's or join's condition reads a column that a row rule tests."""
    if isinstance(rule, KeyRule) or (isinstance(axiom, Join) and axiom.kind in ("left", "full")):
        return False
    condition = axiom.on if isinstance(axiom, Join) else axiom.predicate
    return not condition.columns.isdisjoint(all_of(rule.violation).columns)
