"""Pushing a project's tests back to its sources."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.findings import findings_of
from dbt_bcp.api.means import means_for
from dbt_bcp.api.options import Selectors, options_for, selection, words
from dbt_bcp.api.skippable import skippable_once_written
from dbt_bcp.edits.files import FileEdit
from dbt_bcp.edits.generated_tests.generate import generated_tests
from dbt_bcp.edits.generated_tests.left_alone import left_alone
from dbt_bcp.edits.generated_tests.outdated import refuse_outdated
from dbt_bcp.edits.generated_tests.stamp import stamp_in
from dbt_bcp.edits.generated_tests.writes import plan_writes
from dbt_bcp.edits.generated_tests.yaml_form import yaml_of
from dbt_bcp.edits.patches import unified_diff
from dbt_bcp.edits.transaction import apply_edits, recover
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.nodes import Severity
from dbt_bcp.project.parse_cache import force_full_parse
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.propagate import propagate as derive
from dbt_bcp.propagation.results import Progress, Propagation, StopAt
from dbt_bcp.reports.outline import Format, rendered
from dbt_bcp.reports.propagate.as_json import as_json
from dbt_bcp.reports.propagate.findings import FileChange, Files, GeneratedTest
from dbt_bcp.reports.propagate.outline import outline
from dbt_bcp.reports.text import listed
from dbt_bcp.rules.origins import key_origins, origins


class PropagationResult:
    """What became of each test, and the tests to generate. Only `write` changes a file."""

    def __init__(
        self,
        project: Project,
        propagation: Propagation,
        only: frozenset[str] | None,
        own_files: bool | None = None,
    ) -> None:
        """`only` has the origins that `select` and `exclude` chose. Other origins' tests stay."""
        self._project, self._propagation = project, propagation
        self._generated = [
            test
            for test in generated_tests(project, propagation, own_files)
            if only is None or not only.isdisjoint((*test.derived.origins, *test.derived.catches))
        ]
        outcomes = tuple(o for o in propagation.outcomes if only is None or o.unique_id in only)
        # A selected key is spoken for even if it is not propagated, so that its tests go.
        keys = [key for key in key_origins(project) if only is None or key.unique_id in only]
        names = {outcome.name for outcome in outcomes} | {key.name for key in keys}
        self._owned = None if only is None else frozenset(names)
        keyed = {node for key in keys for node in key.subjects}
        unique_keys = tuple(key for key in propagation.unique_keys if key.node in keyed)
        propagation = structs.replace(propagation, outcomes=outcomes, unique_keys=unique_keys)
        self._findings = findings = findings_of(project, propagation, self._generated)
        self._files: Files | None = None
        self.tests = findings.tests
        self.generated = findings.generated
        self.contradictions = findings.contradictions
        self.redundant = findings.redundant
        self.unique_keys = findings.unique_keys
        self.scans = findings.scans
        self.opaque = findings.opaque
        self.doubts = findings.doubts

    def changes(self) -> tuple[FileChange, ...]:
        """What `write` would do to the files as they are now."""
        return file_changes(self._edits())

    def is_up_to_date(self) -> bool:
        return not self.changes()

    def diff(self) -> str:
        """The same as a patch, for `git apply` in the project's folder."""
        return unified_diff(self._edits(), self._root)

    def write(self) -> tuple[FileChange, ...]:
        """Bring the generated tests up to date, in all files or none. Refuses an old manifest."""
        if self._project.root:
            recover(self._project.root)
        refuse_outdated(self._project, self._nodes_read(), is_whole=self._owned is None)
        if edits := self._edits():
            force_full_parse(self._project)
        apply_edits(edits, self._root)
        self._files = Files(file_changes(edits), is_written=True)
        return self._files.changes

    def report(self, format: Format = "text", *, verbose: bool = False) -> str:
        """What the command prints. It names the files that were last compared or written."""
        if format == "json":
            return as_json(self._findings, self._files)
        skippable = skippable_once_written(self._project, self.tests, self._generated)
        return rendered(outline(self._findings, skippable, self._files, verbose), format)

    @property
    def _root(self) -> Path:
        assert self._project.root is not None  # or no edits could have been planned
        return self._project.root

    def _edits(self) -> tuple[FileEdit, ...]:
        # Without its SQL a test derives less, and a write would remove what it had derived.
        if missing := sorted(self._uncompiled()):
            raise BcpError(
                f"{self._project.manifest_path} has no compiled SQL for {listed(missing, 3)}, so "
                "the generated tests cannot be compared or written. Run `dbt compile` without "
                "--select, or select here only tests that were compiled with all their ancestors."
            )
        edits = plan_writes(self._project, self._generated, self._owned, left_alone(self.tests))
        self._files = Files(file_changes(edits), is_written=False)
        return edits

    def _nodes_read(self) -> set[str]:
        project, needed = self._project, set[str]()
        for outcome in self.tests:
            needed.update(outcome.nodes, project.parents(outcome.unique_id))
        return needed | project.ancestors(*needed)

    def _uncompiled(self) -> Iterator[str]:
        project = self._project
        for outcome in self.tests:
            test = project.tests.get(outcome.unique_id)
            if test and test.compiled_code is None and outcome.status == "unsupported":
                yield test.name
        for unique_id in self._nodes_read():
            node = project.nodes[unique_id]
            if node.raw_code and node.compiled_code is None and not node.is_raw:
                yield node.label


def propagate(
    analysis: Analysis,
    *,
    select: Selectors | None = None,
    exclude: Selectors | None = None,
    stop_at: StopAt | None = None,
    severity: Severity | None = None,
    only_new: bool | None = None,
    strict: bool | None = None,
    unique_keys: bool | None = None,
    own_files: bool | None = None,
    cache: bool = False,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> PropagationResult:
    """Derive the earliest tests. An option left at None takes its value from `dbt_bcp.yml`.

    With `select` or `exclude`, what was generated for other tests is left as it is. With `cache`,
    results are kept in `target/` for the next run. A large project is shared among all cores, or as
    many as `threads`. `progress` is told of each test that is done.
    """

    def work(graph: Graph) -> PropagationResult:
        project = graph.project
        selected = selection(project, select, exclude)
        is_partial = bool(words(select or ()) or words(exclude or ()))
        run = _with_sharing_origins(project, selected) if selected and is_partial else selected
        options = options_for(project, run, stop_at, severity, only_new, strict, unique_keys)
        with means_for(project, cache, threads, progress, is_whole=not is_partial) as means:
            propagation = derive(graph, options, means, judges_keys=True)
        return PropagationResult(project, propagation, selected if is_partial else None, own_files)

    return analysis._run(work)


class Preview(Struct, frozen=True):
    """A generated test, and the text that `write` would put in its file."""

    test: GeneratedTest
    text: str  # YAML as it would stand under its table, or a singular test's SQL


def previews(result: PropagationResult, names: Collection[str]) -> tuple[Preview, ...]:
    return tuple(
        Preview(test, yaml_of(form, result._project))
        for test, form in zip(result.generated, result._generated, strict=True)
        if test.name in names
    )


def _with_sharing_origins(project: Project, selected: frozenset[str]) -> frozenset[str]:
    """Origins that share a generated test are minimised together, as when it was written."""
    ids = defaultdict(list)
    for origin in (*origins(project), *key_origins(project)):
        ids[origin.name].append(origin.unique_id)
    found = set(selected)
    for test in project.tests.values():
        if stamp := stamp_in({"tags": list(test.tags), "meta": test.meta}):
            sharing = [i for name in (*stamp.origins, *stamp.catches) for i in ids[name]]
            if not selected.isdisjoint(sharing):
                found.update(sharing)
    return frozenset(found)


def file_changes(edits: Iterable[FileEdit]) -> tuple[FileChange, ...]:
    def kind(edit: FileEdit) -> Literal["create", "update", "delete"]:
        if edit.before is None:
            return "create"
        return "delete" if edit.after is None else "update"

    return tuple(FileChange(path=edit.path.as_posix(), change=kind(edit)) for edit in edits)
