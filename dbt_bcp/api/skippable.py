"""Which tests can be skipped, for `skip`, the pull-request gate and any other report."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

from msgspec.structs import replace

from dbt_bcp.api.options import options_for, selection
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.edits.generated_tests.in_force import faults, weakened, where_written
from dbt_bcp.edits.generated_tests.left_alone import left_alone
from dbt_bcp.edits.generated_tests.rendered_test import RenderedTest
from dbt_bcp.edits.generated_tests.writes import plan_writes
from dbt_bcp.edits.skip_tags import current_tags, project_yaml
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.graph.graph import Graph
from dbt_bcp.graph.terms import nodes_searched
from dbt_bcp.project.nodes import SKIP_TAG
from dbt_bcp.project.project import Project
from dbt_bcp.project.run_results import RunResults
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Outcome, Propagation
from dbt_bcp.propagation.runner import PLAINLY, Means
from dbt_bcp.skipping.decide import decide
from dbt_bcp.skipping.results import Catcher, Decisions, MustRun


def skippable_tests(
    graph: Graph,
    propagation: Propagation,
    run: RunResults | None = None,
    *,
    reads_files: bool = True,
) -> Decisions:
    """Which tests need not run, as the files are now, and why each other test must.

    Without a project's folder, or unless it `reads_files`, it goes by the manifest alone.
    """
    project = graph.project
    tests, pending = generated_tests(project, propagation, own_files=False), None
    if reads_files := reads_files and project.root is not None:
        tests = where_written(project, tests)
        pending = plan_writes(project, tests, None, left_alone(propagation.outcomes))
    catchers = catchers_of(project, tests, faults(project, tests, pending))
    tags = tags_of(project, reads_files=reads_files)
    return decide(graph, propagation.outcomes, catchers, run or RunResults(), tags)


def skippable_once_written(
    project: Project, outcomes: Iterable[Outcome], tests: Sequence[RenderedTest]
) -> Set[str]:
    """Leaves out the tests that rest on the last run, of which nothing is known here."""
    sure = [replace(o, status="kept", is_sufficient=False) if o.rests_on else o for o in outcomes]
    catchers = catchers_of(project, tests, weakened(project, tests) if project.root else {})
    return decide(Graph(project), sure, catchers, RunResults(), {}).skippable.keys()


def wrongly_skipped(graph: Graph, means: Means = PLAINLY) -> dict[str, MustRun]:
    """The tests that a manifest shows to be tagged, and that can fail unseen."""
    project = graph.project
    if not (tagged := [uid for uid, test in project.tests.items() if SKIP_TAG in test.tags]):
        return {}
    propagation = propagate(graph, options_for(project, selection(project)), means, surveys=False)
    must_run = skippable_tests(graph, propagation, reads_files=False).must_run
    return {uid: must_run[uid] for uid in sorted(tagged) if uid in must_run}


def tags_of(project: Project, *, reads_files: bool = True) -> dict[str, frozenset[str]]:
    if reads_files and project.root:
        return current_tags(project, project_yaml(Workspace(project)))
    return {uid: frozenset(test.tags) for uid, test in project.tests.items()}


def catchers_of(
    project: Project, tests: Sequence[RenderedTest], faulty: dict[str, str]
) -> dict[str, list[Catcher]]:
    """For each origin, the generated tests that state or imply its rules."""
    ids = {test.name: uid for uid, test in project.tests.items() if test.is_generated}
    found = defaultdict(list)
    for test in tests:
        derived = test.derived
        catcher = Catcher(
            name=test.name,
            unique_id=ids.get(test.name),
            severity=derived.severity,
            reads=(derived.node, *nodes_searched(*derived.rule.terms)),
            fault=faulty.get(test.name),
        )
        for origin in (*derived.origins, *derived.catches):
            found[origin].append(catcher)
    return found
