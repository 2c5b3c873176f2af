"""Pushing a project's tests back to its sources."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.findings import findings_of
from dbt_bcp.edits.files import FileEdit, apply_edits, unified_diff
from dbt_bcp.edits.generated import generated_tests, plan_writes
from dbt_bcp.errors import BcpError
from dbt_bcp.project.nodes import Severity
from dbt_bcp.project.project import Project
from dbt_bcp.project.selection import select_tests
from dbt_bcp.propagation.results import Options, Propagation
from dbt_bcp.reports.propagation import FileChange, GeneratedTest, Opaque, Outcome, Scan
from dbt_bcp.reports.propagation_json import as_json
from dbt_bcp.stack import with_deep_stack

StopAt = Literal["sources", "staging"]


class PropagationResult:
    """What became of each test, and the tests to generate. Only `write` changes a file."""

    def __init__(
        self, project: Project, propagation: Propagation, owned: frozenset[str] | None
    ) -> None:
        self._project, self._owned = project, owned
        self._generated = generated_tests(project, propagation)
        self._findings = findings_of(project, propagation, self._generated)

    @property
    def tests(self) -> tuple[Outcome, ...]:
        """One outcome for each selected test, model constraint and configured rule."""
        return self._findings.tests

    @property
    def generated(self) -> tuple[GeneratedTest, ...]:
        return self._findings.generated

    @property
    def contradictions(self) -> tuple[Outcome, ...]:
        return self._findings.contradictions

    def write(self) -> tuple[FileChange, ...]:
        """Bring the generated tests up to date, in all files or none. Returns what changed."""
        edits = self._edits()
        apply_edits(edits, self._root)
        return _changes(edits)

    def changes(self) -> tuple[FileChange, ...]:
        return _changes(self._edits())

    def diff(self) -> str:
        return unified_diff(self._edits(), self._root)

    def json(self, files=None) -> str:
        return as_json(self._findings, files)

    @property
    def _root(self) -> Path:
        assert self._project.root
        return self._project.root

    def _edits(self) -> tuple[FileEdit, ...]:
        return plan_writes(self._project, self._generated, self._owned)


def propagate(
    analysis: Analysis,
    *,
    select: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    stop_at: StopAt | None = None,
    severity: Severity | None = None,
    only_new: bool | None = None,
    strict: bool | None = None,
) -> PropagationResult:
    from dbt_bcp.propagation.propagate import propagate as derive

    options = Options(
        stop_at=stop_at or "sources",
        severity=severity or "error",
        only_new=bool(only_new),
        strict=bool(strict),
    )
    return analysis._run(
        lambda graph: PropagationResult(graph.project, derive(graph, options), None)
    )


def _changes(edits: Iterable[FileEdit]) -> tuple[FileChange, ...]:
    return tuple(
        FileChange(
            path=edit.path.as_posix(),
            change="create"
            if edit.before is None
            else "delete"
            if edit.after is None
            else "update",
        )
        for edit in edits
    )
