"""From each failure to its causes, and from those to the causes that failures share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache

from msgspec.structs import replace
from sqlglot.errors import SqlglotError

from dbt_bcp.checks.handlers import MASKED
from dbt_bcp.checks.stored_models import tables_and_views
from dbt_bcp.errors import BUGS, RAISE_INTERNAL_ERRORS, QueryError
from dbt_bcp.project.nodes import DataTest, Node
from dbt_bcp.project.project import Project
from dbt_bcp.tracing.causes import Finding, Findings
from dbt_bcp.tracing.fail_calc import counted_rows, failing_rows
from dbt_bcp.tracing.limits import Limits
from dbt_bcp.tracing.live_graph import LiveGraph
from dbt_bcp.tracing.plan_sql import select_sql
from dbt_bcp.tracing.probe import MOST_VALUES, Probe
from dbt_bcp.tracing.raising import raising_rows
from dbt_bcp.tracing.trace import UNEXPLAINED, trace_all
from dbt_bcp.tracing.warehouse import StuckError, Warehouse
from dbt_bcp.why_results import Cause, Failure

REFUSED = "the warehouse refuses its SQL before it reads any row"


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
    inquiry = _Inquiry(graph, warehouse, Limits(graph, warehouse, asked), windows or {})
    failures: list[Failure] = []
    for unique_id, error in asked.items():
        progress(len(failures), len(asked))
        failures.append(inquiry.failure(unique_id, error))
    progress(len(asked), len(asked))
    return failures, inquiry.shared_causes()


class _Inquiry:
    def __init__(
        self, graph: LiveGraph, warehouse: Warehouse, limits: Limits, windows: Mapping[str, str]
    ) -> None:
        self._graph, self._project, self._warehouse = graph, graph.project, warehouse
        self._limits, self._findings = limits, Findings(graph, warehouse, limits, windows)
        self._found: list[Finding] = []

    def failure(self, unique_id: str, error: str | None) -> Failure:
        """Whatever goes wrong here is part of this failure's answer, and of no other's."""
        failure = Failure(unique_id=unique_id, name=self._project.label(unique_id))
        found: list[Finding] = []
        try:
            test = self._project.tests.get(unique_id)
            if test and test.compiled_code:
                try:
                    failure, error = self._rerun(failure, test), None
                except QueryError as refusal:
                    error = str(refusal)
            if error is not None:
                read = tables_and_views(self._project, self._project.parents(unique_id))
                failure = replace(failure, raised=self._limits.discreet(error, [unique_id, *read]))
            if failure.count != 0:
                found.extend(self._causes(failure, test or self._project.nodes[unique_id]))
                if not found:
                    raise StuckError(UNEXPLAINED)
        except (StuckError, QueryError) as obstacle:
            failure = replace(failure, stopped=self._findings.excuse(obstacle, unique_id))
        except (*BUGS, SqlglotError) as bug:
            if os.environ.get(RAISE_INTERNAL_ERRORS):
                raise
            words = f"a bug in dbt-bcp ({type(bug).__name__}). {RAISE_INTERNAL_ERRORS}=1 shows it"
            failure = replace(failure, stopped=words)
        explaining = (f._replace(cause=replace(f.cause, explains=(unique_id,))) for f in found)
        found = self._findings.merged(explaining)
        self._found += found
        return replace(failure, causes=tuple(finding.cause for finding in found))

    def shared_causes(self) -> list[Cause]:
        causes = (finding.cause for finding in self._findings.merged(self._found))
        return sorted(_with_same_rows_merged(causes), key=lambda cause: -len(cause.explains))

    def _rerun(self, failure: Failure, test: DataTest) -> Failure:
        dialect, table = self._graph.dialect, f"(\n{test.compiled_code}\n) failing"
        self._limits.allow(self._project.parents(test.unique_id))
        if test.fail_calc:
            fails = f"case when ({test.fail_calc}\n) <> 0 then 1 else 0 end as fails"
            if not any(row[0] for row in self._warehouse(select_sql(dialect, fails, table))[1]):
                return replace(failure, count=0)
        counted = counted_rows(test.fail_calc, dialect)
        where = [counted.sql(dialect.sqlglot)] if counted else []
        count = self._findings.count(table, where)
        failure = replace(failure, count=count)
        if count and (size := self._limits.sample(test.unique_id)):
            first = select_sql(dialect, "*", table, where, limit=size)
            with suppress(QueryError):  # it may read a view's column that dbt's count does not
                return replace(failure, rows=self._findings.sample(test.unique_id, first))
        return failure

    def _causes(self, failure: Failure, resource: Node | DataTest) -> Iterator[Finding]:
        graph, unique_id = self._graph, failure.unique_id
        if not resource.compiled_code:
            raise StuckError("dbt did not compile it")
        probe = Probe(graph, self._warehouse, self._limits, (failure.count or 0) > MOST_VALUES)
        root = graph.relation(unique_id).root
        assert root is not None
        if isinstance(resource, DataTest) and failure.count is not None:
            counted = counted_rows(resource.fail_calc, graph.dialect)
            starts = [failing_rows(root, graph.condition(counted, unique_id) if counted else None)]
        else:
            self._require_valid_sql(resource)
            starts = raising_rows(unique_id, probe)
        return trace_all(starts, probe, self._findings)

    def _require_valid_sql(self, resource: Node | DataTest) -> None:
        if isinstance(resource, Node) and resource.language != "sql":
            raise StuckError("it is a Python model")
        try:
            self._warehouse(f"select * from (\n{resource.compiled_code}\n) refused where 1 = 0")
        except QueryError:
            raise StuckError(REFUSED) from None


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
