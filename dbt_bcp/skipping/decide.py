"""From each test's status to a set of tests that can all be skipped together.

    not_null_fct_id    covered by   not_null_stg_id    moved to   bcp_orders_id_not_null

Both of the user's tests can go, and each relies on the generated one: a test's grounds are followed
until they reach tests that run. Each of those must be as severe, and must stop the same models.
Running more tests never loses anything, so any part of the set can be skipped too.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import DataTest
from dbt_bcp.project.project import Project, reach
from dbt_bcp.project.run_results import RunResults
from dbt_bcp.propagation.reasons import abridged
from dbt_bcp.propagation.results import Outcome
from dbt_bcp.propagation.twins import same_table
from dbt_bcp.rules.by_target import has_varying_severity
from dbt_bcp.rules.origins import origins
from dbt_bcp.skipping.induction import Induction
from dbt_bcp.skipping.results import Catcher, Decisions, MustRun, Skippable
from dbt_bcp.skipping.selectors import Selectors

_CONSTRAINTS_PACKAGE = "dbt_constraints"
_MAKE_CONSTRAINTS = ("unique", "not_null", "relationships", "unique_combination_of_columns")


def decide(
    graph: Graph,
    outcomes: Iterable[Outcome],
    generated: Mapping[str, Sequence[Catcher]],
    run: RunResults,
    tags: Mapping[str, Collection[str]],
) -> Decisions:
    """`generated` has the generated tests that catch each origin, and `tags` each test's tags."""
    project = graph.project
    decider = _Decider(project, outcomes, generated, Induction(graph, run, tags))
    found = {uid: decider.decision(uid) for uid in sorted(project.tests)}
    candidates = {uid: each for uid, each in found.items() if isinstance(each, Skippable)}
    selectors = Selectors(project)
    for uid in candidates:
        fqn, others = project.tests[uid].fqn, selectors.matches(project.tests[uid])
        if rival := min(
            (o for o in others if o not in candidates or project.by_id[o].fqn != fqn), default=None
        ):
            found[uid] = MustRun("shares_a_name", f"dbt would take its name for {rival} too")
    return Decisions(
        {uid: each for uid, each in found.items() if isinstance(each, Skippable)},
        {uid: each for uid, each in found.items() if isinstance(each, MustRun)},
        frozenset(test.name for tests in generated.values() for test in tests if not test.fault),
    )


class _Decider:
    def __init__(
        self,
        project: Project,
        outcomes: Iterable[Outcome],
        generated: Mapping[str, Sequence[Catcher]],
        induction: Induction,
    ) -> None:
        self._project, self._generated, self._induction = project, generated, induction
        self._outcomes = {o.unique_id: o for o in outcomes if o.unique_id in project.tests}
        self._origins = {origin.unique_id: origin for origin in origins(project)}
        self._packages = {macro.package for macro in project.macros.values()}
        self._descendants = cache(project.descendants)
        self.decision = cache(self._decision)

    def _decision(self, uid: str) -> Skippable | MustRun:
        test = self._project.tests.get(uid)
        if (outcome := self._outcomes.get(uid)) is None or test is None:
            is_generated = test and test.is_generated
            words = "it is a generated test" if is_generated else "dbt_bcp.yml does not select it"
            return MustRun("can_fail", words)
        if not _claims_all(outcome):
            return MustRun("can_fail", f"it can fail ({outcome.status}: {outcome.reason})")
        if use := self._other_use(test):
            return MustRun("has_other_use", use)
        if uid in reach([uid], self._cites):
            return MustRun("circular", "the tests that cover it are covered by it in turn")

        relies_on, rests_on = [*self._generated.get(uid, ())], {*outcome.rests_on}
        for cited in outcome.cites:
            if isinstance(ground := self.decision(cited), Skippable):
                relies_on += ground.relies_on
                rests_on.update(ground.rests_on)
            else:
                relies_on.append(self._catcher(cited))
        relies_on = sorted({*relies_on}, key=lambda each: (each.name, each.unique_id or ""))
        objections = (self._why_no_stand_in(each, test, outcome.rests_on) for each in relies_on)
        if objection := next(filter(None, objections), None):
            return objection
        if outcome.rests_on and (objection := self._induction.objection(outcome, relies_on)):
            return objection
        return Skippable(
            unique_id=uid,
            status=outcome.status,
            reason=outcome.reason,
            relies_on=tuple(relies_on),
            rests_on=tuple(sorted(rests_on)),
            pass_tag=self._induction.tag(test) if outcome.rests_on else None,
        )

    def _cites(self, uid: str) -> tuple[str, ...]:
        outcome = self._outcomes.get(uid)
        return outcome.cites if outcome and _claims_all(outcome) else ()

    def _catcher(self, uid: str) -> Catcher:
        origin = self._origins[uid]
        reads = tuple(node for node in origin.test.depends_on if node in self._project.nodes)
        return Catcher(name=origin.name, unique_id=uid, severity=origin.severity, reads=reads)

    def _other_use(self, test: DataTest) -> str | None:
        if test.stores_failures:
            return "it stores its failures, in a table that others may read"
        is_read = test.namespace == _CONSTRAINTS_PACKAGE or test.generic in _MAKE_CONSTRAINTS
        if is_read and _CONSTRAINTS_PACKAGE in self._packages:
            return f"{_CONSTRAINTS_PACKAGE} makes a constraint of it only when it passes"
        return None

    def _why_no_stand_in(
        self, catcher: Catcher, test: DataTest, stored: Collection[str]
    ) -> MustRun | None:
        """A bad row must stay out of the `stored` tables too, where no later test would see it."""
        name, project = catcher.name, self._project
        if catcher.fault:
            return MustRun("not_written", f"the generated test {name} {catcher.fault}")
        may_be_error = test.severity == "error" or has_varying_severity(test, project)
        if catcher.severity == "warn" and (may_be_error or stored):
            return MustRun("less_severe", f"{name}, which would catch its failures, only warns")
        if words := self._why_out_of_order(catcher, test):
            return MustRun("stops_less", f"{name}, which would catch its failures, {words}")
        needed = self._stopped_by(project.parents(test.unique_id)).union(stored)
        if missed := needed - self._stopped_by(catcher.reads):
            models = abridged(map(project.label, missed))
            words = f"{name}, which would catch its failures, does not stop {models}"
            return MustRun("stops_less", words)
        return None

    def _why_out_of_order(self, catcher: Catcher, test: DataTest) -> str | None:
        """dbt does not know that a seed and a source, or two sources, are one table."""
        project = self._project
        for node in catcher.reads:
            first, *twins = same_table(node, project)
            if first != node and project.nodes[first].resource_type == "seed":
                return f"may run before dbt has loaded the seed {project.label(first)}"
            if twins and node not in project.ancestors(test.unique_id):
                return f"is on {project.label(node)}, which dbt does not know to be upstream"
        return None

    def _stopped_by(self, parents: Sequence[str]) -> frozenset[str]:
        """`dbt build` holds back only what descends from all of a test's parents."""
        below = frozenset.intersection(*map(self._descendants, parents)) if parents else ()
        nodes = self._project.nodes
        return frozenset(uid for uid in below if nodes[uid].materialized != "ephemeral")


def _claims_all(outcome: Outcome) -> bool:
    return outcome.is_sufficient and outcome.status in ("proven", "covered", "moved")
