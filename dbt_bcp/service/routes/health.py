"""The most fragile parts of the project, and what `check` has recorded."""

from __future__ import annotations

from fastapi import APIRouter, Response

from dbt_bcp.api.metrics import Score, UnnamedColumn, ranking_page, unnamed
from dbt_bcp.check_results import CheckRun, CheckStatus, RecordedRow, RuleHistory, RuleResult
from dbt_bcp.service.context import Current, Served, found
from dbt_bcp.service.openapi import returns
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.store.records import Page

router = APIRouter(tags=["health"])


@router.get("/metrics/columns", responses=returns(Page[Score]))
def rank_columns(current: Current, window: Paging) -> Response:
    """The source columns, those whose drop would reach furthest first."""
    return reply(ranking_page(current.analysis, "columns", window.offset, window.limit))


@router.get("/metrics/models", responses=returns(Page[Score]))
def rank_models(current: Current, window: Paging) -> Response:
    """The same for models."""
    return reply(ranking_page(current.analysis, "models", window.offset, window.limit))


@router.get("/metrics/unnamed", responses=returns(Page[UnnamedColumn]))
def list_unnamed_columns(current: Current, window: Paging) -> Response:
    """The source columns that no model names."""
    return reply(window.of(current.once(unnamed)))


@router.get("/runs", responses=returns(Page[CheckRun]))
def list_runs(service: Served, window: Paging, target: str | None = None) -> Response:
    """The runs of `check`, the newest first."""
    return reply(service.store.runs(target=target, limit=window.limit, offset=window.offset))


@router.get("/runs/{run_id}/results", responses=returns(Page[RuleResult]))
def list_results(
    service: Served, window: Paging, run_id: int, status: CheckStatus | None = None
) -> Response:
    """How each rule fared in one run, the failures first."""
    page = service.store.verdicts(run_id, status=status, limit=window.limit, offset=window.offset)
    if not page.total:
        found(service.store.run(run_id), f"run {run_id}")
    return reply(page)


@router.get("/history", responses=returns(Page[RuleHistory]))
def list_rule_histories(
    service: Served, window: Paging, target: str | None = None, failing: bool = False
) -> Response:
    """Where each rule stands, and since when it has been failing."""
    limit, offset = window.limit, window.offset
    return reply(
        service.store.rule_histories(target=target, failing=failing, limit=limit, offset=offset)
    )


@router.get("/exceptions", responses=returns(Page[RecordedRow]))
def list_exceptions(
    service: Served, window: Paging, run_id: int | None = None, rule: str | None = None
) -> Response:
    """The rows that were recorded for violated rules."""
    limit, offset = window.limit, window.offset
    return reply(service.store.exceptions(run_id=run_id, name=rule, limit=limit, offset=offset))
