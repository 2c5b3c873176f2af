"""From each failure to its causes, and from those to the causes that failures share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

from msgspec.structs import replace

from dbt_bcp.checks.handlers import MASKED
from dbt_bcp.checks.stored_models import is_stored, tables_and_views
from dbt_bcp.errors import QueryError
from dbt_bcp.project.project import Project
from dbt_bcp.tracing.causes import Finding, Findings
from dbt_bcp.tracing.limits import Limits
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.plan_sql import select_sql
from dbt_bcp.tracing.probe import MOST_VALUES, Probe
from dbt_bcp.tracing.raising import raising_rows
from dbt_bcp.tracing.suspects import Suspects
from dbt_bcp.tracing.trace import UNEXPLAINED, trace
from dbt_bcp.tracing.warehouse import StuckError, Warehouse
from dbt_bcp.why_results import Cause, Failure


def inquire(
    project: Project,
    asked: Mapping[str, str | None],
    warehouse: Warehouse,
    windows: Mapping[str, str] | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[list[Failure], list[Cause]]:
    """`asked` has the unique_ids of tests and models, each with the error that it raised, if any.

    Returns the failures in that order, and their causes, those of most failures first.
    """
    warehouse = cache(warehouse)
    graph = LiveGraph(project, warehouse, as_compiled=asked.keys())
    inquiry = _Inquiry(graph, warehouse, windows or {})
    failures: list[Failure] = []
    for unique_id, error in asked.items():
        progress(len(failures), len(asked))
        failures.append(inquiry.failure(unique_id, error))
    progress(len(asked), len(asked))
    return failures, inquiry.shared_causes()


class _Inquiry:
    def __init__(self, graph: LiveGraph, warehouse: Warehouse, windows: Mapping[str, str]) -> None:
        self._graph, self._project, self._warehouse = graph, graph.project, warehouse
        self._limits = Limits(graph, warehouse)
        self._findings = Findings(graph, warehouse, self._limits, windows)
        self._found: list[Finding] = []

    def failure(self, unique_id: str, error: str | None) -> Failure:
        """Whatever goes wrong here is part of this failure's answer, and of no other's."""
        failure = Failure(unique_id=unique_id, name=self._project.label(unique_id))
        found: list[Finding] = []
        try:
            resource = self._project.tests.get(unique_id) or self._project.nodes[unique_id]
            if resource.compiled_code and unique_id in self._project.tests:
                try:
                    failure, error = self._rerun(failure), None
                except QueryError as refusal:
                    error = str(refusal)
            if error is not None:
                failure = replace(failure, raised=self._limits.discreet(unique_id, error))
            if not resource.compiled_code:
                raise StuckError("dbt did not compile it")
            if failure.count != 0:
                found.extend(self._causes(failure))
                if not found:
                    raise StuckError(_NO_RISK if failure.count is None else UNEXPLAINED)
        except (StuckError, QueryError) as obstacle:
            failure = replace(failure, stopped=self._findings.excuse(unique_id, obstacle))
        explaining = (f._replace(cause=replace(f.cause, explains=(unique_id,))) for f in found)
        found = self._findings.merged(explaining)
        self._found += found
        return replace(failure, causes=tuple(finding.cause for finding in found))

    def shared_causes(self) -> list[Cause]:
        causes = (finding.cause for finding in self._findings.merged(self._found))
        return sorted(_with_same_rows_merged(causes), key=lambda cause: -len(cause.explains))

    def _rerun(self, failure: Failure) -> Failure:
        unique_id = failure.unique_id
        sql = self._project.tests[unique_id].compiled_code or ""
        self._limits.allow(self._project.parents(unique_id))
        count, size = self._findings.count(sql), self._limits.sample(unique_id)
        first = select_sql(self._graph.dialect, "*", f"(\n{sql}\n) failing", limit=size)
        return replace(
            failure,
            count=count,
            rows=self._findings.sample(unique_id, first) if count and size else (),
        )

    def _causes(self, failure: Failure) -> Iterator[Finding]:
        unique_id = failure.unique_id
        probe = Probe(
            self._graph, self._warehouse, self._limits, (failure.count or 0) > MOST_VALUES
        )
        if failure.count is None:
            starts: Iterable[Suspects] = self._raising(unique_id, probe)
        else:
            starts = map(Suspects, filter(None, [self._graph.relation(unique_id).root]))
        for rows in starts:
            yield from trace(rows, probe, self._findings)

    def _raising(self, unique_id: str, probe: Probe) -> Iterator[Suspects]:
        """A view's error shows only in what reads it, which need not read the column at fault."""
        project = self._project
        above = tables_and_views(project, project.parents(unique_id))
        views = [node for node in above if not is_stored(project, node)]
        for node in (*views, unique_id):
            path = [each for each in (unique_id, node) if each in project.nodes]
            for rows in raising_rows(node, probe):
                yield replace(rows, path=tuple(dict.fromkeys(path)))


_NO_RISK = "no cast or division in it fails on any row"


def _with_same_rows_merged(causes: Iterable[Cause]) -> Iterator[Cause]:
    """A doubled customer fails one test as a repeat, and another as part of a sum."""
    groups: dict[object, list[Cause]] = {}
    for cause in causes:
        is_shown = cause.count == len(cause.rows) and not any(
            MASKED in row.values() for row in cause.rows
        )
        rows = frozenset(tuple(row.items()) for row in cause.rows) if is_shown else cause.query
        groups.setdefault((cause.node, cause.stopped, rows), []).append(cause)
    for group in groups.values():
        yield replace(
            group[0],
            reason="; ".join(dict.fromkeys(cause.reason for cause in group)),
            path=tuple(dict.fromkeys(label for cause in group for label in cause.path)),
            is_superset=all(cause.is_superset for cause in group),
            is_sampled=any(cause.is_sampled for cause in group),
            explains=tuple(dict.fromkeys(test for cause in group for test in cause.explains)),
        )
