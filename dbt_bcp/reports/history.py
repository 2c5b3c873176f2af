"""The report of `history`."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct, to_builtins

from dbt_bcp.check_results import CheckRun, RuleHistory
from dbt_bcp.reports.check import moment, tally
from dbt_bcp.reports.envelope import json_report
from dbt_bcp.reports.outline import Code, Format, Line, line, rendered
from dbt_bcp.reports.text import counted


class HistoryFindings(Struct, frozen=True, kw_only=True):
    """The stored runs that `history` lists, and each rule's latest result."""

    runs: tuple[CheckRun, ...]  # the latest, newest first
    total_runs: int
    rules: tuple[RuleHistory, ...]
    target: str | None = None  # the one that was asked for


def history_report(findings: HistoryFindings, format: Format, verbose: bool) -> str:
    if format == "json":
        return json_report(to_builtins(findings))
    return rendered(_sections(findings, verbose), format)


def _sections(findings: HistoryFindings, verbose: bool) -> Iterator[list[Line]]:
    if not findings.total_runs:
        place = (" for the target ", Code(findings.target)) if findings.target else ()
        yield [line("No run has been stored", *place, ". `dbt-bcp check` stores one.")]
        return
    failing = [rule for rule in findings.rules if rule.failing_since]
    others = [rule for rule in findings.rules if not rule.failing_since]
    unknown = [rule for rule in others if rule.status != "pass"]
    passing = [rule for rule in others if rule.status == "pass"]
    if not failing and not unknown:
        yield [line(f"No rule is failing: {len(passing):,} passed when last checked.")]
    groups = (("Failing", failing), ("Not known", unknown), ("Passing", passing if verbose else []))
    for title, rules in groups:
        if rules:
            yield [line(f"{title}: {counted(len(rules), 'rule')}", below=map(_rule, rules))]
    shown, total = len(findings.runs), findings.total_runs
    title = "Runs" if shown == total else f"The latest {shown:,} of {counted(total, 'run')}"
    yield [line(title, below=map(_run, findings.runs))]


def _rule(rule: RuleHistory) -> Line:
    latest = {
        "fail": f"had {counted(rule.failures or 0, 'failure')}",
        "pass": "passed",
        "error": "could not run",
        "skipped": "was skipped",
    }[rule.status]
    since, passed = rule.failing_since, rule.last_passed_at
    dates = (
        f"failing since {moment(since)}" if since else "",
        f"last passed {moment(passed)}" if passed and rule.status != "pass" else "",
    )
    counts = f"{latest} in run {rule.run_id}; failed in {rule.failed_runs:,} of "
    details = [
        *([line("; ".join(filter(None, dates)))] if any(dates) else []),
        line(counts, counted(rule.runs, "run")),
        line(Code(rule.name), " on ", Code(rule.target)),
    ]
    return line(Code(rule.label), ": ", Code(rule.rule), below=details)


def _run(run: CheckRun) -> Line:
    selection = (" (", Code(run.selection), ")") if run.selection else ()
    return line(
        f"Run {run.run_id}, {moment(run.started_at)}, on ",
        Code(run.target),
        *selection,
        f": {run.outcome}; {tally(run)}",
    )
