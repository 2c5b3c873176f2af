"""The causes that `why` has stored, placed in the project's graph as it is now."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct, structs

from dbt_bcp.api.analysis import Analysis
from dbt_bcp.api.last_run import Passes
from dbt_bcp.project.project import Project
from dbt_bcp.reports.exact_rows import Cells, cells
from dbt_bcp.store.records import Standing, StoredFailure
from dbt_bcp.why_results import Cause


class PlacedCause(Struct, frozen=True, kw_only=True):
    """A cause of one failure. Its count, path and rows may be shared with others."""

    cause: Cause
    through: tuple[str, ...]  # the labels of its path that lie above this failure
    cells: tuple[Cells, ...]  # its rows


class PlacedFailure(Struct, frozen=True, kw_only=True):
    """A test that failed, or a model that raised an error, when `why` last traced it."""

    failure: StoredFailure  # without its causes
    causes: tuple[PlacedCause, ...]
    at: tuple[str, ...]  # the tested nodes, or the model
    nodes: tuple[str, ...]  # those, the causes' tables and the models between them
    origins: tuple[str, ...]  # the names of the tests that a generated test stands for
    passed_at: datetime | None  # in a later command of dbt's


def placed_failures(
    analysis: Analysis, failures: Iterable[StoredFailure], passes: Passes
) -> list[PlacedFailure]:
    """Those of tests and models that the project still has."""
    project = analysis._project
    return [_placed(each, project, passes) for each in failures if each.unique_id in project.by_id]


def bears_on(failure: StoredFailure, rule: Standing) -> bool:
    """Whether it is of a failing rule's own test, or of one that the rule threatens."""
    history, threatened = rule.history, rule.failure.tests if rule.failure else ()
    is_over = history.last_passed_at and failure.traced_at < history.last_passed_at
    is_related = failure.target == history.target and failure.name in (history.name, *threatened)
    return is_related and history.failing_since is not None and not is_over


def _placed(failure: StoredFailure, project: Project, passes: Passes) -> PlacedFailure:
    uid, test = failure.unique_id, project.tests.get(failure.unique_id)
    read = (uid,) if uid in project.nodes else project.parents(uid)
    at = (test.subject,) if test and test.subject else read
    above = {*read, *project.ancestors(*read)}
    labels = {project.label(node) for node in above}
    causes = tuple(
        PlacedCause(
            cause=structs.replace(cause, rows=()),
            through=tuple(label for label in cause.path if label in labels),
            cells=tuple(map(cells, cause.rows)),
        )
        for cause in failure.causes
    )
    named = {label for each in causes for label in each.through}
    tables = {cause.node for cause in failure.causes if cause.node in project.nodes}
    return PlacedFailure(
        failure=structs.replace(failure, causes=()),
        causes=causes,
        at=at,
        nodes=tuple(sorted({*at, *tables, *(n for n in above if project.label(n) in named)})),
        origins=test.stands_for if test else (),
        passed_at=passes.after(failure.traced_at, uid, failure.target),
    )
