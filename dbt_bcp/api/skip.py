"""Finding the tests that need not run, and tagging them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.means import means_for
from dbt_bcp.api.options import options_for, selection
from dbt_bcp.api.propagate import PropagationResult
from dbt_bcp.api.skippable import skippable_tests, tags_of
from dbt_bcp.edits import skip_tags
from dbt_bcp.edits.generated_tests.outdated import refuse_outdated
from dbt_bcp.edits.transaction import apply_edits, recover
from dbt_bcp.edits.workspace import Workspace
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import SKIP_TAG
from dbt_bcp.project.project import Project
from dbt_bcp.project.run_results import RunResults, load_run_results
from dbt_bcp.propagation.propagate import propagate
from dbt_bcp.propagation.results import Progress, Propagation
from dbt_bcp.reports.outline import Format
from dbt_bcp.reports.skip import NeededTest, Saving, SkipFindings, SkippableTest, report
from dbt_bcp.reports.text import listed
from dbt_bcp.skipping.costs import cost_of
from dbt_bcp.skipping.results import Decisions
from dbt_bcp.skipping.selectors import selection_of


class SkipResult:
    """The tests that need not run. Only `write` changes a file."""

    def __init__(self, graph: Graph, propagation: Propagation, run: RunResults) -> None:
        self._project, self._propagation, self._run = graph.project, propagation, run
        self._decisions = skippable_tests(graph, propagation, run)
        self._findings = _findings(self._project, propagation, self._decisions, run)
        self._is_written = False

    @property
    def saving(self) -> Saving:
        return self._findings.saving

    @property
    def tests(self) -> tuple[SkippableTest, ...]:
        """Those that can be skipped, the dearest first."""
        return self._findings.tests

    @property
    def held_back(self) -> tuple[NeededTest, ...]:
        """Those that are `proven`, `covered` or `moved`, and must run all the same."""
        return self._findings.held_back

    def to_restore(self) -> tuple[NeededTest, ...]:
        """The tagged tests that can fail unseen. Refuses an old or partial manifest."""
        self._refuse_outdated("the tags cannot be checked")
        return self._findings.restore

    def selection(self) -> str:
        """The skippable tests, for dbt's `--exclude`. Refuses an old or partial manifest."""
        self._refuse_outdated("no test is listed")
        return self._findings.selection

    def write(self) -> bool:
        """Tag just the skippable tests in `dbt_project.yml`. Returns whether that changed it."""
        project, files = self._project, Workspace(self._project)
        assert project.root is not None  # or there would be no workspace
        recover(project.root)
        self._refuse_outdated("nothing was written")
        wanted: dict[skip_tags.Fqn, list[str]] = defaultdict(lambda: [SKIP_TAG])
        for uid, test in self._decisions.skippable.items():
            wanted[project.tests[uid].fqn] += filter(None, [test.pass_tag])
        skip_tags.keep_compiled_copy(project, files)
        skip_tags.set_tags(files, project, wanted)
        apply_edits(edits := files.edits(), project.root)
        self._findings = _findings(project, self._propagation, self._decisions, self._run)
        self._is_written = bool(edits)
        return self._is_written

    def report(self, format: Format = "text", *, verbose: bool = False) -> str:
        """What the command prints."""
        return report(self._findings, format, self._is_written, verbose)

    def _refuse_outdated(self, consequence: str) -> None:
        project = self._project
        if words := _lacks_sql(project, self._propagation, consequence):
            raise BcpError(words)
        if project.root:
            refuse_outdated(project, _tested(project), is_whole=True, consequence=consequence)


def skip(
    analysis: Analysis,
    *,
    run_results: str | Path | None = None,
    cache: bool = False,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> SkipResult:
    """Find the tests that need not run, with the options of `propagate` in `dbt_bcp.yml`.

    `run_results` defaults to the `run_results.json` beside the manifest, if there is one.
    """

    def work(graph: Graph) -> SkipResult:
        project = graph.project
        run = load_run_results(project, run_results)
        options = options_for(project, selection(project))
        with means_for(project, cache, threads, progress) as means:
            propagation = propagate(graph, options, means, surveys=False)
        return SkipResult(graph, propagation, run)

    return analysis._run(work)


def skip_findings(analysis: Analysis, result: PropagationResult) -> SkipFindings:
    """What `skip` finds, for a caller that has propagated all the tests already."""

    def work(graph: Graph) -> SkipFindings:
        propagation = replace(result._propagation, doubts=())  # the caller has those too
        return SkipResult(graph, propagation, load_run_results(graph.project))._findings

    return analysis._run(work)


def _tested(project: Project) -> set[str]:
    """The nodes that any test reads, directly or not."""
    read = {uid for test in project.tests for uid in project.parents(test)}
    return read | project.ancestors(*read)


def _lacks_sql(project: Project, propagation: Propagation, consequence: str) -> str | None:
    """As after a build with `--exclude`, which compiles only what it runs."""
    code = [project.nodes[uid] for uid in _tested(project) if not project.nodes[uid].is_raw]
    missing = [node.label for node in code if node.raw_code and node.compiled_code is None]
    unread = (o.unique_id for o in propagation.outcomes if o.status == "unsupported")
    tests = filter(None, map(project.tests.get, unread))
    missing += [test.name for test in tests if test.compiled_code is None]
    if not missing:
        return None
    return (
        f"{project.manifest_path} has no compiled SQL for {listed(sorted(missing), 3)}, so "
        f"{consequence}. Run `dbt compile` without --select or --exclude. That replaces "
        "run_results.json, so keep a copy of that for this command."
    )


def _findings(
    project: Project, propagation: Propagation, decisions: Decisions, run: RunResults
) -> SkipFindings:
    tagged = {uid for uid, tags in tags_of(project).items() if SKIP_TAG in tags}
    tests = [
        SkippableTest(
            unique_id=uid,
            name=project.tests[uid].name,
            status=each.status,
            reason=each.reason,
            relies_on=tuple(catcher.name for catcher in each.relies_on),
            rests_on=each.rests_on,
            is_tagged=uid in tagged,
            **cost_of(uid, project, run)._asdict(),
        )
        for uid, each in decisions.skippable.items()
    ]
    tests.sort(key=lambda test: (-(test.seconds or 0), -(test.bytes or 0), test.name))

    def needed(uids: Iterable[str]) -> tuple[NeededTest, ...]:
        return tuple(
            NeededTest(
                unique_id=uid,
                name=(test := project.tests[uid]).name,
                code=decisions.must_run[uid].code,
                reason=decisions.must_run[uid].reason,
                file=skip_tags.tagged_in(test, project),
            )
            for uid in sorted(uids)
        )

    held = {uid for uid, why in decisions.must_run.items() if why.code != "can_fail"}
    unjudged = _lacks_sql(project, propagation, "the tags cannot be checked") if tagged else None
    return SkipFindings(
        saving=_saving(tests, project, decisions, run),
        tests=tuple(tests),
        restore=() if unjudged else needed(tagged & decisions.must_run.keys()),
        held_back=needed(held - tagged),
        unused_tags=_unused_tags(project),
        selection=selection_of(project.tests[uid] for uid in decisions.skippable),
        doubts=(*filter(None, [unjudged]), *propagation.doubts),
    )


def _saving(
    tests: list[SkippableTest], project: Project, decisions: Decisions, run: RunResults
) -> Saving:
    times = [test.seconds for test in tests if test.seconds is not None]
    sizes = [test.bytes for test in tests if test.bytes is not None]
    everything = (cost_of(uid, project, run).seconds or 0 for uid in project.tests)
    parsed = {test.name for test in project.tests.values() if test.is_generated}
    return Saving(
        queries=len(tests),
        of_queries=len(project.tests) + len(decisions.generated - parsed),
        generated=len(decisions.generated | parsed),
        seconds=round(sum(times), 3) if times else None,
        of_seconds=round(sum(everything), 3) if times else None,
        timed=len(times),
        bytes=sum(sizes) if sizes else None,
        sized=len(sizes),
    )


def _unused_tags(project: Project) -> tuple[str, ...]:
    if project.root is None:
        return ()
    used = {test.fqn[:end] for test in project.tests.values() for end in range(len(test.fqn) + 1)}
    paths = skip_tags.tagged_paths(skip_tags.project_yaml(Workspace(project)))
    return tuple(sorted(".".join(path) for path in paths - used))
