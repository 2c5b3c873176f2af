"""What a difference does to the tests: the two papers' results, side by side."""

from __future__ import annotations

from collections.abc import Collection

from dbt_bcp.api.options import options_for, selection
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.graph.graph import Graph
from dbt_bcp.propagation.propagate import outcomes, propagate
from dbt_bcp.propagation.results import OriginOutcome
from dbt_bcp.reports.impact.words import Guarantee
from dbt_bcp.state_diff.compare import Difference

_CANNOT_FAIL = ("proven", "covered")


def worsened(difference: Difference, broken: Collection[str]) -> list[Guarantee]:
    """The tests that can newly fail, or newly cannot pass. A broken one loses nothing more."""
    project = difference.head.project
    changed = {change.unique_id: change.name for change in difference.changes}
    was = _outcomes(difference.base, {difference.predecessors.get(uid, uid) for uid in changed})
    was = {difference.tests.get(uid, uid): outcome for uid, outcome in was.items()}
    found = []
    for uid, now in _outcomes(difference.head, changed).items():
        before, test = was.get(uid), project.tests.get(uid)
        is_lost = before and before.status in _CANNOT_FAIL and now.status not in _CANNOT_FAIL
        is_new = now.status == "contradiction" and not (before and before.status == now.status)
        above = project.ancestors(*now.subjects).union(now.subjects)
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


def newly_stale(difference: Difference) -> list[str]:
    """The generated tests that are missing or left over, and were not in the base."""
    states = difference.base, difference.head
    if not all(any(test.is_generated for test in state.project.tests.values()) for state in states):
        return []  # the project keeps none, or has only begun or ceased to
    after = _stale(difference.head)
    return sorted({name for name, _ in after - _stale(difference.base)}) if after else []


def _outcomes(graph: Graph, changed: Collection[str]) -> dict[str, OriginOutcome]:
    project = graph.project
    below = project.descendants(*changed).union(changed)
    found = outcomes(graph, lambda o: not below.isdisjoint((o.unique_id, *o.subjects)))
    return {outcome.unique_id: outcome for outcome in found}


def _stale(graph: Graph) -> set[tuple[str, str]]:
    """A generated test's name holds a digest of its rule, so the manifest alone tells."""
    project = graph.project
    options = options_for(project, selection(project, None, None), None, None, None, None)
    wanted = generated_tests(project, propagate(graph, options))
    written = {
        (test.name, str(test.severity)) for test in project.tests.values() if test.is_generated
    }
    return written ^ {(test.name, test.stamp.severity) for test in wanted}
