"""What `skip` is given of the generated tests, and what it decides."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from dbt_bcp.project.nodes import Severity
from dbt_bcp.propagation.results import Status

RunCode = Literal[
    "can_fail",
    "not_written",
    "less_severe",
    "stops_less",
    "circular",
    "has_other_use",
    "needs_a_pass",
    "keeps_history",
    "shares_a_name",
]


class Catcher(Struct, frozen=True, kw_only=True):
    """A test or an enforced constraint that may fail in the place of a skipped test."""

    name: str
    unique_id: str | None  # None for a generated test that dbt has not parsed yet
    severity: Severity
    reads: tuple[str, ...]  # the nodes that it depends on
    fault: str | None = None  # why dbt would not run it as it was derived: "is not written"


class Skippable(Struct, frozen=True, kw_only=True):
    """A test that need not run."""

    unique_id: str
    status: Status
    reason: str
    relies_on: tuple[Catcher, ...]  # each of them runs
    rests_on: tuple[str, ...]  # the incremental models whose stored rows must stay clean
    pass_tag: str | None = None  # records that it passed on the rows of its incremental model


class MustRun(Struct, frozen=True):
    """Why a test is not skipped."""

    code: RunCode
    reason: str


class Decisions(Struct, frozen=True):
    """Each test of a project is in `skippable` or in `must_run`, by its unique_id."""

    skippable: Mapping[str, Skippable]
    must_run: Mapping[str, MustRun]
    generated: frozenset[str]  # the names of the generated tests that are in force
