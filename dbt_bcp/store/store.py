"""The store. Each method is one short connection, and safe beside other threads and processes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import msgspec
from duckdb import DuckDBPyConnection as Connection
from msgspec.structs import replace

from dbt_bcp.check_results import (
    CheckRun,
    CheckStatus,
    RecordedRow,
    RuleHistory,
    RuleResult,
    SampleRow,
)
from dbt_bcp.errors import BcpError
from dbt_bcp.store import histories, records, traces
from dbt_bcp.store.database import Database
from dbt_bcp.store.records import (
    CountedRun,
    MarkedResult,
    Page,
    Standing,
    StoredAnalysis,
    StoredFailure,
    StoredScenario,
)
from dbt_bcp.store.rows import insert, page, scalar, select, storable
from dbt_bcp.store.schema import MIGRATIONS
from dbt_bcp.why_results import Trace

_ANALYSIS_PARTS: Mapping[str, type] = {
    "nodes": records.StoredNode,
    "edges": records.StoredEdge,
    "rules": records.StoredRule,
    "statuses": records.StoredStatus,
}


class Store:
    """Reads and writes analyses, check runs and scenarios.

    Nothing is created before the first write. Lists of runs and rows start with the newest.
    """

    def __init__(self, path: str | Path, *, timeout: float = 60) -> None:
        self.path = Path(path).resolve()
        self._database = Database(self.path, MIGRATIONS, timeout)
        self._standings: tuple[object, tuple[Standing, ...]] | None = None

    def verify(self) -> None:
        """Raises `BcpError` if the file is damaged, newer than this dbt-bcp, or not a store."""
        self._database.verify()

    def add_analysis(self, analysis: StoredAnalysis) -> int:
        with self._database.writing() as connection:
            return _add_analysis(connection, analysis)

    def analysis(self, analysis_id: int) -> StoredAnalysis | None:
        where = "where analysis_id = ?"
        with self._database.reading() as connection:
            project = scalar(connection, f"select project from analyses {where}", analysis_id)
            parts: dict[str, Any] = {
                table: select(connection, kind, f"from {table} {where} order by rowid", analysis_id)
                for table, kind in _ANALYSIS_PARTS.items()
            }
        return None if project is None else StoredAnalysis(project=project, **parts)

    def add_run(
        self,
        analysis: StoredAnalysis,
        run: CheckRun,
        verdicts: Sequence[RuleResult],
        exceptions: Mapping[str, Sequence[SampleRow]],
    ) -> tuple[CheckRun, tuple[RuleResult, ...]]:
        """Stores all or nothing. Returns the run with its id, and verdicts with `failing_since`."""
        with self._database.writing() as connection:
            analysis_id = _add_analysis(connection, analysis)
            run_id = scalar(connection, "select nextval('run_ids')")
            run = replace(run, run_id=run_id, analysis_id=analysis_id)
            dated = _dated(connection, run, verdicts)
            insert(connection, "runs", [run])
            insert(connection, "results", dated, run_id=run_id)
            rows = (
                {"name": verdict.name, "node": verdict.node, "ordinal": ordinal, "data": row}
                for verdict in verdicts
                for ordinal, row in enumerate(exceptions.get(verdict.name, ()), 1)
            )
            insert(connection, "exceptions", rows, run_id=run_id)
        return run, dated

    def add_handler_errors(self, run: CheckRun, verdicts: Sequence[RuleResult]) -> None:
        """Callables are called once a run is safely stored, so what they raise is added to it."""
        results = "update results set handler_errors = ? where run_id = ? and name = ?"
        with self._database.writing() as connection:
            scalar(
                connection, "update runs set outcome = ? where run_id = ?", run.outcome, run.run_id
            )
            for verdict in verdicts:
                if errors := [storable(error) for error in verdict.handler_errors]:
                    scalar(connection, results, errors, run.run_id, verdict.name)

    def add_trace(self, trace: Trace) -> int:
        with self._database.writing() as connection:
            trace_id = int(scalar(connection, "select nextval('trace_ids')"))
            insert(connection, "traces", [trace], trace_id=trace_id)
            insert(connection, "failures", trace.failures, trace_id=trace_id)
            insert(connection, "causes", trace.causes, trace_id=trace_id)
        return trace_id

    def runs(
        self, *, target: str | None = None, limit: int | None = None, offset: int = 0
    ) -> Page[CheckRun]:
        sql = "from runs where ($1::varchar is null or target = $1) order by run_id desc"
        with self._database.reading() as connection:
            return page(connection, CheckRun, sql, target, limit=limit, offset=offset)

    def run(self, run_id: int) -> CheckRun | None:
        with self._database.reading() as connection:
            return next(
                iter(select(connection, CheckRun, "from runs where run_id = ?", run_id)), None
            )

    def verdicts(
        self,
        run_id: int,
        *,
        status: CheckStatus | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Page[RuleResult]:
        """A run's results: failures first, then errors."""
        sql = """
            from results where run_id = $1 and ($2::varchar is null or status = $2)
            order by list_position(['fail', 'error', 'skipped', 'pass'], status), label, name
        """
        with self._database.reading() as connection:
            return page(connection, RuleResult, sql, run_id, status, limit=limit, offset=offset)

    def rule_histories(
        self,
        *,
        target: str | None = None,
        failing: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> Page[RuleHistory]:
        """Each current rule on each target; first those that have been failing the longest."""
        with self._database.reading() as connection:
            sql = histories.RULE_HISTORIES
            return page(connection, RuleHistory, sql, target, failing, limit=limit, offset=offset)

    def standings(self) -> tuple[Standing, ...]:
        """The rules of `rule_histories`, each with its last failure; the worst first.

        An open page asks every few seconds, so the answer is kept until the file changes.
        """
        with self._database.reading() as connection:
            version, known = self._database.revision(), self._standings
            if known is None or known[0] != version:
                known = self._standings = version, histories.standings(connection)
        return known[1]

    def counted_runs(
        self, *, target: str | None = None, limit: int | None = None, offset: int = 0
    ) -> Page[CountedRun]:
        """As `runs`, with what their results add."""
        with self._database.reading() as connection:
            sql = histories.COUNTED_RUNS
            return page(connection, CountedRun, sql, target, limit=limit, offset=offset)

    def last_runs(self) -> tuple[CheckRun, ...]:
        """One for each project and target."""
        sql = "from runs qualify run_id = max(run_id) over (partition by project, target)"
        with self._database.reading() as connection:
            return select(connection, CheckRun, f"{sql} order by run_id desc")

    def marked_results(
        self,
        run_id: int,
        *,
        status: CheckStatus | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Page[MarkedResult]:
        """As `verdicts`, with warnings after the other failures, and recoveries marked."""
        with self._database.reading() as connection:
            sql = histories.MARKED_RESULTS
            return page(connection, MarkedResult, sql, run_id, status, limit=limit, offset=offset)

    def failures(self, project: str) -> tuple[StoredFailure, ...]:
        """Each test or model that was failing when `why` last traced it on a target."""
        with self._database.reading() as connection:
            return traces.failures(connection, project)

    def exceptions(
        self,
        *,
        run_id: int | None = None,
        name: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> Page[RecordedRow]:
        """The recorded rows: all, or those of one run, of one rule, or both."""
        sql = """
            select run_id, name, node, started_at as recorded_at, data
            from exceptions join runs using (run_id)
            where ($1::bigint is null or run_id = $1) and ($2::varchar is null or name = $2)
            order by run_id desc, name, ordinal
        """
        with self._database.reading() as connection:
            return page(connection, RecordedRow, sql, run_id, name, limit=limit, offset=offset)

    def prune(self, *, keep: int | None = None, before: datetime | None = None) -> int:
        """Removes the runs older than `before`, other than each target's latest `keep`.

        Their results, their rows and analyses that no other run uses go too. Returns how many.
        The traces of `why` go by the same rule, and are not counted.
        """
        if keep is None and before is None:
            raise BcpError("Say which runs to prune: pass `keep`, `before` or both.")
        if not self.path.exists():
            return 0
        doomed = """
            create temporary table doomed as select run_id, analysis_id from runs
            qualify row_number() over (partition by project, target order by run_id desc) > $1
                and ($2::timestamp is null or started_at < $2::timestamp)
        """
        with self._database.writing() as connection:
            count: int = scalar(connection, doomed, keep or 0, before)
            for table in ("exceptions", "results", "runs"):
                connection.execute(
                    f"delete from {table} where run_id in (select run_id from doomed)"
                )
            unused = "select analysis_id from doomed except select analysis_id from runs"
            for table in (*_ANALYSIS_PARTS, "analyses"):
                connection.execute(f"delete from {table} where analysis_id in ({unused})")
            old = """
                select trace_id from traces
                qualify row_number() over (partition by project, target order by trace_id desc) > $1
                    and ($2::timestamp is null or started_at < $2::timestamp)
            """
            for table in ("causes", "failures", "traces"):
                sql = f"delete from {table} where trace_id in ({old})"
                scalar(connection, sql, keep or 0, before)
        return count

    def save_scenario(self, name: str, document: str) -> StoredScenario:
        """Replaces one of the same name."""
        if not name.strip() or storable(name + document) != name + document:
            raise BcpError("A scenario needs a name, and must be valid Unicode. Correct it.")
        scenario = StoredScenario(name=name, document=document, saved_at=datetime.now(timezone.utc))
        with self._database.writing() as connection:
            scalar(connection, "delete from scenarios where name = ?", name)
            insert(connection, "scenarios", [scenario])
        return scenario

    def scenario(self, name: str) -> StoredScenario | None:
        with self._database.reading() as connection:
            found = select(connection, StoredScenario, "from scenarios where name = ?", name)
        return next((scenario for scenario in found if scenario.name == name), None)

    def scenarios(self, *, limit: int | None = None, offset: int = 0) -> Page[StoredScenario]:
        sql = "from scenarios order by name"
        with self._database.reading() as connection:
            return page(connection, StoredScenario, sql, limit=limit, offset=offset)

    def delete_scenario(self, name: str) -> bool:
        """Returns whether a scenario had that name."""
        if self.scenario(name) is None:
            return False
        with self._database.writing() as connection:
            return bool(scalar(connection, "delete from scenarios where name = ?", name))


def _add_analysis(connection: Connection, analysis: StoredAnalysis) -> int:
    fingerprint = hashlib.sha256(json.dumps(msgspec.to_builtins(analysis)).encode()).hexdigest()
    known = "select analysis_id from analyses where fingerprint = ?"
    analysis_id: int | None = scalar(connection, known, fingerprint)
    if analysis_id is None:
        analysis_id = int(scalar(connection, "select nextval('analysis_ids')"))
        made = {"created_at": datetime.now(timezone.utc), "fingerprint": fingerprint}
        insert(connection, "analyses", [analysis], analysis_id=analysis_id, **made)
        for table in _ANALYSIS_PARTS:
            insert(connection, table, getattr(analysis, table), analysis_id=analysis_id)
    return analysis_id


def _dated(
    connection: Connection, run: CheckRun, verdicts: Sequence[RuleResult]
) -> tuple[RuleResult, ...]:
    """Each result carries the start of its failure forward, so that pruning does not lose it."""
    latest = """
        select results.* from results join runs using (run_id) where project = ? and target = ?
        qualify run_id = max(run_id) over (partition by name) and failing_since is not null
    """
    failing = select(connection, RuleResult, latest, run.project, run.target)
    since = {verdict.name: verdict.failing_since for verdict in failing}

    def start(verdict: RuleResult) -> datetime | None:
        if verdict.status == "pass":
            return None
        return since.get(verdict.name, run.started_at if verdict.status == "fail" else None)

    return tuple(replace(verdict, failing_since=start(verdict)) for verdict in verdicts)
