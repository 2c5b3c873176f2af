"""The tests whose status a branch makes worse, found by propagating them in both states."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from dbt_bcp.evolution.results import SimulationFindings
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import outcomes
from dbt_bcp.propagation.results import Outcome
from dbt_bcp.propagation.runner import Means
from dbt_bcp.state_diff.changes import Guarantee
from dbt_bcp.state_diff.compare import Difference

_CANNOT_FAIL = ("proven", "covered")


def head_outcomes(difference: Difference, means: Means) -> dict[str, Outcome]:
    """Of the tests on or below a change."""
    return _outcomes(difference.head, {change.unique_id for change in difference.changes}, means)


def without_proven(
    simulation: SimulationFindings, head: Mapping[str, Outcome]
) -> SimulationFindings:
    """A test that the SQL guarantees passes, whatever values it reads."""
    proven = {uid for uid, outcome in head.items() if outcome.status == "proven"}
    kept = (
        i for i in simulation.impacts if i.code != "test_may_differ" or i.unique_id not in proven
    )
    return replace(simulation, impacts=tuple(kept))


def worsened(
    difference: Difference, head: Mapping[str, Outcome], broken: Collection[str], means: Means
) -> list[Guarantee]:
    """The tests that can newly fail, or newly cannot pass.

    A test on or below a `broken` node does not run, so that it can fail is left out.
    """
    project = difference.head.project
    changed = {change.unique_id: change.name for change in difference.changes}
    predecessors = {difference.predecessors.get(uid, uid) for uid in changed}
    was = _outcomes(difference.base, predecessors, means)
    was = {difference.tests.get(uid, uid): outcome for uid, outcome in was.items()}
    found = []
    for uid, now in head.items():
        before, test = was.get(uid), project.tests.get(uid)
        is_lost = before and before.status in _CANNOT_FAIL and now.status not in _CANNOT_FAIL
        is_new = now.status == "contradiction" and not (before and before.status == now.status)
        above = project.ancestors(*now.nodes).union(now.nodes)
        if is_new or (is_lost and uid not in broken and above.isdisjoint(broken)):
            guarantee = Guarantee(
                unique_id=uid,
                name=now.name,
                file=test.path if test and not project.is_installed(test.package) else None,
                was=before.status if before else None,
                was_because=before.reason if before else None,
                status=now.status,
                reason=now.reason,
                causes=tuple(name for node, name in changed.items() if node in above),
            )
            found.append(guarantee)
    return found


def _outcomes(graph: Graph, changed: Collection[str], means: Means) -> dict[str, Outcome]:
    if not changed:
        return {}
    project = graph.project
    below = project.descendants(*changed).union(changed)
    return {outcome.unique_id: outcome for outcome in outcomes(graph, below, means)}
