"""The most fragile parts of the project, and the tests that need not run."""

from __future__ import annotations

from fastapi import APIRouter, Response

from dbt_bcp.api.metrics import Score, UnnamedColumn, ranking_page, unnamed
from dbt_bcp.api.propagate import propagate
from dbt_bcp.api.skip import skip_findings
from dbt_bcp.reports import skip
from dbt_bcp.service.context import Current
from dbt_bcp.service.live import Snapshot
from dbt_bcp.service.openapi import returns
from dbt_bcp.service.replies import Paging, reply
from dbt_bcp.store.records import Page

router = APIRouter(tags=["health"])


@router.get("/metrics/columns", responses=returns(Page[Score]))
def rank_columns(current: Current, window: Paging) -> Response:
    """The source columns, those whose drop would reach furthest first."""
    return reply(current.once_for(ranking_page, "columns", window.offset, window.limit))


@router.get("/metrics/models", responses=returns(Page[Score]))
def rank_models(current: Current, window: Paging) -> Response:
    """The same for models."""
    return reply(current.once_for(ranking_page, "models", window.offset, window.limit))


@router.get("/metrics/unnamed", responses=returns(Page[UnnamedColumn]))
def list_unnamed_columns(current: Current, window: Paging) -> Response:
    """The source columns that no model names."""
    return reply(window.of(current.once(unnamed)))


def _skipping(current: Snapshot) -> skip.SkipFindings:
    return skip_findings(current.analysis, current.once(propagate))


@router.get("/skip", responses=returns(skip.SkipSummary))
def get_saving(current: Current) -> Response:
    """What `dbt-bcp skip` saves, and in which runs."""
    return reply(skip.summary(current.once_per_run(_skipping)))


@router.get("/skip/tests", responses=returns(Page[skip.SkippableTest]))
def list_skippable_tests(current: Current, window: Paging) -> Response:
    """The tests that need not run, the dearest first."""
    return reply(window.of(current.once_per_run(_skipping).tests))


@router.get("/skip/needed", responses=returns(Page[skip.NeededTest]))
def list_needed_tests(current: Current, window: Paging, tagged: bool = False) -> Response:
    """The tests that must run in spite of their status, or else in spite of their tag."""
    findings = current.once_per_run(_skipping)
    return reply(window.of(findings.restore if tagged else findings.held_back))
