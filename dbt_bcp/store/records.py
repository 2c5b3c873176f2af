"""What goes into the store and comes out of it, besides the types in `check_results.py`."""

from __future__ import annotations

from datetime import datetime
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from dbt_bcp.check_results import CheckRun, RuleHistory, RuleResult
from dbt_bcp.why_results import Cause, Failure

T = TypeVar("T")

# The worst first. `history` lists the first two as failing: a `warning` does not abort a check.
RuleState = Literal["failing", "warning", "unknown", "recovered", "passing"]


class Page(Struct, Generic[T], frozen=True):
    """A slice of a longer list, which has `total` items."""

    items: tuple[T, ...]
    total: int  # on all pages
    offset: int = 0


class StoredNode(Struct, frozen=True, kw_only=True):
    """A source, seed, model or snapshot of a stored analysis."""

    unique_id: str
    label: str
    resource_type: str


class StoredEdge(Struct, frozen=True, kw_only=True):
    """That one node depends on another, by their unique_ids."""

    parent: str
    child: str


class StoredRule(Struct, frozen=True, kw_only=True):
    """A derived rule, in words and as the SQL that finds its violations."""

    name: str
    node: str
    rule: str
    severity: str
    strength: str
    origins: tuple[str, ...]
    sql: str


class StoredStatus(Struct, frozen=True, kw_only=True):
    """What propagation made of one of the project's own tests."""

    unique_id: str
    name: str
    status: str
    reason: str


class StoredAnalysis(Struct, frozen=True, kw_only=True):
    """A project's graph, and what propagation made of its tests. Equal ones are stored once."""

    project: str
    nodes: tuple[StoredNode, ...] = ()
    edges: tuple[StoredEdge, ...] = ()
    rules: tuple[StoredRule, ...] = ()
    statuses: tuple[StoredStatus, ...] = ()


class StoredScenario(Struct, frozen=True, kw_only=True):
    """A saved scenario: its name, and the text of its file."""

    name: str
    document: str  # kept as it was given
    saved_at: datetime


class CountedRun(CheckRun, frozen=True, kw_only=True):
    """A run, with further numbers of its rules."""

    warned: int  # of those that `failed`, the ones that did not abort it
    recovered: int  # of those that `passed`, the ones that had been failing
    failed_handlers: int


class MarkedResult(RuleResult, frozen=True, kw_only=True):
    """One rule in one run, and what that meant."""

    only_warns: bool  # it failed, and did not abort the run
    has_recovered: bool  # it passed, and had been failing


class DatedResult(RuleResult, frozen=True, kw_only=True):
    """One rule in one run, and which run that was."""

    run_id: int
    project: str
    target: str
    checked_at: datetime
    next_passed_at: datetime | None


class Standing(Struct, frozen=True, kw_only=True):
    """Where one rule stands now on one target."""

    state: RuleState
    history: RuleHistory
    failure: DatedResult | None  # the last, if it is failing or has recovered, and that is kept
    message: str | None  # why its latest check could not run, or was skipped


class StoredCause(Cause, frozen=True, kw_only=True):
    """Its count and its path are those of all the failures that it explains."""

    trace_id: int


class StoredFailure(Failure, frozen=True, kw_only=True):
    """A failure in one trace. Its own rows are not stored."""

    trace_id: int
    target: str
    traced_at: datetime
