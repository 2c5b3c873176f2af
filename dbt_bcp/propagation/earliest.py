"""Moves a rule upstream as far as it goes. The result is a DAG, which equal rules share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from dbt_bcp.graph.axioms import Relation
from dbt_bcp.propagation.budget import Memo
from dbt_bcp.propagation.guard_pruning import (
    unguarded,
    without_known_matches,
    without_known_presence,
)
from dbt_bcp.propagation.next_run import whenever_built, why_not_before, with_stored_tables_guarded
from dbt_bcp.propagation.proofs import Facts, Proof
from dbt_bcp.propagation.pushdown import Pushdown
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.steps.step import Branch, Goal, Step
from dbt_bcp.propagation.stored_models import why_not_together
from dbt_bcp.propagation.writable import why_not_writable, why_too_long
from dbt_bcp.rules.evaluation_order import can_raise
from dbt_bcp.rules.rule import Rule

OVER_BUDGET = Reason("too_complex", "following it upstream takes more steps than a test is allowed")
_TOO_MANY_PATHS = Reason(
    "too_complex", "too many paths lead further upstream, each with a rule of its own"
)
_ONLY_FOR_PROOFS = Reason("unsupported_sql", "what it asks of the input may be more than it needs")


@dataclass(frozen=True, eq=False)
class Trace:
    """What became of one goal: the traces of its branches, and whether it is tested or proven."""

    goal: Goal
    upstream: tuple[tuple[Branch, Trace], ...] = ()
    proof: Proof | None = None
    is_tested: bool = False  # this is an earliest point
    is_sufficient: bool = True  # nothing was lost in the step from here
    stops: tuple[Reason, ...] = ()  # why some of it goes no further
    assumes: frozenset[str] = frozenset()  # the tests that let it do without a guard here
    induction: str | None = None  # the node whose stored rows the step from here takes to pass

    # Summaries of all that lies upstream, this goal included.
    is_complete: bool = False  # every violation is caught, or cannot happen
    tables: frozenset[str] = frozenset()  # the nodes on which a rule is tested

    @property
    def cites(self) -> frozenset[str]:
        return self.assumes | self.proof.cites if self.proof else self.assumes

    @property
    def rests_on(self) -> frozenset[str]:
        own = frozenset([self.induction] if self.induction and self.is_complete else ())
        return own | self.proof.rests_on if self.proof else own


class Tracer:
    """Follows a goal's necessary branches upstream, and tests it where it can go no further.

    With a `reach`, a rule passes through only that many models in a row, and is tested at the next.
    Of the huge tables, its tests may scan only those that are `scanned` already.
    """

    def __init__(
        self,
        pushdown: Pushdown,
        facts: Facts,
        unguarded_facts: Facts,
        scanned: frozenset[str],
        reach: int | None = None,
    ) -> None:
        self._scanned = scanned
        self._pushdown, self._is_strict = pushdown, pushdown.sites.options.strict
        self._facts, self._unguarded_facts = facts, unguarded_facts
        self.trace = Memo(pushdown.budget, self._trace).get
        self._beyond = self if reach is None else None
        if reach:
            self._beyond = Tracer(pushdown, facts, unguarded_facts, scanned, reach - 1)

    def origin(self, step: Step, goal: Goal, is_tested_there: bool) -> Trace:
        """The trace of an origin. A test cannot cover itself, nor move to where it stands."""
        if is_tested_there:
            return self._along(step, goal, self.upstream, self._facts.upstream)
        return self._along(step, goal, self.trace, self._facts.proof)

    def _trace(self, goal: Goal) -> Trace:
        return self._at_edge(goal) if isinstance(goal.place, Relation) else self.upstream(goal)

    def upstream(self, goal: Goal) -> Trace:
        """The best of the goal's steps. The goal itself is not offered as a place to test."""
        best = Trace(goal)
        for number, step in enumerate(self._pushdown.steps(goal)):
            trace = self._along(step, goal, self.trace, self._facts.proof)
            if not trace.is_complete and (proof := self._facts.upstream(goal)):
                return Trace(goal, proof=proof, is_complete=True)
            if number == 0 or _merit(trace) > _merit(best):
                best = trace
            if best.is_complete:
                break
        return best

    def _at_edge(self, goal: Goal) -> Trace:
        if proof := self._facts.proof(goal):
            return Trace(goal, proof=proof, is_complete=True)
        goal, assumes = self._pruned(goal, self._facts, looks_upstream=False)
        if self._beyond is not None:
            trace = self._beyond.upstream(goal)
        else:
            is_raw = isinstance(goal.place, Relation) and goal.place.root is None
            trace = Trace(goal, stops=() if is_raw else (_TOO_MANY_PATHS,))
        if trace.is_complete:
            return replace(trace, assumes=trace.assumes | assumes) if assumes else trace
        # The rule ends here, so look upstream for tests that make parts of its guard needless.
        goal, more = self._pruned(goal, self._unguarded_facts, looks_upstream=True)
        trace = replace(trace, goal=goal, assumes=trace.assumes | assumes | more)
        why_not_testable = self._why_not_testable(goal.place.id, goal.rule)
        if why_not_testable is not None:
            return replace(trace, stops=(*trace.stops, why_not_testable))
        tables = trace.tables | {goal.place.id}
        return replace(trace, is_tested=True, is_complete=True, tables=tables)

    def _why_not_testable(self, node: str, rule: Rule) -> Reason | None:
        sites, project = self._pushdown.sites, self._pushdown.graph.project
        rule = unguarded(rule, self._pushdown.dialect) if self._is_strict else rule
        timely = whenever_built(rule)
        if isinstance(timely, Reason):
            return timely
        return (
            sites.why_not_testable(node)
            or why_not_writable(
                node, with_stored_tables_guarded(timely), project, sites.window(node)
            )
            or why_not_together(node, rule, project)
            or why_not_before(rule, project)
            or sites.huge_tables.why_not_scanned(node, rule, self._scanned)
            or why_too_long(timely, project, self._pushdown.functions)
        )

    def _pruned(
        self, goal: Goal, facts: Facts, looks_upstream: bool
    ) -> tuple[Goal, frozenset[str]]:
        dialect = self._pushdown.dialect
        goal, matched = without_known_matches(goal, facts, dialect, looks_upstream=looks_upstream)
        goal, present = without_known_presence(goal, facts)
        return goal, matched | present

    def _along(
        self,
        step: Step,
        goal: Goal,
        follow: Callable[[Goal], Trace],
        prove: Callable[[Goal], Proof | None],
    ) -> Trace:
        upstream: list[tuple[Branch, Trace]] = []
        stops = [step.gap] if step.gap else []
        branches, assumes = _given_premises(step, prove)
        tables, most = frozenset[str](), self._pushdown.graph.project.config.propagate.max_tables
        for branch in branches:
            if branch.role != "necessary" and (proof := prove(branch.goal)):
                upstream.append((branch, Trace(branch.goal, proof=proof, is_complete=True)))
            elif self._follows(branch):
                upstream.append((branch, trace := follow(branch.goal)))
                if len(tables := tables | trace.tables) > most:
                    return Trace(goal, stops=(_too_many_tables(most),))
            else:
                stops.append(branch.loss or _ONLY_FOR_PROOFS)
        is_complete = not stops and all(trace.is_complete for _, trace in upstream)
        return Trace(
            goal,
            tuple(upstream),
            Proof(place=goal.place, note=step.note) if is_complete and not upstream else None,
            is_sufficient=not stops,
            stops=tuple(dict.fromkeys(stops)),
            assumes=assumes,
            induction=step.rests_on,
            is_complete=is_complete,
            tables=tables,
        )

    def _follows(self, branch: Branch) -> bool:
        if branch.role == "sufficient":
            # The guard that was lost may have been what protected a cast.
            terms, dialect = branch.goal.rule.terms, self._pushdown.dialect
            return self._is_strict and not any(can_raise(term, dialect) for term in terms)
        return branch.role != "proof"


def _given_premises(
    step: Step, prove: Callable[[Goal], Proof | None]
) -> tuple[tuple[Branch, ...], frozenset[str]]:
    """The step's branches, as strong as its premises leave them, and the tests that show those."""
    cites = frozenset[str]()
    for premise in step.premises:
        proof = prove(premise.goal)
        if proof is None or proof.rests_on:  # no alarm may rest on an earlier run
            weaker = (branch.weakened("sufficient", premise.loss) for branch in step.branches)
            return tuple(weaker), frozenset()
        cites |= proof.cites
    return step.branches, cites


def _too_many_tables(most: int) -> Reason:
    words = f"it would take tests on over {most} tables; raise `max_tables` in dbt_bcp.yml for that"
    return Reason("too_many_tables", words)


def _merit(trace: Trace) -> tuple[bool, bool]:
    return trace.is_complete, bool(trace.tables)
