"""The results of `check`, shared by the code that runs rules, the store and the reports."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from dbt_bcp.project.nodes import Severity

CheckStatus = Literal["pass", "fail", "error", "skipped"]
RunOutcome = Literal["passed", "warned", "aborted", "error"]
SampleRow = dict[str, Any]  # JSON values, by column


class RuleResult(Struct, frozen=True, kw_only=True):
    """One rule in one run."""

    name: str  # that of its generated test
    node: str  # unique_id
    label: str  # the node's everyday name
    rule: str  # in words
    severity: Severity
    status: CheckStatus
    failures: int | None = None  # rows; for a key rule, the values that repeat
    is_key: bool = False
    message: str | None = None  # why it could not run or was skipped, or which rows it read
    row_window: str | None = None
    tests: tuple[str, ...] = ()  # names of the tests that a violation threatens
    models: tuple[str, ...] = ()  # of the models that those test
    exposures: tuple[str, ...] = ()  # and of the exposures below them
    handlers: tuple[str, ...] = ()  # those that were called
    handler_errors: tuple[str, ...] = ()
    quarantine: str | None = None  # the table that its rows were copied to
    failing_since: datetime | None = None  # the first failure since it last passed


class CheckRun(Struct, frozen=True, kw_only=True):
    """One `check`, with its numbers of rules by status."""

    run_id: int | None = None  # given by the store
    analysis_id: int | None = None
    project: str
    target: str  # dbt's
    started_at: datetime
    seconds: float
    selection: str | None = None  # None if every rule was checked
    outcome: RunOutcome
    passed: int
    failed: int
    errors: int
    skipped: int


class RuleHistory(Struct, frozen=True, kw_only=True):
    """Where one rule stands on one target, over the runs that are kept."""

    name: str
    node: str
    label: str
    rule: str
    project: str
    target: str
    status: CheckStatus  # in its latest run
    failures: int | None
    run_id: int
    checked_at: datetime
    failing_since: datetime | None  # an error or a skip does not end a failure
    last_passed_at: datetime | None
    runs: int
    failed_runs: int


class RecordedRow(Struct, frozen=True, kw_only=True):
    """One sampled row that violated a rule, as the store keeps it among its exceptions."""

    run_id: int
    name: str  # the rule's
    node: str
    recorded_at: datetime
    data: SampleRow
