"""What `check` and `why` have put in the store."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import get_args

from fastapi import APIRouter, Response
from msgspec import Struct, structs

from dbt_bcp.api.last_run import Passes, last_passes
from dbt_bcp.api.stored_causes import PlacedFailure, bears_on, placed_failures
from dbt_bcp.check_results import CheckRun, CheckStatus, RecordedRow, RuleHistory
from dbt_bcp.reports.exact_rows import Cells, cells
from dbt_bcp.service.context import Current, Served, found
from dbt_bcp.service.live import Snapshot
from dbt_bcp.service.openapi import returns
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.store.records import CountedRun, MarkedResult, Page, RuleState, Standing
from dbt_bcp.store.store import Store

router = APIRouter(tags=["health"])


class Target(Struct, frozen=True, kw_only=True):
    """How many rules are in each state on one target, whichever runs last checked them."""

    project: str
    target: str
    states: dict[RuleState, int]
    last_run: CheckRun


class ExactRow(RecordedRow, frozen=True, kw_only=True):
    """A recorded row, also as text."""

    cells: Cells


@router.get("/targets", responses=returns(Page[Target]))
def list_targets(service: Served, window: Paging) -> Response:
    """Each target that has been checked, the worst first."""
    counts: dict[tuple[str, str], Counter[RuleState]] = defaultdict(Counter)
    for rule in service.read(Store.standings):
        counts[rule.history.project, rule.history.target][rule.state] += 1
    targets = [
        Target(
            project=run.project,
            target=run.target,
            states={state: counts[run.project, run.target][state] for state in get_args(RuleState)},
            last_run=run,
        )
        for run in service.read(Store.last_runs)
    ]
    targets.sort(key=lambda each: [not count for count in each.states.values()])
    return reply(window.of(targets))


@router.get("/standings", responses=returns(Page[Standing]))
def list_standings(
    service: Served,
    window: Paging,
    project: str | None = None,
    target: str | None = None,
    test: str | None = None,
) -> Response:
    """The rules that fail, are not known or have just recovered. `test` is one that they guard."""
    rules = [
        rule
        for rule in service.read(Store.standings)
        if rule.state != "passing"
        and project in (None, rule.history.project)
        and target in (None, rule.history.target)
        and test in (None, *(rule.failure.tests if rule.failure else ()))
    ]
    return reply(window.of(rules))


@router.get("/runs", responses=returns(Page[CountedRun]))
def list_runs(service: Served, window: Paging, target: str | None = None) -> Response:
    """The runs of `check`, the newest first."""
    limit, offset = window.limit, window.offset
    return reply(service.read(Store.counted_runs, target=target, limit=limit, offset=offset))


@router.get("/runs/{run_id}/results", responses=returns(Page[MarkedResult]))
def list_results(
    service: Served, window: Paging, run_id: int, status: CheckStatus | None = None
) -> Response:
    """How each rule fared in one run, the failures first."""
    limit, offset = window.limit, window.offset
    page = service.read(Store.marked_results, run_id, status=status, limit=limit, offset=offset)
    if not page.total:
        found(service.read(Store.run, run_id), f"run {run_id}")
    return reply(page)


@router.get("/history", responses=returns(Page[RuleHistory]))
def list_rule_histories(
    service: Served, window: Paging, target: str | None = None, failing: bool = False
) -> Response:
    """Where each rule stands, and since when it has been failing."""
    limit, offset = window.limit, window.offset
    return reply(
        service.read(
            Store.rule_histories, target=target, failing=failing, limit=limit, offset=offset
        )
    )


@router.get("/exceptions", responses=returns(Page[ExactRow]))
def list_exceptions(
    service: Served, window: Paging, run_id: int | None = None, rule: str | None = None
) -> Response:
    """The rows that were recorded for violated rules."""
    limit, offset = window.limit, window.offset
    page = service.read(Store.exceptions, run_id=run_id, name=rule, limit=limit, offset=offset)
    rows = (ExactRow(**structs.asdict(row), cells=cells(row.data)) for row in page.items)
    return reply(Page(tuple(rows), page.total, page.offset))


@router.get("/failures", responses=returns(Page[PlacedFailure]))
def list_failures(
    service: Served,
    current: Current,
    window: Paging,
    target: str | None = None,
    test: str | None = None,
    rule: str | None = None,
) -> Response:
    """What `why` last found of each failure, with its causes.

    `test` gives those of a test, by name, and of the tests generated from it. `rule` gives those
    of a failing rule's own test and of the tests that it threatens, since the rule last passed.
    """
    stored = service.read(Store.failures, current.analysis.name)
    failures = [failure for failure in stored if target in (None, failure.target)]
    if rule is not None:
        standings = [each for each in service.read(Store.standings) if each.history.name == rule]
        failures = [f for f in failures if any(bears_on(f, each) for each in standings)]
    placed = placed_failures(current.analysis, failures, current.once_per_run(_passes))
    return reply(window.of([p for p in placed if test in (None, p.failure.name, *p.origins)]))


def _passes(current: Snapshot) -> Passes:
    return last_passes(current.analysis)
