"""Gives one origin (a test, constraint or configured rule) its status and its upstream rules.

1. Prove that the origin cannot fail, from the SQL and the existing tests.
2. Otherwise trace its rules to their earliest points. If that goes over budget, it is `kept`.
3. Unless the data alone decides it, try to prove a contradiction.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, cached_property

from msgspec.structs import replace

from dbt_bcp.errors import BUGS, raise_if_asked
from dbt_bcp.graph.axioms import Relation
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.incremental.full_runs import full_runs
from dbt_bcp.graph.terms import Unknown, Variable, all_of, nodes_searched, walk
from dbt_bcp.propagation import reasons
from dbt_bcp.propagation.doubts import with_vars
from dbt_bcp.propagation.earliest import OVER_BUDGET, Trace
from dbt_bcp.propagation.minimising import with_guards_joined
from dbt_bcp.propagation.origin_goals import OriginGoal
from dbt_bcp.propagation.placing import Placement, node_of, placement, stops, visits
from dbt_bcp.propagation.proofs import Proof
from dbt_bcp.propagation.reason_codes import Reason
from dbt_bcp.propagation.results import (
    DerivedRule,
    KeyVerdict,
    Options,
    OriginResult,
    Outcome,
    Status,
    stop_of,
)
from dbt_bcp.propagation.schema_tests.statuses import SchemaTests
from dbt_bcp.propagation.sites import TestSites
from dbt_bcp.propagation.steps.step import Goal
from dbt_bcp.propagation.unique_keys import verdict
from dbt_bcp.propagation.walks import Walks
from dbt_bcp.rules.implication import implies
from dbt_bcp.rules.origins import Origin, is_ignored, key_origins, origins
from dbt_bcp.rules.rule import RowRule
from dbt_bcp.rules.schema_rules import is_schema_test

_NOT_UNDERSTOOD = Reason("unsupported_sql", "the SQL above it has a shape that is not understood")


class Propagator:
    """Works out one origin at a time. Its result does not depend on the origins before it."""

    def __init__(self, graph: Graph, options: Options) -> None:
        self.graph, self.project, self.options = full_runs(graph), graph.project, options
        self._compiled = graph
        self.origins = origins(graph.project)
        self.keys = key_origins(graph.project)
        self.by_id = {origin.unique_id: origin for origin in (*self.origins, *self.keys)}
        self.names = {unique_id: origin.name for unique_id, origin in self.by_id.items()}
        self._walks = Walks(self.graph, TestSites(graph.project, options), self.origins)
        self.pushdown, self.origin_goals = self._walks.pushdown, self._walks.origin_goals
        self._ancestors = cache(self.project.ancestors)

    @cached_property
    def _walks_among_models(self) -> Walks:
        """For rules that end on a model: each EXISTS goes no further upstream than the models."""
        sites = TestSites(self.project, self.options, reads_sources=False)
        return Walks(self.graph, sites, self.origins)

    @cached_property
    def _schema_tests(self) -> SchemaTests:
        return SchemaTests(self._compiled, self.pushdown.sites, self.origins, _outcome)

    def result(self, origin: Origin) -> OriginResult:
        try:
            return self._result(origin)
        except BUGS as error:  # one odd model must not cost a project all its results
            raise_if_asked(error)
            return OriginResult(_outcome(origin, "kept", _NOT_UNDERSTOOD))

    def _result(self, origin: Origin) -> OriginResult:
        if reason := self._reason_to_stay(origin):
            return OriginResult(_outcome(origin, "kept", reason))
        if is_schema_test(origin.test) and origin.test.subject in origin.subjects:
            return self._schema_tests.result(origin)
        self._walks.free_memory()
        stated = self.origin_goals.of(origin)
        if stated.unsupported:
            return OriginResult(_outcome(origin, "unsupported", stated.unsupported))
        return self._propagated(origin, stated)

    def verdict(self, key: Origin) -> KeyVerdict:
        self._walks.free_memory()
        return verdict(key, self._walks, self.by_id)

    def prove(self, goal: Goal) -> Proof | None:
        """Why a goal cannot be violated, given the SQL and the tests."""
        return self._walks.prove(goal)

    def is_inductive(self, unique_id: str) -> bool:
        """Whether a test's pass is all that a proof by induction needs of its own node's rows."""

        def follow() -> bool:
            steps = [self.origin_goals.of(self.by_id[unique_id]).step]
            for _ in ("to the table", "to its run"):
                if not all(step.is_exact for step in steps):
                    return False
                goals = [branch.goal for step in steps for branch in step.branches]
                parts = (part for goal in goals for term in goal.rule.terms for part in walk(term))
                if any(isinstance(part, (Unknown, Variable)) for part in parts):
                    return False  # tomorrow it may be another rule
                steps = [step for goal in goals for step in self.pushdown.steps(goal)]
            return bool(steps) and not any(step.assumes_more for step in steps)

        return bool(self._walks.within_budget(follow))

    def trace(self, origin: Origin) -> Trace | None:
        """What becomes of the origin's rules upstream. None if every attempt is over budget."""
        first = self._walks.trace(origin)
        if first is None or not any(_is_beside_a_source(trace) for trace, _ in visits(first)):
            return first
        walks = self._walks_among_models
        walks.free_memory()
        second = None if walks.origin_goals.of(origin).unsupported else walks.trace(origin)
        return max(second, first, key=_merit) if second and second.tables else first

    def _reason_to_stay(self, origin: Origin) -> Reason | None:
        subjects = [self.project.nodes[uid] for uid in origin.subjects]
        if is_ignored(origin, self.project):
            return Reason("opted_out", "it has opted out")
        if origin.kind == "rule" or not subjects:
            return None
        if all(node.is_raw for node in subjects):
            return Reason("at_source", f"it is at {subjects[0].label} already")
        if origin.varies:
            return Reason("varies_by_run", origin.varies)
        if origin.test.has_threshold:
            words = "it has a threshold, and a count of rows does not carry upstream"
            return Reason("threshold", words)
        return None

    def _propagated(self, origin: Origin, stated: OriginGoal) -> OriginResult:
        if proof := self._walks.proof(origin):
            return self._proven(origin, proof)
        if (root := self.trace(origin)) is None:
            return OriginResult(_outcome(origin, "kept", OVER_BUDGET))
        result = self._moved(origin, root)
        if stated.whole is None or self._is_up_to_the_data(root):
            return result
        if proof := self._walks.contradiction(stated.whole):
            reason = reasons.contradiction(proof, self.project, self.names)
            outcome = _outcome(origin, "contradiction", reason, proof.cites)
            return OriginResult(self._resting_on(outcome, proof.rests_on))
        return result

    def _is_up_to_the_data(self, root: Trace) -> bool:
        """Whether a rule gets to a source with nothing else said of its columns on the way.

        Then it is no contradiction, which is far cheaper to see here than to fail to prove.
        """
        reaches_a_source = False
        for trace, _ in visits(root):
            place, rule = trace.goal
            others = [*rule.guard]
            if _is_raw(trace):
                reaches_a_source = True
                facts = self.origin_goals.facts_at(place.id)
                others += [term for _, fact in facts for term in fact.terms]
            if isinstance(rule, RowRule):
                bound = all_of(term for term in others if not term.exists_count).columns
                if not rule.violation or not bound.isdisjoint(all_of(rule.violation).columns):
                    return False
        return reaches_a_source

    def _proven(self, origin: Origin, proof: Proof) -> OriginResult:
        status: Status = "covered" if proof.cites else "proven"
        reason = Reason("cannot_fail", reasons.proof(proof, self.project, self.names))
        where = node_of(proof.place) if proof.place else ""
        crossed = (where,) if where in self.project.nodes else ()
        outcome = _outcome(origin, status, reason, proof.cites)
        return OriginResult(
            self._resting_on(outcome, proof.rests_on), (), with_vars(self.graph, crossed)
        )

    def _resting_on(self, outcome: Outcome, nodes: frozenset[str]) -> Outcome:
        """A test is not redundant while its last pass is part of the argument."""
        if not nodes or outcome.code is None:
            return outcome
        reason = reasons.resting_on(Reason(outcome.code, outcome.reason), nodes, self.project)
        return replace(outcome, reason=reason.words, rests_on=(*sorted(nodes),), is_redundant=False)

    def _moved(self, origin: Origin, root: Trace) -> OriginResult:
        """The result that a trace gives: `moved`, `partial` or `kept`, unless it needs no test."""
        found = visits(root)
        stopped = [stop for trace, _ in found for stop in stops(trace, self.pushdown)]
        cites = {test for trace, _ in found for test in trace.cites}
        placements, is_complete, warnings = [], root.is_complete, set[str]()
        for trace, path in found:
            if trace.is_tested:
                placed = placement(trace, path, self.pushdown)
                if warning := self._warning_that_states(origin, placed):
                    warnings.add(warning)
                    continue
                objection = self._objection(origin, placed)
                placements += [] if objection else [placed]
                if loss := objection or placed.left_out:
                    is_complete = False
                    stopped.append(stop_of(placed.node, "test", loss))
        rests_on = frozenset(uid for trace, _ in found if is_complete for uid in trace.rests_on)
        cites |= warnings
        if is_complete and not placements:
            return self._proven(origin, Proof(frozenset(cites), rests_on=rests_on))
        placements = with_guards_joined(placements, self.graph.dialect)
        rules = tuple(self._derived(origin, placed) for placed in placements)
        # A configured rule is no dbt test, so what cannot move is tested where it stands.
        stays = [p for p in placements if origin.kind == "rule" and p.node in origin.subjects]
        is_exact = is_complete and not stays and all(p.path.is_necessary for p in placements)
        # A test on stored rows is still in time if it guards the batch of a later table.
        is_exact &= bool(rests_on) or reasons.once_stored(placements, stopped) is None
        is_as_severe = all(rule.severity == origin.severity for rule in rules)
        is_as_severe &= not origin.may_be_error
        status: Status = "moved" if is_exact else "partial" if stays != placements else "kept"
        reason = reasons.movement(status, is_complete, placements, stopped, self.project)
        outcome = replace(
            _outcome(origin, status, reason, cites if placements else ()),
            stops=tuple(dict.fromkeys(stopped)),
            is_sufficient=is_complete,
            is_redundant=is_exact and is_as_severe and origin.is_run_by_dbt,
        )
        outcome = self._resting_on(outcome, rests_on)
        passed = dict.fromkeys(node_of(trace.goal.place) for trace, _ in found if trace.upstream)
        own = [origin.unique_id] if self.origin_goals.of(origin).is_compiled else []
        crossed = (*own, *(uid for uid in passed if uid in self.project.nodes))
        return OriginResult(outcome, rules, with_vars(self.graph, crossed if rules else ()))

    def _warning_that_states(self, origin: Origin, placed: Placement) -> str | None:
        """A test that only warns gives no facts, but a second warning would add nothing."""
        if origin.severity != "warn" or origin.may_be_error or placed.left_out:
            return None
        for other, rule in self.origin_goals.rules_on_table(placed.node):
            is_alike = all_of(rule.terms).columns <= all_of(placed.rule.terms).columns
            is_other_test = other.kind == "test" and other != origin
            if is_other_test and is_alike and implies(rule, placed.rule, self.graph.dialect):
                return other.unique_id
        return None

    def _objection(self, origin: Origin, placed: Placement) -> Reason | None:
        """Why this rule must not become a test at this node, if so."""
        if self.options.only_new and self._is_repeat(origin, placed):
            return Reason("only_new", "a test there would only repeat this one")
        for read in nodes_searched(*placed.rule.terms):
            if not self._is_before(read, origin.subjects) and origin.kind != "rule":
                words = f"a test there would have to wait for {self.project.label(read)}"
                return Reason("runs_too_late", words)
        return None

    def _is_before(self, node: str, subjects: tuple[str, ...]) -> bool:
        """Whether a test that reads this node can run before the tested nodes are all built."""
        if self.project.nodes[node].is_raw:
            return True
        return not all(uid == node or uid in self._ancestors(node) for uid in subjects)

    def _is_repeat(self, origin: Origin, placed: Placement) -> bool:
        is_staging = all(map(self.pushdown.sites.is_staging, origin.subjects))
        return origin.kind == "test" and is_staging and self.project.nodes[placed.node].is_raw

    def _derived(self, origin: Origin, placed: Placement) -> DerivedRule:
        is_error = origin.severity == self.options.severity == "error" and placed.path.is_necessary
        return DerivedRule(
            node=placed.node,
            rule=placed.rule,
            severity="error" if is_error else "warn",
            strength=placed.path.strength,
            origins=(origin.unique_id,),
            assumes=tuple(sorted(placed.path.assumes)),
            is_repeat=self._is_repeat(origin, placed),
            window=self.pushdown.sites.window(placed.node),
        )


def _is_beside_a_source(trace: Trace) -> bool:
    """Whether a rule could not be tested on a model, because its EXISTS reads a source."""
    return not _is_raw(trace) and any(stop.code == "not_rebuilt_yet" for stop in trace.stops)


def _merit(root: Trace) -> tuple[bool, int]:
    return root.is_complete, sum(trace.is_tested and _is_raw(trace) for trace, _ in visits(root))


def _is_raw(trace: Trace) -> bool:
    return isinstance(trace.goal.place, Relation) and trace.goal.place.root is None


def _outcome(origin: Origin, status: Status, reason: Reason, cites: Iterable[str] = ()) -> Outcome:
    cannot_fail = status in ("proven", "covered")
    return Outcome(
        unique_id=origin.unique_id,
        name=origin.name,
        nodes=origin.subjects,
        severity=origin.severity,
        status=status,
        reason=reason.words,
        code=reason.code,
        cites=tuple(sorted(cites)),
        stops=(),
        caught_by=(),
        is_sufficient=cannot_fail,
        is_redundant=cannot_fail and origin.is_run_by_dbt,
    )
