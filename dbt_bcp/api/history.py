"""Reading and pruning the runs of `check`. None of it needs a compiled project."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime, timedelta, timezone
from pathlib import Path

from dbt_bcp.api.store import open_store
from dbt_bcp.errors import BcpError
from dbt_bcp.reports.check import CheckFindings, check_report
from dbt_bcp.reports.history import HistoryFindings, history_report
from dbt_bcp.reports.outline import Format


class History:
    """The latest runs, and where each rule stands."""

    def __init__(self, findings: HistoryFindings) -> None:
        self._findings = findings
        self.runs = findings.runs
        self.total_runs = findings.total_runs
        self.rules = findings.rules

    def report(self, format: Format = "text", *, verbose: bool = False) -> str:
        """What the command prints."""
        return history_report(self._findings, format, verbose)


def history(
    project_dir: str | Path | None = None,
    *,
    store: str | Path | None = None,
    target: str | None = None,
    limit: int | None = 10,
) -> History:
    """The latest `limit` runs of `check`, on every target or on one."""
    stored = open_store(project_dir, store)
    runs = stored.runs(target=target, limit=limit)
    rules = stored.rule_histories(target=target).items
    return History(
        HistoryFindings(runs=runs.items, total_runs=runs.total, rules=rules, target=target)
    )


def run_report(
    run_id: int,
    project_dir: str | Path | None = None,
    *,
    store: str | Path | None = None,
    format: Format = "text",
    verbose: bool = False,
) -> str:
    """The report of an earlier `check`, with the rows that it recorded."""
    stored = open_store(project_dir, store)
    if (run := stored.run(run_id)) is None:
        raise BcpError(f"{stored.path} has no run {run_id}. `dbt-bcp history` lists the runs.")
    rows = defaultdict(list)
    for recorded in stored.exceptions(run_id=run_id).items:
        rows[recorded.name].append(recorded.data)
    findings = CheckFindings(
        run=run,
        verdicts=stored.verdicts(run_id).items,
        rows={name: tuple(sample) for name, sample in rows.items()},
    )
    return check_report(findings, format, verbose)


def prune_history(
    project_dir: str | Path | None = None,
    *,
    store: str | Path | None = None,
    keep: int | None = None,
    older_than: timedelta | None = None,
) -> int:
    """Remove old runs, other than each target's latest `keep`. Returns how many."""
    if (keep or 0) < 0 or (older_than or timedelta()) < timedelta():
        raise BcpError("What to keep cannot be negative. Pass 0 or more.")
    before = None if older_than is None else datetime.now(timezone.utc) - older_than
    return open_store(project_dir, store).prune(keep=keep, before=before)
