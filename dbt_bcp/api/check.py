"""Running the derived rules in the warehouse."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.check_plan import CheckPlan, plan_checks
from dbt_bcp.api.dbt import dbt_for
from dbt_bcp.api.means import means_for
from dbt_bcp.api.options import Selectors, as_flags, options_for, selection, words
from dbt_bcp.api.store import open_store
from dbt_bcp.check_results import CheckRun, RuleResult, RunOutcome, SampleRow
from dbt_bcp.checks.answers import Answer
from dbt_bcp.checks.callables import Callback, Violation
from dbt_bcp.checks.compiling import completed
from dbt_bcp.checks.jobs import Check
from dbt_bcp.checks.session import Session
from dbt_bcp.errors import BcpError
from dbt_bcp.graph.graph import Graph
from dbt_bcp.project.config.handlers import is_callable
from dbt_bcp.project.nodes import Severity
from dbt_bcp.project.project import Project
from dbt_bcp.propagation.results import Progress, StopAt
from dbt_bcp.reports.check import CheckFindings, check_report
from dbt_bcp.reports.outline import Format
from dbt_bcp.reports.text import listed
from dbt_bcp.store.store import Store


class CheckResult:
    """A finished run. Its handlers have been called, and `run.outcome` says what they decided."""

    def __init__(self, findings: CheckFindings, warnings: tuple[str, ...] = ()) -> None:
        self._findings = findings
        self.warnings = warnings
        self.run = findings.run
        self.verdicts = findings.verdicts
        self.rows = findings.rows
        self.store_error = findings.store_error

    @property
    def violations(self) -> tuple[RuleResult, ...]:
        return tuple(result for result in self.verdicts if result.status == "fail")

    @property
    def exit_status(self) -> int:
        return {"aborted": 1, "error": 2}.get(self.run.outcome, 0)

    def report(self, format: Format = "text", *, verbose: bool = False) -> str:
        return check_report(self._findings, format, verbose)


def check(
    analysis: Analysis,
    *,
    select: Selectors | None = None,
    exclude: Selectors | None = None,
    stop_at: StopAt | None = None,
    severity: Severity | None = None,
    only_new: bool | None = None,
    strict: bool | None = None,
    unique_keys: bool | None = None,
    dbt: str | Path | None = None,
    profiles_dir: str | Path | None = None,
    profile: str | None = None,
    target: str | None = None,
    vars: str | Mapping[str, Any] | None = None,
    threads: int | None = None,
    cache: bool = False,
    full_refresh: bool = False,
    store: str | Path | bool = True,
    progress: Progress | None = None,
    announce: Callable[[RuleResult], None] | None = None,
) -> CheckResult:
    """Run the rules that `propagate` derives through dbt, store the run, and call the handlers.

    `store` is a file, True for the project's own, or False for none. `announce` is told of each
    violation as soon as it is counted. With `full_refresh`, the rules of a batch read all that a
    `dbt build --full-refresh` would load. Raises `BcpError` only before any rule has run; after
    that, whatever goes wrong is part of the result.
    """
    root, program = dbt_for(analysis._project, dbt, profiles_dir, profile, target, vars, threads)
    known = len(analysis.warnings)
    if analysis._project.uncompiled:
        analysis = Analysis(completed(analysis._project, root, program))
    project = analysis._project
    progress = progress or (lambda *_: None)
    session = Session(project, root, program, progress, full_refresh)
    history = open_store(analysis, None if store is True else store) if store else None
    if history:
        history.verify()
    started_at, began = datetime.now(timezone.utc), time.monotonic()
    selected, excluded = words(select or ()), words(exclude or ())

    def planned(graph: Graph) -> CheckPlan:
        options = options_for(
            project, selection(project), stop_at, severity, only_new, strict, unique_keys
        )
        with means_for(project, cache, threads, writes=False) as means:  # target/ stays as it is
            return plan_checks(graph, options, means, selected, excluded)

    plan = analysis._run(planned)
    handlers = {check.name: check.handlers for check in plan.checks}
    named = {name for each in handlers.values() for name in each.names if is_callable(name)}
    callbacks = {name: Callback(name, project, root) for name in sorted(named)}

    checks = {check.name: check for check in plan.checks}
    asked = {result.name: result for result in plan.results}

    def answered(name: str, answer: Answer) -> RuleResult:
        result = _answered(asked[name], answer, checks[name])
        return _with_batches(result, checks[name], session.next_runs, project)

    def alarm(name: str, failures: int) -> None:
        if announce:
            announce(answered(name, Answer(failures)))

    session.run(plan.checks, alarm)

    answers = session.answers
    results = tuple(answered(name, answers[name]) for name in asked)
    counts = Counter(result.status for result in results)
    findings = CheckFindings(
        run=CheckRun(
            project=project.name,
            target=session.target,
            started_at=started_at,
            seconds=round(time.monotonic() - began, 3),
            selection=as_flags(selected, excluded, stop_at, only_new, strict, unique_keys),
            outcome=_outcome(results),
            passed=counts["pass"],
            failed=counts["fail"],
            errors=counts["error"],
            skipped=counts["skipped"],
        ),
        verdicts=results,
        rows={
            name: tuple(map(handlers[name].masked, answer.rows))
            for name, answer in answers.items()
            if answer.rows
        },
        unchecked=plan.unchecked,
        batches=tuple(
            project.label(node) for node, run in session.next_runs.items() if run == "incremental"
        ),
        dbt_starts=session.starts,
        dbt_startup_seconds=round(session.startup_seconds, 3),
    )
    # Stored first, so that a callable which hangs or ends the process loses nothing.
    if history and results:
        findings = _stored(findings, plan, history)
    return CheckResult(_with_callbacks_run(findings, callbacks, history), analysis.warnings[known:])


def _answered(result: RuleResult, answer: Answer, check: Check) -> RuleResult:
    handlers, models = check.handlers, listed([*check.stored.tables, *check.stored.views], 3)
    if answer.failures is None:
        if answer.skipped:
            return replace(result, status="skipped", message=answer.skipped)
        message = handlers.discreet(answer.error or "")
        if check.stored.may_be_unbuilt(answer.error or ""):
            return replace(result, status="skipped", message=f"build {models} first: {message}")
        return replace(result, status="error", message=message)
    if answer.failures == 0:
        return replace(result, status="pass", failures=0)
    errors = {"sample": answer.sample_error, "quarantine": answer.quarantine_error}
    return replace(
        result,
        status="fail",
        failures=answer.failures,
        message=f"it describes {models} as last built" if models else None,
        handlers=handlers.names,
        handler_errors=tuple(
            f"the {step} failed: {handlers.discreet(error)}"
            for step, error in errors.items()
            if error
        ),
        quarantine=answer.quarantine,
    )


def _with_batches(
    result: RuleResult, check: Check, next_runs: Mapping[str, str], project: Project
) -> RuleResult:
    """Says so if a rule read only a part of its table, or none."""

    def those(run: str) -> str:
        return listed([project.label(node) for node in check.runs if next_runs.get(node) == run], 3)

    if gone := those("gone"):
        message = f"{gone} was removed or disabled since the compile"
        return replace(result, status="skipped", failures=None, message=message)
    if (models := those("incremental")) and result.failures is not None:
        notes = (result.message, f"it read only the next batch of {models}")
        return replace(result, message="; ".join(filter(None, notes)))
    return result


def _outcome(results: Sequence[RuleResult], store_error: str | None = None) -> RunOutcome:
    if any("abort" in result.handlers for result in results):
        return "aborted"
    if store_error or any(r.status == "error" or r.handler_errors for r in results):
        return "error"
    return "warned" if any(r.status in ("fail", "skipped") for r in results) else "passed"


def _stored(findings: CheckFindings, plan: CheckPlan, store: Store) -> CheckFindings:
    recorded: dict[str, Sequence[SampleRow]] = {
        result.name: findings.rows.get(result.name, ())
        for result in findings.verdicts
        if "record" in result.handlers
    }
    try:
        run, results = store.add_run(plan.analysis, findings.run, findings.verdicts, recorded)
    except BcpError as error:
        return _revised(findings, store_error=str(error))
    return replace(findings, run=run, verdicts=results)


def _with_callbacks_run(
    findings: CheckFindings, callbacks: Mapping[str, Callback], store: Store | None
) -> CheckFindings:
    def call(result: RuleResult) -> RuleResult:
        rows = findings.rows.get(result.name, ())
        raised = (
            callbacks[name](
                Violation(verdict=result, rows=tuple(map(dict, rows)), run=findings.run)
            )
            for name in result.handlers
            if name in callbacks
        )
        return replace(result, handler_errors=(*result.handler_errors, *filter(None, raised)))

    results = tuple(map(call, findings.verdicts))
    if results == findings.verdicts:
        return findings
    findings = _revised(findings, verdicts=results)
    try:
        if store and findings.run.run_id is not None:
            store.add_handler_errors(findings.run, results)
    except BcpError as error:
        return _revised(findings, store_error=str(error))
    return findings


def _revised(findings: CheckFindings, **changes: Any) -> CheckFindings:
    findings = replace(findings, **changes)
    outcome = _outcome(findings.verdicts, findings.store_error)
    return replace(findings, run=replace(findings.run, outcome=outcome))
