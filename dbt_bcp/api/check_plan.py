"""Which rules a `check` runs, and what each one protects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from dbt_bcp.api.options import selection
from dbt_bcp.check_results import RuleResult
from dbt_bcp.checks.handlers import check_names, handlers_for
from dbt_bcp.checks.jobs import Check, nodes_read
from dbt_bcp.checks.stored_models import stored_models
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import runs_read
from dbt_bcp.project.project import Project, reach
from dbt_bcp.project.selection import select_nodes
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Options, Outcome, Propagation
from dbt_bcp.propagation.runner import Means
from dbt_bcp.rules.rule import KeyRule
from dbt_bcp.store.records import StoredAnalysis, StoredEdge, StoredNode, StoredRule, StoredStatus


class CheckPlan(Struct, frozen=True, kw_only=True):
    """The checks to run, and all that is known of their results before dbt starts."""

    checks: tuple[Check, ...]
    results: tuple[RuleResult, ...]  # each an error, until the warehouse says otherwise
    unchecked: tuple[str, ...]  # names of the tests that can fail though every check passes
    analysis: StoredAnalysis


def plan_checks(
    graph: Graph, options: Options, means: Means, select: list[str], exclude: list[str]
) -> CheckPlan:
    """Selectors choose among the rules of the whole project, so that a rule keeps its history."""
    project = graph.project
    check_names(project)
    propagation = propagate(graph, options, means)
    everything = generated_tests(project, propagation)
    tests = _chosen(project, everything, select, exclude)
    outcomes = {outcome.unique_id: outcome for outcome in propagation.outcomes}
    return CheckPlan(
        checks=tuple(_check(project, test) for test in tests),
        results=tuple(_unanswered(project, test, outcomes) for test in tests),
        unchecked=tuple(sorted(o.name for o in outcomes.values() if _is_left_to_dbt(o))),
        analysis=_as_stored(project, propagation, everything),
    )


def _check(project: Project, test: RenderedTest) -> Check:
    read = nodes_read(test.derived)
    runs = runs_read(*test.derived.rule.terms)
    return Check(
        name=test.name,
        derived=test.derived,
        handlers=handlers_for(project, test.node, test.derived.severity, read, runs),
        stored=stored_models(project, map(project.nodes.__getitem__, read)),
    )


def _chosen(
    project: Project, tests: Sequence[RenderedTest], select: list[str], exclude: list[str]
) -> list[RenderedTest]:
    """A selector finds a rule by its name, by its table, or by the tests that it stands for."""
    names = {test.name for test in tests}

    def matches(selectors: list[str]) -> set[str]:
        others = [word for word in selectors if word not in names]
        found = names.intersection(selectors)
        if others:
            found.update(selection(project, others, ()) or (), _nodes(project, others))
        return found

    def is_in(found: set[str], test: RenderedTest, wholly: bool) -> bool:
        origins = {*test.derived.origins, *test.derived.catches}
        by_origin = origins <= found if wholly else bool(origins & found)
        return by_origin or test.name in found or test.node.unique_id in found

    wanted, unwanted = matches(select), matches(exclude)
    chosen = [
        test
        for test in tests
        if (not select or is_in(wanted, test, wholly=False))
        and not is_in(unwanted, test, wholly=True)
    ]
    if not chosen and (select or exclude):
        raise BcpError("No derived rule is selected. `dbt-bcp propagate` lists the rules.")
    return chosen


def _nodes(project: Project, selectors: list[str]) -> set[str]:
    found = set[str]()
    for word in selectors:
        with suppress(BcpError):  # it names a constraint or a configured rule, and no node
            found |= select_nodes(project, [word])
    return found


def _unanswered(
    project: Project, test: RenderedTest, outcomes: Mapping[str, Outcome]
) -> RuleResult:
    derived = test.derived
    origins = (outcomes.get(origin) for origin in (*derived.origins, *derived.catches))
    models = {node for origin in origins if origin for node in origin.nodes}
    below = reach(models, project.dependents)
    return RuleResult(
        name=test.name,
        node=derived.node,
        label=test.node.label,
        rule=test.words,
        severity=derived.severity,
        status="error",
        is_key=isinstance(derived.rule, KeyRule),
        row_window=derived.window,
        tests=tuple(dict.fromkeys((*test.stamp.origins, *test.stamp.catches))),
        models=tuple(sorted(project.nodes[node].label for node in models)),
        exposures=tuple(sorted(e.name for e in project.exposures.values() if e.unique_id in below)),
    )


def _is_left_to_dbt(outcome: Outcome) -> bool:
    """Whether a test can still fail when every derived rule passes."""
    is_settled = outcome.is_sufficient or outcome.status == "proven"
    return bool(outcome.cites or outcome.rests_on) or not is_settled


def _as_stored(
    project: Project, propagation: Propagation, tests: Sequence[RenderedTest]
) -> StoredAnalysis:
    nodes = [project.nodes[unique_id] for unique_id in sorted(project.nodes)]
    return StoredAnalysis(
        project=project.name,
        nodes=tuple(
            StoredNode(unique_id=n.unique_id, label=n.label, resource_type=n.resource_type)
            for n in nodes
        ),
        edges=tuple(
            StoredEdge(parent=parent, child=node.unique_id)
            for node in nodes
            for parent in sorted(project.parents(node.unique_id))
        ),
        rules=tuple(
            StoredRule(
                name=test.name,
                node=test.derived.node,
                rule=test.words,
                severity=test.derived.severity,
                strength=test.derived.strength,
                origins=test.derived.origins,
                sql=test.sql,
            )
            for test in tests
        ),
        statuses=tuple(
            StoredStatus(unique_id=o.unique_id, name=o.name, status=o.status, reason=o.reason)
            for o in sorted(propagation.outcomes, key=lambda outcome: outcome.unique_id)
        ),
    )
